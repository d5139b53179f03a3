"""What ``fit_groups`` and ``fit_rolling`` return."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from lineal import _core
from lineal._parameters import thread_count
from lineal._types import Floats, Input, Numbers
from lineal.inference.tables import Page, Printable, Table
from lineal.inputs import Matrix, Schema, read_features
from lineal.inputs.dataset import feature_names, target_names
from lineal.inputs.labels import hashable_keys, read_labels, require_labels_align

#: In the order of the C++ enum ``FitStatus``.
STATUSES = ("ok", "too_few_rows", "collinear", "dropped_columns", "failed")
_STATUS_NAMES = np.array(STATUSES, dtype=object)

_ROWS_SHOWN = 20


@dataclass(repr=False, eq=False)
class Fits(Printable):
    """Many fits of one model. Each array has a row per fit, then an axis of targets if ``y`` has.

    What a fit does not have is NaN.

    Attributes:
        coef: The slopes.
        intercept: The intercepts; zero if the model has none.
        stderr: The slopes' classical standard errors, for `LinearRegression`.
        intercept_stderr: The same for the intercepts.
        r2: R², uncentred if there is no intercept.
        n_rows: The number of rows of positive weight.
        status_codes: ``status`` as small numbers, where 0 is ``"ok"``.
    """

    coef: Floats
    intercept: Floats
    stderr: Floats
    intercept_stderr: Floats
    r2: Floats
    n_rows: Numbers
    status_codes: Numbers
    schema: Schema
    n_jobs: int | None

    @classmethod
    def _blank(cls, n_fits: int, schema: Schema, n_jobs: int | None, *rest: Any) -> Self:
        """With room for the results, which is not yet filled."""
        n_features, n_targets = schema[:2]
        size = 8.0 * n_fits * n_targets * (2 * n_features + 4)
        _core.require_memory(size, "the results of the fits")
        single = (n_fits,) if schema.y_is_vector else (n_fits, n_targets)
        slopes = (*single, n_features)
        floats = [np.empty(shape) for shape in (slopes, single, slopes, single, single)]
        counts = np.empty(n_fits, np.int64), np.empty(n_fits, np.uint8)
        arguments: list[Any] = [*floats, *counts, schema, n_jobs, *rest]
        return cls(*arguments)

    @property
    def status(self) -> Numbers:
        """``"ok"``, ``"too_few_rows"``, ``"collinear"``, ``"dropped_columns"`` or ``"failed"``."""
        return _STATUS_NAMES.take(self.status_codes)

    def __len__(self) -> int:
        return len(self.status_codes)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each fit."""
        return self._table(slice(None), errors=True).to_frame()

    def to_dict(self) -> dict[str, Any]:
        """The columns of `to_frame`, ready for JSON."""
        return self._table(slice(None), errors=True).to_dict()

    def _labels(self, rows: Any) -> tuple[str, Any]:
        """What a fit is of, and a label for each of these."""
        return "row", np.arange(len(self))[rows]

    def _figures(self) -> dict[str, Floats]:
        """The columns with one value per fit and target."""
        return {"r2": self.r2}

    def _table(self, rows: Any, *, errors: bool) -> Table:
        fixed = {"n_rows": self.n_rows[rows], "status": _STATUS_NAMES[self.status_codes[rows]]}
        columns: dict[str, Any] = {}

        title, labels = self._labels(rows)
        # A feature may be named like any other column.
        features, taken = [], {title, "Intercept", *fixed, *self._figures()}
        for name in feature_names(self.schema):
            while taken & {name, f"{name}_stderr"} or name == "Intercept_stderr":
                name += "_"
            features.append(name)
            taken |= {name, f"{name}_stderr"}
        for k, target in enumerate(target_names(self.schema)):
            prefix = f"{target}:" if self.schema.n_targets > 1 else ""
            part = rows if self.intercept.ndim == 1 else (rows, k)
            blocks = [
                ("", self.intercept, self.coef),
                ("_stderr", self.intercept_stderr, self.stderr),
            ]
            for suffix, intercept, slopes in blocks[: 1 + errors]:
                columns[f"{prefix}Intercept{suffix}"] = intercept[part]
                for name, values in zip(features, slopes[part].T, strict=True):
                    columns[f"{prefix}{name}{suffix}"] = values
            for name, values in self._figures().items():
                columns[prefix + name] = values[part]
        return Table(columns | fixed, labels, title)

    def _pages(self) -> list[Page]:
        counts = np.bincount(self.status_codes, minlength=len(STATUSES))
        facts = {status: count for status, count in zip(STATUSES, counts, strict=True) if count}
        rows: Any = slice(None)
        notes = []
        if len(self) > _ROWS_SHOWN:
            rows = np.r_[: _ROWS_SHOWN // 2, len(self) - _ROWS_SHOWN // 2 : len(self)]
            notes = [f"These are the first and last {_ROWS_SHOWN // 2}; to_frame() has them all."]
        table = self._table(rows, errors=False)
        return [Page(f"{len(self)} fits, by {table.index_title}", facts, table, notes)]

    def _predict(self, x: Matrix, fit_of_row: Numbers) -> Floats:
        """Each row from its own fit; NaN where that is -1."""
        coef = self.coef.reshape(-1, self.schema.n_features)
        predicted = _core.predict_each(
            x, fit_of_row, coef, self.intercept, self.schema.n_targets, thread_count(self.n_jobs)
        )
        return predicted[:, 0] if self.intercept.ndim == 1 else predicted


@dataclass(repr=False, eq=False)
class GroupFits(Fits):
    """A fit for each group, with all that `Fits` has.

    Attributes:
        keys: The groups' labels, sorted; a matrix if ``groups`` had several columns.
    """

    keys: Numbers

    def predict(self, X: Input, groups: Input) -> Floats:
        """Predict each row from the fit of its group; NaN if that group could not be fitted."""
        x = read_features(X, self.schema, "the group fits")
        require_labels_align(groups, "groups", X=X)
        labels = read_labels(groups, "groups", x.shape[0])
        position_of = {key: position for position, key in enumerate(hashable_keys(self.keys))}
        try:
            positions = np.array([position_of[key] for key in hashable_keys(labels.keys)], np.int64)
        except KeyError as error:
            raise ValueError(f"there is no fit for the group {error.args[0]!r}") from None
        predicted = self._predict(x, positions[labels.codes])
        if not np.isfinite(predicted).all():
            _core.require_finite(x, "X")
        return predicted

    def _labels(self, rows: Any) -> tuple[str, Any]:
        keys = self.keys[rows]
        return "group", keys if keys.ndim == 1 else hashable_keys(keys)


@dataclass(repr=False, eq=False)
class RollingFits(Fits):
    """A fit for each row, to the window that ends there, with all that `Fits` has.

    Attributes:
        forecast: Each row predicted from the window before it, which has not seen it.
        index: The index of pandas input, which labels the rows of `to_frame`; else None. It is
            not saved.
    """

    forecast: Floats
    index: Any = field(default=None, init=False)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each fit, and the input's index if it had one."""
        frame = super().to_frame()
        return frame if self.index is None else frame.set_axis(self.index)

    def _labels(self, rows: Any) -> tuple[str, Any]:
        return super()._labels(rows) if self.index is None else ("row", self.index[rows])

    def _figures(self) -> dict[str, Floats]:
        return {**super()._figures(), "forecast": self.forecast}
