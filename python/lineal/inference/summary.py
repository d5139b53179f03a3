"""From a fitted model to its report."""

from collections.abc import Iterable, Sequence
from typing import Any, get_args

import numpy as np

from lineal import _core
from lineal._parameters import check_choice, thread_count
from lineal._types import Floats, Input
from lineal.inference.estimate import (
    Absorbed,
    Estimate,
    WeightKind,
    coefficients_of,
    count_rows,
    is_least_squares,
    is_reached,
    model_errors,
    moments_of,
)
from lineal.inference.least_squares import Report
from lineal.inference.posterior import PosteriorReport
from lineal.inference.report import Fit, FitReport
from lineal.inference.sandwich import COV_TYPES, Batch, CovType, find_covariance
from lineal.inputs import Dataset
from lineal.inputs.dataset import feature_names, target_names
from lineal.models.base import LinearModel
from lineal.models.bayes import BayesianRegression
from lineal.scoring import error_moments


def check_clusters(cov_type: object, clusters: Input) -> None:
    if clusters is not None and cov_type != "cluster":
        raise ValueError(f"clusters goes with cov_type='cluster', not {cov_type!r}")


def summarize(
    model: LinearModel,
    batches: Iterable[Batch] | None = None,
    *,
    cov_type: CovType = "classical",
    lags: int | None = None,
    weights: WeightKind = "precision",
    absorbed: Absorbed | None = None,
    notes: Sequence[str] = (),
    data: Dataset | None = None,
) -> FitReport:
    """A `Report` for least squares, a `PosteriorReport` for a Bayesian fit, else a `FitReport`.

    Args:
        model: A fitted model.
        batches: Its rows, in order. They are read once, and only for robust errors.
        cov_type: As for `LinearModel.summary`, like ``lags`` and ``weights``.
        absorbed: The fixed effects that were taken out of the rows.
        notes: Sentences to print under the table.
        data: All the rows at once, which serve a model that kept no moments.
    """
    schema = model._fitted_schema()
    check_choice("cov_type", cov_type, COV_TYPES)
    check_choice("weights", weights, get_args(WeightKind))
    if lags is not None and cov_type != "HAC":
        raise ValueError(f"lags goes with cov_type='HAC', not {cov_type!r}")
    if absorbed and model.fit_intercept:
        raise ValueError("absorbed effects take the place of the intercept, so fit without one")

    estimate = None
    reason = "Standard errors and tests hold only for least squares with no penalty or constraint."
    if is_least_squares(model):
        estimate = Estimate(model, moments_of(model, data), weights, absorbed)
        if data is not None:
            estimate.require_same_rows(count_rows(data))
        if not is_reached(model, estimate):
            estimate = None
            reason = "The fit has not reached least squares on these rows, so nothing is tested."

    coef, intercept = coefficients_of(model)
    standardized, n_rows, r2 = _measure(model, estimate, data)
    first = ["Intercept"] if model.fit_intercept else []
    if first:
        coef = np.column_stack([intercept, coef])
        standardized = np.column_stack([np.zeros_like(intercept), standardized])
    fit = Fit(
        model=type(model).__name__,
        names=[*first, *feature_names(schema)],
        target_names=target_names(schema),
        flat=model.coef_.ndim == 1,
        coef=coef.copy(),
        standardized_coef=standardized,
        n_rows=n_rows,
        r2=r2,
        r2_kind="within" if absorbed else "centred" if first else "uncentred",
    )
    if estimate is None:
        if cov_type != "classical":
            raise ValueError(f"this {fit.model} has no {cov_type} errors. {reason}")
        if isinstance(model, BayesianRegression) and hasattr(model, "coef_root_"):
            return PosteriorReport(fit, notes, model)
        return FitReport(fit, [*notes, reason])
    covariance = find_covariance(estimate, cov_type, batches, lags)
    return Report(fit, notes, estimate, cov_type, covariance)


def summarize_rows(
    model: LinearModel, X: Input, y: Input, sample_weight: Input, clusters: Input, **options: Any
) -> FitReport:
    """`summarize` for rows that are all in memory, or are not given."""
    check_clusters(options["cov_type"], clusters)
    if isinstance(X, str):
        raise TypeError(f"summary takes the rows first, as in summary(X, y, cov_type={X!r})")
    if X is None:
        if y is not None or sample_weight is not None:
            raise ValueError("summary takes y and sample_weight only together with X")
        return summarize(model, **options)
    data = model._read_rows(X, y, sample_weight)
    return summarize(model, [Batch(X, y, sample_weight, clusters)], data=data, **options)


@np.errstate(divide="ignore", invalid="ignore")
def _measure(
    model: LinearModel, estimate: Estimate | None, data: Dataset | None
) -> tuple[Floats, int | None, Floats]:
    """The standardised slopes, the number of rows and R², as far as they can be known."""
    coef = coefficients_of(model)[0]
    p = coef.shape[1]
    moments = estimate.moments if estimate else getattr(model, "moments_", None)
    if moments is None:
        if data is None:
            return np.full_like(coef, np.nan), None, np.full(len(coef), np.nan)
        return _measure_rows(model, data)
    deviations = _core.column_summary(moments.state)[1]
    if estimate:
        explained = np.square(estimate.effects[:, estimate.first :]).sum(axis=1)
        r2 = explained / (explained + estimate.error)
    else:
        totals = _core.column_scales(moments.state, model.fit_intercept)[1][p:]
        r2 = 1 - model_errors(model, moments) / totals
    return coef * deviations[:p] / deviations[p:, None], moments.n_rows, r2


def _measure_rows(model: LinearModel, data: Dataset) -> tuple[Floats, int, Floats]:
    """The same without a p×p matrix."""
    coef = coefficients_of(model)[0]
    errors = error_moments(data, model._predict(data.x))
    mean, deviation = np.split(errors.y_mean, 2), np.split(errors.y_std, 2)
    total = deviation[0] if model.fit_intercept else np.hypot(mean[0], deviation[0])
    r2 = 1 - np.square(np.hypot(mean[1], deviation[1]) / total)
    x_std, y_std = _core.deviations(data, thread_count(model.n_jobs))
    return coef * x_std / y_std[:, None], errors.n_rows, r2
