import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from lineal import GradientDescent
from tests.helpers import assert_close, parameters, regression, streamed
from tests.reference.least_squares import ridge

T = np.linspace(0, 1, 1000)
LINE = (2 + 2 * T)[:, None], 300 + 100 * T


def test_the_published_example():
    model = GradientDescent(method="batch", learning_rate=0.01, scaling=None, stop="step", tol=1e-6)
    assert parameters(model.fit(*LINE)).round(8).tolist() == [199.39672176, 50.19457286]
    assert model.n_iter_ == 17_333


def test_the_published_example_at_the_defaults():
    np.testing.assert_allclose(parameters(GradientDescent().fit(*LINE)), [200, 50], rtol=1e-11)


@given(
    shape=st.sampled_from([(40, 1), (60, 9), (3000, 30), (400, 150)]),
    method=st.sampled_from(["accelerated", "batch"]),
    scaling=st.sampled_from(["zscore", "minmax", None]),
    layout=st.sampled_from([np.asarray, np.asfortranarray, sparse.csc_array]),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_agrees_with_numpy(shape, method, scaling, layout, fit_intercept, seed):
    if method == "batch" and scaling == "minmax":
        shape = min(shape, (60, 9), key=lambda size: size[1])  # Too slow to converge otherwise.
    X, y = regression(*shape, targets=2, seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(X))
    model = GradientDescent(method=method, scaling=scaling, fit_intercept=fit_intercept)
    model.fit(layout(X), y, weights)
    coef, intercept = ridge(X, y, weights, fit_intercept=fit_intercept)
    assert_close(model.coef_, coef, 1e-8)
    np.testing.assert_allclose(model.intercept_, intercept, atol=1e-6)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_wide_data_gets_the_shortest_fit(layout):
    X, y = regression(20, 200)
    model = GradientDescent(scaling=None, fit_intercept=False).fit(layout(X), y)
    assert_close(model.coef_, np.linalg.lstsq(X, y)[0], 1e-10)
    assert not hasattr(model, "moments_")


def test_each_step_is_the_textbook_one():
    X, y = regression()
    A = np.column_stack([np.ones(len(X)), X])
    theta, losses = np.array([0.5, 1, 0, -1]), []
    for _ in range(20):
        theta = theta - 0.1 * A.T @ (A @ theta - y) / len(y)
        losses.append(np.mean((A @ theta - y) ** 2) / 2)
    model = GradientDescent(method="batch", learning_rate=0.1, scaling=None, max_iter=20)
    with pytest.warns(ConvergenceWarning, match="max_iter=20"):
        model.fit(X, y, coef_init=[1, 0, -1], intercept_init=0.5)
    assert_close(parameters(model), theta, 1e-14)
    assert_close(model.loss_curve_, np.array(losses), 1e-14)


@pytest.mark.parametrize(("method", "reach"), [("batch", 2), ("accelerated", 4 / 3)])
def test_a_diverging_rate_is_refused_with_the_largest_stable_one(method, reach):
    X, y = regression(200, 12)
    X += 1
    A = np.column_stack([np.ones(len(X)), X])
    limit = reach / np.linalg.eigvalsh(A.T @ A / len(A))[-1]
    model = GradientDescent(method=method, learning_rate=1.01 * limit, scaling=None)
    with pytest.raises(ValueError, match="diverges") as caught:
        model.fit(X, y)
    assert float(re.search(r"is ([\d.]+)\.", str(caught.value))[1]) == pytest.approx(
        limit, rel=1e-5
    )
    model.set_params(learning_rate=0.99 * limit).fit(X, y)
    assert_close(model.coef_, ridge(X, y)[0], 1e-9)


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e200), (0, 1e-200)])
def test_units_do_not_matter(offset, scale):
    X, y = regression()
    X, y = (X + offset) - offset, (y + offset) - offset
    model = GradientDescent().fit(X * scale + offset, y + offset)
    assert_close(model.coef_ * scale, ridge(X, y)[0], 1e-10)


def test_constant_columns_and_targets():
    X, _ = regression()
    X[:, 1] = 5
    model = GradientDescent().fit(X, np.full(len(X), 3.0))
    np.testing.assert_allclose(parameters(model), [3, 0, 0, 0], atol=1e-11)


def test_a_stream_gives_the_fit():
    X, y = regression()
    assert_close(streamed(GradientDescent(), X, y, rows=10).coef_, ridge(X, y)[0], 1e-10)
