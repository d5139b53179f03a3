"""The row-by-row parser, which copes with untidy rows and knows the line of each."""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from lineal._types import Floats
from lineal.exceptions import warn
from lineal.files.blocks import Block
from lineal.files.cells import NumberStyle, is_total
from lineal.files.layout import Layout
from lineal.files.records import Record, sample_records, split_records, used_width

# Cells that are held as Python strings at one time.
_HELD_CELLS = 2**17


class UntidyParser:
    """Parses the blocks of one file.

    Args:
        name: What a warning calls the file.
        sample: The first cells of each column.
    """

    def __init__(
        self, name: str, layout: Layout, style: NumberStyle, sample: Sequence[Sequence[str]]
    ) -> None:
        self._name, self._layout, self._style, self._sample = name, layout, style, sample

    def parse(
        self,
        block: Block,
        later: Iterator[Block],
        positions: Mapping[str, int],
        numeric: Collection[str],
    ) -> Iterator[list[Floats | Sequence[str]]]:
        """Runs of rows, as floats for the ``numeric`` columns and as cells for the others.

        It takes as many of the ``later`` blocks as it needs to end with a whole row.
        """
        records, size = self._rows(block, later), _HELD_CELLS // len(self._layout.names) + 1
        while run := list(itertools.islice(records, size)):
            cells = list(zip(*(record.cells for record in run), strict=False))
            yield [
                self._numbers(cells[j], name, run) if name in numeric else cells[j]
                for name, j in positions.items()
            ]

    def split(self, blocks: Iterator[Block]) -> Iterator[Record]:
        first = next(blocks)
        lines = (line for block in itertools.chain([first], blocks) for line in block.lines())
        if self._layout.n_rows is not None:
            lines = ("" if line.lstrip().startswith("#") else line for line in lines)
        return split_records(lines, self._layout.delimiter, first.first_line)

    def _rows(self, block: Block, later: Iterator[Block]) -> Iterator[Record]:
        """The checked rows from this block on, up to the first that ends a block."""
        end, total = 0, None

        def blocks() -> Iterator[Block]:
            nonlocal end
            for each in itertools.chain([block], later):
                end = each.last_line
                yield each

        for record in self.split(blocks()):
            if total is not None:
                yield self._checked(total)
            total = record if self._is_total(record) else None
            if total is None:
                yield self._checked(record)
                if record.last_line == end:
                    return
        if total is not None:
            warn(f"{self._name}, line {total.line}: a row of totals is left out", UserWarning)

    def _checked(self, record: Record) -> Record:
        found, width = len(record.cells), len(self._layout.names)
        if found != width and (found < width or used_width(record.cells) > width):
            shown = self._layout.delimiter.join(record.cells)
            raise ValueError(
                f"line {record.line}: expected {width} cells but found {found}, "
                f"in {shown[:60] + '...' * (len(shown) > 60)!r}"
            )
        return record

    def ends_with_total(self, block: Block) -> bool:
        last = sample_records([block.ending()], self._layout.delimiter, 0)
        return any(self._is_total(record._replace(line=block.last_line)) for record in last)

    def _is_total(self, record: Record) -> bool:
        """Whether its first cell says so, in a column where that word is no ordinary category."""
        cell = record.cells[0] or next(filter(None, record.cells))
        if not is_total(cell) or record.line == self._layout.skip + 1:
            return False
        j = record.cells.index(cell)
        return j < len(self._sample) and cell not in self._sample[j][:-1]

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
