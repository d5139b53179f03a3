"""Intervals around predictions."""

import numpy as np

from lineal import _core
from lineal._parameters import check_choice
from lineal._types import Floats, Input
from lineal.inference.estimate import WeightKind, require_estimate
from lineal.inference.report import t_quantile
from lineal.inputs import read_weights
from lineal.inputs.dataset import require_same_index
from lineal.models.base import LinearModel


def noise_shares(X: Input, n_rows: int, sample_weight: Input) -> Floats | float:
    """The variance of each new observation, in multiples of the noise's."""
    require_same_index(X=X, sample_weight=sample_weight)
    precisions = read_weights(sample_weight, n_rows)
    if precisions is None:
        return 1.0
    _core.check_weights(precisions)
    with np.errstate(divide="ignore"):
        return 1 / precisions


def predict_interval(
    model: LinearModel, X: Input, level: float, kind: str, sample_weight: Input, weights: WeightKind
) -> tuple[Floats, Floats]:
    """See `LinearModel.predict_interval`."""
    check_choice("kind", kind, ("prediction", "confidence"))
    estimate = require_estimate(model, "predict_interval", weights=weights)
    quantile = t_quantile(level, estimate.df_resid)
    x = model._read_features(X)
    noise = noise_shares(X, x.shape[0], sample_weight)

    variances = estimate.squared_distances(x)
    variances /= estimate.weight_sum
    if kind == "prediction":
        variances += noise
    predicted = model._predict(x)
    reach = np.outer(np.sqrt(variances), quantile * estimate.sigma).reshape(predicted.shape)
    return predicted - reach, predicted + reach
