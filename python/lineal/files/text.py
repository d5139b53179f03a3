"""Delimited text files.

The first lines show how a file is written. It is then read in blocks: tidy ones side by side and
straight into float64, and any other row by row.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lineal._optional import require
from lineal._types import Floats
from lineal.files.blocks import is_compressed, read_blocks
from lineal.files.categories import read_categories
from lineal.files.cells import Kind, NumberStyle, kind_of
from lineal.files.file import File, regroup
from lineal.files.layout import find_decimal, find_layout
from lineal.files.records import sample_records
from lineal.files.source import Column, Columns, count_rows
from lineal.files.spaeth import find_spaeth_layout
from lineal.files.tidy import TidyParser
from lineal.files.untidy import UntidyParser

# The sample ends when it has both this many lines and about this many bytes.
_SAMPLE_LINES = 20
_SAMPLE_BYTES = 2**15

# Enough for the cost of a call to be small, and that of each column.
_BLOCK_BYTES = 2**21
_COLUMN_BYTES = 2**12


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
        self._encoding = encoding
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
        if not is_compressed(self.path):
            self.expected_rows = len(lines) * self.path.stat().st_size // sum(map(len, lines))
        self._untidy = UntidyParser(self.name, layout, self._style, self._sample)
        #: The line at which to start looking for a row, for the first row of each block so far.
        self._line_of_row = {0: layout.skip + 1}

    def _sample_lines(self, skip: int) -> list[str]:
        lines: list[str] = []
        blocks = read_blocks(self.path, self._encoding, _SAMPLE_BYTES)
        with self._naming_the_file(), closing(blocks):
            for block in blocks:
                lines += block.lines()
                sample = lines[skip:]
                if len(sample) >= _SAMPLE_LINES and 2 * sum(map(len, sample)) >= _SAMPLE_BYTES:
                    break
        return lines

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError:
            raise ValueError(
                f"{self.name}: this is not {self._encoding} text; pass its encoding, such as "
                "encoding='cp1252' (Windows) or encoding='utf-16'"
            ) from None
        except ValueError as error:
            joint = "," if str(error).startswith("line") else ":"
            raise ValueError(f"{self.name}{joint} {error}") from None

    def find(self, names: Collection[str]) -> None:
        for name in sorted(set(names).difference(self.names)):
            alike = [own for own in self.names if own.casefold() == name.casefold()]
            if len(alike) == 1 and alike[0] not in names:
                self.names = [name if own in alike else own for own in self.names]
                self._position[name] = self._position.pop(alike[0])
        self.require(names)

    def read_all(self, text: Collection[str]) -> Any:
        for name in text:
            self._kinds[self._position[name]] = "text"
        # As floats, these whole numbers would be rounded.
        long = [
            name
            for name, j in self._position.items()
            if any(len(cell) > 15 and cell.isdecimal() for cell in self._sample[j])
        ]
        parts: dict[str, list[Column]] = {name: [] for name in self.names}
        n_rows = 0
        for columns in self.batches(self.names, long):
            n_rows += count_rows(columns)
            self.require_memory(8.0 * n_rows * len(parts), n_rows, f"the rows of {self.name}")
            for name, column in columns.items():
                parts[name].append(column)
        # Each column's parts are let go as it is joined, so the table is never held twice.
        return pd.DataFrame({name: _join(parts.pop(name)) for name in self.names}, copy=False)

    def locate(self, row: int) -> str:
        start = max(known for known in self._line_of_row if known <= row)
        skip = self._line_of_row[start] - 1
        with closing(read_blocks(self.path, self._encoding, _BLOCK_BYTES, skip)) as blocks:
            record = next(itertools.islice(self._untidy.split(blocks), row - start, None))
        return f"{self.name}, line {record.line}"

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        with self._naming_the_file():
            kinds = {name: self._kind(name) for name in names}
            numeric = {name for name in names if kinds[name] == "number" and name not in labels}
            for table in regroup(self._scan(names, numeric)):
                yield {
                    name: _floats(cells)
                    if name in numeric
                    else read_categories(cells, kinds[name], self._style, name in labels)
                    for name, cells in zip(names, table.columns, strict=True)
                }

    def _kind(self, name: str) -> Kind:
        """What a column holds. One that starts empty is read on until it shows."""
        position = self._position[name]
        kind = self._kinds[position]
        if kind is None:
            distinct = (table[0].combine_chunks().dictionary for table in self._scan([name], ()))
            kinds = (kind_of(map(str.strip, cells.to_pylist())) for cells in distinct)
            kind = self._kinds[position] = next(filter(None, kinds), None) or "number"
        return kind

    def _scan(self, names: Sequence[str], numeric: Collection[str]) -> Iterator[Any]:
        """Arrow tables, with floats for the ``numeric`` columns and cells for the others."""
        arrow, layout = require("pyarrow", "cli"), self._layout
        text = arrow.dictionary(arrow.int32(), arrow.string())
        positions = {name: self._position[name] for name in names}
        types = {str(j): arrow.float64() if n in numeric else text for n, j in positions.items()}
        tidy = TidyParser(layout.delimiter, self._style.decimal, len(layout.names), types)
        size = max(_BLOCK_BYTES, _COLUMN_BYTES * len(names))
        blocks = read_blocks(self.path, self._encoding, size, layout.skip)
        n_rows = 0
        with closing(blocks), closing(tidy.parse(blocks)) as parsed:
            for block, whole in parsed:
                self._line_of_row[n_rows] = block.first_line
                tables: Iterable[Any] = [whole]
                if whole is None or self._untidy.ends_with_total(block):
                    runs = self._untidy.parse(block, (b for b, _ in parsed), positions, numeric)
                    tables = (arrow.table(run, schema=arrow.schema(types)) for run in runs)
                for table in tables:
                    n_rows += len(table)
                    yield table
        if layout.n_rows not in (None, n_rows):
            raise ValueError(f"it declares {layout.n_rows} rows but has {n_rows}")


def _floats(column: Any) -> Floats:
    """Arrow's own conversion of several chunks is slow, for it looks for nulls in all."""
    return np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks])


def _join(parts: list[Column]) -> Any:
    if not all(isinstance(part, np.ndarray) for part in parts):
        return pd.concat(map(_as_series, parts), ignore_index=True).infer_objects()
    if not parts:
        return np.empty(0)
    numbers = np.concatenate(parts)
    # Text says nothing of types, so whole numbers are known by their values.
    is_whole = numbers.dtype == np.float64 and _are_whole(numbers[:100]) and _are_whole(numbers)
    return numbers.astype(np.int64) if is_whole else numbers


def _are_whole(numbers: Floats) -> bool:
    return bool(((np.abs(numbers) <= 2**53) & (numbers == np.rint(numbers))).all())


def _as_series(part: Column) -> Any:
    if isinstance(part, np.ndarray):
        return pd.Series(part)
    keys = part.categories
    if keys.inferred_type == "string":
        return pd.Series(keys.infer_objects().array.take(part.codes, allow_fill=True))
    return pd.Series(np.asarray(part))
