"""Parquet files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lineal._optional import require
from lineal.files import engine
from lineal.files.file import File
from lineal.files.frames import read_series
from lineal.files.source import Columns


def _column_names(schema: Iterable[tuple[str, int | None]]) -> Iterator[str]:
    """From the names below the schema's root, depth first, each with its number of children."""
    nested = 0
    for name, children in schema:
        if nested:
            nested -= 1
        else:
            yield name
        nested += children or 0


class ParquetFile(File):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._naming_the_file(), engine.connect() as connection:
            quoted = engine.quote_path(self.path)
            self._table = f"read_parquet({quoted}, hive_partitioning = false)"
            # The table itself renames columns that differ only in letter case.
            schema = connection.sql(f"SELECT name, num_children FROM parquet_schema({quoted})")
            self.names = list(_column_names(schema.fetchall()[1:]))
            counted = connection.sql(f"SELECT count(*) FROM {self._table}")
            [(self.expected_rows,)] = counted.fetchall()

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except engine.EngineError as error:
            raise ValueError(f"{self.name} cannot be read as Parquet: {error}") from error

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        # Columns go by position, so that no name is ever part of a query.
        position = {name: j for j, name in enumerate(self.names, start=1)}
        with self._naming_the_file():
            for arrays in engine.stream(self.path, [f"#{position[n]}" for n in names], self._table):
                pairs = zip(names, arrays, strict=True)
                yield {name: read_series(array, name, name in labels) for name, array in pairs}

    def read_all(self, text: Collection[str]) -> Any:
        require("pyarrow", "cli")
        self.require(self.names)
        self.require_memory(8.0 * len(self.names), 1, f"the rows of {self.name}")
        with self._naming_the_file(), engine.connect(self.path.stat().st_size) as connection:
            table = connection.sql(f"FROM {self._table}").to_arrow_table()
        table = table.rename_columns(self.names)
        return table.to_pandas(date_as_object=False, self_destruct=True)

    def locate(self, row: int) -> str:
        return f"{self.name}, row {row}"
