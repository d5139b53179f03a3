"""What `fit_formula` returns with ``by``."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from lineal._types import Floats
from lineal.files.source import Source
from lineal.formulas.batches import (
    Batch,
    Unseen,
    refuse_level,
)
from lineal.formulas.levels import Levels, level_texts
from lineal.formulas.results import FormulaResult
from lineal.groups.fits import GroupFits
from lineal.inference.tables import Page, Printable


@dataclass(eq=False, repr=False)
class GroupSummary(Printable):
    """What a `GroupedFormulaFit` prints, but with every group and its standard errors."""

    fits: GroupFits
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {"groups": self.fits.to_dict(), "notes": self.notes}

    def _pages(self) -> list[Page]:
        table = self.fits._table(slice(None), errors=True)
        return [replace(page, table=table, notes=self.notes) for page in self.fits._pages()]


@dataclass(eq=False, repr=False)
class GroupedFormulaFit(FormulaResult):
    """A formula fitted to each group. It also has every attribute of its ``fits``.

    Attributes:
        fits: The `GroupFits`: ``keys``, ``coef``, ``intercept``, ``to_frame()`` and so on.
        rows_used: The number of complete rows.
        rows_dropped: The number of the others.
    """

    fits: GroupFits

    def __post_init__(self) -> None:
        # Like levels, groups are matched by their text, whatever type each table gives them.
        columns = self.fits.keys.reshape(len(self.fits), len(self.roles.by)).T
        self._keys = [pd.unique(column) for column in columns]
        self._numberings = [Levels(level_texts(pd.Index(keys).tolist())) for keys in self._keys]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "fits":
            raise AttributeError(name)
        return getattr(self.fits, name)

    def summary(self) -> GroupSummary:
        """A table of every group, with classical standard errors."""
        return GroupSummary(self.fits, self._notes())

    def _predict(self, batch: Batch, source: Source, unseen: Unseen) -> Floats:
        groups = []
        for name, keys, numbering in zip(self.roles.by, self._keys, self._numberings, strict=True):
            codes = numbering.codes(batch.grouping(name))
            if codes.min() < 0:
                raise refuse_level(batch.rows, ("grouping", name), name, codes, source, None)
            groups.append(keys[codes])
        return self.fits.predict(batch.x, tuple(groups))

    def _pages(self) -> list[Page]:
        return [replace(page, notes=[*page.notes, *self._notes()]) for page in self.fits._pages()]
