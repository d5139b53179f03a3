from lineal._types import Floats, Numbers
from lineal.inputs import Dataset
from lineal.penalized import PenalizedOptions

def solve_paths(
    sources: list[Floats | Dataset],
    fit_intercept: bool,
    options: PenalizedOptions,
    values: Floats,
    kind: str,
    threads: int,
    /,
) -> list[tuple[Floats, Floats, Floats, Floats, Floats, Floats]]: ...
def ridge_path(
    state: Floats,
    fit_intercept: bool,
    alphas: Floats,
    penalty_factor: Floats | None,
    lower: Floats | None,
    upper: Floats | None,
    threads: int,
    /,
) -> tuple[Floats, Floats]: ...
def feature_scales(
    source: Floats | Dataset, scaling: str | None, fit_intercept: bool, threads: int, /
) -> Floats: ...
def accumulate_by_label(
    dataset: Dataset, labels: Numbers, count: int, threads: int, /
) -> list[Floats]: ...
def errors_from_moments(
    state: Floats, coef: Floats, intercept: Floats, threads: int, /
) -> Floats: ...
def ridge_leave_one_out(
    dataset: Dataset,
    state: Floats | None,
    fit_intercept: bool,
    alphas: Floats,
    penalty_factor: Floats | None,
    scaling: str | None,
    keep_residuals: bool,
    threads: int,
    /,
) -> tuple[Floats, Floats, Floats, Floats | None]: ...
