"""Penalised least squares in plain NumPy, and checks of optimality that need no solver."""

import numpy as np
from scipy import sparse


def centred(X, y, weights=None, fit_intercept=True):
    """Dense columns whose squared residuals sum to the weighted mean squared error."""
    X = X.toarray() if sparse.issparse(X) else np.asarray(X, float)
    shares = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    shares = shares / shares.sum()
    # The second round takes out the rounding of a large mean.
    for _ in range(2 if fit_intercept else 0):
        X, y = X - shares @ X, y - shares @ y
    return (X.T * np.sqrt(shares)).T, (y.T * np.sqrt(shares)).T


def coordinate_descent(X, y, alpha, l1_ratio=1.0, factors=1.0, lower=-np.inf, upper=np.inf):
    A, residual = centred(X, y)
    p = A.shape[1]
    factors, lower, upper = (np.broadcast_to(values, p) for values in (factors, lower, upper))
    coef, squares = np.zeros(p), (A**2).sum(axis=0)
    for _ in range(100_000):
        before = coef.copy()
        for j in range(p):
            pull = A[:, j] @ residual + squares[j] * coef[j]
            size = max(abs(pull) - alpha * l1_ratio * factors[j], 0)
            best = np.sign(pull) * size / (squares[j] + alpha * (1 - l1_ratio) * factors[j])
            coef[j] = min(max(best, lower[j]), upper[j])
            residual = residual - A[:, j] * (coef[j] - before[j])
        if np.abs(coef - before).max() < 1e-14:
            return coef
    raise AssertionError("the reference did not converge")


def violation(model, X, y, weights=None, *, alpha=None, coef=None):
    """The largest breach of the optimality conditions, as a share of alpha."""
    settings = {"l1_ratio": 1.0, "q": 1.0, "positive": False, "bounds": None} | model.get_params()
    alpha = model.alpha if alpha is None else alpha
    coef = (model.coef_ if coef is None else coef).T
    A, b = centred(X, y, weights, model.fit_intercept)
    scales = np.linalg.norm(A, axis=0) if model.scaling == "zscore" else np.ones(A.shape[1])
    scales[scales == 0] = 1
    pull = (A.T @ (b - A @ coef)).T / scales
    factors = 1.0 if model.penalty_factor is None else np.asarray(model.penalty_factor)
    scaled = coef.T * scales
    size = np.linalg.norm(scaled, axis=0) if coef.ndim == 2 else np.abs(scaled)
    safe = np.where(size > 0, size, 1)
    ratio, q = settings["l1_ratio"], settings["q"]
    slope = alpha * factors * (ratio * safe ** (q - 1) + (1 - ratio) * safe)
    force = np.linalg.norm(np.atleast_2d(pull), axis=0)
    held = np.inf if q < 1 else alpha * factors * ratio * (q == 1)
    at_zero = pull * np.maximum(force - held, 0) / np.where(force > 0, force, 1)
    net = np.where(size > 0, pull - slope * scaled / safe, at_zero)
    lower, upper = settings["bounds"] or (-np.inf, np.inf)
    lower = np.maximum(lower, 0) if settings["positive"] else lower
    assert ((lower <= coef.T) & (upper >= coef.T)).all()
    return (
        np.abs(np.where(np.where(net > 0, upper == coef.T, lower == coef.T), 0, net)).max() / alpha
    )


def ridge(X, y, alpha, weights=None, factors=1.0, fit_intercept=True):
    """The coefficients and the intercept."""
    A, b = centred(X, y, weights, fit_intercept)
    total = len(A) if weights is None else np.sum(weights)
    p = A.shape[1]
    stacked = np.vstack([A, np.eye(p) * np.sqrt(alpha * factors / total)])
    norms = np.linalg.norm(stacked, axis=0)
    padded = np.concatenate([b, np.zeros((p, *b.shape[1:]))])
    coef = (np.linalg.lstsq(stacked / norms, padded)[0].T / norms).T
    return coef, np.average(y - X @ coef, axis=0, weights=weights) * fit_intercept


def ridge_left_out(X, y, alpha, weights=None, **options):
    """Each row's prediction by a refit to the others."""
    weights = np.ones(len(X)) if weights is None else weights
    others = ~np.eye(len(X), dtype=bool)
    fits = (ridge(X[rest], y[rest], alpha, weights[rest], **options) for rest in others)
    return np.array(
        [row @ coef + intercept for row, (coef, intercept) in zip(X, fits, strict=True)]
    )
