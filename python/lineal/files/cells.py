"""What the text of one cell means."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "flag", "text"]

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
# Among text, these could be the names of categories.
_MISSING_NUMBER = MISSING | {"none", "n.a.", ".", "-", "--", "–", "\N{EM DASH}", "?"}
_FLAGS = {"true": True, "false": False}

_SIGN = r"[-+−]?"
_CURRENCY = r"[$€£¥₹]?"
_MARKS = r"[.,'\N{RIGHT SINGLE QUOTATION MARK}\s]"
_NUMBER_IN_ANY_STYLE = re.compile(
    rf"['(]?{_SIGN}{_CURRENCY}\s?{_SIGN}(\d+({_MARKS}\d\d\d?(?={_MARKS}|\D|$))*([.,]\d*)?|[.,]\d+)"
    rf"([eE]{_SIGN}\d+)?\s?[-%]?{_CURRENCY}\)?"
)
_PLAIN_NUMBER = re.compile(r"-?[0-9]++\.?[0-9]*+")  # The usual case, found much sooner.
_PLAIN_NUMBERS = re.compile(rf"(?:{_PLAIN_NUMBER.pattern}\0)*")
_DOTTED_DATE = re.compile(r"\d+\.\d\d?\.\d+")
# The minus sign, and the full-width signs and digits of East Asian text.
_TO_ASCII = {0x2212: "-"} | {code: chr(code - 0xFEE0) for code in range(0xFF0B, 0xFF1A)}
_TOTAL = re.compile(r"(grand |overall )?(total|sum)s?:?", re.IGNORECASE)
_WHOLE = re.compile(r"[-+]?\d{1,30}")


def is_missing(cell: str, kind: Kind = "number") -> bool:
    return cell.lower() in (_MISSING_NUMBER if kind == "number" else MISSING)


def looks_like_number(cell: str) -> bool:
    """Whether a person would call it a number, as they would ``2,239``, ``$5`` and ``12 %``."""
    return _PLAIN_NUMBER.fullmatch(cell) is not None or (
        len(cell) < 400
        and _NUMBER_IN_ANY_STYLE.fullmatch(cell if cell.isascii() else cell.translate(_TO_ASCII))
        is not None
        and not _DOTTED_DATE.fullmatch(cell)
    )


def are_plain_numbers(cells: Sequence[str]) -> bool:
    """Whether there are some, and all are written like ``-1.5``. No cell holds a NUL."""
    return _PLAIN_NUMBERS.fullmatch("\0".join(cells) + "\0") is not None


def is_total(cell: str) -> bool:
    return _TOTAL.fullmatch(cell) is not None


def compose(text: str) -> str:
    """One spelling for each accented letter, of the two that Unicode has."""
    return unicodedata.normalize("NFC", text)


def kind_of(cells: Sequence[str]) -> Kind | None:
    """What a column of these cells holds, or None if all are missing."""
    if are_plain_numbers(cells):
        return "number"
    distinct = [cell for cell in set(cells) if not is_missing(cell)]
    if not distinct:
        return None
    if all(cell.lower() in _FLAGS for cell in distinct):
        return "flag"
    return "number" if 2 * sum(map(looks_like_number, distinct)) >= len(distinct) else "text"


def is_grouped(cell: str, mark: str) -> bool:
    """Whether ``mark`` stands where a thousands separator would, as in ``2,239``."""
    mark = r"\s" if mark.isspace() else re.escape(mark)
    grouped = rf"{_SIGN}[1-9]\d{{0,2}}({mark}\d\d\d?)*{mark}\d\d\d((?!{mark})[.,]\d*)?"
    return re.fullmatch(grouped, cell) is not None


@dataclass(frozen=True, slots=True)
class NumberStyle:
    """How a file writes its numbers."""

    decimal: str = "."
    thousands: str | None = None

    def read(self, cell: str) -> float:
        """The number in a cell, or NaN if it is missing. Raises ``ValueError`` for other text."""
        if is_missing(cell):
            return math.nan
        cell = cell.translate(_TO_ASCII)
        if self.thousands and is_grouped(cell, self.thousands):
            cell = "".join(cell.split(None if self.thousands.isspace() else self.thousands))
        if "_" in cell or (self.decimal != "." and "." in cell):  # Python would take 1_0 for 10.
            raise ValueError(cell)
        return float(cell.replace(self.decimal, "."))

    def read_label(self, cell: str, kind: Kind) -> str | float | None:
        """What a cell stands for as a category, or None if it is missing."""
        if is_missing(cell, kind):
            return None
        if kind == "flag":
            return _FLAGS.get(cell.lower(), cell)
        if kind == "text":
            return compose(cell)
        try:
            # Identifiers can have more digits than a float keeps.
            return int(cell) if _WHOLE.fullmatch(cell) else self.read(cell)
        except ValueError:
            return compose(cell)

    def advise(self, cell: str) -> str:
        """What to do about a cell that `read` refused."""
        if not looks_like_number(cell):
            return "correct it or leave it empty"
        marks = {mark for mark in cell if re.fullmatch(_MARKS, mark)}
        other = "." if self.decimal == "," else ","
        fixes = [f"thousands={mark!r}" for mark in sorted(marks) if is_grouped(cell, mark)]
        if cell.count(other) == 1 and cell.rfind(other) > cell.rfind(self.decimal):
            fixes.append(f"decimal={other!r}")
        if not fixes:
            return "save the column as plain numbers, without units or signs such as $ and %"
        return f"correct it, or pass {' or '.join(fixes)} if the whole file is written that way"
