"""Arrow's parser, which starts at once and so suits short files and whole tables."""

import codecs
import functools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any, BinaryIO

from lineal import _core
from lineal._optional import require
from lineal.files.lines import LONGEST_LINE, is_compressed, last_worded_line, open_text_file
from lineal.files.tidy import TidyParser, UntidyError

_RUN_BYTES = 2**23

# Each thread takes a piece of a run, of between these sizes.
_LEAST_PIECE, _LARGEST_PIECE = 2**16, 2**20

_MOST_LINES_IN_CELL = 1000


class ArrowParser(TidyParser):
    def suits(self) -> bool:
        # A run ends at a line feed.
        delimiter = self.layout.delimiter
        return super().suits() and delimiter.isascii() and self.lines[0].endswith("\n")

    def parse(self, positions: Mapping[str, int], numeric: Collection[str]) -> Iterator[list[Any]]:
        arrow, csv = require("pyarrow", "cli"), require("pyarrow.csv", "cli")
        numbers = [j for name, j in positions.items() if name in numeric]
        # The first column helps to tell an empty row from one whose chosen cells are missing.
        types = dict.fromkeys(map(str, [*positions.values(), 0]), arrow.string())
        types |= dict.fromkeys(map(str, numbers), arrow.float64())
        converting = csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=self._missing_numbers(numbers),
            decimal_point=self.style.decimal,
        )
        names = list(map(str, range(len(self.layout.names))))
        threads = _core.default_thread_count()
        for run, has_quotes in self._runs():
            piece = self._piece_size(run, threads, has_quotes)
            reading = csv.ReadOptions(
                use_threads=threads > 1 and len(run) > piece, block_size=piece, column_names=names
            )
            splitting = csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=has_quotes and '"',
                newlines_in_values=has_quotes,
            )
            try:
                table = csv.read_csv(arrow.BufferReader(run), reading, splitting, converting)
            except arrow.ArrowInvalid:
                raise UntidyError from None
            columns = table.columns
            if _may_have_empty_row(columns):
                raise UntidyError
            if table.num_rows:
                yield [
                    column.to_numpy() if name in numeric else column.combine_chunks()
                    for name, column in zip(positions, columns, strict=False)
                ]

    def _piece_size(self, run: bytearray, threads: int, has_quotes: bool) -> int:
        """A piece must hold a whole row, and the last should not be a sliver."""
        line = len(self.lines[-1])
        even = min(len(run) // threads + 2 * line, _LARGEST_PIECE)
        piece = max(even, _LEAST_PIECE + 16 * line)
        # Arrow drops the line feed of a CR LF that is cut in two, even inside a cell.
        while has_quotes and b"\r" in run[piece - 1 :: piece]:
            piece += 1
        return piece

    def _runs(self) -> Iterator[tuple[bytearray, bool]]:
        """Whole rows that hold nothing for Arrow to misread, and whether they have quotes."""
        size = _RUN_BYTES if is_compressed(self.path) else min(self.path.stat().st_size, _RUN_BYTES)
        with open_text_file(self.path, "rb") as file:
            file.seek(self._first_row_offset())
            while count := file.readinto(run := bytearray(size)):
                del run[count:]
                run += _finish_line(file)
                if has_quotes := b'"' in run:
                    self._finish_quotes(run, file)
                if b"\0" in run or self.is_total_line(last_worded_line(run, b"\n")):
                    raise UntidyError
                if not run.isascii():
                    run.decode()  # Arrow checks only the chosen columns.
                    if run.startswith(codecs.BOM_UTF8):  # It would drop this one.
                        raise UntidyError
                yield run, has_quotes

    def _finish_quotes(self, run: bytearray, file: BinaryIO) -> None:
        """Read on to the end of a quoted cell. Arrow would put up with one that ends badly."""
        edges = re.escape(self.layout.delimiter) + r"\r\n"
        quoted_cell = rf'(?<![^{edges}])"[^"]*+(?:""[^"]*+)*"(?![^{edges}])'
        inch_mark = rf'(?<=[^{edges} "])"'
        # Each repeat takes memory until the match ends, so they are counted.
        sound = re.compile(rf'(?:[^"]++|{quoted_cell}|{inch_mark}){{1,4096}}'.encode())
        end = 0
        for _ in range(_MOST_LINES_IN_CELL):
            while found := sound.match(run, end):
                end = found.end()
            if end == len(run):
                return
            if len(run) - end > _LARGEST_PIECE or not (line := _finish_line(file)):
                break
            run += line
        raise UntidyError


def _finish_line(file: BinaryIO) -> bytes:
    line = file.readline(LONGEST_LINE)
    if len(line) == LONGEST_LINE:
        raise UntidyError
    return line


def _may_have_empty_row(columns: list[Any]) -> bool:
    """Whether these columns are all blank in some row."""
    if any(column.null_count == 0 and column.type == "double" for column in columns):
        return False
    compute = require("pyarrow.compute", "cli")
    blanks = (
        column.is_null()
        if column.type == "double"
        else compute.equal(compute.utf8_trim_whitespace(column), "")
        for column in columns
    )
    return bool(compute.any(functools.reduce(compute.and_, blanks)).as_py())
