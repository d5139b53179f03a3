"""The columns of the data against each other."""

from typing import Any

import numpy as np
from sklearn.base import clone

from lineal._types import Input
from lineal.inputs import read_features
from lineal.inputs.dataset import feature_names, require_same_index
from lineal.inputs.labels import read_labels
from lineal.models.base import features_schema
from lineal.models.linear_regression import LinearRegression
from lineal.plot import canvas
from lineal.plot.canvas import COLORS, Axes
from lineal.plot.rows import read_rows, smooth_density

_MOST_PAIRED_COLUMNS = 10
_MARKERS = "os^"


def pairs(
    X: Input, y: Input = None, groups: Input = None, *, estimator: Any = None, ax: Axes = None
) -> Axes:
    """Each column against each other, with a curve fitted to each group in each panel.

    The diagonal shows each group's density.

    Args:
        X: Up to 10 columns.
        y: One more column, for the last row.
        groups: A label for each row, with up to 21 different ones.
        estimator: What to fit to each pair; by default `LinearRegression`.
        ax: A square array of axes, with a row for each column.
    """
    require_same_index(X=X, y=y, groups=groups)
    x = read_features(X)
    names = feature_names(features_schema(x))
    if len(names) > _MOST_PAIRED_COLUMNS:
        raise ValueError(f"pairs draws up to {_MOST_PAIRED_COLUMNS} columns of X, not {len(names)}")
    rows = read_rows(None, x, np.zeros(x.shape[0]) if y is None else y)
    columns = list(rows.x.T)
    if y is not None:
        columns, names = [*columns, rows.y], [*names, rows.y_name]
    keys, codes = (
        ([""], np.zeros(len(rows.y)))
        if groups is None
        else read_labels(groups, "groups", len(rows.y))
    )
    if len(keys) > len(COLORS) * len(_MARKERS):
        raise ValueError(f"pairs can tell 21 groups apart, but there are {len(keys)}")

    count = len(columns)
    grid = canvas.axes_grid(ax, (count, count), (max(1.8, 4 / count),) * 2, sharex="col")
    entries = []
    for code, key in enumerate(keys):
        own = [column[codes == code] for column in columns]
        color, marker = COLORS[code % len(COLORS)], _MARKERS[code // len(COLORS)]
        for i in range(count):
            margin = np.ptp(columns[i]) / 12
            points = np.linspace(columns[i].min() - margin, columns[i].max() + margin, 200)
            density = smooth_density(own[i], points)
            grid[i, i].fill_between(points, density, facecolor=(color, 0.25), edgecolor=color)
            for j in range(i):
                canvas.scatter(grid[i, j], own[j], own[i], color=color, size=9, marker=marker)
                points = np.linspace(own[j].min(), own[j].max(), 100)
                model = clone(LinearRegression() if estimator is None else estimator)
                curve = model.fit(own[j][:, None], own[i]).predict(points[:, None])
                grid[i, j].plot(points, curve, color=color, linewidth=1.6)
        (sample,) = grid[0, 0].plot([], [], color=color, marker=marker, markersize=4)
        entries.append((sample, str(key)))

    for (i, j), each in np.ndenumerate(grid):
        canvas.label(each, names[j] if i == count - 1 else "", names[i] if j == 0 < i else "")
        each.tick_params(labelleft=j == 0 < i)
        if j > i:
            each.set_axis_off()
            canvas.label(each)
        elif j == i:
            each.set(yticks=[], ylim=(0, None))
        elif j > 0:
            each.sharey(grid[i, 0])
    if groups is not None:
        canvas.legend(grid[0, -1], entries, loc="upper right", ncols=1 + len(keys) // 9)
    return grid
