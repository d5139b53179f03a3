"""Arrow's parser, for the blocks that it reads just as `split_records` would."""

import functools
import re
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from lineal import _core
from lineal._optional import require
from lineal.files.blocks import Block
from lineal.files.cells import MISSING_NUMBER

_MOST_THREADS = 8  # Reading takes one thread, which cannot feed more.

_NULLS = sorted(
    {"NaN", *(case(cell) for cell in MISSING_NUMBER for case in (str.lower, str.upper, str.title))}
)


class TidyParser:
    """Parses blocks side by side.

    Args:
        width: The number of cells in a row.
        types: The Arrow type of each column that is wanted, by the text of its position.
    """

    def __init__(self, delimiter: str, decimal: str, width: int, types: Mapping[str, Any]) -> None:
        self._arrow, csv = require("pyarrow", "cli"), require("pyarrow.csv", "cli")
        self._delimiter = delimiter.encode()
        self._empty_row = re.compile(rb'\n[ \t"%s]+\n' % re.escape(self._delimiter))
        self._read = None
        if delimiter.isascii():
            self._read = functools.partial(
                csv.read_csv,
                read_options=csv.ReadOptions(
                    column_names=list(map(str, range(width))), use_threads=False, block_size=2**30
                ),
                parse_options=csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
                convert_options=csv.ConvertOptions(
                    include_columns=list(types),
                    column_types=types,
                    null_values=_NULLS,
                    decimal_point=decimal,
                ),
            )

    def parse(self, blocks: Iterable[Block]) -> Generator[tuple[Block, Any]]:
        """Each block in order, with its Arrow table, or with None if it is untidy."""
        threads = min(_core.default_thread_count(), _MOST_THREADS)
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[tuple[Block, Any]]] = deque()
            for block in blocks:
                ahead.append(pool.submit(lambda block: (block, self._table(block.data)), block))
                if len(ahead) > 2 * threads:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _table(self, data: bytes) -> Any:
        if self._read is None or (b'"' in data and not self._has_plain_quotes(data)):
            return None
        if self._delimiter == b" ":
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            squeezed = _squeeze(data)
            if b"#" in data or (b'"' in data and squeezed != data):
                return None  # A line may be a comment, or the blanks may be part of a cell.
            data = squeezed
        try:
            table = self._read(self._arrow.py_buffer(data))
        except self._arrow.ArrowInvalid:
            return None
        return None if self._has_empty_row(table, data) else table

    def _has_plain_quotes(self, data: bytes) -> bool:
        """Whether quotes enclose whole cells. Arrow lets any other pass, and may swallow rows."""
        codes = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(codes == ord('"'))
        may_adjoin = np.zeros(256, dtype=bool)
        may_adjoin[list(b'"\r\n' + self._delimiter)] = True
        outside = codes.take(np.concatenate([quotes[::2] - 1, quotes[1::2] + 1]), mode="clip")
        return len(quotes) % 2 == 0 and bool(may_adjoin.take(outside).all())

    def _has_empty_row(self, table: Any, data: bytes) -> bool:
        """Whether a line holds only separators, which Arrow takes for a row of missing values."""
        numbers = [column for column in table.columns if column.type == self._arrow.float64()]
        if not all(column.null_count for column in numbers):
            return False
        if numbers and not np.all([np.isnan(column.to_numpy()) for column in numbers], 0).any():
            return False
        return self._empty_row.search(b"\n%s\n" % data.replace(b"\r", b"\n")) is not None


def _squeeze(data: bytes) -> bytes:
    """With one space between cells, and none at the ends of a line."""
    codes = np.frombuffer(b"\n%s\n" % data.replace(b"\t", b" "), np.uint8)
    # First go the spaces that follow a space or a line's end, and then those that precede one.
    for neighbours in (slice(None, -2), slice(2, None)):
        beside = codes[neighbours]
        is_gap = (beside == ord(" ")) | (beside == ord("\n"))
        if (spare := is_gap & (codes[1:-1] == ord(" "))).any():
            codes = codes[np.r_[True, ~spare, True]]
    return codes[1:-1].tobytes()
