"""Many fits of an estimator that has no loop in C++."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from lineal import _core
from lineal._types import Input, Numbers
from lineal.groups.fits import STATUSES, Fits
from lineal.inputs import Dataset, Matrix
from lineal.scoring import error_moments, spreads


def _as_array(matrix: Matrix) -> Numbers:
    return matrix if isinstance(matrix, np.ndarray) else _core.to_dense(matrix)


def _counted_rows(x: Any, y: Numbers, data: Dataset, skip_missing: bool) -> Numbers:
    """Which rows count. Bad values are refused here, while their rows can still be named."""
    counted = np.ones(data.n_rows, dtype=bool)
    if data.weights is not None:
        _core.check_weights(data.weights)
        counted = data.weights > 0
    for label, matrix, values in (("X", data.x, x), ("y", data.y, y)):
        if skip_missing:
            # A product with zeros is NaN for just the rows that hold a NaN or an infinity.
            with np.errstate(invalid="ignore"):
                odd = np.flatnonzero(np.isnan(values @ np.zeros(values.shape[1])))
            found = values[odd] if isinstance(values, np.ndarray) else values[odd].toarray()
            if np.isinf(found).any():
                row = odd[np.isinf(found).any(axis=1).argmax()]
                raise ValueError(f"{label} contains infinity in row {row}")
            counted[odd] = False
        else:
            _core.require_finite(matrix, label)
    return counted


def fit_each(
    estimator: Any,
    X: Input,
    data: Dataset,
    parts: Iterable[tuple[int, Numbers, bool]],
    out: Fits,
    min_rows: int = 1,
    *,
    skip_missing: bool = False,
) -> None:
    """Fill ``out`` from parts, each the place of a fit, its rows, and whether it is wanted."""
    x = X.tocsr() if data.is_sparse else _as_array(data.x)
    y = _as_array(data.y).reshape(data.n_rows, -1)
    counted = _counted_rows(x, y, data, skip_missing)
    targets = y[:, 0] if y.shape[1] == 1 else y
    for array in (out.coef, out.intercept, out.stderr, out.intercept_stderr, out.r2):
        array.fill(np.nan)
    out.status_codes.fill(STATUSES.index("too_few_rows"))

    failure = None
    for place, span, wanted in parts:
        rows = span[counted[span]]
        out.n_rows[place] = len(rows)
        if not wanted or len(rows) < min_rows:
            continue
        weights = None if data.weights is None else data.weights[rows]
        options = {} if weights is None else {"sample_weight": weights}
        model, features = clone(estimator), x[rows]
        try:
            model.fit(features, targets[rows], **options)
        except (ValueError, ArithmeticError) as error:
            failure = error if failure is None else failure
            out.status_codes[place] = STATUSES.index("failed")
            continue
        if np.size(getattr(model, "coef_", ())) != out.coef[0].size:
            raise TypeError(f"{type(model).__name__} does not have one coef_ for each feature")
        out.coef[place] = np.reshape(model.coef_, out.coef.shape[1:])
        out.intercept.reshape(len(out), -1)[place] = model.intercept_
        out.status_codes[place] = STATUSES.index("ok")
        predicted = features @ out.coef[place].T + out.intercept[place]
        if np.isfinite(predicted).all():
            errors = error_moments(replace(data, y=y[rows], weights=weights), predicted)
            left, total = spreads(errors, centred=getattr(model, "fit_intercept", True))
            out.r2.reshape(len(out), -1)[place] = 1 - (left / np.where(total, total, np.nan)) ** 2
    if failure is not None and out.status_codes.all():
        # When nothing can be fitted, the cause is more likely the estimator than the rows.
        raise failure
