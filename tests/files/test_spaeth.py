import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from tests.reference.published import reference_path

pytestmark = pytest.mark.once

SAMPLE = """\
#  plots.txt
#
#  There are 3 rows, and 3 columns.

3 columns
3 rows
Index
Rain (mm), in May
Yield
 1   14.5   620
 2   28    1315
 3\t41.25  2120
"""
EXPECTED = {"Index": [1, 2, 3], "Rain (mm), in May": [14.5, 28, 41.25], "Yield": [620, 1315, 2120]}


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE,
        SAMPLE.replace("\n", "\r\n\r\n"),
        "\ufeff" + SAMPLE + "\n# The end.\n",
        SAMPLE.replace("3 columns\n3 rows", "3\n3"),
        SAMPLE.replace("3 columns\n3 rows", "  3  Columns\n3 ROWS  "),
        SAMPLE.replace("14.5", "14,5").replace("41.25", "41,25"),
    ],
)
def test_the_layout_is_recognised(write, content):
    assert lineal.read_table(write(content, "plots.txt")).to_dict("list") == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n3 rows", "\n4 rows", "declares 4 rows but has 3"),
        ("\n3 rows", "\n2 rows", "declares 2 rows but has 3"),
        ("\n3 rows", "\n999999999999999999 rows", "but has 3"),
        ("\n3 columns", "\n4 columns", "line 5 declares 4 columns, but 3 names follow"),
        ("\n3 columns", "\n999999999999 columns", "but 3 names follow"),
        ("\n3 columns", "\n0 columns", "declares 0 columns"),
        ("\n3 columns", "\n2 columns", "line 9: expected 2 cells but found 1"),
        ("1315", "", "line 11: expected 3 cells but found 2"),
        ("1315", "l315", "line 11, column 'Yield': 'l315' is not a number"),
    ],
)
def test_a_fault_is_placed(write, old, new, message):
    with pytest.raises(ValueError, match=rf"plots\.txt.*{message}"):
        lineal.read_table(write(SAMPLE.replace(old, new), "plots.txt"))


@pytest.mark.parametrize(("name", "skip"), [("x01", 33), ("x06", 37)])
def test_burkardts_files(name, skip):
    path = reference_path(f"spaeth/{name}.txt")
    np.testing.assert_array_equal(lineal.read_table(path), np.loadtxt(path, skiprows=skip))


EDITS = st.tuples(
    st.integers(0, len(SAMPLE)), st.integers(0, 30), st.text('09 \n\r\t#".,;-e\0²٣x', max_size=4)
)


@settings(max_examples=60)
@given(st.lists(EDITS, min_size=1, max_size=4))
def test_a_mangled_file_is_read_or_refused_by_name(tmp_path_factory, edits):
    text = SAMPLE
    for start, length, insert in edits:
        text = text[:start] + insert + text[start + length :]
    path = tmp_path_factory.getbasetemp() / "mangled.txt"
    path.write_bytes(text.encode())
    try:
        outcome = lineal.read_table(path).shape[0] <= len(text.splitlines())
    except ValueError as error:
        outcome = str(error).startswith(str(path))
    assert outcome
