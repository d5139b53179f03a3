"""Squared errors and R², from moments, so that the scores of partitions add up."""

import numpy as np

from lineal import _core
from lineal._types import Floats
from lineal.inputs import ColumnBlocks, Dataset, Schema
from lineal.moments import Moments


def error_moments(data: Dataset, predicted: Floats, threads: int = 0) -> Moments:
    """The moments of the targets and then their errors, against no features."""
    y = _core.to_dense(data.y)
    both = ColumnBlocks([[y], [y - predicted.reshape(y.shape)]], (len(y), 2 * y.shape[1]), None)
    rows = Dataset(y[:, :0], both, data.weights, len(y), Schema(0, both.shape[1], False))
    return Moments.from_dataset(rows, threads)


def spreads(errors: Moments, *, centred: bool = True) -> tuple[Floats, Floats]:
    """From `error_moments`, the root mean square of each target's errors and of the target."""
    sizes, count = np.hypot(errors.y_std, errors.y_mean), errors.n_targets // 2
    return sizes[count:], (errors.y_std if centred else sizes)[:count]


def explained_share(errors: Moments) -> float:
    """R² from `error_moments`, averaged over the targets."""
    if errors.n_rows == 0:
        raise ValueError("there are no rows to score, or sample_weight is zero for all of them")
    unexplained, total = spreads(errors)
    share = np.divide(unexplained, total, out=(unexplained > 0) * 1.0, where=total > 0)
    return float(1 - np.mean(share * share))


def r_squared(data: Dataset, predicted: Floats) -> float:
    """The weighted R² of predictions for the data, averaged over its targets."""
    return explained_share(error_moments(data, predicted))
