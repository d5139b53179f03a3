"""Features, targets and weights that belong together."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal._types import Floats, Input
from lineal.inputs.arrays import NATIVE_DTYPES
from lineal.inputs.matrix import ColumnBlocks, Matrix, SparseArrays, names_of, read_matrix
from lineal.inputs.tables import Names, is_pandas


class Schema(NamedTuple):
    """The shape and names of some data, without its rows."""

    n_features: int
    n_targets: int
    y_is_vector: bool
    feature_names: Names | None = None
    target_names: Names | None = None

    def merge(self, other: "Schema") -> "Schema":
        """The schema of both sets of rows together. Raises if their columns differ."""
        if self == other:
            return self
        if self[:2] != other[:2]:
            raise ValueError(
                f"cannot combine data of {self.n_features} features and {self.n_targets} targets "
                f"with data of {other.n_features} features and {other.n_targets} targets"
            )
        pairs = [(self.feature_names, other.feature_names)]
        if self.n_targets > 1:
            pairs.append((self.target_names, other.target_names))
        for ours, theirs in pairs:
            if ours and theirs and ours != theirs:
                a, b = next(pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1])
                raise ValueError(f"cannot combine data whose columns differ: {a!r} meets {b!r}")
        return self._replace(
            feature_names=self.feature_names or other.feature_names,
            target_names=self.target_names or other.target_names,
        )


def feature_names(schema: Schema) -> list[str]:
    """The features' names as text; ``x0``, ``x1`` and so on where they have only positions."""
    names = schema.feature_names or range(schema.n_features)
    return [name if isinstance(name, str) else f"x{name}" for name in names]


def target_names(schema: Schema) -> list[str]:
    """The targets' names as text; ``y``, or ``y0``, ``y1`` and so on, where they have none."""
    if schema.target_names:
        return list(map(str, schema.target_names))
    return ["y"] if schema.n_targets == 1 else [f"y{k}" for k in range(schema.n_targets)]


@dataclass(slots=True)
class Dataset:
    """Checked input, borrowed for the length of one call."""

    x: Matrix
    y: Matrix
    weights: Floats | None
    n_rows: int
    schema: Schema

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.x, SparseArrays)


def _read(values: Input, label: str, names: Names | None) -> Matrix:
    # The short way for plain arrays, since a small fit has only microseconds to spare.
    if type(values) is np.ndarray and values.dtype in NATIVE_DTYPES and values.flags.aligned:
        return values
    return read_matrix(values, label, names)


def read_features(X: Input, like: Schema | None = None, owner: str = "the model") -> Matrix:
    """Check ``X``. With ``like``, a table's columns are matched by name, and others by number."""
    x = _read(X, "X", like and like.feature_names)
    if x.ndim != 2:
        raise ValueError(
            f"X must have 2 dimensions, not {x.ndim}. Reshape your data with X.reshape(-1, 1) "
            "if it is one feature, or X.reshape(1, -1) if it is one row."
        )
    width = x.shape[1]
    if width == 0 and not isinstance(X, ColumnBlocks):  # A formula may have an intercept alone.
        raise ValueError(f"X has 0 feature(s) (shape={x.shape}) while a minimum of 1 is required.")
    if like is not None and width != like.n_features:
        raise ValueError(
            f"X has {width} features, but {owner} is expecting {like.n_features} features as input"
        )
    return x


def read_weights(sample_weight: Input, n_rows: int) -> Floats | None:
    """One float64 weight per row, or None. A single number stands for all rows."""
    if sample_weight is None:
        return None
    weights = _read(sample_weight, "sample_weight", None)
    if isinstance(weights, np.ndarray) and weights.ndim == 0:
        return np.full(n_rows, weights, dtype=np.float64)
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have 1 dimension, not {weights.ndim}")
    if weights.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows but sample_weight has {weights.shape[0]}")
    if not isinstance(weights, np.ndarray):
        weights = _core.to_dense(weights)[:, 0]
    return np.ascontiguousarray(weights, dtype=np.float64)


def require_same_index(**inputs: Input) -> None:
    """Refuse pandas objects whose rows would be paired differently by label and by position."""
    indexed = [(label, values.index) for label, values in inputs.items() if is_pandas(values)]
    for label, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise ValueError(
                f"the pandas indexes of {indexed[0][0]} and {label} differ; align them, or pass "
                f"{label}.to_numpy() to pair the rows by position"
            )


def read_dataset(
    X: Input,
    y: Input,
    sample_weight: Input = None,
    like: Schema | None = None,
    owner: str = "the model",
) -> Dataset:
    """Check the arguments of a fit. With ``like``, they must go with the data seen so far."""
    x = read_features(X, like, owner)
    if y is None:
        raise ValueError(f"{owner} requires y to be passed, but the target y is None")
    targets = _read(y, "y", like.target_names if like and like.n_targets > 1 else None)
    if targets.ndim not in (1, 2):
        raise ValueError(f"y must have 1 or 2 dimensions, not {targets.ndim}")
    if isinstance(targets, SparseArrays):
        targets = _core.to_dense(targets)
    n_rows, n_features = x.shape
    if targets.shape[0] != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {targets.shape[0]}")
    n_targets = 1 if targets.ndim == 1 else targets.shape[1]
    if n_targets == 0:
        raise ValueError("y has no columns")
    weights = read_weights(sample_weight, n_rows)
    if x is not X or targets is not y:
        require_same_index(X=X, y=y, sample_weight=sample_weight)

    schema = Schema(n_features, n_targets, targets.ndim == 1, names_of(x), names_of(targets))
    return Dataset(x, targets, weights, n_rows, schema if like is None else like.merge(schema))
