"""Least squares and ridge: choosing a solver for the shape of the data, and `lstsq`."""

from typing import NamedTuple

import numpy as np

from lineal import _core
from lineal._parameters import thread_count
from lineal._types import Floats, Input, Scaling
from lineal.exceptions import CollinearityWarning, warn, warn_not_converged
from lineal.inputs import read_dataset
from lineal.inputs.matrix import describe_column
from lineal.penalized import PenalizedOptions, Schedule, root_mean_squares, solve_paths
from lineal.problem import Problem, require_representable

SOLVERS = ("auto", "cholesky", "qr", "svd")

# The dual treats sparse input as dense. It is the quicker below the first of these numbers of
# operations, and up to the second it takes over where iterating would be slow or lose digits.
_SPARSE_DUAL_WORK = 2e6, 4e9

# Past this many sparse features, iterating may beat the moments. Ridge needs no rank from them.
_SPARSE_RIDGE_FEATURES = 500


class LeastSquaresOptions(NamedTuple):
    """Mirrors the C++ struct of this name, field for field."""

    alpha: Floats | None = None
    penalty_factor: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    drop: bool = False


class LeastSquaresFit(NamedTuple):
    """Mirrors the C++ struct of this name, and says which solver ran."""

    coef: Floats
    intercept: Floats
    rss: Floats
    rank: int | None
    dependent: list[int]
    borderline: list[int]
    converged: bool
    solver: str


def _choose_solver(problem: Problem, options: LeastSquaresOptions, asked: str) -> str:
    if asked in ("qr", "svd"):
        if options.lower is not None:
            raise ValueError(f"solver={asked!r} cannot keep bounds or signs; use solver='auto'")
        return asked
    data = problem.data
    if data is None:
        return "cholesky"
    n, p = data.n_rows, data.schema.n_features
    if problem.prefers_moments:
        is_open = p > _SPARSE_RIDGE_FEATURES and asked == "auto" and problem.moments is None
        is_ridge = options.alpha is not None and options.lower is None
        return "lsmr_if_easy" if is_open and is_ridge and data.is_sparse else "cholesky"
    factors = options.penalty_factor
    if options.lower is not None or (p > n and factors is not None and not factors.all()):
        return "cholesky" if asked == "cholesky" or options.drop else "coordinate_descent"
    if p <= n:
        return "cholesky" if asked == "cholesky" or options.drop else "lsmr"
    if options.drop:
        return "qr"
    if not data.is_sparse or asked != "auto" or n * n * p < _SPARSE_DUAL_WORK[0]:
        return "dual"
    return "lsmr" if n * n * p > _SPARSE_DUAL_WORK[1] else "lsmr_if_easy"


def descend_coordinates(
    problem: Problem, options: LeastSquaresOptions, start: Floats | None, scaling: Scaling = None
) -> LeastSquaresFit:
    """The same fit as an elastic net with no L1 part, which takes bounds on any shape of data."""
    p, targets = problem.schema.n_features, problem.schema.n_targets
    alphas = np.zeros(targets) if options.alpha is None else options.alpha
    limits = options.penalty_factor, options.lower, options.upper
    penalty = PenalizedOptions(0.0, 1.0, False, *limits, scaling, start=start)
    coef, intercept, rss = np.empty((p, targets)), np.empty(targets), np.empty(targets)
    weight = problem.weight_sum
    for alpha in np.unique(alphas):
        (path,) = solve_paths([problem], penalty, Schedule(np.array([alpha / weight])))
        chosen = alphas == alpha
        coef[:, chosen], intercept[chosen] = path.coef[0, chosen].T, path.intercept[0, chosen]
        with np.errstate(over="ignore"):
            rss[chosen] = root_mean_squares(problem, path)[0, chosen] ** 2 * weight
    return LeastSquaresFit(coef, intercept, rss, None, [], [], True, "coordinate_descent")


def _run(problem: Problem, options: LeastSquaresOptions, solver: str) -> LeastSquaresFit:
    if solver == "cholesky":
        state = problem.require_moments().state
        return LeastSquaresFit(
            *_core.solve_moments(state, problem.fit_intercept, options, problem.threads), solver
        )
    data = problem.require_rows(f"solver={solver!r}")
    settings = solver, options, problem.dual, problem.threads
    result = _core.solve_rows(data, problem.fit_intercept, *settings)
    if solver == "lsmr_if_easy":
        direct = "cholesky" if problem.prefers_moments else "dual"
        return LeastSquaresFit(*result, "lsmr") if result else _run(problem, options, direct)
    if result is None:
        # The dual has declined: unlike these two, it cannot scale each column on its own.
        return _run(problem, options, "qr" if options.alpha is None else "cholesky")
    return LeastSquaresFit(*result, solver)


def describe_columns(problem: Problem, positions: list[int]) -> str:
    """Such as ``column 3`` or ``columns 'a', 'b'``, cut short if there are many."""
    shown = [describe_column(problem.schema.feature_names, j) for j in positions[:5]]
    more = f" and {len(positions) - 5} more" if len(positions) > 5 else ""
    return f"column{'s' if len(positions) > 1 else ''} {', '.join(shown)}{more}"


def solve_least_squares(
    problem: Problem,
    options: LeastSquaresOptions,
    solver: str = "auto",
    start: Floats | None = None,
) -> LeastSquaresFit:
    """Solve by the named solver, or the one that suits the data, and warn of a doubtful result.

    Only coordinate descent has a use for a ``start``.
    """
    solver = _choose_solver(problem, options, solver)
    if solver == "coordinate_descent":
        return descend_coordinates(problem, options, start)
    fit = _run(problem, options, solver)
    if fit.borderline and (options.alpha is None or not options.alpha.all()):
        warn(
            f"{describe_columns(problem, fit.borderline)} of X can almost be made from the "
            "intercept and earlier columns, so rounding in the input may sway the coefficients",
            CollinearityWarning,
        )
    if not fit.converged:
        warn_not_converged(
            "the sparse solver did not converge, because X is too ill conditioned; "
            "solver='cholesky' is exact, if a dense matrix of that size fits in memory"
        )
    return fit


_PLAIN = LeastSquaresOptions()


def lstsq(X: Input, y: Input, sample_weight: Input = None, *, n_jobs: int | None = None) -> Floats:
    """The shortest ``coef`` that minimises ``|y - X @ coef|``, with no intercept.

    Returns:
        One value per feature, or a matrix with a column per target if ``y`` has 2 dimensions.
    """
    data = read_dataset(X, y, sample_weight, owner="lstsq")
    coef = solve_least_squares(Problem(data.schema, False, thread_count(n_jobs), data), _PLAIN).coef
    require_representable(coef)
    return coef[:, 0] if data.schema.y_is_vector else coef
