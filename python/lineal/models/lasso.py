"""Least squares with an L1 penalty: the lasso, the elastic net and the multi-task lasso."""

from typing import Any

from numpy.typing import ArrayLike

from lineal._parameters import check_number
from lineal._types import Scaling
from lineal.inputs import Schema
from lineal.models.penalized import Bounds, CoordinateDescentModel
from lineal.penalized import PenalizedOptions


class Lasso(CoordinateDescentModel):
    """Minimises ``Σ w·(y - X @ coef - intercept)² / (2 Σw) + alpha·|coef|₁``.

    Args:
        alpha: The penalty.
        fit_intercept: Whether there is an intercept. It is never penalised.
        penalty_factor: What multiplies each feature's penalty; 0 leaves it unpenalised.
        positive: Whether to keep the coefficients at zero or above.
        bounds: ``(lower, upper)`` for the coefficients, in the input's units. Each is a number,
            one per feature, or None.
        scaling: Penalise the coefficients of features scaled by their standard deviation
            (``"zscore"``) or range (``"minmax"``). ``coef_`` is still in the input's units.
        tol: The violation of the optimality conditions that is allowed, as a share of alpha.
        max_iter: The most rounds at one alpha. A round is some sweeps, or a Newton step.
        warm_start: Whether to start from the last fit's coefficients.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        dual_gap_: How far the objective can be above the least; one for each of many targets.
        n_iter_: The rounds made, likewise.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        bounds: Bounds = None,
        scaling: Scaling = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.bounds = bounds
        self.scaling = scaling
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs


class ElasticNet(CoordinateDescentModel):
    """The `Lasso` with the penalty ``alpha·(l1_ratio·|coef|₁ + (1 - l1_ratio)·|coef|² / 2)``.

    ``l1_ratio`` is from 0 to 1. All else is as for the `Lasso`.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        bounds: Bounds = None,
        scaling: Scaling = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.bounds = bounds
        self.scaling = scaling
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _penalty(self, schema: Schema) -> PenalizedOptions:
        if check_number("l1_ratio", self.l1_ratio) > 1:
            raise ValueError(f"l1_ratio must be from 0 to 1, not {self.l1_ratio!r}")
        return super()._penalty(schema)._replace(l1_ratio=float(self.l1_ratio))


class MultiTaskLasso(CoordinateDescentModel):
    """A `Lasso` whose targets all use the same features.

    The squared errors are summed over the targets, and the penalty is ``alpha`` times the sum over
    features of the length of their coefficients. It takes no bounds, and ``y`` has 2 dimensions.
    """

    _flattens_one_target = False
    _joint = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        penalty_factor: ArrayLike | None = None,
        scaling: Scaling = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.scaling = scaling
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _penalty(self, schema: Schema) -> PenalizedOptions:
        if schema.y_is_vector:
            raise ValueError("MultiTaskLasso needs a y of 2 dimensions; for one target use Lasso")
        return super()._penalty(schema)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags
