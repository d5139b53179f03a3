"""Sparse fits and predictions, and stochastic descent, with scikit-learn at its defaults."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race
from benchmarks.test_least_squares import Data, optimality


def with_target(X, rng):
    signal = X @ rng.standard_normal(X.shape[1])
    return Data(X, signal + signal.std() / 3 * rng.standard_normal(X.shape[0]))


def scattered(n, p, per_row, form="csr"):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=per_row / p, rng=rng, format="csr")
    return with_target(X.asformat(form), rng)


def one_hot(n, factors, levels):
    """Indicators of some factors, each with a few common levels and many rare ones."""
    rng = np.random.default_rng(0)
    odds = np.arange(1, levels + 1) ** -0.7
    columns = rng.choice(levels, (n, factors), p=odds / odds.sum()) + levels * np.arange(factors)
    entries = np.ones(columns.size), columns.ravel(), factors * np.arange(n + 1)
    return with_target(sparse.csr_array(entries, shape=(n, factors * levels)), rng)


def gradient(data, model):
    """For ridge, the gradient next to the penalty's part of it."""
    alpha = getattr(model, "alpha_", getattr(model, "alpha", 0))
    if not alpha:
        return optimality(data, model.coef_)
    pull = data.X.T @ (data.y - model.predict(data.X))
    return np.linalg.norm(pull / alpha - model.coef_) / np.linalg.norm(model.coef_)


def fit_job(name, data, model, tolerance, **options):
    def fit(module, data):
        return getattr(module, model)(**options).fit(data.X, data.y)

    contenders = {"lineal": partial(fit, lineal), "scikit-learn": partial(fit, linear_model)}
    return Job(name, data, contenders, gradient, tolerance)


TALL = partial(scattered, 200_000, 20_000, 10)
SQUARE = partial(scattered, 5000, 6000, 24)

test_fits = race(
    [
        fit_job("Least squares, sparse, 200,000 × 20,000", TALL, "LinearRegression", 1e-12),
        fit_job("Ridge, sparse, 5,000 × 6,000", SQUARE, "Ridge", 1e-10),
        fit_job(
            "Ridge, sparse, 10,000 × 300,000",
            partial(scattered, 10_000, 300_000, 60),
            "Ridge",
            1e-10,
        ),
        fit_job(
            "Ridge, sparse, 100,000 × 300", partial(scattered, 100_000, 300, 6), "Ridge", 1e-10
        ),
        fit_job("Ridge, sparse, 5,000 × 900", partial(scattered, 5000, 900, 9), "Ridge", 1e-10),
        fit_job(
            "Ridge, 5 factors of 1,000 levels, 100,000 rows",
            partial(one_hot, 100_000, 5, 1000),
            "Ridge",
            1e-9,
        ),
        fit_job("RidgeCV, 5 folds, sparse, 5,000 × 6,000", SQUARE, "RidgeCV", 1e-10, cv=5),
    ]
)


def fitted(form):
    data = TALL(form)
    return data.X, lineal.Ridge().fit(data.X, data.y)


def scipy_product(data):
    X, model = data
    return X @ model.coef_ + model.intercept_


test_predict = race(
    [
        Job(
            f"`predict`, {form.upper()}, 200,000 × 20,000",
            partial(fitted, form),
            {"lineal": lambda data: data[1].predict(data[0]), "SciPy `X @ b`": scipy_product},
            lambda data, found: relative_error(found, scipy_product(data)),
            1e-14,
            target=1,
        )
        for form in ("csr", "csc", "coo")
    ]
)


def excess_loss(data, model):
    """The loss above the least, as a share of that; or of the variance, if a fit can be exact."""
    loss = np.var(data.y - model.predict(data.X))
    if data.X.shape[0] <= data.X.shape[1]:
        return loss / np.var(data.y)
    return loss / np.var(data.y - data.X @ data.exact_coef) - 1


def stochastic_job(shape, data):
    def fit(model, data):
        return model(random_state=0).fit(data.X, data.y)

    contenders = {
        "lineal": partial(fit, lineal.StochasticGradientDescent),
        "scikit-learn": partial(fit, linear_model.SGDRegressor),
    }
    return Job(f"Stochastic descent, {shape}", data, contenders, excess_loss, 2e-3)


test_stochastic = race(
    [
        stochastic_job("500,000 × 30", lambda: Data(*regression(500_000, 30))),
        stochastic_job("150 × 900", lambda: Data(*regression(150, 900))),
        stochastic_job("sparse, 5,000 × 6,000", SQUARE),
    ]
)
