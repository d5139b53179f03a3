"""The numbers and names that a plot takes from its arguments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lineal import _core
from lineal._parameters import check_count
from lineal._types import Floats, Input
from lineal.basis.regression import BasisRegression
from lineal.density import KernelDensity
from lineal.inputs import Dataset, read_dataset, read_features
from lineal.inputs.dataset import feature_names, require_same_index, target_names
from lineal.inputs.matrix import finite_array

_MOST_KERNELS = 2000


def check_target(target: int, count: int) -> int:
    if check_count("target", target, least=0) >= count:
        raise ValueError(f"target must be below the number of targets ({count}), not {target}")
    return target


def of_target(values: Floats, target: int) -> Floats:
    """One target's column of values that are shaped like predictions."""
    return np.reshape(values, (len(values), -1))[:, target]


def linear_part(model: Any) -> Any:
    """The linear model itself, or the one inside a `BasisRegression`."""
    if not isinstance(model, BasisRegression):
        return model
    model._fitted_schema()
    return model.estimator_


@dataclass
class Rows:
    """Checked input, and one of its targets."""

    data: Dataset
    y: Floats
    x_names: list[str]
    y_name: str

    @property
    def x(self) -> Floats:
        return finite_array(self.data.x, "X")


def read_rows(model: Any, X: Input, y: Input, sample_weight: Input = None, target: int = 0) -> Rows:
    """A table's columns are put in the order in which one of lineal's models expects them."""
    like = getattr(model, "_schema", None)
    require_same_index(X=X, y=y, sample_weight=sample_weight)
    data = read_dataset(read_features(X, like, type(model).__name__), y, sample_weight)
    if data.n_rows == 0:
        raise ValueError("there are no rows to plot")
    if data.weights is not None:
        _core.check_weights(data.weights)
    schema = data.schema
    check_target(target, schema.n_targets)
    targets = finite_array(data.y, "y")
    return Rows(data, targets[:, target], feature_names(schema), target_names(schema)[target])


def smooth_density(values: Floats, points: Floats) -> Floats:
    """A kernel estimate of the values' density, or zeros if they do not vary."""
    # The quartiles keep an outlier from widening the kernel, as in Silverman's rule.
    spread = min(values.std(), np.ptp(np.quantile(values, [0.25, 0.75])) / 1.34 or np.inf)
    if spread == 0:
        return np.zeros_like(points)
    if len(values) > _MOST_KERNELS:
        values = np.sort(values)[
            (np.arange(_MOST_KERNELS) * 2 + 1) * len(values) // (2 * _MOST_KERNELS)
        ]
    bandwidth = max(spread * len(values) ** -0.2, points[1] - points[0])
    return KernelDensity(bandwidth).fit(values[:, None]).pdf(points[:, None])
