"""Least squares, gradient descent, prediction and streams."""

import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import linalg
from sklearn import linear_model

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race


@dataclass
class Data:
    X: Any
    y: np.ndarray
    weights: np.ndarray | None = None

    @cached_property
    def dense(self):
        return np.asarray(self.X, dtype=float)

    @cached_property
    def exact_coef(self):
        """NumPy's answer, refined with residuals in extended precision."""
        X, y = self.dense, self.y.reshape(len(self.y), -1)[:, 0]
        weights = np.ones(len(y)) if self.weights is None else self.weights
        mean = np.average(X, axis=0, weights=weights)
        pieces = [slice(start, start + 2000) for start in range(0, len(y), 2000)]
        roots = np.sqrt(weights)[:, None]
        R = np.linalg.qr(np.column_stack([roots, (X - mean) * roots]), mode="r")
        inverse = np.linalg.pinv(R, rcond=1e-11)
        theta = np.zeros(X.shape[1] + 1, dtype=np.longdouble)
        for _ in range(3):
            gradient = np.zeros_like(theta)
            for rows in pieces:
                A = X[rows].astype(np.longdouble) - mean
                residuals = weights[rows] * (y[rows] - theta[0] - A.dot(theta[1:]))
                gradient += np.r_[residuals.sum(), residuals.dot(A)]
            theta += inverse @ (inverse.T @ gradient.astype(float))
        return theta[1:].astype(float)


def coef_error(data, coef):
    return relative_error(np.atleast_2d(coef)[0], data.exact_coef)


def fit_with(model, data):
    return model().fit(data.X, data.y, data.weights).coef_


def intelex(data):
    return fit_with(pytest.importorskip("sklearnex.linear_model").LinearRegression, data)


def normal_equations(data):
    """The quickest way in NumPy: no checks, and centring after the products."""
    X, y = np.asarray(data.X), data.y
    roots = np.ones(len(y), dtype=X.dtype)
    if data.weights is not None:
        roots = np.sqrt(data.weights)
        X, y = X * roots[:, None], y * roots
    total, sums = roots @ roots, roots @ X
    gram = X.T @ X - np.outer(sums, sums / total)
    cross = X.T @ y - np.multiply.outer(sums, roots @ y / total)
    return np.linalg.solve(gram, cross).T


FITS = {
    "lineal": partial(fit_with, lineal.LinearRegression),
    "scikit-learn": partial(fit_with, linear_model.LinearRegression),
    "scikit-learn-intelex": intelex,
    "NumPy normal equations": normal_equations,
}
QUICK_FITS = {name: fit for name, fit in FITS.items() if name != "scikit-learn"}
ROBUST_FITS = {name: fit for name, fit in FITS.items() if "NumPy" not in name}


def plain(n, p, form=np.asarray):
    X, y = regression(n, p)
    return Data(form(X), y)


def hard(flaw):
    X, y = regression(1_000_000, 50)
    if flaw == "Ill-conditioned":
        X[:, 1:] = X[:, :1] + 1e-5 * X[:, 1:]
    elif flaw == "Collinear":
        X[:, -1] = X[:, 0]
    else:
        y = X.sum(axis=1)
    return Data(X, y)


def float32(n, p):
    return Data(*(values.astype(np.float32) for values in regression(n, p)))


def weighted(n, p):
    return Data(*regression(n, p), np.random.default_rng(1).uniform(0.5, 2, n))


def many_targets(n, p, targets):
    X, y = regression(n, p)
    return Data(X, y[:, None] + np.random.default_rng(1).standard_normal((n, targets)))


def optimality(data, coef):
    """The gradient next to its size at zero, for problems too large for a dense reference."""
    residuals = data.y - data.X @ coef
    gradients = (data.X.T @ (values - values.mean()) for values in (residuals, data.y))
    return np.divide(*map(np.linalg.norm, gradients))


def by_column(table):
    return lambda X: table({f"x{j}": X[:, j].copy() for j in range(X.shape[1])})


def fit_job(name, data, target, contenders=QUICK_FITS, tolerance=1e-13, against=()):
    return Job(name, data, contenders, coef_error, tolerance, target, against)


SHAPES = {(5_000_000, 8): 3, (1_000_000, 50): 4, (200_000, 200): 2, (20_000, 1000): 1.6}
FORMS = {
    "column-major": np.asfortranarray,
    "pandas": by_column(pd.DataFrame),
    "Polars": by_column(pl.DataFrame),
    "Arrow": by_column(pa.table),
}
SKLEARN = {name: FITS[name] for name in ("lineal", "scikit-learn")}

test_fit = race(
    [
        *(
            fit_job(f"Least squares, {n:,} × {p:,}", partial(plain, n, p), target, FITS)
            for (n, p), target in SHAPES.items()
        ),
        *(
            fit_job(f"{flaw}, 1,000,000 × 50", partial(hard, flaw), 1.5, ROBUST_FITS, 1e-10)
            for flaw in ("Ill-conditioned", "Collinear", "Noise-free")
        ),
        *(
            fit_job(
                f"Least squares, {name}, {n:,} × {p:,}", partial(plain, n, p, form), min(target, 2)
            )
            for name, form in FORMS.items()
            for (n, p), target in SHAPES.items()
            if name == "column-major" or p == 50
        ),
        fit_job("Least squares, float32, 1,000,000 × 50", partial(float32, 1_000_000, 50), 2),
        fit_job("Least squares, weights, 1,000,000 × 50", partial(weighted, 1_000_000, 50), 2),
        fit_job(
            "Least squares, 1,000 targets, 20,000 × 30", partial(many_targets, 20_000, 30, 1000), 2
        ),
        Job(
            "Least squares, wide, 500 × 20,000",
            partial(plain, 500, 20_000),
            SKLEARN,
            optimality,
            1e-13,
        ),
        fit_job(
            "Least squares, 506 × 13", partial(plain, 506, 13), 10, FITS, against=("scikit-learn",)
        ),
        Job(
            "`lstsq`, 506 × 13",
            partial(plain, 506, 13),
            {
                "lineal": lambda data: lineal.lstsq(data.X, data.y),
                "NumPy": lambda data: np.linalg.lstsq(data.X, data.y)[0],
                "SciPy": lambda data: linalg.lstsq(data.X, data.y)[0],
            },
            lambda data, coef: relative_error(data.X.T @ (data.X @ coef), data.X.T @ data.y),
            1e-14,
            target=3,
        ),
    ]
)

ITERATIONS = 20_000
RATE = 1e-4


def our_descent(data):
    model = lineal.GradientDescent(
        method="batch", learning_rate=RATE, scaling=None, stop="step", max_iter=ITERATIONS
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(data.X, data.y).coef_


def normal_matrices(data):
    A = np.column_stack([data.X, np.ones(len(data.y))])
    return A.T @ A / len(A), A.T @ data.y / len(A)


def numpy_descent(data):
    gram, cross = normal_matrices(data)
    theta = np.zeros(len(cross))
    for _ in range(ITERATIONS):
        step = RATE * (cross - gram @ theta)
        done = np.linalg.norm(step) < 1e-12 * np.linalg.norm(theta)
        theta = theta + step
        if done:
            break
    return theta[:-1]


def descent_error(data, coef):
    """Against the closed form of the iterate."""
    gram, cross = normal_matrices(data)
    values, vectors = np.linalg.eigh(gram)
    gains = -np.expm1(ITERATIONS * np.log1p(-RATE * values)) / values
    return relative_error(coef, (vectors @ (gains * (vectors.T @ cross)))[:-1])


test_descent = race(
    [
        *(
            Job(
                f"Gradient descent, {ITERATIONS:,} steps, {p} columns",
                partial(plain, 1000, p),
                {"lineal": our_descent, "NumPy loop on XᵀX": numpy_descent},
                descent_error,
                1e-12,
                target,
            )
            for p, target in ((2, 50), (50, 5))
        ),
    ]
)


def fitted(n, p, form=np.asarray):
    X, y = regression(max(n, 100), p)
    ours, theirs = (
        module.LinearRegression().fit(X[:10_000], y[:10_000]) for module in (lineal, linear_model)
    )
    return form(X[:n]), ours, theirs


def prediction_job(name, data, target, against):
    contenders = {
        "lineal": lambda data: data[1].predict(data[0]),
        "NumPy `X @ b`": lambda data: data[0] @ data[2].coef_ + data[2].intercept_,
        "scikit-learn": lambda data: data[2].predict(data[0]),
    }

    def error(data, found):
        return relative_error(found, contenders["NumPy `X @ b`"](data))

    return Job(f"`predict`, {name}", data, contenders, error, 1e-12, target, against)


test_predict = race(
    [
        prediction_job("1,000,000 × 50", partial(fitted, 1_000_000, 50), 1, ()),
        prediction_job(
            "column-major, 1,000,000 × 50", partial(fitted, 1_000_000, 50, np.asfortranarray), 1, ()
        ),
        prediction_job("in cache, 1,500 × 400", partial(fitted, 1500, 400), 1, ()),
        prediction_job("one row", partial(fitted, 1, 13), 10, ("scikit-learn",)),
    ]
)


def stream(data):
    batches = (
        (data.X[i : i + 100_000], data.y[i : i + 100_000]) for i in range(0, len(data.y), 100_000)
    )
    return lineal.LinearRegression().fit_moments(lineal.Moments.from_batches(batches)).coef_


test_stream = race(
    [
        fit_job(
            "Batches of 100,000 rows, 5,000,000 × 20",
            partial(plain, 5_000_000, 20),
            0.8,
            {"lineal": stream, "lineal in one call": FITS["lineal"]},
        )
    ]
)
