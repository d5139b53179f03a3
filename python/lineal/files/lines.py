"""The lines of a text file, which may be compressed."""

import gzip
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

LONGEST_LINE = 2**24

_CHUNK_BYTES = 2**18


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _open(path: Path, mode: str, **options: Any) -> Iterator[Any]:
    opener = gzip.open if is_compressed(path) else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is damaged or cut off: {error}") from None


def read_lines(path: Path, encoding: str) -> Generator[str]:
    """Each line, with its ending as it is. Raises ``UnicodeError`` if they are not text."""
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    with _open(path, "rt", encoding=encoding, newline="") as file:
        while line := file.readline(LONGEST_LINE):
            if "\0" in line:
                raise UnicodeError
            if len(line) == LONGEST_LINE:
                raise ValueError(f"there is a line of over {LONGEST_LINE:,} characters")
            yield line


class Survey(NamedTuple):
    has_odd_marks: bool  #: Whether ``_`` or ``+-`` occurs.
    last_line: str  #: The last that holds a letter or a digit, if that is near the end.


def survey(path: Path, start: int) -> Survey:
    """Search a UTF-8 file from this byte on, which takes a small part of the time to parse it."""
    has_odd_marks, previous, chunk = False, b"", b""
    with _open(path, "rb") as file:
        file.seek(start)
        while following := file.read(_CHUNK_BYTES):
            previous, chunk = chunk, following
            has_odd_marks = (
                has_odd_marks
                or b"_" in chunk
                or (b"+" in chunk and b"+-" in chunk)  # One byte is found much sooner than two.
                or previous[-1:] + chunk[:1] == b"+-"
            )
    lines = (line.decode(errors="replace") for line in reversed((previous + chunk).splitlines()))
    return Survey(has_odd_marks, next((line for line in lines if any(map(str.isalnum, line))), ""))
