"""A search of a text file's bytes for what DuckDB would misread."""

from pathlib import Path

import numpy as np

from lineal.files.lines import last_worded_line, open_text_file

_CHUNK_BYTES = 2**18

# Each chunk is read with the end of the one before.
_OVERLAP = 2


class Survey:
    """Searches a UTF-8 file from the byte ``start`` on, in a small part of the time to parse it.

    Attributes:
        has_odd_marks: Whether ``_`` or ``+-`` occurs.
        n_lines: The lines, but for empty ones at the very end.
        n_rows: Those that are not empty, and do not end between a pair of quotes.
        last_line: The last that holds a letter or a digit, if that is near the end.
    """

    def __init__(self, path: Path, start: int, ending: str) -> None:
        self.has_odd_marks = False
        self.n_lines = self.n_rows = self._quotes = 0
        self._ending = ending.encode()
        previous = chunk = (2 * self._ending)[-_OVERLAP:]
        with open_text_file(path, "rb") as file:
            file.seek(start)
            while following := file.read(_CHUNK_BYTES):
                self._search(chunk)
                previous, chunk = chunk, chunk[-_OVERLAP:] + following
        self._search(chunk[:_OVERLAP] + chunk[_OVERLAP:].rstrip(b"\r\n") + self._ending)
        self.last_line = last_worded_line(previous + chunk[_OVERLAP:], self._ending[-1:])

    @property
    def ends_in_quotes(self) -> bool:
        return self._quotes % 2 == 1

    def _search(self, chunk: bytes) -> None:
        # One byte is found much sooner than two.
        self.has_odd_marks |= b"_" in chunk or (b"+" in chunk and b"+-" in chunk)
        codes = np.frombuffer(chunk, np.uint8)
        breaks = codes == self._ending[-1]
        ends, step = breaks[_OVERLAP:], len(self._ending)
        empty = ends & breaks[_OVERLAP - step : -step]
        count = int(np.count_nonzero(ends))
        self.n_lines += count
        if b'"' in chunk:
            (quotes,) = (codes[_OVERLAP:] == ord('"')).nonzero()
            before = self._quotes + quotes.searchsorted((ends ^ empty).nonzero()[0])
            self.n_rows += int(np.count_nonzero(before % 2 == 0))
            self._quotes += len(quotes)
        elif not self.ends_in_quotes:
            self.n_rows += count - int(empty.any() and np.count_nonzero(empty))
