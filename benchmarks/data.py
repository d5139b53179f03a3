"""The inputs that the benchmarks share."""

import numpy as np


def regression(n, p, *, correlation=0.0, r2=0.9, nonzero=None, seed=0):
    """Normal columns with this AR(1) correlation, and a target with about this R²."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if correlation:
        X = np.asfortranarray(X)
        for j in range(1, p):
            X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
        X = np.ascontiguousarray(X)
    coef = rng.standard_normal(p)
    if nonzero is not None:
        coef[rng.permutation(p)[nonzero:]] = 0
    signal = X @ coef
    return X, 1 + signal + signal.std() * np.sqrt(1 / r2 - 1) * rng.standard_normal(n)


def relative_error(found, expected):
    return np.abs(np.asarray(found) - expected).max() / np.abs(expected).max()
