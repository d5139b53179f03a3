"""Arrays and lists as NumPy arrays of a type that the core reads."""

import numpy as np

from lineal._types import Input, Numbers

NATIVE_DTYPES = frozenset(
    map(np.dtype, ["f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"])
)

_NOT_NUMBERS = {"U": "text", "S": "text", "T": "text", "M": "dates", "m": "durations"}


def refuse(label: str, content: str) -> ValueError:
    return ValueError(f"{label} holds {content}, not real numbers; convert or encode it first")


def read_array(values: Input, label: str) -> Numbers:
    """A view if the core can read the type, else a converted copy. Masked values become NaN."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{label} is not rectangular: its rows differ in length") from error
    if hasattr(values, "mask") and np.ma.isMaskedArray(values) and values.mask.any():
        present = read_array(array[~values.mask], label)
        array = np.full(array.shape, np.nan)
        array[~values.mask] = present
    if array.dtype in NATIVE_DTYPES:
        return array if array.flags.aligned else array.copy()

    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {label} holds complex numbers")
    if kind == "O":
        return _read_objects(array, label)
    if kind not in "fiu":
        raise refuse(label, _NOT_NUMBERS.get(kind, f"values of type {array.dtype}"))
    return array.astype(np.float32 if kind == "f" and array.itemsize <= 4 else np.float64)


def _read_objects(array: Numbers, label: str) -> Numbers:
    # NumPy would parse text and count dates, so they are looked for first.
    for kind in set(map(type, array.flat)):
        if issubclass(kind, str | bytes):
            example = next(value for value in array.flat if isinstance(value, kind))
            raise refuse(label, f"text such as {example!r}")
        if issubclass(kind, complex | np.complexfloating | np.datetime64 | np.timedelta64):
            raise refuse(label, f"values of type {kind.__name__}")
        if kind.__name__ == "NAType":
            missing = np.vectorize(isinstance, otypes=[bool], excluded=[1])(array, kind)
            return _read_objects(np.where(missing, np.nan, array), label)
    try:
        return array.astype(np.float64)
    except TypeError as error:
        raise TypeError(f"{label} holds something that is not a number: {error}") from error
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{label} holds something that is not a number: {error}") from error
