"""Reading linear constraints, from a matrix or from equations."""

import difflib
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg

from lineal._types import Floats, Input
from lineal.inputs.arrays import read_array

#: A matrix with a smaller ratio of singular values is singular but for rounding.
SINGULAR = 1e-13

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def _parse(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
    """``R`` and ``r`` for equations such as ``"a = b = 0, 2 * c - d / 3 = 1"``. Nothing is run."""
    # Names come first and longest first, since they may hold any character.
    known = "|".join(
        re.escape(name) + (r"(?![\w.])" if re.match(r"\w", name[-1]) else "")
        for name in sorted(filter(None, names), key=len, reverse=True)
        if not re.fullmatch(_NUMBER, name)
    )
    pattern = rf"\s*(?:`([^`]*)`|({known or '(?!)'})|({_NUMBER})|(==?|[-+*/,()])|([^\s=+*/,()-]+))"
    tokens: list[Any] = []
    for quoted, name, number, symbol, other in re.findall(pattern, text):
        if symbol:
            tokens.append(symbol[0])
            continue
        # A value is a row of multiples of the parameters, and then a constant.
        value = np.zeros(len(names) + 1)
        value[-1 if number else _position(quoted or name or other, names)] = float(number or 1)
        tokens.append(value)
    try:
        rows = _Parser(tokens, text).equations()
    except RecursionError:
        raise ValueError("the hypothesis has too many nested brackets") from None
    return rows[:, :-1], -rows[:, -1]


def _position(name: str, names: Sequence[str]) -> int:
    if names.count(name) == 1:
        return names.index(name)
    if name in names:
        raise ValueError(
            f"several coefficients are named {name!r}; give the hypothesis as a matrix"
        )
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"there is no coefficient named {name!r}{hint}")


class _Parser:
    """Recursive descent over symbols and values."""

    def __init__(self, tokens: list[Any], text: str) -> None:
        self._tokens = tokens[::-1]
        self._text = text

    def _fail(self, cause: str) -> ValueError:
        return ValueError(f"cannot read the hypothesis {self._text!r}: {cause}")

    def _take(self, symbols: str) -> str | None:
        ahead = self._tokens[-1] if self._tokens else None
        return self._tokens.pop() if isinstance(ahead, str) and ahead in symbols else None

    def equations(self) -> Floats:
        rows: list[Floats] = []
        while not rows or self._take(","):
            sides = [self._sum()]
            while self._take("="):
                sides.append(self._sum())
            rows += [side - sides[-1] for side in sides[:-1]] or sides
        if self._tokens:
            raise self._fail("an operator is missing, or a bracket is not matched")
        return np.array(rows)

    def _sum(self) -> Floats:
        total = self._product()
        while sign := self._take("+-"):
            total = total + self._product() if sign == "+" else total - self._product()
        return total

    def _product(self) -> Floats:
        total = self._factor()
        while operator := self._take("*/"):
            other = self._factor()
            if operator == "*" and other[:-1].any():
                total, other = other, total
            if other[:-1].any():
                raise self._fail("it is not linear in the coefficients")
            if operator == "/" and other[-1] == 0:
                raise self._fail("it divides by zero")
            total = total * other[-1] if operator == "*" else total / other[-1]
        return total

    def _factor(self) -> Floats:
        if sign := self._take("+-"):
            return self._factor() if sign == "+" else -self._factor()
        if self._take("("):
            inside = self._sum()
            if not self._take(")"):
                raise self._fail("a bracket is not closed")
            return inside
        if not self._tokens or isinstance(self._tokens[-1], str):
            raise self._fail("a name or a number is missing")
        return np.asarray(self._tokens.pop())


def read_constraints(R: Input, r: Input, names: Sequence[str]) -> tuple[Floats, Floats]:
    """Checked ``R`` and ``r``, from text, a list of texts, or numbers."""
    if isinstance(R, list | tuple) and R and all(isinstance(part, str) for part in R):
        R = ", ".join(R)
    if isinstance(R, str):
        if r is not None:
            raise ValueError("a hypothesis in text holds its own right side, so r must be None")
        R, r = _parse(R, names)
    matrix = np.atleast_2d(read_array(R, "R")).astype(np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != len(names) or not len(matrix):
        raise ValueError(
            f"R must have a row per constraint and a column per coefficient ({len(names)}, "
            f"with any intercept first), not the shape {matrix.shape}"
        )
    values = read_array(0 if r is None else r, "r")
    if values.shape not in ((), (len(matrix),)):
        raise ValueError(f"r must have a value per row of R ({len(matrix)}), not {values.shape}")
    if not (np.isfinite(matrix).all() and np.isfinite(values).all()):
        raise ValueError("the hypothesis holds NaN or infinity")
    if not are_independent(_balanced(matrix.T).T):
        raise ValueError("a constraint is empty, or follows from or contradicts the others")
    return matrix, np.full(len(matrix), values, dtype=np.float64)


def are_independent(rows: Floats) -> bool:
    return len(rows) <= rows.shape[1] and bool(linalg.svdvals(_balanced(rows))[-1] >= SINGULAR)


def _balanced(rows: Floats) -> Floats:
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    return np.asarray(rows / np.where(sizes > 0, sizes, 1))
