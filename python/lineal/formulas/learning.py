"""Learning a design from all the rows, in as few passes as they allow."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import pandas as pd

from lineal.files.frames import categorize
from lineal.formulas.design import MOST_TERM_COLUMNS, Design, column_names
from lineal.formulas.levels import (
    Levels,
    describe_text,
    find_look_alikes,
    is_plainly_categorical,
    level_texts,
    sort_levels,
)
from lineal.formulas.parsing import Formula
from lineal.formulas.products import plan_products
from lineal.formulas.rows import RowReader, Rows

Result = TypeVar("Result")


class _MoreLevels(Exception):
    """The first batch did not show every level."""


class Passes:
    """The complete rows, for any number of passes.

    The first batch nearly always shows every level, so work starts at once with its levels. If a
    later batch shows another, the rest is read for levels alone, and the work starts again.

    Args:
        every_level: Whether categories keep all their levels, unless they name their contrasts.
        spanned: Whether the model has a constant, in an intercept or in fixed effects.

    Attributes:
        design: What the rows so far have shown.
    """

    design: Design

    def __init__(
        self, reader: RowReader, formula: Formula, every_level: bool, spanned: bool
    ) -> None:
        self._reader, self._formula = reader, formula
        self._every_level, self._spanned = every_level, spanned
        self._levels: dict[str, Levels] = {}
        self._examples: dict[str, Any] = {}
        self._numeric: dict[str, list[str]] = {}
        self._is_final = False
        self._n_read = self._n_complete = 0
        self._only_batch: list[Rows] = []

    def run(self, work: Callable[[], Result]) -> Result:
        """Do work that iterates over this object."""
        self._reader.learn()
        try:
            return work()
        except _MoreLevels:
            pass  # Leaving the handler frees what the first attempt holds.
        return work()

    def counts(self) -> tuple[int, int]:
        """How many rows the last pass found complete, and how many not."""
        return self._n_complete, self._n_read - self._n_complete

    def __iter__(self) -> Iterator[Rows]:
        batches = self._count(self._only_batch or self._reader)
        if self._is_final:
            yield from batches
            return
        for number, rows in enumerate(batches):
            if self._observe(rows) if number else not self._can_start_with(rows):
                for later in batches:
                    self._observe(later)
                self.design, self._is_final = self._settle(), True
                raise _MoreLevels
            yield rows
        self._is_final = True

    def _count(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        self._n_read = self._n_complete = 0
        rows = None
        for rows in batches:
            self._n_read += rows.size
            self._n_complete += len(rows)
            if len(rows):
                yield rows
        if rows is None or not self._n_complete:
            raise self._reader.no_rows()
        if rows.start == 0:
            self._only_batch = [rows]

    def _can_start_with(self, rows: Rows) -> bool:
        for name in self._formula.factors:
            values = rows.values[name]
            if isinstance(values, pd.Categorical) and name not in self._formula.targets:
                self._levels[name] = Levels()
            else:
                self._numeric[name] = column_names(name, values)
        self._observe(rows)
        try:
            self.design = self._settle()
        except ValueError:
            return False  # More levels may mend it, as when the baseline comes late.
        return bool(self.design.feature_names) or not self._levels

    def _observe(self, rows: Rows) -> bool:
        """Note the levels of a batch, and say whether any is new."""
        grown = False
        for name, levels in self._levels.items():
            column = categorize(rows.values[name])
            if not (self._formula.factors[name].is_category or is_plainly_categorical(column)):
                raise ValueError(
                    f"{name!r} holds {describe_text(column)}, and does not look like a category; "
                    f"convert it to numbers, or write C({name}) if it is one"
                )
            # Past the limit the design is refused, so more need not be kept.
            if len(levels) <= MOST_TERM_COLUMNS and levels.extend(column):
                grown, self._examples[name] = True, column[:0]
        return grown

    def _settle(self) -> Design:
        factors = self._formula.factors
        levels = {
            name: sort_levels(found.texts, self._examples[name])
            if (listed := factors[name].levels) is None
            else list(dict.fromkeys(level_texts(listed)))
            for name, found in self._levels.items()
        }
        source = self._reader.source
        for name in levels if source.is_text else ():
            if not factors[name].is_category and (pair := find_look_alikes(levels[name])):
                raise ValueError(
                    f"{source.name}, column {name!r}: {pair[0]!r} and {pair[1]!r} look like one "
                    f"level; spell them alike, or write C({name}) to keep them apart"
                )
        with_baseline = [n for n in levels if not self._every_level or factors[n].contrasts]
        products = plan_products(self._formula.terms, with_baseline, self._spanned)
        states = self._reader.states
        return Design(self._formula, states, levels, with_baseline, products, self._numeric)
