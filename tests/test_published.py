"""Published answers, to the digits that were published."""

import numpy as np
import pandas as pd
import pytest

import lineal
from tests.helpers import parameters, streamed
from tests.reference.least_squares import digits
from tests.reference.published import IRIS_FITS, NIST_CEILINGS, nist_problem, reference_path


@pytest.mark.parametrize(("name", "ceiling"), NIST_CEILINGS.items())
class TestNist:
    def test_one_fit(self, name, ceiling):
        nist = nist_problem(name)
        model = lineal.LinearRegression(fit_intercept=nist.fit_intercept).fit(nist.X, nist.y)
        assert digits(parameters(model), nist.coef) >= ceiling - 0.5

    # A few of Filip's rows, taken alone, really are on the edge of collinear.
    @pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")
    def test_seven_rows_at_a_time(self, name, ceiling):
        nist = nist_problem(name)
        model = lineal.LinearRegression(fit_intercept=nist.fit_intercept)
        streamed(model, nist.X, nist.y, rows=7)
        assert digits(parameters(model), nist.coef) >= ceiling - 0.5

    def test_rows_repeated(self, name, ceiling):
        nist = nist_problem(name)
        model = lineal.LinearRegression(fit_intercept=nist.fit_intercept)
        model.fit(np.tile(nist.X, (5000, 1)), np.tile(nist.y, 5000))
        assert round(digits(parameters(model), nist.coef), 1) >= min(10, ceiling)


def test_boston():
    table = pd.read_csv(reference_path("boston.csv"))
    table = (table - table.mean()) / table.std(ddof=0)
    model = lineal.LinearRegression().fit(table.drop(columns="MEDV"), table["MEDV"])
    printed = """
        -1.00175225e-01  1.17651199e-01  1.55601811e-02  7.42493038e-02 -2.24215267e-01
         2.90665875e-01  2.29871616e-03 -3.37880295e-01  2.89375620e-01 -2.25935517e-01
        -2.24439849e-01  9.32345842e-02 -4.07996856e-01"""
    assert [f"{value:.8e}" for value in model.coef_] == printed.split()
    assert abs(model.intercept_) < 1e-14


@pytest.mark.parametrize(("species", "intercept", "slopes", "error"), IRIS_FITS)
def test_iris(species, intercept, slopes, error):
    table = pd.read_csv(reference_path("iris.csv")).query(f"species == '{species}'")
    X = table[["sepal_length", "sepal_width", "petal_length"]]
    model = lineal.LinearRegression().fit(X, table["petal_width"])
    assert model.coef_.round(8).tolist() == slopes
    assert f"{np.sqrt(model.rss_) / 50:.12g}" == error
    # The intercepts were printed to 17 digits, of which the last few are their solver's rounding.
    assert digits(model.intercept_, intercept) >= 13
