"""The look that all plots share. No global setting of matplotlib is changed."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from lineal._optional import require
from lineal._types import Floats, Numbers

#: matplotlib's axes, or an array of them.
Axes: TypeAlias = Any

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED, GREEN = COLORS[:3]
INK, GREY, _FAINT = "#333333", "#8A8A8A", "#ECECEC"

#: Keeps a name such as ``cost ($) per $`` from being read as mathematics.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_MOST_POINTS = 4000
_CELLS = 20_000


def new_figure(size: tuple[float, float]) -> Any:
    return require("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")


def one_axes(ax: Axes, size: tuple[float, float] = (6, 4)) -> Axes:
    """The given axes, or new ones."""
    return _dress(new_figure(size).add_subplot()) if ax is None else ax


def box_axes() -> Axes:
    """New axes in 3 dimensions."""
    figure = new_figure((6, 4.8))
    look = {f"axes3d.{axis}axis.panecolor": "white" for axis in "xyz"}
    with require("matplotlib", "plot").rc_context(
        {**look, "grid.color": _FAINT, "axes.edgecolor": GREY}
    ):
        ax = figure.add_subplot(projection="3d", computed_zorder=False)
    ax.tick_params(labelsize=9, color=GREY, labelcolor=INK, pad=1)
    return ax


def axes_grid(ax: Axes, shape: tuple[int, int], cell: tuple[float, float], **sharing: Any) -> Axes:
    """The given axes in this shape, or new ones, each of size ``cell``."""
    if ax is not None:
        if np.size(ax) != shape[0] * shape[1]:
            raise ValueError(f"ax must hold {shape[0]} × {shape[1]} axes, not {np.size(ax)}")
        return np.reshape(ax, shape)
    figure = new_figure((shape[1] * cell[0], shape[0] * cell[1]))
    grid = figure.subplots(*shape, squeeze=False, **sharing)
    for each in grid.flat:
        _dress(each)
    return grid


def _dress(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
    ax.grid(color=_FAINT, linewidth=0.7)
    ax.set_axisbelow(True)
    return ax


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(x, **PLAIN)
    ax.set_ylabel(y, **PLAIN)
    if title:
        ax.set_title(title, loc="left", fontsize=11, **PLAIN)


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    """A legend of these artists, each with its text."""
    handles, texts = zip(*entries, strict=True)
    # The texts are set afterwards, because matplotlib may skip those that begin with "_".
    box = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize=9, **options)
    for artist, text in zip(box.get_texts(), texts, strict=True):
        artist.set(text=text, **PLAIN)
    box.get_title().set(**PLAIN)


def _shown_rows(*columns: Floats) -> Numbers:
    """All the rows, or else a fixed random choice and one from each occupied cell of a fine grid.

    The choice shows where the rows are dense, and the cells keep the outline and the outliers.
    """
    n = len(columns[0])
    if n <= _MOST_POINTS:
        return np.arange(n)
    side = round(_CELLS ** (1 / len(columns)))
    places = [np.interp(column, (column.min(), column.max()), (0, side - 1)) for column in columns]
    occupants = np.zeros((side,) * len(columns), dtype=np.intp)
    occupants[tuple(place.astype(np.intp) for place in places)] = np.arange(n)
    return np.union1d(occupants, np.random.default_rng(0).choice(n, _MOST_POINTS, replace=False))


def scatter(ax: Axes, *columns: Floats, color: str = INK, size: float = 20, **options: Any) -> Any:
    """Points that grow smaller and fainter as they grow in number."""
    rows = _shown_rows(*columns)
    crowding = min(1, (100 / max(len(rows), 1)) ** 0.3)
    look = {"s": size * crowding, "alpha": 0.75 * crowding, "color": color, "linewidths": 0}
    return ax.scatter(*(column[rows] for column in columns), **look, **options)
