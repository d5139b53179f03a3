"""DuckDB's parser, which streams the chosen columns of long files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from lineal.files import engine
from lineal.files.lines import LONGEST_LINE, is_compressed
from lineal.files.survey import Survey
from lineal.files.tidy import TidyParser, UntidyError


class DuckdbParser(TidyParser):
    def suits(self) -> bool:
        # It miscounts the lines to skip if their endings differ or a quoted cell runs across them.
        return (
            super().suits()
            and len(self._endings) == 1
            and not any(line.count('"') % 2 for line in self.lines[: self.layout.skip])
        )

    @cached_property
    def _endings(self) -> set[str]:
        return {line[len(line.rstrip("\r\n")) :] for line in self.lines} - {""}

    @cached_property
    def _survey(self) -> Survey:
        return Survey(self.path, self._first_row_offset(), *self._endings)

    def parse(self, positions: Mapping[str, int], numeric: Collection[str]) -> Iterator[list[Any]]:
        if self.is_total_line(self._survey.last_line):
            raise UntidyError
        # Columns go by position, so that no name is ever part of a query.
        numbers = [j for name, j in positions.items() if name in numeric]
        texts = [j for name, j in positions.items() if name not in numeric]
        values = {j: f"c{j}" for j in positions.values()}

        # An empty row must be told from one whose chosen cells are missing. Nearly always, one of
        # these cells or the first holds something; if not, the whole row has to be looked at.
        empty = [f"c{j} IS NULL" for j in numbers]
        empty += [f"coalesce(trim(c{j}), '') = ''" for j in sorted({*texts, 0} - {*numbers})]
        doubts = [" AND ".join(empty)]
        # DuckDB misses a quote that follows several spaces.
        doubts += [f"""(c{j} LIKE ' %' AND ltrim(c{j}) LIKE '"%')""" for j in texts]
        # It also takes 1_0 and +-1 for numbers, so where they may occur, the text is seen first.
        if self._survey.has_odd_marks:
            for j in numbers:
                doubts += [f"contains(c{j}, '{mark}')" for mark in ("_", "+-")]
                if self.style.decimal == ",":
                    doubts.append(f"contains(c{j}, '.')")
                    values[j] = f"replace(c{j}, ',', '.')"
                values[j] += "::DOUBLE"

        selected = [*values.values(), " OR ".join(doubts)]
        n_rows = 0
        for *arrays, doubtful in engine.stream(self.path, selected, self._table(numbers, texts)):
            if doubtful.true_count:
                raise UntidyError
            n_rows += len(doubtful)
            yield [
                array.to_numpy(zero_copy_only=False) if name in numeric else array
                for name, array in zip(positions, arrays, strict=True)
            ]
        # On one thread, it ends without a word at a quote that is never closed.
        if n_rows != self._survey.n_rows or self._survey.ends_in_quotes:
            raise UntidyError

    def _table(self, numbers: Sequence[int], texts: Sequence[int]) -> str:
        layout, (ending,) = self.layout, self._endings
        types = {f"c{j}": "VARCHAR" for j in range(len(layout.names))}
        if not self._survey.has_odd_marks:
            types |= {f"c{j}": "DOUBLE" for j in numbers}
        blanks = self._missing_numbers(numbers)
        # Its threads guess where rows start. Empty lines and quoted line breaks mislead them.
        return f"""read_csv({engine.quote_path(self.path)}, columns = {types},
            parallel = {self._survey.n_rows == self._survey.n_lines},
            auto_detect = false, hive_partitioning = false, header = false,
            compression = '{"gzip" if is_compressed(self.path) else "none"}',
            skip = {layout.skip}, new_line = {ending!r}, max_line_size = {LONGEST_LINE // 8},
            delim = {engine.quote_text(layout.delimiter)}, quote = '"', escape = '"',
            decimal_separator = '{self.style.decimal}',
            nullstr = [{", ".join(map(engine.quote_text, blanks))}]
            {f", force_not_null = {[f'c{j}' for j in texts]}" if texts else ""})"""
