"""The forms in which the core takes a matrix."""

import sys
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lineal import _core
from lineal._types import Floats, Input, Numbers
from lineal.inputs.arrays import read_array
from lineal.inputs.tables import (
    Chunks,
    Names,
    as_table,
    column_names,
    is_column,
    read_column,
    read_columns,
    select_columns,
)


@dataclass(slots=True)
class ColumnBlocks:
    """Columns side by side, each in its own type and chunks. One column alone has ``ndim`` 1."""

    groups: list[Chunks]
    shape: tuple[int, int]
    names: Names | None
    ndim: int = 2

    def describe_column(self, position: int) -> str:
        return describe_column(self.names, position)


class SparseArrays(NamedTuple):
    """Mirrors the C++ struct of this name. The core checks the positions as it reads them."""

    shape: tuple[int, int]
    format: int  #: A place in `_SPARSE_FORMATS`.
    outer: Numbers
    inner: Numbers
    values: Numbers
    names: Names | None = None
    ndim: int = 2


_SPARSE_FORMATS = ("csr", "csc", "coo")


class Family(IntEnum):
    """Mirrors the C++ enum of this name."""

    MONOMIAL = 0
    GAUSSIAN = 1
    SIGMOID = 2
    SINE = 3
    PIECEWISE = 4
    TABULATED = 5


@dataclass(slots=True)
class Expansion:
    """Basis functions of another matrix. The core computes their values whenever it reads them."""

    inputs: "Matrix"
    family: Family
    parameters: Floats
    table: Floats
    shape: tuple[int, int]
    names: Names
    ndim: int = 2

    def describe_column(self, position: int) -> str:
        return describe_column(self.names, position)


Matrix: TypeAlias = Numbers | ColumnBlocks | SparseArrays | Expansion


def even_rows(columns: Numbers, values: Numbers, names: Names) -> SparseArrays:
    """A sparse matrix from two arrays with a row for each of its own, and equally many entries."""
    n_rows, count = values.shape
    starts = np.arange(n_rows + 1) * count
    csr = _SPARSE_FORMATS.index("csr")
    return SparseArrays((n_rows, len(names)), csr, starts, columns.ravel(), values.ravel(), names)


def describe_column(names: Names | None, position: int) -> str:
    return str(position) if names is None else repr(names[position])


def names_of(matrix: Matrix) -> Names | None:
    return None if isinstance(matrix, np.ndarray) else matrix.names


def finite_array(matrix: Matrix, label: str) -> Floats:
    """A dense copy with 2 dimensions, for work outside the core. Raises at a NaN or an infinity."""
    _core.require_finite(matrix, label)
    return _core.to_dense(matrix)


def read_matrix(values: Input, label: str, names: Names | None = None) -> Matrix:
    """Any input, in any number of dimensions. A table gives the columns ``names``, in order."""
    if isinstance(values, ColumnBlocks | SparseArrays | Expansion):
        return values
    sparse = sys.modules.get("scipy.sparse")
    if sparse is not None and sparse.issparse(values):
        return _read_sparse(values, label)
    table = as_table(values)
    if table is None:
        return read_array(values, label)
    found = column_names(table)
    if found is None or is_column(table):
        return ColumnBlocks([read_column(table, label)], (len(table), 1), found, ndim=1)
    if names is not None and found is not names and found != names:
        table, found = select_columns(table, _positions(found, names, label)), names
    return ColumnBlocks(read_columns(table, found, label), table.shape, found)


def _positions(found: Names, wanted: Names, label: str) -> list[int]:
    position_of = {name: position for position, name in enumerate(found)}
    if missing := [name for name in wanted if name not in position_of]:
        shown = ", ".join(map(repr, missing[:5])) + (", ..." if len(missing) > 5 else "")
        raise ValueError(f"{label} lacks columns that the model was fitted with: {shown}")
    if len(position_of) < len(found) or len(set(wanted)) < len(wanted):
        raise ValueError(f"{label}'s columns cannot be matched by name, because some names repeat")
    return [position_of[name] for name in wanted]


def _read_sparse(matrix: Any, label: str) -> Matrix:
    if matrix.ndim != 2:
        return read_array(matrix.toarray(), label)
    if max(matrix.shape) >= 2**31:
        raise ValueError(f"a sparse {label} may have at most {2**31 - 1} rows and columns")
    if matrix.format not in _SPARSE_FORMATS:
        matrix = matrix.tocsr()
    values = matrix.data
    if matrix.format == "coo":
        outer, inner = matrix.coords
    else:
        outer, inner = matrix.indptr, matrix.indices
        if len(outer) and outer[-1] < len(values):  # SciPy allows spare room at the end.
            inner, values = inner[: outer[-1]], values[: outer[-1]]
    if values.dtype != np.float64 and (values := read_array(values, label)).dtype != np.float32:
        values = values.astype(np.float64)
    code = _SPARSE_FORMATS.index(matrix.format)
    return SparseArrays(
        matrix.shape, code, _contiguous(outer), _contiguous(inner), _contiguous(values)
    )


def _contiguous(array: Numbers) -> Numbers:
    flags = array.flags
    return array if flags.c_contiguous and flags.aligned else array.copy()
