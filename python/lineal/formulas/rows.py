"""Evaluating a formula's operands on each batch, and leaving out incomplete rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from lineal._types import Numbers
from lineal.files.frames import categorize, numbers_if_possible
from lineal.files.source import Columns, Source, count_rows
from lineal.formulas.expressions import Factor, Node, as_floats
from lineal.formulas.transforms import State

Missing = Literal["raise", "drop"]


@dataclass(slots=True)
class Rows:
    """The complete rows of a batch.

    Attributes:
        values: For each operand, numbers, categories, or a dictionary of columns of numbers.
        start: How many rows of the source come before the batch.
        size: How many rows the batch had.
        kept: The positions in the batch of the rows that are left, or None for all.
    """

    values: dict[Any, Any]
    start: int
    size: int
    kept: Numbers | None = None

    def __len__(self) -> int:
        return self.size if self.kept is None else len(self.kept)

    def source_row(self, position: int) -> int:
        return self.start + int(position if self.kept is None else self.kept[position])

    def subset(self, chosen: Numbers | slice) -> "Rows":
        if self.kept is not None:
            kept = self.kept[chosen]
        else:
            kept = np.arange(*chosen.indices(self.size)) if isinstance(chosen, slice) else chosen
        return Rows(_select(self.values, chosen), self.start, self.size, kept)


def _select(values: Any, rows: Any) -> Any:
    if isinstance(values, dict):
        return {name: _select(column, rows) for name, column in values.items()}
    return values[rows]


def _present(values: Any) -> Any:
    """Which rows hold a finite number or a category; just True if the type allows no other."""
    if isinstance(values, dict):
        return np.logical_and.reduce([np.isfinite(column) for column in values.values()])
    if isinstance(values, pd.Categorical):
        return values.codes >= 0
    return np.isfinite(values) if values.dtype.kind == "f" else np.True_


@contextmanager
def evaluating(name: object) -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise ValueError(f"cannot work out {name}: {error}") from error


class RowReader:
    """Reads the operands of a formula from a source.

    Args:
        factors: The operands, by name, and any other columns that a row must have.
        states: What the transforms have learnt. `learn` fills it in.
        carried: Columns of labels that go along, under the key ``("carried", name)``. They decide
            nothing about which rows are kept.
    """

    def __init__(
        self,
        source: Source,
        factors: Mapping[Any, Factor],
        states: dict[str, State],
        missing: Missing,
        carried: Sequence[str] = (),
    ) -> None:
        self.source = source
        self._factors, self.states, self._missing = factors, states, missing
        self._carried = carried
        self._needed = list(dict.fromkeys(c for f in factors.values() for c in f.columns))
        as_labels = {f.node.key for f in factors.values() if f.is_label}
        as_values = {name for f in factors.values() if not f.is_label for name in f.columns}
        # Rows must be counted even when no column is needed.
        self._names = list(dict.fromkeys([*self._needed, *carried])) or [source.names[0]]
        source.find(self._names)
        self._labels = as_labels | (set(self._names) - as_values)
        self._used_both_ways = as_labels & as_values

    def learn(self) -> None:
        """Let each transform see its whole column, in one pass for each depth of nesting."""
        nodes = [node for factor in self._factors.values() for node in factor.node.walk()]

        def is_ready(node: Node) -> bool:
            return all(n.key in self.states for n in node.inputs[0].walk() if n.transform)

        while learners := {
            node.key: (node.inputs[0], node.transform.learner())
            for node in nodes
            if node.transform and node.key not in self.states and is_ready(node)
        }:
            seen = 0
            for rows in filter(len, self._complete_columns()):
                seen += len(rows)
                size = seen * sum(learner.bytes_per_row for _, learner in learners.values())
                purpose = "learning a transform from its whole column"
                self.source.require_memory(size, rows.start + rows.size, purpose)
                for key, (node, learner) in learners.items():
                    with evaluating(key):
                        values = as_floats(self._work_out(node, rows.values))
                        learner.add(values[np.isfinite(values)])
            if not seen:
                raise self.no_rows()
            for key, (_, learner) in learners.items():
                with evaluating(key):
                    self.states[key] = learner.state()

    def no_rows(self) -> ValueError:
        return ValueError(f"{self.source.name} has no complete rows")

    def __iter__(self) -> Iterator[Rows]:
        for rows in self._complete_columns():
            if len(rows):
                columns = rows.values
                rows.values = {name: self._evaluate(name, columns) for name in self._factors}
                rows.values |= {("carried", c): categorize(columns[c]) for c in self._carried}
                computed = [name for name, f in self._factors.items() if not f.node.is_column]
                rows = self._complete(rows, computed, "term {}")
            yield rows

    def _evaluate(self, name: Any, columns: Columns) -> Any:
        factor = self._factors[name]
        node = factor.node
        if node.is_column and not factor.is_category and node.key not in self._used_both_ways:
            return columns[node.key]
        with evaluating(name):
            values = self._work_out(node, columns, factor.is_label)
            if not isinstance(values, dict) and np.shape(values) != (count_rows(columns),):
                raise ValueError("it is the same for all rows")
            is_text = isinstance(values, np.ndarray) and values.dtype.kind not in "fiub"
            return categorize(values) if factor.is_category or is_text else values

    def _work_out(self, node: Node, columns: Columns, as_label: bool = False) -> Any:
        if not as_label and (both := self._used_both_ways.intersection(n.key for n in node.walk())):
            columns = columns | {name: numbers_if_possible(columns[name]) for name in both}
        return node.evaluate(columns, self.states)

    def _complete_columns(self) -> Iterator[Rows]:
        start = 0
        for columns in self.source.batches(self._names, self._labels):
            rows = Rows(columns, start, count_rows(columns))
            start += rows.size
            yield self._complete(rows, self._needed, "column {!r}")

    def _complete(self, rows: Rows, names: Sequence[Any], title: str) -> Rows:
        gaps = {name: ~there for name in names if not (there := _present(rows.values[name])).all()}
        if not gaps:
            return rows
        if self._missing == "raise":
            name = min(gaps, key=lambda name: gaps[name].argmax())
            place = self.source.locate(rows.source_row(gaps[name].argmax()))
            raise ValueError(
                f"{place}, {title.format(name)}: the value is missing or not finite; "
                "correct it, or pass missing='drop' to leave such rows out"
            )
        return rows.subset(np.flatnonzero(~np.logical_or.reduce(list(gaps.values()))))
