import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import lineal
from lineal import LinearRegression, Ridge, anova
from tests.helpers import assert_close, regression

pytestmark = pytest.mark.once


def test_nested_fits_agree_with_statsmodels(diabetes):
    X, y, w = diabetes
    parts = [X.iloc[:, :width] for width in (4, 5, 10)]
    fits = [LinearRegression().fit(part, y, w) for part in parts]
    theirs = [sm.WLS(y, sm.add_constant(part), w).fit() for part in parts]
    pair = anova(fits[0], fits[2])
    f, p, df = theirs[2].compare_f_test(theirs[0])
    np.testing.assert_allclose([pair.f_statistic, pair.p_value, *pair.df], [f, p, df], rtol=1e-9)
    table, expected = anova(*fits).to_frame(), sm.stats.anova_lm(*theirs)
    np.testing.assert_allclose(
        table[["df", "sum_sq", "f_statistic"]][:2],
        expected[["df_diff", "ss_diff", "F"]][1:],
        rtol=1e-9,
    )


def test_many_targets():
    X, y = regression(targets=2)
    result = anova(LinearRegression().fit(X[:, 1:], y), LinearRegression().fit(X, y))
    assert_close(
        result.f_statistic, LinearRegression().fit(X, y).summary().t_values[:, 1] ** 2, 1e-11
    )
    assert result.to_frame().loc[("y1", "Residual"), "df"] == 36


@pytest.mark.parametrize("robust", [None, "hc3"])
def test_terms_agree_with_statsmodels(robust):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.choice(list("abcd"), 90), "h": rng.choice(list("uv"), 90)})
    table["x"], table["y"] = rng.standard_normal((2, 90))
    formula = "y ~ C(g) * C(h) + x"
    options = {"cov_type": "HC3"} if robust else {}
    found = anova(lineal.fit_formula(formula, table), **options).to_frame()
    expected = sm.stats.anova_lm(smf.ols(formula, table).fit(), typ=2, robust=robust)
    expected = expected.loc[found.index]
    np.testing.assert_allclose(
        found[["df", "f_statistic", "p_value"]], expected[["df", "F", "PR(>F)"]], rtol=1e-9
    )
    if not robust:
        np.testing.assert_allclose(found["sum_sq"], expected["sum_sq"], rtol=1e-9)


def test_a_term_that_others_explain_has_no_test():
    X, y = regression()
    table = pd.DataFrame({"a": X[:, 0], "b": 2 * X[:, 0], "c": X[:, 1], "y": y})
    result = anova(lineal.fit_formula("y ~ a + b + c", table, LinearRegression()))
    assert result.df.tolist() == [0, 0, 1]
    assert np.isnan(result.p_value).tolist() == [True, True, False]


def test_fits_that_are_not_nested_are_refused():
    X, y = regression()
    full, small = LinearRegression().fit(X, y), LinearRegression().fit(X[:, 2:], y)
    for fits, message in [
        ((full, small), "more parameters"),
        ((small, LinearRegression().fit(X[1:], y[1:])), "share their rows"),
        ((small, LinearRegression().fit(X, y + 1)), "share their target"),
        ((small, LinearRegression().fit(X[:, :2], y)), "not nested"),
        ((small, Ridge().fit(X, y)), "no penalty"),
    ]:
        with pytest.raises(ValueError, match=message):
            anova(*fits)
    with pytest.raises(TypeError, match="two or more"):
        anova(full)
