"""Parquet files."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lineal import _core
from lineal._optional import require
from lineal.files import engine
from lineal.files.file import File
from lineal.files.frames import read_series
from lineal.files.source import Columns


class ParquetFile(File):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._metadata = None
        with self._open() as file:
            self._metadata = file.metadata
            self.names = file.schema_arrow.names
        self.expected_rows = self._metadata.num_rows

    @contextmanager
    def _open(self) -> Iterator[Any]:
        arrow, parquet = require("pyarrow", "cli"), require("pyarrow.parquet", "cli")
        with arrow.OSFile(os.fsencode(self.path)) as source:
            try:
                yield parquet.ParquetFile(source, metadata=self._metadata, pre_buffer=False)
            except MemoryError:
                raise
            except (arrow.ArrowException, OSError, UnicodeError, engine.EngineError) as error:
                raise ValueError(f"{self.name} cannot be read as Parquet: {error}") from error

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        with self._open() as file:
            for arrays in self._stream(names) if self._prefers_duckdb else _batches(file, names):
                pairs = zip(names, arrays, strict=True)
                yield {name: read_series(array, name, name in labels) for name, array in pairs}

    def _stream(self, names: Sequence[str]) -> Iterator[list[Any]]:
        # Columns go by position, so that no name is ever part of a query.
        position = {name: j for j, name in enumerate(self.names, start=1)}
        table = f"read_parquet({engine.quote_path(self.path)}, hive_partitioning = false)"
        return engine.stream(self.path, [f"#{position[name]}" for name in names], table)

    def read_all(self, text: Collection[str]) -> Any:
        self.require(self.names)
        self.require_memory(8.0 * len(self.names), 1, f"the rows of {self.name}")
        threaded = _core.default_thread_count() > 1
        with self._open() as file:
            # Without pandas' own notes, an index is a column like any other.
            table = file.read(use_threads=threaded).replace_schema_metadata()
            return table.to_pandas(date_as_object=False, self_destruct=True, use_threads=threaded)

    def locate(self, row: int) -> str:
        return f"{self.name}, row {row}"


def _batches(file: Any, names: Sequence[str]) -> Iterator[list[Any]]:
    rows, threaded = engine.batch_rows(len(names)), _core.default_thread_count() > 1
    for batch in file.iter_batches(rows, columns=names, use_threads=threaded):
        if batch.num_rows:
            yield [batch.column(name) for name in names]
