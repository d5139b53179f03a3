"""Least squares with an L2 penalty."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lineal._parameters import check_choice, check_flag, check_numbers
from lineal.least_squares import SOLVERS, LeastSquaresOptions, solve_least_squares
from lineal.models.base import MomentModel, Solution, per_target
from lineal.problem import Problem


class Ridge(MomentModel):
    """Minimises ``Σ w·(y - X @ coef - intercept)² + alpha·|coef|²``.

    Args:
        alpha: The penalty, or one per target.
        fit_intercept: Whether there is an intercept. It is never penalised.
        solver: As for `LinearRegression`.
        positive: Whether to keep the coefficients at zero or above.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        solver_: As for `LinearRegression`.
        rss_: The weighted sum of squared residuals, for each target.
    """

    _flattens_one_target = True

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        solver: Literal["auto", "cholesky", "qr", "svd"] = "auto",
        positive: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.positive = positive
        self.n_jobs = n_jobs

    def _solve(self, problem: Problem) -> Solution:
        check_choice("solver", self.solver, SOLVERS)
        schema = problem.schema
        options = LeastSquaresOptions(
            check_numbers("alpha", self.alpha, schema.n_targets, "target")
        )
        if check_flag("positive", self.positive):
            p = schema.n_features
            options = options._replace(lower=np.zeros(p), upper=np.full(p, np.inf))
        fit = solve_least_squares(problem, options, self.solver)
        learnt = {"solver_": fit.solver, "rss_": per_target(schema, fit.rss)}
        return Solution(fit.coef, fit.intercept, learnt)
