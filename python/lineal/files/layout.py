"""Working out how a delimited file is written, from its first lines."""

from collections import Counter
from dataclasses import dataclass

from lineal.files.cells import compose, is_grouped, is_missing, kind_of, looks_like_number
from lineal.files.records import sample_records, split_records, used_width

# Where two would do, the earlier wins: a comma is the likeliest to be part of a cell.
_DELIMITERS = "\t;|,"

# The header is looked for among this many rows, and the delimiter is judged on them.
_TOP_ROWS = 100


@dataclass(frozen=True, slots=True)
class Layout:
    """Where the rows are, and how they split into columns."""

    delimiter: str
    names: list[str]  #: One for each cell of a row; empty where the file gives none.
    skip: int  #: The number of lines above the first row of data.
    n_rows: int | None = None  #: If the file declares it.


def find_layout(lines: list[str], delimiter: str | None, skip: int | None) -> Layout:
    """With ``skip``, the header is the first row after that many lines."""
    first = skip or 0
    delimiter = delimiter or _find_delimiter(lines[first : first + _TOP_ROWS])
    records = sample_records(lines[: first + _TOP_ROWS], delimiter, first)
    if not records:
        next(split_records(lines[first:], delimiter, first + 1), None)  # It may have an error.
        raise ValueError("there is no header and there are no rows")
    rows = [record.cells for record in records]
    position = 0 if skip is not None else _find_header(rows)
    if position is None:
        start = next(record for record in records if not _is_comment(record.cells))
        return Layout(delimiter, [""] * len(start.cells), start.line - 1)

    cells = rows[position]
    names = [compose(" ".join(cell.splitlines())) for cell in cells]
    names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes it.
    # A separator at the end of the header alone adds no column.
    width = max(used_width(names), min(len(names), _usual_width(rows[position + 1 :] or rows)))
    return Layout(delimiter, names[:width], records[position].last_line)


def _usual_width(rows: list[list[str]]) -> int:
    """Judged on the later half, since a title can be as long as a short table."""
    return Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]


def _find_delimiter(lines: list[str]) -> str:
    def merit(delimiter: str) -> tuple[float, int] | None:
        """The share of cells that come out as numbers, then the count of rows of equal width."""
        rows = [record.cells for record in sample_records(lines, delimiter, 0)]
        if not rows or (width := _usual_width(rows)) == 1:
            return None
        alike = [row for row in rows if len(row) == width]
        cells = [cell for row in alike[len(alike) // 2 :] for cell in row[:50]]
        return sum(map(looks_like_number, cells)) / len(cells), len(alike)

    text = "".join(lines)
    marks = [mark for mark in _DELIMITERS if mark in text]
    if marks == [","] and " " not in text:
        return ","
    merits = {mark: found for mark in marks if (found := merit(mark))}
    if merits:
        # "1,5;a;b" splits into numbers at its comma too, but the header has no comma.
        most_alike = max(alike for _, alike in merits.values())
        return max(merits, key=lambda d: (merits[d][0] > 0, merits[d][1] == most_alike, merits[d]))
    return " " if (merit(" ") or (0,))[0] > 0 else ","


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith(("# ", "##")) or row[0] == "#"


def _find_header(rows: list[list[str]]) -> int | None:
    """The position of the row of names, below any title, or None if numbers come first."""
    width = _usual_width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row) == width]
    columns = list(zip(*body, strict=True))
    numeric = [j for j, cells in enumerate(columns) if kind_of(cells) == "number"]

    def has_numbers(row: list[str]) -> bool:
        found = sum(j < len(row) and looks_like_number(row[j]) for j in numeric)
        return 2 * found > len(numeric) and not _is_comment(row)

    def count_words(row: list[str]) -> int:
        return sum(not (is_missing(cell, "text") or looks_like_number(cell)) for cell in row)

    def merit(position: int) -> tuple[bool, int, bool]:
        row = rows[position]
        return used_width(row) <= width, count_words(row), not _is_comment(row)

    end = next((i for i, row in enumerate(rows) if has_numbers(row)), len(rows))
    best = max(range(end), key=merit, default=None)
    if best is not None and _is_comment(rows[best]) and end < len(rows):
        # A comment holds the names only if it has one for each column, as numpy.savetxt's does.
        best = best if len(rows[best]) == width else None
    if best is not None and (
        end == len(rows) or 2 * count_words(rows[best]) > sum(map(any, columns))
    ):
        return best
    # The names are mostly numbers, such as years, or else there are none.
    if count_words(rows[end]) and (best is None or count_words(rows[best]) <= 1):
        return end
    if best is not None and not all(map(_is_comment, rows[:end])):
        return best
    return end if rows[end] == list(map(str, range(width))) else None


def find_decimal(columns: list[tuple[str, ...]], delimiter: str) -> str:
    """The decimal mark of these columns of numbers. A cell such as ``2,239`` is no evidence."""

    def evidence(mark: str) -> int:
        return sum(
            cell.rfind(mark) == max(cell.rfind(","), cell.rfind(".")) >= 0
            and looks_like_number(cell)
            and not is_grouped(cell, mark)
            for cells in columns
            for cell in cells
        )

    commas = evidence(",") if any("," in "".join(cells) for cells in columns) else 0
    if not commas and delimiter != ";":
        return "."
    points = evidence(".")
    if not (commas or points):
        # Where semicolons are used, 1.250 beside 980 is likelier to be 1250 than 1.25.
        for cells in columns:
            dotted = next((cell for cell in cells if is_grouped(cell, ".")), None)
            if dotted and any(cell.isdecimal() for cell in cells):
                raise ValueError(
                    f"{dotted!r} could be a fraction or a count of thousands; "
                    "pass decimal='.' or thousands='.'"
                )
    return "," if commas > points else "."
