"""The classes that a model file may name, and how each is taken apart and built again."""

import dataclasses
import functools
import inspect
import types
import typing
from importlib import import_module
from typing import Any

import numpy as np

import lineal
from lineal import _core
from lineal.inputs import Schema
from lineal.moments import Moments

#: Classes that the arguments of their constructors describe in full, and their modules.
_RECORDS = {
    "Moments": "lineal.moments",
    "Schema": "lineal.inputs",
    "Path": "lineal.penalized",
    "GroupFits": "lineal.groups.fits",
    "RollingFits": "lineal.groups.fits",
    "FormulaFit": "lineal.formulas.single",
    "GroupedFormulaFit": "lineal.formulas.grouped",
    "Design": "lineal.formulas.design",
    "Formula": "lineal.formulas.parsing",
    "LevelMeans": "lineal.formulas.absorb",
    "Roles": "lineal.formulas.batches",
    **dict.fromkeys(
        [
            "GroupKFold",
            "GroupShuffleSplit",
            "KFold",
            "LeaveOneGroupOut",
            "LeaveOneOut",
            "PredefinedSplit",
            "RepeatedKFold",
            "ShuffleSplit",
            "TimeSeriesSplit",
        ],
        "sklearn.model_selection",
    ),
}

_type_hints = functools.cache(typing.get_type_hints)


def _find_class(name: str) -> Any:
    """A record, or a public estimator such as ``Ridge`` or ``basis.Spline``; else None."""
    if name in _RECORDS:
        return getattr(import_module(_RECORDS[name]), name)
    from sklearn.base import BaseEstimator

    package, _, short = name.rpartition(".")
    module = getattr(lineal, package) if package in ("basis", "density") else lineal
    if (package and module is lineal) or short not in vars(module)["__all__"]:
        return None
    found = getattr(module, short)
    return found if isinstance(found, type) and issubclass(found, BaseEstimator) else None


@functools.cache
def _parameters(cls: type) -> tuple[str, ...]:
    return tuple(inspect.signature(cls).parameters)


def _is_learnt(name: str) -> bool:
    return name == "_schema" or (name.endswith("_") and not name.startswith("__"))


def take_apart(value: Any, place: str) -> tuple[str, dict[str, Any]]:
    """The name of its class, and its parameters and fitted attributes."""
    cls: type = type(value)
    names = (cls.__name__, f"basis.{cls.__name__}", f"density.{cls.__name__}")
    name = next((name for name in names if _find_class(name) is cls), None)
    if name is None:
        raise TypeError(
            f"cannot save {place}, a {cls.__module__}.{cls.__name__}: a model file holds only "
            "lineal's own objects and plain data"
        )
    nested = getattr(value, "cvargs", {})  # Where RepeatedKFold keeps n_splits.
    fields = {
        key: nested[key] if key in nested else getattr(value, key) for key in _parameters(cls)
    }
    if name not in _RECORDS:
        fields |= {key: item for key, item in vars(value).items() if _is_learnt(key)}
    return name, fields


def build(name: str, fields: dict[str, Any]) -> Any:
    cls = _find_class(name)
    if cls is None:
        raise ValueError(f"it names the class {name!r}, which this lineal does not load")
    learnt = {key: fields.pop(key) for key in list(fields) if _is_learnt(key)}
    if dataclasses.is_dataclass(cls) or issubclass(cls, tuple):
        _check_types(cls, fields)
    result = cls(**fields)
    if learnt:
        if name in _RECORDS:
            raise ValueError(f"a {name} has no fitted attributes")
        vars(result).update(learnt)
    if not _is_consistent(result):
        raise ValueError(f"the parts of its {name} do not fit together")
    return result


def _check_types(cls: Any, fields: dict[str, Any]) -> None:
    for name, hint in _type_hints(cls).items():
        if name in fields and not _has_type(fields[name], hint):
            raise ValueError(f"its {cls.__name__} has the wrong kind of {name}")


def _has_type(value: Any, hint: Any) -> bool:
    origin, inner = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return any(_has_type(value, choice) for choice in inner)
    if origin is typing.Literal:
        return isinstance(value, str) and value in inner
    if origin is Any or (origin is int and isinstance(value, np.integer)):
        return True
    if not isinstance(value, origin):
        return False
    if origin is dict:
        return all(_has_type(k, inner[0]) and _has_type(v, inner[1]) for k, v in value.items())
    if origin is list or (origin is tuple and inner[-1] is ...):
        return all(type(item) is inner[0] or _has_type(item, inner[0]) for item in value)
    return origin is not tuple or (len(value) == len(inner) and all(map(_has_type, value, inner)))


def _is_floats(values: Any) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == np.float64


def _is_consistent(value: Any) -> bool:
    if isinstance(value, Schema):
        sizes = ((value.n_features, value.feature_names), (value.n_targets, value.target_names))
        return all(
            type(size) is int and size >= 0 and (names is None or len(names) == size)
            for size, names in sizes
        )
    if isinstance(value, Moments):
        state = value.state
        return (
            isinstance(value.schema, Schema)
            and _is_floats(state)
            and state.ndim == 1
            and bool(np.isfinite(state).all())
            and _core.counts(state)[:2] == value.schema[:2]
        )
    learnt = vars(value) if hasattr(value, "get_params") else {}
    if "coef_" not in learnt:
        return True
    p, n_targets = learnt["_schema"][:2]
    shapes = [(n_targets, p), (p,)] if n_targets == 1 else [(n_targets, p)]
    return (
        _is_floats(learnt["coef_"])
        and learnt["coef_"].shape in shapes
        and np.asarray(learnt["intercept_"], dtype=np.float64).size in (1, n_targets)
        and ("moments_" not in learnt or learnt["moments_"].schema[:2] == (p, n_targets))
    )
