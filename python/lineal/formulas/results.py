"""What `fit_formula` returns."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lineal._parameters import check_choice, check_count, thread_count
from lineal._types import Floats, Input
from lineal.files.source import Source
from lineal.formulas.absorb import LevelMeans
from lineal.formulas.batches import (
    Batch,
    Roles,
    Unseen,
    as_frame,
    cluster_labels,
    encode,
    gather,
    read_rows,
    refuse_level,
)
from lineal.formulas.design import Design
from lineal.formulas.levels import Levels, level_texts
from lineal.formulas.sources import name_column, open_source
from lineal.groups.fits import GroupFits
from lineal.inference import sandwich
from lineal.inference.anova import Term
from lineal.inference.estimate import Absorbed, WeightKind
from lineal.inference.summary import summarize
from lineal.inference.tables import Page, Printable
from lineal.inputs import ColumnBlocks
from lineal.models.base import LinearModel
from lineal.models.cross_validation import CrossValidatedModel


@dataclass(eq=False, repr=False)
class _Result(Printable):
    design: Design
    roles: Roles
    rows_used: int
    rows_dropped: int

    @property
    def formula(self) -> str:
        """The formula as it was given."""
        return self.design.formula.text

    def predict(self, data: Input, unseen: Unseen = "raise", **file_options: Any) -> Floats:
        """Predict each row of a table or file, on the scale of the formula's left side.

        Args:
            data: It needs only the columns on the right. An incomplete row gets NaN.
            unseen: Whether a level that the fit never saw is an error, or counts as the baseline.
            file_options: As for `read_table`.
        """
        return self._join(self.predict_batches(data, unseen, **file_options))

    def predict_batches(
        self, data: Input, unseen: Unseen = "raise", **file_options: Any
    ) -> Iterator[Floats]:
        """The result of `predict` in consecutive parts, for a file of any length."""
        source = open_source(data, file_options)
        return self._by_row(source, unseen, lambda batch: self._predict(batch, source, unseen))

    def _predict(self, batch: Batch, source: Source, unseen: Unseen) -> Floats:
        raise NotImplementedError

    def _row_shape(self) -> tuple[int, ...]:
        n_targets = len(self.design.target_names)
        return () if n_targets == 1 else (n_targets,)

    def _join(self, parts: Iterator[Floats], extra: tuple[int, ...] = ()) -> Floats:
        return np.concatenate([np.empty((0, *self._row_shape(), *extra)), *parts])

    def _by_row(
        self,
        source: Source,
        unseen: Unseen,
        compute: Callable[[Batch], Floats],
        extra: tuple[int, ...] = (),
    ) -> Iterator[Floats]:
        check_choice("unseen", unseen, ("raise", "baseline"))
        design = self.design
        for rows in read_rows(source, design.formula, design.states, self.roles, to_predict=True):
            result = np.full((rows.size, *self._row_shape(), *extra), np.nan)
            for batch in encode(rows, design, source, unseen) if len(rows) else ():
                places = slice(None) if batch.rows.kept is None else batch.rows.kept
                result[places] = compute(batch).reshape(-1, *result.shape[1:])
            yield result

    def _notes(self) -> list[str]:
        count = self.rows_dropped
        rows = "1 incomplete row was" if count == 1 else f"{count:,} incomplete rows were"
        return [f"Formula: {self.formula}", *([f"{rows} left out."] if count else [])]


@dataclass(eq=False, repr=False)
class GroupSummary(Printable):
    """What a `GroupedFormulaFit` prints, but with every group and its standard errors."""

    fits: GroupFits
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        return {"groups": self.fits.to_dict(), "notes": self.notes}

    def _pages(self) -> list[Page]:
        table = self.fits._table(slice(None), errors=True)
        return [replace(page, table=table, notes=self.notes) for page in self.fits._pages()]


@dataclass(eq=False, repr=False)
class GroupedFormulaFit(_Result):
    """A formula fitted to each group. It also has every attribute of its ``fits``.

    Attributes:
        fits: The `GroupFits`: ``keys``, ``coef``, ``intercept``, ``to_frame()`` and so on.
        rows_used: The number of complete rows.
        rows_dropped: The number of the others.
    """

    fits: GroupFits

    def __post_init__(self) -> None:
        # Like levels, groups are matched by their text, whatever type each table gives them.
        columns = self.fits.keys.reshape(len(self.fits), len(self.roles.by)).T
        self._keys = [pd.unique(column) for column in columns]
        self._numberings = [Levels(level_texts(pd.Index(keys).tolist())) for keys in self._keys]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "fits":
            raise AttributeError(name)
        return getattr(self.fits, name)

    def summary(self) -> "GroupSummary":
        """A table of every group, with classical standard errors."""
        return GroupSummary(self.fits, self._notes())

    def _predict(self, batch: Batch, source: Source, unseen: Unseen) -> Floats:
        groups = []
        for name, keys, numbering in zip(self.roles.by, self._keys, self._numberings, strict=True):
            codes = numbering.codes(batch.grouping(name))
            if codes.min() < 0:
                raise refuse_level(batch.rows, ("grouping", name), name, codes, source, None)
            groups.append(keys[codes])
        return self.fits.predict(batch.x, tuple(groups))

    def _pages(self) -> list[Page]:
        return [replace(page, notes=[*page.notes, *self._notes()]) for page in self.fits._pages()]


@dataclass(eq=False, repr=False)
class FormulaFit(_Result):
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
        if getattr(self.estimator, "n_features_in_", p) != p or not hasattr(
            self.estimator, "predict"
        ):
            raise ValueError("the estimator does not take the formula's columns")
        expected = means and (
            self.roles.absorb,
            (len(means.levels), p + n_targets),
            (len(means.levels),),
        )
        if means and (means.name, means.means.shape, means.weights.shape) != expected:
            raise ValueError("the absorbed effects do not match the formula")

    def __getstate__(self) -> dict[str, Any]:
        """Rows never travel with a fit."""
        return vars(self) | {"_source": None}

    @property
    def coef(self) -> Any:
        """The intercept and the coefficients as a pandas series; a frame for many targets."""
        model, targets = self.estimator, self.design.target_names
        names, values = self.design.feature_names, np.reshape(model.coef_, (len(targets), -1)).T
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
        if clusters is not None and cov_type != "cluster":
            raise ValueError(f"clusters goes with cov_type='cluster', not {cov_type!r}")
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
        step = check_count("every", every)

        def thinned() -> Iterator[Batch]:
            seen = 0
            for batch, _ in self._batches(self._reopen(data, file_options)):
                size = len(batch.rows)
                yield batch if step == 1 else batch.subset(np.arange(-seen % step, size, step))
                seen += size

        x, y, weights, _ = gather(thinned())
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
            labels = tuple(cluster_labels(batch.rows, n, source, names[n]) for n in names) or None
            yield sandwich.Batch(batch.x, batch.y, batch.weights, labels, levels)

    def _pages(self) -> list[Page]:
        if isinstance(self.estimator, LinearModel):
            return list(self.summary()._pages())
        return [Page(repr(self.estimator), {"Rows": self.rows_used}, notes=self._notes())]
