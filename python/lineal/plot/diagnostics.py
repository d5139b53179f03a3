"""What a fit missed, and how sure it is of its coefficients."""

from typing import Any

import numpy as np
from scipy import stats

from lineal._types import Floats, Input
from lineal.inference.diagnostics import Diagnostics, diagnose
from lineal.inference.estimate import is_least_squares
from lineal.inference.report import FitReport, IntervalReport
from lineal.inputs.dataset import require_same_index
from lineal.models.base import LinearModel
from lineal.plot import canvas
from lineal.plot.canvas import BLUE, GREY, PLAIN, RED, Axes
from lineal.plot.rows import check_target, linear_part, of_target, read_rows, smooth_density

_MOST_COEFFICIENTS = 40
_LABELLED_ROWS = 3


def residuals(
    model: Any, X: Input, y: Input, sample_weight: Input = None, *, target: int = 0, ax: Axes = None
) -> Axes:
    """Four views of the residuals, as a 2 × 2 array of axes.

    They are shown against the fitted values, against normal quantiles, as a density, and for least
    squares against leverage, with the most influential rows numbered. For any other model, and for
    rows that were not those fitted, the last panel shows their size against the fitted values.

    Args:
        model: Any fitted regressor.
        X: The rows, like ``y`` and ``sample_weight``. Residuals are multiplied by the root of their
            weight, and rows of zero weight are left out.
        target: Which target to show.
        ax: Four axes.
    """
    require_same_index(X=X, y=y, sample_weight=sample_weight)
    predicted = np.asarray(model.predict(X))
    rows = read_rows(None, predicted.reshape(len(predicted), -1), y, sample_weight, target)
    weights = np.ones(len(rows.y)) if rows.data.weights is None else rows.data.weights
    counted = np.flatnonzero(weights)
    fitted = of_target(predicted, target)
    errors = ((rows.y - fitted) * np.sqrt(weights / weights[counted].mean()))[counted]
    fitted = fitted[counted]
    size = np.abs(errors).max() or 1.0
    scores = errors / size / (np.sqrt(np.mean((errors / size) ** 2)) or 1.0)
    found = _influence(model, X, y, sample_weight)

    grid = canvas.axes_grid(ax, (2, 2), (4, 3.1))
    trend, quantiles, density, last = grid.flat
    trend.axhline(0, color=GREY, linewidth=1)
    _scatter_with_trend(trend, fitted, errors)
    canvas.label(trend, f"fitted {rows.y_name}", "residual", "Residuals against the fit")

    normal = stats.norm.ppf((np.arange(len(scores)) + 0.5) / len(scores))
    quantiles.axline((0, 0), slope=1, color=GREY, linewidth=1)
    canvas.scatter(quantiles, normal, np.sort(scores), color=BLUE)
    canvas.label(quantiles, "normal quantile", "residual / RMS", "Normal quantiles")

    points = np.linspace(min(-3.5, scores.min() - 1), max(3.5, scores.max() + 1), 400)
    estimate = smooth_density(scores, points)
    own = density.fill_between(points, estimate, facecolor=(BLUE, 0.25), edgecolor=BLUE)
    (bell,) = density.plot(points, stats.norm.pdf(points), color=canvas.INK, lw=1, ls="--")
    density.set_ylim(bottom=0)
    canvas.legend(density, [(own, "residuals"), (bell, "normal")])
    canvas.label(density, "residual / RMS", "density", "Distribution")

    if found is None:
        _scatter_with_trend(last, fitted, np.abs(scores))
        canvas.label(last, f"fitted {rows.y_name}", "|residual| / RMS", "Spread against the fit")
        return grid
    standardized = of_target(found.standardized, target)
    distances = of_target(found.cooks_distance, target)
    known = np.flatnonzero(np.isfinite(standardized))
    last.axhline(0, color=GREY, linewidth=1)
    canvas.scatter(last, found.leverage[known], standardized[known], color=BLUE)
    for row in known[np.argsort(-distances[known])[:_LABELLED_ROWS]]:
        place = found.leverage[row], standardized[row]
        last.plot(*place, "o", color=RED, markersize=4.5)
        last.annotate(str(row), place, (4, 3), textcoords="offset points", fontsize=8, color=RED)
    last.margins(0.08)
    canvas.label(last, "leverage", "standardised residual", "Influence")
    return grid


def _influence(model: Any, X: Input, y: Input, sample_weight: Input) -> Diagnostics | None:
    """None unless the model is least squares, and these are the rows that it was fitted to."""
    inner = linear_part(model)
    if not (isinstance(inner, LinearModel) and is_least_squares(inner)):
        return None
    try:
        return diagnose(inner, X if inner is model else model.expand(X), y, sample_weight)
    except ValueError:
        return None


def _scatter_with_trend(ax: Axes, x: Floats, y: Floats) -> None:
    """The trend joins the means of groups of equal size."""
    canvas.scatter(ax, x, y, color=BLUE)
    if len(x) >= 30:
        bins = np.array_split(np.argsort(x), min(20, round(len(x) ** 0.4)))
        ax.plot([x[b].mean() for b in bins], [y[b].mean() for b in bins], color=RED, lw=1.5)


def coefficients(
    model: Any,
    *,
    level: float = 0.95,
    standardized: bool = False,
    intercept: bool = False,
    target: int = 0,
    ax: Axes = None,
) -> Axes:
    """Each coefficient, with its confidence or credible interval if it has one.

    Of more than 40, it shows the 40 that are largest once standardised.

    Args:
        model: A fitted model, or its ``summary()``, which may have robust errors.
        level: Of the intervals.
        standardized: Whether to show the slopes as if every column had a deviation of 1.
        intercept: Whether to show the intercept too.
        target: Which target to show.
        ax: Where to draw.
    """
    report = model if isinstance(model, FitReport) else model.summary()
    if not isinstance(report, FitReport):
        raise TypeError(f"plot.coefficients takes one fit, not a {type(model).__name__}")
    k, count = check_target(target, len(report.target_names)), len(report.names)
    coef, standard = (
        np.reshape(v, (-1, count))[k] for v in (report.coef, report.standardized_coef)
    )
    text = "standardised coefficient" if standardized else "coefficient"
    values = np.array([coef] * 3)
    if isinstance(report, IntervalReport):
        values[1:] = report.conf_int(level).reshape(-1, count, 2)[k].T
        text += f", with its {100 * level:g}% interval"
    if standardized:
        values *= np.divide(standard, coef, out=np.zeros(count), where=coef != 0)

    shown = np.arange(int(report.r2_kind == "centred" and not intercept), count)
    title = report.target_names[k]
    if len(shown) > _MOST_COEFFICIENTS:
        title += f": the largest {_MOST_COEFFICIENTS} of {len(shown):,}"
        sizes = np.abs(coef if np.isnan(standard).all() else standard)[shown]
        shown = np.sort(shown[np.argsort(-sizes)[:_MOST_COEFFICIENTS]])
    ax = canvas.one_axes(ax, (6, 1.2 + 0.25 * len(shown)))
    places = np.arange(len(shown))
    ax.axvline(0, color=GREY, linewidth=1)
    ax.hlines(places, *values[1:, shown], color=BLUE, linewidth=1.8)
    ax.plot(values[0, shown], places, "o", color=BLUE, markersize=5.5)
    ax.set_yticks(places, [report.names[j] for j in shown], **PLAIN)
    ax.set_ylim(len(shown) - 0.4, -0.6)
    canvas.label(ax, text, "", title)
    return ax
