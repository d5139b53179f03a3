"""What a solver is given."""

from dataclasses import dataclass

import numpy as np

from lineal import _core
from lineal._types import Floats
from lineal.inputs import Dataset, Schema
from lineal.moments import Moments

# Up to this many features the moments are cheap, whatever the number of rows.
_FEW_FEATURES = 64

# Past this many sparse features, iterating on the rows beats factoring a dense p×p matrix.
_MOST_SPARSE_FEATURES = 1000


def require_representable(coef: Floats) -> None:
    """Refuse a result that has left the range of float64."""
    if np.count_nonzero(np.isfinite(coef)) < coef.size:  # A microsecond sooner than all().
        raise ValueError(
            "the coefficients overflow float64, because the scales of X and y are too extreme; "
            "rescale them"
        )


def suits_moments(data: Dataset) -> bool:
    """Whether a p×p matrix is the better way into this data than its rows."""
    most = min(data.n_rows, _MOST_SPARSE_FEATURES) if data.is_sparse else data.n_rows
    return data.schema.n_features <= max(most, _FEW_FEATURES)


@dataclass(slots=True)
class Problem:
    """Rows, their moments, or both. ``data`` is None after streaming."""

    schema: Schema
    fit_intercept: bool
    threads: int
    data: Dataset | None = None
    moments: Moments | None = None
    #: The state of the rows × rows matrix, if leave-one-out made it for the fit that follows.
    dual: Floats | None = None

    def require_rows(self, reason: str) -> Dataset:
        if self.data is None:
            raise ValueError(f"{reason} needs the rows, so it cannot work from moments or a stream")
        return self.data

    def require_moments(self) -> Moments:
        """The moments, which are made from the rows at the first call and then kept."""
        if self.moments is None:
            self.moments = Moments.from_dataset(self.require_rows("this fit"), self.threads)
        return self.moments

    def source(self) -> Floats | Dataset:
        """For a solver that takes either: the state of the moments if they suit, else the rows."""
        return self.require_moments().state if self.prefers_moments else self.require_rows("a fit")

    @property
    def weight_sum(self) -> float:
        source = self.source()
        if not isinstance(source, Dataset):
            return self.require_moments().weight_sum
        weights = np.ones(source.n_rows) if source.weights is None else source.weights
        _core.check_weights(weights)
        return float(weights.sum())

    @property
    def prefers_moments(self) -> bool:
        return self.data is None or suits_moments(self.data)
