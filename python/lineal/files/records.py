"""The rows of a text file as lists of cells, with the numbers of their lines."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

# Without a quote or a blank, a line splits at its delimiters, which is quicker than csv.
_SPECIAL = frozenset('" \t\v\f\x1c\x1d\x1e\x1f')


class Record(NamedTuple):
    line: int  #: Where it starts, counted from 1.
    last_line: int
    cells: list[str]


def split_records(lines: Iterable[str], delimiter: str, first_line: int = 1) -> Iterator[Record]:
    """The rows that are not empty, with no spaces around cells. A space splits at any blanks."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    else:
        after_quote = re.compile(rf'" +(?={re.escape(delimiter)}|\r?$)')
        lines = (after_quote.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            following = first_line + reader.line_num
            if any(cells):
                yield Record(line, following - 1, cells)
            line = following
    except csv.Error as error:
        raise ValueError(
            f"line {line}: a quoted cell does not end as it should ({error})"
        ) from None


def sample_records(lines: list[str], delimiter: str, skip: int) -> list[Record]:
    """The rows of a file's first lines, which may end in the middle of a quoted cell."""
    lines = lines[skip:]
    text = "".join(lines)
    if delimiter != " " and text.isascii() and not any(m in text for m in _SPECIAL - {delimiter}):
        rows = (line.rstrip("\r\n").split(delimiter) for line in lines)
        return [Record(i, i, cells) for i, cells in enumerate(rows, skip + 1) if any(cells)]
    records: list[Record] = []
    with suppress(ValueError):
        records.extend(split_records(lines, delimiter, skip + 1))
    return records


def used_width(cells: list[str]) -> int:
    """The number of cells up to the last that holds something."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j]), 0)
