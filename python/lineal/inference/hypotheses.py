"""Wald tests of linear hypotheses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, special

from lineal._types import Floats
from lineal.inference.constraints import SINGULAR, are_independent
from lineal.inference.estimate import Estimate
from lineal.inference.sandwich import Covariance
from lineal.inference.tables import Page, Printable, Table, plain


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


def _least_variances(estimate: Estimate, matrices: Floats) -> Floats:
    """For each target, the robust variance of an effect that cannot be told from zero.

    Scores can cancel altogether, as within a cluster that has a parameter of its own.
    """
    return np.asarray(SINGULAR * np.maximum(np.abs(matrices).max(axis=(1, 2)), estimate.variance))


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
    if estimate.dependent and not are_independent(rows):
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
