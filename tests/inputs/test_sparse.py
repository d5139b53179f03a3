"""Sparse matrices in every state that SciPy allows, and in some that it does not."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import lineal
from lineal import _core
from lineal.inputs import read_dataset
from tests.helpers import assert_close

FORMATS = ["csr", "csc", "coo"]


def untidy(rng, shape, size, form, index_type=np.int32, value_type=float):
    """Entries in any order, with repeats, and the dense matrix that they add up to."""
    rows, cols = (rng.integers(length, size=size) for length in shape)
    values = (rng.integers(-99, 100, size) / 8).astype(value_type)
    dense = np.zeros(shape)
    np.add.at(dense, (rows, cols), values)
    if form == "coo":
        matrix = sparse.coo_array((values, (rows, cols)), shape)
        matrix.coords = tuple(part.astype(index_type) for part in matrix.coords)
        return matrix, dense
    lines, places = (rows, cols) if form == "csr" else (cols, rows)
    order = np.argsort(lines, kind="stable")
    starts = np.searchsorted(lines[order], np.arange(shape[form == "csc"] + 1))
    matrix = getattr(sparse, f"{form}_array")((values[order], places[order], starts), shape)
    matrix.indices, matrix.indptr = places[order].astype(index_type), starts.astype(index_type)
    return matrix, dense


def predictor(coef):
    model = lineal.Ridge().fit(np.eye(2, coef.shape[1]), np.ones((2, len(coef))))
    model.coef_, model.intercept_ = coef, np.arange(len(coef))
    return model


@settings(max_examples=150)
@given(
    shape=st.sampled_from([(1, 1), (7, 3), (3, 2000), (60, 40), (3000, 9)]),
    size=st.sampled_from([0, 1, 30, 1024, 2500, 40_000]),
    form=st.sampled_from(FORMATS),
    index_type=st.sampled_from([np.int32, np.int64]),
    value_type=st.sampled_from(["f8", "f4", "i2"]),
    tidy=st.booleans(),
    targets=st.sampled_from([1, 2, 9, 35]),
    seed=st.integers(0, 1000),
)
def test_reads_as_the_dense_matrix(shape, size, form, index_type, value_type, tidy, targets, seed):
    rng = np.random.default_rng(seed)
    matrix, dense = untidy(rng, shape, size, form, index_type, value_type)
    if tidy and value_type != "i2":
        matrix.sum_duplicates()
    before = matrix.data.copy()
    coef = rng.integers(-9, 10, (targets, shape[1])).astype(float)
    predicted = predictor(coef).predict(matrix).reshape(-1, targets)
    np.testing.assert_array_equal(predicted, dense @ coef.T + np.arange(targets))

    weights = np.r_[1, rng.integers(0, 3, shape[0] - 1)] if seed % 2 else None
    ours, theirs = (read_dataset(X, dense[:, 0], weights) for X in (matrix, dense))
    np.testing.assert_array_equal(_core.to_dense(ours.x), dense)
    for scaling in ("zscore", "minmax"):
        scales = (_core.feature_scales(data, scaling, True, 0) for data in (ours, theirs))
        np.testing.assert_allclose(*scales, rtol=1e-12)
    np.testing.assert_array_equal(matrix.data, before)


@settings(max_examples=200)
@given(
    form=st.sampled_from(FORMATS),
    index_type=st.sampled_from([np.int32, np.int64]),
    damage=st.sampled_from([-1, -(2**31), 80, 10**6, 2**31 - 1, 2**32 + 1, 5, "short"]),
    seed=st.integers(0, 1000),
)
def test_damaged_positions_are_refused_or_harmless(form, index_type, damage, seed):
    rng = np.random.default_rng(seed)
    matrix, _ = untidy(rng, (80, 80), 1500, form, index_type)
    arrays = list(matrix.coords) if form == "coo" else [matrix.indptr, matrix.indices]
    which = seed % 2
    if damage == "short":
        arrays[which] = arrays[which][:-1]
    else:
        value = np.array(damage).astype(index_type)
        arrays[which][rng.integers(len(arrays[which]))] = value
    if form == "coo":
        matrix.coords = tuple(arrays)
    else:
        matrix.indptr, matrix.indices = arrays
    y = rng.standard_normal(80)
    for use in (
        predictor(np.ones((1, 80))).predict,
        lambda X: lineal.Ridge().fit(X, y),
        lambda X: lineal.StochasticGradientDescent().partial_fit(X, y),
    ):
        # A small number may just move an entry, or the end of a line.
        harmless = damage != "short" and 0 <= value < (80 if form == "coo" or which else 1500)
        with (
            contextlib.suppress(ValueError)
            if harmless
            else pytest.raises(ValueError, match="corrupt")
        ):
            use(matrix)


@pytest.mark.parametrize("form", FORMATS)
def test_a_missing_value_in_a_huge_matrix_is_named_at_once(form):
    size = 500_000
    X = sparse.coo_array(([1.0, np.nan], ([3, size - 2], [5, size - 7])), (size, size)).asformat(
        form
    )
    for use in (predictor(np.zeros((1, size))).predict, lambda X: lineal.lstsq(X, np.ones(size))):
        with pytest.raises(ValueError, match=f"NaN .* row {size - 2}, column {size - 7}"):
            use(X)


@pytest.mark.parametrize("form", FORMATS)
def test_threads_do_not_change_the_result(form):
    rng = np.random.default_rng(0)
    X = sparse.random_array((30_000, 1200), density=0.02, rng=rng, format=form)
    y = rng.standard_normal((30_000, 3))
    for rows, targets in ((X, y), (X, y[:, 0]), (X.tocsc()[:, :300].asformat(form), y)):
        one, many = (lineal.Ridge(n_jobs=jobs).fit(rows, targets) for jobs in (1, 5))
        assert_close(one.coef_, many.coef_, 0)
        assert_close(one.predict(rows), many.predict(rows), 0)
