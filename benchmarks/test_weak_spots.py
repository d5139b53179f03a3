"""The worst ratios found on shapes that nothing was tuned to, with peers at their defaults."""

from functools import partial

import numpy as np
from sklearn import linear_model

import lineal
from benchmarks.data import regression
from benchmarks.harness import Job, race
from benchmarks.test_least_squares import fitted, prediction_job


def problem(n, p, share, targets=None):
    """The data, and this share of the alpha at which the lasso is zero."""
    X, y = regression(n, p, nonzero=p // 50)
    if targets:
        y = y[:, None] + y.std() * np.random.default_rng(1).standard_normal((n, targets))
    return X, y, share * np.abs(X.T @ (y - y.mean(axis=0))).max() / n


def violation(l1_ratio, data, model):
    """The largest violation of optimality, over alpha."""
    X, y, alpha = data
    coef = model.coef_.T.reshape(X.shape[1], -1)
    pull = X.T @ (y - model.predict(X)).reshape(len(y), -1) / len(y) / alpha - (1 - l1_ratio) * coef
    lengths = np.linalg.norm(coef, axis=1, keepdims=True)
    rest = pull - l1_ratio * np.divide(coef, lengths, out=np.zeros_like(coef), where=lengths > 0)
    return (np.linalg.norm(rest, axis=1) - l1_ratio * (lengths[:, 0] == 0)).max()


def both(fit):
    return {"lineal": partial(fit, lineal), "scikit-learn": partial(fit, linear_model)}


def penalised_job(name, shape, data, l1_ratio=1):
    def fit(module, data):
        return getattr(module, name)(data[2]).fit(*data[:2])

    return Job(f"{name}, {shape}", data, both(fit), partial(violation, l1_ratio), 1e-4, target=1)


test_weak_spots = race(
    [
        penalised_job("Lasso", "small alpha, 1,200 × 700", partial(problem, 1200, 700, 1e-3)),
        penalised_job("ElasticNet", "1,200 × 700", partial(problem, 1200, 700, 1 / 30), 0.5),
        penalised_job("MultiTaskLasso", "4 targets, 150 × 900", partial(problem, 150, 900, 0.1, 4)),
        prediction_job("in cache, 1,500 × 400", partial(fitted, 1500, 400), 1, ()),
    ]
)
