"""What the penalised estimators share: per-feature options, warm starts and paths."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lineal._parameters import (
    SCALINGS,
    check_choice,
    check_count,
    check_flag,
    check_number,
    check_numbers,
)
from lineal._types import Floats, Input, Scaling
from lineal.inputs import Schema
from lineal.inputs.matrix import describe_column
from lineal.inputs.tables import is_pandas
from lineal.least_squares import LeastSquaresOptions, solve_least_squares
from lineal.models.base import MomentModel, Solution
from lineal.penalized import Path, PenalizedOptions, Schedule, solve_paths
from lineal.problem import Problem

#: The least and greatest value of each coefficient: numbers, one per feature, or None for no limit.
Bounds = tuple[ArrayLike | None, ArrayLike | None] | None


class PenalizedModel(MomentModel):
    """A model with a penalty whose strength is ``alpha``."""

    _flattens_one_target = True

    penalty_factor: ArrayLike | None
    scaling: Scaling
    warm_start: bool
    positive: bool = False
    bounds: Bounds = None

    def _penalty(self, schema: Schema) -> PenalizedOptions:
        """The checked options. A subclass adds the shape of its penalty."""
        check_choice("scaling", self.scaling, SCALINGS)
        factors = None
        if self.penalty_factor is not None:
            given = _in_feature_order("penalty_factor", self.penalty_factor, schema)
            factors = check_numbers("penalty_factor", given, schema.n_features, "feature")
        lower, upper = _check_bounds(self.bounds, check_flag("positive", self.positive), schema)
        return PenalizedOptions(1.0, 1.0, False, factors, lower, upper, self.scaling)

    def _start(self, schema: Schema) -> Floats | None:
        """The last fit's coefficients, features × targets, if they are wanted and still fit."""
        if not (check_flag("warm_start", self.warm_start) and hasattr(self, "coef_")):
            return None
        start = np.atleast_2d(self.coef_).T
        return start if start.shape == (schema.n_features, schema.n_targets) else None

    def _paths(self, problems: Sequence[Problem], schedule: Schedule) -> list[Path]:
        """The path of each of some problems of one shape."""
        return solve_paths(problems, self._penalty(problems[0].schema), schedule)

    def _schedule(self, schema: Schema, alphas: int | ArrayLike, eps: float) -> Schedule:
        """The given alphas, or that many down from the top of the path, largest first."""
        if isinstance(alphas, Integral):
            count = check_count("alphas", alphas)
            if not check_number("eps", eps, positive=True) <= 1:
                raise ValueError(f"eps must be above 0 and at most 1, not {eps!r}")
            if count > 10**6:
                raise ValueError(f"alphas must be at most a million, not {count}")
            penalty = self._penalty(schema)
            # A penalty that makes no zeros takes more decades to go from all to nothing.
            power = max(1.0, penalty.q) if penalty.l1_ratio > 0 else 2.0
            return Schedule(eps ** np.linspace(0, power, count), "shares")
        return Schedule(np.sort(check_alphas(alphas))[::-1].copy())

    def _alphas(self, problem: Problem, schedule: Schedule) -> Floats:
        """The alphas that a schedule comes to on this problem."""
        if schedule.kind == "alphas":
            return schedule.values
        top = Schedule(np.ones(1), "shares")
        (path,) = solve_paths([problem], self._penalty(problem.schema), top)
        return schedule.values * float(path.alphas[0])


class CoordinateDescentModel(PenalizedModel):
    """A model that is fitted by coordinate descent.

    Attributes:
        dual_gap_: How far the objective can be above the least; one for each of many targets.
        n_iter_: The rounds made, likewise.
    """

    #: Whether all targets share one support, and so one gap.
    _joint: ClassVar[bool] = False

    alpha: float
    tol: float
    max_iter: int

    def _penalty(self, schema: Schema) -> PenalizedOptions:
        return (
            super()
            ._penalty(schema)
            ._replace(
                joint=self._joint,
                tol=check_number("tol", self.tol),
                max_rounds=check_count("max_iter", self.max_iter),
            )
        )

    def _solve(self, problem: Problem) -> Solution:
        alpha = check_number("alpha", self.alpha)
        if alpha > 0:
            return self._descend(problem, Schedule(np.array([alpha])))[0]
        penalty = self._penalty(problem.schema)
        options = LeastSquaresOptions(lower=penalty.lower, upper=penalty.upper)
        fit = solve_least_squares(problem, options, start=self._start(problem.schema))
        gap = np.zeros_like(fit.intercept)
        return Solution(fit.coef, fit.intercept, self._record(gap, np.ones(gap.shape, np.int64)))

    def _descend(self, problem: Problem, schedule: Schedule) -> tuple[Solution, float]:
        """The fit at the one stop of a schedule, and its alpha."""
        options = self._penalty(problem.schema)._replace(start=self._start(problem.schema))
        (path,) = solve_paths([problem], options, schedule)
        record = self._record(path.dual_gap[0], path.n_iter[0])
        return Solution(path.coef[0].T, path.intercept[0], record), float(path.alphas[0])

    def _record(self, gap: Floats, rounds: Any) -> dict[str, Any]:
        if self._joint or len(gap) == 1:
            return {"dual_gap_": float(gap[0]), "n_iter_": int(rounds[0])}
        return {"dual_gap_": gap, "n_iter_": rounds.tolist()}

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a SciPy sparse array with a row per target."""
        from scipy.sparse import csr_array

        return csr_array(np.atleast_2d(self.coef_))


def fit_path(
    estimator: PenalizedModel,
    X: Input,
    y: Input,
    sample_weight: Input = None,
    *,
    alphas: int | ArrayLike = 100,
    eps: float = 1e-3,
) -> Path:
    """Fit at many alphas, each from the last. The estimator gives all else, and is not changed.

    Args:
        estimator: A `Lasso`, `ElasticNet`, `MultiTaskLasso`, `BridgeRegression` or `Ridge`.
        X: The features.
        y: The targets.
        sample_weight: How many times each row counts.
        alphas: The alphas, or how many to space evenly in their logarithm. They then start at the
            least that leaves every penalised coefficient at zero or, if the penalty makes no
            zeros, at about a hundredth of its size.
        eps: The last of those over the first; for ridge its square, and for q > 1 its power q.
    """
    if not isinstance(estimator, PenalizedModel):
        raise TypeError(
            "fit_path takes a Lasso, ElasticNet, MultiTaskLasso, BridgeRegression or Ridge of "
            f"lineal's, not {estimator!r}"
        )
    problem = estimator._pose(X, y, sample_weight)
    schema = problem.schema
    (path,) = estimator._paths([problem], estimator._schedule(schema, alphas, eps))
    if schema.y_is_vector:
        per_target = path.coef, path.intercept, path.dual_gap, path.n_iter
        path = Path(path.alphas, *(values[:, 0] for values in per_target))  # type: ignore[arg-type]
    return replace(path, feature_names=schema.feature_names)


def check_alphas(alphas: object) -> Floats:
    values = np.atleast_1d(np.asarray(alphas))
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"alphas must hold one number or more, not {alphas!r}")
    return check_numbers("alphas", values, len(values), "alpha")


def _in_feature_order(name: str, values: Any, schema: Schema) -> Any:
    """A pandas series is matched with the columns of a table by name."""
    names = schema.feature_names
    if names is None or not is_pandas(values) or values.index.dtype.kind in "iu":
        return values
    if missing := [label for label in names if label not in values.index]:
        raise ValueError(f"{name} has no value for the column {missing[0]!r}")
    return values[list(names)]


def _check_bounds(
    bounds: Bounds, positive: bool, schema: Schema
) -> tuple[Floats, Floats] | tuple[None, None]:
    if bounds is None and not positive:
        return None, None
    if bounds is None:
        bounds = None, None
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise ValueError(f"bounds must be a pair (lower, upper), not {bounds!r}")
    lower, upper = _check_side(bounds[0], -np.inf, schema), _check_side(bounds[1], np.inf, schema)
    if positive:
        lower = np.maximum(lower, 0)
    crossed = np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))
    if crossed.size:
        j = crossed[0]
        raise ValueError(
            f"bounds{' with positive=True' if positive else ''} leave no value for column "
            f"{describe_column(schema.feature_names, j)}: from {lower[j]:g} to {upper[j]:g}"
        )
    return lower, upper


def _check_side(side: object, unlimited: float, schema: Schema) -> Floats:
    values = np.asarray(_in_feature_order("bounds", side, schema))
    if values.dtype == object:
        values = np.array([unlimited if v is None else v for v in values.flat])
    if values.dtype.kind not in "fiu" or np.isnan(values).any():
        raise ValueError(f"bounds must hold numbers, or None for no limit, not {side!r}")
    if values.shape not in ((), (1,), (schema.n_features,)):
        raise ValueError(
            f"each side of bounds must be one number or one per feature ({schema.n_features}), "
            f"not {values.shape}"
        )
    return np.full(schema.n_features, values, dtype=np.float64)
