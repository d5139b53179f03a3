from lineal._types import Floats
from lineal.inputs import Expansion, Matrix

def describe_inputs(
    x: Matrix, weights: Floats | None, threads: int, /
) -> tuple[Floats, Floats, Floats, Floats]: ...
def sample_rows(x: Matrix, rows: list[int], /) -> Floats: ...
def evaluate(expansion: Expansion, threads: int, /) -> Floats: ...
def solve_posteriors(
    state: Floats,
    fit_intercept: bool,
    per_feature: bool,
    precision: Floats | None,
    scaling: str | None,
    mean: Floats,
    noise_precision: Floats | None,
    noise_prior: tuple[float, float] | None,
    threads: int,
    /,
) -> list[tuple[Floats, float, Floats, Floats, float, float, float, bool]]: ...
def predictive_variances(
    x: Matrix, centre: Floats, root: Floats, unit: float, threads: int, /
) -> Floats: ...
