import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import sparse
from sklearn.exceptions import NotFittedError
from statsmodels.stats.outliers_influence import variance_inflation_factor

from lineal import GradientDescent, LinearRegression, Ridge
from tests.helpers import assert_close, regression, streamed
from tests.reference.least_squares import digits
from tests.reference.published import NIST_CEILINGS, nist_problem, reference_path

IN_STATSMODELS = {
    "coef": "params",
    "stderr": "bse",
    "t_values": "tvalues",
    "p_values": "pvalues",
    "r2": "rsquared",
    "adj_r2": "rsquared_adj",
    "f_statistic": "fvalue",
    "f_p_value": "f_pvalue",
    "rss": "ssr",
    "df_model": "df_model",
    "df_resid": "df_resid",
    "log_likelihood": "llf",
    "aic": "aic",
    "bic": "bic",
    "condition_number": "condition_number",
}


def assert_same_report(found, expected, target=...):
    for name in (*IN_STATSMODELS, "sigma", "sigma_ml", "standardized_coef"):
        value = np.asarray(getattr(found, name))
        value = value[target] if value.ndim else value
        np.testing.assert_allclose(value, getattr(expected, name), rtol=1e-9, err_msg=name)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("weighted", [False, True])
def test_agrees_with_statsmodels(diabetes, weighted, fit_intercept):
    X, y, w = diabetes
    report = (
        LinearRegression(fit_intercept=fit_intercept).fit(X, y, w if weighted else None).summary()
    )
    design = sm.add_constant(X) if fit_intercept else X
    expected = sm.WLS(y, design, w if weighted else 1).fit()
    for ours, theirs in IN_STATSMODELS.items():
        found = getattr(report, ours)
        np.testing.assert_allclose(found, getattr(expected, theirs), rtol=1e-9, err_msg=ours)
    np.testing.assert_allclose(report.conf_int(0.9), expected.conf_int(0.1), rtol=1e-9)
    np.testing.assert_allclose(report.cov, expected.cov_params(), rtol=1e-9)
    assert_close(report.sigma, np.sqrt(expected.scale), 1e-12)
    assert_close(report.sigma_ml, np.sqrt(expected.ssr / len(y)), 1e-12)
    assert report.names == ["Intercept"] * fit_intercept + list(X)
    assert report.r2_kind == ("centred" if fit_intercept else "uncentred")
    assert ("R² (uncentred)" in str(report)) != fit_intercept


def test_inflation_and_standardised_coefficients(diabetes):
    X, y, _ = diabetes
    report = LinearRegression().fit(X, y).summary()
    design = sm.add_constant(X).to_numpy()
    inflation = [np.nan] + [variance_inflation_factor(design, j) for j in range(1, 11)]
    np.testing.assert_allclose(report.vif, inflation, rtol=1e-9)
    scaled = sm.OLS((y - y.mean()) / y.std(), sm.add_constant((X - X.mean()) / X.std())).fit()
    assert_close(report.standardized_coef, scaled.params, 1e-12)


@pytest.mark.parametrize("name", NIST_CEILINGS)
def test_nist(name):
    nist = nist_problem(name)
    report = LinearRegression(fit_intercept=nist.fit_intercept).fit(nist.X, nist.y).summary()
    least = 7 if name == "Filip" else 13
    assert digits(report.stderr, nist.stderr) >= least
    assert digits(report.sigma, nist.sigma) >= least
    assert digits(report.r2, nist.r2) >= least


def test_prostate():
    table = pd.read_csv(reference_path("prostate.csv"))
    X, y, train = table.drop(columns=["lpsa", "train"]), table["lpsa"], table["train"] == 1
    X = (X - X.mean()) / X.std()
    model = LinearRegression().fit(X[train], y[train])
    report = model.summary()
    assert report.coef.round(2).tolist() == [
        2.46,
        0.68,
        0.26,
        -0.14,
        0.21,
        0.31,
        -0.29,
        -0.02,
        0.27,
    ]
    assert report.stderr.round(2).tolist() == [0.09, 0.13, 0.1, 0.1, 0.1, 0.12, 0.15, 0.15, 0.15]
    printed = [27.6, 5.37, 2.75, -1.4, 2.06, 2.47, -1.87, -0.15, 1.74]
    assert report.t_values.round(2).tolist() == printed
    assert round(report.rss, 2) == 29.43
    assert round(np.mean((y - model.predict(X))[~train] ** 2), 3) == 0.521
    test = report.test("age = lcp = gleason = pgg45 = 0")
    assert (round(test.f_statistic, 2), round(test.p_value, 2)) == (1.67, 0.17)


def test_many_ill_conditioned_columns_keep_their_digits():
    # Whole numbers make the near copy exact, so the two fits differ by an exact change of basis.
    rng = np.random.default_rng(0)
    X, y = rng.integers(-99, 99, (200, 30)).astype(float), rng.standard_normal(200)
    plain = LinearRegression().fit(X, y).summary()
    X[:, -1] = X[:, 0] + X[:, -1] * 2.0**-16
    hard = LinearRegression().fit(X, y).summary()
    assert digits(hard.stderr[2:-1], plain.stderr[2:-1]) >= 13
    assert digits(hard.stderr[-1] * 2.0**-16, plain.stderr[-1]) >= 13


@pytest.mark.parametrize(("x_size", "y_size"), [(1e200, 1), (1e-200, 1), (1, 1e200), (1, 1e-200)])
@pytest.mark.parametrize("cov_type", ["classical", "HC3"])
def test_scale_changes_no_test(x_size, y_size, cov_type):
    X, y = regression()
    plain, scaled = (
        LinearRegression().fit(*rows).summary(*rows, cov_type=cov_type)
        for rows in [(X, y), (X * x_size, y * y_size)]
    )
    for name in ("t_values", "r2", "f_statistic", "vif", "standardized_coef"):
        np.testing.assert_allclose(getattr(scaled, name), getattr(plain, name), rtol=1e-12)
    assert_close(scaled.test("x0 = x1").f_statistic, plain.test("x0 = x1").f_statistic, 1e-12)
    assert np.isfinite(scaled.aic)
    assert str(scaled)


def test_many_targets_and_streams():
    X, y = regression(targets=3, noise=2)
    report = streamed(LinearRegression(), X, y, rows=7).summary()
    for k in range(3):
        assert_same_report(report, LinearRegression().fit(X, y[:, k]).summary(), k)
    assert report.conf_int().shape == (3, 4, 2)
    assert report.to_frame().loc[("y2", "x1"), "stderr"] == report.stderr[2, 2]
    assert str(report).count("LinearRegression of y") == 3


def test_zero_weights_do_not_count_and_frequencies_repeat():
    X, y = regression(noise=2)
    w = np.arange(40) % 4
    model = LinearRegression().fit(X, y, w)
    assert_same_report(
        model.summary(), LinearRegression().fit(X[w > 0], y[w > 0], w[w > 0]).summary()
    )
    repeated = LinearRegression().fit(X.repeat(w, axis=0), y.repeat(w))
    assert_same_report(model.summary(weights="frequency"), repeated.summary())


class TestCollinear:
    def rows(self):
        X, y = regression(noise=2)
        flag = X[:, 0] > 0
        return np.column_stack([flag, X[:, 1], ~flag]), y

    def test_what_cannot_be_estimated_is_not_tested(self):
        X, y = self.rows()
        report = LinearRegression().fit(X, y).summary()
        reduced = LinearRegression().fit(X[:, :2], y).summary()
        assert np.isnan(report.p_values).tolist() == [True, True, False, True]
        assert "undetermined: Intercept, x0, x2" in report.notes[0]
        for name in ("f_statistic", "df_resid", "aic"):
            assert_close(getattr(report, name), getattr(reduced, name), 1e-12)
        assert_close(report.stderr[2], reduced.stderr[2], 1e-12)
        assert_close(report.test("x0 = x2").p_value, reduced.p_values[1], 1e-10)
        with pytest.raises(ValueError, match="cannot be tested"):
            report.test("x0 = 0")

    def test_dropping_gives_the_smaller_model(self):
        X, y = self.rows()
        report = LinearRegression(collinear="drop").fit(X, y).summary(X, y, cov_type="HC2")
        reduced = LinearRegression().fit(X[:, :2], y).summary(X[:, :2], y, cov_type="HC2")
        np.testing.assert_allclose(report.p_values, [*reduced.p_values, np.nan], rtol=1e-10)
        assert_close(report.test("x0 = 0").p_value, reduced.p_values[1], 1e-10)
        with pytest.raises(ValueError, match="cannot be tested"):
            report.test("x2 = 0")

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_other_columns_and_the_intercept_are_still_tested(self, dtype):
        X, y = regression(500)
        X = (X + 10).astype(dtype)
        X = np.column_stack([X, X[:, 0] + X[:, 1], np.zeros(500, dtype)])
        stderr = LinearRegression().fit(X, y).summary().stderr
        assert np.isnan(stderr).tolist() == [False, True, True, False, True, True]


@pytest.mark.parametrize("cov_type", ["classical", "HC1", "HAC"])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("case", ["one row", "saturated", "zeros", "constant y", "perfect"])
def test_degenerate_fits_print(case, fit_intercept, cov_type):
    X, y = regression()
    X, y = {
        "one row": (X[:1], y[:1]),
        "saturated": (X[:3], y[:3]),
        "zeros": (0 * X, y),
        "constant y": (X, 0 * y),
        "perfect": (X, X[:, 0]),
    }[case]
    report = (
        LinearRegression(fit_intercept=fit_intercept).fit(X, y).summary(X, y, cov_type=cov_type)
    )
    assert ("nothing is tested" in " ".join(report.notes)) == (len(y) < 4)
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["n_rows"] == len(y)
    assert f"{len(y)}" in str(report)


@pytest.mark.once
class TestOtherModels:
    @pytest.mark.parametrize("model", [Ridge(9), LinearRegression(positive=True)])
    def test_a_penalty_or_a_bound_gives_only_the_fit(self, model):
        X, y = regression()
        report = model.fit(X, y).summary()
        assert_close(report.r2, model.score(X, y), 1e-13)
        assert_close(report.standardized_coef[1:], model.coef_ * X.std(axis=0) / y.std(), 1e-13)
        assert not hasattr(report, "p_values")
        with pytest.raises(ValueError, match="no HC3 errors"):
            model.summary(X, y, cov_type="HC3")

    def test_a_wide_fit_is_measured_on_its_rows(self):
        X, y = regression(20, 100)
        model = Ridge(50).fit(X, y)
        assert model.summary().n_rows is None
        report = model.summary(X, y)
        assert_close(report.r2, model.score(X, y), 1e-13)
        assert_close(report.standardized_coef[1:], model.coef_ * X.std(axis=0) / y.std(), 1e-13)

    def test_descent_is_tested_only_once_it_has_converged(self):
        X, y = regression()
        expected = LinearRegression().fit(X, y).summary().stderr
        assert_close(GradientDescent().fit(X, y).summary().stderr, expected, 1e-12)
        assert not hasattr(GradientDescent(tol=0.3).fit(X, y).summary(), "stderr")

    def test_a_compact_model_needs_its_rows(self):
        X, y = regression()
        model = LinearRegression().fit(X, y)
        with pytest.raises(ValueError, match="kept no moments"):
            model.compact().summary()
        assert_same_report(model.compact().summary(sparse.csr_array(X), y), model.summary())

    def test_an_unfitted_model_is_refused(self):
        with pytest.raises(NotFittedError):
            LinearRegression().summary()


@pytest.mark.once
def test_names_stay_text():
    X, y = regression()
    X = pd.DataFrame(X, columns=["<script>a</script>", "b & c", "two\nlines"])
    report = LinearRegression().fit(X, pd.Series(y, name="<i>")).summary()
    html = report._repr_html_()
    assert "<script>" not in html
    assert "<i>" not in html
    assert "<th>&lt;script&gt;a&lt;/script&gt;</th>" in html
    assert "two\\nlines" in str(report)
    assert report.to_frame().index.tolist() == ["Intercept", *X]
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
