"""Delimited text files.

DuckDB reads a tidy file, in parallel and straight into float64. From the first batch that it
refuses, the rows are read one by one, which copes with untidy files and knows each row's line.
"""

import itertools
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lineal._types import Floats
from lineal.exceptions import warn
from lineal.files import engine
from lineal.files.cells import Kind, NumberStyle, is_missing, is_total, kind_of
from lineal.files.file import File
from lineal.files.layout import find_decimal, find_layout, sample_records
from lineal.files.records import (
    LONGEST_LINE,
    Record,
    last_line,
    read_lines,
    split_records,
    used_width,
)
from lineal.files.source import Column, Columns, count_rows
from lineal.files.spaeth import find_spaeth_layout

# The sample ends when it has both this many lines and this many characters.
_SAMPLE_LINES = 20
_SAMPLE_CHARACTERS = 2**15

# Up to this many bytes, a file is read before DuckDB could have started.
SMALL_FILE = 2**17

# Cells that are held as Python strings at one time.
_BATCH_CELLS = 2**17


class TextFile(File):
    is_text = True

    def __init__(
        self,
        path: Path,
        delimiter: str | None,
        decimal: str | None,
        thousands: str | None,
        encoding: str,
        skip: int | None,
    ) -> None:
        super().__init__(path)
        self._encoding = "utf-8-sig" if encoding == "utf-8" else encoding
        lines = self._sample_lines(skip or 0)
        with self._naming_the_file():
            spaeth = find_spaeth_layout(lines) if delimiter is None and skip is None else None
            self._layout = layout = spaeth or find_layout(lines, delimiter, skip)
            width = len(layout.names)
            records = sample_records(lines, layout.delimiter, layout.skip)
            rows = [cells[:width] for *_, cells in records if len(cells) >= width]
            self._sample = list(zip(*rows, strict=True)) or [()] * width
            self._kinds = list(map(kind_of, self._sample))
            numbers = list(itertools.compress(self._sample, (k == "number" for k in self._kinds)))
            if decimal is None and thousands in (".", ","):
                decimal = "," if thousands == "." else "."
            self._style = NumberStyle(decimal or find_decimal(numbers, layout.delimiter), thousands)

        columns = [
            (name or f"column{j + 1}", j)
            for j, name in enumerate(layout.names)
            if name or any(self._sample[j])
        ]
        self.names = [name for name, _ in columns]
        self._position = dict(columns)
        size = self.path.stat().st_size
        if path.suffix != ".gz":
            self.expected_rows = len(lines) * size // sum(map(len, lines))
        # DuckDB needs an extension for other encodings, ignores where thousands marks stand, and
        # miscounts the lines to skip if their endings differ or a quoted cell runs across them.
        endings = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}
        self._ending = min(endings, default="")
        self._suits_engine = (
            size > SMALL_FILE
            and encoding in ("utf-8", "utf-8-sig")
            and layout.delimiter != " "
            and thousands is None
            and len(endings) == 1
            and not any(line.count('"') % 2 for line in lines[: layout.skip])
            and not any(
                self._is_total(cells)
                for *_, cells in sample_records([last_line(self.path)], layout.delimiter, 0)
            )
        )

    def _lines(self) -> Generator[str]:
        return read_lines(self.path, self._encoding)

    def _sample_lines(self, skip: int) -> list[str]:
        lines, size = [], 0
        with self._naming_the_file(), closing(self._lines()) as source:
            for line in source:
                lines.append(line)
                size += len(line) if len(lines) > skip else 0
                if len(lines) >= skip + _SAMPLE_LINES and size >= _SAMPLE_CHARACTERS:
                    break
        return lines

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            joint = "," if str(error).startswith("line") else ":"
            raise ValueError(f"{self.name}{joint} {error}") from None

    def keep_exact(self, text: Collection[str]) -> list[str]:
        """Take these columns as text. Returns those whose whole numbers a float would round."""
        for name in text:
            self._kinds[self._position[name]] = "text"
        return [
            name
            for name, j in self._position.items()
            if any(len(cell) > 15 and cell.isdecimal() for cell in self._sample[j])
        ]

    def locate(self, row: int) -> str:
        return f"{self.name}, line {next(itertools.islice(self._records(), row, None)).line}"

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        positions = {name: self._position[name] for name in names}
        with self._naming_the_file():
            kinds = {name: self._kind(j) for name, j in positions.items()}
            numeric = {name for name in names if kinds[name] == "number" and name not in labels}
            for cells in self._scan(positions, numeric):
                yield {
                    name: values
                    if name in numeric
                    else self._categories(values, kinds[name], name in labels)
                    for name, values in cells.items()
                }

    def _kind(self, position: int) -> Kind:
        """What a column holds. One that starts empty is read on until it shows."""
        kind = self._kinds[position]
        if kind is None:
            batches = self._scan({"": position}, set())
            kinds = (kind_of(map(str.strip, cells[""].dropna().unique())) for cells in batches)
            kind = self._kinds[position] = next(filter(None, kinds), None) or "number"
        return kind

    def _categories(self, cells: Any, kind: Kind, as_label: bool) -> Column:
        codes, distinct = pd.factorize(cells)
        labels = [self._style.read_label(cell.strip(), kind) for cell in distinct.tolist()]
        if kind == "flag" and not as_label and not any(isinstance(x, str) for x in labels):
            flags = np.array([*labels, None], dtype=np.float64)[codes]
            return flags if np.isnan(flags).any() else flags.astype(bool)
        # Different spellings may have become one label.
        recoded, categories = pd.factorize(np.array([*labels, None], dtype=object))
        return pd.Categorical.from_codes(recoded[codes], pd.Index(categories, dtype=object))

    def _scan(self, positions: dict[str, int], numeric: set[str]) -> Iterator[Columns]:
        """Batches with arrays for the ``numeric`` columns, and series of cells for the others."""
        done = 0
        if self._suits_engine:
            with suppress(engine.EngineError):
                for columns in self._scan_with_engine(positions, numeric):
                    done += count_rows(columns)
                    yield columns
                return
        records = itertools.islice(self._records(), done, None)
        size = max(_BATCH_CELLS // len(self._layout.names), 16)
        while batch := list(itertools.islice(records, size)):
            cells = list(zip(*(record.cells for record in batch), strict=False))
            yield {
                name: self._numbers(cells[j], name, batch)
                if name in numeric
                else pd.Series(cells[j], dtype=object)
                for name, j in positions.items()
            }

    def _scan_with_engine(self, positions: dict[str, int], numeric: set[str]) -> Iterator[Columns]:
        # Columns go by position, so that no name is ever part of a query.
        numbers = {positions[name] for name in numeric}
        width = len(self._layout.names)
        types = {f"c{j}": "DOUBLE" if j in numbers else "VARCHAR" for j in range(width)}
        blanks = {"", *(cell for j in numbers for cell in self._sample[j] if is_missing(cell))}
        as_written = [f"c{j}" for j in positions.values() if j not in numbers]
        table = f"""read_csv({engine.quote_path(self.path)}, columns = {types},
            auto_detect = false, hive_partitioning = false, header = false,
            skip = {self._layout.skip}, new_line = {self._ending!r},
            max_line_size = {LONGEST_LINE // 8},
            delim = {engine.quote_text(self._layout.delimiter)}, quote = '"', escape = '"',
            decimal_separator = '{self._style.decimal}',
            nullstr = [{", ".join(map(engine.quote_text, sorted(blanks)))}]
            {f", force_not_null = {as_written}" if as_written else ""})"""

        # An empty row must be told from one whose chosen cells are missing. Nearly always, one of
        # these cells or the first holds something; if not, the whole row has to be looked at.
        tests = [
            f"c{j} IS NULL" if j in numbers else f"coalesce(trim(c{j}), '') = ''"
            for j in sorted({*positions.values(), 0}, key=lambda j: j not in numbers)
        ]
        # DuckDB also misses a quote that follows several spaces.
        doubts = [
            " AND ".join(tests),
            *(f"""({c} LIKE ' %' AND ltrim({c}) LIKE '"%')""" for c in as_written),
        ]
        selected = [*(f"c{j}" for j in positions.values()), " OR ".join(doubts)]
        for *arrays, doubtful in engine.stream(self.path, selected, table):
            if doubtful.true_count:
                raise engine.EngineError
            yield {
                name: array.to_numpy(zero_copy_only=False) if name in numeric else array.to_pandas()
                for name, array in zip(positions, arrays, strict=True)
            }

    def _is_total(self, last_row: list[str]) -> bool:
        """Whether its first cell says so, in a column where that word is no ordinary category."""
        j, cell = next((j, cell) for j, cell in enumerate(last_row) if cell)
        return is_total(cell) and j < len(self._sample) and cell not in self._sample[j][:-1]

    def _records(self) -> Iterator[Record]:
        layout = self._layout
        width, count = len(layout.names), 0
        lines: Iterator[str] = itertools.islice(self._lines(), layout.skip, None)
        if layout.n_rows is not None:
            lines = ("" if line.lstrip().startswith("#") else line for line in lines)
        records = split_records(lines, layout.delimiter, layout.skip + 1)
        for record, following in itertools.pairwise(itertools.chain(records, [None])):
            assert record is not None
            if following is None and count and self._is_total(record.cells):
                warn(f"{self.name}, line {record.line}: a row of totals is left out", UserWarning)
                break
            found = len(record.cells)
            if found != width and (found < width or used_width(record.cells) > width):
                shown = layout.delimiter.join(record.cells)
                raise ValueError(
                    f"line {record.line}: expected {width} cells but found {found}, "
                    f"in {shown[:60] + '...' * (len(shown) > 60)!r}"
                )
            count += 1
            yield record
        if layout.n_rows not in (None, count):
            raise ValueError(f"it declares {layout.n_rows} rows but has {count}")

    def _numbers(self, cells: Sequence[str], name: str, records: list[Record]) -> Floats:
        if self._style == NumberStyle():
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
