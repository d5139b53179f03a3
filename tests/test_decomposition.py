import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import lineal
from tests.helpers import assert_close, regression

pytestmark = pytest.mark.once


def truth(x):
    return np.sin(2 * np.pi * x[:, 0])


def simulate(count, seed=0):
    rng = np.random.default_rng(seed)
    return [(x, truth(x) + rng.normal(0, 0.3, 25)) for x in rng.random((count, 25, 1))]


X_TEST = np.linspace(0, 1, 50)[:, None]
MODEL = lineal.BasisRegression(lineal.basis.Gaussian(24, domain=(0, 1)), lineal.Ridge(0.5))


def test_the_parts_sum_to_the_loss_found_separately():
    datasets = simulate(100)
    result = lineal.bias_variance(MODEL, iter(datasets), X_TEST, truth, noise=0.09)
    predictions = np.array([MODEL.fit(*pair).predict(X_TEST) for pair in datasets])
    # Two equally likely targets, one deviation to each side, have the noise's mean and variance.
    loss = np.mean([(predictions - truth(X_TEST) - step) ** 2 for step in (-0.3, 0.3)])
    assert result.bias2 + result.variance + result.noise == pytest.approx(loss, rel=1e-12)
    assert result.expected_loss == pytest.approx(loss, rel=1e-12)
    assert_close(result.mean_prediction, predictions.mean(axis=0), 1e-13)
    assert_close(result.prediction_variance, predictions.var(axis=0), 1e-13)


def test_the_noise_is_measured_if_the_truth_is_a_function():
    datasets = simulate(40)
    measured = lineal.bias_variance(MODEL, datasets, X_TEST, truth)
    assert measured.noise == pytest.approx(np.mean([(y - truth(x)) ** 2 for x, y in datasets]))
    unknown = lineal.bias_variance(MODEL, datasets, X_TEST, truth(X_TEST))
    assert unknown.bias2 == measured.bias2
    assert np.isnan(unknown.expected_loss)
    assert "noise is unknown" in str(unknown)


def test_many_targets_are_averaged():
    def both(x):
        return np.c_[truth(x), 2 * truth(x)]

    datasets = simulate(5)
    one = lineal.bias_variance(MODEL, datasets, X_TEST, truth)
    two = lineal.bias_variance(MODEL, [(x, np.c_[y, 2 * y]) for x, y in datasets], X_TEST, both)
    assert two.expected_loss == pytest.approx(2.5 * one.expected_loss)
    assert two.mean_prediction.shape == (50, 2)


@pytest.mark.parametrize("held_out", [False, True])
def test_the_bootstrap_of_a_mean(held_out):
    X, y = regression(200)
    test = {"X_test": X, "y_test": y} if held_out else {}
    pair = (X, y) if held_out else (pd.DataFrame(X), pd.Series(y))
    result = lineal.bias_variance(DummyRegressor(), pair, n_resamples=400, **test)
    assert result.variance == pytest.approx(y.var() / 200, rel=0.2)
    assert result.bias2_plus_noise == pytest.approx(y.var(), rel=0.02)
    assert np.isnan([result.bias2, result.noise]).all()
    assert "cannot tell bias from noise" in str(result)


def test_the_bootstrap_scores_only_rows_that_were_left_out():
    X, y = regression(30, 40)
    result = lineal.bias_variance(lineal.LinearRegression(), (X, y), n_resamples=30)
    assert result.bias2_plus_noise > y.var() / 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((simulate(1), X_TEST, truth), "at least 2"),
        ((simulate(3), X_TEST, np.zeros(7)), "differ in shape"),
        ((simulate(3), None, truth), "truth goes with X_test"),
        ((simulate(3),), "one pair"),
        ((simulate(1)[0], X_TEST, truth), "must be a pair"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        lineal.bias_variance(MODEL, *arguments)
