"""Functions that rise or peak at a centre."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lineal._parameters import check_choice, check_count, check_finite, check_positive
from lineal._types import Floats
from lineal.basis.base import Basis, Inputs, check_size, places_itself
from lineal.inputs.matrix import Family

_CLUSTERINGS = ("kmeans", "mixture")


def _spacings(centers: Floats, scale: Floats) -> Floats:
    """For each centre and input, the distance to the nearest centre, or the median one if more."""
    from scipy.spatial import KDTree

    distinct = np.unique(centers, axis=0) / scale
    if len(distinct) == 1:
        return np.broadcast_to(scale, centers.shape)
    nearest = KDTree(distinct).query(centers / scale, k=2)[0][:, 1]
    return np.outer(np.maximum(nearest, np.median(nearest)), scale)


class Gaussian(Basis):
    """Bells over all the inputs at once: ``exp(-|(x - center) / width|² / 2)``.

    Args:
        n_functions: How many, unless the centres are given. Data with fewer distinct rows may
            leave fewer.
        centers: ``"uniform"`` or ``"quantile"`` for one input; ``"kmeans"`` or ``"mixture"`` (the
            means of a `MixtureDensity`) for any number; or a row per function. ``"auto"`` is
            ``"uniform"`` for one input and ``"kmeans"`` for several.
        width: A number, one per input, or a row of those per function. By default it is the
            spacing of the centres, with each input measured in its standard deviations.
        domain: ``(low, high)`` for one input; by default the range of the data.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        centers_: A row per function, with a column per input.
        widths_: Shaped like ``centers_``.
    """

    _family = Family.GAUSSIAN

    def __init__(
        self,
        n_functions: int = 10,
        *,
        centers: Literal["auto", "uniform", "quantile", "kmeans", "mixture"] | ArrayLike = "auto",
        width: ArrayLike | None = None,
        domain: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_functions = n_functions
        self.centers = centers
        self.width = width
        self.domain = domain
        self.n_jobs = n_jobs

    @property
    def is_fixed(self) -> bool:
        if isinstance(self.centers, str):
            return self.centers in ("auto", "uniform") and self.domain is not None
        return self.width is not None or self.domain is not None

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        centers = self._centers(inputs)
        if self.width is not None:
            widths = check_positive("width", self.width, centers.shape, "input")
        elif self.domain is None:
            widths = _spacings(centers, inputs.scale)
        else:
            low, high = inputs.bounds(self.domain)
            widths = _spacings(centers, (high - low) / np.sqrt(12))
        parameters = np.column_stack([centers, 1 / widths])
        return {"parameters_": parameters, "centers_": centers, "widths_": widths}

    def _centers(self, inputs: Inputs) -> Floats:
        if not isinstance(self.centers, str):
            given = check_finite("centers", self.centers)
            given = given[:, None] if given.ndim == 1 else given
            if given.size == 0 or given.shape[1:] != (inputs.count,):
                raise ValueError(f"centers must have rows with a column per input ({inputs.count})")
            return given
        check_choice("centers", self.centers, ("auto", "uniform", "quantile", *_CLUSTERINGS))
        count = check_count("n_functions", self.n_functions)
        check_size(count)
        rule = self.centers
        if rule == "auto":
            rule = "uniform" if inputs.count == 1 or self.domain is not None else "kmeans"
        if rule in _CLUSTERINGS:
            return _cluster(inputs, count, rule)
        if inputs.count > 1:
            raise ValueError(
                f"{rule} centers are for one input; for several, use centers='kmeans' or "
                "'mixture', or give them"
            )
        return inputs.points("centers", rule, count, self.domain)[0][:, None]

    def _names(self, inputs: Sequence[str]) -> list[str]:
        prefix = f"{inputs[0]}_" if len(inputs) == 1 else ""
        return [f"{prefix}gaussian_{k}" for k in range(len(self.parameters_))]


def _cluster(inputs: Inputs, count: int, rule: str) -> Floats:
    # In order and without repeats, so that a weight is just the same as that many copies.
    rows, codes = np.unique(inputs.sample[0], axis=0, return_inverse=True)
    weights = np.bincount(codes.ravel(), inputs.sample[1])
    if len(rows) <= count:
        return rows
    standard = (rows - inputs.mean) / inputs.scale
    if rule == "kmeans":
        from sklearn.cluster import KMeans

        centers = KMeans(count, random_state=0).fit(standard, None, weights).cluster_centers_
    else:
        from lineal.density import MixtureDensity

        # The mixture takes no weights, so heavy rows are repeated, up to a few times the rows.
        unit = max(weights.min(), weights.mean() / 4)
        repeated = standard.repeat(np.ceil(weights / unit).astype(int), axis=0)
        centers, varies = standard[:count].copy(), np.ptp(standard, axis=0) > 0
        centers[:, varies] = MixtureDensity(count).fit(repeated[:, varies]).means_
    return np.unique(centers * inputs.scale + inputs.mean, axis=0)


class Sigmoid(Basis):
    """Smooth steps along each input: ``1 / (1 + exp(-(x - center) / width))``.

    Args:
        n_functions: How many for each input, unless the centres are given.
        centers: ``"uniform"``, ``"quantile"``, or the centres: a vector, or a column per input.
            Centres that coincide count once.
        width: A number, or one per input. By default it is half the spacing of the centres.
        domain: ``(low, high)``, or one such pair per input; by default the range of the data.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        centers_: One per function.
        widths_: One per function.
    """

    _family = Family.SIGMOID

    def __init__(
        self,
        n_functions: int = 10,
        *,
        centers: Literal["uniform", "quantile"] | ArrayLike = "uniform",
        width: ArrayLike | None = None,
        domain: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_functions = n_functions
        self.centers = centers
        self.width = width
        self.domain = domain
        self.n_jobs = n_jobs

    @property
    def is_fixed(self) -> bool:
        has_width = self.width is not None or self.domain is not None
        return has_width and places_itself(self.centers, self.domain)

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        count = check_count("n_functions", self.n_functions)
        points = inputs.points("centers", self.centers, count, self.domain)
        owners = np.repeat(np.arange(inputs.count), [len(own) for own in points])
        if self.width is not None:
            widths = check_positive("width", self.width, (inputs.count,), "input")[owners]
        else:
            low, high = inputs.bounds(self.domain)
            scales = (high - low)[:, None] / 2
            each = [_spacings(own[:, None], s) for own, s in zip(points, scales, strict=True)]
            widths = np.concatenate(each)[:, 0] / 2
        centers = np.concatenate(points)
        parameters = np.column_stack([owners, centers, 1 / widths])
        return {"parameters_": parameters, "centers_": centers, "widths_": widths}
