"""Densities that count the rows near a point, and so keep them."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from scipy.spatial import KDTree, distance

from lineal._parameters import check_choice, check_count, check_positive
from lineal._types import Floats
from lineal.density.base import Density, Spread

# Distances are found this many at a time, which keeps them in cache.
_BLOCK_PAIRS = 2**16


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
        origin = self.samples_[0]
        samples, rows = ((v - origin) / self.bandwidth_ for v in (self.samples_, rows))
        log_volume = np.log(n) + np.log(self.bandwidth_).sum()
        if self.kernel == "box":
            counts = KDTree(samples).query_ball_point(rows, 0.5, p=np.inf, return_length=True)
            return np.asarray(special.xlogy(1, counts) - log_volume)
        logs = np.empty(len(rows))
        height = max(1, _BLOCK_PAIRS // n)
        for top in range(0, len(rows), height):
            squares = distance.cdist(rows[top : top + height], samples, "sqeuclidean")
            squares = np.minimum(squares, 1e300)
            # Measuring from the nearest row keeps the far tails from underflowing.
            nearest = squares.min(axis=1)
            kernels = np.exp(0.5 * np.maximum(nearest[:, None] - squares, -200))
            logs[top : top + height] = np.log(kernels.sum(axis=1)) - nearest / 2
        return np.asarray(logs - log_volume - d / 2 * np.log(2 * np.pi))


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
        radius = KDTree(self.samples_).query(rows, [self.n_neighbors])[0][:, 0]
        log_volume = special.xlogy(d, radius * np.sqrt(np.pi)) - special.gammaln(d / 2 + 1)
        return np.asarray(np.log(self.n_neighbors / n) - log_volume)
