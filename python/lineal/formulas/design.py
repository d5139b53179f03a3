"""Turning the operands of a formula into the columns of ``X`` and ``y``."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import TreatmentContrasts

from lineal._types import Numbers
from lineal.formulas.expressions import as_floats
from lineal.formulas.levels import Levels, level_text
from lineal.formulas.parsing import Formula
from lineal.formulas.products import Product
from lineal.formulas.rows import evaluating
from lineal.formulas.transforms import State
from lineal.inputs import ColumnBlocks
from lineal.inputs.matrix import SparseArrays, even_rows

MOST_TERM_COLUMNS = 10_000


class _Entries(NamedTuple):
    """Those that some columns may have in each row, with a row here for each entry."""

    positions: Numbers
    values: Numbers
    width: int


class _Coding(NamedTuple):
    names: list[str]
    #: For dummies, the level that each marks. Otherwise a row for each name, of a value per level.
    values: Numbers


@dataclass
class Design:
    """A formula with all that it has learnt from the data.

    Attributes:
        states: What each transform has learnt.
        levels: The levels of each categorical operand, in order.
        with_baseline: The categorical operands that leave out a level where one is redundant.
        products: What each term of the formula is coded as.
        numeric: The names of the columns of each numeric operand.
    """

    formula: Formula
    states: dict[str, State]
    levels: dict[str, list[str]]
    with_baseline: list[str]
    products: list[list[Product]]
    numeric: dict[str, list[str]]

    def __post_init__(self) -> None:
        self._numbering = {name: Levels(texts) for name, texts in self.levels.items()}
        for term, products in zip(self.formula.terms, self.products, strict=True):
            most = sum(math.prod(self._full_width(name) for name, _ in p) for p in products)
            if most > MOST_TERM_COLUMNS:
                raise ValueError(
                    f"{':'.join(term)} would make about {most:,} columns, and a term may make "
                    f"{MOST_TERM_COLUMNS:,}; for a fixed effect with many levels, use absorb"
                )
        self._codings = {
            (name, reduced): self._coding(name, reduced)
            for name, reduced in set(itertools.chain(*itertools.chain(*self.products)))
            if name in self.levels
        }
        names = [[n for p in products for n in self._names(p)] for products in self.products]
        self.term_widths = list(map(len, names))
        self.feature_names = list(itertools.chain(*names))
        self.target_names = [n for name in self.formula.targets for n in self.numeric[name]]

    def _names(self, product: Product) -> list[str]:
        parts = [
            self._codings[name, reduced].names if name in self.levels else self.numeric[name]
            for name, reduced in reversed(product)
        ]
        # The first operand varies fastest, as in R.
        return [":".join(reversed(names)) for names in itertools.product(*parts)]

    def _full_width(self, name: str) -> int:
        return len(self.levels[name] if name in self.levels else self.numeric[name])

    def _contrasts(self, name: str) -> Any:
        contrasts = self.formula.factors[name].contrasts or TreatmentContrasts()
        if isinstance(contrasts, TreatmentContrasts) and contrasts != type(contrasts)():
            base = level_text(contrasts.base)
            if base not in self.levels[name]:
                raise ValueError(f"the baseline {base!r} is not a level in the rows used")
            return dataclasses.replace(contrasts, base=base)
        return contrasts

    def _coding(self, name: str, reduced: bool) -> _Coding:
        levels = self.levels[name]
        with evaluating(name):
            contrasts = self._contrasts(name)
            fields = contrasts.get_coding_column_names(levels, reduced)
            form = contrasts.get_factor_format(levels, reduced)
            names = [form.format(name=name, field=field) for field in fields]
            if isinstance(contrasts, TreatmentContrasts):
                marked = set(fields)
                return _Coding(names, np.flatnonzero([level in marked for level in levels]))
            matrix = contrasts.get_coding_matrix(levels, reduced).to_numpy(np.float64)
            return _Coding(names, np.ascontiguousarray(matrix.T))

    def bytes_per_row(self) -> int:
        """What `features` allocates. Lone numeric operands are passed on as they are."""

        def size(term: tuple[str, ...]) -> int:
            if not all(name in self.levels for name in term):
                return 0 if len(term) == 1 else 8
            return 8 if any(self.formula.factors[name].contrasts for name in term) else 1

        return sum(map(int.__mul__, map(size, self.formula.terms), self.term_widths))

    def entries_per_row(self) -> int:
        """What `sparse_features` stores. A category's dummies count as one."""

        def count(name: str, reduced: bool) -> int:
            if name not in self.levels:
                return len(self.numeric[name])
            coding = self._codings[name, reduced].values
            return len(coding) if coding.ndim == 2 else min(len(coding), 1)

        return sum(math.prod(count(*part) for part in p) for p in itertools.chain(*self.products))

    def shared_dtype(self, values: Mapping[str, Any]) -> Any:
        """A type for all of ``X`` that keeps each column's precision, if there is one."""
        lone = [values[term[0]] for term in self.formula.terms if len(term) == 1]
        dtypes = [getattr(column, "dtype", np.float64) for column in lone]
        if np.float32 not in dtypes:
            return np.float64
        is_plain = len(lone) == len(self.formula.terms) and not any(
            factor.contrasts for factor in self.formula.factors.values()
        )
        return np.float32 if is_plain and np.result_type(*dtypes) == np.float32 else None

    def codes(self, name: str, column: Any) -> Numbers:
        """The level of each row, or -1 where it is unknown."""
        return self._numbering[name].codes(column)

    def baseline(self, name: str) -> int:
        """The code that stands in for an unknown level. With -1, all dummies are zero."""
        if name not in self.with_baseline:
            return -1
        contrasts, levels = self._contrasts(name), self.levels[name]
        if not isinstance(contrasts, TreatmentContrasts):
            return 0
        return levels.index(contrasts.get_drop_field(levels, reduced_rank=False))

    def features(self, values: Mapping[str, Any], n_rows: int) -> ColumnBlocks:
        """``X``, from the values of the numeric operands and the codes of the others."""
        blocks = []
        for product in itertools.chain(*self.products):
            parts = [self._blocks(name, reduced, values[name]) for name, reduced in product]
            if len(parts) == 1:
                blocks += parts[0]
            else:
                blocks.append(functools.reduce(_interact, map(_stack, parts)))
        return _side_by_side(blocks, n_rows, self.feature_names)

    def sparse_features(self, values: Mapping[str, Any], n_rows: int) -> SparseArrays:
        """Like `features`, without the zeros of dummies."""
        shape = (n_rows, self.entries_per_row())
        positions, numbers = np.empty(shape, np.int32), np.empty(shape, self.shared_dtype(values))
        filled = first = 0
        for product in itertools.chain(*self.products):
            parts = (self._entries(name, reduced, values[name]) for name, reduced in product)
            entries = functools.reduce(_interact_entries, parts)
            place = slice(filled, filled := filled + len(entries.values))
            positions[:, place], numbers[:, place] = (entries.positions + first).T, entries.values.T
            first += entries.width
        return even_rows(positions, numbers, tuple(self.feature_names))

    def targets(self, values: Mapping[str, Any], n_rows: int) -> ColumnBlocks:
        blocks = [block for name in self.formula.targets for block in _numbers(name, values[name])]
        y = _side_by_side(blocks, n_rows, self.target_names)
        return y if len(blocks) > 1 else dataclasses.replace(y, ndim=1)

    def _blocks(self, name: str, reduced: bool, values: Any) -> list[Numbers]:
        """The columns of an operand, as the rows of one or more arrays."""
        if name not in self.levels:
            return _numbers(name, values)
        coding = self._codings[name, reduced].values
        if coding.ndim == 1:
            return [coding.astype(values.dtype)[:, None] == values]
        return [coding.take(values, axis=1)]

    def _entries(self, name: str, reduced: bool, values: Any) -> _Entries:
        marked = self._codings[name, reduced].values if name in self.levels else None
        if marked is None or marked.ndim == 2 or not len(marked):
            columns = _stack(self._blocks(name, reduced, values))
            return _Entries(np.arange(len(columns))[:, None], columns, len(columns))
        # A baseline, or the code -1, has no dummy, and stores a zero in the first.
        position_of = np.full(len(self.levels[name]) + 1, -1, np.int32)
        position_of[marked] = np.arange(len(marked))
        positions = position_of.take(values)[None]
        return _Entries(positions.clip(0), positions >= 0, len(marked))


def column_names(name: str, values: Any) -> list[str]:
    """Those of a numeric operand."""
    if isinstance(values, dict):
        return [f"{name}[{key}]" for key in values]
    return ["`Intercept`" if name == "Intercept" else name]  # Reports use the bare word.


def _numbers(name: str, values: Any) -> list[Numbers]:
    if isinstance(values, pd.Categorical):
        with evaluating(name):
            as_floats(values)
    return [column[None] for column in (values.values() if isinstance(values, dict) else [values])]


def _stack(blocks: list[Numbers]) -> Numbers:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def _interact(a: Numbers, b: Numbers) -> Numbers:
    """Every product of a column of each."""
    dtype = bool if a.dtype == b.dtype == bool else np.float64
    with np.errstate(over="ignore"):  # The core names a column that overflows.
        products: Numbers = np.multiply(a[None], b[:, None], dtype=dtype)
    return products.reshape(len(a) * len(b), a.shape[1])


def _interact_entries(a: _Entries, b: _Entries) -> _Entries:
    positions = a.positions[None] + a.width * b.positions[:, None]
    flat = positions.reshape(-1, positions.shape[-1])
    return _Entries(flat, _interact(a.values, b.values), a.width * b.width)


def _side_by_side(blocks: list[Numbers], n_rows: int, names: list[str]) -> ColumnBlocks:
    groups = [[block.T] for block in blocks if len(block)]
    return ColumnBlocks(groups, (n_rows, len(names)), tuple(names))
