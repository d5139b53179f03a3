"""Where a file is cut into blocks must change nothing."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from lineal.files.blocks import read_blocks
from lineal.files.tidy import TidyParser

pytestmark = pytest.mark.once

TEXTS = ["a", "", "é", "Total", '"a,b"', '"a\nb"', '"a\r\n""b"""', '5"', ' "a" ', '"a']
ENDINGS = ["\n"] * 4 + ["\r\n", "\r", "\n\n", "\n,\n", ",\n"]
NUMBERS = ["1", "2.5"] * 4 + ["", " NA ", "x"]
ROWS = st.tuples(*map(st.sampled_from, (TEXTS, [","], NUMBERS, ENDINGS))).map("".join)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("blocks") / "data.csv"


@settings(max_examples=150)
@given(
    st.text('a"é\r\n', max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.integers(1, 12),
    st.integers(0, 3),
)
def test_blocks_hold_each_line_once_and_know_its_number(path, text, encoding, size, skip):
    path.write_bytes(text.encode(encoding))
    found = [
        pair
        for block in read_blocks(path, encoding.removesuffix("-sig"), size, skip)
        for pair in zip(range(block.first_line, block.last_line + 1), block.lines(), strict=True)
    ]
    assert found == list(enumerate(text.splitlines(keepends=True), start=1))[skip:]


@settings(max_examples=60)
@given(st.lists(ROWS, max_size=8), st.integers(1, 30))
def test_a_file_is_read_or_refused_as_it_is_row_by_row(path, rows, size):
    path.write_bytes("".join(["g,x\na,1\nb,2\n", *rows]).encode())

    def outcome():
        try:
            return lineal.read_table(path, ",", skip=0, text="g").to_csv()
        except (ValueError, UserWarning):
            return None

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TidyParser, "_table", lambda *_: None)
        expected = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lineal.files.text._BLOCK_BYTES", size)
        patch.setattr("lineal.files.text._COLUMN_BYTES", 0)
        assert outcome() == expected
