import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import linear_model
from statsmodels.regression.rolling import RollingOLS

import lineal
from lineal import LinearRegression, Ridge, fit_rolling
from tests.helpers import assert_close, regression
from tests.reference.least_squares import digits, exact_least_squares, ridge


def test_agrees_with_statsmodels():
    X, y = regression(300, noise=2)
    fits = fit_rolling(LinearRegression(), X, y, 50)
    expected = RollingOLS(y, sm.add_constant(X), window=50).fit()
    np.testing.assert_allclose(np.c_[fits.intercept, fits.coef], expected.params, rtol=1e-9)
    np.testing.assert_allclose(np.c_[fits.intercept_stderr, fits.stderr], expected.bse, rtol=1e-9)
    np.testing.assert_allclose(fits.r2, expected.rsquared, rtol=1e-9)
    assert fits.status.tolist() == ["too_few_rows"] * 49 + ["ok"] * 251
    assert fits.to_frame()["forecast"].notna().sum() == 250


@settings(max_examples=40)
@given(
    window=st.none() | st.integers(1, 40),
    n_series=st.integers(1, 3),
    lost=st.sampled_from([0, 0.2, 0.9]),
    weighted=st.booleans(),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 99),
)
def test_each_window_is_the_fit_of_its_rows(window, n_series, lost, weighted, fit_intercept, seed):
    n = 90
    rng = np.random.default_rng(seed)
    X, y = regression(n, targets=2, seed=seed)
    X[rng.random(n) < 0.7, 2] = 0
    X[rng.random(n) < lost, 1] = np.nan
    w = rng.choice([0, 0.5, 3], n) if weighted else np.ones(n)
    series = rng.integers(n_series, size=n)
    model = Ridge(0.5, fit_intercept=fit_intercept)
    fits = fit_rolling(model, X, y, window, series, 1, "drop", w if weighted else None)
    forecasts = np.full((n, 2), np.nan)
    for i in range(n):
        rows = np.flatnonzero(series[: i + 1] == series[i])[-(window or n) :]
        rows = rows[(w[rows] > 0) & ~np.isnan(X[rows, 1])]
        assert fits.n_rows[i] == len(rows)
        assert fits.status[i] == ("ok" if len(rows) else "too_few_rows")
        if len(rows):
            coef, intercept = ridge(X[rows], y[rows], w[rows], 0.5, fit_intercept)
            assert_close(np.c_[fits.intercept[i], fits.coef[i]], np.c_[intercept, coef], 1e-11)
            following = i + 1 + np.flatnonzero(series[i + 1 :] == series[i])[:1]
            forecasts[following] = X[following] @ coef.T + intercept
    np.testing.assert_allclose(fits.forecast, forecasts, atol=1e-10)


@settings(max_examples=25)
@given(
    p=st.sampled_from([14, 27]),
    window=st.none() | st.integers(50, 90),
    min_rows=st.sampled_from([None, 45]),
    alpha=st.sampled_from([0, 0.5]),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 99),
)
def test_windows_of_many_features(p, window, min_rows, alpha, fit_intercept, seed):
    n = 330
    rng = np.random.default_rng(seed)
    X, y = regression(n, p, targets=2, noise=1, seed=seed)
    X[rng.integers(n), 3] = 1e3
    y[rng.integers(n), 0] = 1e6
    X[rng.random(n) < 0.05, 1] = np.nan
    w = rng.choice([0, 0.5, 3], n, p=[0.05, 0.5, 0.45])
    series = rng.random(n) < 0.4
    model = (Ridge(alpha) if alpha else LinearRegression()).set_params(fit_intercept=fit_intercept)
    fits = fit_rolling(model, X, y, window, series, min_rows, "drop", w)
    least = max(min_rows or 1, 1 if alpha else p + fit_intercept)
    for i in range(n):
        spanned = np.flatnonzero(series[: i + 1] == series[i])[-(window or n) :]
        rows = spanned[(w[spanned] > 0) & ~np.isnan(X[spanned, 1])]
        fitted = len(rows) >= least and (min_rows or len(spanned) >= (window or 0))
        assert fits.n_rows[i] == len(rows)
        assert fits.status[i] == ("ok" if fitted else "too_few_rows")
        if not fitted or len(rows) < p + 9:
            continue
        coef, intercept = ridge(X[rows], y[rows], w[rows], alpha, fit_intercept)
        assert_close(np.c_[fits.intercept[i], fits.coef[i]], np.c_[intercept, coef], 1e-10)
        rss = w[rows] @ (y[rows] - X[rows] @ coef.T - intercept) ** 2
        level = np.average(y[rows], axis=0, weights=w[rows]) * fit_intercept
        assert_close(fits.r2[i], 1 - rss / (w[rows] @ (y[rows] - level) ** 2), 1e-10)
        if not alpha:
            A = np.c_[np.ones((len(rows), int(fit_intercept))), X[rows]] * np.sqrt(w[rows, None])
            variances = np.outer(rss / (len(rows) - A.shape[1]), (np.linalg.pinv(A) ** 2).sum(1))
            errors = np.c_[fits.intercept_stderr[i], fits.stderr[i]][:, -A.shape[1] :]
            np.testing.assert_allclose(errors, np.sqrt(variances), rtol=1e-9)


@pytest.mark.parametrize(("p", "window"), [(2, 7), (2, 1500), (2, 33_000), (2, None), (19, 700)])
def test_long_series_on_any_number_of_threads(p, window):
    n = 140_000 // p
    X, y = regression(n, p, noise=1)
    fits, other = (fit_rolling(LinearRegression(n_jobs=k), X, y, window) for k in (1, 3))
    assert np.array_equal(fits.coef, other.coef, equal_nan=True)
    assert np.array_equal(fits.n_rows, np.minimum(np.arange(1, n + 1), window or n))
    for end in np.linspace(window or 50, n, 25, dtype=int):
        rows = slice(end - (window or end), end)
        assert_close(fits.coef[end - 1], ridge(X[rows], y[rows])[0], 1e-11)


@pytest.mark.parametrize("outlier", [1e15, 1e300])
@pytest.mark.parametrize(
    ("p", "window", "row"), [(3, 20, 40), (3, 20, 47), (19, 70, 93), (22, 90, 131)]
)
def test_an_outlier_leaves_no_trace(outlier, p, window, row):
    X, y = regression(6 * window, p)
    clean = fit_rolling(LinearRegression(), X, y, window)
    X[row, 1] = y[row] = outlier
    fits = fit_rolling(LinearRegression(), X, y, window)
    for rows in (slice(window - 1, row), slice(row + window, None)):
        np.testing.assert_allclose(fits.coef[rows], clean.coef[rows], rtol=1e-15)
        np.testing.assert_allclose(fits.stderr[rows], clean.stderr[rows], rtol=1e-14)


def test_timestamps_keep_every_digit():
    X, y = regression(60, 2)
    X[:, 0] = 1.7e12 + np.arange(60)
    fits = fit_rolling(LinearRegression(), X, y, 8)
    for end in (8, 13, 60):
        expected = exact_least_squares(X[end - 8 : end], y[end - 8 : end])
        assert digits(np.r_[fits.intercept[end - 1], fits.coef[end - 1]], expected) >= 14.5


def test_weights_that_grow_across_the_range_of_float64():
    X, y = regression(990)
    w = 2.0 ** np.arange(-989.0, 1)
    fits = fit_rolling(LinearRegression(), X, y, 12, sample_weight=w)
    for end in range(12, 990, 7):
        expected = ridge(X[end - 12 : end], y[end - 12 : end], w[-12:])[0]
        assert_close(fits.coef[end - 1], expected, 1e-12)


def test_a_column_that_is_constant_for_a_while():
    X, y = regression(60)
    X[20:40, 0] = 0.3
    status = fit_rolling(LinearRegression(), X, y, 10).status
    assert np.flatnonzero(status == "collinear").tolist() == list(range(29, 40))


def test_stacked_series_never_mix():
    X, y = regression(60)
    y[30:] *= -1
    fits = fit_rolling(LinearRegression(), X, y, 10, groups=["b"] * 30 + ["a"] * 30)
    alone = fit_rolling(LinearRegression(), X[30:], y[30:], 10)
    np.testing.assert_allclose(fits.coef[30:], alone.coef, rtol=1e-15)
    np.testing.assert_allclose(fits.forecast[30:], alone.forecast, rtol=1e-14)


@pytest.mark.parametrize(
    ("window", "min_rows", "first"),
    [(10, None, 9), (10, 6, 5), (10, 1, 3), (None, None, 3), (99, None, 40)],
)
def test_where_fits_start(window, min_rows, first):
    fits = fit_rolling(LinearRegression(), *regression(), window, min_rows=min_rows)
    assert fits.status.tolist() == ["too_few_rows"] * first + ["ok"] * (40 - first)


@pytest.mark.once
@pytest.mark.parametrize("min_rows", [None, 5])
def test_the_loop_agrees_with_the_native_fits(min_rows):
    X, y = regression(60)
    y[[17, 30]] = np.nan
    w = np.ones(60)
    w[40] = np.nan
    arguments = (X, y, 8, np.arange(60) % 2, min_rows, "drop", w)
    native, looped = fit_rolling(Ridge(), *arguments), fit_rolling(linear_model.Ridge(), *arguments)
    for name in ("coef", "intercept", "r2", "n_rows", "status_codes", "forecast"):
        np.testing.assert_allclose(getattr(looped, name), getattr(native, name), rtol=1e-10)


@pytest.mark.parametrize("model", [LinearRegression(), linear_model.Ridge()])
def test_bad_input_is_refused(model):
    X, y = regression()
    with pytest.raises(ValueError, match="window must be a whole number"):
        fit_rolling(model, X, y, 0)
    with pytest.raises(ValueError, match="min_rows"):
        fit_rolling(model, X, y, 5, min_rows=6)
    y[7] = np.nan
    with pytest.raises(ValueError, match=r"y contains NaN .* row 7"):
        fit_rolling(model, X, y, 10)
    X[9, 1] = np.inf
    with pytest.raises(ValueError, match="X contains infinity in row 9"):
        fit_rolling(model, X, y, 10, missing="drop")


@pytest.mark.parametrize("kind", ["dates", "levels"])
def test_the_frame_keeps_a_pandas_index(kind, tmp_path):
    X, y = regression(60)
    index = pd.date_range("2020-01-01", periods=60, tz="Europe/Paris", name="day")
    if kind == "levels":
        index = pd.MultiIndex.from_product([["a", "b"], index[:30]], names=["asset", "day"])
    fits = fit_rolling(LinearRegression(), pd.DataFrame(X, index), pd.Series(y, index), 10)
    plain = fit_rolling(LinearRegression(), X, y, 10).to_frame()
    pd.testing.assert_frame_equal(fits.to_frame(), plain.set_axis(index))
    assert "2020-01-01" in str(fits)
    assert "2020-01-01" in json.dumps(fits.to_dict())
    lineal.save(fits, tmp_path / "fits.npz")
    pd.testing.assert_frame_equal(lineal.load(tmp_path / "fits.npz").to_frame(), plain)


@pytest.mark.parametrize("p", [19, 31])
@pytest.mark.parametrize("closeness", [1, 0.1, 1e-5])
@pytest.mark.parametrize("noise", [0, 1])
def test_many_features_keep_every_digit_on_both_sides_of_the_gate(p, closeness, noise):
    rng = np.random.default_rng(p)
    X = rng.standard_normal((3 * p + 9, p))
    X[:, 1:] = X[:, :1] + closeness * X[:, 1:]
    y = X @ rng.uniform(1, 2, p) + noise * rng.standard_normal(len(X))
    X += 100
    weights = rng.uniform(0.5, 2, len(X))
    fits = fit_rolling(LinearRegression(), X, y, 3 * p, sample_weight=weights)
    rows = slice(-3 * p, None)
    alone = LinearRegression().fit(X[rows], y[rows], weights[rows])
    exact = exact_least_squares(X[rows], y[rows], weights[rows])
    assert digits(np.r_[fits.intercept[-1], fits.coef[-1]], exact) > 14.5
    if noise:
        errors = np.r_[fits.intercept_stderr[-1], fits.stderr[-1]]
        np.testing.assert_allclose(errors, alone.summary().stderr, rtol=1e-12 / closeness)
    else:
        assert fits.stderr[-1].max() < 1e-13 / closeness


def test_a_window_does_not_depend_on_how_hard_its_neighbours_are():
    X, y = regression(400, 21, noise=1)
    hard = X.copy()
    hard[::3, 5] = hard[::3, 4]
    series = (np.arange(400) % 3 == 0).astype(int)
    easy, mixed = (fit_rolling(LinearRegression(), A, y, 60, series) for A in (X, hard))
    assert set(mixed.status[series == 1]) == {"too_few_rows", "collinear"}
    for name in ("coef", "stderr", "intercept", "r2"):
        np.testing.assert_array_equal(*(getattr(f, name)[series == 0] for f in (easy, mixed)))
