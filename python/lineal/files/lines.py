"""The lines of a text file, which may be compressed."""

import gzip
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LONGEST_LINE = 2**24


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def open_text_file(path: Path, mode: str, **options: Any) -> Iterator[Any]:
    opener = gzip.open if is_compressed(path) else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"it is damaged or cut off: {error}") from None


def read_lines(path: Path, encoding: str) -> Generator[str]:
    """Each line, with its ending as it is. Raises ``UnicodeError`` if they are not text."""
    encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    with open_text_file(path, "rt", encoding=encoding, newline="") as file:
        while line := file.readline(LONGEST_LINE):
            if "\0" in line:
                raise UnicodeError
            if len(line) == LONGEST_LINE:
                raise ValueError(f"there is a line of over {LONGEST_LINE:,} characters")
            yield line


def last_worded_line(content: bytes | bytearray, ending: bytes) -> str:
    """The last line that holds a letter or a digit, of some UTF-8."""
    end = len(content)
    while end > 0:
        start = content.rfind(ending, 0, end) + 1
        line = content[start:end].decode(errors="replace")
        for part in reversed(line.split("\r")):
            if any(map(str.isalnum, part)):
                return part
        end = start - 1
    return ""
