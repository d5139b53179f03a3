"""Which rows a fit misses, and which ones it leans on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal import _core
from lineal._types import Floats, Input
from lineal.inference.estimate import count_rows, require_estimate
from lineal.inference.tables import Page, Printable, Table
from lineal.models.base import LinearModel

# Nearer to one than this, a leverage is one: the fit passes through the row whatever its target.
_LEAST_SLACK = 1e-12

_ROWS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class Diagnostics(Printable):
    """One value per row, and with many targets a column for each, as from ``predict``.

    Attributes:
        fitted: The predictions.
        residuals: ``y - fitted``.
        leverage: The diagonal of the hat matrix, which all targets share.
        standardized: Each residual over its standard error.
        studentized: The same, with the noise estimated from the other rows.
        cooks_distance: How far the fit would move without the row.
        loo_residuals: Each row's error when it is predicted from the others.
        train_rmse: The root of the weighted mean of the squared residuals.
        loo_rmse: The same for ``loo_residuals``: an estimate of the error on new rows.
    """

    fitted: Floats
    residuals: Floats
    leverage: Floats
    standardized: Floats
    studentized: Floats
    cooks_distance: Floats
    loo_residuals: Floats
    train_rmse: Any
    loo_rmse: Any

    def to_frame(self) -> Any:
        """The rows as a pandas frame; with many targets, each column's name ends in a number."""
        columns = {}
        for name, values in vars(self).items():
            if name.endswith("rmse"):
                continue
            if values.ndim == 1:
                columns[name] = values
            else:
                columns |= {f"{name}_{k}": column for k, column in enumerate(values.T)}
        return Table(columns).to_frame()

    def _pages(self) -> list[Page]:
        pages = []
        for k in range(np.size(self.train_rmse)):
            residuals, studentized, distances = (
                values.reshape(len(values), -1)[:, k]
                for values in (self.residuals, self.studentized, self.cooks_distance)
            )
            rows = np.argsort(-distances)[:_ROWS_SHOWN]
            columns = {
                "residual": residuals[rows],
                "leverage": self.leverage[rows],
                "studentized": studentized[rows],
                "Cook's distance": distances[rows],
            }
            facts = {
                "Training RMSE": np.ravel(self.train_rmse)[k],
                "Leave-one-out RMSE": np.ravel(self.loo_rmse)[k],
            }
            title = "Diagnostics" + (f" for target {k}" if self.residuals.ndim == 2 else "")
            note = "These are the rows with the most influence."
            pages.append(Page(title, facts, Table(columns, rows.tolist(), "row"), [note]))
        return pages


def diagnose(model: LinearModel, X: Input, y: Input, sample_weight: Input = None) -> Diagnostics:
    """The residuals and influence of each row of a least-squares fit, with no refit.

    A row of leverage one cannot be predicted from the others, so it gets NaN where that is needed,
    and ``loo_rmse`` is NaN. A row of zero weight has no leverage and no studentised residual.

    Args:
        model: A fitted model with no penalty or constraint.
        X: The rows that it was fitted with, like ``y`` and ``sample_weight``.
    """
    if not isinstance(model, LinearModel):
        raise TypeError(
            f"diagnose takes a linear model of lineal's, not {type(model).__name__}; for a "
            "formula, write diagnose(fit.estimator, *fit.matrices())"
        )
    data = model._read_rows(X, y, sample_weight)
    if data.weights is not None:
        _core.check_weights(data.weights)
    estimate = require_estimate(model, "diagnose", data)
    units = estimate.target_units
    residuals = _core.residuals(estimate.native, data, estimate.threads)
    weights = np.ones(data.n_rows) if data.weights is None else data.weights
    shares, counted = weights[:, None] / estimate.weight_sum, weights > 0
    scaled = np.where(counted[:, None], residuals / units * np.sqrt(shares), 0)
    estimate.require_same_rows(count_rows(data), np.square(scaled).sum(axis=0))

    leverage = np.where(counted, estimate.squared_distances(data.x) * shares[:, 0], 0)
    leverage[leverage > 1 - _LEAST_SLACK] = 1
    slack = np.where(leverage < 1, 1 - leverage, np.nan)[:, None]
    df = estimate.df_resid
    with np.errstate(divide="ignore", invalid="ignore"):
        standardized = scaled / np.sqrt(
            np.where(estimate.error > 0, estimate.variance, np.nan) * slack
        )
        squares = np.square(standardized)
        cooks_distance = squares * (leverage[:, None] / slack / estimate.size)
        standardized[~counted] = np.nan
        studentized = standardized * np.sqrt(
            (df - 1 if df > 1 else np.nan) / np.maximum(df - squares, 0)
        )

    def shaped(values: Floats) -> Any:
        return values.T[0] if model.coef_.ndim == 1 else values

    return Diagnostics(
        fitted=model._predict(data.x),
        residuals=shaped(residuals),
        leverage=leverage,
        standardized=shaped(standardized),
        studentized=shaped(studentized),
        cooks_distance=shaped(cooks_distance),
        loo_residuals=shaped(residuals / slack),
        train_rmse=shaped(np.sqrt(estimate.error) * units),
        loo_rmse=shaped(np.sqrt(np.square(scaled / slack).sum(axis=0)) * units),
    )
