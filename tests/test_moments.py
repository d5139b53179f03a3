import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from lineal import LinearRegression, Moments
from tests.helpers import assert_close, parameters, regression
from tests.reference.least_squares import digits, exact_least_squares


def assert_describes(moments, X, y, weights=None):
    X, y = X.astype(float), y.astype(float)
    p = X.shape[1]
    both = np.column_stack([X, y])
    mean = np.average(both, axis=0, weights=weights)
    cov = np.cov(both, rowvar=False, aweights=weights, ddof=0)
    assert moments.n_rows == (len(X) if weights is None else np.count_nonzero(weights))
    np.testing.assert_allclose(np.r_[moments.x_mean, moments.y_mean], mean, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(moments.x_cov, cov[:p, :p], rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(moments.xy_cov, cov[:p, p:], rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(moments.y_std**2, cov.diagonal()[p:], rtol=1e-11, atol=1e-11)


@given(
    n=st.sampled_from([1, 2, 7, 63, 130, 1023, 1500, 9001]),
    p=st.integers(1, 70),
    targets=st.sampled_from([1, 2, 9, 40]),
    order=st.sampled_from("CF"),
    dtype=st.sampled_from(["f8", "f4", "i2"]),
    weighted=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_agrees_with_numpy(n, p, targets, order, dtype, weighted, seed):
    rng = np.random.default_rng(seed)
    X = np.array(3 + 5 * rng.standard_normal((n, p)), dtype=dtype, order=order)
    y = np.array(rng.standard_normal((n, targets)), order=order)
    weights = np.r_[1.0, rng.random(n - 1) * (rng.random(n - 1) > 0.2)] if weighted else None
    assert_describes(Moments.from_data(X, y, weights), X, y, weights)


@pytest.mark.parametrize("p", range(1, 11))
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("weighted", [False, True])
def test_few_columns_in_rows_of_any_stride(p, dtype, weighted):
    rng = np.random.default_rng(p)
    wider = (np.arange(p + 1) + 3 * rng.standard_normal((9001, p + 1))).astype(dtype)
    weights = rng.integers(0, 4, 9001) / 3 if weighted else None
    for X in wider[:, :p].copy(), wider[:, :p], wider[::-1, 1:]:
        for targets in {1, min(4, 11 - p)}:
            y = rng.standard_normal((9001, targets))
            moments = Moments.from_data(X, y, weights)
            assert_describes(moments, X, y, weights)
            counted = X if weights is None else X[weights > 0]
            ranges = moments.state[7:][: 6 * (p + targets)].reshape(6, -1)[4:, :p]
            np.testing.assert_array_equal(ranges, [counted.min(axis=0), counted.max(axis=0)])


@pytest.mark.parametrize("p", [2, 4, 7, 10])
@pytest.mark.parametrize("weight", [None, 0, 1])
def test_a_nan_among_few_columns_is_found(p, weight):
    X, y = regression(9001, p, noise=1)
    weights = None if weight is None else np.r_[np.ones(9000), weight]
    for j in range(p):
        spoilt = X.copy()
        spoilt[9000, j] = np.nan
        with pytest.raises(ValueError, match=f"row 9000, column {j}"):
            Moments.from_data(spoilt, y, weights)


@pytest.mark.parametrize("p", [3, 7, 30])
@pytest.mark.parametrize(("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4")])
@pytest.mark.parametrize(("noise", "weighted"), [(9, False), (9, True), (0, False), (0, True)])
def test_hundreds_of_targets(p, order, dtype, noise, weighted):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((700, p))
    y = X @ rng.standard_normal((p, 301)) + noise * rng.standard_normal((700, 301))
    y = np.array(y, dtype=dtype, order=order)
    weights = rng.random(700) if weighted else None
    assert_describes(Moments.from_data(X, y, weights), X, y, weights)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n", [3000, 3001, 3002])
def test_no_column_loses_digits_beside_a_larger_one(n, weighted):
    rng = np.random.default_rng(n)
    noise = rng.standard_normal((n, 48))
    spiked = noise[:, :8].copy()
    spiked[rng.choice(n, 8, replace=False), range(8)] = 1e9
    X = np.column_stack(
        [
            spiked,
            2.0**30 + noise[:, 8:16],
            noise[:, 16:24] * np.logspace(-12, 0, n)[:, None],
            noise[:, 24:32] > 2.7,
            noise[:, 32:40].cumsum(axis=0),
            noise[:, 40:],
        ]
    )[:, rng.permutation(48)]
    weights = 4.0 ** rng.integers(-3, 3, n) if weighted else np.ones(n)
    moments = Moments.from_data(X, rng.standard_normal(n), weights if weighted else None)

    shifted = (X - np.median(X, axis=0)).astype(np.longdouble)
    centred = shifted - np.average(shifted, axis=0, weights=weights)
    expected = centred.T * weights @ centred / weights.sum()
    spread = np.sqrt(expected.diagonal())
    assert np.abs((moments.x_cov - expected) / np.outer(spread, spread)).max() < 1e-14


@pytest.mark.parametrize("density", [0.005, 0.5])
@pytest.mark.parametrize("weighted", [False, True])
def test_sparse(density, weighted):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 150), density=density, rng=rng, format="csc")
    y = rng.standard_normal((3000, 3))
    weights = rng.integers(0, 4, 3000) / 3 if weighted else None
    assert_describes(Moments.from_data(X, y, weights), X.toarray(), y, weights)


@given(cuts=st.lists(st.integers(0, 200), max_size=8), seed=st.integers(0, 1000))
def test_any_split_adds_up_to_the_whole(cuts, seed):
    X, y = regression(200, 5, targets=2, seed=seed)
    weights = np.random.default_rng(seed).integers(0, 3, 200).astype(float)
    pieces = zip(*(np.split(values, sorted(cuts)) for values in (X, y, weights)), strict=True)
    assert_describes(Moments.from_batches(pieces), X, y, weights)


@pytest.mark.parametrize("n", [300, 200_000])
@pytest.mark.parametrize("noise", [0, 3])
def test_bit_identical_for_any_thread_count(n, noise):
    X, y = regression(n, 30, noise=noise)
    weights = np.random.default_rng(1).random(n)
    states = [Moments.from_data(X, y, weights, n_jobs=jobs).state.tobytes() for jobs in (1, 2, 7)]
    assert len(set(states)) == 1


def test_weight_totals():
    weights = np.exp(np.random.default_rng(0).uniform(-30, 30, 10_000))
    weights[::5] = 0
    moments = Moments.from_data(*regression(10_000), weights)
    assert moments.weight_sum == float(sum(map(Fraction, weights)))
    assert moments.log_weight_sum == pytest.approx(np.log(weights[weights > 0]).sum(), rel=1e-12)


@pytest.mark.parametrize("repeats", [1, 300])
def test_weights_cost_no_digits_on_hard_data(repeats):
    rng = np.random.default_rng(0)
    X = np.vander(rng.uniform(3, 9, 40), 9, increasing=True)[:, 1:]
    y = X.sum(axis=1) + rng.standard_normal(40)
    weights = np.exp(rng.uniform(-5, 5, 40))
    repeated = np.tile(X, (repeats, 1)), np.tile(y, repeats), np.tile(weights, repeats)
    model = LinearRegression().fit(*repeated)
    assert digits(parameters(model), exact_least_squares(X, y, weights)) >= 12


@pytest.mark.parametrize("n", [50, 20_000])
@pytest.mark.parametrize("outlier", [0.0, 1e300, -1e-300])
def test_a_row_that_the_sample_misses(n, outlier):
    X, y = regression(n, noise=1)
    X[:, 0] += 1e9
    X[:, 1] = 0
    X[1, :2] = outlier
    moments = Moments.from_data(X, y)
    scale = np.abs(X).max(axis=0, initial=1e-300)
    np.testing.assert_allclose(moments.x_std, (X / scale).std(axis=0) * scale, rtol=1e-9)


@pytest.mark.parametrize("n", [50, 20_000])
def test_rows_of_zero_weight_leave_no_trace(n):
    X, y = regression(n, noise=1)
    weights = np.arange(n) % 3 * 1.0
    spoilt = np.where(weights[:, None] == 0, 1e308, X * 1e-10)
    found = LinearRegression().fit(spoilt, y, weights)
    assert_close(found.coef_, LinearRegression().fit(X, y, weights).coef_ * 1e10, 1e-12)


def test_a_timestamp_among_sparse_columns():
    X = np.c_[1.7e9 + np.arange(600), np.eye(200).repeat(3, axis=0)]
    X[5, 0], y, weights = 0, np.sin(np.arange(600)), np.arange(600) != 5
    found = Moments.from_data(sparse.csr_array(X), y, weights)
    expected = np.cov(np.c_[X, y][weights].T, ddof=0)
    np.testing.assert_allclose(found.x_cov, expected[:-1, :-1], rtol=1e-11, atol=1e-14)
    np.testing.assert_allclose(found.xy_cov, expected[:-1, -1], rtol=1e-11, atol=1e-14)


def test_sum_and_pickle():
    X, y = regression()
    total = sum(Moments.from_data(X[i::2], y[i::2]) for i in range(2))
    restored = pickle.loads(pickle.dumps(total))
    assert b"lineal._core" not in pickle.dumps(total)
    assert_close(restored.x_cov, np.cov(X.T, ddof=0), 1e-14)
    assert restored.y_mean == pytest.approx(y.mean())
    assert restored.xy_cov.shape == (3,)


def test_batches_are_matched_by_name():
    X, y = regression()
    frame = pd.DataFrame(X, columns=list("abc"))
    batches = [(frame[:20], y[:20]), (frame[20:][list("cab")], y[20:])]
    assert_close(Moments.from_batches(batches).x_cov, np.cov(X.T, ddof=0), 1e-14)
    with pytest.raises(ValueError, match="'a' meets 'c'"):
        Moments.from_data(*batches[0]) + Moments.from_data(*batches[1])


def test_bad_batches_are_named():
    X, y = regression()
    with pytest.raises(ValueError, match="no batches"):
        Moments.from_batches([])
    with pytest.raises(ValueError, match=r"batch 0 must be \(X, y\)"):
        Moments.from_batches([X])
    with pytest.raises(ValueError, match="in batch 1: X has 2 features"):
        Moments.from_batches([(X, y), (X[:, :2], y)])
    with pytest.raises(ValueError, match="no rows"):
        LinearRegression().fit_moments(Moments.from_data(X[:0], y[:0]))
