"""Formulas on tables in memory, from the text to the coefficients and their errors."""

import numpy as np
import pandas as pd
import pytest

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race

NAMES = [f"x{j}" for j in range(10)]
SUM = " + ".join(NAMES)


def table(n, levels, text=True):
    """Ten numeric columns, a category, and the exact slopes by the within estimator."""
    X, y = regression(n, len(NAMES))
    codes = np.random.default_rng(1).integers(0, levels, n)
    frame = pd.DataFrame(X, columns=NAMES).assign(y=y + np.sin(codes))
    within = frame - frame.groupby(codes).transform("mean")
    slopes = np.linalg.lstsq(within[NAMES], within["y"])[0]
    labels = np.array([f"level {k}" for k in range(levels)])[codes] if text else codes
    return {"pandas": frame.assign(g=labels), "slopes": slopes}


def with_polars(data):
    return data | {"polars": pytest.importorskip("polars").from_pandas(data["pandas"])}


def ours(formula, kind="pandas", **options):
    def run(data):
        report = lineal.fit_formula(formula, data[kind], **options).summary()
        return report.coef[[report.names.index(name) for name in NAMES]]

    return run


def statsmodels(formula):
    def run(data):
        fit = pytest.importorskip("statsmodels.formula.api").ols(formula, data["pandas"]).fit()
        assert (fit.bse > 0).all()
        return fit.params[NAMES].to_numpy()

    return run


def formulaic_and_numpy(formula, kind="pandas"):
    def run(data):
        y, X = pytest.importorskip("formulaic").model_matrix(formula, data[kind], output="numpy")
        names, X, y = X.model_spec.column_names, np.asarray(X), np.asarray(y)[:, 0]
        return np.linalg.solve(X.T @ X, X.T @ y)[[names.index(name) for name in NAMES]]

    return run


def formulaic_and_scipy(formula):
    def run(data):
        formulaic = pytest.importorskip("formulaic")
        y, X = formulaic.model_matrix(formula, data["pandas"], output="sparse")
        names, X, y = X.model_spec.column_names, X.tocsc(), y.toarray()[:, 0]
        return np.linalg.solve((X.T @ X).toarray(), X.T @ y)[[names.index(n) for n in NAMES]]

    return run


def pandas_and_numpy(data):
    frame = data["pandas"]
    within = frame[[*NAMES, "y"]] - frame.groupby("g").transform("mean")
    X = within[NAMES].to_numpy()
    return np.linalg.solve(X.T @ X, X.T @ within["y"].to_numpy())


def error(data, slopes):
    return relative_error(slopes, data["slopes"])


FORMULA = f"y ~ {SUM} + g"

test_formulas = race(
    [
        Job(
            "Formula of 10 numbers and 20 levels, 1,000,000 rows",
            lambda: table(1_000_000, 20),
            {
                "lineal": ours(FORMULA),
                "statsmodels": statsmodels(FORMULA),
                "formulaic and NumPy": formulaic_and_numpy(FORMULA),
            },
            error,
            1e-12,
            target=10,
            against=("statsmodels",),
        ),
        Job(
            "Formula of 10 numbers and 20 levels, 1,000,000 rows of Polars",
            lambda: with_polars(table(1_000_000, 20)),
            {
                "lineal": ours(FORMULA, "polars"),
                "formulaic and NumPy": formulaic_and_numpy(FORMULA, "polars"),
            },
            error,
            1e-12,
        ),
        Job(
            "Formula of 10 numbers and 200 levels, 200,000 rows",
            lambda: table(200_000, 200),
            {
                "lineal": ours(FORMULA),
                "formulaic and NumPy": formulaic_and_numpy(FORMULA),
                "formulaic and SciPy": formulaic_and_scipy(FORMULA),
            },
            error,
            1e-12,
        ),
        Job(
            "Formula of 10 numbers and 1,000 levels, 500,000 rows",
            lambda: table(500_000, 1000),
            {"lineal": ours(FORMULA), "formulaic and SciPy": formulaic_and_scipy(FORMULA)},
            error,
            1e-12,
        ),
        Job(
            "Formula of 10 numbers and 20 levels, 500 rows",
            lambda: table(500, 20),
            {"lineal": ours(FORMULA), "statsmodels": statsmodels(FORMULA)},
            error,
            1e-12,
        ),
        Job(
            "Formula of 10 numbers, absorbing 50,000 levels, 1,000,000 rows",
            lambda: table(1_000_000, 50_000, text=False),
            {"lineal": ours(f"y ~ {SUM}", absorb="g"), "pandas and NumPy": pandas_and_numpy},
            error,
            1e-12,
        ),
    ]
)
