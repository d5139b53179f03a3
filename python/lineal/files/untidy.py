"""The row-by-row parser, which copes with untidy rows and knows the line of each."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from lineal._types import Floats
from lineal.exceptions import warn
from lineal.files.cells import NumberStyle, is_total
from lineal.files.layout import Layout
from lineal.files.records import Record, sample_records, split_records, used_width

# Cells that are held as Python strings at one time.
_HELD_CELLS = 2**17


class UntidyParser:
    """Parses the lines of one file.

    Args:
        name: What a warning calls the file.
        sample: The first cells of each column.
    """

    def __init__(
        self, name: str, layout: Layout, style: NumberStyle, sample: Sequence[Sequence[str]]
    ) -> None:
        self._name, self._layout, self._style, self._sample = name, layout, style, sample

    def parse(
        self, records: Iterator[Record], positions: Mapping[str, int], numeric: Collection[str]
    ) -> Iterator[list[Floats | Sequence[str]]]:
        """Runs of rows, as floats for the ``numeric`` columns and as cells for the others."""
        size = max(_HELD_CELLS // len(self._layout.names), 16)
        while run := list(itertools.islice(records, size)):
            cells = list(zip(*(record.cells for record in run), strict=False))
            yield [
                self._numbers(cells[j], name, run) if name in numeric else cells[j]
                for name, j in positions.items()
            ]

    def split(self, lines: Iterable[str]) -> Iterator[Record]:
        """The checked rows, from all the lines of the file."""
        layout, count = self._layout, 0
        lines = itertools.islice(lines, layout.skip, None)
        if layout.n_rows is not None:
            lines = ("" if line.lstrip().startswith("#") else line for line in lines)
        records = split_records(lines, layout.delimiter, layout.skip + 1)
        for record, following in itertools.pairwise(itertools.chain(records, [None])):
            assert record is not None
            if following is None and count and self._is_total(record):
                warn(f"{self._name}, line {record.line}: a row of totals is left out", UserWarning)
                break
            count += 1
            yield self._checked(record)
        if layout.n_rows not in (None, count):
            raise ValueError(f"it declares {layout.n_rows} rows but has {count}")

    def _checked(self, record: Record) -> Record:
        found, width = len(record.cells), len(self._layout.names)
        if found != width and (found < width or used_width(record.cells) > width):
            shown = self._layout.delimiter.join(record.cells)
            raise ValueError(
                f"line {record.line}: expected {width} cells but found {found}, "
                f"in {shown[:60] + '...' * (len(shown) > 60)!r}"
            )
        return record

    def is_total_line(self, line: str) -> bool:
        return any(map(self._is_total, sample_records([line], self._layout.delimiter, 0)))

    def _is_total(self, record: Record) -> bool:
        """Whether its first cell says so, in a column where that word is no ordinary category."""
        j, cell = next((j, cell) for j, cell in enumerate(record.cells) if cell)
        return is_total(cell) and j < len(self._sample) and cell not in self._sample[j][:-1]

    def _numbers(self, cells: Sequence[str], name: str, records: list[Record]) -> Floats:
        if self._style == NumberStyle() and "_" not in "".join(cells):
            with suppress(ValueError):
                return np.fromiter(map(float, cells), np.float64, len(cells))
        numbers = np.empty(len(cells))
        for i, cell in enumerate(cells):
            try:
                numbers[i] = self._style.read(cell)
            except ValueError:
                raise ValueError(
                    f"line {records[i].line}, column {name!r}: {cell[:60]!r} is not a number; "
                    f"{self._style.advise(cell)}. If the column holds categories, write C(...) "
                    "around it in a formula, or name it in read_table's option text"
                ) from None
        return numbers
