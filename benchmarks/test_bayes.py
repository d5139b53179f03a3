"""Bayesian regression beside scikit-learn's."""

import numpy as np
from sklearn.linear_model import ARDRegression, BayesianRidge

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race


def stationarity(data, result):
    """How far a fit is from the posterior mean at a maximum of the evidence."""

    X, y = data
    coef, prior, noise, shared = result
    kept = np.isfinite(prior)
    A, b = X[:, kept] - X[:, kept].mean(axis=0), y - y.mean()
    covariance = np.linalg.inv(noise * A.T @ A + np.diag(prior[kept]))
    mean = noise * covariance @ (A.T @ b)
    determined = 1 - prior[kept] * covariance.diagonal()
    gaps = prior[kept] * mean**2 - determined
    return max(
        relative_error(coef[kept], mean),
        abs(gaps.mean()) if shared else np.abs(gaps).max(),
        abs(noise * np.sum((b - A @ mean) ** 2) / (len(y) - 1 - determined.sum()) - 1),
    )


def ours(prior):
    def fit(data):
        model = lineal.BayesianRegression(prior).fit(*data)
        return model.coef_, model.prior_precision_, model.noise_precision_, prior is None

    return fit


def bayesian_ridge(data):
    model = BayesianRidge().fit(*data)
    return model.coef_, np.full(len(model.coef_), model.lambda_), model.alpha_, True


def ard_regression(data):
    model = ARDRegression().fit(*data)
    prior = np.where(model.lambda_ < model.threshold_lambda, model.lambda_, np.inf)
    return model.coef_, prior, model.alpha_, False


def evidence_job(n, p, target):
    return Job(
        f"Bayesian fit by evidence, {n:,} × {p:,}",
        lambda: regression(n, p),
        {"lineal": ours(None), "scikit-learn": bayesian_ridge},
        stationarity,
        1e-9,
        target,
    )


def relevance_job(n, p, target):
    return Job(
        f"Relevance determination, {n:,} × {p:,}",
        lambda: regression(n, p, correlation=0.6, nonzero=p // 10),
        {"lineal": ours("ard"), "scikit-learn": ard_regression},
        stationarity,
        1e-4,
        target,
    )


def fitted_pair():
    X, y = regression(200_000, 50)
    return X, lineal.BayesianRegression().fit(X, y), BayesianRidge().fit(X, y)


def spread_error(data, spread):
    X, model, _ = data
    A = X - X.mean(axis=0)
    covariance = np.linalg.inv(model.noise_precision_ * A.T @ A + np.diag(model.prior_precision_))
    variance = (A @ covariance * A).sum(axis=1) + (1 + 1 / len(X)) / model.noise_precision_
    return relative_error(spread, np.sqrt(variance))


test_bayes = race(
    [
        evidence_job(100_000, 200, 15),
        evidence_job(506, 13, 2),
        evidence_job(5_000, 1_000, 2),
        evidence_job(700, 650, 2),
        evidence_job(150, 900, 2),
        relevance_job(100_000, 200, 5),
        relevance_job(2_000, 200, 5),
        Job(
            "Predictive spread, 200,000 × 50",
            fitted_pair,
            {
                "lineal": lambda data: data[1].predict(data[0], return_std=True)[1],
                "scikit-learn": lambda data: data[2].predict(data[0], return_std=True)[1],
            },
            spread_error,
            1e-12,
        ),
    ]
)
