"""A text file as blocks of whole lines, which can be parsed side by side."""

import codecs
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lineal._optional import require
from lineal._types import Numbers

_LONGEST_LINE = 2**24


class Block(NamedTuple):
    """Some lines in UTF-8, with their endings as they were. Lines are counted from 1."""

    data: bytes
    first_line: int
    last_line: int

    def lines(self) -> list[str]:
        """Raises ``UnicodeError`` if they are not text."""
        if b"\0" in self.data:
            raise UnicodeError
        return list(map(bytes.decode, self.data.splitlines(keepends=True)))

    def ending(self) -> str:
        """The last line that is not blank, if that is near the end."""
        tail = self.data[-(2**16) :].rstrip()
        return tail[_after_last_line(tail) :].decode(errors="replace")


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def read_blocks(path: Path, encoding: str, size: int, skip: int = 0) -> Generator[Block]:
    """Blocks of about ``size`` bytes, from below the first ``skip`` lines."""
    arrow = require("pyarrow", "cli")
    with arrow.input_stream(path, "gzip" if is_compressed(path) else None) as stored:
        done = 0
        for data in _whole_lines(arrow.transcoding_input_stream(stored, encoding, "utf-8"), size):
            if done == 0:
                data = data.removeprefix(codecs.BOM_UTF8)
            last = done + int(np.count_nonzero(_line_breaks(data))) + 1
            if done < skip < last:
                data = data[np.flatnonzero(_line_breaks(data))[skip - done - 1] + 1 :]
            if skip < last and data:
                yield Block(data, max(done, skip) + 1, last)
            done = last


def _whole_lines(file: Any, size: int) -> Iterator[bytes]:
    # One buffer serves all reads, since the system would clear each new one.
    buffer, filled = bytearray(size), 0
    while count := _read_into(file, memoryview(buffer)[filled:]):
        filled += count
        if filled < len(buffer):
            continue
        if end := _after_last_row(buffer):
            yield bytes(memoryview(buffer)[:end])
            filled -= end
            buffer[:filled] = buffer[end:]
        elif filled > _LONGEST_LINE:
            raise ValueError(f"there is a line of over {_LONGEST_LINE:,} bytes")
        else:
            buffer += bytes(filled)
    if filled:
        yield bytes(memoryview(buffer)[:filled])


def _read_into(file: Any, place: memoryview) -> int:
    try:
        return int(file.readinto(place))
    except OSError as error:
        raise ValueError(f"it is damaged or cut off: {error}") from None


def _after_last_line(data: bytes | bytearray) -> int:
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


def _line_breaks(data: bytes | bytearray) -> Numbers:
    """For each byte but the last, whether it ends a line."""
    codes = np.frombuffer(data, np.uint8)
    breaks: Numbers = codes[:-1] == ord("\n")
    if b"\r" in data:
        breaks |= (codes[:-1] == ord("\r")) & (codes[1:] != ord("\n"))
    return breaks
