"""Tables in memory, read like files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import narwhals
import numpy as np
import pandas as pd

from lineal._types import Input
from lineal.files.source import Column, Columns, Source
from lineal.inputs.labels import distinct_values
from lineal.inputs.tables import (
    as_narwhals,
    as_table,
    column_at,
    column_names,
    is_column,
    is_pandas,
    is_polars,
    join_chunks,
    read_column,
    slice_rows,
)

# What a formula computes from a batch is held at once, so a long table is taken in parts.
_BATCH_ROWS = 1_000_000

# As Polars and Arrow name them.
_FLOATS = ("Float16", "Float32", "Float64", "halffloat", "float", "double")

_NUMERIC_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")


def categorize(values: Any) -> Column:
    """An array or a pandas series as categories, in no particular order."""
    if isinstance(values, pd.Categorical):
        return values
    codes, categories = pd.factorize(values)
    return pd.Categorical.from_codes(codes, categories, validate=False)


def numbers_if_possible(column: Column) -> Column:
    """Undo `categorize` for a column of numbers with none missing."""
    if isinstance(column, pd.Categorical) and column.categories.inferred_type in _NUMERIC_OBJECTS:
        return column.categories.to_numpy(np.float64).take(column.codes)
    return column


def read_series(series: Any, name: str, as_label: bool) -> Column:
    """One column of any library. Numbers stay where they are."""
    label = f"column {name!r}"
    if is_pandas(series):
        return _read_pandas(series, label, as_label)
    series = as_table(series)
    if str(series.dtype if is_polars(series) else series.type) not in _FLOATS:
        wrapped = as_narwhals(series)
        if as_label or not (wrapped.dtype.is_numeric() or wrapped.dtype == narwhals.Boolean):
            return _read_categories(wrapped, label)
    return join_chunks(read_column(series, label))


def _read_pandas(series: Any, label: str, as_label: bool) -> Column:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return series.array.as_ordered()
    is_numeric = dtype.kind in "fiub" or pd.api.types.infer_dtype(series) in _NUMERIC_OBJECTS
    if dtype.kind == "c" or (is_numeric and not as_label):
        return read_column(series, label)[0]
    try:
        return categorize(series)
    except TypeError as error:
        raise ValueError(f"{label} must hold single values: {error}") from None


def _read_categories(series: Any, label: str) -> Column:
    """From a narwhals series."""
    dtype = series.dtype
    if dtype.is_nested():
        raise ValueError(f"{label} holds values of type {dtype}, not single ones")
    present = series.drop_nulls() if series.null_count() else series
    if len(present) == 0:
        return np.full(len(series), np.nan)
    keys, codes = distinct_values(present)
    if present is not series:
        found, codes = codes, np.full(len(series), -1)
        codes[~series.is_null().to_numpy()] = found
    column = pd.Categorical.from_codes(codes, keys, validate=False)
    if isinstance(dtype, narwhals.Enum):
        return column.set_categories(list(dtype.categories), ordered=True)
    return column


def _from_columns(columns: Mapping[Any, Input]) -> Any:
    try:
        return pd.DataFrame(columns, copy=False)
    except ValueError as error:
        example = "{'x': [1.5], 'g': ['a']}"
        raise ValueError(f"a dictionary needs columns of equal length, as in {example}") from error


class Frame(Source):
    """A pandas, Polars or Arrow table, or a dictionary of columns."""

    name = "the table"

    def __init__(self, data: Input) -> None:
        table = as_table(_from_columns(data) if isinstance(data, Mapping) else data)
        if table is None or is_column(table):
            raise TypeError(
                "data must be a pandas, Polars or Arrow table, a dictionary of columns or a "
                f"file's path, not {type(data).__name__}"
            )
        # These copies share the values, but do not follow later changes. Arrow's never change.
        if is_pandas(table):
            table = table.copy(deep=False)
        self.table = table.clone() if is_polars(table) else table
        self.expected_rows = len(table)
        self.names = list(map(str, column_names(table) or ()))

    def batches(self, names: Sequence[str], labels: Collection[str] = ()) -> Iterator[Columns]:
        self.require(names)
        position = {name: j for j, name in enumerate(self.names)}
        columns = {name: column_at(self.table, position[name]) for name in names}
        for start in range(0, len(self.table), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            yield {
                name: read_series(
                    column if len(column) <= _BATCH_ROWS else slice_rows(column, rows),
                    name,
                    name in labels,
                )
                for name, column in columns.items()
            }

    def locate(self, row: int) -> str:
        return f"row {row}"
