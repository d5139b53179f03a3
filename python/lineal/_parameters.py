"""Checks of parameters, with errors that name them."""

import math
from numbers import Integral, Real

import numpy as np

from lineal import _core
from lineal._types import Floats

SCALINGS = (None, "zscore", "minmax")


def check_choice(name: str, value: object, choices: tuple[str | None, ...]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_number(name: str, value: object, *, positive: bool = False) -> float:
    """A finite number that is not negative, or is above zero if ``positive``."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 if positive else number >= 0):
            return number
    kind = "above zero" if positive else "zero or more"
    raise ValueError(f"{name} must be a finite number, {kind}, not {value!r}")


def check_count(name: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) < 2**62:
        return int(value)
    raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")


def check_finite(name: str, value: object) -> Floats:
    """A new array of finite numbers, of any shape."""
    values = np.asarray(value)
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise ValueError(f"{name} must hold finite numbers, not {value!r}")
    return values.astype(np.float64)


def check_positive(name: str, value: object, shape: tuple[int, ...], per: str) -> Floats:
    """Numbers above zero, spread to this shape, whose last axis has an entry for each ``per``."""
    values = check_finite(name, value)
    if not (values >= np.finfo(float).tiny).all():
        raise ValueError(f"{name} must be above zero, not {value!r}")
    try:
        return np.broadcast_to(values, shape).copy()
    except ValueError:
        raise ValueError(
            f"{name} must be one number or one per {per} ({shape[-1]}), not {values.shape}"
        ) from None


def check_numbers(name: str, value: object, size: int, per: str) -> Floats:
    """One finite, non-negative number for each of ``size`` things, or one for them all."""
    if isinstance(value, Real):
        return np.full(size, check_number(name, value))
    values = np.asarray(value)
    if values.dtype.kind not in "fiu" or not (np.isfinite(values) & (values >= 0)).all():
        raise ValueError(f"{name} must hold finite numbers, zero or more, not {value!r}")
    if values.shape not in ((), (1,), (size,)):
        raise ValueError(f"{name} must be one number or one per {per} ({size}), not {values.shape}")
    return np.full(size, values, dtype=np.float64)


def thread_count(n_jobs: object) -> int:
    """The core's thread count for ``n_jobs``. Negative values count back from all, as in joblib."""
    if n_jobs is None:
        return 0
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    count = int(n_jobs)
    return min(count, 2**20) if count > 0 else max(1, _core.default_thread_count() + 1 + count)
