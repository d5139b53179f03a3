"""The layout of Burkardt's files of Spaeth's data.

Comments start with ``#``. Then come a count of columns, a count of rows, one name per line, and
rows of cells with blanks between them.
"""

import re

from lineal.files.cells import compose, looks_like_number
from lineal.files.layout import Layout


def _count(text: str, unit: str) -> int | None:
    found = re.fullmatch(rf"([0-9]{{1,18}})(\s+{unit}s?\b.*)?", text, re.IGNORECASE)
    return int(found[1]) if found else None


def find_spaeth_layout(lines: list[str]) -> Layout | None:
    """The layout of a file that starts with these lines, or None if it is of another kind."""
    stripped = enumerate(map(str.strip, lines), start=1)
    content = [(number, text) for number, text in stripped if text and text[0] != "#"]
    if len(content) < 3:
        return None
    n_columns, n_rows = _count(content[0][1], "column"), _count(content[1][1], "row")
    if n_columns is None or n_rows is None:
        return None
    if content[0][1].isdecimal() and looks_like_number(content[2][1]):
        return None  # One column of numbers.

    names = content[2 : 2 + n_columns]
    found = next(
        (j for j, (_, text) in enumerate(names) if all(map(looks_like_number, text.split()))),
        len(names),
    )
    if found < n_columns or n_columns == 0:
        raise ValueError(
            f"line {content[0][0]} declares {n_columns} columns, but {found} names follow"
        )
    return Layout(" ", [compose(text) for _, text in names], names[-1][0], n_rows)
