"""What all fitted formulas share: predicting the rows of a table or a file."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal._parameters import check_choice
from lineal._types import Floats, Input
from lineal.files.source import Source
from lineal.formulas.batches import (
    Batch,
    Roles,
    Unseen,
    encode,
    read_rows,
)
from lineal.formulas.design import Design
from lineal.formulas.sources import open_source
from lineal.inference.tables import Printable


@dataclass(eq=False, repr=False)
class FormulaResult(Printable):
    design: Design
    roles: Roles
    rows_used: int
    rows_dropped: int

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self.design.formula.text

    def predict(self, data: Input, unseen: Unseen = "raise", **file_options: Any) -> Floats:
        """Predict each row of a table or file, on the scale of the formula's left side.

        Args:
            data: It needs only the columns on the right. An incomplete row gets NaN.
            unseen: Whether a level that the fit never saw is an error, or counts as the baseline.
            file_options: As for `read_table`.
        """
        return self._join(self.predict_batches(data, unseen, **file_options))

    def predict_batches(
        self, data: Input, unseen: Unseen = "raise", **file_options: Any
    ) -> Iterator[Floats]:
        """The result of `predict` in consecutive parts, for a file of any length."""
        source = open_source(data, file_options)
        return self._by_row(source, unseen, lambda batch: self._predict(batch, source, unseen))

    def _predict(self, batch: Batch, source: Source, unseen: Unseen) -> Floats:
        raise NotImplementedError

    def _takes_sparse(self) -> bool:
        return False

    def _row_shape(self) -> tuple[int, ...]:
        n_targets = len(self.design.target_names)
        return () if n_targets == 1 else (n_targets,)

    def _join(self, parts: Iterator[Floats], extra: tuple[int, ...] = ()) -> Floats:
        return np.concatenate([np.empty((0, *self._row_shape(), *extra)), *parts])

    def _by_row(
        self,
        source: Source,
        unseen: Unseen,
        compute: Callable[[Batch], Floats],
        extra: tuple[int, ...] = (),
    ) -> Iterator[Floats]:
        check_choice("unseen", unseen, ("raise", "baseline"))
        design = self.design
        for rows in read_rows(source, design.formula, design.states, self.roles, to_predict=True):
            result = np.full((rows.size, *self._row_shape(), *extra), np.nan)
            batches = encode(rows, design, source, unseen, sparse=self._takes_sparse())
            for batch in batches if len(rows) else ():
                places = slice(None) if batch.rows.kept is None else batch.rows.kept
                result[places] = compute(batch).reshape(-1, *result.shape[1:])
            yield result

    def _notes(self) -> list[str]:
        count = self.rows_dropped
        rows = "1 incomplete row was" if count == 1 else f"{count:,} incomplete rows were"
        return [f"Formula: {self.formula}", *([f"{rows} left out."] if count else [])]
