"""DuckDB's parser, for the rows that it reads just as the row-by-row parser would."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from lineal.files import engine
from lineal.files.cells import NumberStyle, is_missing
from lineal.files.layout import Layout
from lineal.files.lines import LONGEST_LINE, is_compressed
from lineal.files.survey import Survey


class TidyParser:
    """Parses one UTF-8 file, in parallel and straight into float64.

    Args:
        lines: The file's first lines.
        sample: The first cells of each column.
    """

    def __init__(
        self,
        path: Path,
        lines: Sequence[str],
        layout: Layout,
        style: NumberStyle,
        sample: Sequence[Sequence[str]],
    ) -> None:
        self._path, self._layout, self._style, self._sample = path, layout, style, sample
        self._heading = lines[: layout.skip]
        self._endings = {line[len(line.rstrip("\r\n")) :] for line in lines} - {""}

    def suits(self) -> bool:
        """Whether the first lines leave DuckDB a chance."""
        # It ignores where thousands marks stand, and miscounts the lines to skip if their endings
        # differ or a quoted cell runs across them.
        return (
            self._layout.delimiter != " "
            and self._style.thousands is None
            and len(self._endings) == 1
            and not any(line.count('"') % 2 for line in self._heading)
        )

    @cached_property
    def survey(self) -> Survey:
        return Survey(self._path, len("".join(self._heading).encode()), *self._endings)

    def parse(self, positions: Mapping[str, int], numeric: Collection[str]) -> Iterator[list[Any]]:
        """Runs of rows, as floats for the ``numeric`` columns and as Arrow's text for the others.

        Raises `engine.EngineError` in place of the first run that is untidy, or of the end.
        """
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
        if self.survey.has_odd_marks:
            for j in numbers:
                doubts += [f"contains(c{j}, '{mark}')" for mark in ("_", "+-")]
                if self._style.decimal == ",":
                    doubts.append(f"contains(c{j}, '.')")
                    values[j] = f"replace(c{j}, ',', '.')"
                values[j] += "::DOUBLE"

        selected = [*values.values(), " OR ".join(doubts)]
        n_rows = 0
        for *arrays, doubtful in engine.stream(self._path, selected, self._table(numbers, texts)):
            if doubtful.true_count:
                raise engine.EngineError
            n_rows += len(doubtful)
            yield [
                array.to_numpy(zero_copy_only=False) if name in numeric else array
                for name, array in zip(positions, arrays, strict=True)
            ]
        # On one thread, it ends without a word at a quote that is never closed.
        if n_rows != self.survey.n_rows or self.survey.ends_in_quotes:
            raise engine.EngineError

    def _table(self, numbers: Sequence[int], texts: Sequence[int]) -> str:
        layout, (ending,) = self._layout, self._endings
        types = {f"c{j}": "VARCHAR" for j in range(len(layout.names))}
        if not self.survey.has_odd_marks:
            types |= {f"c{j}": "DOUBLE" for j in numbers}
        cells = {cell for j in numbers for cell in self._sample[j] if not cell[-1:].isdigit()}
        blanks = sorted({"", *filter(is_missing, cells)})
        # Its threads guess where rows start. Empty lines and quoted line breaks mislead them.
        return f"""read_csv({engine.quote_path(self._path)}, columns = {types},
            parallel = {self.survey.n_rows == self.survey.n_lines},
            auto_detect = false, hive_partitioning = false, header = false,
            compression = '{"gzip" if is_compressed(self._path) else "none"}',
            skip = {layout.skip}, new_line = {ending!r}, max_line_size = {LONGEST_LINE // 8},
            delim = {engine.quote_text(layout.delimiter)}, quote = '"', escape = '"',
            decimal_separator = '{self._style.decimal}',
            nullstr = [{", ".join(map(engine.quote_text, blanks))}]
            {f", force_not_null = {[f'c{j}' for j in texts]}" if texts else ""})"""
