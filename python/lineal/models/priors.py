"""The Gaussian and Gamma priors of a Bayesian model, checked."""

from typing import Any

import numpy as np

from lineal._parameters import check_finite, check_number
from lineal._types import Floats


def check_precision(value: object, n_features: int) -> Floats:
    """A positive definite matrix, or the diagonal of one as a vector."""
    values = check_finite("prior_precision", value)
    if values.shape not in ((), (n_features,), (n_features, n_features)):
        raise ValueError(
            "prior_precision must be a number, or a vector or square matrix with an entry for "
            f"each feature ({n_features}), not of shape {values.shape}"
        )
    diagonal = values.diagonal() if values.ndim == 2 else np.full(n_features, values)
    if (diagonal <= 0).any():
        raise ValueError(f"prior_precision is not positive definite: it holds {diagonal.min()}")
    if values.ndim < 2:
        return diagonal
    # A precision is often the computed inverse of a covariance, so it is symmetric only nearly.
    sizes = np.sqrt(diagonal)
    if (np.abs(values - values.T) > 1e-6 * np.outer(sizes, sizes)).any():
        raise ValueError("prior_precision is not symmetric")
    return (values + values.T) / 2


def covariance_root(precision: Floats) -> Floats:
    """A matrix ``T`` for which ``T.T @ T`` is the inverse of a checked precision."""
    from scipy import linalg

    if precision.ndim == 1:
        return np.diag(precision**-0.5)
    try:
        lower = linalg.cholesky(precision, lower=True)
    except linalg.LinAlgError:
        raise ValueError("prior_precision is not positive definite") from None
    return np.asarray(linalg.solve_triangular(lower, np.eye(len(lower)), lower=True))


def check_mean(value: object, n_features: int, n_targets: int) -> Floats:
    """A row of means for each target."""
    values = check_finite("prior_mean", value)
    try:
        return np.broadcast_to(values, (n_targets, n_features))
    except ValueError:
        raise ValueError(
            f"prior_mean must be a number, one per feature ({n_features}), or a row of those per "
            f"target ({n_targets}), not of shape {values.shape}"
        ) from None


def check_gamma(name: str, value: Any) -> tuple[float, float]:
    """The shape and rate of a Gamma distribution."""
    if not isinstance(value, tuple | list | np.ndarray) or len(value) != 2:
        raise ValueError(f"{name} must be a pair (shape, rate), not {value!r}")
    return (
        check_number(f"{name}'s shape", value[0], positive=True),
        check_number(f"{name}'s rate", value[1], positive=True),
    )
