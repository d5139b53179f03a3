"""The columns of pandas, Polars and Arrow tables, as NumPy views where their types allow."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from lineal._types import Input, Numbers
from lineal.inputs.arrays import NATIVE_DTYPES, read_array, refuse

#: A column, or a block of neighbouring columns, as chunks of rows.
Chunks = list[Numbers]

# Reading a chunk in place costs more than copying this many rows.
_SHORT_CHUNK = 1024

# Up to this many cells, copying a table is quicker than visiting its columns.
_SMALL_TABLE = 2**19


def is_pandas(values: Input) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.DataFrame | pandas.Series)


def is_dask(values: Input) -> bool:
    return hasattr(type(values), "__dask_graph__")


def as_table(values: Input) -> Any:
    """A pandas frame or series as it is, another eager one through narwhals, or else None."""
    if is_pandas(values):
        return values
    if is_dask(values):
        raise ValueError("this needs the rows in memory, not a Dask collection; compute() it first")
    if type(values).__module__.partition(".")[0] not in ("polars", "pyarrow", "narwhals"):
        return None
    import narwhals

    if pyarrow := sys.modules.get("pyarrow"):
        if isinstance(values, pyarrow.Array):
            values = pyarrow.chunked_array([values])
        elif isinstance(values, pyarrow.RecordBatch):
            values = pyarrow.Table.from_batches([values])
    table = narwhals.from_native(values, allow_series=True, pass_through=True)
    if isinstance(table, narwhals.LazyFrame):
        raise TypeError("a lazy frame has no rows yet; collect() it first")
    return table if isinstance(table, narwhals.DataFrame | narwhals.Series) else None


def select_columns(table: Any, positions: Sequence[int]) -> Any:
    return table.iloc[:, list(positions)] if is_pandas(table) else table[:, list(positions)]


def read_column(column: Any, label: str) -> Chunks:
    """Nulls become NaN."""
    if is_pandas(column):
        return [_read_pandas_column(column, label)]
    import narwhals

    dtype = column.dtype
    if not (dtype.is_numeric() or dtype == narwhals.Boolean):
        raise refuse(label, "text" if dtype == narwhals.String else f"values of type {dtype}")
    if not dtype.is_float() and (
        dtype.is_decimal() or dtype in (narwhals.Int128, narwhals.UInt128) or column.null_count()
    ):
        column = column.cast(narwhals.Float64)
    return _chunks_of(column.to_native(), label)


def read_columns(table: Any, label: str) -> list[Chunks]:
    if is_pandas(table):
        if (block := _pandas_block(table)) is not None:
            return [[block]]
        return [read_column(column, f"{label}'s column {name!r}") for name, column in table.items()]

    # Plain columns go around narwhals, which takes longer over one than a small fit does.
    native = table.to_native()
    if table.implementation.is_polars():
        polars = sys.modules["polars"]
        plain = {polars.Float64, polars.Float32}
        if set(native.dtypes) == {polars.Float64} and native.height * native.width <= _SMALL_TABLE:
            return [[native.to_numpy()]]
        columns, types = native.get_columns(), native.dtypes
    else:
        pyarrow = sys.modules["pyarrow"]
        plain = {pyarrow.float64(), pyarrow.float32()}
        columns, types = native.columns, native.schema.types
    return [
        _chunks_of(column, label)
        if dtype in plain
        else read_column(table[:, j], f"{label}'s column {table.columns[j]!r}")
        for j, (column, dtype) in enumerate(zip(columns, types, strict=True))
    ]


def _chunks_of(column: Any, label: str) -> Chunks:
    """A numeric Polars or Arrow column."""
    is_arrow = hasattr(column, "num_chunks")
    count = column.num_chunks if is_arrow else column.n_chunks()
    if not 1 < count <= len(column) // _SHORT_CHUNK:
        return [read_array(column.to_numpy(), label)]
    if is_arrow:
        return [read_array(chunk.to_numpy(zero_copy_only=False), label) for chunk in column.chunks]
    return [read_array(chunk.to_numpy(), label) for chunk in column.get_chunks()]


def _read_pandas_column(column: Any, label: str) -> Numbers:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return read_array(column.to_numpy(), label)
    if dtype.kind not in "fiub" and "decimal" not in dtype.name:
        raise refuse(label, "text" if "str" in dtype.name else f"values of type {dtype}")
    stored = getattr(dtype, "numpy_dtype", None)
    if stored in NATIVE_DTYPES and not column.hasnans:
        return read_array(column.to_numpy(dtype=stored), label)
    return read_array(column.to_numpy(dtype=np.float64, na_value=np.nan), label)


def _pandas_block(frame: Any) -> Numbers | None:
    """The frame as one array, if that is a view or a small copy."""
    dtypes = set(frame.dtypes.to_numpy())
    if len(dtypes) != 1 or not dtypes <= NATIVE_DTYPES:
        return None
    if (
        frame.size > _SMALL_TABLE
        and len(frame) > 256
        and not np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy())
    ):
        return None
    return read_array(frame.to_numpy(), "X")
