"""Dask arrays and data frames, as tasks over matching runs of rows. Dask schedules them."""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from lineal._optional import require
from lineal._types import Floats, Input
from lineal.inputs.tables import is_dask, slice_rows

Result = TypeVar("Result")

_LABELS = ("X", "y", "sample_weight")

# Adding results is far quicker than scheduling a task, so the tree is wide.
_FAN_IN = 32


def any_dask(*inputs: Input) -> bool:
    return "dask" in sys.modules and any(map(is_dask, inputs))


def fold_edges(n_rows: int, n_folds: int) -> list[int]:
    """Where each of the runs of rows that ``KFold`` makes starts, and then the end."""
    return [k * (n_rows // n_folds) + min(k, n_rows % n_folds) for k in range(n_folds + 1)]


def sum_over_partitions(
    function: Callable[..., Result], X: Input, y: Input, sample_weight: Input, folds: int = 1
) -> list[Result]:
    """For each of ``folds`` consecutive runs of rows, the sum of ``function(X, y, weights)``.

    The sums are made in a fixed order, so they do not depend on how the tasks were scheduled.
    """
    dask = require("dask", "dask")
    inputs = [_with_whole_rows(values) for values in (X, y, sample_weight)]
    if folds == 1 and _split_alike(inputs):
        # Dask optimises this as one expression, so it reads only the columns that are used.
        results = X.map_partitions(
            functools.partial(_apply_to_frames, function),
            *inputs[1:],
            meta=(None, object),
            enforce_metadata=False,
            align_dataframes=False,
        )
        tasks = [[part[0] for part in results.to_delayed()]]
    else:
        tasks = _tasks_by_fold(function, inputs, folds)
    return list(dask.compute(*map(_tree_sum, tasks)))


def map_partitions(
    function: Callable[[Input], Floats], X: Input, row_shape: tuple[int, ...]
) -> Floats:
    """A lazy Dask array of ``function`` of each partition, which gives ``row_shape`` per row."""
    array = require("dask.array", "dask")
    X = _with_whole_rows(X)
    parts = list(np.ravel(X.to_delayed()))
    lengths = X.chunks[0] if _is_array(X) else [np.nan] * len(parts)
    apply = require("dask", "dask").delayed(function)
    pieces = [
        array.from_delayed(apply(part), (length, *row_shape), dtype=np.float64)
        for part, length in zip(parts, lengths, strict=True)
    ]
    lazy: Floats = array.concatenate(pieces, allow_unknown_chunksizes=True)
    return lazy


def _is_array(values: Input) -> bool:
    return is_dask(values) and hasattr(values, "chunks")


def _with_whole_rows(values: Input) -> Input:
    if not _is_array(values):
        return values
    if values.ndim == 0:
        return values.compute()
    return (
        values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
        if max(values.numblocks[1:], default=1) > 1
        else values
    )


def _partitions(values: Input) -> list[Any]:
    """The delayed partitions of a Dask collection; none for anything else."""
    if not is_dask(values):
        return []
    # Optimised one by one, collections that share a source would each read it.
    parts = values.to_delayed(optimize_graph=False)
    return list(parts.ravel()) if _is_array(values) else list(parts)


def _has_rows(values: Input) -> bool:
    return values is not None and not np.isscalar(values) and getattr(values, "ndim", 1) > 0


def _split_alike(inputs: Sequence[Input]) -> bool:
    """Whether all are frames with matching partitions, so that no rows need counting."""
    frames = [values for values in inputs if _has_rows(values)]
    return all(
        is_dask(values) and not _is_array(values) and values.divisions == frames[0].divisions
        for values in frames
    )


def _lengths(values: Input, parts: list[Any]) -> Any:
    """The length of each partition, or what Dask must compute to find them."""
    if not is_dask(values):
        return [len(values)]
    if not _is_array(values) or np.isnan(values.shape[0]):
        return [part.shape[0] for part in parts]
    return values.chunks[0]


def _tasks_by_fold(
    function: Callable[..., Result], inputs: Sequence[Input], folds: int
) -> list[list[Any]]:
    """Cut the rows wherever a fold or any input's partition ends."""
    dask = require("dask", "dask")
    parts = [_partitions(values) for values in inputs]
    counted = {
        k: _lengths(values, parts[k]) for k, values in enumerate(inputs) if _has_rows(values)
    }
    edges = {k: np.cumsum([0, *lengths]) for k, lengths in dask.compute(counted)[0].items()}
    n_rows = int(edges[0][-1])
    for k, ends in edges.items():
        if ends[-1] != n_rows:
            raise ValueError(f"X has {n_rows} rows but {_LABELS[k]} has {ends[-1]}")
    if n_rows < folds:
        raise ValueError(
            f"cv={folds} needs at least {folds} rows" if n_rows else "there are no rows"
        )
    of_folds = fold_edges(n_rows, folds)

    def piece(k: int, start: int, stop: int) -> Any:
        if k not in edges:
            return inputs[k]
        if not parts[k]:
            return dask.delayed(slice_rows(inputs[k], slice(start, stop)), traverse=False)
        number = int(np.searchsorted(edges[k], start, side="right")) - 1
        first, end = edges[k][number : number + 2]
        if (start, stop) == (first, end):
            return parts[k][number]
        return dask.delayed(slice_rows)(
            parts[k][number], slice(int(start - first), int(stop - first))
        )

    tasks: list[list[Any]] = [[] for _ in range(folds)]
    for start, stop in pairwise(np.unique(np.concatenate([of_folds, *edges.values()])).tolist()):
        run = [piece(k, start, stop) for k in range(len(inputs))]
        task = dask.delayed(_apply)(function, f"the partition that starts at row {start}", *run)
        tasks[np.searchsorted(of_folds, start, side="right") - 1].append(task)
    return tasks


def _apply(function: Callable[..., Result], place: str, *run: Input) -> Result:
    try:
        return function(*run)
    except ValueError as error:
        raise ValueError(f"in {place}: {error}") from error


def _apply_to_frames(
    function: Callable[..., Result], *run: Input, partition_info: dict[str, Any] | None = None
) -> list[Result]:
    return [_apply(function, f"partition {(partition_info or {}).get('number')}", *run)]


def _add_all(*results: Result) -> Result:
    return functools.reduce(operator.add, results)


def _tree_sum(tasks: list[Any]) -> Any:
    add = require("dask", "dask").delayed(_add_all)
    while len(tasks) > 1:
        tasks = [add(*tasks[k : k + _FAN_IN]) for k in range(0, len(tasks), _FAN_IN)]
    return tasks[0]
