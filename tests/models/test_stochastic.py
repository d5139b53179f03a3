import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from lineal import LinearRegression, StochasticGradientDescent
from tests.helpers import assert_close, parameters, regression, streamed


def test_unscaled_input():
    x = np.linspace(500, 3000, 100)[:, None]
    model = StochasticGradientDescent(random_state=0).fit(x, 2 * x[:, 0])
    np.testing.assert_allclose(parameters(model), [0, 2], atol=1e-8)


def test_the_intercept_of_sparse_input():
    X = 5 + np.random.default_rng(0).standard_normal((200, 2))
    model = StochasticGradientDescent(random_state=0).fit(sparse.csr_array(X), 100 + X @ [1, 2])
    np.testing.assert_allclose(parameters(model), [100, 1, 2], rtol=1e-9)


def scaled(X):
    return np.column_stack([np.ones(len(X)), (X - X.mean(axis=0)) / X.std(axis=0)])


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize("p", [1, 8, 27, 50])
@pytest.mark.parametrize(
    "layout",
    [np.asarray, np.asfortranarray, np.float32, np.int16, sparse.csr_array, sparse.csc_array],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_each_step_is_the_textbook_one(batch_size, p, layout):
    X, y = regression(40, p)
    X = (2 * X).round()
    A, theta, after = scaled(X), np.zeros(p + 1), []
    for _ in range(4):
        for first in range(0, 40, batch_size):
            rows = slice(first, first + batch_size)
            theta += 0.01 * A[rows].T @ (y[rows] - A[rows] @ theta) / batch_size
        after.append(A @ theta)
    model = StochasticGradientDescent(
        batch_size=batch_size, learning_rate=0.01, shuffle=False, max_iter=4
    )
    assert_close(model.partial_fit(layout(X), y).predict(X), after[0], 1e-13)
    assert_close(model.fit(layout(X), y).predict(X), after[3], 1e-13)


def test_wide_data_ends_at_the_shortest_fit_of_the_rows_that_count():
    X, y = regression(130, 700)
    X[0] = 1e308
    model = StochasticGradientDescent(random_state=0).fit(X, y, np.arange(130) % 10 > 0)
    counted = np.arange(130) % 10 > 0
    X, y = X[counted], y[counted]
    expected = np.linalg.lstsq(scaled(X)[:, 1:], y - y.mean(), rcond=1e-10)[0] / X.std(axis=0)
    assert_close(model.predict(X), y, 1e-11)
    assert_close(model.coef_, expected, 1e-10)


@pytest.mark.parametrize("n", [50, 20_000])
@pytest.mark.parametrize("batch_size", [1, 32])
@pytest.mark.parametrize("scaling", ["zscore", "minmax"])
def test_nearly_reaches_the_least_squares_loss(n, batch_size, scaling):
    X, y = regression(n, 6, noise=2)
    X = (X + 0.5 * X[:, :1]) * np.logspace(-3, 3, 6) + 10
    weights = np.random.default_rng(0).integers(0, 4, n)
    model = StochasticGradientDescent(batch_size=batch_size, scaling=scaling, random_state=0)
    rss = weights @ (y - model.fit(X, y, weights).predict(X)) ** 2
    assert rss < 1.01 * LinearRegression().fit(X, y, weights).rss_


def test_a_stream_approaches_the_truth():
    X, y = regression(100_000, noise=1)
    model = streamed(StochasticGradientDescent(random_state=0), 100 * X + 7, y, rows=500)
    np.testing.assert_allclose(100 * model.coef_, [1, 2, 3], atol=0.15)
    assert model.n_iter_ == len(model.loss_curve_) == 200


def test_a_diverging_rate_is_refused():
    X, y = regression(500)
    with pytest.raises(ValueError, match=r"diverges.*largest stable one is 0\.5"):
        StochasticGradientDescent(learning_rate=0.6).fit(X, y)
    with pytest.raises(ValueError, match="diverges"):
        StochasticGradientDescent(learning_rate=0.49, random_state=0).fit(X, y)


def test_the_seed_decides_the_result():
    X, y = regression()
    a, b, c = (StochasticGradientDescent(random_state=seed).fit(X, y).coef_ for seed in (0, 0, 1))
    assert a.tobytes() == b.tobytes() != c.tobytes()


def test_running_out_of_epochs_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        StochasticGradientDescent(max_iter=2).fit(*regression())


@pytest.mark.parametrize("batch_size", [1, 1000])
@pytest.mark.parametrize("shape", [(70_000, 37), (300, 8000)])
def test_large_column_major_input_takes_the_same_steps(shape, batch_size):
    X, y = regression(*shape)
    weights = np.arange(len(y)) % 7
    models = [
        StochasticGradientDescent(batch_size=batch_size, random_state=0).partial_fit(A, y, weights)
        for A in (X, np.asfortranarray(X))
    ]
    for model, A in zip(models, (X, np.asfortranarray(X)), strict=True):
        model.partial_fit(A, y)
    assert_close(models[1].coef_, models[0].coef_, 1e-12)
