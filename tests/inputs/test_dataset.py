"""Every way in gives the plain array's answer, or an error that names the cause."""

import datetime
import decimal
import itertools

import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.lib.stride_tricks import as_strided
from scipy import sparse

from lineal import LinearRegression, Ridge
from tests.helpers import assert_close, regression
from tests.reference.least_squares import ridge

NAMES = [f"x{j}" for j in range(11)]


def columns(X):
    return {name: X[:, j].copy() for j, name in enumerate(NAMES)}


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


def unevenly_chunked(X):
    cut = len(X) // 3
    pieces = {
        name: np.split(x, [cut + j, cut + j]) for j, (name, x) in enumerate(columns(X).items())
    }
    return pa.table({name: pa.chunked_array(chunks) for name, chunks in pieces.items()})


def with_duplicates(X):
    half = sparse.csr_array(X / 2)
    entries = np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr
    return sparse.csr_array(entries, shape=X.shape)


MIXED = dict(
    zip(NAMES, ["?", "i1", "f4", "u8", "f8", "i8", "i2", "u1", "u2", "u4", "i4"], strict=True)
)
NULLABLE = {"x0": "boolean", "x1": "Int32", "x2": "Float64", "x3": "double[pyarrow]", "x4": object}
FORMS = {
    "list": np.ndarray.tolist,
    "objects": lambda X: X.astype(object),
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "half": lambda X: X.astype(np.float16),
    "long double": lambda X: X.astype(np.longdouble),
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "strided float32 columns": lambda X: np.asfortranarray(np.repeat(X, 2, axis=0), "f4")[::2],
    "unmasked": lambda X: np.ma.array(X, mask=False),
    "pandas view": lambda X: pd.DataFrame(X, copy=False),
    "pandas columns": lambda X: pd.DataFrame(columns(X), copy=False),
    "pandas mixed": lambda X: pd.DataFrame(columns(X)).astype(MIXED),
    "pandas nullable": lambda X: pd.DataFrame(columns(X)).astype(NULLABLE),
    "polars": lambda X: pl.DataFrame(columns(X)).cast({"x0": pl.Boolean, "x1": pl.Decimal(9, 2)}),
    "polars mixed": lambda X: pl.DataFrame(columns(X)).cast({"x0": pl.Boolean, "x1": pl.Int8}),
    "polars chunks": lambda X: pl.from_arrow(unevenly_chunked(X), rechunk=False),
    "arrow chunks": unevenly_chunked,
    "arrow mixed": lambda X: pa.Table.from_pandas(pd.DataFrame(columns(X)).astype(MIXED)),
    "narwhals": lambda X: narwhals.from_native(pl.DataFrame(columns(X))),
    "arrow batch": lambda X: pa.record_batch(columns(X)),
    "coo": sparse.coo_matrix,
    "csr with duplicates": with_duplicates,
}


@pytest.mark.parametrize("n", [40, 7000])
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_fit(form, n):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (n, 11)).astype(float)
    X[:, 0] %= 2
    y = X.sum(axis=1) + 30 * rng.standard_normal(n)
    coef, intercept = ridge(X, y)
    for solver in ("auto", "qr"):
        model = LinearRegression(solver=solver).fit(form(X), y)
        assert_close(model.coef_, coef, 1e-11)
        assert_close(model.predict(form(X)), X @ coef + intercept, 1e-11)


@pytest.mark.parametrize(
    "column", [list, pd.Series, pl.Series, pa.array, lambda v: v[::-1].copy()[::-1]]
)
def test_targets_and_weights_as_columns(column):
    X, y = regression()
    weights = np.arange(len(X)) % 4
    assert_close(
        LinearRegression().fit(X, column(y), column(weights)).coef_, ridge(X, y, weights)[0], 1e-13
    )


def test_broadcast_memmap_and_decimal(tmp_path):
    X, y = regression()
    np.save(tmp_path / "x.npy", X)
    mapped = np.load(tmp_path / "x.npy", mmap_mode="r")
    model = LinearRegression().fit(mapped, list(map(decimal.Decimal, y)), np.broadcast_to(2.0, 40))
    assert_close(model.coef_, ridge(X, y)[0], 1e-13)
    twice = LinearRegression().fit(np.broadcast_to(X[:, :1], (40, 2)), y).coef_
    assert_close(twice, np.repeat(ridge(X[:, :1], y)[0] / 2, 2), 1e-13)


@pytest.mark.parametrize("shape", [(50, 3), (50, 20), (3000, 4), (3000, 9), (3000, 20), (12, 40)])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
def test_any_strides(shape, dtype):
    n, p = shape
    rng = np.random.default_rng(0)
    pool = (9 * rng.standard_normal(250_000)).astype(dtype)
    steps = itertools.product([0, 1, -1, 2, p, -p - 1], [0, 1, -1, 3, n])
    for strides in pool.itemsize * np.array(list(steps)):
        X = as_strided(pool[100_000:], shape, strides)
        y = as_strided(pool[100_007:], (n, 9), strides)
        model = Ridge().fit(X, y)
        expected, intercept = ridge(X.astype(float), y.astype(float), alpha=1)
        np.testing.assert_allclose(model.coef_, expected, atol=1e-9)
        np.testing.assert_allclose(model.predict(X), X @ expected.T + intercept, atol=1e-8)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_are_matched_by_name(table):
    X, y = regression(40, 11)
    model = LinearRegression().fit(table(columns(X)), y)
    assert model.feature_names_in_.tolist() == NAMES
    shuffled = {"note": ["text"] * 40} | dict(reversed(columns(X).items()))
    assert_close(model.predict(table(shuffled)), model.predict(X), 1e-14)
    del shuffled["x4"]
    with pytest.raises(ValueError, match=r"lacks columns .* 'x4'"):
        model.predict(table(shuffled))


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_float32_column_keeps_its_precision_among_others(table):
    X, y = regression(40, 2)
    rounded_sum = X.sum(axis=1).astype(np.float32)
    assert (
        LinearRegression().fit(table({"a": X[:, 0], "b": X[:, 1], "c": rounded_sum}), y).rank_ == 2
    )


def test_numbered_columns_are_matched_by_label_too():
    X, y = regression()
    model = LinearRegression().fit(pd.DataFrame(X), y)
    assert_close(model.predict(pd.DataFrame(X)[[2, 0, 1]]), model.predict(X), 1e-14)


def test_pandas_indexes_must_agree():
    X, y = regression()
    backwards = pd.Series(np.abs(y))[::-1]
    with pytest.raises(ValueError, match="indexes of X and y differ"):
        LinearRegression().fit(pd.DataFrame(X), backwards)
    with pytest.raises(ValueError, match="indexes of y and sample_weight differ"):
        LinearRegression().fit(X, pd.Series(y), backwards)


def with_null(table, dtype):
    def build(X):
        values = [int(value) for value in X[:, 1]]
        values[17] = None
        column = pd.array(values, dtype=dtype) if table is pd.DataFrame else values
        return table({"a": X[:, 0], "b": column, "c": X[:, 2]})

    return build


def with_value(value, form=np.asarray):
    def build(X):
        X = X.copy()
        X[17, 1] = value
        return form(X)

    return build


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_value(np.nan), "X contains NaN .* row 17, column 1"),
        (with_value(-np.inf, np.asfortranarray), "X contains infinity in row 17, column 1"),
        (with_value(np.nan, sparse.csc_array), "X contains NaN .* row 17, column 1"),
        (with_value(99, lambda X: np.ma.masked_equal(X, 99)), "missing value.* row 17, column 1"),
        (with_null(pd.DataFrame, "Int64"), "missing value.* row 17, column 'b'"),
        (with_null(pl.DataFrame, None), "missing value.* row 17, column 'b'"),
        (with_null(pa.table, None), "missing value.* row 17, column 'b'"),
    ],
)
@pytest.mark.parametrize("n", [40, 100_000])
def test_a_missing_value_is_located(spoil, message, n):
    X, y = regression(n, noise=1)
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(spoil(X), y)
    with pytest.raises(ValueError, match=message):
        LinearRegression(solver="qr").fit(spoil(X), y, np.arange(n) != 17)
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(X, y).predict(spoil(X))


X, Y = regression(4, 2)
TODAY = datetime.date(2020, 1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X * 1j, Y), "complex"),
        ((X.astype(str), Y), "X holds text"),
        ((X, np.array([1, 2, "3", 4], dtype=object)), "y holds text such as '3'"),
        ((np.zeros((4, 1), "M8[D]"), Y), "X holds dates"),
        ((pd.DataFrame({"city": list("abcd")}), Y), "column 'city' holds text"),
        ((pd.DataFrame({"kind": pd.Categorical([1, 2, 1, 2])}), Y), "column 'kind' .* category"),
        ((pd.DataFrame({"day": pd.date_range(TODAY, periods=4)}), Y), "column 'day' holds dates"),
        ((pl.DataFrame({"day": [TODAY] * 4}), Y), "column 'day' .* Date"),
        ((pa.table({"city": list("abcd")}), Y), "column 'city' holds text"),
        ((X[:0], Y[:0]), "no rows"),
        ((X[:, :0], Y), "0 feature"),
        ((X[:, 0], Y), "Reshape your data"),
        (([[1, 2], [3]], [1, 2]), "rows differ in length"),
        ((X, Y[:3]), "X has 4 rows but y has 3"),
        (
            (X, pd.Series([1, 2, np.nan, 4], name="price")),
            "y contains NaN .* row 2, column 'price'",
        ),
        ((X, Y, [1, 1]), "X has 4 rows but sample_weight has 2"),
        ((X, Y, [1, 1, -2, 1]), r"sample_weight is negative \(-2\) in row 2"),
        ((X, Y, [1, np.nan, 1, 1]), "sample_weight contains NaN .* row 1"),
        ((X, Y, [0, 0, 0, 0]), "sample_weight is zero"),
        ((X, Y, [1e308] * 4), "sample_weight is too large"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression().fit(*arguments)


def test_a_corrupt_sparse_matrix_is_refused():
    matrix = sparse.csr_array(X)
    matrix.indices[-1] = 10**6
    with pytest.raises(ValueError, match="corrupt"):
        LinearRegression().fit(matrix, Y)


def test_wide_frames_are_matched_by_the_names_they_have_now():
    X, y = regression(100, 40)
    frame = pd.DataFrame(X).add_prefix("x")
    model = LinearRegression().fit(frame, y)
    expected = model.predict(X)
    for table in (frame, frame.iloc[:, ::-1], frame.copy(), frame):
        np.testing.assert_allclose(model.predict(table), expected, rtol=1e-12)
    with pytest.raises(ValueError, match="lacks columns"):
        model.predict(frame.rename(columns={"x7": "z7"}))
