"""A Bayesian model on its way from prior to posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn.base import clone

from lineal._parameters import check_count
from lineal._types import Floats, Input
from lineal.basis.regression import BasisRegression
from lineal.inputs import read_features
from lineal.inputs.dataset import feature_names
from lineal.inputs.matrix import finite_array
from lineal.models.bayes import BayesianRegression
from lineal.plot import canvas
from lineal.plot.canvas import BLUE, RED, Axes
from lineal.plot.rows import linear_part, read_rows

_LEVELS = (0.95, 0.8, 0.5)
_CURVES = 8


def posterior(
    model: Any,
    X: Input,
    y: Input,
    *,
    after: Sequence[int] | None = None,
    coefs: Sequence[int] | None = None,
    truth: Sequence[float] | None = None,
    ax: Axes = None,
) -> Axes:
    """What is believed of the coefficients after more and more rows, with a column for each stage.

    The first row of axes shows the regions that hold two coefficients with probability 50%, 80%
    and 95%, or the density of one. If ``X`` has one column, a second row shows curves drawn from
    that belief. Precisions that the model learns are learnt from all the rows, and then held.

    Args:
        model: A `BayesianRegression`, or a `BasisRegression` with one. Copies of it are fitted.
        X: The rows, in the order in which they arrive.
        y: One target.
        after: The number of rows at each stage, where 0 is the prior; by default 0, 1, 2 and all.
        coefs: The positions of one or two coefficients; by default the first two.
        truth: The true values of those, to mark.
        ax: An array of axes of that shape.
    """
    whole = clone(model).fit(X, y)
    final = linear_part(whole)
    if not isinstance(final, BayesianRegression) or final.coef_.ndim > 1:
        raise ValueError("this plot needs a BayesianRegression, and a y of 1 dimension")
    rows = read_rows(None, X, y)
    x, n, p = rows.x, len(rows.y), final.n_features_in_
    stages = sorted({0, 1, min(2, n), n}) if after is None else list(after)
    if not stages or max(check_count("after", count, least=0) for count in stages) > n:
        raise ValueError(f"after must hold numbers of rows, from 0 to {n}")
    chosen = list(range(min(2, p)) if coefs is None else coefs)
    if len(chosen) not in (1, 2) or max(check_count("coefs", j, least=0) for j in chosen) >= p:
        raise ValueError(f"coefs must hold one or two positions below {p}")
    if truth is not None and np.shape(truth) != (len(chosen),):
        raise ValueError(f"truth must hold a value for each coefficient shown ({len(chosen)})")

    def design(points: Floats) -> Floats:
        return finite_array(read_features(whole.expand(points)), "X") if is_curved else points

    is_curved, has_curves = isinstance(whole, BasisRegression), x.shape[1] == 1
    names = [feature_names(final._schema)[j] for j in chosen]
    names = ["constant" if name == "1" else f"coefficient of {name}" for name in names]
    shape = (1 + has_curves, len(stages))
    grid = canvas.axes_grid(ax, shape, (2.2, 2.35), sharex="row", sharey="row")
    for column, count in enumerate(stages):
        belief = _with_fixed_prior(final)
        if count:
            belief.fit(design(x[:count]), rows.y[:count])
        mean, root, df = belief._belief(p)
        top = grid[0, column]
        _draw_belief(top, mean[chosen], root[:, chosen], df, truth)
        title = f"After {count:,} row{'s' * (count > 1)}" if count else "Prior"
        canvas.label(top, names[0], "" if column else [*names, "density"][1], title)
        if has_curves:
            points = np.linspace(x.min(), x.max(), 200)
            _draw_curves(grid[1, column], belief, points, design(points[:, None]))
            canvas.scatter(
                grid[1, column],
                x[:count, 0],
                rows.y[:count],
                size=24,
                zorder=3 if count < 50 else 1,
            )
            margin = np.ptp(rows.y) / 2 or 1
            grid[1, column].set_ylim(rows.y.min() - margin, rows.y.max() + margin)
            canvas.label(grid[1, column], rows.x_names[0], "" if column else rows.y_name)
    return grid


def _with_fixed_prior(fitted: BayesianRegression) -> BayesianRegression:
    """An unfitted copy that is given the precisions which ``fitted`` found."""
    result: BayesianRegression = clone(fitted)
    # A pruned feature's precision is infinite, and one that is merely vast looks the same.
    result.prior_precision = np.minimum(fitted.prior_precision_, 1e150)
    result.scaling = None
    if fitted.noise_prior is None:
        result.noise_precision = fitted.noise_precision_
    return result


def _draw_belief(ax: Axes, mean: Floats, root: Floats, df: float, truth: Any) -> None:
    # A vast number of degrees of freedom stands in for the Gaussian, which F does not take.
    radii = np.sqrt(len(mean) * stats.f.ppf(_LEVELS, len(mean), min(df, 1e9)))
    _, lengths, directions = np.linalg.svd(root, full_matrices=False)
    if len(mean) == 1:
        scores = np.linspace(-1.7, 1.7, 200) * radii[0]
        density = stats.t.pdf(scores, df) / lengths
        ax.fill_between(mean + scores * lengths, density, facecolor=(BLUE, 0.25), edgecolor=BLUE)
        if truth is not None:
            ax.axvline(truth[0], color=RED, linewidth=1.2)
        return
    angles = np.linspace(0, 2 * np.pi, 120)
    outline = np.column_stack([np.cos(angles), np.sin(angles)]) * lengths @ directions
    for radius in radii:
        ax.fill(*(mean + radius * outline).T, color=BLUE, alpha=0.28, linewidth=0)
    if truth is not None:
        ax.plot(*truth, "+", color=RED, markersize=8, markeredgewidth=1.3)


def _draw_curves(ax: Axes, belief: BayesianRegression, points: Floats, design: Floats) -> None:
    if belief.fit_intercept and not belief.__sklearn_is_fitted__():
        text = "any height:\nthe intercept's\nprior is flat"
        ax.text(0.5, 0.5, text, ha="center", va="center", transform=ax.transAxes, color=canvas.GREY)
        return
    coef, intercept = belief.sample_coef(
        _CURVES, random_state=0, return_intercept=True, n_features=design.shape[1]
    )
    ax.plot(points, design @ coef.T + intercept, color=BLUE, linewidth=1, alpha=0.65)
