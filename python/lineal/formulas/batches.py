"""Batches of ``X``, ``y`` and weights, from the rows of a formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from lineal import _core
from lineal._types import Floats, Numbers
from lineal.files.frames import categorize
from lineal.files.source import Source
from lineal.formulas.design import Design
from lineal.formulas.expressions import Factor, Node, as_floats
from lineal.formulas.levels import level_text
from lineal.formulas.parsing import Formula
from lineal.formulas.rows import Missing, RowReader, Rows, evaluating
from lineal.formulas.transforms import State
from lineal.inputs import ColumnBlocks
from lineal.inputs.matrix import SparseArrays, even_rows

Unseen = Literal["raise", "baseline"]

# Dummies and interactions are made for this many bytes at a time, or this few rows.
_BATCH_BYTES = 2**25
_FEWEST_ROWS = 4096

# A product of two stored entries costs about as much as a hundred dense ones. So a sparse matrix
# pays if it has this many times fewer entries than columns, counting a few more for each row.
_SPARSE_GAIN = 10
_ROW_ENTRIES = 4
_ENTRY_BYTES = 12


class Roles(NamedTuple):
    """The columns that a fit uses beside those of its formula."""

    weights: str | None
    absorb: str | None
    by: tuple[str, ...]
    missing: Missing

    @property
    def groupings(self) -> tuple[str, ...]:
        return self.by if self.absorb is None else (self.absorb,)


@dataclass(slots=True)
class Batch:
    """``y`` and ``weights`` are None for predictions."""

    x: Any  #: `ColumnBlocks`, or `SparseArrays` if `encode` was allowed to make them.
    y: Any
    weights: Floats | None
    rows: Rows

    def grouping(self, name: str) -> Any:
        return self.rows.values["grouping", name]

    def subset(self, chosen: Numbers | slice) -> "Batch":
        rows = self.rows.subset(chosen)

        def of(blocks: ColumnBlocks | SparseArrays) -> ColumnBlocks | SparseArrays:
            if isinstance(blocks, SparseArrays):
                shape = (len(self.rows), -1)
                columns, values = blocks.inner.reshape(shape), blocks.values.reshape(shape)
                return even_rows(columns[chosen], values[chosen], blocks.names or ())
            groups = [[block[chosen]] for (block,) in blocks.groups]
            return replace(blocks, groups=groups, shape=(len(rows), blocks.shape[1]))

        weights = None if self.weights is None else self.weights[chosen]
        return Batch(of(self.x), of(self.y), weights, rows)


def read_rows(
    source: Source,
    formula: Formula,
    states: dict[str, State],
    roles: Roles,
    *,
    to_predict: bool = False,
    carried: Sequence[str] = (),
) -> RowReader:
    names = formula.predictors if to_predict else formula.factors
    factors: dict[Any, Factor] = {name: formula.factors[name] for name in names}
    factors |= {("grouping", name): Factor(Node(name), True) for name in roles.groupings}
    if roles.weights is not None and not to_predict:
        factors["weights",] = Factor(Node(roles.weights))
    return RowReader(source, factors, states, "drop" if to_predict else roles.missing, carried)


def encode(
    rows: Rows,
    design: Design,
    source: Source,
    unseen: Unseen | None = None,
    *,
    sparse: bool = False,
) -> Iterator[Batch]:
    """Batches to fit, or to predict if ``unseen`` says what to do about new levels.

    With ``sparse``, a tall ``X`` of mostly dummies is a sparse matrix.
    """
    values = rows.values | {
        name: _codes(rows, name, design, source, unseen) for name in design.levels
    }
    rows = Rows(values, rows.start, rows.size, rows.kept)
    entries, width = design.entries_per_row(), len(design.feature_names)
    sparse = sparse and _SPARSE_GAIN * (entries + _ROW_ENTRIES) < width < len(rows)
    sparse = sparse and design.shared_dtype(values) is not None
    features = design.sparse_features if sparse else design.features
    row_bytes = _ENTRY_BYTES * entries if sparse else design.bytes_per_row()
    most = max(_BATCH_BYTES // max(row_bytes, 1), _FEWEST_ROWS)
    _core.require_memory(min(most, len(rows)) * row_bytes, "the formula's columns")
    for start in range(0, len(rows), most):
        part = rows if len(rows) <= most else rows.subset(slice(start, start + most))
        y = design.targets(part.values, len(part)) if unseen is None else None
        yield Batch(features(part.values, len(part)), y, _weights(part, source), part)


def refuse_level(
    rows: Rows, key: Any, name: str, codes: Numbers, source: Source, unseen: Unseen | None
) -> ValueError:
    position = int(codes.argmin())
    advice = "; to predict it anyway, pass unseen='baseline'" if unseen else ""
    return ValueError(
        f"{source.locate(rows.source_row(position))}: {level_text(rows.values[key][position])!r} "
        f"is not one of the fit's levels of {name}{advice}"
    )


def _codes(rows: Rows, name: str, design: Design, source: Source, unseen: Unseen | None) -> Numbers:
    codes = design.codes(name, categorize(rows.values[name]))
    if codes.min() < 0:
        if unseen != "baseline":
            raise refuse_level(rows, name, name, codes, source, unseen)
        codes[codes < 0] = design.baseline(name)
    return codes


def _weights(rows: Rows, source: Source) -> Floats | None:
    if ("weights",) not in rows.values:
        return None
    with evaluating("the weights"):
        weights: Floats = as_floats(rows.values["weights",])
    if weights.min() < 0:
        position = int((weights < 0).argmax())
        place = source.locate(rows.source_row(position))
        raise ValueError(f"{place}: the weight {weights[position]:g} is negative")
    return weights
