"""Values as JSON. Whatever JSON lacks becomes an object whose one tag says what it is."""

import datetime
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lineal._types import Numbers
from lineal.inputs.tables import is_pandas
from lineal.storage import classes
from lineal.storage.archive import PLAIN_KINDS


class Encoder:
    """Gathers the arrays, to which the JSON refers by number."""

    def __init__(self) -> None:
        self.arrays: list[Numbers] = []

    def encode(self, value: Any, place: str) -> Any:
        """``place`` is what an error calls the value."""

        def each(values: Any) -> list[Any]:
            return [v if type(v) is str else self.encode(v, place) for v in values]

        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": [value.dtype.name, self.encode(value.item(), place)]}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        if type(value) is list:
            return each(value)
        if type(value) in (tuple, range):
            return {"tuple": each(value)}
        if type(value) is dict:
            return {"dict": [each(value), each(value.values())]}
        if isinstance(value, datetime.date):
            tag = "datetime" if isinstance(value, datetime.datetime) else "date"
            return {tag: value.isoformat()}
        if isinstance(value, np.ndarray | np.generic) or is_pandas(value):
            array = np.asarray(value)
            if array.dtype.kind not in PLAIN_KINDS or array.itemsize == 0:
                return {"objects": [list(array.shape), each(array.ravel().tolist())]}
            self.arrays.append(array)
            return {"item" if isinstance(value, np.generic) else "array": len(self.arrays) - 1}
        name, fields = classes.take_apart(value, place)
        return {"object": [name, {k: self.encode(v, f"{name}'s {k}") for k, v in fields.items()}]}


def decode(tree: Any, take_array: Callable[[int], Numbers]) -> Any:
    def each(trees: list[Any]) -> list[Any]:
        return [t if type(t) is str else decode(t, take_array) for t in trees]

    match tree:
        case list():
            return each(tree)
        case {"float": "nan" | "inf" | "-inf" as text}:
            return float(text)
        case {"scalar": [str() as name, int() | float() | {"float": _} as value]} if (
            name.isalnum() and np.dtype(name).kind in "biuf"
        ):
            with np.errstate(over="raise"):
                return np.dtype(name).type(decode(value, take_array))
        case {"tuple": list() as values}:
            return tuple(each(values))
        case {"dict": [list() as keys, list() as values]}:
            return dict(zip(each(keys), each(values), strict=True))
        case {"date": str() as text}:
            return datetime.date.fromisoformat(text)
        case {"datetime": str() as text}:
            return datetime.datetime.fromisoformat(text)
        case {"array": int() as number}:
            return take_array(number)
        case {"item": int() as number}:
            return take_array(number)[()]
        case {"objects": [list() as shape, list() as values]}:
            return np.fromiter(each(values), object, len(values)).reshape(shape)
        case {"object": [str() as name, dict() as fields]}:
            return classes.build(name, dict(zip(fields, each(list(fields.values())), strict=True)))
        case dict():
            raise ValueError(f"it holds a value of an unknown kind, tagged {list(tree)}")
    return tree
