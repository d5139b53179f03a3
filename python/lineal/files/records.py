"""The rows of a text file as lists of cells, with the numbers of their lines."""

import csv
import gzip
import re
import zlib
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

LONGEST_LINE = 2**24


class Record(NamedTuple):
    line: int  #: Where it starts, counted from 1.
    last_line: int
    cells: list[str]


def read_lines(path: Path, encoding: str) -> Generator[str]:
    """Each line, with its ending as it is."""
    opener = gzip.open if path.suffix == ".gz" else open
    advice = "pass its encoding, such as encoding='cp1252' (Windows) or encoding='utf-16'"
    try:
        with opener(path, "rt", encoding=encoding, newline="") as file:
            while line := file.readline(LONGEST_LINE):
                if "\0" in line:
                    raise UnicodeError
                if len(line) == LONGEST_LINE:
                    raise ValueError(f"there is a line of over {LONGEST_LINE:,} characters")
                yield line
    except UnicodeError:
        name = encoding.removesuffix("-sig")
        raise ValueError(f"this is not {name} text; {advice}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(f"this is not a whole gzip file: {error}") from None


def last_line(path: Path) -> str:
    """The last line of a UTF-8 file that holds a letter or a digit, if that is near its end."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 2**16, 0))
        lines = file.read().decode(errors="replace").splitlines()
    return next((line for line in reversed(lines) if any(map(str.isalnum, line))), "")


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


def used_width(cells: list[str]) -> int:
    """The number of cells up to the last that holds something."""
    return next((j + 1 for j in reversed(range(len(cells))) if cells[j]), 0)
