"""The one driver behind the estimators that choose their own penalty."""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias, TypeVar

import numpy as np

from lineal import _core
from lineal._parameters import check_choice, check_count, thread_count
from lineal._types import Floats, Input
from lineal.folds import Fold, split_moments, split_rows
from lineal.inputs.partitions import any_dask
from lineal.models.base import LinearModel, Solution
from lineal.models.penalized import PenalizedModel
from lineal.moments import Moments, partitioned_moments
from lineal.penalized import Path, Schedule
from lineal.problem import Problem

Rule: TypeAlias = Literal["min", "1se"]

_Model = TypeVar("_Model", bound=PenalizedModel)


class CrossValidatedModel(LinearModel):
    """A subclass supplies `_select`, which scores its candidates on folds and refits the best."""

    cv: Any
    rule: Rule

    def fit(self, X: Input, y: Input, sample_weight: Input = None, *, groups: Input = None) -> Self:
        """Choose the penalty, then fit to all the rows. ``groups`` go to the splitter."""
        check_choice("rule", self.rule, ("min", "1se"))
        if any_dask(X, y, sample_weight):
            count = self._consecutive_folds(groups)
            parts = partitioned_moments(X, y, sample_weight, thread_count(self.n_jobs), folds=count)
            return self.fit_fold_moments(parts)
        problem = self._pose(X, y, sample_weight)
        return self._keep(problem, self._cross_validate(problem, X, y, groups))

    def fit_fold_moments(self, folds: Iterable[Moments]) -> Self:
        """Like `fit`, from one `Moments` per fold. Each is held out in turn; ``cv`` is unused."""
        check_choice("rule", self.rule, ("min", "1se"))
        parts = list(folds)
        if len(parts) < 2 or not all(isinstance(part, Moments) for part in parts):
            raise ValueError("folds must hold two lineal.Moments or more")
        total = functools.reduce(operator.add, parts)
        whole = self._problem(total.schema, moments=total)
        return self._keep(whole, self._select(whole, split_moments(whole, parts)))

    def _consecutive_folds(self, groups: Input) -> int:
        """The number of folds, if they are runs of rows, as those of Dask input must be."""
        from sklearn.model_selection import KFold  # It is slow to import.

        cv = self._splitter()
        if type(cv) is KFold and not cv.shuffle:
            cv = cv.n_splits
        if groups is not None or not isinstance(cv, Integral):
            raise ValueError(
                "with Dask input, cv must be a number of folds or an unshuffled KFold, and there "
                f"can be no groups; cv is {self.cv!r}"
            )
        return check_count("cv", cv, least=2)

    def _splitter(self) -> Any:
        return 5 if self.cv is None else self.cv

    def _cross_validate(self, problem: Problem, X: Input, y: Input, groups: Input) -> Solution:
        return self._select(problem, split_rows(problem, self._splitter(), X, y, groups))

    def _select(self, whole: Problem, folds: Iterator[Fold]) -> Solution:
        raise NotImplementedError

    def _configure(self, model: type[_Model], **chosen: Any) -> _Model:
        """A model that takes every parameter of the same name from this one."""
        result = model()
        shared = vars(result).keys() & vars(self).keys()
        for name, value in ({name: getattr(self, name) for name in shared} | chosen).items():
            setattr(result, name, value)
        return result


def fold_paths(
    folds: Iterator[Fold], models: Sequence[PenalizedModel], grids: Sequence[Floats]
) -> Iterator[tuple[Fold, Sequence[Path]]]:
    """Each fold with each model's path on its training set. Only a few are held at once."""
    for first in folds:
        threads = first.train.threads or _core.default_thread_count()
        # Small folds go many to a thread, which evens out the work and spares starting threads.
        small = first.train.schema.n_features <= 500
        some = [first, *itertools.islice(folds, (8 if small else 1) * threads - 1)]
        training = [fold.train for fold in some]
        paths = [m._paths(training, Schedule(grid)) for m, grid in zip(models, grids, strict=True)]
        yield from zip(some, zip(*paths, strict=True), strict=True)


def mean_and_error(losses: Floats) -> tuple[Floats, Floats]:
    """The mean over the last axis, of folds, and its standard error."""
    count = losses.shape[-1]
    return losses.mean(axis=-1), losses.std(axis=-1) / np.sqrt(max(1, count - 1))


def choose(alphas: Floats, loss: Floats, error: Floats, rule: Rule) -> int:
    """The position of the alpha that the rule picks."""
    if not np.isfinite(loss).any():
        raise ValueError(
            "no alpha has a finite held-out score; with leave-one-out, check that no unpenalised "
            "feature rests on a single row"
        )
    best = int(np.nanargmin(loss))
    if rule == "min":
        return best
    return int(np.where(loss <= loss[best] + error[best], alphas, -1).argmax())
