import gc
import pickle
import weakref

import numpy as np
import pytest
import statsmodels.api as sm

from lineal import LinearRegression, Ridge
from tests.helpers import assert_close, regression


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("kind", ["prediction", "confidence"])
def test_agrees_with_statsmodels(diabetes, kind, fit_intercept):
    X, y, w = diabetes
    model = LinearRegression(fit_intercept=fit_intercept).fit(X[:300], y[:300], w[:300])
    design = sm.add_constant(X) if fit_intercept else X
    predicted = (
        sm.WLS(y[:300], design[:300], w[:300]).fit().get_prediction(design[300:], weights=w[300:])
    )
    found = model.predict_interval(X.iloc[300:, ::-1], 0.8, kind, w[300:])
    assert_close(
        np.transpose(found), predicted.conf_int(obs=kind == "prediction", alpha=0.2), 1e-11
    )


def test_many_targets_and_frequencies():
    X, y = regression(400, 30, targets=2)
    w = 1 + np.arange(400) % 3
    found = np.array(LinearRegression().fit(X, y, w).predict_interval(X, weights="frequency"))
    repeated = sm.OLS(y[:, 1].repeat(w), sm.add_constant(X).repeat(w, axis=0)).fit()
    assert_close(
        found[..., 1].T, repeated.get_prediction(sm.add_constant(X)).conf_int(obs=True), 1e-12
    )


def test_a_row_outside_the_fitted_columns_span_gets_no_interval():
    X, y = regression()
    extended = np.column_stack([X, 0.1 * X[:, 0] + 3, np.zeros(40)])
    model = LinearRegression().fit(extended, y)
    assert_close(
        model.predict_interval(extended), LinearRegression().fit(X, y).predict_interval(X), 1e-12
    )
    extended[0, 3] += 1e-3
    extended[1, 4] = 1
    assert np.isnan(model.predict_interval(extended[:3])[0]).tolist() == [True, True, False]


def test_bad_input_is_refused():
    X, y = regression()
    model = LinearRegression().fit(X, y)
    assert model.predict_interval(X[:0])[0].shape == (0,)
    with pytest.raises(ValueError, match="level must be between 0 and 1"):
        model.predict_interval(X, 95)
    with pytest.raises(ValueError, match="kind must be one of"):
        model.predict_interval(X, kind="mean")
    with pytest.raises(ValueError, match="no penalty"):
        Ridge().fit(X, y).predict_interval(X)
    with pytest.raises(ValueError, match="infinity in row 0"):
        model.predict_interval([[1, np.inf, 2]])


def test_what_is_kept_between_calls_follows_the_fit_and_goes_with_it():
    X, y = regression()
    model = LinearRegression().fit(X[:20], y[:20])
    report, moments = model.summary(), weakref.ref(model.moments_)
    assert_close(
        pickle.loads(pickle.dumps(report)).test("x0 = 1").p_value, report.test("x0 = 1").p_value, 0
    )
    model.predict_interval(X)
    for fit_intercept in (True, False):
        model.set_params(fit_intercept=fit_intercept).fit_moments(model.moments_)
        fresh = LinearRegression(fit_intercept=fit_intercept).fit(X[:20], y[:20])
        assert_close(model.predict_interval(X), fresh.predict_interval(X), 0)
    del model, report
    gc.collect()
    assert moments() is None
