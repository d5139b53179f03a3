"""DuckDB, allowed to read one local file and do nothing else."""

import glob
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lineal import _core
from lineal._optional import require

_BATCH_CELLS = 2**20
_MOST_THREADS = 8  # Each has buffers of its own.


class EngineError(ValueError):
    """DuckDB could not read the file."""


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _spell(path: Path) -> str:
    """DuckDB spells names in UTF-8, whatever the locale."""
    try:
        return os.fsencode(path).decode()
    except UnicodeError:
        raise EngineError("its path is not UTF-8; rename it") from None


def quote_path(path: Path) -> str:
    """DuckDB takes every path as a pattern."""
    return quote_text(glob.escape(_spell(path)))


@contextmanager
def connect(path: Path) -> Iterator[Any]:
    """A connection for this absolute path. DuckDB's errors become `EngineError`."""
    duckdb = require("duckdb", "cli")
    settings = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,  # It would hold the whole file.
        "temp_directory": "",
        "threads": min(_core.default_thread_count(), _MOST_THREADS),
    }
    try:
        with duckdb.connect(config=settings) as connection:
            # Reading ahead would hold whole row groups, and gains nothing on a local disk.
            connection.execute(f"""
                SET enable_progress_bar = false;
                SET streaming_buffer_size = '16MB';
                SET read_ahead_depth = 0;
                SET disable_parquet_prefetching = true;
                SET allowed_paths = [{quote_text(_spell(path))}, {quote_path(path)}];
                SET enable_external_access = false;
                SET lock_configuration = true;
            """)
            yield connection
    except (duckdb.Error, OSError) as error:  # Arrow passes them on as the latter.
        raise EngineError(str(error).partition("\n")[0]) from error


def stream(path: Path, columns: list[str], table: str) -> Iterator[list[Any]]:
    """The result of ``SELECT columns FROM table``, as lists of Arrow arrays, in order."""
    require("pyarrow", "cli")
    rows = min(max(_BATCH_CELLS // len(columns), 2048), 120_000)
    with connect(path) as connection:
        query = connection.sql(f"SELECT {', '.join(columns)} FROM {table}")
        with query.to_arrow_reader(rows) as batches:
            yield from (batch.columns for batch in batches if batch.num_rows)
