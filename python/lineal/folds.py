"""Training and test sets as problems. Tall data is read once, however it is split.

Rows that every split treats alike form a *part*. Each part has one `Moments`, and any training or
test set is a sum of parts.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lineal import _core
from lineal._parameters import check_count
from lineal._types import Input, Numbers
from lineal.inputs import ColumnBlocks, Expansion
from lineal.moments import Moments
from lineal.problem import Problem

# The parts that are held at once. Splits that need more are taken in several readings.
_MOST_PARTS = 4096
_MOST_BYTES = 2**29

# Finishing a part and adding it to its sets takes about as long as reading this many rows.
_ROWS_PER_PART = 4096


class Fold(NamedTuple):
    train: Problem
    test: Problem
    #: How often each row is in the test set. None if there are no rows.
    test_counts: Callable[[], Numbers] | None = None


@dataclass(slots=True)
class _Partition:
    """Each row's part, and how often each split (row) has each part (column) in its two sets."""

    labels: Numbers
    train: Numbers
    test: Numbers


_Split: TypeAlias = tuple[Numbers, Numbers]


def split_rows(problem: Problem, cv: Any, X: Input, y: Input, groups: Input) -> Iterator[Fold]:
    """The folds that ``cv`` makes. A tall problem gets its own moments from the same reading."""
    data = problem.require_rows("cross-validation")
    n = data.n_rows
    partitions: Iterator[_Partition]
    if isinstance(cv, Integral):
        if groups is not None:
            raise ValueError(f"cv={cv} would ignore groups; pass a splitter such as GroupKFold")
        partitions = iter([_consecutive(check_count("cv", cv, least=2), n)])
    else:
        from sklearn.model_selection import check_cv  # It is slow to import.

        if isinstance(X, ColumnBlocks | Expansion):
            X = np.empty((n, 0))  # A splitter cannot read these, and only counts the rows.
        splits = check_cv(cv).split(X, y, **({} if groups is None else {"groups": groups}))
        most = min(_MOST_PARTS, max(32, _MOST_BYTES // (8 * problem.schema.n_features**2)))
        partitions = _partitions(((_counts(a, n), _counts(b, n)) for a, b in splits), n, most)
    first = next(partitions, None)
    if first is None:
        raise ValueError("cv gave no splits")

    if not problem.prefers_moments:
        if data.weights is not None:
            _core.check_weights(data.weights)
        every = itertools.chain([first], partitions)
        return _checked(fold for one in every for fold in _weighted_folds(problem, one))

    def read(partition: _Partition) -> list[Moments]:
        count = partition.train.shape[1]
        states = _core.accumulate_by_label(data, partition.labels, count, problem.threads)
        return [Moments(state, problem.schema) for state in states]

    parts = read(first)
    later = (fold for one in partitions for fold in _summed_folds(problem, read(one), one))
    folds = itertools.chain(_summed_folds(problem, parts, first), later)
    problem.moments = functools.reduce(operator.add, parts)
    return _checked(folds)


def split_moments(whole: Problem, parts: Sequence[Moments]) -> Iterator[Fold]:
    """The folds that hold out each of these in turn."""
    folds = _summed_folds(whole, parts, _consecutive(len(parts), len(parts)))
    return _checked(Fold(fold.train, fold.test) for fold in folds)


def _consecutive(count: int, n_rows: int) -> _Partition:
    """What scikit-learn's ``KFold`` does without shuffling."""
    if count > n_rows:
        raise ValueError(f"cv={count} would leave a fold empty, since n_samples={n_rows}")
    _core.require_memory(3.0 * count * count, f"cv={count}")
    sizes = n_rows // count + (np.arange(count) < n_rows % count)
    test = np.eye(count, dtype=np.int8)
    return _Partition(np.repeat(np.arange(count), sizes), 1 - test, test)


def _counts(rows: Input, n_rows: int) -> Numbers:
    """How often a set of positions, or a mask, has each row."""
    positions = np.asarray(rows)
    if positions.dtype == bool and positions.shape == (n_rows,):
        return positions.astype(np.intp)
    if positions.size == 0:
        return np.zeros(n_rows, np.intp)
    whole = positions.dtype.kind in "iu" and positions.ndim == 1
    if not (whole and positions.min() >= 0 and positions.max() < n_rows):
        raise ValueError(f"cv must give positions of rows, from 0 to {n_rows - 1}, or masks")
    return np.bincount(positions.astype(np.intp, copy=False), minlength=n_rows)


def _partitions(splits: Iterable[_Split], n_rows: int, most: int) -> Iterator[_Partition]:
    """Cuts the rows by one split after another, and starts again when a new reading costs less."""
    labels = np.zeros(n_rows, np.intp)
    cuts: list[tuple[Numbers, Numbers, Numbers]] = []
    for train, test in splits:
        finer, cut = _cut(labels, train, test)
        if cuts and len(cut[0]) > min(most, max(2 * len(cuts) + 16, n_rows // _ROWS_PER_PART)):
            yield _trace(labels, cuts)
            cuts = []
            finer, cut = _cut(np.zeros(n_rows, np.intp), train, test)
        labels = finer
        cuts.append(cut)
    if cuts:
        yield _trace(labels, cuts)


def _cut(
    labels: Numbers, train: Numbers, test: Numbers
) -> tuple[Numbers, tuple[Numbers, Numbers, Numbers]]:
    """The new labels, and each new part's earlier label and counts."""
    shape = labels.max(initial=0) + 1, train.max(initial=0) + 1, test.max(initial=0) + 1
    keys = (labels * shape[1] + train) * shape[2] + test
    used = np.bincount(keys) > 0
    parent, in_train, in_test = np.unravel_index(np.flatnonzero(used), shape)
    return (np.cumsum(used) - 1)[keys], (parent, in_train, in_test)


def _trace(labels: Numbers, cuts: list[tuple[Numbers, Numbers, Numbers]]) -> _Partition:
    ancestors = np.arange(len(cuts[-1][0]))
    train, test = np.empty((2, len(cuts), len(ancestors)), np.int32)
    for split in reversed(range(len(cuts))):
        ancestors, train[split], test[split] = (values[ancestors] for values in cuts[split])
    return _Partition(labels, train, test)


def _sums(
    parts: Sequence[Moments], counts: Numbers, base: Moments | None
) -> Iterator[Moments | None]:
    """The sum for each row of counts. Halving shares the additions, since none can be undone."""
    shared = counts.min(axis=0)
    for part in np.repeat(np.arange(len(parts)), shared).tolist():
        base = parts[part] if base is None else base + parts[part]
    if len(counts) == 1:
        yield base
    else:
        for half in np.array_split(counts - shared, 2):
            yield from _sums(parts, half, base)


def _summed_folds(
    whole: Problem, parts: Sequence[Moments], partition: _Partition
) -> Iterator[Fold]:
    sets = _sums(parts, partition.train, None), _sums(parts, partition.test, None)
    for train, test, counts in zip(*sets, partition.test, strict=True):
        yield Fold(
            replace(whole, data=None, moments=train),
            replace(whole, data=None, moments=test),
            functools.partial(counts.take, partition.labels),
        )


def _weighted_folds(whole: Problem, partition: _Partition) -> Iterator[Fold]:
    """Wide and sparse rows stay where they are, and those outside a set get no weight."""
    data = whole.require_rows("cross-validation")

    def subset(counts: Numbers) -> Problem:
        weights = counts[partition.labels] * (1.0 if data.weights is None else data.weights)
        return replace(whole, data=replace(data, weights=weights))

    for train, test in zip(partition.train, partition.test, strict=True):
        yield Fold(subset(train), subset(test), functools.partial(test.take, partition.labels))


def _checked(folds: Iterable[Fold]) -> Iterator[Fold]:
    for number, fold in enumerate(folds):
        for name, problem in (("training", fold.train), ("test", fold.test)):
            moments, data = problem.moments, problem.data
            if not (moments.n_rows if moments else data and np.any(data.weights)):
                raise ValueError(
                    f"cv gave an empty fold: the {name} set of split {number} has no rows, or "
                    "sample_weight is zero for all of them"
                )
        yield fold
