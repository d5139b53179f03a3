"""What the libraries' parsers share. They take only the rows that they read just as the row-by-row
parser would."""

import codecs
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lineal.files.cells import NumberStyle, are_plain_numbers, is_missing
from lineal.files.layout import Layout
from lineal.files.lines import open_text_file


class UntidyError(ValueError):
    """The rest of the file must be read row by row."""


@dataclass
class TidyParser:
    """Parses one UTF-8 file, in parallel and straight into float64.

    Attributes:
        lines: The file's first lines.
        sample: The first cells of each column.
        is_total_line: Whether a line would be a row of totals, if it came last.
    """

    path: Path
    lines: Sequence[str]
    layout: Layout
    style: NumberStyle
    sample: Sequence[Sequence[str]]
    is_total_line: Callable[[str], bool]

    def suits(self) -> bool:
        """Whether the first lines leave this parser a chance."""
        # Neither library checks where thousands marks stand.
        return self.layout.delimiter != " " and self.style.thousands is None

    def parse(self, positions: Mapping[str, int], numeric: Collection[str]) -> Iterator[list[Any]]:
        """Runs of rows, as floats for the ``numeric`` columns and as Arrow's text for the others.

        Raises `UntidyError` in place of the first run that is untidy, or of the end.
        """
        raise NotImplementedError

    def _first_row_offset(self) -> int:
        with open_text_file(self.path, "rb") as file:
            mark = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
        return mark + len("".join(self.lines[: self.layout.skip]).encode())

    def _missing_numbers(self, columns: Iterable[int]) -> list[str]:
        """How the first rows of these columns spell a missing value."""
        odd = (self.sample[j] for j in columns if not are_plain_numbers(self.sample[j]))
        return sorted({"", *filter(is_missing, set().union(*odd))})
