"""All the rows of a formula at once, for the fits that cannot work from a stream."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lineal import _core
from lineal._types import Floats
from lineal.files.source import Column, Source
from lineal.formulas.batches import Batch
from lineal.inputs import ColumnBlocks

# A weight is held twice while they are joined, and sorting rows into groups takes several codes.
_WEIGHT_BYTES = 16
_GROUP_BYTES = 32


class Gathered(NamedTuple):
    x: ColumnBlocks
    y: ColumnBlocks
    weights: Floats | None
    groups: list[Any]  #: A series for each name in ``by``.


def gather(batches: Iterable[Batch], source: Source, by: Sequence[str] = ()) -> Gathered:
    """Hold the batches, unless the first of them show that the rest will not fit in memory."""
    xs, ys, weights, size = [], [], [], 0
    labels: dict[str, list[Column]] = {name: [] for name in by}
    for batch in batches:
        if not (n_rows := len(batch.rows)):
            continue
        size += sum(block.nbytes for (block,) in batch.x.groups + batch.y.groups)
        size += n_rows * (_WEIGHT_BYTES * (batch.weights is not None) + _GROUP_BYTES * len(by))
        read = batch.rows.source_row(n_rows - 1) + 1
        source.require_memory(size, read, "this fit holds all its rows at once, which")
        xs.append(batch.x)
        ys.append(batch.y)
        weights += [] if batch.weights is None else [batch.weights]
        for name, parts in labels.items():
            parts.append(batch.grouping(name))
    columns = [pd.Series(_join_labels(parts), name=name) for name, parts in labels.items()]
    return Gathered(_stack(xs), _stack(ys), np.concatenate(weights) if weights else None, columns)


def as_frame(blocks: ColumnBlocks) -> Any:
    """A dense pandas copy: a series if it is one target."""
    frame = pd.DataFrame(_core.to_dense(blocks), columns=blocks.names, copy=False)
    return frame if blocks.ndim == 2 else frame.iloc[:, 0]


def _stack(parts: Sequence[ColumnBlocks]) -> ColumnBlocks:
    """One below another, without a copy."""
    first = parts[0]
    groups = [[part.groups[j][0] for part in parts] for j in range(len(first.groups))]
    shape = (sum(part.shape[0] for part in parts), first.shape[1])
    return ColumnBlocks(groups, shape, first.names, first.ndim)


def _join_labels(parts: list[Column]) -> Column:
    keys = [part.categories for part in parts]
    recoded, distinct = keys[0].append(keys[1:]).factorize()
    starts = np.cumsum([0, *map(len, keys)])
    codes = [recoded[start:].take(part.codes) for start, part in zip(starts, parts, strict=False)]
    return pd.Categorical.from_codes(
        np.concatenate(codes), distinct.infer_objects(), validate=False
    )
