"""Stochastic gradient descent."""

from typing import Literal, Self

import numpy as np
from sklearn.utils import check_random_state

from lineal import _core
from lineal._parameters import check_count, check_flag, check_number
from lineal._types import Floats, Input, Scaling
from lineal.models.base import Solution
from lineal.models.descent import DescentModel, Start, read_start
from lineal.problem import Problem


class StochasticGradientDescent(DescentModel):
    """Least squares by stochastic gradient descent, for one target.

    Args:
        batch_size: Rows per step. 1 is the row-wise least-mean-squares rule.
        learning_rate: What multiplies a batch's mean gradient. A number stays constant, and
            raises an error if it diverges. ``"auto"`` starts at a stable rate, from the mean of
            ``y``, and lowers the rate as the loss settles.
        scaling: ``"zscore"``, ``"minmax"`` or None. Results are in the input's units.
        shuffle: Whether each epoch takes the rows in a new random order.
        tol: The loss has settled when an epoch lowers it by less than this share.
        max_iter: Reaching this many epochs warns.
        random_state: Seeds the shuffling.
        fit_intercept: Whether there is an intercept.
        n_jobs: Threads for `predict` and for learning the scaling. The steps run on one.

    Attributes:
        n_iter_: The number of epochs.
        loss_curve_: For each, half the mean squared error of the rows as they were met.
        learning_rate_: The last rate that was used.
        history_: The row count and feature statistics from which `partial_fit` goes on.
    """

    _flattens_one_target = True
    _many_targets = False

    history_: Floats

    def __init__(
        self,
        *,
        batch_size: int = 1,
        learning_rate: float | Literal["auto"] = "auto",
        scaling: Scaling = "zscore",
        shuffle: bool = True,
        tol: float = 1e-3,
        max_iter: int = 10_000,
        random_state: int | np.random.RandomState | None = None,
        fit_intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.scaling = scaling
        self.shuffle = shuffle
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    def partial_fit(self, X: Input, y: Input, sample_weight: Input = None) -> Self:
        """Run one epoch on these rows, from where the last call ended."""
        if not self.__sklearn_is_fitted__():
            problem = self._pose(X, y, sample_weight)
            return self._keep(
                problem, self._descend(problem, read_start(problem.schema), np.empty(0))
            )
        if not hasattr(self, "history_"):
            raise ValueError("a compact model only predicts")
        problem = self._pose(X, y, sample_weight, self._schema)
        start = read_start(problem.schema, self.coef_, self.intercept_)
        solution = self._descend(problem, start, self.history_)
        losses = np.append(self.loss_curve_, solution.attributes["loss_curve_"])
        solution.attributes.update(loss_curve_=losses, n_iter_=len(losses))
        return self._keep(problem, solution)

    def _descend(self, problem: Problem, start: Start, history: Floats | None = None) -> Solution:
        seed = None
        if check_flag("shuffle", self.shuffle):
            # Adding the rows seen so far gives each call of partial_fit a new order.
            seen = int(history[0]) if history is not None and history.size else 0
            seed = int(check_random_state(self.random_state).randint(2**31)) + seen
        result, history = _core.descend_rows(
            dataset=problem.require_rows("stochastic descent"),
            fit_intercept=problem.fit_intercept,
            batch_size=check_count("batch_size", self.batch_size),
            learning_rate=self._fixed_rate(),
            scaling=self._checked_scaling(),
            tol=check_number("tol", self.tol),
            max_iter=check_count("max_iter", self.max_iter),
            seed=seed,
            coef=start[0],
            intercept=start[1],
            history=history,
            threads=problem.threads,
        )
        solution = self._solution(result)
        solution.attributes["history_"] = history
        return solution
