"""Linear hypotheses: reading them, and their Wald tests."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, special

from lineal._types import Floats, Input
from lineal.inference.estimate import Estimate
from lineal.inference.sandwich import Covariance
from lineal.inference.tables import Page, Printable, Table, plain
from lineal.inputs.arrays import read_array

# A covariance with a smaller ratio of eigenvalues is singular but for rounding.
_SINGULAR = 1e-13

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True, repr=False)
class WaldTest(Printable):
    """A Wald test of ``R @ coef = r``. With many targets, each figure has a value per target.

    Attributes:
        f_statistic: The statistic; the square of t if there is one constraint.
        p_value: Its p-value.
        df_num: The number of constraints.
        df_denom: The degrees of freedom of the covariance.
        effect: ``R @ coef - r``.
        stderr: The standard error of each effect.
    """

    f_statistic: Any
    p_value: Any
    df_num: int
    df_denom: float
    effect: Floats
    stderr: Floats

    def to_dict(self) -> dict[str, Any]:
        """Every figure, ready for JSON."""
        return dict(plain(vars(self)))

    def _pages(self) -> list[Page]:
        pages = []
        for k, (effect, stderr) in enumerate(
            zip(*np.atleast_2d(self.effect, self.stderr), strict=True)
        ):
            facts = {
                f"F({self.df_num}, {self.df_denom:.10g})": np.ravel(self.f_statistic)[k],
                "p": np.ravel(self.p_value)[k],
            }
            table = Table({"effect": effect, "std err": stderr}, range(1, self.df_num + 1))
            title = "Wald test" + (f" for target {k}" if self.effect.ndim == 2 else "")
            pages.append(Page(title, facts, table))
        return pages


def parse_constraints(text: str, names: Sequence[str]) -> tuple[Floats, Floats]:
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
        R, r = parse_constraints(R, names)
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
    balanced = _balanced(_balanced(matrix.T).T)
    if len(matrix) > len(names) or linalg.svdvals(balanced)[-1] < _SINGULAR:
        raise ValueError("a constraint is empty, or follows from or contradicts the others")
    return matrix, np.full(len(matrix), values, dtype=np.float64)


def _balanced(rows: Floats) -> Floats:
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    return np.asarray(rows / np.where(sizes > 0, sizes, 1))


def _least_variances(estimate: Estimate, matrices: Floats) -> Floats:
    """For each target, the robust variance of an effect that cannot be told from zero.

    Scores can cancel altogether, as within a cluster that has a parameter of its own.
    """
    return np.asarray(_SINGULAR * np.maximum(np.abs(matrices).max(axis=(1, 2)), estimate.variance))


def wald_statistics(
    estimate: Estimate, covariance: Covariance, directions: Floats, gaps: Floats
) -> Floats:
    """For each target, the χ² statistic of ``gaps`` along orthonormal directions of the effects."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if covariance.matrices is None or not directions.size:
            return np.asarray(np.square(gaps).sum(axis=1) / estimate.variance)
        result = np.full(len(gaps), np.nan)
        least = _least_variances(estimate, covariance.matrices)
        for k, matrix in enumerate(covariance.matrices):
            values, vectors = linalg.eigh(directions.T @ matrix @ directions)
            if values[0] > least[k]:
                result[k] = (np.square(gaps[k] @ vectors) / values).sum()
    return result


def f_test(statistics: Any, df_num: Any, df_denom: float) -> tuple[Floats, Floats]:
    """F statistics and p-values from χ² statistics. Both are NaN if nothing is tested."""
    f = statistics / np.where(np.asarray(df_num) > 0, df_num, np.nan)
    return f, special.fdtrc(df_num, df_denom, f)


def variances_along(estimate: Estimate, covariance: Covariance, rows: Floats) -> Floats:
    """For each target, the variance of each row's product with the effects; NaN if not positive."""
    if covariance.matrices is None:
        return np.outer(estimate.variance, np.square(rows).sum(axis=1))
    variances = (rows @ covariance.matrices * rows).sum(axis=2)
    least = np.outer(_least_variances(estimate, covariance.matrices), np.square(rows).sum(axis=1))
    return np.where(variances > least, variances, np.nan)


def test_constraints(
    estimate: Estimate, covariance: Covariance, coef: Floats, R: Floats, r: Floats
) -> WaldTest:
    """The test of checked constraints, with a row of results for each target."""
    sizes = np.abs(R / estimate.units).max(axis=1)
    scaled = R / estimate.units / sizes[:, None]
    allowed = estimate.is_estimable(scaled)
    if estimate.drops:
        allowed |= ~(scaled @ estimate.free_directions()).any(axis=1)
    if not allowed.all():
        raise ValueError(
            f"constraint {allowed.argmin() + 1} cannot be tested: the columns are collinear, "
            "so the data do not determine that combination of the coefficients"
        )
    rows = scaled @ estimate.basis
    if estimate.dependent and (
        len(rows) > estimate.size or linalg.svdvals(_balanced(rows))[-1] < _SINGULAR
    ):
        raise ValueError("a constraint follows from the others, because the columns are collinear")
    directions, triangle = linalg.qr(rows.T, mode="economic")
    effect = coef @ R.T - r
    scales = np.outer(estimate.target_units, sizes)
    gaps = linalg.solve_triangular(triangle, (effect / scales).T, trans="T").T
    f, p = f_test(wald_statistics(estimate, covariance, directions, gaps), len(R), covariance.df)
    stderr = np.sqrt(variances_along(estimate, covariance, rows)) * scales
    return WaldTest(f, p, len(R), covariance.df, effect, stderr)


def test_columns(
    estimate: Estimate, covariance: Covariance, columns: Sequence[int]
) -> tuple[Floats, int]:
    """The χ² statistics for dropping these features, and how many dimensions that takes away."""
    positions = estimate.first + np.array(columns, dtype=int)
    rows = estimate.basis[positions]
    if estimate.dependent and len(positions):
        free = estimate.free_directions()[positions]
        rows = linalg.null_space(free.T, rcond=1e-6).T @ rows
    if not len(rows):
        return np.zeros_like(estimate.error), 0
    directions = linalg.qr(rows.T, mode="economic")[0]
    gaps = estimate.effects @ directions
    return wald_statistics(estimate, covariance, directions, gaps), directions.shape[1]
