"""Whatever Arrow is trusted with, it must read as the row-by-row parser does."""

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lineal.files.blocks import Block
from lineal.files.cells import NumberStyle
from lineal.files.records import split_records
from lineal.files.tidy import TidyParser

pytestmark = pytest.mark.once

NUMBERS = [
    "1",
    "-2.5",
    "2,5",
    "1.250",
    "1e3",
    "+1",
    " 7 ",
    '"3"',
    "",
    "NA",
    "-",
    "inf",
    "0x1",
    "1e",
]
TEXTS = ["a", "", " ", '""', '"a;b"', '"a\nb"', '"a""b"', '"a', 'a"', '"a"b', ' "a"', "é"]
ENDINGS = ["\n", "\r\n", "\r", "\n\n", ";\n"]
ROWS = st.tuples(*map(st.sampled_from, (NUMBERS, [";"], TEXTS, ENDINGS))).map("".join)


def parse(text, decimal=".", delimiter=";"):
    block = Block(text.encode(), 1, 1)
    parser = TidyParser(delimiter, decimal, 2, {"0": pa.float64(), "1": pa.string()})
    ((_, table),) = parser.parse([block])
    return block, table


@settings(max_examples=300)
@given(
    st.lists(ROWS, min_size=1, max_size=3),
    st.sampled_from(".,"),
    st.sampled_from([";", " ", "\t  "]),
)
def test_both_parsers_agree(rows, decimal, gap):
    block, table = parse("".join(rows).replace(";", gap), decimal, gap[-1])
    if table is not None:
        records = split_records(block.lines(), gap[-1])
        expected = [(str(NumberStyle(decimal).read(x)), word) for *_, (x, word) in records]
        numbers, words = table["0"].to_numpy(), table["1"].to_pylist()
        assert list(zip(map(str, numbers), map(str.strip, words), strict=True)) == expected


@pytest.mark.parametrize("text", ['1;"a;b"\r\n2;"two\nlines"', "NA;a\n\n-;\n;b\n"])
def test_quotes_and_missing_values_are_tidy(text):
    assert len(parse(text)[1]) == text.count(";") - text.count("a;b")
