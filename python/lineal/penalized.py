"""Coordinate descent: its options, the choice between rows and moments, and its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from lineal import _core
from lineal._types import Floats, Scaling
from lineal.exceptions import warn_not_converged
from lineal.inputs import Dataset
from lineal.inputs.tables import Names
from lineal.problem import Problem
from lineal.scoring import error_moments, spreads

# From this many features on, a few passes over the rows cost less than their moments.
_MANY_FEATURES = 600

# Those passes are made for each target, and the moments serve all.
_FEATURES_PER_TARGET = 128

#: Work on many alphas at once is cut into pieces of about this many numbers.
PIECE = 2**24


class PenalizedOptions(NamedTuple):
    """Mirrors the C++ struct of this name, field for field."""

    l1_ratio: float = 1.0
    q: float = 1.0
    joint: bool = False
    penalty_factor: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    scaling: Scaling = None
    tol: float = 1e-5
    max_rounds: int = 1000
    start: Floats | None = None
    most_held: int | None = None


class Schedule(NamedTuple):
    """Mirrors the C++ struct of this name."""

    values: Floats
    kind: Literal["alphas", "shares", "radius"] = "alphas"


class _Result(NamedTuple):
    """Mirrors the C++ struct PenalizedPath."""

    alphas: Floats
    coef: Floats
    intercept: Floats
    gap: Floats
    rounds: Floats
    violation: Floats


@dataclass(slots=True)
class Path:
    """The fits of one estimator at many alphas.

    If ``y`` has 2 dimensions, all but ``alphas`` have an axis of targets after that of alphas.

    Attributes:
        alphas: The penalties, largest first.
        coef: A row of coefficients for each alpha.
        intercept: One for each alpha.
        dual_gap: How far each fit's objective can be above the least.
        n_iter: The rounds that each took.
        feature_names: The names of the columns, if ``X`` was a table.
    """

    alphas: Floats
    coef: Floats
    intercept: Floats
    dual_gap: Floats
    n_iter: np.ndarray[tuple[int, ...], np.dtype[np.int64]]
    feature_names: Names | None = None


def solve_paths(
    problems: Sequence[Problem], options: PenalizedOptions, schedule: Schedule
) -> list[Path]:
    """A path, with its axis of targets, for each of some problems of one shape."""
    first = problems[0]

    def solve(sources: list[Floats | Dataset], options: PenalizedOptions) -> list[_Result]:
        settings = first.fit_intercept, options, schedule.values, schedule.kind, first.threads
        return [_Result(*values) for values in _core.solve_paths(sources, *settings)]

    if len(problems) == 1 and (most := _most_held_columns(first, options, schedule)):
        (result,) = solve([first.require_rows("this fit")], options._replace(most_held=most))
        if np.isfinite(result.violation).all():
            return [_to_path(result, options)]
        options = options._replace(start=result.coef)
    results = solve([problem.source() for problem in problems], options)
    return [_to_path(result, options) for result in results]


def _to_path(result: _Result, options: PenalizedOptions) -> Path:
    """Gives the targets an axis, and warns if a fit did not converge."""
    alphas, coef, *per_fit = result
    intercept, gap, rounds, violation = (values.reshape(len(alphas), -1) for values in per_fit)
    if violation.any():
        worst = np.unravel_index(violation.argmax(), violation.shape)
        warn_not_converged(
            f"coordinate descent did not converge in max_iter={options.max_rounds} rounds at "
            f"alpha={alphas[worst[0]]:.6g}, where the duality gap reached {gap[worst]:.3g}; "
            "raise max_iter or tol"
        )
    return Path(alphas, coef.T.reshape(*gap.shape, -1), intercept, gap, rounds.astype(np.int64))


def _most_held_columns(problem: Problem, options: PenalizedOptions, schedule: Schedule) -> int:
    """How many columns a fit to tall data may copy before it turns to moments; 0 to start there."""
    data, p = problem.data, problem.schema.n_features
    if p < _MANY_FEATURES or data is None or data.is_sparse or not problem.prefers_moments:
        return 0
    makes_zeros = options.q <= 1 and options.l1_ratio > 0
    if not makes_zeros or problem.moments or len(schedule.values) > 1 or schedule.kind == "radius":
        return 0
    if problem.schema.n_targets * _FEATURES_PER_TARGET > p:
        return 0
    # The copies must not outgrow the four p × p matrices that the moments would take.
    most = 4 * p * p // data.n_rows
    return most if most >= 100 else 0


def _predict_pieces(data: Dataset, path: Path, threads: int) -> Iterator[Floats]:
    """The predictions at a few alphas at a time, side by side."""
    _, targets, p = path.coef.shape
    step = max(1, PIECE // (data.n_rows * targets))
    for first in range(0, len(path.alphas), step):
        coef = path.coef[first : first + step].reshape(-1, p).T
        yield _core.predict(data.x, coef, path.intercept[first : first + step].ravel(), threads)


def predict_path(data: Dataset, path: Path, threads: int) -> Iterator[Floats]:
    """Rows × targets of predictions at each alpha in turn."""
    for piece in _predict_pieces(data, path, threads):
        yield from np.hsplit(piece, piece.shape[1] // data.schema.n_targets)


def root_mean_squares(problem: Problem, path: Path) -> Floats:
    """The weighted root mean squared error of a path on a problem's data, alphas × targets."""
    source = problem.source()
    if not isinstance(source, Dataset):
        coef = path.coef.reshape(-1, problem.schema.n_features).T
        errors = _core.errors_from_moments(source, coef, path.intercept.ravel(), problem.threads)
        return errors.reshape(path.intercept.shape)
    rows = slice(None) if source.weights is None else np.flatnonzero(source.weights)
    y = _core.to_dense(source.y)[rows]
    weights = None if source.weights is None else source.weights[rows]
    roots = []
    for piece in _predict_pieces(source, path, problem.threads):
        repeated = replace(source, y=np.tile(y, piece.shape[1] // y.shape[1]), weights=weights)
        roots.append(spreads(error_moments(repeated, piece[rows], problem.threads))[0])
    return np.concatenate(roots).reshape(path.intercept.shape)
