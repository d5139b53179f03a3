"""How a fit changes with its penalty, its complexity or its iterations."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lineal._types import Floats
from lineal.decomposition import BiasVariance
from lineal.inputs import Schema
from lineal.inputs.dataset import feature_names
from lineal.models.cross_validation import mean_and_error
from lineal.penalized import Path
from lineal.plot import canvas
from lineal.plot.canvas import BLUE, COLORS, GREEN, GREY, INK, RED, Axes
from lineal.plot.rows import check_target, linear_part

_MOST_PATHS = 500


def _scale_to_fit(ax: Axes, values: Floats) -> None:
    """A logarithmic x axis if the values span a wide range, with room for a zero among them."""
    positive = values[values > 0]
    if len(positive) and values.min() >= 0 and positive.max() > 30 * positive.min():
        if values.all():
            ax.set_xscale("log")
        else:
            ax.set_xscale("symlog", linthresh=positive.min())


def _learnt(model: Any, name: str, kind: str) -> Any:
    model = linear_part(model)
    if not hasattr(model, name):
        raise ValueError(
            f"this plot needs a fitted {kind}; this {type(model).__name__} has no {name}"
        )
    return model


def path(path: Path, *, target: int = 0, ax: Axes = None) -> Axes:
    """Each coefficient against alpha. The seven that grow largest are named, and 500 are drawn.

    Args:
        path: What `fit_path` returns.
        target: Which target to show.
        ax: Where to draw.
    """
    if not isinstance(path, Path):
        raise TypeError(f"plot.path takes what fit_path returns, not {type(path).__name__}")
    count = path.coef.shape[-1]
    coef = path.coef.reshape(len(path.alphas), -1, count)
    coef = coef[:, check_target(target, coef.shape[1])]
    names = feature_names(Schema(count, 0, False, path.feature_names))
    sizes = np.abs(coef).max(axis=0)
    order = np.argsort(-sizes, kind="stable")[: max(1, min(_MOST_PATHS, np.count_nonzero(sizes)))]
    ax = canvas.one_axes(ax, (6.8, 4))
    ax.plot(path.alphas, coef[:, order[len(COLORS) :]], color="#BBBBBB", linewidth=0.9)
    entries = [
        (*ax.plot(path.alphas, coef[:, j], color=color, linewidth=1.8), names[j])
        for j, color in zip(order, COLORS, strict=False)
    ]
    _scale_to_fit(ax, path.alphas)
    ax.margins(x=0)
    canvas.legend(ax, entries, loc="center left", bbox_to_anchor=(1, 0.5))
    canvas.label(ax, "alpha", "coefficient")
    return ax


def cv(model: Any, *, ax: Axes = None) -> Axes:
    """The held-out error against alpha, within one standard error, and the alpha that was chosen.

    Args:
        model: A fitted `LassoCV`, `ElasticNetCV` or `RidgeCV`.
        ax: Where to draw.
    """
    model = _learnt(model, "mse_path_", "LassoCV, ElasticNetCV or RidgeCV")
    means, errors = map(np.atleast_2d, mean_and_error(model.mse_path_))
    grids = np.broadcast_to(model.alphas_, means.shape)
    names = ["mean ± standard error" if errors.any() else "mean"]
    if len(means) > 1 and hasattr(model, "l1_ratio"):
        names = [f"l1_ratio = {ratio:g}" for ratio in model.l1_ratio]
    elif len(means) > 1:
        names = [f"target {k}" for k in range(len(means))]
    ax = canvas.one_axes(ax)
    entries = []
    for k, (alphas, mean, error) in enumerate(zip(grids, means, errors, strict=True)):
        order, color = np.argsort(alphas), COLORS[k % len(COLORS)]
        alphas, mean, error = alphas[order], mean[order], error[order]
        band = ax.fill_between(alphas, mean - error, mean + error, color=color, alpha=0.15, lw=0)
        entries.append(((band, *ax.plot(alphas, mean, color=color, linewidth=1.8)), names[k]))
    chosen = np.unique(model.alpha_)
    marks = [ax.axvline(alpha, color=INK, linewidth=1, linestyle="--") for alpha in chosen]
    entries.append((marks[0], f"chosen: {chosen[0]:.3g}" if len(chosen) == 1 else "chosen"))
    _scale_to_fit(ax, grids)
    canvas.legend(ax, entries)
    canvas.label(ax, "alpha", "held-out mean squared error")
    return ax


def loss(model: Any, *, ax: Axes = None) -> Axes:
    """The loss after each iteration of a descent.

    Args:
        model: A fitted `GradientDescent` or `StochasticGradientDescent`.
        ax: Where to draw.
    """
    curve = _learnt(model, "loss_curve_", "descent").loss_curve_
    ax = canvas.one_axes(ax)
    ax.plot(
        np.arange(1, len(curve) + 1), curve, ".-" if len(curve) < 40 else "-", color=BLUE, lw=1.8
    )
    if len(curve) > 100:
        ax.set_xscale("log")
    else:
        ax.xaxis.get_major_locator().set_params(integer=True)
    if (curve > 0).any() and curve.max() > 10 * curve.min():
        ax.set_yscale("log")
    canvas.label(ax, "iteration", "loss")
    return ax


def bias_variance(
    results: Mapping[float, BiasVariance], *, xlabel: str = "", ax: Axes = None
) -> Axes:
    """The parts of the expected loss against a setting, such as a penalty or a degree.

    Args:
        results: What `lineal.bias_variance` returns for each value of the setting.
        xlabel: The setting's name.
        ax: Where to draw.
    """
    if not isinstance(results, Mapping) or not results:
        raise ValueError("results must map each value of a setting to its lineal.bias_variance")
    settings = np.array(sorted(results), dtype=float)
    bias2, variance, noise, both, total = np.array(
        [
            (r.bias2, r.variance, r.noise, r.bias2_plus_noise, r.expected_loss)
            for _, r in sorted(results.items())
        ]
    ).T
    parts = [
        (total, "expected loss", INK, "-"),
        (both, "bias² + noise", BLUE, "-")
        if np.isnan(bias2).any()
        else (bias2, "bias²", BLUE, "-"),
        (variance, "variance", RED, "-"),
        (noise, "noise", GREY, "--"),
    ]
    ax = canvas.one_axes(ax)
    entries = [
        (ax.plot(settings, values, style, color=color, linewidth=1.8)[0], name)
        for values, name, color, style in parts
        if not np.isnan(values).all()
    ]
    if not np.isnan(total).all():
        best = np.nanargmin(total)
        (dot,) = ax.plot(settings[best], total[best], "o", color=GREEN)
        entries.append((dot, f"least at {settings[best]:.3g}"))
    _scale_to_fit(ax, settings)
    ax.set_ylim(bottom=0)
    canvas.legend(ax, entries)
    canvas.label(ax, xlabel, "mean squared error")
    return ax
