"""Polynomials, whole and in pieces."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from lineal import _core
from lineal._parameters import check_choice, check_count, check_flag
from lineal._types import Floats
from lineal.basis.base import Basis, Inputs, check_size, places_itself
from lineal.inputs.matrix import Family

# In float64, higher degrees cannot be told from lower ones.
_HIGHEST_POWER = 100
_HIGHEST_SPLINE_DEGREE = 15

# Raw powers are kept while rounding leaves at least five digits of what the highest one adds.
_LEAST_SHARE = 1e-11

_EXTRAPOLATED_TERMS = {"constant": 1, "linear": 2, "continue": _HIGHEST_SPLINE_DEGREE + 1}


def _check_degree(degree: object, highest: int) -> int:
    checked = check_count("degree", degree, least=0)
    if checked > highest:
        raise ValueError(f"degree must be at most {highest}, not {checked}")
    return checked


class Polynomial(Basis):
    """All products of the inputs up to a degree, in the order of ``PolynomialFeatures``.

    Args:
        degree: The highest total degree, up to 100.
        interaction_only: Whether to leave out squares and higher powers of any one input.
        include_bias: Whether the first function is the constant 1.
        standardize: Whether the powers are those of the inputs' z-scores, named ``z(x)``. They make
            the same curves. ``"auto"`` does this only for an input so far from zero, such as a
            timestamp, that rounding its raw powers would lose those curves.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        standardized_: For each input, whether it is standardised.
    """

    _family = Family.MONOMIAL

    def __init__(
        self,
        degree: int = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = False,
        standardize: bool | Literal["auto"] = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.standardize = standardize
        self.n_jobs = n_jobs

    @property
    def is_fixed(self) -> bool:
        return not self.standardize or (self.standardize == "auto" and self.degree < 2)

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        d, highest = inputs.count, _check_degree(self.degree, _HIGHEST_POWER)
        degrees = range(0 if check_flag("include_bias", self.include_bias) else 1, highest + 1)
        if not degrees:
            raise ValueError("degree=0 leaves no functions without include_bias=True")
        distinct = check_flag("interaction_only", self.interaction_only)
        check_size(sum(math.comb(d if distinct else d + k - 1, k) for k in degrees))
        choose = combinations if distinct else combinations_with_replacement
        factors = [c + (-1,) * (highest - k) for k in degrees for c in choose(range(d), k)]
        if self.standardize == "auto":
            low, high = inputs.bounds(None)
            narrowness = (high - low) / np.maximum(np.abs(high + low), high - low)
            # About this share of the highest power is left once the lower ones are taken out.
            left = (narrowness / 4) ** highest
            chosen = (narrowness < 0.25) & (left < _LEAST_SHARE) & (highest > 1)
        else:
            chosen = np.full(d, check_flag("standardize", self.standardize))
        table = np.where(chosen, [inputs.mean, 1 / inputs.scale], [[0], [1]]).T.ravel()
        return {"parameters_": factors, "table_": table, "standardized_": chosen}

    def _names(self, inputs: Sequence[str]) -> list[str]:
        shown = [f"z({x})" if z else x for x, z in zip(inputs, self.standardized_, strict=True)]
        return [
            " ".join(
                shown[j] if power == 1 else f"{shown[j]}^{power}"
                for j, power in Counter(factors).items()
                if j >= 0
            )
            or "1"
            for factors in self.parameters_.astype(int).tolist()
        ]


class Spline(Basis):
    """B-splines of each input: ``n_knots + degree - 1`` of them, less one without the bias.

    Args:
        n_knots: The number of knots along each input, the two ends included.
        degree: The degree of the pieces, up to 15.
        knots: ``"uniform"``, ``"quantile"``, or the knots: a vector, or a column per input.
            Knots that coincide count once.
        extrapolation: How the functions go on past the end knots.
        include_bias: Whether to keep each input's last spline, with which they sum to 1.
        domain: ``(low, high)``, or one such pair per input; by default the range of the data.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        knots_: A vector of knots for each input.
    """

    _family = Family.PIECEWISE

    def __init__(
        self,
        n_knots: int = 5,
        degree: int = 3,
        *,
        knots: Literal["uniform", "quantile"] | ArrayLike = "uniform",
        extrapolation: Literal["constant", "linear", "continue"] = "constant",
        include_bias: bool = False,
        domain: ArrayLike | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_knots = n_knots
        self.degree = degree
        self.knots = knots
        self.extrapolation = extrapolation
        self.include_bias = include_bias
        self.domain = domain
        self.n_jobs = n_jobs

    @property
    def is_fixed(self) -> bool:
        return places_itself(self.knots, self.domain)

    def _place(self, inputs: Inputs) -> dict[str, Any]:
        degree = _check_degree(self.degree, _HIGHEST_SPLINE_DEGREE)
        check_choice("extrapolation", self.extrapolation, tuple(_EXTRAPOLATED_TERMS))
        kept = None if check_flag("include_bias", self.include_bias) else -1
        count = check_count("n_knots", self.n_knots, least=2)
        knots = inputs.points("knots", self.knots, count, self.domain)
        if min(map(len, knots)) < 2:
            raise ValueError("knots must hold at least two different values for each input")
        _core.require_memory(24.0 * sum(map(len, knots)) * (degree + 5) ** 2, "the splines")
        splines = [
            _splines(j, points, degree, _EXTRAPOLATED_TERMS[self.extrapolation])[:kept]
            for j, points in enumerate(knots)
        ]
        if not any(map(len, splines)):
            raise ValueError("degree=0 with two knots leaves no functions without include_bias")
        return {"parameters_": np.concatenate(splines), "knots_": knots}


def _splines(column: int, knots: Floats, degree: int, outer_terms: int) -> Floats:
    """The parameters of all B-splines on these knots, each as polynomial pieces."""
    from scipy.interpolate import BSpline

    order, span = degree + 1, knots[-1] - knots[0]
    inner, steps = (knots - knots[0]) / span, np.arange(1, order)
    padded = np.r_[-steps[::-1] * inner[1], inner, 1 + steps * (1 - inner[-2])]
    count = len(knots) + degree - 1
    # Splines `order` apart never overlap, so one sum of them gives the derivatives of all.
    classes = np.arange(count) % order
    sums = BSpline(padded, np.eye(order)[classes], degree)
    taylor = np.stack([sums(inner, k) / math.factorial(k) for k in range(degree, -1, -1)], axis=-1)

    # There is a piece before the first knot, and one after each knot.
    taylor = taylor[np.r_[0, : len(knots)]]
    taylor[[0, -1], :, :-outer_terms] = 0
    starts, ends, origins = np.r_[-np.inf, knots], np.r_[knots, np.inf], np.r_[knots[0], knots]
    places = np.column_stack([starts, ends, origins, np.full(len(starts), 1 / span)])
    own = np.arange(count)
    first = np.where(own <= degree, 0, own - degree + 1)
    last = np.where(own >= count - order, len(knots), own + 1)
    chosen = np.minimum(first[:, None] + np.arange(order + 2), len(knots))
    pieces = np.concatenate([places[chosen], taylor[chosen, classes[:, None]]], axis=-1)
    head = np.broadcast_arrays(column, order, last - first + 1)
    return np.column_stack([*head, pieces.reshape(count, -1)])
