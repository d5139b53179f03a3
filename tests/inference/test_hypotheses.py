import numpy as np
import pytest
import statsmodels.api as sm

from lineal import LinearRegression
from lineal.inference.constraints import read_constraints
from tests.helpers import assert_close, regression

pytestmark = pytest.mark.once

NAMES = ["Intercept", "a", "a b", "C(g)[T.x-1]", "2020"]


@pytest.mark.parametrize("cov_type", ["classical", "HC3"])
@pytest.mark.parametrize(
    "text", ["s1 = s2", "age = 0, 2 * bmi - bp = 3", "Intercept + 50 * age = 1"]
)
def test_agrees_with_statsmodels(diabetes, text, cov_type):
    X, y, w = diabetes
    test = LinearRegression().fit(X, y, w).summary(X, y, w, cov_type=cov_type).test(text)
    fit = sm.WLS(y, sm.add_constant(X), w).fit(cov_type=cov_type.replace("classical", "nonrobust"))
    text = text.replace("Intercept", "const")
    expected = fit.f_test(text)
    assert_close(test.f_statistic, expected.fvalue, 1e-9)
    assert_close(test.p_value, expected.pvalue, 1e-9)
    assert_close(test.stderr, np.ravel(fit.t_test(text).sd), 1e-9)
    assert f"F({expected.df_num:.0f}, 431)" in str(test)


def test_each_target_is_tested():
    X, y = regression(targets=2, noise=3)
    R, r = [[0, 1, 0, 0], [0, 0, 1, -1]], [1, -1]
    test = LinearRegression().fit(X, y).summary().test(R, r)
    expected = [sm.OLS(column, sm.add_constant(X)).fit().f_test((R, r)).pvalue for column in y.T]
    assert_close(test.p_value, expected, 1e-10)
    assert test.to_dict()["df_num"] == 2


@pytest.mark.parametrize(
    ("text", "R", "r"),
    [
        ("a", [[0, 1, 0, 0, 0]], [0]),
        ("a b == a", [[0, -1, 1, 0, 0]], [0]),
        ("C(g)[T.x-1] - 1 = 2e1 * `2020`", [[0, 0, 0, 1, -20]], [1]),
        ("-(a - Intercept) / 2 = .5", [[0.5, -0.5, 0, 0, 0]], [0.5]),
        ("a = a b = 2020", [[0, 1, 0, 0, 0], [0, 0, 1, 0, 0]], [2020, 2020]),
        (["a*3 = 1", "Intercept"], [[0, 3, 0, 0, 0], [1, 0, 0, 0, 0]], [1, 0]),
    ],
)
def test_reading_text(text, R, r):
    assert [part.tolist() for part in read_constraints(text, None, NAMES)] == [R, r]


@pytest.mark.parametrize(
    ("R", "r", "message"),
    [
        ("intercept = 0", None, "did you mean 'Intercept'"),
        ("ab = 0", None, "no coefficient named 'ab'"),
        ("a * a = 1", None, "not linear"),
        ("1 / a", None, "not linear"),
        ("a / 0", None, "divides by zero"),
        ("(a", None, "not closed"),
        ("2 a", None, "operator is missing"),
        ("a =", None, "is missing"),
        ("", None, "is missing"),
        ("(" * 5000, None, "too many nested"),
        ("a = a", None, "empty"),
        ("a = 1, a = 2", None, "contradicts"),
        ("a", 1, "r must be None"),
        ([1, 0], None, "column per coefficient"),
        ([1, 0, 0, 0, 0], [1, 2], "value per row"),
        ([np.nan, 0, 0, 0, 0], None, "NaN"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_hypotheses_are_refused(R, r, message):
    with pytest.raises(ValueError, match=message):
        read_constraints(R, r, NAMES)
