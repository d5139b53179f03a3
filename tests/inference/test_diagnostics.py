import numpy as np
import pytest
import statsmodels.api as sm

from lineal import LinearRegression, Ridge, diagnose
from tests.helpers import assert_close, regression
from tests.reference.least_squares import ridge


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_agrees_with_statsmodels(diabetes, fit_intercept):
    X, y, w = (np.asarray(values)[:120] for values in diabetes)
    found = diagnose(LinearRegression(fit_intercept=fit_intercept).fit(X, y, w), X, y, w)
    design = sm.add_constant(X) if fit_intercept else X
    expected = sm.OLS(y * np.sqrt(w), design * np.sqrt(w)[:, None]).fit().get_influence()
    assert_close(found.residuals * np.sqrt(w), expected.resid, 1e-10)
    assert_close(found.fitted + found.residuals, y, 1e-13)
    assert_close(found.leverage, expected.hat_matrix_diag, 1e-10)
    assert_close(found.standardized, expected.resid_studentized_internal, 1e-10)
    assert_close(found.studentized, expected.resid_studentized_external, 1e-10)
    assert_close(found.cooks_distance, expected.cooks_distance[0], 1e-10)


def test_leave_one_out_equals_refitting():
    X, y = regression(targets=2, noise=1)
    w = np.arange(40) % 3
    found = diagnose(LinearRegression().fit(X, y, w), X, y, w)
    refits = (ridge(X, y, w * (np.arange(40) != i)) for i in range(40))
    errors = np.array([y[i] - coef @ X[i] - offset for i, (coef, offset) in enumerate(refits)])
    assert_close(found.loo_residuals, errors, 1e-12)
    assert_close(found.loo_rmse, np.sqrt(np.average(errors**2, axis=0, weights=w)), 1e-12)
    assert_close(
        found.train_rmse, np.sqrt(np.average(found.residuals**2, axis=0, weights=w)), 1e-12
    )
    assert not found.leverage[::3].any()
    assert np.isnan(found.studentized[::3]).all()
    assert found.to_frame().shape == (40, 13)
    assert str(found).count("Leave-one-out RMSE") == 2


def test_a_row_of_leverage_one_cannot_be_left_out():
    X, y = regression()
    X = np.column_stack([X, np.arange(40) == 7, X[:, 0]])
    found = diagnose(LinearRegression().fit(X, y), X, y)
    assert found.leverage[7] == 1
    assert_close(found.leverage.sum(), 5, 1e-13)
    assert np.flatnonzero(np.isnan(found.cooks_distance)).tolist() == [7]
    assert np.isnan(found.loo_rmse)


def test_an_offset_costs_the_residuals_nothing():
    X, y = regression(20_000)
    X = (X * 64).round()
    plain, far = (diagnose(LinearRegression().fit(x, y), x, y) for x in (X, X + 1e12))
    assert_close(far.residuals, plain.residuals, 1e-12)
    assert_close(far.leverage, plain.leverage, 1e-12)


def test_other_rows_and_other_models_are_refused():
    X, y = regression()
    with pytest.raises(ValueError, match="other residuals"):
        diagnose(LinearRegression().fit(X, y), X, y[::-1])
    with pytest.raises(ValueError, match="no penalty"):
        diagnose(Ridge().fit(X, y), X, y)
