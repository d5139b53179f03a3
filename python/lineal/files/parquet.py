"""Parquet files."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import narwhals

from lineal.files import engine
from lineal.files.file import File
from lineal.files.frames import read_series
from lineal.files.source import Column, Columns
from lineal.inputs.tables import as_table


def _read_array(array: Any, name: str, as_label: bool) -> Column:
    if array.type in ("double", "float"):  # The usual case, spared the cost of a wrapper.
        return array.to_numpy(zero_copy_only=False)
    return read_series(
        narwhals.from_native(as_table(array), series_only=True).alias(name), as_label
    )


class ParquetFile(File):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._table = f"read_parquet({engine.quote_path(self.path)}, hive_partitioning = false)"
        try:
            with engine.connect(self.path) as connection:
                described = connection.execute(f"DESCRIBE FROM {self._table}").fetchall()
                counted = connection.execute(f"SELECT count(*) FROM {self._table}").fetchone()
        except engine.EngineError as error:
            raise self._damaged(error) from error
        self.names = [column[0] for column in described]
        self.expected_rows = counted[0]

    def _damaged(self, error: Exception) -> ValueError:
        return ValueError(f"{self.name} cannot be read as Parquet: {error}")

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        # Columns go by position, so that no name is ever part of a query.
        position = {name: j for j, name in enumerate(self.names, start=1)}
        try:
            for arrays in engine.stream(self.path, [f"#{position[n]}" for n in names], self._table):
                pairs = zip(names, arrays, strict=True)
                yield {name: _read_array(array, name, name in labels) for name, array in pairs}
        except engine.EngineError as error:
            raise self._damaged(error) from error

    def locate(self, row: int) -> str:
        return f"{self.name}, row {row}"
