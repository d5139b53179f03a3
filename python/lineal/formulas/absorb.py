"""One fixed effect, removed by subtracting each level's means from its rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lineal import _core
from lineal._types import Floats, Numbers
from lineal.formulas.batches import Batch
from lineal.formulas.levels import Levels
from lineal.inputs import ColumnBlocks
from lineal.moments import Moments

# The centred copy of a batch is made this many cells at a time.
_PART_CELLS = 2**20


def _x_and_y(batch: Batch) -> ColumnBlocks:
    shape = (len(batch.rows), batch.x.shape[1] + batch.y.shape[1])
    return ColumnBlocks(batch.x.groups + batch.y.groups, shape, None)


@dataclass
class LevelMeans:
    """The levels of the absorbed column that have a row of positive weight.

    Attributes:
        means: For each level, the weighted means of the features and then of the targets.
        weights: The sum of the weights in each level.
        y_variance: That of the targets before centring.
    """

    name: str
    levels: list[str]
    means: Floats
    weights: Floats
    y_variance: Any

    @cached_property
    def _numbering(self) -> Levels:
        return Levels(self.levels)

    def codes(self, batch: Batch) -> Numbers:
        """The level of each row, or -1 if it is unknown."""
        return self._numbering.codes(batch.grouping(self.name))

    def centre(self, batch: Batch, threads: int) -> Iterator[tuple[Batch, Numbers]]:
        """Parts of the batch less their levels' means, each with its rows' levels."""
        codes, p = self.codes(batch), batch.x.shape[1]
        most = max(_PART_CELLS // self.means.shape[1], 1024)
        for start in range(0, len(codes), most):
            part, levels = batch.subset(slice(start, start + most)), codes[start : start + most]
            centred = _core.subtract_level_means(_x_and_y(part), levels, self.means, threads)
            part.x = replace(part.x, groups=[[centred[:, :p]]])
            part.y = replace(part.y, groups=[[centred[:, p:]]])
            yield part, levels


def find_level_means(batches: Iterable[Batch], name: str, threads: int) -> LevelMeans:
    levels, sums = Levels(), np.zeros((0, 0))
    spread: Any = 0
    for batch in batches:
        spread += Moments.from_data(replace(batch.y, ndim=2), batch.y, batch.weights)
        labels, values = batch.grouping(name), _x_and_y(batch)
        known = len(levels)
        levels.extend(labels if batch.weights is None else labels[batch.weights > 0])
        if len(levels) > len(sums) or not sums.size:
            shape = (len(levels) + known, 1 + 2 * values.shape[1])
            _core.require_memory(16.0 * shape[0] * shape[1], "the means of the levels")
            sums = np.pad(sums, [(0, shape[0] - len(sums)), (0, shape[1] - sums.shape[1])])
        weights = np.empty(0) if batch.weights is None else batch.weights
        _core.add_level_sums(values, levels.codes(labels), weights, sums, threads)

    if not len(levels):
        raise ValueError("the weights are all zero")
    weights, (anchors, gaps) = sums[: len(levels), 0], np.hsplit(sums[: len(levels), 1:], 2)
    means = anchors + gaps / weights[:, None]
    result = LevelMeans(name, levels.texts, means, weights.copy(), spread.y_std**2)
    result._numbering = levels
    return result
