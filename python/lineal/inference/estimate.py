"""A least-squares fit in the form that all its statistics come from."""

from typing import Literal, NamedTuple, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np

from lineal import _core
from lineal._parameters import check_choice, thread_count
from lineal._types import Floats, Input, Numbers
from lineal.inputs import Dataset
from lineal.models.base import LinearModel
from lineal.models.descent import GradientDescent
from lineal.models.linear_regression import LinearRegression
from lineal.moments import Moments

WeightKind: TypeAlias = Literal["precision", "frequency"]

# An iterative fit counts as least squares within this many standard errors of it.
_CONVERGED = 0.01

_Factored: TypeAlias = tuple[object, list[int], Floats, Floats, Floats, Floats, Floats, Floats]

# Factoring takes far longer than an interval for a few rows, so it is done once for some moments
# and a choice of intercept. The result is kept apart from the model, since it cannot be pickled.
_FACTORED: WeakKeyDictionary[Moments, dict[bool, _Factored]] = WeakKeyDictionary()


class Absorbed(NamedTuple):
    """Fixed effects whose means were taken out of the rows before a fit with no intercept."""

    name: str
    weights: Floats  #: The sum of the weights in each level.
    total_variance: float | None = None  #: Of ``y`` as it was, for the overall R².

    @property
    def n_levels(self) -> int:
        return int(np.count_nonzero(self.weights))


class Estimate:
    """Mirrors the C++ struct of this name, with a row for each target.

    Everything is in the units of the moments, where nothing overflows. ``parameters * scales``
    is in those of the input. Estimates of the same moments share their arrays, so change none.
    """

    def __init__(
        self,
        model: LinearModel,
        moments: Moments,
        weights: WeightKind = "precision",
        absorbed: Absorbed | None = None,
    ) -> None:
        check_choice("weights", weights, get_args(WeightKind))
        self.moments = moments
        self.absorbed = absorbed
        self.frequency = weights == "frequency"
        self.fit_intercept = bool(model.fit_intercept)
        self.threads = thread_count(model.n_jobs)
        self.drops = getattr(model, "collinear", None) == "drop"
        (
            self.dependent,
            self.basis,
            self.root,
            effects,
            parameters,
            self.error,
            self.null_vectors,
        ) = self._factored()[1:]
        self.effects, self.parameters = effects.T, parameters.T
        self.first = int(self.fit_intercept)  #: Where the slopes start.
        self.size = self.basis.shape[1]

        p = moments.n_features
        units, self.squares = _core.column_scales(moments.state, self.fit_intercept)
        self.units = np.concatenate([np.ones(self.first), units[:p]])
        self.target_units = units[p:]
        self.scales = self.target_units[:, None] / self.units

        self.weight_sum = moments.weight_sum
        self.n_obs: float = self.weight_sum if self.frequency else moments.n_rows
        self.df_resid = self.n_obs - self.size - (absorbed.n_levels if absorbed else 0)
        #: The classical variance of each effect.
        self.variance = self.error / (self.df_resid if self.df_resid > 0 else np.nan)

    def _factored(self) -> _Factored:
        known = _FACTORED.setdefault(self.moments, {})
        if self.fit_intercept not in known:
            state = self.moments.state
            known[self.fit_intercept] = _core.estimate(state, self.fit_intercept, self.threads)
        return known[self.fit_intercept]

    @property
    def native(self) -> object:
        """What the core's functions take in its place."""
        return self._factored()[0]

    @property
    def sigma(self) -> Floats:
        """The deviation of the noise in a row of weight one, in the input's units."""
        return np.asarray(np.sqrt(self.variance) * np.sqrt(self.weight_sum) * self.target_units)

    @property
    def rounding(self) -> Floats:
        """A generous bound on what float64 adds to a residual."""
        return np.asarray(2.0**-44 * (1 + np.abs(self.parameters).sum(axis=1)))

    def is_estimable(self, combinations: Floats) -> Numbers:
        """Whether each row's product with the parameters is the same for every best fit."""
        gaps = np.abs(combinations @ self.null_vectors).max(axis=1, initial=0)
        return np.asarray(gaps <= np.sqrt(np.square(combinations @ self.basis).sum(axis=1)))

    def free_directions(self) -> Floats:
        """Columns that span the changes of the parameters about which the fit says nothing."""
        free = np.zeros_like(self.null_vectors)
        if self.drops:
            free[self.first + np.array(self.dependent, dtype=int), range(free.shape[1])] = 1
        elif self.dependent:
            involved = (
                np.abs(self.null_vectors) > np.sqrt(np.square(self.basis).sum(axis=1))[:, None]
            )
            free[involved] = self.null_vectors[involved]
        free /= np.abs(free).max(axis=0)
        return free

    def squared_distances(self, x: Input) -> Floats:
        """The leverage of each row, times the sum of the weights over its own."""
        return _core.squared_distances(self.native, x, self.threads)

    def require_same_rows(self, n_rows: int, error: Floats | None = None) -> None:
        """Refuse rows whose count or mean squared residual is not that of the fit."""
        advice = "pass the X, y and sample_weight that the model was fitted with"
        if n_rows != self.moments.n_rows:
            raise ValueError(f"the fit has {self.moments.n_rows} rows, not {n_rows}; {advice}")
        if error is not None:
            expected = np.sqrt(self.error)
            if not (np.abs(np.sqrt(error) - expected) <= 1e-7 * expected + self.rounding).all():
                raise ValueError(f"these rows have other residuals than the fit had; {advice}")


def count_rows(data: Dataset) -> int:
    """The number of rows of positive weight."""
    return data.n_rows if data.weights is None else int(np.count_nonzero(data.weights))


def coefficients_of(model: LinearModel) -> tuple[Floats, Floats]:
    """The slopes, with a row for each target, and the intercepts."""
    coef = np.atleast_2d(model.coef_)
    return coef, np.full(len(coef), model.intercept_, dtype=np.float64)


def model_errors(model: LinearModel, moments: Moments) -> Floats:
    """The mean squared error of the model's own coefficients, in the units of the moments."""
    threads = thread_count(model.n_jobs)
    errors = _core.root_mean_squared_errors(moments.state, *coefficients_of(model), threads)
    return np.square(errors / _core.column_scales(moments.state, True)[0][moments.n_features :])


def moments_of(model: LinearModel, data: Dataset | None = None) -> Moments:
    """The moments that the model kept, or else those of its rows."""
    if hasattr(model, "moments_"):
        return model.moments_
    if data is None:
        raise ValueError(
            f"this {type(model).__name__} kept no moments, because it is compact or was fitted to "
            "wide or sparse rows; give summary() the rows, or fit with partial_fit"
        )
    return Moments.from_dataset(data, thread_count(model.n_jobs))


def is_least_squares(model: LinearModel) -> bool:
    """Whether it aims at least squares with no penalty or constraint, which inference assumes."""
    return isinstance(model, GradientDescent) or (
        isinstance(model, LinearRegression) and not model.positive
    )


def is_reached(model: LinearModel, estimate: Estimate) -> bool:
    """Whether the model's coefficients are those of least squares, for all that inference cares."""
    if isinstance(model, LinearRegression) and hasattr(model, "moments_"):
        return True
    excess = model_errors(model, estimate.moments) - estimate.error
    allowed = estimate.error * max(_CONVERGED**2 / estimate.moments.n_rows, 1e-14)
    return bool((excess <= allowed + estimate.rounding**2).all())


def require_estimate(
    model: LinearModel, purpose: str, data: Dataset | None = None, weights: WeightKind = "precision"
) -> Estimate:
    """The estimate of a fit that must be plain least squares."""
    name = type(model).__name__
    model._fitted_schema()
    if not is_least_squares(model):
        raise ValueError(
            f"{purpose} needs a least-squares fit with no penalty or constraint, "
            f"which this {name} is not"
        )
    estimate = Estimate(model, moments_of(model, data), weights)
    if not is_reached(model, estimate):
        raise ValueError(
            f"{purpose} needs the least-squares fit of these rows, and this {name} is not there"
        )
    return estimate
