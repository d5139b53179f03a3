"""What ``summary`` returns for any model, and what the richer reports build on."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from lineal._types import Floats
from lineal.inference.tables import Page, Printable, Table, plain, stack_frames

_HEADERS = {
    "coef": "coef",
    "stderr": "std err",
    "std": "std dev",
    "p_positive": "P(> 0)",
    "t_value": "t",
    "p_value": "p",
    "lower": "2.5%",
    "upper": "97.5%",
    "standardized_coef": "std coef",
    "vif": "VIF",
}


class Fit(NamedTuple):
    """What any model can say of itself, with a row for each target."""

    model: str
    names: list[str]
    target_names: list[str]
    flat: bool  #: Whether the report leaves out the axis of targets.
    coef: Floats
    standardized_coef: Floats
    n_rows: int | None
    r2: Floats
    r2_kind: str  #: "centred", "uncentred" or "within".


def t_quantile(level: float, df: float) -> float:
    """How many standard errors an interval of this level reaches to each side."""
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    return float(-special.stdtrit(df, (1 - level) / 2))


class FitReport(Printable):
    """The coefficients and the fit of any model. It prints as text and as HTML.

    Arrays have the intercept first. With many targets they have a row for each, like ``coef_``,
    and each figure becomes an array.

    Attributes:
        names: Of the coefficients.
        target_names: Of the targets.
        coef: The coefficients.
        standardized_coef: The same if every column had mean 0 and deviation 1.
        n_rows: The number of rows of positive weight.
        r2: The share of the target's sum of squares that the fit explains.
        r2_kind: What that sum is taken about: the mean (``"centred"``), zero (``"uncentred"``,
            with no intercept) or the means of the absorbed levels (``"within"``).
        notes: What a reader should know, as sentences.
    """

    #: What `to_dict` holds.
    _FIELDS: tuple[str, ...] = (
        *("model", "names", "target_names", "coef", "standardized_coef"),
        *("n_rows", "r2", "r2_kind", "notes"),
    )

    def __init__(self, fit: Fit, notes: Sequence[str]) -> None:
        self._fit = fit
        self.model = fit.model
        self.names = fit.names
        self.target_names = fit.target_names
        self.coef: Floats = self._shaped(fit.coef)
        self.standardized_coef: Floats = self._shaped(fit.standardized_coef)
        self.n_rows = fit.n_rows
        self.r2 = self._shaped(fit.r2)
        self.r2_kind = fit.r2_kind
        self.notes = list(notes)
        if fit.r2_kind == "uncentred":
            self.notes.append("There is no intercept, so R² is uncentred: it compares with zero.")

    def to_frame(self) -> Any:
        """The coefficients as a pandas frame; with many targets, indexed by target and name."""
        tables = [Table(self._columns(k), self.names) for k in range(len(self.target_names))]
        return stack_frames(tables, None if self._fit.flat else self.target_names)

    def to_dict(self) -> dict[str, Any]:
        """Every attribute, ready for JSON: lists for arrays, and None for NaN."""
        return {name: plain(getattr(self, name)) for name in self._FIELDS}

    def _shaped(self, values: Floats) -> Any:
        return values[0] if self._fit.flat else values

    def _of_target(self, values: Any, k: int) -> Any:
        return values if self._fit.flat else values[k]

    @property
    def _r2_label(self) -> str:
        return "R²" if self.r2_kind == "centred" else f"R² ({self.r2_kind})"

    def _columns(self, k: int) -> dict[str, Floats]:
        return {"coef": self._fit.coef[k], "standardized_coef": self._fit.standardized_coef[k]}

    def _facts(self, k: int) -> dict[str, object]:
        return {} if self.n_rows is None else {"Rows": self.n_rows, self._r2_label: self._fit.r2[k]}

    def _pages(self) -> list[Page]:
        pages = []
        for k, target in enumerate(self.target_names):
            shown = {_HEADERS[name]: values for name, values in self._columns(k).items()}
            notes = self.notes if k == len(self.target_names) - 1 else ()
            title = f"{self.model} of {target}"
            pages.append(Page(title, self._facts(k), Table(shown, self.names), notes))
        return pages


class IntervalReport(FitReport):
    """A report with an interval around each coefficient."""

    def _reach(self, level: float) -> Floats:
        raise NotImplementedError

    def conf_int(self, level: float = 0.95) -> Floats:
        """The two ends of each coefficient's central interval, on the last axis."""
        reach = self._reach(level)
        return np.stack([self.coef - reach, self.coef + reach], axis=-1)

    def to_dict(self) -> dict[str, Any]:
        """Every attribute and the 95% ``conf_int``, ready for JSON."""
        return {**super().to_dict(), "conf_int": plain(self.conf_int())}
