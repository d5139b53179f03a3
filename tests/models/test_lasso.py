"""The lasso, the elastic net and the multi-task lasso."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal
from tests.helpers import (
    PEAK,
    assert_close,
    linux_only,
    parameters,
    regression,
    run_python,
    streamed,
)
from tests.reference.penalized import centred, coordinate_descent, violation

MODELS = [lineal.Lasso(0.3), lineal.ElasticNet(0.3), lineal.BridgeRegression(0.3)]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)
every_shape = pytest.mark.parametrize("shape", [(80, 12), (30, 90)], ids=["tall", "wide"])


@pytest.mark.once
@parametrize_with_checks(
    [lineal.Lasso(), lineal.ElasticNet(), lineal.MultiTaskLasso(), lineal.BridgeRegression()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


EVERY_TRAIT = {"sparse", "scaled", "offset", "twins", "weights", "factors"}


# In these the unpenalised columns alone fit y, which leaves flat directions.
@example(6608, 4, 40, 0, 1e-4, lineal.BridgeRegression(q=1.1), EVERY_TRAIT)
@example(117, 4, 130, 0.9, 0.01, lineal.BridgeRegression(q=1.1), EVERY_TRAIT)
@example(138, 4, 130, 0, 0.01, lineal.BridgeRegression(q=1.1), EVERY_TRAIT)
@settings(max_examples=250)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([4, 30, 150]),
    p=st.sampled_from([1, 5, 40, 130]),
    correlation=st.sampled_from([0, 0.9, 0.9999]),
    share=st.sampled_from([0.5, 1e-2, 1e-4]),
    model=st.sampled_from(
        [
            lineal.Lasso(),
            lineal.Lasso(positive=True),
            lineal.Lasso(bounds=(0.01, 2), scaling="zscore"),
            lineal.Lasso(fit_intercept=False),
            lineal.ElasticNet(l1_ratio=0.1, bounds=(-0.3, 0.5)),
            lineal.ElasticNet(l1_ratio=0, scaling="zscore"),
            lineal.MultiTaskLasso(),
            *(lineal.BridgeRegression(q=q) for q in (0.5, 1.1, 3)),
        ]
    ),
    traits=st.sets(st.sampled_from(sorted(EVERY_TRAIT))),
)
def test_default_fits_are_optimal(seed, n, p, correlation, share, model, traits):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, p))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1))
    if "sparse" in traits:
        X[2:] *= rng.random((n - 2, p)) < 0.2
    if "twins" in traits and p > 3:
        X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 1, X[:, 0] - X[:, -1]
    targets = (3,) if isinstance(model, lineal.MultiTaskLasso) else ()
    y = 3 + X[:, :8] @ rng.standard_normal((p, *targets))[:8] + rng.standard_normal((n, *targets))
    if "scaled" in traits:
        X *= 10 ** rng.uniform(-4, 4, p)
    if "offset" in traits and model.fit_intercept:
        X += 1e6 * X.std(axis=0) * (rng.random(p) < 0.3)
    weights = rng.integers(0, 4, n) + (np.arange(n) < 2) if "weights" in traits else None
    A, b = centred(X, y, weights, model.fit_intercept)
    if model.scaling:
        A = A / np.maximum(np.linalg.norm(A, axis=0), 1e-12)
    model = clone(model).set_params(
        alpha=share * np.abs(A.T @ b).max(),
        penalty_factor=rng.integers(0, 8, p) / 3 if "factors" in traits else None,
    )
    model.fit(sparse.csr_array(X) if "sparse" in traits else X, y, weights)
    assert violation(model, X, y, weights) < 1e-4


@every_shape
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_agrees_with_plain_coordinate_descent(shape, l1_ratio):
    X, y = regression(*shape, noise=3)
    y /= y.std()
    factors = np.arange(shape[1]) % 29 / 10
    model = lineal.ElasticNet(0.05, l1_ratio=l1_ratio, penalty_factor=factors, bounds=(-0.05, 0.3))
    expected = coordinate_descent(X, y, 0.05, l1_ratio, factors, -0.05, 0.3)
    assert_close(model.fit(X, y).coef_, expected, 1e-8)
    for exact in (0, -0.05, 0.3):
        np.testing.assert_array_equal(model.coef_ == exact, expected == exact)


@every_shape
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("name", "targets"),
    [
        *(("Lasso", targets) for targets in (None, 1, 3)),
        ("ElasticNet", None),
        *(("MultiTaskLasso", targets) for targets in (1, 3)),
    ],
)
def test_agrees_with_scikit_learn(shape, name, targets, fit_intercept):
    X, y = regression(*shape, targets=targets, noise=10)
    weights = np.arange(len(X)) % 3 + 0.5
    ours = getattr(lineal, name)(3, fit_intercept=fit_intercept, tol=1e-10).fit(X, y, weights)
    theirs = getattr(linear_model, name)(3, fit_intercept=fit_intercept, tol=1e-13, max_iter=10**6)
    theirs.fit(X, y, weights)
    assert_close(ours.coef_, theirs.coef_, 1e-8)
    assert_close(ours.intercept_, theirs.intercept_, 1e-7)
    assert_close(ours.predict(X), theirs.predict(X), 1e-8)
    for record in ("dual_gap_", "n_iter_"):
        assert np.shape(getattr(ours, record)) == np.shape(getattr(theirs, record))
    assert ours.sparse_coef_.nnz == np.count_nonzero(theirs.coef_)


@every_shape
@every_model
def test_sparse_weights_and_streams_give_the_plain_answer(model, shape):
    X, y = regression(*shape, noise=3)
    X *= np.abs(X) > 0.8
    X[:, 0] += 1e7
    weights = np.arange(len(X)) % 4
    model = clone(model).set_params(tol=1e-9, scaling="minmax")
    expected = parameters(clone(model).fit(X.repeat(weights, axis=0), y.repeat(weights)))
    for fitted in (
        clone(model).fit(X, y, weights),
        clone(model).fit(sparse.csc_array(X), y, weights),
        clone(model).fit_moments(lineal.Moments.from_data(X, y, weights)),
        streamed(clone(model), X, y, weights + 0.0, rows=7),
    ):
        assert_close(fitted.coef_, expected[1:], 1e-7)
        assert_close(fitted.intercept_, expected[0], 1e-6)


@every_shape
@pytest.mark.parametrize(("scaling", "scale"), [("zscore", np.std), ("minmax", np.ptp)])
def test_scaling_equals_fitting_scaled_columns(shape, scaling, scale):
    X, y = regression(*shape, noise=3)
    X *= np.geomspace(1e-3, 1e3, shape[1])
    model = lineal.ElasticNet(0.2, scaling=scaling, tol=1e-10).fit(X, y)
    scales = scale(X, axis=0)
    expected = lineal.ElasticNet(0.2, tol=1e-10).fit(X / scales, y)
    assert_close(model.coef_ * scales, expected.coef_, 1e-8)


@every_shape
@pytest.mark.parametrize(("x_size", "y_size"), [(1e200, 1), (1e-200, 1), (1e-100, 1e200)])
def test_extreme_magnitudes_rescale_the_fit(shape, x_size, y_size):
    X, y = regression(*shape, noise=3)
    model = lineal.Lasso(x_size * y_size).fit(X * x_size, y * y_size)
    assert_close(model.coef_ * x_size / y_size, lineal.Lasso().fit(X, y).coef_, 1e-10)


def test_a_tiny_alpha_on_wide_data_finds_the_sparse_truth():
    X = np.random.default_rng(0).standard_normal((30, 60))
    truth = np.r_[1, 2, 3, np.zeros(57)]
    coef = lineal.Lasso(1e-5).fit(X, X @ truth).coef_
    assert_close(coef, truth, 1e-4)
    assert np.count_nonzero(coef) < 10


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]])
def test_near_copies_of_a_column_are_told_apart(order):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 1)) + 0.01 * rng.standard_normal((100, 3))
    coef = lineal.Lasso(1e-3).fit(X[:, order], 3 * X[:, 2]).coef_
    assert_close(coef, np.array([0, 0, 3])[order], 0.02)


def test_large_supports_and_sparse_data_converge():
    rng = np.random.default_rng(0)
    X = sparse.random_array((1500, 3000), density=0.004, rng=rng, format="csc")
    y = X @ rng.standard_normal(3000) + rng.standard_normal(1500)
    model = lineal.Lasso(3e-5).fit(X, y)
    assert np.count_nonzero(model.coef_) > 1200
    assert violation(model, X, y) < 1e-4


def test_a_dense_fit_to_very_wide_data_reads_it_in_place():
    X, y = regression(60, 40_000)
    X[:, :50] += 1e8
    y /= y.std()
    model = lineal.ElasticNet(0.3, l1_ratio=1e-5)
    assert violation(model.fit(X, y), X, y) < 1e-4
    assert np.count_nonzero(model.coef_) > 35_000


@pytest.mark.parametrize(
    ("rows", "alpha", "has_moments"), [(700, 0.001, False), (6000, 0.2, False), (6000, 0.001, True)]
)
@pytest.mark.parametrize("model", [lineal.Lasso(), lineal.MultiTaskLasso()], ids=repr)
def test_a_fit_to_many_columns_makes_moments_only_to_save_memory(model, rows, alpha, has_moments):
    X, _ = regression(rows, 600)
    y = X[:, :5].sum(axis=1) + X[:, 5:].sum(axis=1) / 30
    y = np.c_[y, y + X[:, 7]] if isinstance(model, lineal.MultiTaskLasso) else y
    model = clone(model).set_params(alpha=alpha, warm_start=True)
    for _ in range(2):
        assert hasattr(model.fit(X, y), "moments_") == has_moments
        assert violation(model, X, y) < 1e-4


# In these many columns are left just past their threshold, where a rough solution ignores them.
@example(22, 200, 0.99, 0.03, lineal.Lasso(), np.asarray)
@example(21, 200, 0.99, 0.03, lineal.MultiTaskLasso(), np.asarray)
@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([200, 320, 900]),
    correlation=st.sampled_from([0, 0.3, 0.99]),
    share=st.sampled_from([0.03, 1e-3]),
    model=st.sampled_from(
        [
            lineal.Lasso(),
            lineal.Lasso(bounds=(-0.2, 0.7)),
            lineal.ElasticNet(positive=True),
            lineal.MultiTaskLasso(),
        ]
    ),
    layout=st.sampled_from([np.asarray, sparse.csc_array]),
)
def test_fits_with_large_supports_are_optimal(seed, n, correlation, share, model, layout):
    rng = np.random.default_rng(seed)
    X = np.sqrt(1 - correlation) * rng.standard_normal((n, 300))
    X += np.sqrt(correlation) * rng.standard_normal((n, 1))
    X *= rng.random(X.shape) < (1 if layout is np.asarray else 0.1)
    X[:, 1] = X[:, 0]
    targets = (5,) if isinstance(model, lineal.MultiTaskLasso) else ()
    y = X @ rng.standard_normal((300, *targets)) + rng.standard_normal((n, *targets))
    A, b = centred(X, y)
    model = clone(model).set_params(alpha=share * np.abs(A.T @ b).max())
    assert violation(model.fit(layout(X), y), X, y) < 1e-4


@every_shape
@pytest.mark.parametrize("model", [*MODELS, lineal.Lasso(0.3, bounds=(-20, 60))], ids=repr)
def test_running_out_of_rounds_warns_and_the_gap_bounds_the_excess(model, shape):
    X, y = regression(*shape, noise=3)
    X = X.cumsum(axis=1)
    y *= (-1) ** np.arange(len(y))

    def objective(fit):
        size, ratio, q = np.abs(fit.coef_), getattr(fit, "l1_ratio", 1), getattr(fit, "q", 1)
        penalty = (ratio * size**q / q + (1 - ratio) * size**2 / 2).sum()
        return np.mean((y - fit.predict(X)) ** 2) / 2 + fit.alpha * penalty

    best = clone(model).fit(X, y)
    assert best.dual_gap_ < 1e-4 * objective(best)
    stopped = clone(best).set_params(max_iter=1, warm_start=True)
    stopped.coef_ = np.full(shape[1], 1000.0)
    with pytest.warns(ConvergenceWarning, match=r"max_iter=1 .* gap reached \d"):
        stopped.fit(X, y)
    assert 0 < objective(stopped) - objective(best) <= stopped.dual_gap_ * (1 + 1e-9)


@every_shape
def test_a_warm_start_saves_rounds(shape):
    X, y = regression(*shape, noise=3)
    model = lineal.Lasso(0.01, warm_start=True).fit(X, y)
    coef, rounds = model.coef_, model.n_iter_
    assert model.fit(X, y).n_iter_ == 1 < rounds
    assert_close(model.coef_, coef, 1e-12)
    assert model.fit(X[:, :5], y).coef_.shape == (5,)


def test_no_penalty_is_least_squares():
    X, y = regression()
    expected = lineal.LinearRegression().fit(X, y).coef_
    np.testing.assert_array_equal(lineal.Lasso(0).fit(X, y).coef_, expected)


def test_wide_positive_least_squares_holds_no_moments():
    X, y = regression(60, 100)
    X = np.abs(X)
    model = lineal.LinearRegression(positive=True).fit(X, y)
    coef, norm = optimize.nnls(*centred(X, y))
    assert not hasattr(model, "moments_")
    assert_close(model.coef_, coef, 1e-8)
    assert model.rss_ == pytest.approx(60 * norm**2)


def test_results_do_not_depend_on_threads():
    X, y = regression(300, 4000, targets=2)
    one, three = (lineal.Lasso(100, n_jobs=count).fit(X, y).coef_ for count in (1, 3))
    np.testing.assert_array_equal(one, three)
    np.testing.assert_array_equal(one[0], lineal.Lasso(100, n_jobs=3).fit(X, y[:, 0]).coef_)


def test_a_series_of_options_is_matched_by_name():
    X, y = regression()
    table = pd.DataFrame(X, columns=["a", "b", "c"])
    factors = pd.Series({"c": 0.0, "a": 9.0, "b": 1.0})
    expected = lineal.Lasso(penalty_factor=[9, 1, 0], bounds=(None, [9, 1, None])).fit(X, y).coef_
    model = lineal.Lasso(penalty_factor=factors, bounds=(None, factors.replace(0, np.inf)))
    np.testing.assert_array_equal(model.fit(table, y).coef_, expected)
    with pytest.raises(ValueError, match="no value for the column 'c'"):
        lineal.Lasso(penalty_factor=factors[1:]).fit(table, y)


@pytest.mark.once
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": -1},
        {"alpha": np.nan},
        {"l1_ratio": 1.5},
        {"bounds": (1, 0)},
        {"bounds": (np.inf, None)},
        {"bounds": (np.nan, 1)},
        {"bounds": ([0, 0], 1)},
        {"bounds": 3},
        {"bounds": (-2, -1), "positive": True},
        {"penalty_factor": [1, -1, 1]},
        {"penalty_factor": [1, 1]},
        {"scaling": "unit"},
        {"tol": -1},
        {"max_iter": 0},
        {"warm_start": "yes"},
    ],
    ids=str,
)
def test_bad_parameters_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        lineal.ElasticNet(**options).fit(*regression())


@pytest.mark.once
@linux_only
def test_200000_sparse_columns_fit_in_a_gigabyte():
    peak = run_python(f"""
        import numpy as np, lineal
        from scipy import sparse

        rng = np.random.default_rng(0)
        X = sparse.random_array((10_000, 200_000), density=5e-4, rng=rng, format="csr")
        y = X[:, :100].sum(axis=1) + rng.standard_normal(10_000)
        path = lineal.fit_path(lineal.Lasso(), X, y, eps=0.3)
        assert np.count_nonzero(path.coef[-1]) > 1000
        {PEAK}
        print(peak())
    """)
    assert int(peak) < 1e6
