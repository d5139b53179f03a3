"""Functions that oscillate."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lineal._optional import require
from lineal._parameters import check_count, check_positive
from lineal.basis.base import Basis, Inputs, check_size
from lineal.inputs.matrix import Family

_MOST_LEVELS = 14


class Fourier(Basis):
    """``sin(2πkx / period)`` and ``cos(2πkx / period)`` of each input, for k = 1, 2, ...

    Args:
        n_harmonics: The highest k. Each input gives twice as many functions.
        period: A number, or one per input. By default it is the range of the data, and ``x`` is
            measured from its low end.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        period_: One per input.
    """

    _family = Family.SINE

    def __init__(
        self, n_harmonics: int = 3, *, period: ArrayLike | None = None, n_jobs: int | None = None
    ) -> None:
        self.n_harmonics = n_harmonics
        self.period = period
        self.n_jobs = n_jobs

    @property
    def is_fixed(self) -> bool:
        return self.period is not None

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        count = check_count("n_harmonics", self.n_harmonics)
        check_size(2 * count * inputs.count)
        if self.period is None:
            origin, high = inputs.bounds(None)
            period = high - origin
        else:
            origin = np.zeros(inputs.count)
            period = check_positive("period", self.period, origin.shape, "input")
        j, k, is_cosine = np.indices((inputs.count, count, 2)).reshape(3, -1)
        parameters = np.column_stack([j, origin[j], period[j], k + 1, is_cosine / 4])
        return {"parameters_": parameters, "period_": period}

    def _names(self, inputs: Sequence[str]) -> list[str]:
        return [
            f"{inputs[int(j)]}_{'cos' if phase else 'sin'}_{k:.0f}"
            for j, _, _, k, phase in self.parameters_.tolist()
        ]


class Wavelet(Basis):
    """Periodic wavelets of each input: ``2**levels - 1`` of them, from coarse to fine.

    With the constant, those of an orthogonal family are orthonormal over the domain. They are
    constant past its ends. It needs PyWavelets, from the extra ``wavelet``.

    Args:
        levels: The number of scales, up to 14. Level ``j`` has ``2**j`` functions.
        wavelet: The name of a discrete wavelet in PyWavelets, such as ``"haar"`` or ``"sym8"``.
        domain: ``(low, high)``, or one such pair per input; by default the range of the data.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.
    """

    _family = Family.TABULATED

    def __init__(
        self,
        levels: int = 4,
        wavelet: str = "db4",
        *,
        domain: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.levels = levels
        self.wavelet = wavelet
        self.domain = domain
        self.n_jobs = n_jobs

    @property
    def is_fixed(self) -> bool:
        return self.domain is not None

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        pywt = require("pywt", "wavelet")
        levels = check_count("levels", self.levels)
        if levels > _MOST_LEVELS:
            raise ValueError(f"levels must be at most {_MOST_LEVELS}, not {levels}")
        check_size((2**levels - 1) * inputs.count)
        if self.wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(
                f"wavelet must be one of pywt.wavelist(kind='discrete'), not {self.wavelet!r}"
            )
        # Wavelets have no formula. The first of each level is drawn on a fine grid of cells.
        depth = max(14, levels + 6)
        cells = 2**depth
        table = np.empty((levels, cells))
        for level in range(levels):
            details = [np.eye(1, 2**level)[0], *[None] * (depth - level - 1)]
            table[level] = pywt.waverec([None, *details], self.wavelet, mode="periodization")

        low, high = inputs.bounds(self.domain)
        j, number = np.indices((inputs.count, 2**levels - 1)).reshape(2, -1)
        scale = np.frexp(number + 1)[1] - 1
        turn = (number + 1 - 2**scale) * (cells >> scale)
        columns = j, low[j], cells / (high - low)[j], scale * cells, np.full(len(j), cells), turn
        return {"parameters_": np.column_stack(columns), "table_": table.ravel() * np.sqrt(cells)}

    def _names(self, inputs: Sequence[str]) -> list[str]:
        return [
            f"{inputs[j]}_{self.wavelet}_{first // cells}_{(turn << first // cells) // cells}"
            for j, first, cells, turn in self.parameters_[:, [0, 3, 4, 5]].astype(int).tolist()
        ]
