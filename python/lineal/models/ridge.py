"""Least squares with an L2 penalty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lineal import _core
from lineal._parameters import check_choice, check_numbers
from lineal._types import Floats, Scaling
from lineal.inputs import Schema
from lineal.least_squares import (
    SOLVERS,
    LeastSquaresFit,
    LeastSquaresOptions,
    descend_coordinates,
    solve_least_squares,
)
from lineal.models.base import Solution, per_target
from lineal.models.penalized import Bounds, PenalizedModel
from lineal.penalized import PIECE, Path, PenalizedOptions, Schedule, solve_paths
from lineal.problem import Problem


class Ridge(PenalizedModel):
    """Minimises ``Σ w·(y - X @ coef - intercept)² + alpha·|coef|²``.

    Args:
        alpha: The penalty, or one per target.
        fit_intercept: Whether there is an intercept. It is never penalised.
        solver: As for `LinearRegression`.
        penalty_factor: As for the `Lasso`, like ``positive``, ``bounds`` and ``scaling``.
        warm_start: Whether coordinate descent, which keeps bounds on wide and large sparse data,
            starts from the last fit. The direct solvers need no start.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        solver_: As for `LinearRegression`.
        rss_: The weighted sum of squared residuals, for each target.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        solver: Literal["auto", "cholesky", "qr", "svd"] = "auto",
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        bounds: Bounds = None,
        scaling: Scaling = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.bounds = bounds
        self.scaling = scaling
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _penalty(self, schema: Schema) -> PenalizedOptions:
        check_choice("solver", self.solver, SOLVERS)
        return super()._penalty(schema)._replace(l1_ratio=0.0)

    def _solve(self, problem: Problem) -> Solution:
        schema = problem.schema
        alpha = check_numbers("alpha", self.alpha, schema.n_targets, "target")
        fit = self._fit(problem, alpha, self._start(schema))
        learnt = {"solver_": fit.solver, "rss_": per_target(schema, fit.rss)}
        return Solution(fit.coef, fit.intercept, learnt)

    def _options(self, problem: Problem) -> LeastSquaresOptions | None:
        """All but alpha, with ``scaling`` in the factors. None if those may leave float64."""
        penalty = self._penalty(problem.schema)
        factors = penalty.penalty_factor
        if self.scaling is not None:
            settings = self.scaling, problem.fit_intercept, problem.threads
            scales = _core.feature_scales(problem.source(), *settings)
            if scales.min() < 1e-100 or scales.max() > 1e100:
                return None
            factors = scales**2 if factors is None else factors * scales**2
        return LeastSquaresOptions(None, factors, penalty.lower, penalty.upper)

    def _fit(self, problem: Problem, alpha: Floats, start: Floats | None = None) -> LeastSquaresFit:
        if options := self._options(problem):
            return solve_least_squares(problem, options._replace(alpha=alpha), self.solver, start)
        # Coordinate descent never squares the scales.
        penalty = self._penalty(problem.schema)
        options = LeastSquaresOptions(alpha, penalty.penalty_factor, penalty.lower, penalty.upper)
        return descend_coordinates(problem, options, start, self.scaling)

    def _alphas(self, problem: Problem, schedule: Schedule) -> Floats:
        # Ridge sums the squared errors that the other penalties average.
        weight = problem.weight_sum if schedule.kind == "shares" else 1.0
        return super()._alphas(problem, schedule) * weight

    def _paths(self, problems: Sequence[Problem], schedule: Schedule) -> list[Path]:
        return [self._path(problem, self._alphas(problem, schedule)) for problem in problems]

    def _path(self, problem: Problem, alphas: Floats) -> Path:
        schema = problem.schema
        penalty = self._penalty(schema)
        if not problem.prefers_moments and self.solver == "auto":
            factors = penalty.penalty_factor
            if penalty.lower is not None or (factors is not None and not factors.all()):
                (path,) = solve_paths([problem], penalty, Schedule(alphas / problem.weight_sum))
                return replace(path, alphas=alphas, dual_gap=2 * problem.weight_sum * path.dual_gap)

        shape = len(alphas), schema.n_targets
        direct = problem.prefers_moments and self.solver in ("auto", "cholesky") and alphas.all()
        if direct and (options := self._options(problem)):
            state = problem.require_moments().state
            settings = alphas, options.penalty_factor, options.lower, options.upper, problem.threads
            columns, intercept = _core.ridge_path(state, problem.fit_intercept, *settings)
            coef, intercept = columns.T.reshape(*shape, -1), intercept.reshape(shape)
        else:
            coef, intercept = self._fit_in_turn(problem, alphas)
        return Path(alphas, coef, intercept, np.zeros(shape), np.ones(shape, np.int64))

    def _fit_in_turn(self, problem: Problem, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts of a path, by any solver."""
        schema = problem.schema
        shape = len(alphas), schema.n_targets
        _core.require_memory(8.0 * shape[0] * shape[1] * schema.n_features, "the path")
        coef, intercept = np.empty((*shape, schema.n_features)), np.empty(shape)
        data = None if problem.prefers_moments else problem.data
        step = 1 if data is None else max(1, PIECE // (data.n_rows * schema.n_targets))
        for first in range(0, len(alphas), step):
            some, posed = alphas[first : first + step], problem
            if data is not None:
                # A copy of the targets for each alpha lets them all share the dual's matrix.
                y = np.tile(_core.to_dense(data.y), len(some))
                copies = Schema(schema.n_features, y.shape[1], False, schema.feature_names)
                posed = replace(problem, schema=copies, data=replace(data, y=y, schema=copies))
            fit = self._fit(posed, some.repeat(schema.n_targets))
            coef[first : first + step] = fit.coef.T.reshape(len(some), schema.n_targets, -1)
            intercept[first : first + step] = fit.intercept.reshape(len(some), -1)
        return coef, intercept
