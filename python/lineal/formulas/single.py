"""What `fit_formula` returns without ``by``."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lineal._parameters import check_count, thread_count
from lineal._types import Floats, Input, Numbers
from lineal.files.source import Source
from lineal.formulas.absorb import LevelMeans
from lineal.formulas.batches import (
    Batch,
    Unseen,
    encode,
    read_rows,
    refuse_level,
)
from lineal.formulas.gathering import as_frame, gather
from lineal.formulas.levels import Levels
from lineal.formulas.results import FormulaResult
from lineal.formulas.rows import Rows
from lineal.formulas.sources import name_column, open_source
from lineal.inference import sandwich
from lineal.inference.anova import Term
from lineal.inference.estimate import Absorbed, WeightKind
from lineal.inference.summary import check_clusters, summarize
from lineal.inference.tables import Page
from lineal.inputs import ColumnBlocks
from lineal.models.base import LinearModel
from lineal.models.cross_validation import CrossValidatedModel


@dataclass(eq=False, repr=False)
class FormulaFit(FormulaResult):
    """A fitted formula.

    Attributes:
        estimator: The fitted estimator, whose features are the formula's columns.
        rows_used: The number of complete rows.
        rows_dropped: The number of the others.
    """

    estimator: Any
    level_means: LevelMeans | None

    def __post_init__(self) -> None:
        self._source: Source | None = None
        design, means = self.design, self.level_means
        p, n_targets = len(design.feature_names), len(design.target_names)
        n_features = getattr(self.estimator, "n_features_in_", p)
        if n_features != p or not hasattr(self.estimator, "predict"):
            raise ValueError("the estimator does not take the formula's columns")
        if means is not None and (
            means.name != self.roles.absorb
            or means.means.shape != (len(means.levels), p + n_targets)
            or means.weights.shape != (len(means.levels),)
        ):
            raise ValueError("the absorbed effects do not match the formula")

    def __getstate__(self) -> dict[str, Any]:
        """Rows never travel with a fit."""
        return vars(self) | {"_source": None}

    @property
    def coef(self) -> Any:
        """The intercept and the coefficients as a pandas series; a frame for many targets."""
        model, targets = self.estimator, self.design.target_names
        names, values = self.design.feature_names, np.reshape(model.coef_, (len(targets), -1)).T
        if len(values) != len(names):
            raise AttributeError("the coefficients are not those of the terms; see estimator.coef_")
        if getattr(model, "fit_intercept", False):
            names, values = ["Intercept", *names], np.vstack([model.intercept_, values])
        table = pd.DataFrame(values, index=names, columns=targets)
        return table if len(targets) > 1 else table.iloc[:, 0]

    @property
    def effects(self) -> Any:
        """The intercept of each level of the absorbed column, indexed by its text."""
        if self.level_means is None:
            raise AttributeError("there are effects only if absorb was given")
        targets = self.design.target_names
        table = pd.DataFrame(self._effects, index=self.level_means.levels, columns=targets)
        return table if len(targets) > 1 else table.iloc[:, 0]

    @functools.cached_property
    def _effects(self) -> Floats:
        assert self.level_means is not None
        x, y = np.hsplit(self.level_means.means, [len(self.design.feature_names)])
        blocks = ColumnBlocks([[x]], x.shape, tuple(self.design.feature_names))
        return y - self._apply(blocks).reshape(y.shape)

    def _takes_sparse(self) -> bool:
        return isinstance(self.estimator, LinearModel)

    def _apply(self, x: ColumnBlocks) -> Floats:
        model = self.estimator
        return np.asarray(model.predict(x if isinstance(model, LinearModel) else as_frame(x)))

    def _predict(self, batch: Batch, source: Source, unseen: Unseen) -> Floats:
        predicted, means = self._apply(batch.x), self.level_means
        if means is None:
            return predicted
        codes = means.codes(batch)
        effects = self._effects[codes]
        if codes.min() < 0:
            if unseen == "raise":
                key = ("grouping", means.name)
                raise refuse_level(batch.rows, key, means.name, codes, source, unseen)
            effects[codes < 0] = np.average(self._effects, axis=0, weights=means.weights)
        return predicted.reshape(effects.shape) + effects

    def predict_interval(
        self,
        data: Input,
        level: float = 0.95,
        kind: str = "prediction",
        unseen: Unseen = "raise",
        **file_options: Any,
    ) -> tuple[Floats, Floats]:
        """The lower and upper ends of the estimator's interval for each row."""
        if self.level_means is not None:
            raise ValueError("intervals cannot allow for absorbed effects; fit them with C()")

        def compute(batch: Batch) -> Floats:
            return np.stack(self.estimator.predict_interval(batch.x, level, kind), axis=-1)

        parts = self._by_row(open_source(data, file_options), unseen, compute, (2,))
        ends = self._join(parts, (2,))
        return ends[..., 0], ends[..., 1]

    def terms(self) -> list[Term]:
        """Each term that has columns, with their positions among the features."""
        widths = self.design.term_widths
        starts = itertools.accumulate(widths, initial=0)
        return [
            Term(":".join(term), range(start, start + width), frozenset(term))
            for term, start, width in zip(self.design.formula.terms, starts, widths, strict=False)
            if width
        ]

    def summary(
        self,
        cov_type: sandwich.CovType = "classical",
        *,
        clusters: Input = None,
        lags: int | None = None,
        weights: WeightKind = "precision",
        data: Input = None,
        **file_options: Any,
    ) -> Any:
        """The estimator's report. Any errors but the classical ones read the rows again.

        Args:
            cov_type: As for an estimator's ``summary``, like ``lags`` and ``weights``.
            clusters: The name of a column, two names, or a label for each row of the data.
            data: The table or file that was fitted. Only a loaded fit needs it.
            file_options: As for `read_table`.
        """
        model, means = self.estimator, self.level_means
        if not isinstance(model, LinearModel):
            raise TypeError(
                f"only lineal's linear models have a summary, not {type(model).__name__}"
            )
        check_clusters(cov_type, clusters)
        absorbed = Absorbed(means.name, means.weights, means.y_variance) if means else None
        batches = None
        if cov_type != "classical":
            batches = self._robust_batches(self._reopen(data, file_options), clusters)
        return summarize(
            model,
            batches,
            cov_type=cov_type,
            lags=lags,
            weights=weights,
            absorbed=absorbed,
            notes=self._notes(),
        )

    def matrices(
        self, data: Input = None, *, every: int = 1, **file_options: Any
    ) -> tuple[Any, Any, Floats | None]:
        """``X`` and ``y`` as the estimator saw them, in pandas, and the weights.

        Args:
            data: The table or file that was fitted. Only a loaded fit needs it.
            every: Keep one complete row in this many.
            file_options: As for `read_table`.
        """
        step, source = check_count("every", every), self._reopen(data, file_options)

        def thinned() -> Iterator[Batch]:
            seen = 0
            for batch, _ in self._batches(source):
                size = len(batch.rows)
                yield batch if step == 1 else batch.subset(np.arange(-seen % step, size, step))
                seen += size

        x, y, weights, _ = gather(thinned(), source)
        return as_frame(x), as_frame(y), weights

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if isinstance(self.estimator, CrossValidatedModel) and hasattr(self.estimator, "alpha_"):
            alphas = ", ".join(f"{alpha:.5g}" for alpha in np.ravel(self.estimator.alpha_))
            notes.append(f"alpha = {alphas}, chosen by cross-validation.")
        return notes

    def _reopen(self, data: Input, file_options: dict[str, Any]) -> Source:
        if data is not None:
            return open_source(data, file_options)
        if self._source is None:
            raise ValueError("a loaded fit has no rows; pass the table or file again, as data=")
        return self._source

    def _batches(self, source: Source, carried: Sequence[str] = ()) -> Iterator[tuple[Batch, Any]]:
        """The rows as they were fitted, and their levels of any absorbed effect."""
        threads = thread_count(getattr(self.estimator, "n_jobs", None))
        design, means = self.design, self.level_means
        reader = read_rows(source, design.formula, design.states, self.roles, carried=carried)
        for rows in filter(len, reader):
            for batch in encode(rows, design, source):
                yield from [(batch, None)] if means is None else means.centre(batch, threads)

    def _robust_batches(self, source: Source, clusters: Input) -> Iterator[sandwich.Batch]:
        is_pair = isinstance(clusters, list | tuple) and 0 < len(clusters) <= 2
        names: dict[str, Levels] = {}
        for number, column in enumerate(clusters if is_pair else [clusters]):
            if column is not None:
                source, name = name_column(source, column, f"clusters{number or ''}")
                names[name] = Levels()
        for batch, levels in self._batches(source, list(names)):
            labels = tuple(_cluster_labels(batch.rows, n, source, names[n]) for n in names) or None
            yield sandwich.Batch(batch.x, batch.y, batch.weights, labels, levels)

    def _pages(self) -> list[Page]:
        if isinstance(self.estimator, LinearModel):
            return list(self.summary()._pages())
        return [Page(repr(self.estimator), {"Rows": self.rows_used}, notes=self._notes())]


def _cluster_labels(rows: Rows, name: str, source: Source, numbering: Levels) -> Numbers:
    """A number for each row's cluster, which ``numbering`` keeps the same over the batches."""
    column = rows.values["carried", name]
    if column.codes.min() < 0:
        place = source.locate(rows.source_row(column.codes.argmin()))
        raise ValueError(f"{place}, column {name!r}: a row of the fit has no cluster")
    numbering.extend(column)
    return numbering.codes(column)
