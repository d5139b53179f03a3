import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import linear_model
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal
from lineal import BasisRegression
from lineal.basis import Fourier, Gaussian, Polynomial, Sigmoid, Spline, Wavelet
from tests.helpers import assert_close, parameters, streamed
from tests.reference.least_squares import ridge
from tests.reference.published import reference_path

ESTIMATORS = [
    lineal.LinearRegression(),
    lineal.LinearRegression(solver="qr"),
    lineal.Ridge(0.1),
    lineal.BayesianRegression(),
    lineal.Lasso(0.01),
    lineal.LassoCV(),
    lineal.RidgeCV(),
    lineal.GradientDescent(),
    lineal.StochasticGradientDescent(random_state=0),
]


def wave(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random((n, 1))
    return x, np.sin(2 * np.pi * x[:, 0]) + 0.2 * rng.standard_normal(n)


@pytest.mark.once
@parametrize_with_checks(
    [BasisRegression(Spline(), lineal.Ridge(0.01)), BasisRegression(Polynomial(), lineal.Ridge())]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "basis",
    [
        Polynomial(5),
        Spline(30),
        Gaussian(50),
        Sigmoid(),
        Fourier(),
        Wavelet(),
        SplineTransformer(60),
    ],
    ids=repr,
)
@pytest.mark.parametrize("n", [9, 20_001])
def test_equals_ridge_on_the_whole_expansion(basis, n):
    x, y = wave(n)
    Y, weights = np.c_[y, y**2], np.arange(n) % 4
    model = BasisRegression(basis, lineal.Ridge(0.01)).fit(x, Y, weights)
    values = model.basis_.transform(x)
    coef, intercept = ridge(values, Y, weights, alpha=0.01)
    assert_close(model.coef_, coef, 1e-9)
    assert_close(model.predict(x), values @ coef.T + intercept, 1e-10)
    assert model.score(x, Y, weights) == pytest.approx(model.estimator_.score(values, Y, weights))
    assert list(model.estimator_.feature_names_in_) == list(model.basis_.get_feature_names_out())


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("basis", [Fourier(), SplineTransformer(include_bias=False)], ids=repr)
def test_any_estimator(estimator, basis):
    x, y = wave(700)
    model = BasisRegression(basis, estimator).fit(x, y)
    expected = clone(estimator).fit(model.basis_.transform(x), y)
    assert_close(parameters(model.estimator_), parameters(expected), 1e-8)
    np.testing.assert_array_equal(model.compact().predict(x), model.predict(x))


@pytest.mark.parametrize("basis", [Gaussian(), SplineTransformer(200)], ids=repr)
def test_uncertainty_passes_through(basis):
    x, y = wave(6000)
    model = BasisRegression(basis, lineal.BayesianRegression()).fit(x, y)
    values, inner = model.basis_.transform(x), model.estimator_
    assert_close(model.predict(x, return_std=True), inner.predict(values, return_std=True), 1e-12)
    assert_close(model.predict_interval(x, 0.5), inner.predict_interval(values, 0.5), 1e-12)


@pytest.mark.parametrize(
    "basis",
    [Spline(30), Spline(9, 0), Spline(20, 2, extrapolation="linear", domain=(0.2, 1.5))],
    ids=repr,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_splines_summed_knot_by_knot_give_the_same_moments(basis, weighted):
    x, y = wave(140_000)
    x, y, weights = np.round(x, 3), y + 1, (x[:, 0] > 0.3) * np.exp(y) if weighted else None
    expansion = basis.fit(x).expand(x)
    found, expected = (
        lineal.Moments.from_data(values, y, weights) for values in (expansion, basis.transform(x))
    )
    for name in ("n_rows", "weight_sum", "x_mean", "y_mean", "y_std", "x_cov", "xy_cov"):
        assert_close(getattr(found, name), getattr(expected, name), 1e-13)
    y[135_000] = np.nan
    with pytest.raises(ValueError, match=r"y contains NaN .* row 135000"):
        lineal.Moments.from_data(expansion, y, weights)


@pytest.mark.parametrize("basis", [Gaussian(30), Spline(30)], ids=repr)
def test_results_do_not_depend_on_threads(basis):
    x, y = wave(300_000)
    one, two = (BasisRegression(basis, lineal.Ridge(n_jobs=k)).fit(x, y) for k in (1, 2))
    np.testing.assert_array_equal(one.predict(x), two.predict(x))


@pytest.mark.once
@pytest.mark.parametrize("basis", [Gaussian(50), PolynomialFeatures(49)], ids=repr)
def test_the_design_matrix_never_exists(basis):
    x, y = wave(200_000)
    tracemalloc.start()
    BasisRegression(basis, lineal.Ridge()).fit(x, y).predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000 * 50 * 8 / 4


def test_only_a_fixed_basis_can_stream():
    x, y = wave(100)
    for basis in (
        Polynomial(3, standardize=False),
        Spline(domain=(0, 1)),
        FrozenEstimator(Gaussian().fit(x)),
    ):
        model = BasisRegression(basis, lineal.Ridge())
        assert_close(streamed(clone(model), x, y, rows=7).coef_, model.fit(x, y).coef_, 1e-12)
    for basis in (Polynomial(), Spline(), Gaussian(), Fourier(), SplineTransformer()):
        assert not hasattr(BasisRegression(basis), "partial_fit")


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("sparse_output", [False, True])
def test_a_transformer_may_take_text(library, sparse_output):
    table = library.DataFrame({"kind": list("abcabc")})
    model = BasisRegression(OneHotEncoder(sparse_output=sparse_output))
    assert_close(model.fit(table, [1, 2, 3, 3, 4, 5]).predict(table), [2.0, 3, 4] * 2, 1e-13)


def test_a_splitter_gets_its_groups():
    x, y = wave(1000)
    search, groups = lineal.RidgeCV(cv=GroupKFold(3)), np.arange(1000) % 7
    model = BasisRegression(Gaussian(20), search).fit(x, y, groups=groups)
    expected = search.fit(model.basis_.transform(x), y, groups=groups)
    assert_close(model.estimator_.mse_path_, expected.mse_path_, 1e-12)


def test_timestamps():
    days = np.arange(365.0)
    x, y = 1.7e9 + 86400 * days[:, None], ((days - 100) / 200) ** 8
    model = BasisRegression(Polynomial(8)).fit(x, y)
    assert model.basis_.names_[1] == "z(x0)^2"
    assert_close(model.predict(x), y, 1e-12)


@pytest.mark.once
def test_grid_search_and_evidence_both_find_the_degree():
    x = np.linspace(-1, 1, 60)[:, None]
    y = 4 * x[:, 0] ** 3 - 3 * x[:, 0] + 0.1 * np.random.default_rng(0).standard_normal(60)
    model = BasisRegression(Polynomial(), lineal.BayesianRegression())
    search = GridSearchCV(model, {"basis__degree": [1, 3, 9]}).fit(x, y)
    assert search.best_params_ == {"basis__degree": 3}
    evidence = [
        model.set_params(basis__degree=k).fit(x, y).estimator_.log_evidence_ for k in range(1, 9)
    ]
    assert np.argmax(evidence) + 1 == 3


def test_bad_input_is_named():
    x, y = wave(20)
    with pytest.raises(TypeError, match="one of lineal's"):
        BasisRegression(Spline(), linear_model.Ridge()).fit(x, y)
    with pytest.raises(TypeError, match="transformer"):
        BasisRegression(Spline).fit(x, y)
    with pytest.raises(ValueError, match=r"expansion of X contains infinity .* 'x0\^2'"):
        BasisRegression(Polynomial()).fit(x * 1e200, y)
    for basis in (Spline(), SplineTransformer()):
        with pytest.raises(ValueError, match="indexes"):
            BasisRegression(basis).fit(pd.DataFrame(x), pd.Series(y)[::-1])
        with pytest.raises(ValueError, match="20 rows but y has 19"):
            BasisRegression(basis).fit(x, y[1:])


NINTH = [0.35, 232.37, -5321.83, 48568.31, -231639.30]
NINTH += [640042.26, -1061800.52, 1042400.18, -557682.99, 125201.43]


@pytest.mark.parametrize(
    ("alpha", "printed"),
    [
        (0, [0.19]),
        (0, [0.82, -1.27]),
        (0, [0.31, 7.99, -25.43, 17.37]),
        (0, NINTH),
        (np.exp(-16.0813), [0.35, 4.74, -0.77, -31.97, -3.89, 55.28, 41.32, -45.95, -91.53, 72.68]),
        (10, [0.13, -0.05, -0.06, -0.05, -0.03, -0.02, -0.01, -0.00, 0.00, 0.01]),
    ],
)
def test_bishops_polynomial_tables(alpha, printed):
    """Tables 1.1 and 1.2 of Pattern Recognition and Machine Learning."""
    t = np.loadtxt(reference_path("curvefitting.txt"))[:, 1]
    basis = Polynomial(len(printed) - 1, include_bias=True)
    model = BasisRegression(basis, lineal.Ridge(alpha, fit_intercept=False))
    model.fit(np.arange(10)[:, None] / 9, t)
    np.testing.assert_allclose(model.coef_, printed, rtol=2e-7, atol=0.01)
