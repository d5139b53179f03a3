"""Whatever DuckDB is trusted with, it must read as the row-by-row parser does."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from lineal.files.text import TextFile

pytestmark = pytest.mark.once

NUMBERS = ["1", "-2.5", "2,5", "1.250", "1e3", "+1", " 7 ", '"3"', "", "NA", "-", "inf"]
NOT_NUMBERS = ["0x1", "1e", "1_0", "+-1"]
TEXTS = ["a", "a_b", "", " ", "é", "Total", '""', '"a;b"', '"a\nb"', '"a""b"']
STRAY_QUOTES = ['"a', 'a"', '"a"b', ' "a"']
ENDINGS = ["\n"] * 8 + ["\r\n", "\r", "\n\n", "\n;\n", ";\n"]
CELLS = TEXTS * 2 + STRAY_QUOTES, [";"], NUMBERS * 2 + NOT_NUMBERS, ENDINGS
ROWS = st.tuples(*map(st.sampled_from, CELLS)).map("".join)


@settings(max_examples=60)
@given(st.lists(ROWS, min_size=1, max_size=3), st.sampled_from(".,"))
def test_a_file_is_read_or_refused_as_it_is_row_by_row(tmp_path_factory, rows, decimal):
    path = tmp_path_factory.getbasetemp() / "rows.csv"
    path.write_bytes("".join(["g;x\n", "a;1\n" * 20, *rows]).encode())

    def outcome():
        try:
            return lineal.read_table(path, decimal=decimal).to_csv()
        except (ValueError, UserWarning) as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lineal.files.text._SAMPLE_CHARACTERS", 0)
        expected = outcome()
        patch.setattr("lineal.files.text._SMALL_FILE", 0)
        assert outcome() == expected


@pytest.mark.parametrize("name", ["data.csv", "data.csv.GZ"])
@pytest.mark.parametrize("word", ["a", "1_0"])
@pytest.mark.parametrize("decimal", ".,")
def test_quotes_underscores_and_missing_values_are_tidy(write, monkeypatch, name, word, decimal):
    monkeypatch.setattr("lineal.files.text._SMALL_FILE", 0)
    monkeypatch.delattr(TextFile, "_records")  # So that DuckDB itself must succeed.
    content = f'g;x\n"a;b";1{decimal}5\n"two\nlines";NA\n\n{word};2\nb;\n'.encode()
    table = lineal.read_table(write(gzip.compress(content) if "GZ" in name else content, name))
    assert table["g"].tolist() == ["a;b", "two\nlines", word, "b"]
    assert table["x"].fillna(0).tolist() == [1.5, 0, 2, 0]


@pytest.mark.parametrize("word", ["a", "a_b"])
def test_a_very_wide_file_is_tidy(write, monkeypatch, word):
    monkeypatch.delattr(TextFile, "_records")
    header = ",".join(f"x{j}" for j in range(1500))
    table = lineal.read_table(write(f"{header},g\n" + f"{'1.5,' * 1500}{word}\n" * 30))
    assert table.shape == (30, 1501)
