"""The columns of pandas, Polars and Arrow tables, as NumPy views where their types allow.

Each library is asked directly, since a wrapper takes longer over a column than a small fit does.
"""

import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from lineal._types import Input, Numbers
from lineal.inputs.arrays import NATIVE_DTYPES, read_array, refuse

#: The labels of a table's columns. pandas allows any hashable; those other than text or whole
#: numbers are kept as text.
Names: TypeAlias = tuple[str | int, ...]

#: A column, or a block of neighbouring columns, as chunks of rows.
Chunks: TypeAlias = list[Numbers]

# Reading a chunk in place costs more than copying this many rows.
_SHORT_CHUNK = 1024

# A library copies a table within both these limits sooner than it gives a view of each column.
_SHORT_COLUMN = {"pandas": 8192, "polars": 4096, "pyarrow": 2048}
_SMALL_TABLE = 2**21

# Listing a wide frame's names takes longer than predicting from it, and they seldom change from one
# call to the next. So the last ones are kept, with a copy of pandas' array to compare.
_FEW_NAMES = 32
_last_names: deque[tuple[Any, Names]] = deque(maxlen=1)

_POLARS_INTEGERS = frozenset(
    f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)
) | {"Boolean"}
_POLARS_FLOATS = frozenset({"Float32", "Float64"})

# The types that one array can hold. A float32 column must stay one, since its precision counts in
# the rank.
_ONE_FLOAT = ({"Float32"}, {"Float64"})


def is_pandas(values: Input) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.DataFrame | pandas.Series)


def is_polars(values: Input) -> bool:
    polars = sys.modules.get("polars")
    return polars is not None and isinstance(values, polars.DataFrame | polars.Series)


def is_dask(values: Input) -> bool:
    return hasattr(type(values), "__dask_graph__")


def as_table(values: Input) -> Any:
    """A frame or series of pandas or Polars, or a table or chunked array of Arrow; else None."""
    if is_pandas(values) or is_polars(values):
        return values
    if is_dask(values):
        raise ValueError("this needs the rows in memory, not a Dask collection; compute() it first")
    library = type(values).__module__.partition(".")[0]
    if library == "narwhals":
        return as_table(values.to_native())
    if library == "polars" and hasattr(values, "collect"):
        raise TypeError("a lazy frame has no rows yet; collect() it first")
    if library != "pyarrow":
        return None
    pyarrow = sys.modules["pyarrow"]
    if isinstance(values, pyarrow.Array):
        return pyarrow.chunked_array([values])
    if isinstance(values, pyarrow.RecordBatch):
        return pyarrow.Table.from_batches([values])
    return values if isinstance(values, pyarrow.Table | pyarrow.ChunkedArray) else None


def as_narwhals(column: Any) -> Any:
    """One interface to a Polars or Arrow column, for work that outweighs the cost of a wrapper."""
    import narwhals

    if not is_polars(column) and column.type == "string_view":
        column = column.cast("large_string")  # Arrow cannot pick rows of the former.
    return narwhals.from_native(column, series_only=True)


def is_column(table: Any) -> bool:
    """Whether a result of `as_table` is one column alone."""
    return not hasattr(type(table), "columns")


def column_names(table: Any) -> Names | None:
    """None for a lone column that has no name."""
    if is_column(table):
        name = getattr(table, "name", None)
        return (
            None if name is None or (isinstance(name, str) and not name) else (_plain_name(name),)
        )
    if not is_pandas(table):
        return tuple(table.columns if is_polars(table) else table.schema.names)
    return _pandas_names(table.columns)


def _pandas_names(index: Any) -> Names:
    is_kept = len(index) > _FEW_NAMES and index.dtype == "str"
    for known, names in tuple(_last_names) if is_kept else ():
        if index.array.equals(known):
            return names
    found = index.tolist()
    names = tuple(found if set(map(type, found)) <= {str, int} else map(_plain_name, found))
    if is_kept:
        _last_names.append((index.array.copy(), names))
    return names


def _plain_name(name: object) -> str | int:
    return int(name) if isinstance(name, int | np.integer) else str(name)


def select_columns(table: Any, positions: Sequence[int]) -> Any:
    if is_pandas(table):
        return table.take(positions, axis=1)
    return table[:, positions] if is_polars(table) else table.select(positions)


def slice_rows(values: Input, rows: slice) -> Input:
    """Of a table, a column or an array, by position."""
    return values.iloc[rows] if is_pandas(values) else values[rows]


def column_at(table: Any, position: int) -> Any:
    """A column whose name no other has."""
    if is_pandas(table):
        return table[table.columns[position]]  # In half the time of iloc.
    return table.to_series(position) if is_polars(table) else table.column(position)


def split_columns(table: Any) -> list[Any]:
    """Each column, in its library's own type."""
    if is_column(table):
        return [table]
    if is_pandas(table):
        # pandas takes longer to fetch a name from its Arrow index than to fetch the column.
        plain = table.set_axis(table.columns.astype(object), axis=1)
        return [column for _, column in plain.items()]
    return list(table.get_columns() if is_polars(table) else table.columns)


def read_column(column: Any, label: str) -> Chunks:
    """Nulls become NaN."""
    if is_pandas(column):
        return _read_pandas(column, label)
    return _read_polars(column, label) if is_polars(column) else _read_arrow(column, label)


def read_columns(table: Any, names: Names, label: str) -> list[Chunks]:
    """All the columns of a table, which errors call by these names."""
    if is_pandas(table):
        whole, read = _pandas_as_array(table), _read_pandas
    elif is_polars(table):
        whole, read = _polars_as_array(table), _read_polars
    else:
        whole, read = _arrow_as_array(table), _read_arrow
    if whole is not None:
        return [[read_array(whole, label)]]
    pairs = zip(names, split_columns(table), strict=True)
    return [read(column, f"{label}'s column {name!r}") for name, column in pairs]


def _is_quick_to_copy(library: str, shape: tuple[int, int]) -> bool:
    n_rows, width = shape
    return n_rows <= _SHORT_COLUMN[library] and 0 < n_rows * width <= _SMALL_TABLE


def _pandas_as_array(frame: Any) -> Any:
    """The whole frame, if that is a view or a quick copy; else None."""
    # Before version 3, pandas copies even if told not to.
    if frame.size > len(frame) and not sys.modules["pandas"].__version__.startswith("2."):
        with suppress(ValueError):
            whole = np.asarray(frame, copy=False)
            return whole if whole.dtype in NATIVE_DTYPES else None
    dtypes = set(frame.dtypes.tolist())
    if not dtypes <= NATIVE_DTYPES:
        return None
    floats = {"Float32" if dtype == np.float32 else "Float64" for dtype in dtypes}
    if floats in _ONE_FLOAT and _is_quick_to_copy("pandas", frame.shape):
        return frame.to_numpy(floats.pop().lower())
    return None


def _polars_as_array(frame: Any) -> Any:
    """The whole frame, if that is a quick copy; else None."""
    types = {kind.__name__ for kind in set(map(type, frame.dtypes))}
    floats = types - _POLARS_INTEGERS if "Float64" in types else types
    if floats in _ONE_FLOAT and _is_quick_to_copy("polars", frame.shape):
        return frame.to_numpy()
    return None


def _arrow_as_array(table: Any) -> Any:
    """The whole table, if that is a quick copy; else None."""
    if not _is_quick_to_copy("pyarrow", table.shape):
        return None
    types = table.schema.types
    if types[0] not in ("double", "float") or types.count(types[0]) < len(types):
        return None
    (batch,) = table.combine_chunks().to_batches()
    return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()


def _read_pandas(column: Any, label: str) -> Chunks:
    values = column.values
    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return [read_array(values, label)]
    if dtype.kind not in "fiub" and "decimal" not in dtype.name:
        raise refuse(label, "text" if "str" in dtype.name else f"values of type {dtype}")
    if hasattr(dtype, "pyarrow_dtype"):
        return [join_chunks(_read_arrow(values.__arrow_array__(), label))]
    stored = getattr(dtype, "numpy_dtype", None)
    if stored in NATIVE_DTYPES and not values.isna().any():
        return [read_array(values.to_numpy(stored), label)]
    return [read_array(values.to_numpy(np.float64, na_value=np.nan), label)]


def _read_polars(column: Any, label: str) -> Chunks:
    dtype = column.dtype
    kind = type(dtype).__name__
    if kind not in _POLARS_FLOATS and (kind not in _POLARS_INTEGERS or column.null_count()):
        if not (dtype.is_numeric() or kind == "Boolean"):
            raise refuse(label, "text" if kind == "String" else f"values of type {dtype}")
        column = column.cast(float)
    if 1 < column.n_chunks() <= len(column) // _SHORT_CHUNK:
        return [chunk.to_numpy() for chunk in column.get_chunks()]
    return [column.to_numpy()]


def _read_arrow(column: Any, label: str) -> Chunks:
    types, dtype = sys.modules["pyarrow"].types, column.type
    if not (types.is_floating(dtype) or types.is_integer(dtype)):
        if not (types.is_boolean(dtype) or types.is_decimal(dtype)):
            is_text = "string" in str(dtype) and not dtype.num_fields
            raise refuse(label, "text" if is_text else f"values of type {dtype}")
        if column.null_count or types.is_decimal(dtype):
            column = column.cast("float64")
    if 1 < column.num_chunks <= len(column) // _SHORT_CHUNK:
        return [read_array(chunk.to_numpy(zero_copy_only=False), label) for chunk in column.chunks]
    return [read_array(column.to_numpy(), label)]


def join_chunks(chunks: Chunks) -> Numbers:
    return chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
