"""Ordinary least squares."""

from typing import Literal

import numpy as np

from lineal._parameters import check_choice, check_flag
from lineal.least_squares import (
    SOLVERS,
    LeastSquaresOptions,
    describe_columns,
    solve_least_squares,
)
from lineal.models.base import MomentModel, Solution, per_target
from lineal.problem import Problem

COLLINEAR = ("min_norm", "drop", "raise")


class LinearRegression(MomentModel):
    """Least squares: minimises ``Σ w·(y - X @ coef - intercept)²``.

    Args:
        fit_intercept: Whether there is an intercept.
        solver: ``"cholesky"`` solves the normal equations in extended precision, and is the
            quickest and most accurate. ``"auto"`` does too, but iterates on large sparse data.
            ``"qr"`` (pivoted) and ``"svd"`` work on the rows in float64.
        collinear: What to do about columns that depend on others. ``"min_norm"`` gives the
            pseudo-inverse's fit, ``"drop"`` gives the later ones zero, and ``"raise"`` refuses.
        positive: Whether to keep the coefficients at zero or above.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        rank_: The rank of ``X``, centred if there is an intercept. None after iterating.
        solver_: ``"cholesky"``, ``"dual"`` (wide data), ``"lsmr"``, ``"qr"``, ``"svd"``, or
            ``"coordinate_descent"`` (``positive`` on wide or large sparse data).
        rss_: The weighted sum of squared residuals, for each target.
    """

    _needs_features = False

    rank_: int | None
    solver_: str

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        solver: Literal["auto", "cholesky", "qr", "svd"] = "auto",
        collinear: Literal["min_norm", "drop", "raise"] = "min_norm",
        positive: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.collinear = collinear
        self.positive = positive
        self.n_jobs = n_jobs

    def _solve(self, problem: Problem) -> Solution:
        check_choice("solver", self.solver, SOLVERS)
        check_choice("collinear", self.collinear, COLLINEAR)
        options = LeastSquaresOptions(drop=self.collinear != "min_norm")
        if check_flag("positive", self.positive):
            p = problem.schema.n_features
            options = options._replace(lower=np.zeros(p), upper=np.full(p, np.inf))
        fit = solve_least_squares(problem, options, self.solver)
        if self.collinear == "raise" and fit.dependent:
            earlier = "the intercept and earlier" if problem.fit_intercept else "earlier"
            raise ValueError(
                f"X is collinear: {describe_columns(problem, fit.dependent)} can be made from "
                f"{earlier} columns; remove some, or use collinear='min_norm' or 'drop'"
            )
        if fit.solver in ("qr", "svd") and problem.prefers_moments:
            problem.require_moments()  # Inference works from them, whatever the solver.
        learnt = {
            "rank_": fit.rank,
            "solver_": fit.solver,
            "rss_": per_target(problem.schema, fit.rss),
        }
        return Solution(fit.coef, fit.intercept, learnt)
