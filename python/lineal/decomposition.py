"""How much of a model's error is bias, how much variance, and how much noise."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import resample

from lineal._parameters import check_count, check_number
from lineal._types import Floats, Input
from lineal.inference.tables import Page, Printable, Table
from lineal.inputs import read_matrix
from lineal.inputs.dataset import require_same_index
from lineal.inputs.matrix import finite_array

_BOOTSTRAP_NOTE = (
    "One data set cannot tell bias from noise, so only their sum is given. It also holds some "
    "error from each resample having only about 63% of the distinct rows."
)
_NO_NOISE_NOTE = "The noise is unknown: give noise=, or give the truth as a function."


@dataclass(frozen=True, repr=False)
class BiasVariance(Printable):
    """The parts of the expected squared error, averaged over the test rows and the targets.

    What cannot be known is NaN, and ``notes`` says why.

    Attributes:
        bias2: The squared distance of the mean prediction from the truth.
        variance: The variance of the predictions from one training set to another.
        noise: The variance of ``y`` about the truth.
        bias2_plus_noise: Their sum, which the bootstrap can find without finding either.
        n_fits: The number of training sets.
        mean_prediction: The mean over the fits, for each test row.
        prediction_variance: The variance over the fits, for each test row.
        notes: What the figures leave out.
    """

    bias2: float
    variance: float
    noise: float
    bias2_plus_noise: float
    n_fits: int
    mean_prediction: Floats
    prediction_variance: Floats
    notes: tuple[str, ...]

    @property
    def expected_loss(self) -> float:
        """The sum of the three parts: the mean squared error on a new ``y``."""
        return self.bias2_plus_noise + self.variance

    def _pages(self) -> list[Page]:
        parts = {"bias²": self.bias2, "noise": self.noise}
        if np.isnan(self.bias2):
            parts = {"bias² + noise": self.bias2_plus_noise}
        parts |= {"variance": self.variance, "expected loss": self.expected_loss}
        table = Table({"squared error": list(parts.values())}, list(parts))
        facts: dict[str, object] = {"Fits": self.n_fits, "Test rows": len(self.mean_prediction)}
        return [Page("Bias and variance", facts, table, self.notes)]


class _Tally:
    """The running mean and variance of each row's predictions, by Welford's method."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.count = np.zeros(shape)
        self.mean = np.zeros(shape)
        self._squares = np.zeros(shape)

    def add(self, predicted: Input, rows: Any = slice(None)) -> None:
        values = _columns(predicted, "the predictions", self.mean[rows].shape)
        step = values - self.mean[rows]
        self.count[rows] += 1
        self.mean[rows] += step / self.count[rows]
        self._squares[rows] += step * (values - self.mean[rows])

    def finish(self) -> tuple[Floats, Floats]:
        """Both are NaN for a row that was predicted less than twice, and flat for one target."""
        known = np.where(self.count > 1, 1, np.nan)
        mean, variance = self.mean * known, self._squares / (self.count * known)
        return (mean, variance) if mean.shape[1] > 1 else (mean[:, 0], variance[:, 0])


def _columns(values: Input, label: str, shape: tuple[int, ...] | None = None) -> Floats:
    matrix = read_matrix(values, label)
    if matrix.ndim not in (1, 2):
        raise ValueError(f"{label} must have 1 or 2 dimensions, not {matrix.ndim}")
    columns = finite_array(matrix, label)
    if shape is not None and columns.shape != shape:
        raise ValueError(f"{label} and the true values differ in shape: {columns.shape}, {shape}")
    return columns


def bias_variance(
    estimator: Any,
    datasets: Iterable[Sequence[Input]] | Sequence[Input],
    X_test: Input = None,
    truth: Callable[[Input], Input] | Input = None,
    *,
    noise: float | None = None,
    y_test: Input = None,
    n_resamples: int = 200,
    random_state: Any = 0,
) -> BiasVariance:
    """Split an estimator's expected squared error, by fitting a copy to each of many data sets.

    Args:
        estimator: Any scikit-learn regressor.
        datasets: With ``truth``, simulated ``(X, y)`` pairs, which are read one at a time. Without
            it, one real ``(X, y)``, which is resampled with replacement.
        X_test: Where the fits are compared. The bootstrap by default compares them at the rows
            that each resample left out.
        truth: The noise-free target: a function of ``X``, or its values at ``X_test``.
        noise: The noise's variance. By default it is measured in the data sets, if ``truth`` is a
            function.
        y_test: For the bootstrap, the observed targets at ``X_test``.
        n_resamples: For the bootstrap, the number of fits.
        random_state: For the bootstrap, a seed or a NumPy generator.
    """
    if truth is None:
        if not isinstance(datasets, tuple | list) or len(datasets) != 2 or noise is not None:
            raise ValueError("without truth, give one pair (X, y) to resample, and no noise")
        if (X_test is None) != (y_test is None):
            raise ValueError("give truth with X_test, or else both or neither of X_test and y_test")
        X, y = datasets
        count = check_count("n_resamples", n_resamples, least=2)
        return _bootstrap(estimator, X, y, X_test, y_test, count, random_state)
    if X_test is None or y_test is not None:
        raise ValueError("truth goes with X_test, and takes the place of y_test")
    variance = None if noise is None else check_number("noise", noise)
    return _simulate(estimator, datasets, X_test, truth, variance)


def _simulate(
    estimator: Any, datasets: Iterable[Any], X_test: Input, truth: Any, noise: float | None
) -> BiasVariance:
    require_same_index(X_test=X_test, truth=truth)
    expected = _columns(truth(X_test) if callable(truth) else truth, "truth")
    tally, fits, squares, values = _Tally(expected.shape), 0, 0.0, 0
    for pair in datasets:
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise ValueError(f"data set {fits} must be a pair (X, y)")
        tally.add(clone(estimator).fit(*pair).predict(X_test))
        fits += 1
        if noise is None and callable(truth):
            clean = _columns(truth(pair[0]), "truth")
            squares += np.sum((_columns(pair[1], "y", clean.shape) - clean) ** 2)
            values += clean.size
    if fits < 2:
        raise ValueError(f"a variance needs at least 2 data sets, not {fits}")
    if noise is None:
        noise = float(squares / values) if values else np.nan
    bias2 = float(np.mean((tally.mean - expected) ** 2))
    mean, variance = tally.finish()
    notes = (_NO_NOISE_NOTE,) if np.isnan(noise) else ()
    overall = float(variance.mean())
    return BiasVariance(bias2, overall, noise, bias2 + noise, fits, mean, variance, notes)


def _bootstrap(
    estimator: Any, X: Input, y: Input, X_test: Input, y_test: Input, count: int, seed: Any
) -> BiasVariance:
    require_same_index(X=X, y=y)
    require_same_index(X_test=X_test, y_test=y_test)
    observed = _columns(y, "y") if y_test is None else _columns(y_test, "y_test")
    tally, rng = (
        _Tally(observed.shape),
        np.random.RandomState(np.random.default_rng(seed).bit_generator),
    )
    for _ in range(count):
        X_drawn, y_drawn, drawn = resample(X, y, np.arange(len(y)), random_state=rng)
        model = clone(estimator).fit(X_drawn, y_drawn)
        if X_test is None:
            left_out = np.bincount(drawn, minlength=len(y)) == 0
            tally.add(np.asarray(model.predict(X))[left_out], left_out)
        else:
            tally.add(model.predict(X_test))
    mean, variance = tally.finish()
    if np.isnan(mean).all():
        raise ValueError("no row was left out twice; give more rows, or raise n_resamples")
    rest = float(np.nanmean((mean - observed.reshape(mean.shape)) ** 2))
    overall = float(np.nanmean(variance))
    return BiasVariance(np.nan, overall, np.nan, rest, count, mean, variance, (_BOOTSTRAP_NOTE,))
