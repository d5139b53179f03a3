"""Ordinary inputs that are easy to get wrong, and the options of LinearRegression and Ridge."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from lineal import CollinearityWarning, LinearRegression, Moments, Ridge
from tests.helpers import assert_close, parameters, regression, streamed
from tests.reference.least_squares import digits, exact_least_squares, ridge

every_solver = pytest.mark.parametrize("solver", ["auto", "qr", "svd"])


@every_solver
def test_timestamps(solver):
    day = np.arange(365)
    X = np.column_stack([1.7e9 + 86400 * day, day % 7 >= 5])
    y = 0.01 * day + 5 * X[:, 1]
    model = LinearRegression(solver=solver).fit(X, y)
    np.testing.assert_allclose(model.coef_, [0.01 / 86400, 5], rtol=1e-13)
    assert model.score(X, y) == pytest.approx(1, abs=1e-15)


@every_solver
def test_raw_cubic(solver):
    X = np.vander(np.linspace(0, 2000, 30), 4, increasing=True)[:, 1:]
    model = LinearRegression(solver=solver).fit(X, 3 + X @ [-0.01, 1e-5, -3e-9])
    np.testing.assert_allclose(parameters(model), [3, -0.01, 1e-5, -3e-9], rtol=1e-12)
    assert model.rank_ == 3


def test_float32_whole_numbers():
    X = np.random.default_rng(0).integers(5000, 5100, (200_000, 2)).astype(np.float32)
    model = LinearRegression().fit(X, 2 * X[:, 0] - X[:, 1] + 7)
    np.testing.assert_allclose(parameters(model), [7, 2, -1], rtol=1e-15)
    assert model.rss_ == 0


@pytest.mark.parametrize("n", [40, 5000])
def test_large_offset(n):
    X, y = regression(n, noise=1)
    model = LinearRegression().fit(X + 1e9, y)
    assert_close(model.coef_, ridge((X + 1e9) - 1e9, y)[0], 1e-13)


@every_solver
@pytest.mark.parametrize("shape", [(40, 3), (5000, 3), (10, 100)])
@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e200, 1), (1e-200, 1), (1e-200, 1e-200)])
def test_extreme_scales(solver, shape, x_scale, y_scale):
    X, y = regression(*shape, noise=1)
    model = LinearRegression(solver=solver).fit(X * x_scale, y * y_scale)
    assert_close(model.coef_ * x_scale / y_scale, ridge(X, y)[0], 1e-12)


@pytest.mark.parametrize("shape", [(40, 3), (10, 100)])
def test_ridge_on_extreme_scales(shape):
    X, y = regression(*shape)
    assert_close(Ridge().fit(X * 1e200, y).coef_ * 1e200, ridge(X, y)[0], 1e-12)
    tiny = Ridge(2).fit(X * 1e-200, y).coef_ * 1e200
    assert_close(tiny, (X - X.mean(axis=0)).T @ y / 2, 1e-12)


@every_solver
@pytest.mark.parametrize("n", [60, 30_000])
def test_two_full_one_hot_blocks(solver, n):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.eye(4)[rng.integers(4, size=n)], np.eye(3)[rng.integers(3, size=n)]])
    y = X @ np.arange(7.0) + rng.standard_normal(n)
    model = LinearRegression(solver=solver).fit(X, y)
    assert model.rank_ == 5
    assert_close(model.coef_, ridge(X, y)[0], 1e-12)


@every_solver
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_rounded_sum_is_dependent(solver, dtype):
    X, y = regression(3000, noise=1)
    X = (X + 10).astype(dtype)
    model = LinearRegression(solver=solver, collinear="drop")
    model.fit(np.column_stack([X, X[:, 0] + X[:, 1]]), y)
    assert model.rank_ == 3
    assert model.coef_[3] == 0
    assert_close(model.coef_[:3], ridge(X, y)[0], 1e-6 if dtype is np.float32 else 1e-12)


def test_a_copy_on_a_very_different_scale():
    X, y = regression()
    coef = LinearRegression().fit(np.column_stack([X * [1, 1, 1e-100], X[:, 0] * 3]), y).coef_
    a, b, c = ridge(X, y)[0]
    np.testing.assert_allclose(coef, [a / 10, b, c * 1e100, 3 * a / 10], rtol=1e-12)


@pytest.mark.parametrize("p", [8, 40, 65])
def test_nearly_collinear_columns_keep_their_digits(p):
    X, y = regression(100, p)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    assert digits(parameters(LinearRegression().fit(X, y)), exact_least_squares(X, y)) >= 15
    X[:, 3] = X[:, 2] + 1e-8 * X[:, 3]
    assert digits(parameters(LinearRegression().fit(X, y)), exact_least_squares(X, y)) >= 11


@pytest.mark.parametrize("p", [5, 30])
def test_each_of_many_targets_keeps_its_digits(p):
    X, y = regression(60, p, targets=11)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    y[:, 4], y[:, 9] = 0, 1e100 * y[:, 9]
    model = LinearRegression().fit(X, y)
    for k in (0, 4, 9):
        found = np.r_[model.intercept_[k], model.coef_[k]]
        assert digits(found, exact_least_squares(X, y[:, k])) >= 15
    np.testing.assert_allclose(model.rss_, ((y - model.predict(X)) ** 2).sum(axis=0), rtol=1e-9)


@pytest.mark.parametrize("offset", [0, 1e3, 1e7])
@pytest.mark.parametrize("constants", [1, 2])
def test_columns_of_ones_stand_in_for_the_intercept(offset, constants):
    X, y = regression(3000, 30, noise=50)
    X += offset
    expected = LinearRegression().fit(X, y)
    model = LinearRegression(fit_intercept=False).fit(np.c_[X, np.ones((3000, constants))], y)
    assert model.rank_ == 31
    assert_close(model.coef_[:30], expected.coef_, 1e-13)
    assert_close(model.coef_[30:].sum(), expected.intercept_, 1e-13)


def test_coefficients_that_overflow_are_refused():
    X, y = regression()
    with pytest.raises(ValueError, match="overflow float64"):
        LinearRegression().fit(X * 1e-200, y * 1e200)


def test_a_close_call_warns():
    X, y = regression()
    X[:, 2] = X[:, 0] + 1e-11 * X[:, 2]
    with pytest.warns(CollinearityWarning, match="column 2 of X") as caught:
        assert LinearRegression().fit(X, y).rank_ == 3
    assert caught[0].filename == __file__


@every_solver
def test_collinear_raise_names_the_column(solver):
    X, y = regression()
    frame = pd.DataFrame(X, columns=list("abc")).assign(total=X.sum(axis=1))
    with pytest.raises(ValueError, match="collinear: column 'total'"):
        LinearRegression(collinear="raise", solver=solver).fit(frame, y)


def test_dropping_on_wide_data_keeps_the_first_columns():
    X, y = regression(10, 100)
    coef = LinearRegression(collinear="drop").fit(X, y).coef_
    assert_close(coef, np.r_[ridge(X[:, :9], y)[0], np.zeros(91)], 1e-10)


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_badly_scaled_sparse_ridge(index_type):
    rng = np.random.default_rng(0)
    scales = np.logspace(0, 5, 8)
    dense = rng.standard_normal((100, 8)) * (rng.random((100, 8)) < 0.3) * scales
    y = dense @ (1 / scales)
    X = sparse.csr_array(dense)
    X.indices, X.indptr = X.indices.astype(index_type), X.indptr.astype(index_type)
    np.testing.assert_allclose(
        Ridge(1e-3).fit(X, y).coef_, ridge(dense, y, alpha=1e-3)[0], rtol=1e-9
    )


@every_solver
@pytest.mark.parametrize("shape", [(40, 3), (10, 100)])
def test_an_alpha_per_target(solver, shape):
    X, y = regression(*shape, targets=3)
    alphas = [5.0, 0.0, 5.0]
    expected = [ridge(X, y[:, k], alpha=alpha)[0] for k, alpha in enumerate(alphas)]
    assert_close(Ridge(alphas, solver=solver).fit(X, y).coef_, np.array(expected), 1e-11)


@pytest.mark.parametrize("model", [LinearRegression, Ridge])
@pytest.mark.parametrize("rows", [1, 7, 2000])
def test_streams_and_moments_give_the_fit(model, rows):
    X, y = regression(50 * rows // min(rows, 7) // 4, 4, targets=2, noise=2)
    weights = np.random.default_rng(0).random(len(X))
    whole = model().fit(X, y, weights)
    assert_close(streamed(model(), X, y, weights, rows=rows).coef_, whole.coef_, 1e-13)
    from_moments = model().fit_moments(Moments.from_data(X, y, weights))
    np.testing.assert_array_equal(from_moments.coef_, whole.coef_)


def test_what_needs_the_rows_says_so():
    X, y = regression(10, 100)
    with pytest.raises(ValueError, match="solver='qr' needs the rows"):
        LinearRegression(solver="qr").partial_fit(X, y)
    with pytest.raises(ValueError, match="kept no moments"):
        LinearRegression().fit(X, y).partial_fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        LinearRegression(solver="lu"),
        LinearRegression(collinear=None),
        LinearRegression(positive="yes"),
        LinearRegression(fit_intercept=None),
        LinearRegression(n_jobs=0),
        Ridge(alpha=-1),
        Ridge(alpha=np.nan),
        Ridge(alpha=[1, 2]),
        Ridge(alpha="1"),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(model):
    name = repr(model).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=f"^{name} must"):
        model.fit(*regression())
