"""Least squares and ridge on large or wide sparse data."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse

import lineal
from lineal.inputs import read_dataset
from lineal.least_squares import LeastSquaresOptions, _run
from lineal.problem import Problem
from tests.helpers import assert_close
from tests.reference.least_squares import centred, ridge

FLAWS = ["empty", "constant", "twins", "twin rows", "huge", "tiny", "offset", "uneven"]


def flawed(rng, shape, flaws):
    X = rng.uniform(0.5, 1.5, shape) * (rng.random(shape) < 0.2)
    if "uneven" in flaws:
        X *= rng.uniform(0.1, 3, shape[1])
    if "offset" in flaws:
        X[:, 6] = 1000 + rng.standard_normal(shape[0])
    X[:, 4] *= 1e4 if "huge" in flaws else 1
    X[:, 5] *= 1e-4 if "tiny" in flaws else 1
    if "twins" in flaws:
        X[:, 2] = 4 * X[:, 3]
    if "empty" in flaws:
        X[:, 0] = X[0] = 0
    if "constant" in flaws:
        X[:, 1] = 7
    if "twin rows" in flaws:
        X[1] = X[2]
    return X


@settings(max_examples=150)
@given(
    shape=st.sampled_from([(3, 9), (200, 8), (150, 40), (30, 70), (20, 400)]),
    flaws=st.sets(st.sampled_from(FLAWS), max_size=3),
    layout=st.sampled_from([sparse.csr_array, sparse.csc_array]),
    scale=st.sampled_from([1, 2.0**-300, 2.0**300]),
    weighted=st.booleans(),
    factored=st.booleans(),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
@example(
    shape=(200, 8),
    flaws={"tiny", "offset", "twins"},
    layout=sparse.csc_array,
    scale=1,
    weighted=False,
    factored=False,
    fit_intercept=False,
    seed=41,
)
def test_agrees_with_numpy(shape, flaws, layout, scale, weighted, factored, fit_intercept, seed):
    rng = np.random.default_rng(seed)
    X = flawed(rng, shape, flaws)
    y = rng.standard_normal((shape[0], 2))[:, [0, 1, 0, 0, 0, 1]]
    alphas = np.array([0, 0, 0.01, 3, 1e4, 3])
    weights = np.r_[1, 1, rng.integers(0, 4, shape[0] - 2) / 3] if weighted else None
    factors = rng.uniform(0.2, 5, shape[1]) if factored else None
    data = read_dataset(layout(X * scale), y, weights)
    options = LeastSquaresOptions(alphas * scale**2, factors)
    fit = _run(Problem(data.schema, fit_intercept, 0, data), options, "lsmr")
    assert fit.converged
    for k, alpha in enumerate(alphas):
        roots = np.sqrt(factors) if factored and alpha else 1
        expected, height = ridge(X / roots, y[:, k], weights, alpha, fit_intercept)
        np.testing.assert_allclose(
            fit.coef[:, k] * scale * roots,
            expected,
            rtol=0,
            atol=1e-6 * np.abs(expected).max() + 1e-13,
        )
        np.testing.assert_allclose(fit.intercept[k], height, rtol=1e-5, atol=1e-5)


def wide(rng):
    return sparse.random_array((150, 3000), density=0.02, rng=rng, format="lil")


@pytest.mark.parametrize("alpha", [0, 1])
def test_easy_wide_data_is_iterated_to_the_last_digits(alpha):
    rng = np.random.default_rng(0)
    X, y = wide(rng), rng.standard_normal(150)
    model = lineal.Ridge(alpha).fit(X, y)
    assert model.solver_ == "lsmr"
    assert_close(model.coef_, ridge(X.toarray(), y, alpha=alpha)[0], 2e-14)


@pytest.mark.parametrize(
    ("options", "solver"),
    [({}, "lsmr"), ({"alpha": 1e-9}, "cholesky"), ({"solver": "cholesky"}, "cholesky")],
)
def test_tall_ridge_is_iterated_only_where_the_penalty_makes_that_exact(options, solver):
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((1500, 520), density=0.01, rng=rng), rng.standard_normal(1500)
    model = lineal.Ridge(**options).fit(X, y)
    assert model.solver_ == solver
    assert_close(model.coef_, ridge(X.toarray(), y, alpha=model.alpha)[0], 5e-14)


def test_wide_data_with_rows_nearly_alike_goes_to_the_dual():
    rng = np.random.default_rng(0)
    X = wide(rng)
    X[1] = X[[0]] + 1e-9 * X[[1]]
    X[3] = X[[2]]
    model = lineal.LinearRegression().fit(X, rng.standard_normal(150))
    assert (model.solver_, model.rank_) == ("dual", 148)


def test_a_tiny_column_that_wide_data_needs_is_used():
    rng = np.random.default_rng(0)
    X = sparse.random_array((1200, 3000), density=0.01, rng=rng, format="lil")
    X[:2], X[:, 0] = 0, 0
    X[0, 0] = 1e-15
    y = rng.standard_normal(1200)
    model = lineal.LinearRegression().fit(X, y)
    assert model.solver_ == "lsmr"
    assert_close(model.predict(X), y, 1e-8)


def test_a_column_of_timestamps_costs_no_digits():
    rng = np.random.default_rng(0)
    X = sparse.random_array((4000, 1001), density=0.02, rng=rng, format="lil")
    X[:, 0] = 2.0**33 + rng.integers(100, size=(4000, 1))
    y = rng.standard_normal(4000)
    model = lineal.Ridge().fit(X, y)
    dense = X.toarray()
    dense[:, 0] -= 2.0**33
    A, b, *_ = centred(dense, y)
    assert_close(model.coef_, np.linalg.solve(A.T @ A + np.eye(1001), A.T @ b), 1e-10)
