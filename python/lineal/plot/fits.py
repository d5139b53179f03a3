"""The data, with what was fitted to it."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from lineal._parameters import check_choice
from lineal._types import Floats, Input
from lineal.inference.report import t_quantile
from lineal.inputs.tables import as_table, is_pandas, is_polars
from lineal.plot import canvas
from lineal.plot.canvas import BLUE, PLAIN, Axes
from lineal.plot.rows import Rows, of_target, read_rows


def fit(
    model: Any,
    X: Input,
    y: Input,
    *,
    level: float | None = 0.95,
    log: Literal["", "x", "y", "xy"] = "",
    exponentiate: bool = False,
    target: int = 0,
    ax: Axes = None,
) -> Axes:
    """The data and the fitted curve with its bands, or for two features the fitted surface.

    Args:
        model: Any fitted regressor of one or two features.
        X: The features, as the model takes them.
        y: The targets, as the model predicts them.
        level: Of the bands for the mean and for a new ``y``, if the model has them. None for none.
        log: Which axes are logarithmic: those of the features, of the target, or both.
        exponentiate: Whether the values on those axes are natural logarithms already, as in a
            log-log fit. They are then shown in their original units.
        target: Which target to show.
        ax: Where to draw; for two features, axes with ``projection="3d"``.
    """
    check_choice("log", log, ("", "x", "y", "xy"))
    if exponentiate and not log:
        raise ValueError("exponentiate needs log to say which axes hold logarithms")
    rows = read_rows(model, X, y, target=target)
    if len(rows.x_names) > 2:
        raise ValueError(
            f"a fit can be drawn for 1 or 2 features, not {len(rows.x_names)}; "
            "try plot.residuals or plot.coefficients"
        )
    scales = [
        _Scale(values, name, axis in log, exponentiate)
        for values, name, axis in [
            *((column, name, "x") for column, name in zip(rows.x.T, rows.x_names, strict=True)),
            (rows.y, rows.y_name, "y"),
        ]
    ]

    def like_x(points: Floats) -> Input:
        """Other libraries' models expect the kind of table that they were fitted to."""
        table, names = as_table(X), rows.data.schema.feature_names
        if table is None or names is None:
            return points
        columns: dict[Any, Floats] = dict(zip(names, points.T, strict=True))
        build = type(table) if is_pandas(table) or is_polars(table) else table.from_pydict
        return build(columns)

    def predict(points: Floats) -> Floats:
        return of_target(model.predict(like_x(points)), target)

    if len(scales) == 3:
        return _surface(ax, predict, rows, scales)
    across, up = scales
    grid = across.grid(400)
    bands = {} if level is None else _bands(model, like_x(grid[:, None]), level)
    ax = canvas.one_axes(ax)
    ax.set(xscale="log" if across.is_log else "linear", yscale="log" if up.is_log else "linear")
    (line,) = ax.plot(across.show(grid), up.show(predict(grid[:, None])), color=BLUE, linewidth=2)
    entries = [(canvas.scatter(ax, across.show(), up.show(), zorder=3), "data"), (line, "fit")]
    for (text, bounds), shade in zip(bands.items(), (0.3, 0.12), strict=False):
        lower, upper = (up.show(of_target(bound, target)) for bound in bounds)
        band = ax.fill_between(across.show(grid), lower, upper, color=BLUE, alpha=shade, lw=0)
        entries.append((band, text))
    canvas.legend(ax, entries)
    canvas.label(ax, across.name, up.name)
    return ax


class _Scale:
    """How one column is laid along its axis."""

    def __init__(self, values: Floats, name: str, is_log: bool, exponentiate: bool) -> None:
        self.values, self.name, self.is_log = values, name, is_log
        self._holds_logs = is_log and exponentiate
        if is_log and not exponentiate and values.min() <= 0:
            raise ValueError(f"a logarithmic axis cannot show {name!r}, which holds {values.min()}")

    def grid(self, count: int) -> Floats:
        """Values that are evenly spaced on the axis, and span the data."""
        space: Any = np.geomspace if self.is_log and not self._holds_logs else np.linspace
        return np.asarray(space(self.values.min(), self.values.max(), count))

    def show(self, values: Floats | None = None) -> Floats:
        """Where these values go, or by default the data."""
        values = self.values if values is None else values
        return np.exp(values) if self._holds_logs else values

    def show_in_3d(self, values: Floats | None = None) -> Floats:
        """Axes in 3 dimensions are linear in older matplotlib, so they are given logarithms."""
        shown = self.show(values)
        return np.log10(np.where(shown > 0, shown, np.nan)) if self.is_log else shown


def _bands(model: Any, points: Input, level: float) -> dict[str, Any]:
    t_quantile(level, 1)  # A bad level is an error, but a model that has no intervals is not.
    purposes = {"confidence": "the mean", "prediction": "a new point"}
    try:
        return {
            f"{100 * level:g}% band for {purpose}": model.predict_interval(points, level, kind)
            for kind, purpose in purposes.items()
        }
    except (AttributeError, ValueError):
        return {}


def _surface(
    ax: Axes, predict: Callable[[Floats], Floats], rows: Rows, scales: list[_Scale]
) -> Axes:
    if ax is None:
        ax = canvas.box_axes()
    elif ax.name != "3d":
        raise ValueError("a fit to two features needs axes made with projection='3d'")
    first, second = np.meshgrid(scales[0].grid(41), scales[1].grid(41))
    height = predict(np.column_stack([first.ravel(), second.ravel()])).reshape(first.shape)
    sheet = [s.show_in_3d(v) for s, v in zip(scales, (first, second, height), strict=True)]
    ax.plot_surface(*sheet, color=BLUE, alpha=0.2, linewidth=0, shade=False)
    ax.plot_wireframe(*sheet, rstride=5, cstride=5, color=BLUE, linewidth=0.5, alpha=0.6)
    points = [scale.show_in_3d() for scale in scales]
    if len(rows.y) <= 300:
        # One line, broken by NaN, joins each point to the surface.
        fitted = [*points[:2], scales[2].show_in_3d(predict(rows.x))]
        stems = np.stack([points, fitted, np.full_like(points, np.nan)], axis=-1)
        ax.plot(*stems.reshape(3, -1), color=canvas.RED, linewidth=0.8)
    canvas.scatter(ax, *points, depthshade=False, zorder=5)
    for axis, scale in zip((ax.xaxis, ax.yaxis, ax.zaxis), scales, strict=True):
        axis.set_label_text(scale.name, **PLAIN)
        axis.get_major_locator().set_params(nbins=5, integer=scale.is_log)
        if scale.is_log:
            axis.set_major_formatter(lambda power, _: f"{10**power:.3g}")
    ax.zaxis.set_rotate_label(False)
    ax.zaxis.label.set_rotation(90)
    # Looking from the corner where the surface is lowest shows its face.
    corners = {-125: height[0, 0], -55: height[0, -1], 55: height[-1, -1], 125: height[-1, 0]}
    ax.view_init(elev=20, azim=min(corners, key=corners.__getitem__))
    return ax
