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


def is_pandas(values: Input) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.DataFrame | pandas.Series)


def as_table(values: Input) -> Any:
    """A pandas frame or series as it is, another eager one through narwhals, or else None."""
    if is_pandas(values):
        return values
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
    native = column.to_native()
    if column.implementation.is_pyarrow():
        if 0 < native.num_chunks * _SHORT_CHUNK <= len(native):
            chunks = [chunk.to_numpy(zero_copy_only=False) for chunk in native.chunks]
            return [read_array(chunk, label) for chunk in chunks]
    elif column.implementation.is_polars() and 1 < native.n_chunks() <= len(native) // _SHORT_CHUNK:
        return [read_array(chunk.to_numpy(), label) for chunk in native.get_chunks()]
    return [read_array(native.to_numpy(), label)]


def read_columns(table: Any, label: str) -> list[Chunks]:
    if not is_pandas(table):
        columns = ((column.name, column) for column in table.iter_columns())
    elif (block := _pandas_block(table)) is not None:
        return [[block]]
    else:
        columns = table.items()
    return [read_column(column, f"{label}'s column {name!r}") for name, column in columns]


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
    """The frame as one array, if that is a view or a small copy. Each column costs 10 µs apart."""
    dtypes = set(frame.dtypes.to_numpy())
    if len(dtypes) != 1 or not dtypes <= NATIVE_DTYPES:
        return None
    if frame.size > 2**16 and not np.may_share_memory(
        frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()
    ):
        return None
    return read_array(frame.to_numpy(), "X")
