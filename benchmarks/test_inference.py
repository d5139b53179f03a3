"""Reports, robust errors, groups and rolling windows."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl
import pytest

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race

LAGS = 10


@dataclass
class Data:
    X: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None = None

    @cached_property
    def design(self):
        """With the column of ones that statsmodels needs, made outside the timing."""
        return np.column_stack([np.ones(len(self.y)), self.X])

    @cached_property
    def names(self):
        return [f"x{j}" for j in range(self.X.shape[1])]

    @cached_property
    def frame(self):
        columns = dict(zip(self.names, np.ascontiguousarray(self.X.T), strict=True))
        extra = {} if self.groups is None else {"group": self.groups}
        return pl.DataFrame({**columns, "y": self.y, **extra})

    def slopes_of(self, rows):
        A = np.column_stack([np.ones(len(self.y[rows])), self.X[rows]])
        return np.linalg.lstsq(A, self.y[rows])[0][1:]


def make(n, p, n_groups=None, *, needs):
    groups = n_groups and np.random.default_rng(1).permutation(n) % n_groups
    data = Data(*regression(n, p), groups)
    getattr(data, needs)
    return data


def lineal_summary(data, cov_type):
    model = lineal.LinearRegression().fit(data.X, data.y)
    rows = () if cov_type == "classical" else (data.X, data.y)
    lags = LAGS if cov_type == "HAC" else None
    report = model.summary(*rows, cov_type=cov_type, clusters=data.groups, lags=lags)
    str(report)
    return report.stderr


def statsmodels_summary(data, cov_type):
    api = pytest.importorskip("statsmodels.api")
    options = {"cluster": {"groups": data.groups}, "HAC": {"maxlags": LAGS}}.get(cov_type)
    kind = "nonrobust" if cov_type == "classical" else cov_type
    result = api.OLS(data.y, data.design).fit(cov_type=kind, cov_kwds=options)
    str(result.summary())
    return result.bse


def stderr_error(data, found, cov_type):
    A = data.design
    n, k = A.shape
    bread = np.linalg.inv(A.T @ A)
    residuals = data.y - A @ (bread @ (A.T @ data.y))
    if cov_type == "classical":
        return relative_error(found, np.sqrt(np.diag(bread) * (residuals @ residuals) / (n - k)))
    scores = A @ bread
    if cov_type == "HC3":
        residuals /= 1 - np.einsum("ij,ij->i", scores, A)
    scores *= residuals[:, None]
    if cov_type == "cluster":
        scores = np.column_stack([np.bincount(data.groups, column) for column in scores.T])
        scores *= np.sqrt(len(scores) / (len(scores) - 1) * (n - 1) / (n - k))
    variances = np.einsum("ij,ij->j", scores, scores)
    for lag in range(1, LAGS + 1 if cov_type == "HAC" else 1):
        variances += 2 * (1 - lag / (LAGS + 1)) * np.einsum("ij,ij->j", scores[lag:], scores[:-lag])
    return relative_error(found, np.sqrt(variances))


def summary_job(n, p, cov_type, target):
    errors = "" if cov_type == "classical" else f" with {cov_type} errors"
    return Job(
        f"Fit and summary{errors}, {n:,} × {p}",
        partial(make, n, p, 1000 if cov_type == "cluster" else None, needs="design"),
        {
            "lineal": partial(lineal_summary, cov_type=cov_type),
            "statsmodels": partial(statsmodels_summary, cov_type=cov_type),
        },
        partial(stderr_error, cov_type=cov_type),
        tolerance=1e-11,
        target=target,
    )


def polars_ds_groups(data):
    """polars-ols is left out of these jobs, since it is about ten times slower on small groups."""
    fit = pytest.importorskip("polars_ds").lin_reg(*data.names, target="y", add_bias=True)
    return data.frame.group_by("group").agg(fit.alias("coef"))


def lineal_groups(data, from_frame):
    frame = data.frame
    rows = (
        (frame[data.names], frame["y"], frame["group"])
        if from_frame
        else (data.X, data.y, data.groups)
    )
    return lineal.fit_groups(lineal.LinearRegression(), *rows)


def slopes_in(column, i, p):
    """The first p numbers of a cell, however a Polars plugin has nested them."""
    cell = column.gather([i]).to_list()[0]
    while isinstance(cell, dict) or isinstance(cell[0], dict | list):
        cell = list(cell.values()) if isinstance(cell, dict) else cell[0]
    return cell[:p]


def sampled_error(data, result, rows_of, places):
    if isinstance(result, pl.DataFrame):
        column = (result.sort("group") if "group" in result else result)["coef"]
        found = [slopes_in(column, int(i), len(data.names)) for i in places]
    else:
        found = result.coef[places]
    return relative_error(found, [data.slopes_of(rows_of(i)) for i in places])


def groups_job(n_groups, size, p, target, *, from_frame=True):
    places = np.linspace(0, n_groups - 1, 10, dtype=int)
    return Job(
        f"{n_groups:,} groups of {size:,} × {p}, shuffled, {'Polars' if from_frame else 'NumPy'}",
        partial(make, n_groups * size, p, n_groups, needs="frame"),
        {
            "lineal": partial(lineal_groups, from_frame=from_frame),
            "polars-ds": polars_ds_groups,
        },
        lambda data, result: sampled_error(data, result, lambda g: data.groups == g, places),
        tolerance=1e-12,
        target=target,
    )


def polars_ols_rolling(data, window):
    pytest.importorskip("polars_ols")
    fit = pl.col("y").least_squares.rolling_ols(
        *data.names, window_size=window, add_intercept=True, mode="coefficients"
    )
    return data.frame.select(fit.alias("coef"))


def polars_ds_rolling(data, window):
    rolling = pytest.importorskip("polars_ds").rolling_lin_reg
    fit = rolling(*data.names, target="y", window_size=window, add_bias=True)
    return data.frame.select(fit.alias("coef"))


def lineal_rolling(data, window):
    frame = data.frame
    return lineal.fit_rolling(lineal.LinearRegression(), frame[data.names], frame["y"], window)


def rolling_job(n, p, window, target):
    places = np.linspace(window, n - 1, 10, dtype=int)
    runners = {
        "lineal": lineal_rolling,
        "polars-ols": polars_ols_rolling,
        "polars-ds": polars_ds_rolling,
    }
    return Job(
        f"Rolling, {n:,} × {p}, window {window:,}",
        partial(make, n, p, needs="frame"),
        {name: partial(run, window=window) for name, run in runners.items()},
        lambda data, result: sampled_error(
            data, result, lambda i: slice(i + 1 - window, i + 1), places
        ),
        tolerance=1e-12,
        target=target,
    )


test_summary = race(
    [
        summary_job(1_000_000, 50, "classical", 100),
        summary_job(1_000_000, 50, "HC3", 25),
        summary_job(200_000, 20, "cluster", 2),
        summary_job(200_000, 20, "HAC", 2),
        summary_job(506, 13, "classical", 2),
    ]
)

test_groups = race(
    [
        groups_job(100_000, 50, 5, 5),
        groups_job(100_000, 50, 5, 5, from_frame=False),
        groups_job(100, 10_000, 20, 2),
    ]
)

test_rolling = race(
    [
        rolling_job(1_000_000, 5, 250, 3),
        rolling_job(1_000_000, 5, 25_000, 3),
        rolling_job(100_000, 20, 250, 2),
    ]
)
