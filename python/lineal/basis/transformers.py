"""Other libraries' transformers as bases, a block of rows at a time."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from lineal import _core
from lineal._types import Input
from lineal.inputs import ColumnBlocks, Matrix, read_features, read_weights
from lineal.inputs.tables import Names, slice_rows
from lineal.moments import Moments

# A transformer is asked for about this many values at a time.
_BLOCK_VALUES = 2**19


def _sliceable(values: Input) -> Input:
    if sparse.issparse(values):
        return values.tocsr()
    return values if hasattr(values, "shape") else np.asarray(values)


def _blocks(n_rows: int, width: int) -> Iterator[slice]:
    height = max(256, _BLOCK_VALUES // width)
    return (slice(top, top + height) for top in range(0, max(n_rows, 1), height))


def _names(basis: Any) -> Names | None:
    try:
        return tuple(map(str, basis.get_feature_names_out()))
    except AttributeError:
        return None


def _transform(basis: Any, X: Input, names: Names | None) -> Matrix:
    values = read_features(basis.transform(X))
    if isinstance(values, np.ndarray):
        return ColumnBlocks([[values]], (len(values), values.shape[1]), names)
    return values


def transform_whole(basis: Any, X: Input) -> Matrix:
    X = _sliceable(X)
    first = basis.transform(slice_rows(X, slice(1)))
    if not sparse.issparse(first):
        width = first.shape[1]
        _core.require_memory(8.0 * X.shape[0] * width, f"the expansion of X into {width} functions")
    return _transform(basis, X, _names(basis))


def fit_in_blocks(basis: Any, estimator: Any, X: Input, y: Input, sample_weight: Input) -> None:
    X = _sliceable(X)
    first = basis.transform(slice_rows(X, slice(1)))
    n_rows, width = X.shape[0], first.shape[1]
    if y is None or sparse.issparse(first) or width > n_rows:
        # The moments would be larger than the expansion itself.
        estimator.fit(transform_whole(basis, X), y, sample_weight)
        return
    y, weights = _sliceable(y), read_weights(sample_weight, n_rows)
    if len(y) != n_rows:
        raise ValueError(f"X has {n_rows} rows but y has {len(y)}")
    names = _names(basis)
    batches = (
        (
            _transform(basis, slice_rows(X, rows), names),
            slice_rows(y, rows),
            None if weights is None else weights[rows],
        )
        for rows in _blocks(n_rows, width)
    )
    estimator.fit_moments(Moments.from_batches(batches, n_jobs=estimator.n_jobs))


def ask_in_blocks(basis: Any, ask: Callable[[Input], Any], X: Input, width: int) -> Any:
    """Join what ``ask`` gives for the ``width`` functions of each block: an array, or several."""
    X = _sliceable(X)
    parts = [ask(basis.transform(slice_rows(X, rows))) for rows in _blocks(X.shape[0], width)]
    if isinstance(parts[0], tuple):
        return tuple(map(np.concatenate, zip(*parts, strict=True)))
    return np.concatenate(parts)
