"""The count, means and covariances of some rows: all that a squared loss needs."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Self

from lineal import _core
from lineal._parameters import thread_count
from lineal._types import Floats, Input
from lineal.inputs import Dataset, Schema, read_dataset
from lineal.inputs.partitions import any_dask, sum_over_partitions


class Moments:
    """What one pass over the rows leaves, in about 30 digits. ``a + b`` covers the rows of both.

    Make one with `from_data` or `from_batches`, and give it to an estimator's ``fit_moments``.
    It never changes, and its size depends on the number of columns alone. Means and covariances
    are weighted, and covariances divide by the sum of the weights.

    Attributes:
        state: Everything numeric as one array, laid out as in ``cpp/include/lineal/moments.hpp``.
        schema: The numbers and names of the columns.
    """

    __slots__ = ("__weakref__", "schema", "state")

    def __init__(self, state: Floats, schema: Schema) -> None:
        self.state = state
        self.schema = schema

    @classmethod
    def from_data(
        cls, X: Input, y: Input, sample_weight: Input = None, *, n_jobs: int | None = None
    ) -> "Moments":
        """Read the rows once, in place. There may be none. Dask input is read by partition."""
        if any_dask(X, y, sample_weight):
            return partitioned_moments(X, y, sample_weight, thread_count(n_jobs))[0]
        return cls.from_dataset(read_dataset(X, y, sample_weight), thread_count(n_jobs))

    @classmethod
    def from_dataset(cls, data: Dataset, threads: int) -> Self:
        """The moments of input that has been checked already."""
        return cls(_core.accumulate(data, threads), data.schema)

    @classmethod
    def from_batches(
        cls, batches: Iterable[Sequence[Input]], *, n_jobs: int | None = None
    ) -> "Moments":
        """Add up ``(X, y)`` or ``(X, y, sample_weight)`` batches, holding one at a time."""
        threads = thread_count(n_jobs)
        total: Moments | None = None
        for number, batch in enumerate(batches):
            if not isinstance(batch, tuple | list) or len(batch) not in (2, 3):
                raise ValueError(f"batch {number} must be (X, y) or (X, y, sample_weight)")
            try:
                weights = batch[2] if len(batch) == 3 else None
                data = read_dataset(batch[0], batch[1], weights, total.schema if total else None)
                part = cls.from_dataset(data, threads)
            except ValueError as error:
                raise ValueError(f"in batch {number}: {error}") from error
            total = part if total is None else total + part
        if total is None:
            raise ValueError("there are no batches")
        return total

    def __add__(self, other: "Moments") -> "Moments":
        if not isinstance(other, Moments):
            return NotImplemented
        schema = self.schema.merge(other.schema)
        return Moments(_core.merge(self.state, other.state), schema)

    def __radd__(self, other: int) -> Self:
        """Lets ``sum`` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __reduce__(self) -> tuple[type[Self], tuple[Floats, Schema]]:
        return type(self), (self.state, self.schema)

    def __repr__(self) -> str:
        return f"Moments({self.n_rows} rows, {self.n_features} features, {self.n_targets} targets)"

    @property
    def n_features(self) -> int:
        """The number of columns of ``X``."""
        return self.schema.n_features

    @property
    def n_targets(self) -> int:
        """The number of columns of ``y``."""
        return self.schema.n_targets

    @property
    def n_rows(self) -> int:
        """The number of rows of positive weight."""
        return int(_core.counts(self.state)[2])

    @property
    def weight_sum(self) -> float:
        """The sum of the weights; ``n_rows`` if there were none."""
        return _core.counts(self.state)[3]

    @property
    def log_weight_sum(self) -> float:
        """The sum of the logarithms of the positive weights."""
        return _core.counts(self.state)[4]

    @property
    def x_mean(self) -> Floats:
        """The mean of each feature."""
        return _core.column_summary(self.state)[0][: self.n_features]

    @property
    def x_std(self) -> Floats:
        """The standard deviation of each feature."""
        return _core.column_summary(self.state)[1][: self.n_features]

    @property
    def y_mean(self) -> Floats:
        """The mean of each target; a number if ``y`` was a vector."""
        return self._like_y(_core.column_summary(self.state)[0][self.n_features :])

    @property
    def y_std(self) -> Floats:
        """The standard deviation of each target; a number if ``y`` was a vector."""
        return self._like_y(_core.column_summary(self.state)[1][self.n_features :])

    @property
    def x_cov(self) -> Floats:
        """The covariance matrix of the features."""
        return _core.covariances(self.state)[0]

    @property
    def xy_cov(self) -> Floats:
        """Covariances of features (rows) with targets (columns); a vector if ``y`` was one."""
        return self._like_y(_core.covariances(self.state)[1])

    def _like_y(self, values: Floats) -> Floats:
        return values.T[0] if self.schema.y_is_vector else values


def partitioned_moments(
    X: Input,
    y: Input,
    sample_weight: Input,
    threads: int,
    like: Schema | None = None,
    folds: int = 1,
) -> list[Moments]:
    """The moments of Dask input, for each of ``folds`` consecutive runs of rows, in one pass."""
    # Dask already runs a task on each core.
    task = partial(_partition_moments, threads or 1, like)
    return sum_over_partitions(task, X, y, sample_weight, folds)


def _partition_moments(
    threads: int, like: Schema | None, X: Input, y: Input, weights: Input
) -> Moments:
    return Moments.from_dataset(read_dataset(X, y, weights, like), threads)
