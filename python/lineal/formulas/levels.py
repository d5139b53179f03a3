"""The levels of a category.

A level is known by its text, so that 2 in one table, 2.0 in another and "2" in a file are one.
"""

import datetime
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from itertools import count, islice
from typing import Any

import numpy as np
import pandas as pd

from lineal._types import Numbers
from lineal.files.cells import kind_of
from lineal.files.source import Column


def level_text(value: object) -> str:
    if isinstance(value, float | np.floating) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def level_texts(values: Iterable[object]) -> list[str]:
    return [str(value) if type(value) in (str, int) else level_text(value) for value in values]


def _used(column: Column) -> Numbers:
    """Which categories occur in a column with none missing."""
    used = np.zeros(len(column.categories), dtype=bool)
    used[column.codes] = True
    return used


def describe_text(column: Column) -> str:
    """Such as ``text such as 'n.d.'``, showing a cell that is no number if there is one."""
    values = column.categories[_used(column)].tolist()
    if not isinstance(values[0], str) and not pd.api.types.is_number(values[0]):
        return f"values of type {type(values[0]).__name__}"
    texts = level_texts(values)
    if not any(isinstance(value, str) for value in values):
        return f"categories such as {texts[0]}"
    odd = pd.isna(pd.to_numeric(texts, errors="coerce"))
    return f"text such as {texts[odd.argmax()]!r}"


def is_plainly_categorical(column: Column) -> bool:
    """Whether making dummies is surely meant. It is not for dates, or for numbers with a typo."""
    if column.ordered:
        return True
    values = column.categories[:1000].tolist()
    if isinstance(values[0], datetime.date | datetime.timedelta):
        return False
    return kind_of([text.strip() for text in level_texts(values)]) != "number"


def find_look_alikes(texts: list[str]) -> tuple[str, str] | None:
    """Two levels that differ only in letter case, width, spacing or a closing full stop."""
    seen: dict[str, str] = {}
    for text in texts:
        key = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        if seen.setdefault(key, text) != text:
            return seen[key], text
    return None


def sort_levels(texts: list[str], column: Column) -> list[str]:
    """In the order that the column declares; else by value if all are numbers; else as text."""
    if column.ordered:
        rank = {text: k for k, text in enumerate(level_texts(column.categories.tolist()))}
        return sorted(texts, key=lambda text: rank.get(text, len(rank)))
    if not any(isinstance(value, str) for value in column.categories.tolist()):
        with suppress(ValueError):
            return sorted(texts, key=lambda text: (float(text), text))
    return sorted(texts)


class Levels:
    """Numbers the levels of a column, by their positions in ``texts``."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = list(texts)
        self._index: dict[str, int] = {}
        # The parts of a batch share their categories, and there may be a great many of those.
        self._last: tuple[Any, Numbers] = (None, np.empty(0))

    def __len__(self) -> int:
        return len(self.texts)

    def _code_of(self) -> dict[str, int]:
        """Made only when it is needed, which for a table of one batch is never."""
        done = len(self._index)
        self._index.update(zip(self.texts[done:], count(done)))
        return self._index

    def extend(self, column: Column) -> bool:
        """Add the levels that occur in a column, and say whether any is new."""
        before, used = len(self), _used(column)
        found = column.categories if used.all() else column.categories[used]
        if not before and found.inferred_type in ("integer", "string"):
            self.texts = list(map(str, found.tolist()))  # Each has a text of its own.
            codes: Any = np.arange(len(self))
        else:
            code_of = self._code_of()
            codes = [code_of.setdefault(text, len(code_of)) for text in level_texts(found.tolist())]
            self.texts += islice(code_of, before, None)
        self._last = (found, self._as_array(codes))
        return len(self) > before

    def codes(self, column: Column) -> Numbers:
        """The code of each row, or -1 where its level is unknown."""
        categories, codes = self._last
        if column.categories is not categories:
            code_of, texts = self._code_of(), level_texts(column.categories.tolist())
            codes = self._as_array([code_of.get(text, -1) for text in texts])
            self._last = (column.categories, codes)
        return codes.take(np.asarray(column.codes))

    def _as_array(self, codes: Any) -> Numbers:
        return np.array(codes, dtype=np.min_scalar_type(-len(self) - 1))
