"""What every estimator promises."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal
from tests.helpers import assert_close, regression

MODELS = [
    lineal.LinearRegression(),
    lineal.Ridge(),
    lineal.GradientDescent(),
    lineal.StochasticGradientDescent(random_state=0),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@pytest.mark.once
@parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.once
def test_grid_search_over_a_pipeline():
    def search(model):
        pipeline = make_pipeline(StandardScaler(), model)
        return GridSearchCV(pipeline, {"ridge__alpha": [0.1, 10, 1000]}).fit(*regression(noise=3))

    ours, theirs = (search(module.Ridge()).cv_results_ for module in (lineal, linear_model))
    assert_close(ours["mean_test_score"], theirs["mean_test_score"], 1e-12)


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("targets", [None, 1, 2])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_shapes_are_those_of_scikit_learn(name, targets, fit_intercept):
    X, y = regression(targets=targets)
    ours, theirs = (
        getattr(module, name)(fit_intercept=fit_intercept).fit(X, y)
        for module in (lineal, linear_model)
    )
    assert_close(ours.coef_, theirs.coef_, 1e-12)
    assert_close(ours.intercept_, theirs.intercept_, 1e-12)
    assert_close(ours.predict(X), theirs.predict(X), 1e-12)


@given(
    n=st.sampled_from([0, 1, 5, 131, 3000]),
    p=st.sampled_from([1, 2, 7, 8, 19, 300]),
    targets=st.sampled_from([1, 2, 3, 30, 101]),
    layout=st.sampled_from([np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array]),
    dtype=st.sampled_from(["f8", "f4", "i1"]),
)
def test_predict_agrees_with_numpy(n, p, targets, layout, dtype):
    model = lineal.Ridge().fit(*regression(20, p, targets=targets))
    X = (10 * regression(n, p)[0]).astype(dtype)
    assert_close(model.predict(layout(X)), X @ model.coef_.T + model.intercept_, 1e-13)


@pytest.mark.parametrize("targets", [None, 3])
def test_score_agrees_with_scikit_learn(targets):
    X, y = regression(targets=targets, noise=3)
    weights = np.arange(len(X)) % 3
    model = lineal.Ridge().fit(X, y)
    expected = r2_score(y, model.predict(X), sample_weight=weights)
    assert model.score(X, y, weights) == pytest.approx(expected, rel=1e-13)
    assert model.score(X, np.full_like(y, 0.1)) == 0


@every_model
def test_a_failed_call_changes_nothing(model):
    X, y = regression()
    model = clone(model)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = pickle.dumps(model.fit(X, y))
    for call in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match="infinity"):
            call(X, y * np.inf)
    assert pickle.dumps(model) == before
    assert b"lineal._core" not in before


@every_model
def test_a_compact_copy_only_predicts(model):
    X, y = regression(200, 30)
    model = clone(model).fit(X, y)
    compact = model.compact()
    np.testing.assert_array_equal(compact.predict(X), model.predict(X))
    assert len(pickle.dumps(compact)) < 1000 < len(pickle.dumps(model))
    with pytest.raises(ValueError, match="compact"):
        compact.partial_fit(X, y)


def test_refitting_forgets_the_earlier_fit():
    model = lineal.LinearRegression().fit(*regression()).fit(*regression(10, 100))
    assert not hasattr(model, "moments_")
