"""The lasso and the elastic net, with the penalty chosen by cross-validation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineal._types import Floats, Scaling
from lineal.folds import Fold
from lineal.models.base import Solution
from lineal.models.cross_validation import (
    CrossValidatedModel,
    Rule,
    choose,
    fold_paths,
    mean_and_error,
)
from lineal.models.lasso import ElasticNet
from lineal.models.penalized import Bounds
from lineal.penalized import root_mean_squares
from lineal.problem import Problem


class _ElasticNetSearch(CrossValidatedModel):
    _flattens_one_target = True
    _many_targets = False

    alphas: int | ArrayLike
    eps: float

    def _search(
        self, whole: Problem, folds: Iterator[Fold], ratios: list[float]
    ) -> tuple[Solution, Floats, Floats, float]:
        """The best fit, the alphas and the errors for each L1 ratio, and the best ratio."""
        models = [self._configure(ElasticNet, l1_ratio=ratio) for ratio in ratios]
        grids = [m._alphas(whole, m._schedule(whole.schema, self.alphas, self.eps)) for m in models]
        roots = np.array(
            [
                [root_mean_squares(fold.test, path)[:, 0] for path in paths]
                for fold, paths in fold_paths(folds, models, grids)
            ]
        ).transpose(1, 2, 0)
        mean, error = mean_and_error((roots / (roots.min(axis=1).max() or 1)) ** 2)
        best = int(mean.min(axis=1).argmin())
        alpha = float(grids[best][choose(grids[best], mean[best], error[best], self.rule)])
        solution = models[best].set_params(alpha=alpha)._solve(whole)
        solution.attributes["alpha_"] = alpha
        with np.errstate(over="ignore"):
            return solution, np.array(grids), roots**2, ratios[best]


class LassoCV(_ElasticNetSearch):
    """A `Lasso` at the alpha with the least held-out squared error.

    The other arguments are those of the `Lasso`. Scaling is learnt inside each fold.

    Args:
        alphas: The alphas to try, or how many; see `fit_path`.
        eps: The least alpha over the largest, if ``alphas`` is a count.
        cv: A number of consecutive folds, a scikit-learn splitter, or pairs of training and test
            positions.
        rule: ``"min"`` takes the least mean error over the folds, and ``"1se"`` the largest alpha
            within one standard error of it.

    Attributes:
        alpha_: The alpha chosen.
        alphas_: Those tried, largest first.
        mse_path_: The held-out mean squared errors, alphas × folds.
        dual_gap_: That of the final fit, like ``n_iter_``.
    """

    def __init__(
        self,
        *,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-3,
        cv: Any = 5,
        rule: Rule = "min",
        fit_intercept: bool = True,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        bounds: Bounds = None,
        scaling: Scaling = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.bounds = bounds
        self.scaling = scaling
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def _select(self, whole: Problem, folds: Iterator[Fold]) -> Solution:
        solution, grids, errors, _ = self._search(whole, folds, [1.0])
        solution.attributes.update(alphas_=grids[0], mse_path_=errors[0])
        return solution


class ElasticNetCV(_ElasticNetSearch):
    """An `ElasticNet` at the alpha and L1 ratio with the least held-out squared error.

    ``l1_ratio`` is a number or a list to choose from. All else is as for `LassoCV`.

    Attributes:
        l1_ratio_: The ratio chosen: that with the least error, whatever the rule.
        alphas_: The alphas tried; a row for each of several ratios, if ``alphas`` is a count.
        mse_path_: Alphas × folds, after an axis of ratios if there are several.
    """

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        alphas: int | ArrayLike = 100,
        eps: float = 1e-3,
        cv: Any = 5,
        rule: Rule = "min",
        fit_intercept: bool = True,
        penalty_factor: ArrayLike | None = None,
        positive: bool = False,
        bounds: Bounds = None,
        scaling: Scaling = None,
        tol: float = 1e-5,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.alphas = alphas
        self.eps = eps
        self.cv = cv
        self.rule = rule
        self.fit_intercept = fit_intercept
        self.penalty_factor = penalty_factor
        self.positive = positive
        self.bounds = bounds
        self.scaling = scaling
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def _select(self, whole: Problem, folds: Iterator[Fold]) -> Solution:
        ratios = np.ravel(self.l1_ratio).tolist()
        if not ratios:
            raise ValueError("l1_ratio must hold one number or more")
        solution, grids, errors, ratio = self._search(whole, folds, ratios)
        several = len(ratios) > 1
        solution.attributes.update(
            l1_ratio_=float(ratio),
            alphas_=grids if several and np.ndim(self.alphas) == 0 else grids[0],
            mse_path_=errors if several else errors[0],
        )
        return solution
