"""Tables in memory, read like files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import narwhals
import numpy as np
import pandas as pd

from lineal._types import Input
from lineal.files.source import Column, Columns, Source
from lineal.inputs.labels import read_labels
from lineal.inputs.tables import as_table, is_column, is_pandas, join_chunks, read_column

# What a formula computes from a batch is held at once, so a long table is taken in parts.
_BATCH_ROWS = 1_000_000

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


def read_series(series: Any, as_label: bool) -> Column:
    """A pandas or narwhals series as a column. Numbers stay where they are."""
    if not is_pandas(series):
        return _read_narwhals(series, as_label)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return series.array.as_ordered()
    kind = "boolean" if series.dtype.kind == "b" else pd.api.types.infer_dtype(series)
    if kind != "complex" and (as_label or kind not in _NUMERIC_OBJECTS):
        try:
            return categorize(series)
        except TypeError as error:
            raise ValueError(f"column {series.name!r} must hold single values: {error}") from None
    return read_column(series, f"column {series.name!r}")[0]


def _read_narwhals(series: Any, as_label: bool) -> Column:
    dtype = series.dtype
    if dtype.is_float() or (not as_label and (dtype.is_numeric() or dtype == narwhals.Boolean)):
        return join_chunks(read_column(series.to_native(), f"column {series.name!r}"))
    if dtype.is_nested():
        raise ValueError(f"column {series.name!r} holds values of type {dtype}, not single ones")
    present = series.drop_nulls() if series.null_count() else series
    if len(present) == 0:
        return np.full(len(series), np.nan)
    keys, codes = read_labels(present, f"column {series.name!r}")
    if present is not series:
        found, codes = codes, np.full(len(series), -1)
        codes[~series.is_null().to_numpy()] = found
    column = pd.Categorical.from_codes(codes, keys, validate=False)
    if isinstance(dtype, narwhals.Enum):
        return column.set_categories(list(dtype.categories), ordered=True)
    return column


class Frame(Source):
    """A pandas, Polars or Arrow table, or a dictionary of columns."""

    name = "the table"

    def __init__(self, data: Input) -> None:
        table = as_table(pd.DataFrame(data, copy=False) if isinstance(data, Mapping) else data)
        if table is None or is_column(table):
            raise TypeError(
                "data must be a pandas, Polars or Arrow table, a dictionary of columns or a "
                f"file's path, not {type(data).__name__}"
            )
        table = table if is_pandas(table) else narwhals.from_native(table)
        # These copies share the values, but do not follow later changes to the table.
        self.table = table.copy(deep=False) if is_pandas(table) else table.clone()
        self.names = list(map(str, table.columns))

    def batches(self, names: Sequence[str], labels: Collection[str] = ()) -> Iterator[Columns]:
        self.require(names)
        table = self.table
        key = dict(zip(self.names, table.columns, strict=True))
        for start in range(0, len(table), _BATCH_ROWS):
            rows = slice(start, start + _BATCH_ROWS)
            part = table.iloc[rows] if is_pandas(table) else table[rows]
            yield {name: read_series(part[key[name]], name in labels) for name in names}

    def locate(self, row: int) -> str:
        return f"row {row}"
