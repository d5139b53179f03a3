"""Robust, clustered and HAC covariances, from one pass over batches of rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from lineal import _core
from lineal._parameters import check_count
from lineal._types import Floats, Input, Numbers
from lineal.inference.estimate import Estimate
from lineal.inputs import Dataset, read_dataset
from lineal.inputs.labels import (
    Labels,
    combine_labels,
    hashable_keys,
    read_label_columns,
    require_labels_align,
)

CovType: TypeAlias = Literal["classical", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"]
COV_TYPES = get_args(CovType)


class Batch(NamedTuple):
    """Some of the rows of a fit."""

    X: Input
    y: Input
    sample_weight: Input = None
    clusters: Input = None  #: One or two columns of labels, matched by value across batches.
    levels: Numbers | None = None  #: Each row's position in ``Absorbed.weights``.


class Covariance(NamedTuple):
    """The covariance of an estimate's effects."""

    matrices: Floats | None  #: One per target; None for the classical multiple of the identity.
    df: float  #: For t and F tests.
    description: str
    n_clusters: tuple[int, ...] = ()


@dataclass(slots=True)
class ScoreSums:
    """Mirrors the C++ struct of this name, which updates it. Its matrices are transposed."""

    leverage_power: int
    frequency: bool
    recent: Floats
    squares: Floats
    error: Floats
    rows: int = 0


class _Clustering:
    """The sum of the scores in each cluster, over the batches so far."""

    def __init__(self, estimate: Estimate) -> None:
        self.sums = np.zeros((0, estimate.effects.size))
        self.count = 0
        self._slot_of: dict[Any, int] = {}
        n_levels = len(estimate.absorbed.weights) if estimate.absorbed else 0
        self._slot_of_level = np.full(n_levels, -1)
        #: Whether each absorbed level lies within one cluster.
        self.holds_levels = n_levels > 0

    def slots(self, labels: Labels, data: Dataset, levels: Numbers | None, alone: bool) -> Numbers:
        """Each row's place in ``sums``. ``alone`` says that there is no other batch."""
        counted = slice(None) if data.weights is None else data.weights > 0
        sizes = np.bincount(labels.codes[counted], minlength=len(labels.keys))
        slots = np.full(len(sizes), -1)
        if alone:
            # A cluster of one row needs no sum, or a panel's firm-years would make a copy of X.
            names = np.arange(len(sizes))
            self.count, needed = int(np.count_nonzero(sizes)), int(np.count_nonzero(sizes > 1))
            slots[sizes > 1] = np.arange(needed)
        else:
            known = self._slot_of
            keys = hashable_keys(labels.keys[sizes > 0])
            slots[sizes > 0] = [known.setdefault(key, len(known)) for key in keys]
            names = slots
            self.count = needed = len(known)
        if needed > len(self.sums):
            shape = (max(needed, 2 * len(self.sums)), self.sums.shape[1])
            _core.require_memory(8.0 * shape[0] * shape[1], "the sums of the clusters")
            earlier, self.sums = self.sums, np.zeros(shape)
            self.sums[: len(earlier)] = earlier
        if self.holds_levels and levels is not None:
            levels, found = levels[counted], names[labels.codes[counted]]
            new = self._slot_of_level[levels] < 0
            self._slot_of_level[levels[new]] = found[new]
            self.holds_levels = bool((self._slot_of_level[levels] == found).all())
        return slots[labels.codes]


def _read_clusters(batch: Batch, n_rows: int) -> list[Labels]:
    """The one clustering, or the two and then their intersection."""
    if batch.clusters is None:
        raise ValueError("cov_type='cluster' needs clusters=, a label for each row")
    require_labels_align(batch.clusters, "clusters", X=batch.X, y=batch.y)
    columns = read_label_columns(batch.clusters, "clusters", n_rows)
    if len(columns) > 2:
        raise ValueError(f"clusters must have one column or two, not {len(columns)}")
    return columns if len(columns) == 1 else [*columns, combine_labels(columns)]


def _sum_scores(
    estimate: Estimate, batches: Iterable[Batch], cov_type: CovType, lags: int
) -> tuple[ScoreSums, list[_Clustering]]:
    n_targets, size = estimate.effects.shape
    _core.require_memory(8.0 * n_targets * size * (3 * size + 3 * lags), "robust errors")
    sums = ScoreSums(
        leverage_power={"HC2": 1, "HC3": 2}.get(cov_type, 0),
        frequency=estimate.frequency,
        recent=np.zeros((lags, n_targets * size)),
        squares=np.zeros((n_targets * size, size)),
        error=np.zeros((1, n_targets)),
    )
    clusterings: list[_Clustering] = []
    alone = isinstance(batches, list | tuple) and len(batches) == 1
    for batch in batches:
        data = read_dataset(batch.X, batch.y, batch.sample_weight, estimate.moments.schema)
        distances = np.zeros(0)
        if estimate.absorbed and batch.levels is None:
            raise ValueError("robust errors need each row's level of the absorbed effect")
        if estimate.absorbed and sums.leverage_power:
            with np.errstate(divide="ignore"):
                distances = estimate.weight_sum / estimate.absorbed.weights[batch.levels]
        slots = []
        if cov_type == "cluster":
            columns = _read_clusters(batch, data.n_rows)
            if not clusterings:
                clusterings = [_Clustering(estimate) for _ in columns]
                sums.squares = np.tile(sums.squares, (len(columns), 1))
            for clustering, labels in zip(clusterings, columns, strict=True):
                slots.append((clustering.slots(labels, data, batch.levels, alone), clustering.sums))
        _core.add_scores(estimate.native, data, sums, distances, slots, estimate.threads)
    estimate.require_same_rows(sums.rows, sums.error[0])
    return sums, clusterings


def _squares_of(scores: Floats, n_targets: int) -> Floats:
    """For each target, the sum of the outer products of its part of each row."""
    return np.array([part.T @ part for part in np.hsplit(scores, n_targets)])


def _clustered(estimate: Estimate, squares: Floats, clusterings: list[_Clustering]) -> Covariance:
    counts = tuple(clustering.count for clustering in clusterings[:2])
    if min(counts) < 2:
        raise ValueError("clustered errors need at least two clusters")
    total = np.zeros_like(squares[0])
    for sign, alone, clustering in zip((1, 1, -1), squares, clusterings, strict=False):
        factor = sign * clustering.count / (clustering.count - 1)
        total += factor * (alone + _squares_of(clustering.sums, len(total)))
    df_resid = estimate.df_resid
    if estimate.absorbed and any(clustering.holds_levels for clustering in clusterings):
        # Effects within clusters are already paid for by counting clusters rather than rows.
        df_resid += estimate.absorbed.n_levels - 1
    total *= (estimate.n_obs - 1) / df_resid
    description = f"{' and '.join(map(str, counts))} clusters"
    return Covariance(total, min(counts) - 1, description, counts)


def _choose_lags(estimate: Estimate, lags: int | None) -> int:
    n_rows = estimate.moments.n_rows
    if estimate.frequency:
        raise ValueError("HAC errors cannot count weights as repeats, which have no order in time")
    if lags is None:
        return min(int(4 * (n_rows / 100) ** (2 / 9)), n_rows - 1)
    if check_count("lags", lags, least=0) >= n_rows:
        raise ValueError(f"lags must be less than the number of rows ({n_rows}), not {lags}")
    return int(lags)


def find_covariance(
    estimate: Estimate, cov_type: CovType, batches: Iterable[Batch] | None, lags: int | None
) -> Covariance:
    """The covariance of this kind. Only the classical one does not read the batches."""
    if cov_type != "classical" and batches is None:
        raise ValueError(f"cov_type={cov_type!r} needs the rows: call summary(X, y, ...)")
    if cov_type == "classical" or batches is None or estimate.df_resid <= 0 or estimate.size == 0:
        return Covariance(None, estimate.df_resid, cov_type)
    lags = _choose_lags(estimate, lags) if cov_type == "HAC" else 0
    sums, clusterings = _sum_scores(estimate, batches, cov_type, lags)
    n_targets, size = estimate.effects.shape
    squares = sums.squares.reshape(-1, n_targets, size, size)
    if cov_type == "cluster":
        return _clustered(estimate, squares, clusterings)
    if cov_type == "HAC":
        # Bartlett's weights count the runs of lags + 1 rows that hold both of a pair.
        # What remains to add is the runs that reach past the last row.
        latest_first = np.roll(sums.recent, -sums.rows, axis=0)[::-1]
        total = squares[0] + _squares_of(latest_first.cumsum(axis=0), n_targets)
        description = f"HAC, {lags} lag{'' if lags == 1 else 's'}"
        return Covariance(total / (lags + 1), estimate.df_resid, description)
    factor = estimate.n_obs / estimate.df_resid if cov_type == "HC1" else 1
    return Covariance(factor * squares[0], estimate.df_resid, cov_type)
