"""``fit_groups`` and ``fit_rolling``."""

from itertools import pairwise
from typing import Any, Literal

import numpy as np

from lineal import _core
from lineal._parameters import check_choice, check_count, check_flag, check_numbers, thread_count
from lineal._types import Input
from lineal.groups.fits import GroupFits, RollingFits
from lineal.groups.loop import fit_each
from lineal.inputs import Dataset, read_dataset
from lineal.inputs.labels import read_labels, require_labels_align
from lineal.inputs.tables import is_pandas
from lineal.least_squares import SOLVERS
from lineal.models.linear_regression import COLLINEAR, LinearRegression
from lineal.models.ridge import Ridge

# Past this, ridge on a small group is quicker through the dual, which the estimator chooses.
_MOST_RIDGE_FEATURES = 256


def fit_groups(
    estimator: Any, X: Input, y: Input, groups: Input, sample_weight: Input = None
) -> GroupFits:
    """Fit the estimator to each group of rows. A group that cannot be fitted is flagged.

    Args:
        estimator: `LinearRegression` and `Ridge` run in C++. Any other, with ``coef_`` and
            ``intercept_``, is cloned for each group. It is not changed.
        X: The features, like ``y`` and ``sample_weight`` as for ``fit``.
        groups: A label for each row, or several columns of labels. The rows may be in any order.
    """
    data = _read(X, y, sample_weight, groups, "fit_groups")
    keys, codes = read_labels(groups, "groups", data.n_rows)
    order, starts = _core.sort_by_code(codes, len(keys))
    del codes
    fits = GroupFits._blank(len(keys), data.schema, getattr(estimator, "n_jobs", None), keys)
    if options := _native_options(estimator, data):
        threads = thread_count(estimator.n_jobs)
        _core.fit_groups(data, order, starts, (*options, 1, False), fits, threads)
    else:
        parts = ((g, order[starts[g] : starts[g + 1]], True) for g in range(len(keys)))
        fit_each(estimator, X, data, parts, fits)
    return fits


def fit_rolling(
    estimator: Any,
    X: Input,
    y: Input,
    window: int | None,
    groups: Input = None,
    min_rows: int | None = None,
    missing: Literal["raise", "drop"] = "raise",
    sample_weight: Input = None,
) -> RollingFits:
    """Fit the estimator to the window that ends at each row. The rows must be in order of time.

    Args:
        estimator: As for `fit_groups`.
        X: The features, like ``y`` and ``sample_weight`` as for ``fit``.
        window: How many rows a window spans, or None for all the rows so far.
        groups: Labels that keep several series apart. Their rows may be stacked or interleaved.
        min_rows: The fewest rows to fit. By default fits start with the first full window.
        missing: ``"drop"`` leaves a row with a NaN out of each window that spans it.
    """
    check_choice("missing", missing, ("raise", "drop"))
    data = _read(X, y, sample_weight, groups, "fit_rolling")
    n_rows, skip = data.n_rows, missing == "drop"
    length = n_rows if window is None else check_count("window", window)
    least = 1 if min_rows is None else check_count("min_rows", min_rows)
    if window is not None and least > length:
        raise ValueError(f"min_rows ({least}) cannot be more than window ({length})")
    warm_up = length - 1 if window is not None and min_rows is None else 0
    if skip and data.weights is not None:
        data.weights = np.where(np.isnan(data.weights), 0, data.weights)

    if groups is None:
        order, starts = np.arange(n_rows), np.array([0, n_rows])
        previous = order - 1
    else:
        keys, codes = read_labels(groups, "groups", n_rows)
        order, starts = _core.sort_by_code(codes, len(keys))
        previous = codes  # Their room is free again.
        previous[order[1:]] = order[:-1]
        previous[order[starts[:-1]]] = -1

    fits = RollingFits._blank(n_rows, data.schema, getattr(estimator, "n_jobs", None), None)
    if options := _native_options(estimator, data):
        settings, threads = (*options, least, skip), thread_count(estimator.n_jobs)
        _core.fit_windows(data, order, starts, length, warm_up, settings, fits, threads)
    else:
        parts = (
            (order[last], order[max(first, last + 1 - length) : last + 1], last >= first + warm_up)
            for first, end in pairwise(starts)
            for last in range(first, end)
        )
        fit_each(estimator, X, data, parts, fits, least, skip_missing=skip)
    fits.forecast = fits._predict(data.x, previous)
    fits.index = next((part.index for part in (X, y, groups) if is_pandas(part)), None)
    return fits


def _read(X: Input, y: Input, sample_weight: Input, groups: Input, owner: str) -> Dataset:
    data = read_dataset(X, y, sample_weight, owner=owner)
    require_labels_align(groups, "groups", X=X, y=y, sample_weight=sample_weight)
    if data.n_rows == 0:
        raise ValueError("there is nothing to fit: there are no rows")
    return data


def _native_options(estimator: Any, data: Dataset) -> tuple[bool, float, bool] | None:
    """``fit_intercept``, ``alpha`` and whether to drop columns, if C++ can make these fits."""
    kind = type(estimator)
    if kind not in (LinearRegression, Ridge) or check_flag("positive", estimator.positive):
        return None
    check_choice("solver", estimator.solver, SOLVERS)
    fit_intercept = check_flag("fit_intercept", estimator.fit_intercept)
    if kind is LinearRegression:
        check_choice("collinear", estimator.collinear, COLLINEAR)
        return fit_intercept, 0.0, estimator.collinear == "drop"
    alphas = check_numbers("alpha", estimator.alpha, data.schema.n_targets, "target")
    extras = (estimator.penalty_factor, estimator.bounds, estimator.scaling)
    plain = (alphas == alphas[0]).all() and all(extra is None for extra in extras)
    if not plain or data.schema.n_features > _MOST_RIDGE_FEATURES:
        return None
    return fit_intercept, float(alphas[0]), False
