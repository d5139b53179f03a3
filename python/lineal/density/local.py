"""Densities that count the rows near a point, and so keep them."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.spatial import KDTree, distance

from lineal import _core
from lineal._parameters import check_choice, check_count, check_positive
from lineal._types import Floats
from lineal.density.base import Density, Spread, log_sum_exp
from lineal.inputs.matrix import Expansion, Family

# Distances are found this many at a time, which keeps them in cache.
_BLOCK_PAIRS = 2**16

# The core takes a kernel below 1e-43 for zero, which cannot show in a sum above this.
_LEAST_SUM = 1e-20

# With more columns than this, a tree rules out too few rows to pay.
_MOST_TREE_COLUMNS = 12


def _tree(samples: Floats) -> Any:
    """These options halve the time to build one, which is most of that of a few queries."""
    return KDTree(samples, leafsize=32, balanced_tree=False, compact_nodes=False)


def _workers(rows: Floats) -> int:
    return _core.default_thread_count() if len(rows) > 500 else 1


class KernelDensity(Density):
    """The mean of a kernel placed at each row.

    Args:
        bandwidth: A number or one per column, in its units. ``"scott"`` is each column's standard
            deviation times ``n ** (-1 / (d + 4))``, for n rows and d columns.
        kernel: ``"gaussian"``, whose standard deviation is the bandwidth, or ``"box"``, the Parzen
            window whose side it is.

    Attributes:
        bandwidth_: One per column.
        samples_: The rows.
    """

    bandwidth_: Floats
    samples_: Floats

    def __init__(
        self,
        bandwidth: Literal["scott"] | ArrayLike = "scott",
        *,
        kernel: Literal["gaussian", "box"] = "gaussian",
    ) -> None:
        self.bandwidth = bandwidth
        self.kernel = kernel

    def _estimate(self, rows: Floats, spread: Spread) -> dict[str, Any]:
        check_choice("kernel", self.kernel, ("gaussian", "box"))
        n, d = rows.shape
        if isinstance(self.bandwidth, str):
            check_choice("bandwidth, unless numeric,", self.bandwidth, ("scott",))
            bandwidth = spread.deviation("the bandwidth") * n ** (-1 / (d + 4))
        else:
            bandwidth = check_positive("bandwidth", self.bandwidth, (d,), "column")
        return {"bandwidth_": bandwidth, "samples_": rows}

    def _log_density(self, rows: Floats) -> Floats:
        n, d = self.samples_.shape
        log_volume = np.log(n) + np.log(self.bandwidth_).sum()
        if self.kernel == "box":
            samples, rows = self._in_bandwidths(rows)
            counts = _tree(samples).query_ball_point(
                rows, 0.5, p=np.inf, workers=_workers(rows), return_length=True
            )
            return np.asarray(special.xlogy(1, counts) - log_volume)

        parameters = np.empty((n, 2 * d))
        parameters[:, :d], parameters[:, d:] = self.samples_, 1 / self.bandwidth_
        kernels = Expansion(rows, Family.GAUSSIAN, parameters, np.empty(0), (len(rows), n), ())
        sums = _core.predict(kernels, np.ones(n), np.zeros(1), 0)
        logs = special.xlogy(1, sums)
        if (far := sums < _LEAST_SUM).any():
            logs[far] = self._log_tails(rows[far])
        return np.asarray(logs - log_volume - d / 2 * np.log(2 * np.pi))

    def _in_bandwidths(self, rows: Floats) -> tuple[Floats, Floats]:
        origin = self.samples_[0]
        return (self.samples_ - origin) / self.bandwidth_, (rows - origin) / self.bandwidth_

    def _log_tails(self, rows: Floats) -> Floats:
        """The logarithm of the sum of the kernels, where they would underflow."""
        samples, rows = self._in_bandwidths(rows)
        parts = np.array_split(rows, min(len(rows), len(rows) * len(samples) // _BLOCK_PAIRS + 1))
        squares = (distance.cdist(part, samples, "sqeuclidean").clip(max=1e300) for part in parts)
        return np.concatenate([log_sum_exp(-0.5 * each.T) for each in squares])


class NeighborDensity(Density):
    """``k / (n·V)``, where V is the volume of the smallest ball that holds k of the n rows.

    Its integral diverges, so it is no true density. Distances are Euclidean, in the input's units.

    Args:
        n_neighbors: k.

    Attributes:
        samples_: The rows.
    """

    samples_: Floats

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def _estimate(self, rows: Floats, spread: Spread) -> dict[str, Any]:
        if check_count("n_neighbors", self.n_neighbors) > len(rows):
            raise ValueError(f"n_neighbors is {self.n_neighbors}, but X has {len(rows)} sample(s)")
        return {"samples_": rows}

    def _log_density(self, rows: Floats) -> Floats:
        n, d = self.samples_.shape
        radius = self._radius(rows)
        log_volume = special.xlogy(d, radius * np.sqrt(np.pi)) - special.gammaln(d / 2 + 1)
        return np.asarray(np.log(self.n_neighbors / n) - log_volume)

    def _radius(self, rows: Floats) -> Floats:
        samples, k = self.samples_, self.n_neighbors
        if samples.shape[1] <= _MOST_TREE_COLUMNS or not len(rows):
            return np.asarray(_tree(samples).query(rows, [k], workers=_workers(rows))[0][:, 0])
        from sklearn.neighbors import NearestNeighbors

        # Its distances come from products, which lose digits, so it only picks the neighbour.
        origin = np.median(samples[:: len(samples) // 64 + 1], axis=0)
        search = NearestNeighbors(n_neighbors=k, algorithm="brute").fit(samples - origin)
        farthest = search.kneighbors(rows - origin, return_distance=False)[:, -1]
        return np.asarray(np.linalg.norm(rows - samples[farthest], axis=1))
