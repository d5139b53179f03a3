from typing import TypeAlias

from lineal._types import Floats
from lineal.inputs import Dataset

_Fit: TypeAlias = tuple[Floats, Floats, Floats, float, bool]

def descend_batch(
    source: Floats | Dataset,
    fit_intercept: bool,
    accelerated: bool,
    learning_rate: float | None,
    scaling: str | None,
    stop_on_step: bool,
    tol: float,
    max_iter: int,
    coef: Floats,
    intercept: Floats,
    threads: int,
) -> _Fit: ...
def descend_rows(
    dataset: Dataset,
    fit_intercept: bool,
    batch_size: int,
    learning_rate: float | None,
    scaling: str | None,
    tol: float,
    max_iter: int,
    seed: int | None,
    coef: Floats,
    intercept: Floats,
    history: Floats | None,
    threads: int,
) -> tuple[_Fit, Floats]: ...
