"""Opening a file of any kind, and `read_table`."""

import codecs
import errno
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from lineal._parameters import check_choice, check_count
from lineal._types import FilePath
from lineal.files.file import File
from lineal.files.parquet import ParquetFile
from lineal.files.text import TextFile


def open_file(
    path: FilePath,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip: int | None = None,
) -> File:
    """Check the options of `read_table`, and tell the kind of file from its first bytes."""
    delimiter = "\t" if delimiter == r"\t" else delimiter  # As a shell passes it.
    for name, mark in (("delimiter", delimiter), ("thousands", thousands)):
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n\0'):
            raise ValueError(f"{name} must be one character, and no quote, not {mark!r}")
    check_choice("decimal", decimal, (None, ".", ","))
    if decimal is not None and decimal == thousands:
        raise ValueError("decimal and thousands must differ")
    if skip is not None:
        skip = check_count("skip", skip, least=0)
    try:
        "".encode(encoding or "utf-8")
        encoding = codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise ValueError(f"encoding {encoding!r} is unknown; try 'cp1252' or 'utf-16'") from None

    if "://" in os.fspath(path):
        raise ValueError(f"only local files are read; download {path} first")
    path = Path(path).expanduser()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe, not a file that can be read twice")
    with path.open("rb") as file:
        start = file.read(4)
    if start in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or an archive; save the table as CSV or Parquet")
    if start == b"PAR1" and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        return ParquetFile(path)
    return TextFile(path, delimiter, decimal, thousands, encoding, skip)


def read_table(
    path: FilePath,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    skip: int | None = None,
    *,
    text: Collection[str] = (),
) -> Any:
    """Read a CSV, TSV, Parquet or Spaeth file into a pandas frame.

    A column that is mostly numbers must be all numbers: any other cell is an error that gives its
    line. Empty rows are skipped. A text file may be compressed with gzip, if it ends in ``.gz``.

    Args:
        path: A local file.
        delimiter: The character between cells; by default it is found. A space means any blanks.
        decimal: ``"."`` or ``","``; by default it is found.
        thousands: The mark between groups of digits. It is never guessed.
        encoding: Any that Python knows; by default UTF-8.
        skip: The number of lines above the header; by default the header is found.
        text: Columns to keep as text, though their cells look like numbers.
    """
    file = open_file(path, delimiter, decimal, thousands, encoding, skip)
    text = [text] if isinstance(text, str) else text
    file.require(text)
    return file.read_all(text)
