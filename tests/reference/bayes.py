"""The closed forms of Bayesian linear regression, the plain way."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass
class Posterior:
    """Over the intercept, if there is one, and then the slopes."""

    mean: np.ndarray
    scale: np.ndarray
    noise_variance: float
    df: float
    log_evidence: float

    def predictive(self, X, with_noise=True):
        A = np.c_[np.ones((len(X), len(self.mean) - X.shape[1])), X]
        variance = np.einsum("ij,jk,ik->i", A, self.scale, A) + with_noise * self.noise_variance
        return stats.t(self.df, A @ self.mean, np.sqrt(variance))


def posterior(X, y, precision, noise_precision=None, mean=0.0, noise_prior=None, intercept=True):
    n, p = X.shape
    precision = precision if np.ndim(precision) == 2 else np.eye(p) * precision
    mean = np.broadcast_to(mean, p)
    ridge = precision if noise_prior else precision / noise_precision
    A = np.c_[np.ones((n, int(intercept))), X]
    padded, start = np.pad(ridge, (int(intercept), 0)), np.pad(mean, (int(intercept), 0))
    inverse = np.linalg.inv(A.T @ A + padded)
    coef = inverse @ (A.T @ y + padded @ start)

    # The evidence is the density of y itself. A flat intercept leaves that of its contrasts.
    contrasts = np.linalg.svd(np.ones((1, n)))[2][1:] if intercept else np.eye(n)
    shape = contrasts @ (np.eye(n) + X @ np.linalg.solve(ridge, X.T)) @ contrasts.T
    residual = contrasts @ (y - X @ mean)
    if noise_prior:
        a, b = noise_prior
        density = stats.multivariate_t(shape=shape * b / a, df=2 * a)
        df = 2 * a + len(residual)
        variance = (2 * b + residual @ np.linalg.solve(shape, residual)) / df
    else:
        density = stats.multivariate_normal(cov=shape / noise_precision)
        df, variance = np.inf, 1 / noise_precision
    evidence = density.logpdf(residual) - intercept * np.log(n) / 2
    return Posterior(coef, inverse * variance, variance, df, evidence)
