"""What a formula's ``data`` may be, and columns that are given beside it."""

import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lineal._types import Input
from lineal.files.frames import Frame, read_series
from lineal.files.reading import open_file
from lineal.files.source import Columns, Source, count_rows
from lineal.inputs.dataset import require_same_index
from lineal.inputs.tables import as_table

_FILE_OPTIONS = ("delimiter", "decimal", "thousands", "encoding", "skip")


def open_source(data: Input, file_options: dict[str, Any]) -> Source:
    if unknown := file_options.keys() - _FILE_OPTIONS:
        raise TypeError(
            f"{min(unknown)} is no option; those of a file are {', '.join(_FILE_OPTIONS)}"
        )
    if isinstance(data, str | os.PathLike):
        return open_file(data, **file_options)
    if file_options:
        raise TypeError(f"{next(iter(file_options))} is no option for a table in memory")
    return Frame(data)


def name_column(source: Source, column: Input, role: str) -> tuple[Source, str]:
    """A source that has the column, which is given by its name or its values, and its name."""
    if isinstance(column, str):
        return source, column
    wider = _WithColumn(source, role, column)
    return wider, wider.added


class _WithColumn(Source):
    def __init__(self, source: Source, role: str, values: Input) -> None:
        self._source, self._role, self.added = source, role, f"<{role}>"
        self.name, self.names, self.table = source.name, [*source.names, self.added], source.table
        self.is_text, self.expected_rows = source.is_text, source.expected_rows
        require_same_index(**{"data": source.table, role: values})
        column = values if (table := as_table(values)) is None else np.asarray(table)
        if np.ndim(column) != 1:
            raise ValueError(f"{role} must be the name of a column, or one value for each row")
        self._values = pd.Series(column, copy=True)

    def find(self, names: Collection[str]) -> None:
        self._source.find([name for name in names if name != self.added])
        self.names = [*self._source.names, self.added]

    def batches(self, names: Sequence[str], labels: Collection[str] = ()) -> Iterator[Columns]:
        start, size = 0, len(self._values)
        mismatch = f"{self._role} has {size} values, not one for each row of {self.name}"
        for columns in self._source.batches([n for n in names if n != self.added], labels):
            part = self._values.iloc[start : (start := start + count_rows(columns))]
            if start > size:
                raise ValueError(mismatch)
            yield columns | {self.added: read_series(part, self.added, self.added in labels)}
        if start < size:
            raise ValueError(mismatch)

    def locate(self, row: int) -> str:
        return self._source.locate(row)
