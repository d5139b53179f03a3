"""Delimited text files.

The first lines show how a file is written. A library then reads it for as long as it is tidy, and
the rest is read row by row.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lineal._types import Floats
from lineal.files.arrow_parser import ArrowParser
from lineal.files.categories import encode, read_categories
from lineal.files.cells import Kind, NumberStyle, kind_of
from lineal.files.duckdb_parser import DuckdbParser
from lineal.files.engine import EngineError
from lineal.files.file import File
from lineal.files.layout import find_decimal, find_layout
from lineal.files.lines import is_compressed, read_lines
from lineal.files.records import Record, sample_records
from lineal.files.source import Column, Columns, count_rows
from lineal.files.spaeth import find_spaeth_layout
from lineal.files.tidy import UntidyError
from lineal.files.untidy import UntidyParser

# The sample ends when it has both this many lines and this many characters.
_SAMPLE_LINES = 20
_SAMPLE_CHARACTERS = 2**15

# Up to this many bytes, a file is read row by row before a library could have started.
_TINY_FILE = 2**12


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
        size = self.path.stat().st_size
        if not is_compressed(self.path):
            self.expected_rows = len(lines) * size // sum(map(len, lines))
        self._untidy = UntidyParser(self.name, layout, self._style, self._sample)
        findings = self.path, lines, layout, self._style, self._sample, self._untidy.is_total_line
        self._arrow, self._duckdb = ArrowParser(*findings), DuckdbParser(*findings)
        self._may_be_tidy = size > _TINY_FILE and encoding in ("utf-8", "utf-8-sig")

    def _sample_lines(self, skip: int) -> list[str]:
        lines, size = [], 0
        with self._naming_the_file(), closing(read_lines(self.path, self._encoding)) as source:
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
        self._prefers_duckdb = False
        for name in text:
            self._kinds[self._position[name]] = "text"
        # As floats, these whole numbers would be rounded.
        long = [
            name
            for name, j in self._position.items()
            if max(map(len, filter(str.isdecimal, self._sample[j])), default=0) > 15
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
        return f"{self.name}, line {next(self._records(row)).line}"

    def _records(self, start: int) -> Iterator[Record]:
        records = self._untidy.split(read_lines(self.path, self._encoding))
        return itertools.islice(records, start, None)

    def _read(self, names: Sequence[str], labels: Collection[str]) -> Iterator[Columns]:
        with self._naming_the_file():
            kinds = {name: self._kind(name) for name in names}
            numeric = {name for name in names if kinds[name] == "number" and name not in labels}
            for run in self._scan(names, numeric):
                yield {
                    name: cells
                    if name in numeric
                    else read_categories(cells, kinds[name], self._style, name in labels)
                    for name, cells in zip(names, run, strict=True)
                }

    def _kind(self, name: str) -> Kind:
        """What a column holds. One that starts empty is read on until it shows."""
        position = self._position[name]
        kind = self._kinds[position]
        if kind is None:
            distinct = (encode(cells).dictionary for (cells,) in self._scan([name], ()))
            kinds = (kind_of(list(map(str.strip, cells.to_pylist()))) for cells in distinct)
            kind = self._kinds[position] = next(filter(None, kinds), None) or "number"
        return kind

    def _scan(self, names: Sequence[str], numeric: Collection[str]) -> Iterator[list[Any]]:
        """Runs of rows, as floats for the ``numeric`` columns and as cells for the others."""
        positions, done = {name: self._position[name] for name in names}, 0
        parsers = (
            (self._duckdb, self._arrow) if self._prefers_duckdb else (self._arrow, self._duckdb)
        )
        tidy = next((parser for parser in parsers if parser.suits()), None)
        if self._may_be_tidy and tidy is not None:
            with suppress(UntidyError, EngineError):
                for run in tidy.parse(positions, numeric):
                    done += len(run[0])
                    yield run
                return
        yield from self._untidy.parse(self._records(done), positions, numeric)


def _join(parts: list[Column]) -> Any:
    if not all(isinstance(part, np.ndarray) for part in parts):
        return pd.concat(map(_as_series, parts), ignore_index=True).infer_objects()
    if not parts:
        return np.empty(0)
    numbers = np.concatenate(parts)
    # Text says nothing of types, so whole numbers are known by their values.
    is_whole = numbers.dtype == np.float64 and numbers[0].is_integer() and _are_whole(numbers)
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
