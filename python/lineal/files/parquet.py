"""Parquet files."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lineal import _core
from lineal._optional import require
from lineal.files.file import File, batch_rows, regroup
from lineal.files.frames import read_series
from lineal.files.source import Columns

# With a buffer, Arrow holds this much of each column at a time, and not a whole row group.
_BUFFER_BYTES = 2**16


class ParquetFile(File):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._open() as file:
            self._schema = file.schema_arrow
            self.names = self._schema.names
            self.expected_rows = file.metadata.num_rows

    @contextmanager
    def _open(self, **options: Any) -> Iterator[Any]:
        arrow, parquet = require("pyarrow", "cli"), require("pyarrow.parquet", "cli")
        with arrow.OSFile(str(self.path)) as handle:
            try:
                yield parquet.ParquetFile(
                    handle, buffer_size=_BUFFER_BYTES, pre_buffer=False, **options
                )
            except (arrow.ArrowInvalid, arrow.ArrowNotImplementedError, OSError) as error:
                reason = str(error).partition("\n")[0]
                raise ValueError(f"{self.name} cannot be read as Parquet: {reason}") from error

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        text = [
            name for name in names if self._schema.field(name).type in ("string", "large_string")
        ]
        with self._open(read_dictionary=text) as file:
            # Arrow ends a batch with each row group, which may be short.
            parts = file.iter_batches(batch_rows(len(names)), columns=names)
            for table in regroup(map(require("pyarrow", "cli").table, parts)):
                yield {name: read_series(table[name], name, name in labels) for name in names}

    def read_all(self, text: Collection[str]) -> Any:
        self.require(self.names)
        with self._open() as file:
            size = 8.0 * file.metadata.num_rows * len(self.names)
            _core.require_memory(size, f"the rows of {self.name}")
            return file.read().to_pandas(
                ignore_metadata=True, date_as_object=False, self_destruct=True
            )

    def locate(self, row: int) -> str:
        return f"{self.name}, row {row}"
