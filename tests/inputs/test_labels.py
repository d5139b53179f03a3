import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lineal.inputs.labels import read_labels

pytestmark = pytest.mark.once

WORDS = ["pear", "", "a much longer label", "pear", "é", "a much longer label!"]


def assert_labels(values, expected):
    keys, codes = read_labels(values, "groups")
    assert keys.tolist() == sorted(set(expected))
    assert keys[codes].tolist() == list(expected)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        tuple,
        np.array,
        lambda words: np.array(words, dtype="T"),
        pd.Series,
        pd.Categorical,
        lambda words: pd.Series(words, dtype="category"),
        pl.Series,
        lambda words: pl.Series(words, dtype=pl.Categorical),
        lambda words: pl.DataFrame({"g": words}),
        pa.array,
        lambda words: pa.array(words, pa.string_view()),
        lambda words: pa.chunked_array(
            [pa.array(words[:2]).dictionary_encode(), pa.array(words[2:]).dictionary_encode()]
        ),
    ],
)
def test_text(convert):
    assert_labels(convert(WORDS), WORDS)


@given(st.lists(st.integers(-(2**63), 2**63 - 1)) | st.lists(st.floats(allow_nan=False)))
def test_numbers(values):
    assert_labels(values, values)


@pytest.mark.parametrize("dtype", ["u1", ">i4", "u8", "f4", "?", "M8[D]", "S3"])
@pytest.mark.parametrize("spread", [300, 10**6])
def test_many_labels_of_each_type(dtype, spread):
    values = np.random.default_rng(0).integers(spread, size=20_000).astype(dtype)[::-1]
    assert_labels(values, values.tolist())


@pytest.mark.parametrize(
    "values",
    [
        [1.0, np.nan],
        ["a", None],
        ["a", np.nan],
        np.ma.array([1, 2], mask=[0, 1]),
        np.array(["2020", "NaT"], "M8[Y]"),
        pd.Series([1, None], dtype="Int64"),
        pd.Series(["a", None], dtype="string"),
        pl.Series(["a", None]),
        pa.array([1, None]),
    ],
)
def test_a_missing_label_is_refused(values):
    with pytest.raises(ValueError, match="groups has a missing value in row 1"):
        read_labels(values, "groups")


def test_several_columns():
    rows = np.random.default_rng(0).integers(3, size=(50, 3))
    for values in (rows, rows.tolist(), list(rows.T), tuple(rows.T.tolist()), pl.DataFrame(rows)):
        keys, codes = read_labels(values, "groups")
        assert keys.tolist() == np.unique(rows, axis=0).tolist()
        assert keys[codes].tolist() == rows.tolist()


def test_numbers_and_text_are_not_confused():
    with pytest.raises(ValueError, match="cannot be sorted"):
        read_labels([1, "1"], "groups")
