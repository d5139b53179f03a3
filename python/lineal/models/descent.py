"""Batch gradient descent, and what it shares with stochastic descent."""

from typing import Literal, Self

import numpy as np

from lineal import _core
from lineal._parameters import SCALINGS, check_choice, check_count, check_number
from lineal._types import Floats, Input, Scaling
from lineal.exceptions import warn_not_converged
from lineal.inputs import Schema
from lineal.inputs.arrays import read_array
from lineal.models.base import LinearModel, MomentModel, Solution
from lineal.problem import Problem

#: Coefficients (features × targets) and intercepts.
Start = tuple[Floats, Floats]


def read_start(schema: Schema, coef_init: Input = None, intercept_init: Input = None) -> Start:
    """A starting point in the shapes of ``coef_`` and ``intercept_``; zeros by default."""

    def filled(name: str, value: Input, shape: tuple[int, ...]) -> Floats:
        values = read_array(0.0 if value is None else value, name)
        if values.shape not in ((), (1,) * len(shape), shape[-1:], shape):
            raise ValueError(f"{name} must have shape {shape[-1:]} or {shape}, not {values.shape}")
        if not np.isfinite(values).all():
            raise ValueError(f"{name} must be finite")
        return np.full(shape, values, dtype=np.float64)

    coef = filled("coef_init", coef_init, (schema.n_targets, schema.n_features))
    return coef.T, filled("intercept_init", intercept_init, (schema.n_targets,))


class DescentModel(LinearModel):
    """A model that improves on a starting point. A subclass supplies `_descend`."""

    learning_rate: float | Literal["auto"]
    scaling: Scaling
    tol: float
    max_iter: int
    loss_curve_: Floats
    n_iter_: int

    def _descend(self, problem: Problem, start: Start) -> Solution:
        raise NotImplementedError

    def _solve(self, problem: Problem) -> Solution:
        return self._descend(problem, read_start(problem.schema))

    def fit(
        self,
        X: Input,
        y: Input,
        sample_weight: Input = None,
        coef_init: Input = None,
        intercept_init: Input = None,
    ) -> Self:
        """Fit to these rows, starting from zero or from the given point, in the input's units."""
        problem = self._pose(X, y, sample_weight)
        start = read_start(problem.schema, coef_init, intercept_init)
        return self._keep(problem, self._descend(problem, start))

    def _fixed_rate(self) -> float | None:
        if isinstance(self.learning_rate, str):
            check_choice("learning_rate", self.learning_rate, ("auto",))
            return None
        return check_number("learning_rate", self.learning_rate, positive=True)

    def _checked_scaling(self) -> Scaling:
        check_choice("scaling", self.scaling, SCALINGS)
        return self.scaling

    def _solution(self, result: tuple[Floats, Floats, Floats, float, bool]) -> Solution:
        coef, intercept, losses, rate, converged = result
        if not converged:
            warn_not_converged(
                f"{type(self).__name__} did not converge in max_iter={self.max_iter} iterations "
                f"(the loss is {losses[-1]:.6g}); raise max_iter, scale the features, or use "
                "LinearRegression"
            )
        learnt = {"loss_curve_": losses, "n_iter_": len(losses), "learning_rate_": rate}
        return Solution(coef, intercept, learnt)


class GradientDescent(DescentModel, MomentModel):
    """Least squares by batch gradient descent on half the mean squared error.

    The intercept descends with the coefficients. On tall data the rows are read once, and each
    iteration then costs p² operations.

    Args:
        method: ``"accelerated"`` adds Nesterov's momentum, with restarts; ``"batch"`` is plain.
        learning_rate: What multiplies the mean gradient. ``"auto"`` is one over the largest
            curvature. One that would diverge raises an error that gives the largest stable one.
        scaling: ``"zscore"``, ``"minmax"`` or None. Results are in the input's units.
        stop: ``"gradient"`` stops when no column's correlation with the residual exceeds ``tol``
            times the target's deviation; ``"step"`` when ``|Δθ| < tol·|θ|``.
        tol: See ``stop``.
        max_iter: Reaching this many iterations warns.
        fit_intercept: Whether there is an intercept.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        n_iter_: The number of iterations.
        loss_curve_: The loss after each, summed over the targets.
        learning_rate_: The rate that was used.
    """

    def __init__(
        self,
        *,
        method: Literal["accelerated", "batch"] = "accelerated",
        learning_rate: float | Literal["auto"] = "auto",
        scaling: Scaling = "zscore",
        stop: Literal["gradient", "step"] = "gradient",
        tol: float = 1e-12,
        max_iter: int = 100_000,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.learning_rate = learning_rate
        self.scaling = scaling
        self.stop = stop
        self.tol = tol
        self.max_iter = max_iter
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    def _descend(self, problem: Problem, start: Start) -> Solution:
        check_choice("method", self.method, ("accelerated", "batch"))
        check_choice("stop", self.stop, ("gradient", "step"))
        result = _core.descend_batch(
            fit_intercept=problem.fit_intercept,
            accelerated=self.method == "accelerated",
            learning_rate=self._fixed_rate(),
            scaling=self._checked_scaling(),
            stop_on_step=self.stop == "step",
            tol=check_number("tol", self.tol),
            max_iter=check_count("max_iter", self.max_iter),
            coef=start[0],
            intercept=start[1],
            threads=problem.threads,
            source=(
                problem.require_moments().state
                if problem.prefers_moments
                else problem.require_rows("descent")
            ),
        )
        return self._solution(result)
