"""What all densities share."""

from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin

from lineal import _core
from lineal._types import Floats, Input
from lineal.inputs import Matrix, read_features
from lineal.inputs.matrix import describe_column, finite_array
from lineal.models.base import Estimator, features_schema


class Density(DensityMixin, Estimator):  # type: ignore[misc]
    """A density over the rows of ``X``. A subclass supplies `_estimate` and `_log_density`."""

    def _estimate(self, rows: Floats, spread: "Spread") -> dict[str, Any]:
        """Check the parameters, and return what is learnt."""
        raise NotImplementedError

    def _log_density(self, rows: Floats) -> Floats:
        raise NotImplementedError

    def fit(self, X: Input, y: Input = None) -> Self:
        """Estimate the density of these rows. ``y`` is ignored."""
        x = read_features(X, owner=type(self).__name__)
        if x.shape[0] == 0:
            raise ValueError("there is nothing to fit: X has no rows")
        return self._adopt(features_schema(x), self._estimate(finite_array(x, "X"), Spread(x)))

    def score_samples(self, X: Input) -> Floats:
        """The logarithm of the density at each row."""
        x = self._read_features(X)
        return self._log_density(finite_array(x, "X"))

    def pdf(self, X: Input) -> Floats:
        """The density at each row."""
        return np.exp(self.score_samples(X))

    def score(self, X: Input, y: Input = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def log_sum_exp(logs: Floats) -> Floats:
    """Down each column. SciPy's takes several times as long, for cases that cannot occur here."""
    largest = logs.max(axis=0).clip(-1e300)
    terms = logs - largest
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.exp(terms, out=terms).sum(axis=0)) + largest)


class Spread:
    """The mean and the standard deviation of each column."""

    def __init__(self, x: Matrix) -> None:
        self._names = features_schema(x).feature_names
        self._n_rows = x.shape[0]
        self.mean, self._deviation, _, _ = _core.describe_inputs(x, None, 1)

    def deviation(self, needed_for: str) -> Floats:
        """Raises if a column is constant."""
        if not self._deviation.all():
            column = describe_column(self._names, int(self._deviation.argmin()))
            raise ValueError(
                f"{needed_for} would be zero, because column {column} of X is constant over its "
                f"{self._n_rows} sample(s)"
            )
        return self._deviation
