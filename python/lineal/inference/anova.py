"""F tests between nested fits, and of each term of a formula."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lineal._types import Floats
from lineal.inference.hypotheses import f_test, test_columns
from lineal.inference.least_squares import Report
from lineal.inference.sandwich import Covariance
from lineal.inference.tables import Page, Printable, Table, plain, stack_frames


class Term(NamedTuple):
    """Features that are tested together."""

    name: str
    columns: Sequence[int]  #: Their positions, not counting the intercept.
    factors: frozenset[str]  #: A term contains another if it has all of its factors, and more.


@dataclass(frozen=True, repr=False)
class Anova(Printable):
    """A table of F tests. With many targets, the figures that depend on them have a row for each.

    Attributes:
        names: What each test is of.
        df: The number of dimensions that it tests.
        sum_sq: What those add to the explained sum of squares.
        f_statistic: Its statistic.
        p_value: Its p-value.
        df_resid: The residual degrees of freedom of the largest model.
        rss: That model's residual sum of squares.
    """

    title: str
    target_names: list[str]
    names: list[str]
    df: Floats
    sum_sq: Floats
    f_statistic: Any
    p_value: Any
    df_resid: float
    rss: Any

    def to_frame(self) -> Any:
        """The table, with a last row for the residuals, as a pandas frame."""
        return stack_frames(self._tables(), None if np.ndim(self.rss) == 0 else self.target_names)

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, ready for JSON."""
        return dict(plain(vars(self)))

    def _tables(self) -> list[Table]:
        tables = []
        for k, rss in enumerate(np.ravel(self.rss)):
            sum_sq, f, p = (
                np.reshape(values, (np.size(self.rss), -1))[k]
                for values in (self.sum_sq, self.f_statistic, self.p_value)
            )
            columns = {
                "df": [*self.df.tolist(), self.df_resid],
                "sum_sq": np.append(sum_sq, rss),
                "f_statistic": np.append(f, np.nan),
                "p_value": np.append(p, np.nan),
            }
            tables.append(Table(columns, [*self.names, "Residual"]))
        return tables

    def _pages(self) -> list[Page]:
        pairs = zip(self.target_names, self._tables(), strict=True)
        return [Page(f"{self.title} of {target}", table=table) for target, table in pairs]


def anova(*fits: Any, **options: Any) -> Anova:
    """Compare nested least-squares fits, or test each term of a formula.

    ``anova(smaller, larger)`` tests what the larger fit adds; its ``f_statistic`` and ``p_value``
    are numbers. More fits give a test for each step, all against the noise of the largest. They
    must share their rows, target and weights.

    ``anova(formula_fit)`` tests each term after all that do not contain it (type II).

    Args:
        fits: Fitted models or formula fits.
        options: For ``summary``: ``weights``, and for one formula fit also ``cov_type`` and so on.
    """
    if not fits or (len(fits) == 1 and not hasattr(fits[0], "terms")):
        raise TypeError("anova takes one formula fit, or two or more nested fits")
    if len(fits) == 1:
        return _test_terms(_report_of(fits[0], options), fits[0].terms())
    if options.get("cov_type", "classical") != "classical":
        raise ValueError("nested fits are compared with classical errors; use report.test instead")
    return _compare([_report_of(fit, options) for fit in fits])


def _report_of(fit: Any, options: dict[str, Any]) -> Report:
    report = fit.summary(**options) if hasattr(fit, "summary") else None
    if not isinstance(report, Report):
        raise ValueError(
            "anova needs least-squares fits with no penalty or constraint, "
            f"which this {type(fit).__name__} is not"
        )
    return report


def _test_terms(report: Report, terms: Sequence[Term]) -> Anova:
    estimate = report._estimate
    classical = Covariance(None, estimate.df_resid, "classical")

    def test(term: Term, covariance: Covariance) -> tuple[Floats, int]:
        above = [j for other in terms if other.factors > term.factors for j in other.columns]
        both, df_both = test_columns(estimate, covariance, [*above, *term.columns])
        rest, df_rest = test_columns(estimate, covariance, above)
        return np.maximum(both - rest, 0), df_both - df_rest

    shape = (len(estimate.error), len(terms))
    statistics, sum_sq, df = np.empty(shape), np.empty(shape), np.empty(len(terms), dtype=int)
    for i, term in enumerate(terms):
        statistics[:, i], df[i] = test(term, report._covariance)
        sum_sq[:, i] = test(term, classical)[0] * estimate.sigma**2
    f, p = f_test(statistics, df, report.df_inference)
    errors = "" if report.cov_type == "classical" else f", {report._covariance.description}"
    return Anova(
        f"Analysis of variance (type II{errors})",
        report.target_names,
        [term.name for term in terms],
        df,
        report._shaped(sum_sq),
        report._shaped(f),
        report._shaped(p),
        report.df_resid,
        report.rss,
    )


def _compare(reports: list[Report]) -> Anova:
    for smaller, larger in pairwise(reports):
        _require_nested(smaller, larger)
    largest = reports[-1]
    estimate = largest._estimate
    errors = np.column_stack([_errors_like(report, largest) for report in reports])
    gains = np.maximum(-np.diff(errors), 0)
    df = -np.diff([round(report.df_resid - largest.df_resid) for report in reports])
    with np.errstate(divide="ignore", invalid="ignore"):
        f, p = f_test(gains / estimate.variance[:, None], df, largest.df_resid)
    if len(reports) == 2:
        f, p = f[:, 0], p[:, 0]
    return Anova(
        "Comparison of nested fits",
        largest.target_names,
        [f"Fit {i + 1} over fit {i}" for i in range(1, len(reports))],
        df,
        largest._shaped(gains * estimate.weight_sum * estimate.target_units[:, None] ** 2),
        largest._shaped(f),
        largest._shaped(p),
        largest.df_resid,
        largest.rss,
    )


def _errors_like(report: Report, other: Report) -> Floats:
    """The mean squared residuals in the units of another fit."""
    estimate = report._estimate
    return estimate.error * np.square(estimate.target_units / other._estimate.target_units)


def _require_nested(smaller: Report, larger: Report) -> None:
    a, b = smaller._estimate.moments, larger._estimate.moments
    if a.n_rows != b.n_rows:
        raise ValueError(f"the fits must share their rows, but have {a.n_rows} and {b.n_rows}")
    same = a.n_targets == b.n_targets and np.allclose(
        [a.weight_sum, a.log_weight_sum], [b.weight_sum, b.log_weight_sum], rtol=1e-9, atol=0
    )
    # Absorbing effects changes the target that the moments describe.
    if same and not (smaller._estimate.absorbed or larger._estimate.absorbed):
        gaps = np.abs(a.y_mean - b.y_mean) + np.abs(a.y_std - b.y_std)
        same = bool(np.all(gaps <= 1e-9 * b.y_std + 1e-14 * np.abs(b.y_mean)))
    if not same:
        raise ValueError("the fits must share their target and their weights")
    if smaller.df_resid <= larger.df_resid:
        raise ValueError("each fit must have more parameters than the one before it")
    errors = larger._estimate.error
    if (np.sqrt(errors / _errors_like(smaller, larger).clip(1e-300)) > 1 + 1e-9).any():
        raise ValueError("the fits are not nested: the larger one has the larger residuals")
