"""Paths, and the options that Ridge shares with the other penalties."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone

import lineal
from tests.helpers import assert_close, regression, run_python
from tests.reference.penalized import coordinate_descent, ridge, violation

every_shape = pytest.mark.parametrize("shape", [(80, 12), (30, 90)], ids=["tall", "wide"])
every_layout = pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])


@every_shape
@every_layout
@pytest.mark.parametrize(
    ("model", "targets"),
    [
        (lineal.Lasso(tol=1e-9), None),
        (lineal.Lasso(tol=1e-9, positive=True), 2),
        (lineal.ElasticNet(tol=1e-9, scaling="zscore"), None),
        (lineal.MultiTaskLasso(tol=1e-9), 2),
        (lineal.BridgeRegression(), None),
        (lineal.Ridge(scaling="minmax"), 2),
        (lineal.Ridge(bounds=(-1, 60)), None),
    ],
    ids=repr,
)
def test_a_path_is_the_fit_at_each_alpha(shape, layout, model, targets):
    X, y = regression(*shape, targets=targets, noise=10)
    weights = np.arange(len(X)) % 3
    path = lineal.fit_path(model, layout(X), y, weights, alphas=12)
    assert (np.diff(path.alphas) < 0).all()
    assert path.dual_gap.shape == path.n_iter.shape == path.intercept.shape == (12, *y.shape[1:])
    fits = [clone(model).set_params(alpha=alpha).fit(X, y, weights) for alpha in path.alphas]
    assert_close(path.coef, [fit.coef_ for fit in fits], 1e-7)
    assert_close(path.intercept, [fit.intercept_ for fit in fits], 1e-6)
    assert np.abs(path.coef[0]).max() < 0.05 * np.abs(path.coef[-1]).max()
    assert not hasattr(model, "coef_")


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    rows=st.sampled_from([3, 45, 300]),
    correlation=st.sampled_from([0, 0.9, 1 - 1e-9]),
    decades=st.sampled_from([0, 6]),
    unpenalised=st.booleans(),
    fit_intercept=st.booleans(),
)
def test_a_ridge_path_keeps_the_digits_of_single_fits(
    seed, rows, correlation, decades, unpenalised, fit_intercept
):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.standard_normal((rows, 40))
    X += np.sqrt(correlation) * rng.standard_normal((rows, 1))
    X[:, 1], X[:, 2] = X[:, 3], 1
    y = np.c_[X[:, :9].sum(axis=1) + rng.standard_normal(rows), np.ones(rows)]
    X *= 10 ** rng.uniform(-decades, decades, 40)
    factors = rng.uniform(0.1, 3, 40) * (np.arange(40) >= unpenalised)
    model = lineal.Ridge(penalty_factor=factors, fit_intercept=fit_intercept)
    path = lineal.fit_path(model, X, y, alphas=np.geomspace(1e-5, 1e7, 50))
    sizes = np.abs(X).max(axis=0)
    for alpha, coef in zip(path.alphas[::3], path.coef[::3], strict=True):
        assert_close(coef * sizes, model.set_params(alpha=alpha).fit(X, y).coef_ * sizes, 1e-12)


@every_shape
def test_the_grid_is_that_of_scikit_learn(shape):
    X, y = regression(*shape, noise=3)
    path = lineal.fit_path(lineal.ElasticNet(fit_intercept=False), X, y, alphas=7, eps=0.1)
    alphas, coef, _ = linear_model.enet_path(X, y, alphas=7, eps=0.1, tol=1e-12)
    assert_close(path.alphas, alphas, 1e-13)
    assert_close(path.coef, coef.T, 1e-5)


@every_shape
@pytest.mark.parametrize("q", [0.5, 1])
def test_a_path_starts_where_the_first_penalised_feature_enters(shape, q):
    X, y = regression(*shape, noise=3)
    factors = np.arange(shape[1]) % 7 > 0
    model = lineal.BridgeRegression(q=q, penalty_factor=factors * 2.0)
    path = lineal.fit_path(model, X, y, alphas=2, eps=0.999)
    assert np.count_nonzero(path.coef[:, factors], axis=1).tolist() == [0, 1]
    assert path.coef[0, ~factors].all()


@every_layout
def test_screening_hides_nothing_on_a_wide_correlated_path(layout):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 3000)).cumsum(axis=1) * (rng.random((60, 3000)) < 0.7)
    y = X[:, ::300] @ rng.standard_normal(10) + 20 * rng.standard_normal(60)
    model = lineal.Lasso()
    path = lineal.fit_path(model, layout(X), y, alphas=40, eps=1e-4)
    for alpha, coef in zip(path.alphas, path.coef, strict=True):
        assert violation(model, X, y, alpha=alpha, coef=coef) < 1e-4


def test_given_alphas_are_sorted_and_names_are_kept():
    X, y = regression()
    path = lineal.fit_path(
        lineal.Lasso(), pd.DataFrame(X, columns=[*"abc"]), y, alphas=[0, 9, 1, 1]
    )
    assert path.alphas.tolist() == [9, 1, 1, 0]
    assert path.feature_names == ("a", "b", "c")
    assert_close(path.coef[-1], lineal.LinearRegression().fit(X, y).coef_, 1e-10)


@pytest.mark.parametrize(
    "options", [{"alphas": 0}, {"alphas": []}, {"alphas": [1, -1]}, {"eps": 2}], ids=str
)
def test_bad_grids_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lineal.fit_path(lineal.Lasso(), *regression(), **options)


def test_only_penalised_models_have_paths():
    with pytest.raises(TypeError, match="fit_path takes"):
        lineal.fit_path(lineal.LinearRegression(), *regression())


@pytest.mark.once
def test_ctrl_c_stops_a_long_path():
    seconds = run_python("""
        import os, signal, threading, time, numpy as np, lineal
        from scipy import sparse

        rng = np.random.default_rng(0)
        X = sparse.random_array((6000, 12_000), density=0.003, rng=rng, format="csc")
        model, sent = lineal.Lasso(n_jobs=1), []

        def interrupt():
            sent.append(time.process_time())
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, interrupt).start()
        try:
            lineal.fit_path(model, X, rng.standard_normal(6000), alphas=300)
        except KeyboardInterrupt:
            print(time.process_time() - sent[0])
    """)
    assert float(seconds) < 1


@every_shape
@every_layout
@pytest.mark.parametrize("least", [0, 0.5])
def test_ridge_takes_penalty_factors_and_scaling(shape, layout, least):
    X, y = regression(*shape, targets=2, noise=3)
    X *= np.geomspace(1e-2, 1e2, shape[1])
    factors = least + np.arange(shape[1]) % 11
    model = lineal.Ridge([3, 30], penalty_factor=factors, scaling="zscore").fit(layout(X), y)
    for k, alpha in enumerate(model.alpha):
        coef, intercept = ridge(X, y[:, k], alpha, factors=factors * X.var(axis=0))
        assert_close(model.coef_[k], coef, 1e-8)
        assert model.rss_[k] == pytest.approx(((y[:, k] - X @ coef - intercept) ** 2).sum())


@every_shape
@every_layout
def test_ridge_keeps_bounds(shape, layout):
    X, y = regression(*shape, noise=3)
    y /= y.std()
    model = lineal.Ridge(6, bounds=(-0.02, 0.1), warm_start=True)
    expected = coordinate_descent(X, y, 6 / len(X), 0, 1, -0.02, 0.1)
    for _ in range(2):
        assert_close(model.fit(layout(X), y).coef_, expected, 1e-8)
    assert hasattr(model, "moments_") == (shape[0] > shape[1])


@every_shape
@pytest.mark.parametrize("size", [1e200, 1e-200])
def test_scaled_ridge_ignores_the_magnitude_of_x(shape, size):
    X, y = regression(*shape, noise=3)
    model = lineal.Ridge(scaling="zscore")
    assert_close(clone(model).fit(X * size, y).coef_ * size, model.fit(X, y).coef_, 1e-8)
