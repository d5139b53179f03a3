"""Every least-squares solver against a plain reference."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse

import lineal
from tests.helpers import assert_close, regression, run_python
from tests.reference.least_squares import centred, ridge


@settings(max_examples=400)
@given(
    shape=st.sampled_from(
        [(1, 1), (2, 5), (9, 9), (30, 1), (50, 12), (20, 90), (1300, 40), (90, 70)]
    ),
    solver=st.sampled_from(["auto", "cholesky", "qr", "svd"]),
    alpha=st.sampled_from([0, 0, 1e-3, 10]),
    layout=st.sampled_from([np.ascontiguousarray, np.asfortranarray, sparse.csr_array]),
    dtype=st.sampled_from(["f8", "f4", "i4"]),
    flaw=st.sampled_from([None, "copied column", "constant column", "copied row", "low rank"]),
    scale=st.sampled_from([1, 2.0**-60, 2.0**70]),
    weighted=st.booleans(),
    fit_intercept=st.booleans(),
    seed=st.integers(0, 1000),
)
@pytest.mark.filterwarnings("ignore::lineal.CollinearityWarning")
def test_agrees_with_numpy(
    shape, solver, alpha, layout, dtype, flaw, scale, weighted, fit_intercept, seed
):
    rng = np.random.default_rng(seed)
    n, p = shape
    X = (10 * rng.standard_normal(shape) + 3).astype(dtype)
    if flaw == "copied column":
        X[:, -1] = 2 * X[:, 0]
    elif flaw == "constant column":
        X[:, p // 2] = 7
    elif flaw == "copied row":
        X[-1] = X[0]
    elif flaw == "low rank":
        X = (rng.integers(-5, 6, (n, 3)) @ rng.integers(-5, 6, (3, p))).astype(dtype)
    if dtype == "f8":
        X, alpha = X * scale, alpha * scale**2
    y = rng.standard_normal((n, 2))
    weights = np.r_[1.0, rng.integers(0, 4, n - 1) / 3] if weighted else None

    options = {"solver": solver, "fit_intercept": fit_intercept}
    model = lineal.Ridge(alpha, **options) if alpha else lineal.LinearRegression(**options)
    model.fit(layout(X), y, weights)
    coef, intercept = ridge(X, y, weights, alpha, fit_intercept)
    assert_close(model.coef_, coef, 1e-9)
    np.testing.assert_allclose(model.intercept_, intercept, atol=1e-8)
    A, b, *_ = centred(X, y, weights, fit_intercept)
    np.testing.assert_allclose(model.rss_, ((b - A @ coef.T) ** 2).sum(axis=0), atol=1e-8)
    if not alpha:
        assert model.rank_ == np.linalg.matrix_rank(A, tol=1e-11 * np.linalg.norm(X))


@pytest.mark.parametrize("shape", [(506, 13), (5, 8), (30, 200)])
@pytest.mark.parametrize("targets", [None, 1, 3])
def test_lstsq(shape, targets):
    X, y = regression(*shape, targets=targets)
    assert_close(lineal.lstsq(X, y), np.linalg.lstsq(X, y)[0], 1e-12)


@pytest.mark.once
def test_lstsq_imports_only_numpy():
    loaded = run_python("""
        import sys, lineal
        lineal.lstsq([[1.0], [2.0]], [1.0, 2.0])
        print(*{"sklearn", "scipy", "narwhals", "pandas"} & set(sys.modules))
    """)
    assert loaded == ""


@pytest.mark.parametrize("alpha", [0, 0.5])
@pytest.mark.parametrize("shape", [(3000, 1100), (1500, 2500)])
def test_large_sparse_equals_dense(shape, alpha):
    rng = np.random.default_rng(0)
    X = sparse.random_array(shape, density=0.01, rng=rng, format="lil")
    X[:, 5] = 4 * X[:, [4]]
    X[:, 6] = 1e4 * X[:, [6]]
    X[:, 7] = 0
    y, weights = rng.standard_normal(shape[0]), rng.uniform(0.5, 2, shape[0])
    model = (lineal.Ridge(alpha) if alpha else lineal.LinearRegression()).fit(X, y, weights)
    assert model.solver_ == "lsmr"
    assert not hasattr(model, "moments_")
    assert_close(model.coef_, ridge(X.toarray(), y, weights, alpha)[0], 1e-8)


def test_a_small_penalty_on_wide_data_of_low_rank():
    rng = np.random.default_rng(0)
    X = rng.integers(-5, 6, (20, 3)) @ rng.integers(-5, 6, (3, 90))
    y = rng.standard_normal(20)
    assert_close(lineal.Ridge(1e-6).fit(X, y).coef_, ridge(X, y, alpha=1e-6)[0], 1e-12)


@pytest.mark.parametrize("size", [1e7, 1e18])
def test_wide_data_with_one_huge_column(size):
    X, y = regression(20, 100)
    X[:, 3] *= size
    model = lineal.LinearRegression().fit(X, y)
    assert model.rank_ == 19
    assert_close(model.predict(X), y, 1e-12)
    # In the limit the huge column is free, so the others are the shortest fit to what it leaves.
    A, b, *_ = centred(X, y)
    leave = np.eye(20) - np.outer(A[:, 3], A[:, 3]) / (A[:, 3] @ A[:, 3])
    others = np.linalg.lstsq(leave @ np.delete(A, 3, axis=1), leave @ b, rcond=1e-10)[0]
    assert_close(np.delete(model.coef_, 3), others, 1e-9)


@given(
    shape=st.sampled_from([(30, 4), (100, 40), (15, 25), (20, 80), (2000, 30)]),
    alpha=st.sampled_from([0, 2.0]),
    seed=st.integers(0, 1000),
)
def test_positive_agrees_with_scipy(shape, alpha, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal(shape) + rng.standard_normal((shape[0], 1))
    y = X @ rng.standard_normal(shape[1]) + rng.standard_normal(shape[0])
    model = lineal.Ridge(alpha, positive=True) if alpha else lineal.LinearRegression(positive=True)
    coef = model.fit(X, y).coef_
    A, b, *_ = centred(X, y)
    A, b = np.vstack([A, np.sqrt(alpha) * np.eye(shape[1])]), np.r_[b, np.zeros(shape[1])]
    expected = optimize.nnls(A, b)[0]
    assert (coef >= 0).all()
    assert_close(A @ coef, A @ expected, 1e-9)
    if alpha or shape[0] > shape[1]:
        np.testing.assert_array_equal(coef == 0, expected == 0)


@pytest.mark.parametrize(
    ("shape", "solver"), [((4000, 400), "auto"), ((100, 9000), "auto"), ((30_000, 40), "qr")]
)
def test_bit_identical_for_any_thread_count(shape, solver):
    X, y = regression(*shape, targets=20, noise=1e5)
    fits = [lineal.LinearRegression(solver=solver, n_jobs=jobs).fit(X, y) for jobs in (1, 2, 5)]
    assert len({fit.coef_.tobytes() + fit.predict(X).tobytes() for fit in fits}) == 1
