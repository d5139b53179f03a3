"""Functions that learn from a whole column, such as its mean or the knots of a spline."""

import copy
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, TypeAlias

import numpy as np
from formulaic.transforms import TRANSFORMS

from lineal import _core
from lineal._types import Floats
from lineal.moments import Moments

#: What a transform has learnt, as plain data.
State: TypeAlias = dict[str, Any]

MOST_BASIS_COLUMNS = 1000

# A basis makes many arrays on its way, and those of this many rows stay in cache.
_BASIS_ROWS = 8192


class Learner(Protocol):
    bytes_per_row: int  #: The most that it holds at one time.

    def add(self, values: Floats) -> None: ...

    def state(self) -> State: ...


class Transform(Protocol):
    def learner(self) -> Learner: ...

    def apply(self, values: Floats, state: State) -> Any:
        """A number, a column, or a dictionary of named columns."""


class _Summary:
    """Learns in constant memory."""

    bytes_per_row = 0

    def __init__(self) -> None:
        self._moments = Moments.from_data(np.empty((0, 1)), np.empty(0))

    def add(self, values: Floats) -> None:
        self._moments += Moments.from_data(values[:, None], values)

    def state(self) -> State:
        summary = (float(pair[0]) for pair in _core.column_summary(self._moments.state))
        return dict(
            zip(("mean", "std", "min", "max"), summary, strict=True), n=self._moments.n_rows
        )


class _WholeColumn:
    """Holds the column, and learns from it at the end."""

    def __init__(self, learn: Callable[[Floats], State], copies: int) -> None:
        self._learn, self.bytes_per_row = learn, 8 * copies
        self._parts: list[Floats] = []

    def add(self, values: Floats) -> None:
        self._parts.append(values.copy())

    def state(self) -> State:
        whole, self._parts = np.concatenate(self._parts), []
        return self._learn(whole)


def _deviation(state: State, ddof: float) -> float:
    n = state["n"]
    return float(state["std"] * math.sqrt(n / (n - ddof))) if n > ddof else math.nan


@dataclass(frozen=True, slots=True)
class _Summarised:
    apply: Callable[[Floats, State], Any]

    def learner(self) -> Learner:
        return _Summary()


def _scale(center: float = True, scale: float = True, ddof: float = 1) -> Transform:
    def apply(values: Floats, state: State) -> Floats:
        shift = state["mean"] if center is True else center
        if scale is True:
            # As in R, the spread is taken about whatever is subtracted.
            about_shift = math.hypot(state["std"], state["mean"] - shift)
            return (values - shift) / _deviation(state | {"std": about_shift}, ddof)
        return (values - shift) / (1 if scale is False else scale)

    return _Summarised(apply)


def _standardize(center: float = True, rescale: float = True, ddof: float = 0) -> Transform:
    return _scale(center, rescale, ddof)


def _spread(power: int, *, ddof: float = 1) -> Transform:
    return _statistic(lambda state: _deviation(state, ddof) ** power)


def _statistic(read: Callable[[State], float]) -> Transform:
    return _Summarised(lambda _, state: read(state))


class _Median:
    def learner(self) -> Learner:
        return _WholeColumn(lambda values: {"median": float(np.median(values))}, copies=3)

    def apply(self, values: Floats, state: State) -> Any:
        return state["median"]


class _KnotsFound(Exception):
    pass


class _StateUpToKnots(dict[str, Any]):
    """Stops a spline once it has learnt all, before it is evaluated on the whole column."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        if key == "knots":
            raise _KnotsFound


def _learn_recurrence(degree: int, values: Floats) -> State:
    """The three-term recurrence of formulaic's ``poly``, holding two polynomials and not all."""
    alpha: dict[int, float] = {}
    norms: dict[int, float] = {}
    earlier, current = np.zeros_like(values), np.ones_like(values)
    for k in range(degree + 1):
        norms[k] = float(current @ current)
        if not 0 < norms[k] < math.inf:
            raise ValueError(f"the values are too few or too large for degree {degree}")
        step = values * current
        alpha[k] = float(step @ current) / norms[k]
        np.subtract(values, alpha[k], out=step)
        step *= current
        earlier *= -norms[k] / norms.get(k - 1, 1)
        earlier += step
        earlier, current = current, earlier
    return {"alpha": alpha, "norms2": norms}


class _Basis:
    """One of formulaic's polynomial or spline bases."""

    def __init__(self, name: str, *args: Any, **options: Any) -> None:
        self._function = TRANSFORMS[name]
        given = inspect.signature(self._function).bind(None, *args, **options).arguments
        self._options = dict(list(given.items())[1:])
        if "_state" in given:
            raise TypeError("got an unexpected keyword argument '_state'")
        self._width = (given.get("df") or len(given.get("knots") or ())) + given.get("degree", 3)
        if not 0 <= given.get("degree", 0) <= self._width <= MOST_BASIS_COLUMNS:
            raise ValueError(f"a basis may have from 1 to {MOST_BASIS_COLUMNS} columns")

    def learner(self) -> Learner:
        if self._options.get("raw"):
            return _Summary()  # There is nothing to learn.
        if self._function is TRANSFORMS["poly"]:
            return _WholeColumn(partial(_learn_recurrence, self._options.get("degree", 1)), 5)
        copies = 6 * self._width if self._options.get("constraints") == "center" else 4
        return _WholeColumn(self._learn_knots, copies)

    def _learn_knots(self, values: Floats) -> State:
        state = _StateUpToKnots()
        with suppress(_KnotsFound):
            self._function(values, **self._options, _state=state)
        return dict(state)

    def apply(self, values: Floats, state: State) -> Any:
        if len(state.get("knots", ())) > 2 * self._width + 8:
            raise ValueError("it has more knots than it should")
        _core.require_memory(8.0 * self._width * len(values), "the columns of a basis")
        state, columns = copy.deepcopy(state), {}
        for start in range(0, len(values), _BASIS_ROWS):
            rows = slice(start, start + _BASIS_ROWS)
            for key, part in self._evaluate(values[rows], state).items():
                if not start:
                    columns[key] = np.empty(len(values))
                columns[key][rows] = part
        return columns

    def _evaluate(self, values: Floats, state: State) -> dict[Any, Floats]:
        result = self._function(values, **self._options, _state=state)
        if isinstance(result, dict):
            return result
        first = 0 if self._options.get("raw") else 1  # As formulaic numbers them.
        return dict(enumerate(np.asarray(result).T, start=first))


#: Each takes the arguments that follow the column.
TRANSFORM_MAKERS: dict[str, Callable[..., Transform]] = {
    "center": lambda: _scale(scale=False),
    "scale": _scale,
    "standardize": _standardize,
    "mean": lambda: _statistic(lambda state: state["mean"]),
    "min": lambda: _statistic(lambda state: state["min"]),
    "max": lambda: _statistic(lambda state: state["max"]),
    "sum": lambda: _statistic(lambda state: state["mean"] * state["n"]),
    "std": partial(_spread, 1),
    "var": partial(_spread, 2),
    "median": _Median,
    **{name: partial(_Basis, name) for name in ("poly", "bs", "cr", "cs", "cc")},
}
