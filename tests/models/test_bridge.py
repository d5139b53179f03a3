import numpy as np
import pytest

import lineal
from tests.helpers import assert_close, regression
from tests.reference.penalized import centred, ridge, violation

every_shape = pytest.mark.parametrize("shape", [(80, 12), (30, 90)], ids=["tall", "wide"])


@every_shape
def test_powers_one_and_two_are_the_lasso_and_ridge(shape):
    X, y = regression(*shape, noise=3)
    lasso = lineal.Lasso(2).fit(X, y).coef_
    np.testing.assert_array_equal(lineal.BridgeRegression(2, q=1).fit(X, y).coef_, lasso)
    assert_close(lineal.BridgeRegression(2, q=1 + 1e-9).fit(X, y).coef_, lasso, 1e-6)
    for q in (2, 2 + 1e-9):
        coef = lineal.BridgeRegression(2, q=q).fit(X, y).coef_
        assert_close(coef, ridge(X, y, 2 * len(X))[0], 1e-8)


@every_shape
@pytest.mark.parametrize("q", [0.1, 0.5, 0.9])
def test_no_single_coefficient_improves_a_fit_below_power_one(shape, q):
    X, y = regression(*shape, noise=3)
    alpha = 8 * q
    model = lineal.BridgeRegression(alpha, q=q).fit(X, y)
    assert 0 < np.count_nonzero(model.coef_) < shape[1]
    assert np.isnan(model.dual_gap_)
    A, b = centred(X, y)
    pulls = A.T @ (b - A @ model.coef_)
    trials = np.linspace(-1, 1, 2001)[:, None] * 2 * np.abs(model.coef_).max()
    steps = trials - model.coef_
    rise = steps * (steps * (A**2).sum(axis=0) / 2 - pulls)
    assert (rise + alpha / q * (np.abs(trials) ** q - np.abs(model.coef_) ** q)).min() > -1e-9


@every_shape
@pytest.mark.parametrize("q", [1, 1.3, 2, 4])
@pytest.mark.parametrize("options", [{}, {"positive": True, "scaling": "zscore"}], ids=str)
def test_a_radius_equals_the_matching_alpha(shape, q, options):
    X, y = regression(*shape, noise=3)
    factors = np.arange(shape[1]) % 30 / 4
    options = options | {"q": q, "penalty_factor": factors}
    penalised = lineal.BridgeRegression(0.7, **options).fit(X, y)
    scales = X.std(axis=0) if "scaling" in options else 1
    radius = factors @ np.abs(penalised.coef_ * scales) ** q
    model = lineal.BridgeRegression(radius=radius, **options).fit(X, y)
    assert model.alpha_ == pytest.approx(0.7, rel=1e-6)
    assert_close(model.coef_, penalised.coef_, 1e-7)
    assert factors @ np.abs(model.coef_ * scales) ** q <= radius * (1 + 1e-12)
    assert violation(model, X, y, alpha=model.alpha_) < 1e-4


@pytest.mark.parametrize("q", [1, 1.5, 2])
def test_a_slack_radius_gives_least_squares(q):
    X, y = regression()
    model = lineal.BridgeRegression(q=q, radius=100).fit(X, y)
    assert model.alpha_ == 0
    assert_close(model.coef_, lineal.LinearRegression().fit(X, y).coef_, 1e-9)


@pytest.mark.parametrize(
    "options",
    [{"q": 0}, {"radius": 0}, {"radius": 1, "q": 0.5}, {"radius": 1, "bounds": (1, 2)}],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lineal.BridgeRegression(**options).fit(*regression())
