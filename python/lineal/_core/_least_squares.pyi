from typing import TypeAlias

from lineal._types import Floats
from lineal.inputs import Dataset
from lineal.least_squares import LeastSquaresOptions

_Fit: TypeAlias = tuple[Floats, Floats, Floats, int | None, list[int], list[int], bool]

def solve_moments(
    state: Floats, fit_intercept: bool, options: LeastSquaresOptions, threads: int, /
) -> _Fit: ...
def solve_rows(
    dataset: Dataset,
    fit_intercept: bool,
    solver: str,
    options: LeastSquaresOptions,
    dual: Floats | None,
    threads: int,
    /,
) -> _Fit | None: ...
