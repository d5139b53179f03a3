"""Least squares the plain way, in NumPy and in exact arithmetic."""

import mpmath
import numpy as np


def centred(X, y, weights=None, fit_intercept=True):
    """The weighted, centred X and y, and what was subtracted from each."""
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=float)
    x_mean = np.average(X, axis=0, weights=weights) * fit_intercept
    y_mean = np.average(y, axis=0, weights=weights) * fit_intercept
    roots = np.sqrt(weights)
    return (X - x_mean) * roots[:, None], ((y - y_mean).T * roots).T, x_mean, y_mean


def ridge(X, y, weights=None, alpha=0.0, fit_intercept=True):
    """Coefficients, shaped like coef_, and the intercept. The shortest if there is a choice."""
    A, b, x_mean, y_mean = centred(X, y, weights, fit_intercept)
    u, s, vt = np.linalg.svd(A, full_matrices=False)
    kept = s > 1e-11 * np.linalg.norm(X)
    coef = (vt[kept].T * (s[kept] / (s[kept] ** 2 + alpha))) @ (u[:, kept].T @ b)
    return coef.T, y_mean - x_mean @ coef


def exact_least_squares(X, y, weights=None):
    """The intercept and then the slopes, for these very float64 inputs, from 120 digits."""
    with mpmath.workdps(120):
        A = mpmath.matrix(np.column_stack([np.ones(len(X)), X]).tolist())
        weighted = A.T if weights is None else A.T * mpmath.diag(list(weights))
        solution = mpmath.lu_solve(weighted * A, weighted * mpmath.matrix(list(y)))
        return np.array([float(value) for value in solution])


def digits(found, expected):
    """The correct significant digits of the worst entry, up to 15; decimals where it is zero."""
    expected = np.asarray(expected, dtype=float)
    error = np.abs(found - expected) / np.where(expected == 0, 1, np.abs(expected))
    return -np.log10(max(np.max(error), 1e-15))
