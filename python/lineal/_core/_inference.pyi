from typing import TypeAlias

from lineal._types import Floats, Numbers
from lineal.groups.fits import Fits
from lineal.inference.sandwich import ScoreSums
from lineal.inputs import Dataset, Matrix

def estimate(
    state: Floats, fit_intercept: bool, threads: int, /
) -> tuple[object, list[int], Floats, Floats, Floats, Floats, Floats, Floats]: ...
def column_scales(state: Floats, fit_intercept: bool, /) -> tuple[Floats, Floats]: ...
def deviations(dataset: Dataset, threads: int, /) -> tuple[Floats, Floats]: ...
def root_mean_squared_errors(
    state: Floats, coef: Floats, intercept: Floats, threads: int, /
) -> Floats: ...
def squared_distances(estimate: object, x: Matrix, threads: int, /) -> Floats: ...
def residuals(estimate: object, dataset: Dataset, threads: int, /) -> Floats: ...
def add_scores(
    estimate: object,
    dataset: Dataset,
    sums: ScoreSums,
    absorbed_distances: Floats,
    clusterings: list[tuple[Numbers, Floats]],
    threads: int,
    /,
) -> None: ...
def encode_labels(words: Numbers, /) -> tuple[Numbers, Numbers]: ...
def sort_by_code(codes: Numbers, count: int, /) -> tuple[Numbers, Numbers]: ...

#: fit_intercept, alpha, drop, min_rows and skip_missing.
_Options: TypeAlias = tuple[bool, float, bool, int, bool]

def fit_groups(
    dataset: Dataset,
    order: Numbers,
    starts: Numbers,
    options: _Options,
    out: Fits,
    threads: int,
    /,
) -> None: ...
def fit_windows(
    dataset: Dataset,
    order: Numbers,
    starts: Numbers,
    window: int,
    warm_up: int,
    options: _Options,
    out: Fits,
    threads: int,
    /,
) -> None: ...
def predict_each(
    x: Matrix, fit_of_row: Numbers, coef: Floats, intercept: Floats, targets: int, threads: int, /
) -> Floats: ...
