"""Labels of groups or clusters, of any type, as whole-number codes."""

from typing import Any, NamedTuple

import numpy as np

from lineal import _core
from lineal._types import Input, Numbers
from lineal.inputs.dataset import require_same_index
from lineal.inputs.tables import as_narwhals, as_table, is_pandas, split_columns


class Labels(NamedTuple):
    """Row ``i`` has the label ``keys[codes[i]]``."""

    keys: Numbers  #: Distinct and sorted. Labels of several columns make an object matrix.
    codes: Numbers


def read_labels(values: Input, label: str, n_rows: int | None = None) -> Labels:
    """One label per row, from a column or from several. None may be missing."""
    return combine_labels(read_label_columns(values, label, n_rows))


def read_label_columns(values: Input, label: str, n_rows: int | None = None) -> list[Labels]:
    """The labels of each column of a table, of a matrix, or of a tuple of columns."""
    if values is None:
        raise ValueError(f"{label} must give a label for each row, not None")
    columns = [_read_column(column, label) for column in _columns_of(values, label)]
    if not columns:
        raise ValueError(f"{label} has no columns")
    for _, codes in columns:
        n_rows = len(codes) if n_rows is None else n_rows
        if len(codes) != n_rows:
            raise ValueError(f"there are {n_rows} rows but {label} has {len(codes)}")
    return columns


def require_labels_align(values: Input, label: str, **inputs: Input) -> None:
    """Refuse pandas columns of labels whose index is not that of the other inputs."""
    for part in values if _lists_columns(values) else [values]:
        require_same_index(**inputs, **{label: part})


def combine_labels(columns: list[Labels]) -> Labels:
    """One label for each combination that occurs."""
    if len(columns) == 1:
        return columns[0]
    codes, firsts = columns[0].codes, np.zeros(0, np.int64)
    for column in columns[1:]:
        # Neither factor exceeds the number of rows, so this cannot overflow.
        joined = codes * len(column.keys) + column.codes
        codes, firsts = _encode(joined)
        order = np.argsort(joined[firsts])
        codes, firsts = _renumber(codes, order), firsts[order]
    keys = np.empty((len(firsts), len(columns)), dtype=object)
    for j, column in enumerate(columns):
        keys[:, j] = np.fromiter(hashable_keys(column.keys), object)[column.codes[firsts]]
    return Labels(keys, codes)


def hashable_keys(keys: Numbers) -> list[Any]:
    """The keys as objects that are equal when the labels are, whatever array they came from."""
    if keys.ndim == 2:
        return list(map(tuple, keys.tolist()))
    return list(keys if keys.dtype.kind in "Mm" else keys.tolist())


def _lists_columns(values: Input) -> bool:
    """A tuple of sequences, or a list of arrays or series. A list of lists is a matrix."""
    if not (isinstance(values, tuple | list) and values):
        return False
    first = values[0]
    return bool(
        np.ndim(first) == 1 and (isinstance(values, tuple) or not isinstance(first, tuple | list))
    )


def _columns_of(values: Input, label: str) -> list[Any]:
    if _lists_columns(values):
        return [column for part in values for column in _columns_of(part, label)]
    table = as_table(values)
    if table is not None:
        return split_columns(table)
    if np.ma.is_masked(values):
        raise _missing(label, np.argwhere(values.mask)[0, 0])
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.array(values, dtype=object)  # NumPy would turn 1 and NaN into text.
    if array.ndim not in (1, 2):
        raise ValueError(f"{label} must hold one label per row, not {array.ndim} dimensions")
    return [array] if array.ndim == 1 else list(array.T)


def _missing(label: str, row: object) -> ValueError:
    return ValueError(f"{label} has a missing value in row {row}")


def _read_column(column: Any, label: str) -> Labels:
    if not (isinstance(column, np.ndarray) or is_pandas(column)):
        column = as_narwhals(column)
        if column.null_count():
            raise _missing(label, column.is_null().arg_true()[0])
    keys, codes = distinct_values(column)
    absent = np.fromiter(map(_is_missing, keys), bool) if keys.dtype.kind in "OT" else keys != keys
    if absent.any():
        raise _missing(label, (codes == absent.argmax()).argmax())
    try:
        order = np.argsort(keys, kind="stable" if keys.dtype.kind == "O" else None)
    except TypeError as error:
        raise ValueError(f"{label} mixes labels that cannot be sorted: {error}") from error
    return Labels(keys[order], _renumber(codes, order))


def distinct_values(column: Any) -> tuple[Numbers, Numbers]:
    """Keys in order of first appearance, and codes. A narwhals series may have no nulls."""
    if isinstance(column, np.ndarray):
        codes, firsts = _encode(column)
        return column[firsts], codes
    if is_pandas(column):
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind != "O"
        codes, firsts = _encode(column.to_numpy() if plain else column.factorize()[0])
        return column.iloc[firsts].to_numpy(), codes
    codes, firsts = _encode(_stand_ins(column))
    return column[firsts].to_numpy(), codes


def _is_missing(key: Any) -> bool:
    return key is None or type(key).__name__ == "NAType" or bool(key != key)


def _stand_ins(column: Any) -> Any:
    """Numbers that are equal where a narwhals column's values are, without making objects."""
    import narwhals

    if column.dtype not in (narwhals.String, narwhals.Categorical, narwhals.Enum):
        return column.to_numpy()
    if column.implementation.is_polars():
        if column.dtype == narwhals.String:
            column = column.cast(narwhals.Categorical)
        return column.to_native().to_physical().to_numpy()
    return column.to_native().combine_chunks().dictionary_encode().indices.to_numpy()


def _encode(values: Numbers) -> tuple[Numbers, Numbers]:
    """Codes in order of first appearance, and the first row of each."""
    kind = values.dtype.kind
    if kind in "OT":
        first_rows: dict[Any, int] = {}
        rows = map(first_rows.setdefault, values.tolist(), range(len(values)))
        values = np.fromiter(rows, np.int64, len(values))
    elif kind == "f":
        values = np.add(values, 0.0, dtype=np.float64)  # Adding zero makes -0.0 into 0.0.
    elif kind in "iub":
        values = values.astype(np.int64, copy=False)
    elif kind in "US":
        size = -(-max(values.itemsize, 1) // 8) * 8
        values = values.astype(f"U{size // 4}" if kind == "U" else f"S{size}", copy=False)
    elif kind not in "Mm":
        raise ValueError(f"values of type {values.dtype} cannot serve as labels")
    words = np.ascontiguousarray(values[:, None])
    return _core.encode_labels(words.view(np.uint64))


def _renumber(codes: Numbers, order: Numbers) -> Numbers:
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    if (np.diff(order) < 0).any():
        ranks.take(codes, out=codes, mode="wrap")
    return codes
