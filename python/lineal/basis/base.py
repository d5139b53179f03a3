"""What all bases share: placing functions by the data, naming them and evaluating them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from lineal import _core
from lineal._parameters import check_finite, thread_count
from lineal._types import Floats, Input, Numbers
from lineal.inputs import Expansion, Matrix, read_features, read_weights
from lineal.inputs.dataset import feature_names, require_same_index
from lineal.inputs.matrix import Family
from lineal.models.base import Estimator, features_schema

# Quantiles and clusters come from a sample of this many rows.
_SAMPLE_SIZE = 10_000

#: The most functions in a basis. Past it, even their descriptions take seconds to make.
MOST_FUNCTIONS = 1_000_000


def check_size(count: int) -> None:
    if count > MOST_FUNCTIONS:
        shown = f"{count:,}" if count < 10**18 else "over 10^18"
        raise MemoryError(
            f"the expansion is too large: it has {shown} functions, and the limit is "
            f"{MOST_FUNCTIONS:,}"
        )


class Inputs:
    """What a basis may ask of the rows that it is fitted to. Rows of zero weight do not count."""

    def __init__(self, x: Matrix, weights: Floats | None, threads: int) -> None:
        self._x = x
        self._weights = weights
        self.count = x.shape[1]
        self.mean, deviation, self._min, self._max = _core.describe_inputs(x, weights, threads)
        self.scale = np.where(deviation > 0, deviation, 1)

    def bounds(self, domain: ArrayLike | None) -> tuple[Floats, Floats]:
        """The ends of each input's interval: as given, else those of the data."""
        if domain is None:
            margin = (self._min == self._max) * np.maximum(np.abs(self._min), 1) / 2
            return self._min - margin, self._max + margin
        ends = check_finite("domain", domain)
        if ends.shape not in ((2,), (self.count, 2)) or (ends[..., 0] >= ends[..., 1]).any():
            raise ValueError(
                f"domain must be (low, high) with low < high, or one such pair per input "
                f"({self.count}), not {domain!r}"
            )
        low, high = np.broadcast_to(ends, (self.count, 2)).T
        return low, high

    @cached_property
    def sample(self) -> tuple[Floats, Floats]:
        """Rows and their weights: all of them, or a fixed random choice of many."""
        n, weights = self._x.shape[0], self._weights
        if n > _SAMPLE_SIZE:
            chances = None if weights is None else weights / weights.sum()
            rows, weights = np.random.default_rng(0).choice(n, _SAMPLE_SIZE, p=chances), None
        else:
            rows = np.arange(n) if weights is None else np.flatnonzero(weights)
        values = _core.sample_rows(self._x, rows.tolist())
        return values, np.ones(len(rows)) if weights is None else weights[rows]

    def points(self, name: str, rule: ArrayLike, count: int, domain: Any) -> list[Floats]:
        """Rising points along each input: evenly spaced, at quantiles, or as given."""
        if not isinstance(rule, str):
            given = check_finite(name, rule)
            if given.size == 0 or given.ndim == 0 or given.shape[1:] not in ((), (self.count,)):
                raise ValueError(
                    f"{name} must be a vector, or a matrix with a column per input ({self.count})"
                )
            columns = np.broadcast_to(given.T, (self.count, len(given)))
            return [np.unique(column) for column in columns]
        if rule not in ("uniform", "quantile"):
            raise ValueError(f"{name} must be 'uniform', 'quantile' or numbers, not {rule!r}")
        check_size(count * self.count)
        shares = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
        low, high = self.bounds(domain)
        if rule == "uniform":
            points = np.outer(1 - shares, low) + np.outer(shares, high)
        else:
            values, weights = self.sample
            points = np.quantile(values, shares, axis=0, weights=weights, method="inverted_cdf")
            points = points.clip(low, high)
            if count > 1:
                points[0], points[-1] = low, high
        return [np.unique(column) for column in points.T]


class Basis(TransformerMixin, Estimator):  # type: ignore[misc]
    """A set of functions of the columns of ``X``. A subclass places and names them.

    Attributes:
        parameters_: A row per function, laid out as in ``cpp/include/lineal/expansion.hpp``.
        table_: Numbers that the functions share.
        names_: The name of each function.
    """

    _family: ClassVar[Family]

    n_jobs: int | None
    parameters_: Floats
    table_: Floats

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        """Check the parameters, and return ``parameters_`` and whatever else is learnt."""
        raise NotImplementedError

    def _names(self, inputs: Sequence[str]) -> list[str]:
        """By default, the functions of each input are numbered from zero."""
        owners = self.parameters_[:, 0].astype(int)
        numbers = np.arange(len(owners)) - np.searchsorted(owners, owners)
        kind = type(self).__name__.lower()
        return [f"{inputs[j]}_{kind}_{k}" for j, k in zip(owners, numbers, strict=True)]

    @property
    def is_fixed(self) -> bool:
        """Whether the parameters alone place the functions, whatever the data."""
        raise NotImplementedError

    def fit(self, X: Input, y: Input = None, sample_weight: Input = None) -> Self:
        """Place the functions. A weight counts as that many repeats of its row."""
        x = read_features(X, owner=type(self).__name__)
        require_same_index(X=X, sample_weight=sample_weight)
        weights = read_weights(sample_weight, x.shape[0])
        learnt = self._place(Inputs(x, weights, thread_count(self.n_jobs)))
        learnt["parameters_"] = np.ascontiguousarray(learnt["parameters_"], dtype=np.float64)
        self._adopt(features_schema(x), {"table_": np.empty(0), **learnt})
        self.names_ = tuple(self._names(feature_names(self._fitted_schema())))
        return self

    def expand(self, X: Input) -> Expansion:
        """The functions' values as a matrix that takes no memory, for any lineal estimator."""
        x = self._read_features(X)
        shape = (x.shape[0], len(self.parameters_))
        return Expansion(x, self._family, self.parameters_, self.table_, shape, self.names_)

    def transform(self, X: Input) -> Floats:
        """The functions' values as an array, with a column for each."""
        return _core.evaluate(self.expand(X), thread_count(self.n_jobs))

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Numbers:
        """A name for each function, made from the names of the inputs."""
        own = feature_names(self._fitted_schema())
        if input_features is not None:
            if len(input_features) != len(own):
                raise ValueError(f"input_features should have length equal to {len(own)}")
            if hasattr(self, "feature_names_in_") and list(input_features) != own:
                raise ValueError("input_features is not equal to feature_names_in_")
            own = list(input_features)
        return np.array(self._names(own), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def places_itself(rule: ArrayLike, domain: ArrayLike | None) -> bool:
    """Whether `Inputs.points` would give the same points for any data."""
    return not isinstance(rule, str) or (rule == "uniform" and domain is not None)
