"""What all files share: a progress bar, and noticing a change between passes."""

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lineal._optional import require
from lineal.files.source import Columns, Source, count_rows

# DuckDB streams files of more bytes than this. It takes some milliseconds to start, and Arrow none.
_LONG_FILE = 2**26


class File(Source):
    """A local file. A subclass supplies `_read` and `read_all`.

    Attributes:
        path: Absolute, so that it outlasts a change of folder.
    """

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.path = path.resolve()
        self._version = self._read_version()
        self._prefers_duckdb = self._version[0] > _LONG_FILE

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        raise NotImplementedError

    def read_all(self, text: Collection[str]) -> Any:
        """A pandas frame. In a text file, the columns ``text`` are not taken for numbers."""
        raise NotImplementedError

    def _read_version(self) -> tuple[int, int]:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns

    def _require_unchanged(self) -> None:
        if self._read_version() != self._version:
            raise ValueError(f"{self.name} has changed since it was first read; start again")

    def batches(self, names: Sequence[str], labels: Collection[str] = ()) -> Iterator[Columns]:
        self.require(names)
        self._require_unchanged()
        with ExitStack() as stack:
            bar, done = None, 0
            for columns in self._read(names, labels):
                if done and bar is None and sys.stderr is not None and sys.stderr.isatty():
                    bar = stack.enter_context(self._progress_bar())
                done += count_rows(columns)
                if bar is not None:
                    bar.update(bar.task_ids[0], completed=done)
                yield columns
        self._require_unchanged()

    def _progress_bar(self) -> Any:
        progress = require("rich.progress", "cli")
        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.completed:,} rows"),
            progress.TimeRemainingColumn(),
            console=require("rich.console", "cli").Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        bar.add_task(self.path.name, total=self.expected_rows)
        return bar
