"""A text file as blocks of whole lines, which can be parsed side by side."""

import codecs
import gzip
import zlib
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lineal._types import Numbers

_LONGEST_LINE = 2**24


class Block(NamedTuple):
    """Some lines in UTF-8, with their endings as they were. Lines are counted from 1."""

    data: bytearray
    first_line: int
    last_line: int

    def lines(self) -> list[str]:
        """Raises ``UnicodeError`` if they are not text."""
        if b"\0" in self.data:
            raise UnicodeError
        return list(map(bytearray.decode, self.data.splitlines(keepends=True)))

    def ending(self) -> str:
        """The last line that is not blank, if that is near the end."""
        tail = self.data[-(2**16) :].rstrip()
        return tail[_after_last_line(tail) :].decode(errors="replace")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_blocks(path: Path, encoding: str, size: int, skip: int = 0) -> Generator[Block]:
    """Blocks of about ``size`` bytes, from below the first ``skip`` lines."""
    try:
        with gzip.open(path) if is_compressed(path) else path.open("rb") as file:
            chunks: Iterable[bytes] = iter(lambda: file.read(size), b"")
            if encoding != "utf-8":
                chunks = map(str.encode, codecs.iterdecode(chunks, encoding))
            done = 0
            for data in _whole_lines(chunks):
                if done == 0 and data.startswith(codecs.BOM_UTF8):
                    del data[: len(codecs.BOM_UTF8)]
                breaks = _line_breaks(data)
                last = done + int(np.count_nonzero(breaks)) + 1
                if done < skip < last:
                    del data[: np.flatnonzero(breaks)[skip - done - 1] + 1]
                if skip < last and data:
                    yield Block(data, max(done, skip) + 1, last)
                done = last
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"this is not a whole gzip file: {error}") from None


def _whole_lines(chunks: Iterable[bytes]) -> Iterator[bytearray]:
    rest = bytearray()
    for chunk in chunks:
        rest += chunk
        if end := _after_last_row(rest):
            data, rest = rest, rest[end:]
            del data[end:]
            yield data
        elif len(rest) > _LONGEST_LINE:
            raise ValueError(f"there is a line of over {_LONGEST_LINE:,} bytes")
    if rest:
        yield rest


def _after_last_line(data: bytearray) -> int:
    """A carriage return at the very end does not count, since a line feed may follow."""
    feed = data.rfind(b"\n")
    return max(feed, data.rfind(b"\r", feed + 1, -1)) + 1


def _after_last_row(data: bytearray) -> int:
    """If possible, outside quotes. Those may be stray ones, so no parser relies on this."""
    end = _after_last_line(data)
    if b'"' in data:
        is_quote = np.frombuffer(data, np.uint8, end) == ord('"')
        if np.count_nonzero(is_quote) % 2:
            outside = _line_breaks(data[:end]) & ~np.logical_xor.accumulate(is_quote[:-1])
            return int(np.flatnonzero(outside).max(initial=-1)) + 1 or end
    return end


def _line_breaks(data: bytearray) -> Numbers:
    """For each byte but the last, whether it ends a line."""
    codes = np.frombuffer(data, np.uint8)
    breaks: Numbers = codes[:-1] == ord("\n")
    if b"\r" in data:
        breaks |= (codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))
    return breaks
