import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model, tree

import lineal
from lineal import LinearRegression, Ridge, fit_groups
from tests.helpers import assert_close, regression
from tests.reference.least_squares import digits, exact_least_squares, ridge
from tests.reference.published import IRIS_FITS, NIST_CEILINGS, nist_problem, reference_path


def grouped(n=400, p=3, count=11, **options):
    X, y = regression(n, p, **options)
    return X, y, np.random.default_rng(1).integers(count, size=n) * 7 - 20


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "p", "count"), [(400, 1, 11), (900, 8, 19), (900, 21, 9), (9000, 9, 3)]
)
def test_each_group_agrees_with_statsmodels(n, p, count, weighted, fit_intercept):
    X, y, groups = grouped(n, p, count, noise=3)
    w = np.random.default_rng(2).choice([0, 0.3, 1, 7.1], n) if weighted else np.ones(n)
    model = LinearRegression(fit_intercept=fit_intercept)
    fits = fit_groups(model, X, y, groups, w if weighted else None)
    assert fits.keys.tolist() == sorted(set(groups))
    assert (fits.status == "ok").all()
    for g, key in enumerate(fits.keys):
        rows = (groups == key) & (w > 0)
        design = sm.add_constant(X[rows]) if fit_intercept else X[rows]
        expected = sm.WLS(y[rows], design, w[rows]).fit()
        part = slice(1 - fit_intercept, None)
        assert_close(np.r_[fits.intercept[g], fits.coef[g]][part], expected.params, 1e-12)
        assert_close(np.r_[fits.intercept_stderr[g], fits.stderr[g]][part], expected.bse, 1e-12)
        assert_close(fits.r2[g], expected.rsquared, 1e-12)
        assert fits.n_rows[g] == rows.sum()


@pytest.mark.parametrize(("n", "count"), [(60, 20), (30000, 2)])
def test_ridge_with_many_targets(n, count):
    X, y, groups = grouped(n, 4, count, targets=9)
    fits = fit_groups(Ridge(2.5), X, y, groups)
    assert np.isnan(fits.stderr).all()
    for g, key in enumerate(fits.keys):
        rows = groups == key
        coef, intercept = ridge(X[rows], y[rows], alpha=2.5)
        assert_close(fits.coef[g], coef, 1e-12)
        assert_close(fits.intercept[g], intercept, 1e-12)
        predicted = X[rows] @ coef.T + intercept
        assert_close(fits.predict(X, groups)[rows], predicted, 1e-12)
        if rows.sum() > 1:
            unexplained = np.mean((y[rows] - predicted) ** 2, axis=0) / y[rows].var(axis=0)
            assert_close(fits.r2[g], 1 - unexplained, 1e-11)


def test_iris():
    table = pd.read_csv(reference_path("iris.csv")).sample(frac=1, random_state=0)
    X = table[["sepal_length", "sepal_width", "petal_length"]]
    fits = fit_groups(LinearRegression(), X, table["petal_width"], table["species"])
    errors = table["petal_width"] - fits.predict(X, table["species"])
    for g, (species, intercept, slopes, error) in enumerate(IRIS_FITS):
        assert fits.keys[g] == species
        assert fits.coef[g].round(8).tolist() == slopes
        assert digits(fits.intercept[g], intercept) >= 13
        assert f"{np.linalg.norm(errors[table['species'] == species]) / 50:.12g}" == error


@pytest.mark.parametrize(("name", "ceiling"), NIST_CEILINGS.items())
def test_nist(name, ceiling):
    nist = nist_problem(name)
    model = LinearRegression(fit_intercept=nist.fit_intercept)
    fits = fit_groups(model, nist.X, nist.y, np.zeros(len(nist.y)))
    part = slice(1 - nist.fit_intercept, None)
    assert digits(np.r_[fits.intercept, fits.coef[0]][part], nist.coef) >= ceiling - 0.5
    stderr = np.r_[fits.intercept_stderr, fits.stderr[0]][part]
    assert digits(stderr, nist.stderr) >= (7 if name == "Filip" else 13)


def test_groups_that_cannot_be_fitted_are_flagged():
    X, y = regression(100)
    groups = np.repeat(
        ["constant", "fine", "ignored", "sum", "exact", "one"], [20, 35, 20, 20, 4, 1]
    )
    X[:20, 1] = 0.1
    X[75:95, 2] = X[75:95, 0] + X[75:95, 1]
    fits = fit_groups(LinearRegression(), X, y, groups, groups != "ignored")
    assert dict(zip(fits.keys, fits.status, strict=True)) == {
        "constant": "collinear",
        "exact": "ok",
        "fine": "ok",
        "ignored": "too_few_rows",
        "one": "too_few_rows",
        "sum": "collinear",
    }
    assert fits.n_rows.tolist() == [20, 4, 35, 0, 1, 20]
    assert (np.isnan(fits.coef).all(axis=1) == (fits.status != "ok")).all()
    assert np.isnan(fits.stderr[1]).all()
    assert_close(fits.coef[2], ridge(X[20:55], y[20:55])[0], 1e-13)
    assert (np.isnan(fits.predict(X, groups)) == ~np.isin(groups, ["fine", "exact"])).all()


def test_dropping_columns_gives_the_estimators_fit():
    X, y, groups = grouped()
    X[groups == 1, 1] = 3 * X[groups == 1, 0]
    model = LinearRegression(collinear="drop")
    fits = fit_groups(model, X, y, groups)
    g = fits.keys.tolist().index(1)
    assert fits.status[g] == "dropped_columns"
    model.fit(X[groups == 1], y[groups == 1])
    assert_close(fits.coef[g], model.coef_, 1e-13)
    np.testing.assert_allclose(fits.stderr[g], model.summary().stderr[1:], rtol=1e-12)


def test_float32_rounding_counts_as_collinear_but_whole_numbers_do_not():
    X, y, groups = grouped()
    X = X.astype(np.float32)
    X[:, 2] = X[:, 0] + X[:, 1]
    assert (fit_groups(LinearRegression(), X, y, groups).status == "collinear").all()
    whole = np.random.default_rng(0).integers(8_000_000, 8_000_004, (400, 2))
    fits = fit_groups(LinearRegression(), whole.astype(np.float32), whole @ [2, -1] + 7, groups)
    assert_close(fits.intercept, np.full(11, 7.0), 1e-12)


@pytest.mark.parametrize("n", [400, 40000])
def test_each_group_may_have_its_own_scale(n):
    X, y, groups = grouped(n, count=5)
    w = np.random.default_rng(0).uniform(1, 2, n)
    X[::3, 1] = 0
    plain = fit_groups(LinearRegression(), X, y, groups, w)
    codes = np.searchsorted(plain.keys, groups)
    sizes = np.array([1e200, 1e-200, 1, 1e-30, 1e20])
    scaled = fit_groups(LinearRegression(), X * sizes[codes, None], y, groups, w * sizes[4 - codes])
    assert_close(scaled.coef * sizes[:, None], plain.coef, 1e-12)
    assert_close(scaled.stderr * sizes[:, None], plain.stderr, 1e-11)
    scaled = fit_groups(LinearRegression(), X, y * sizes[codes], groups, w)
    assert_close(scaled.intercept_stderr / sizes, plain.intercept_stderr, 1e-11)


def test_ridge_on_a_column_of_tiny_scale():
    X, y = regression()
    X[:, 1] *= 1e-200
    X[:, 2] = 0
    fits = fit_groups(Ridge(), X, y, np.zeros(40))
    np.testing.assert_allclose(fits.coef[0], Ridge().fit(X, y).coef_, rtol=1e-12)


def test_large_offsets_cost_nothing():
    X, y = regression()
    X += [1e9, 1e12, -1e13]
    w = np.random.default_rng(0).uniform(0.1, 2, 40)
    fits = fit_groups(LinearRegression(), X, y, np.zeros(40), w)
    assert digits(np.r_[fits.intercept, fits.coef[0]], exact_least_squares(X, y, w)) >= 14.5


def chunked(X):
    return pa.table(
        {str(j): pa.chunked_array(np.split(x, [1100, 2300])) for j, x in enumerate(X.T)}
    )


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.int16,
        np.float32,
        pd.DataFrame,
        pl.DataFrame,
        chunked,
        sparse.csc_array,
    ],
)
def test_any_kind_of_features(convert):
    X, y, groups = grouped(4000, 9)
    X = X.round()
    expected = fit_groups(LinearRegression(), X, y, groups).coef
    assert np.array_equal(fit_groups(LinearRegression(), convert(X), y, groups).coef, expected)


@pytest.mark.parametrize("count", [5, 3000])
def test_a_large_column_major_array_gives_the_same_fits(count):
    X, y, groups = grouped(180_000, 12, count)
    weights = np.arange(len(y)) % 3
    expected = fit_groups(LinearRegression(), X, y, groups, weights).coef
    X = np.asfortranarray(X)
    assert np.array_equal(fit_groups(LinearRegression(), X, y, groups, weights).coef, expected)
    X[170_000, 11] = np.inf
    with pytest.raises(ValueError, match="infinity in row 170000, column 11"):
        fit_groups(LinearRegression(), X, y, groups)


def test_threads_do_not_change_the_result():
    X, y, groups = grouped(100_000, count=3000)
    groups[::3] = 0
    one, many = (fit_groups(LinearRegression(n_jobs=k), X, y, groups) for k in (1, 5))
    assert np.array_equal(one.coef, many.coef)
    assert np.array_equal(one.stderr, many.stderr)


@pytest.mark.once
class TestOtherEstimators:
    @pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame, sparse.coo_array])
    def test_the_loop_agrees_with_the_native_fits(self, convert):
        X, y, groups = grouped(targets=2)
        w = np.random.default_rng(0).choice([0, 1, 2.5], 400)
        native = fit_groups(Ridge(3), X, y, groups, w)
        looped = fit_groups(linear_model.Ridge(3, tol=1e-14), convert(X), y, groups, w)
        for name in ("coef", "intercept", "r2", "n_rows"):
            assert_close(getattr(looped, name), getattr(native, name), 1e-10)

    def test_a_constraint_is_kept(self):
        X, y, groups = grouped()
        X[:, 0] *= -1
        assert not fit_groups(LinearRegression(positive=True), X, y, groups).coef[:, 0].any()

    def test_one_failure_is_flagged_and_all_are_raised(self):
        X, y, groups = grouped()
        groups[0] = 99
        fits = fit_groups(linear_model.LassoCV(cv=2, alphas=2), X, y, groups)
        assert fits.status.tolist() == ["ok"] * 11 + ["failed"]
        with pytest.raises(ValueError, match="alpha"):
            fit_groups(linear_model.Lasso(-1), X, y, groups)

    def test_it_must_be_linear(self):
        with pytest.raises(TypeError, match="coef_"):
            fit_groups(tree.DecisionTreeRegressor(), *grouped())


@pytest.mark.once
class TestResult:
    def test_labels_of_two_columns(self):
        X, y, groups = grouped(count=2)
        labels = pd.DataFrame({"a": np.tile(["u", "v"], 200), "b": groups})
        fits = fit_groups(LinearRegression(), X, y, labels)
        assert fits.keys.tolist() == [["u", -20], ["u", -13], ["v", -20], ["v", -13]]
        assert fits.to_frame().loc[("v", -13), "x1"] == fits.coef[3, 1]
        predicted = fits.predict(X[:1], (["v"], [-20]))
        assert_close(predicted, X[:1] @ fits.coef[2] + fits.intercept[2], 1e-14)

    def test_tables_keep_features_that_are_named_like_their_columns(self):
        X, y, groups = grouped(count=30)
        X = pd.DataFrame(X, columns=["status", "r2", "<b>"])
        fits = fit_groups(LinearRegression(), X, y, groups)
        frame = fits.to_frame()
        assert frame.shape == (30, 11)
        assert (frame["status"] == "ok").all()
        assert np.array_equal(frame["r2"], fits.r2)
        assert np.array_equal(frame["r2_"], fits.coef[:, 1])
        assert json.loads(json.dumps(fits.to_dict()))["group"] == fits.keys.tolist()
        assert "30 fits, by group" in str(fits)
        assert "<b>" not in fits._repr_html_()

    def test_predict_refuses_unknown_groups_and_missing_values(self):
        X, y, groups = grouped()
        fits = fit_groups(LinearRegression(), X, y, groups)
        with pytest.raises(ValueError, match="no fit for the group 1000"):
            fits.predict(X[:1], [1000])
        with pytest.raises(ValueError, match="NaN"):
            fits.predict([[1, np.nan, 2]], [1])


@pytest.mark.parametrize("model", [LinearRegression(), lineal.GradientDescent()])
def test_bad_input_is_refused(model):
    X, y, groups = grouped()
    with pytest.raises(ValueError, match="400 rows but groups has 399"):
        fit_groups(model, X, y, groups[1:])
    with pytest.raises(ValueError, match="indexes of y and groups differ"):
        fit_groups(model, X, pd.Series(y), pd.Series(groups)[::-1])
    with pytest.raises(ValueError, match="no rows"):
        fit_groups(model, X[:0], y[:0], groups[:0])
    with pytest.raises(ValueError, match="row 0"):
        fit_groups(model, X, y, groups, -np.ones(400))
    X[301, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN .* row 301, column 'c'"):
        fit_groups(model, pd.DataFrame(X, columns=list("abc")), y, groups)
