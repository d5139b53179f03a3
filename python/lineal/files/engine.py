"""DuckDB, allowed to read local files and do nothing else."""

import glob
import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lineal import _core
from lineal._optional import require

_BATCH_CELLS = 2**20
_MOST_THREADS = 8  # Each has buffers of its own.
_BYTES_PER_THREAD = 2**20

# Starting DuckDB takes longer than reading most files, so one connection is kept between reads.
# It has no threads meanwhile, which makes it safe across ``fork``.
_spare: deque[Any] = deque(maxlen=1)


class EngineError(ValueError):
    """DuckDB could not read the file."""


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quote_path(path: Path) -> str:
    """DuckDB takes every path as a pattern, and spells it in UTF-8 whatever the locale."""
    try:
        return quote_text(glob.escape(os.fsencode(path).decode()))
    except UnicodeError:
        raise EngineError("its path is not UTF-8; rename it") from None


def _start() -> Any:
    settings = {
        "async_threads": 0,
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,  # It would hold the whole file.
        "temp_directory": "",
        "threads": 1,
    }
    connection = require("duckdb", "cli").connect(config=settings)
    # Reading ahead would hold whole row groups, and gains nothing on a local disk.
    connection.execute("""
        SET enable_progress_bar = false;
        SET streaming_buffer_size = '16MB';
        SET read_ahead_depth = 0;
        SET disable_parquet_prefetching = true;
        SET allowed_directories = ['/'];
        SET enable_external_access = false;
        SET allowed_configs = ['threads'];
        SET lock_configuration = true;
    """)
    return connection


@contextmanager
def connect(size: int) -> Iterator[Any]:
    """A connection for reading this many bytes. DuckDB's errors become `EngineError`."""
    duckdb = require("duckdb", "cli")
    threads = min(_core.default_thread_count(), _MOST_THREADS, 1 + size // _BYTES_PER_THREAD)
    try:
        connection = _spare.pop()
    except IndexError:
        connection = _start()
    try:
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if threads > 1:
                connection.execute(f"SET threads = {threads}")
            yield connection
            if threads > 1:
                connection.execute("SET threads = 1")
            on_failure.pop_all()
        _spare.append(connection)
    except (duckdb.Error, OSError) as error:  # Arrow passes them on as the latter.
        reason = str(error).partition("\n")[0]
        # This one disowns the rows that came before it, so nothing may go on from them.
        if "Parallel CSV Reader" in reason:
            raise ValueError("DuckDB lost track of its rows; save it as Parquet") from error
        raise EngineError(reason) from error


def batch_rows(width: int) -> int:
    return min(max(_BATCH_CELLS // width, 2048), 120_000)


def stream(path: Path, columns: list[str], table: str) -> Iterator[list[Any]]:
    """The result of ``SELECT columns FROM table``, as lists of Arrow arrays, in order."""
    require("pyarrow", "cli")
    with connect(path.stat().st_size) as connection:
        query = connection.sql(f"SELECT {', '.join(columns)} FROM {table}")
        with query.to_arrow_reader(batch_rows(len(columns))) as batches:
            yield from (batch.columns for batch in batches if batch.num_rows)
