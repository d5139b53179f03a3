"""Ridge with the penalty chosen by leave-one-out or any other cross-validation."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from lineal import _core
from lineal._parameters import check_flag
from lineal._types import Floats, Input, Numbers, Scaling
from lineal.folds import Fold
from lineal.models.base import Solution
from lineal.models.cross_validation import (
    CrossValidatedModel,
    Rule,
    choose,
    fold_paths,
    mean_and_error,
)
from lineal.models.penalized import check_alphas
from lineal.models.ridge import Ridge
from lineal.moments import Moments
from lineal.penalized import Path, predict_path, root_mean_squares
from lineal.problem import Problem

_SQUARED_ERROR = "neg_mean_squared_error"


class _Predictions(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Stands in for an estimator, so that a scorer can be given predictions as its ``X``."""

    def predict(self, X: Floats) -> Floats:
        return X


class RidgeCV(CrossValidatedModel):
    """A `Ridge` at the alpha with the best held-out score.

    Args:
        alphas: The alphas to try.
        fit_intercept: Whether there is an intercept.
        scoring: A scikit-learn scorer or its name. By default the squared error for leave-one-out,
            and R² for folds unless the target is constant in one.
        cv: None for exact leave-one-out, at about the cost of a few fits; else as for `LassoCV`.
        rule: As for `LassoCV`.
        alpha_per_target: Whether each target gets its own alpha.
        store_cv_results: Whether leave-one-out keeps each row's result.
        penalty_factor: As for the `Lasso`.
        scaling: As for the `Lasso`. It is learnt inside each fold, or from all rows if ``cv=None``.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        alpha_: The alpha chosen, or one per target.
        best_score_: The score there.
        alphas_: Those tried.
        mse_path_: The held-out mean squared errors, alphas × folds (one for leave-one-out), after
            an axis of targets if each has its own alpha.
        cv_results_: If stored, rows × alphas or rows × targets × alphas of weighted squared errors,
            or of predictions if there is a ``scoring``.
    """

    _flattens_one_target = True

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: str | Callable[..., float] | None = None,
        cv: Any = None,
        rule: Rule = "min",
        alpha_per_target: bool = False,
        store_cv_results: bool = False,
        penalty_factor: ArrayLike | None = None,
        scaling: Scaling = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.rule = rule
        self.alpha_per_target = alpha_per_target
        self.store_cv_results = store_cv_results
        self.penalty_factor = penalty_factor
        self.scaling = scaling
        self.n_jobs = n_jobs

    def _splitter(self) -> Any:
        return self.cv

    def _cross_validate(self, problem: Problem, X: Input, y: Input, groups: Input) -> Solution:
        if self.cv is not None:
            return super()._cross_validate(problem, X, y, groups)
        if groups is not None:
            raise ValueError("cv=None would ignore groups; pass a splitter such as GroupKFold")
        data = problem.require_rows("leave-one-out")
        model, alphas = self._configure(Ridge), check_alphas(self.alphas)
        store = check_flag("store_cv_results", self.store_cv_results)
        scored = self.scoring not in (None, _SQUARED_ERROR)
        if scored and self.rule == "1se":
            raise ValueError("rule='1se' with cv=None needs the default scoring")
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        roots, spread, residuals = _leave_one_out(problem, model, alphas, keep=store or scored)

        if scored:
            predictions = _core.to_dense(data.y) - np.moveaxis(residuals, 2, 0)
            loss = -self._scores(problem, predictions, np.flatnonzero(weights))
            error, unit = np.zeros_like(loss), 1.0
        else:
            unit = np.nanmax(np.fmin.reduce(roots), initial=0) or 1.0
            squares = (roots / unit) ** 2
            # The targets' errors may be correlated, and this bounds that of their mean.
            loss, error = self._pool(squares), self._pool(squares * spread)
        solution = self._finish(problem, model, alphas, loss, error, roots[..., None], unit)
        if store:
            if self.scoring is None:
                kept = weights[:, None, None] * residuals**2
            else:
                kept = _core.to_dense(data.y)[..., None] - residuals
            solution.attributes["cv_results_"] = kept[:, 0] if data.schema.y_is_vector else kept
        return solution

    def _select(self, whole: Problem, folds: Iterator[Fold]) -> Solution:
        if check_flag("store_cv_results", self.store_cv_results):
            raise ValueError("store_cv_results needs cv=None")
        model = self._configure(Ridge)
        alphas = check_alphas(self.alphas)
        errors, deviations, scores = [], [], []
        for fold, (path,) in fold_paths(folds, [model], [alphas]):
            errors.append(root_mean_squares(fold.test, path))
            deviations.append(_deviations(fold.test))
            if self.scoring not in (None, "r2", _SQUARED_ERROR):
                scores.append(self._fold_scores(whole, fold, path))
        roots, spreads = np.stack(errors, axis=-1), np.stack(deviations, axis=-1)

        unit = 1.0
        if scores:
            losses = -np.stack(scores, axis=-1)
        elif self.scoring != _SQUARED_ERROR and spreads.all():
            losses = self._pool((roots / spreads) ** 2) - 1
        elif self.scoring == "r2":
            raise ValueError("scoring='r2' is undefined, since y is constant in a test set of cv")
        else:
            unit = roots.min(axis=0).max() or 1.0
            losses = self._pool((roots / unit) ** 2)
        return self._finish(whole, model, alphas, *mean_and_error(losses), roots, unit)

    def _pool(self, values: Floats) -> Floats:
        """Averages over the second axis, of targets, unless each has its own alpha."""
        separate = check_flag("alpha_per_target", self.alpha_per_target)
        return values if separate else values.mean(axis=1, keepdims=True)

    def _fold_scores(self, whole: Problem, fold: Fold, path: Path) -> Floats:
        data = whole.require_rows(f"scoring={self.scoring!r}")
        assert fold.test_counts is not None
        rows = np.repeat(np.arange(data.n_rows), fold.test_counts())
        return self._scores(whole, predict_path(data, path, whole.threads), rows)

    def _scores(self, whole: Problem, predictions: Iterable[Floats], rows: Numbers) -> Floats:
        """A scorer's verdicts on these rows, alphas × groups of targets that share an alpha."""
        data = whole.require_rows("scoring")
        scorer = get_scorer(self.scoring)
        weights = {} if data.weights is None else {"sample_weight": data.weights[rows]}
        y = _core.to_dense(data.y)[rows]
        apart = self.alpha_per_target or whole.schema.y_is_vector
        groups: list[Any] = list(range(y.shape[1])) if apart else [slice(None)]
        return np.array(
            [
                [scorer(_Predictions(), values[rows][:, k], y[:, k], **weights) for k in groups]
                for values in predictions
            ]
        )

    def _finish(
        self,
        whole: Problem,
        model: Ridge,
        alphas: Floats,
        loss: Floats,
        error: Floats,
        roots: Floats,
        unit: float,
    ) -> Solution:
        """Refits at the best of alphas × groups of losses, which are in ``unit`` squared."""
        groups = range(loss.shape[1])
        best = [choose(alphas, loss[:, k], error[:, k], self.rule) for k in groups]
        model.alpha = alphas[best]
        solution = model._solve(whole)
        with np.errstate(over="ignore"):
            score, squares = -loss[best, groups] * unit * unit, self._pool(roots**2).swapaxes(0, 1)
        several = len(groups) > 1
        solution.attributes.update(
            alpha_=alphas[best] if several else float(alphas[best[0]]),
            best_score_=score if several else float(score[0]),
            alphas_=alphas,
            mse_path_=squares if several else squares[0],
        )
        return solution


def _leave_one_out(
    problem: Problem, model: Ridge, alphas: Floats, *, keep: bool
) -> tuple[Floats, Floats, Floats]:
    """The fields of the C++ struct LeaveOneOut, with residuals as rows × targets × alphas.

    The problem keeps the moments or the dual that this makes, for the final fit.
    """
    data, schema = problem.require_rows("leave-one-out"), problem.schema
    factors, scaling = model._penalty(schema).penalty_factor, model.scaling
    counted = data.n_rows if data.weights is None else int(np.count_nonzero(data.weights))
    # Rows of zero weight add nothing to the rank, but would still be in the dual's matrix.
    wide = max(counted, data.n_rows // 4) <= schema.n_features + 1
    state = None if wide and (factors is None or factors.all()) else problem.require_moments().state
    # The dual serves the final fit only if both see the very same factors.
    shared = model._options(problem) if state is None else None
    if shared:
        factors, scaling = shared.penalty_factor, None
    settings = problem.fit_intercept, alphas, factors, scaling, keep, problem.threads
    roots, spread, residuals, dual = _core.ridge_leave_one_out(data, state, *settings)
    problem.dual = dual if shared else None
    return roots, spread, residuals.reshape(-1, schema.n_targets, len(alphas))


def _deviations(problem: Problem) -> Floats:
    """The standard deviation of each target."""
    moments = problem.moments
    if moments is None:
        data = problem.require_rows("R²")
        moments = Moments.from_data(np.zeros((data.n_rows, 1)), data.y, data.weights)
    return np.atleast_1d(moments.y_std)
