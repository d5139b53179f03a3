"""Least squares with a penalty on any power of the coefficients."""

import numpy as np
from numpy.typing import ArrayLike

from lineal._parameters import check_number
from lineal._types import Scaling
from lineal.inputs import Schema
from lineal.models.base import Solution
from lineal.models.penalized import Bounds, CoordinateDescentModel
from lineal.penalized import PenalizedOptions, Schedule
from lineal.problem import Problem


class BridgeRegression(CoordinateDescentModel):
    """Minimises ``Σ w·(y - X @ coef - intercept)² / (2 Σw) + (alpha / q)·Σ|coef|^q``.

    The other arguments are those of the `Lasso`.

    Args:
        alpha: The penalty. It is not used if there is a ``radius``.
        q: The power, above zero. Below 1 the result is a local minimum, which no change of one
            coefficient improves, and ``dual_gap_`` is NaN.
        radius: Minimise the squared error subject to ``Σ|coef|^q ≤ radius`` instead, for ``q ≥ 1``.
            ``penalty_factor`` and ``scaling`` apply to that sum as they do to the penalty.

    Attributes:
        alpha_: The alpha whose penalised fit this is; 0 if the radius does not bind.
    """

    _many_targets = False

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        q: float = 1.5,
        radius: float | None = None,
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
        self.q = q
        self.radius = radius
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
        q = check_number("q", self.q, positive=True)
        options = super()._penalty(schema)
        return options._replace(l1_ratio=0.0) if q == 2 else options._replace(q=q)

    def _solve(self, problem: Problem) -> Solution:
        if self.radius is None:
            solution, alpha = super()._solve(problem), float(self.alpha)
        else:
            radius = check_number("radius", self.radius, positive=True)
            if self._penalty(problem.schema).q < 1:
                raise ValueError(f"radius needs q of 1 or more, not q={self.q!r}")
            solution, alpha = self._descend(problem, Schedule(np.array([radius]), "radius"))
        solution.attributes["alpha_"] = alpha
        return solution
