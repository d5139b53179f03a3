"""Whatever a library is trusted with, it must read as the row-by-row parser does."""

import gzip
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from lineal.files.survey import Survey
from lineal.files.text import TextFile
from tests.files.libraries import LIBRARIES, read_with

pytestmark = pytest.mark.once


@pytest.fixture(params=LIBRARIES)
def _library_alone(request, monkeypatch):
    read_with(request.param, monkeypatch)
    monkeypatch.delattr(TextFile, "_records")


library_alone = pytest.mark.usefixtures("_library_alone")

NUMBERS = ["1", "-2.5", "2,5", "1.250", "1e3", "+1", " 7 ", '"3"', "", "NA", "-", "inf"]
NOT_NUMBERS = ["0x1", "1e", "1_0", "+-1", "1 2", "1e999", "nan", "Infinity", ".5", "5.", "\t"]
TEXTS = ["a", "a_b", "", " ", "é", "Total", '""', '"a;b"', '"a\nb"', '"a""b"']
STRAY_QUOTES = ['"a', 'a"', '"a"b', ' "a"', '"a" ', 'a"b"', '  "a"']
ENDINGS = ["\n"] * 8 + ["\r\n", "\r", "\n\n", "\n;\n", ";\n"]
CELLS = TEXTS * 2 + STRAY_QUOTES, [";"], NUMBERS * 2 + NOT_NUMBERS, ENDINGS
ROWS = st.tuples(*map(st.sampled_from, CELLS)).map("".join)


@settings(max_examples=60)
@given(st.lists(ROWS, min_size=1, max_size=3), st.sampled_from(".,"), st.integers(70, 100))
def test_a_file_is_read_or_refused_as_it_is_row_by_row(tmp_path_factory, rows, decimal, run):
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
        patch.setattr("lineal.files.arrow_parser._RUN_BYTES", run)
        for library in LIBRARIES:
            with pytest.MonkeyPatch.context() as inner:
                read_with(library, inner)
                assert outcome() == expected, library


@pytest.mark.parametrize("name", ["data.csv", "data.csv.GZ"])
@pytest.mark.parametrize("word", ["a", "1_0"])
@pytest.mark.parametrize("decimal", ".,")
@pytest.mark.parametrize("mark", ["", "\N{BYTE ORDER MARK}"])
@library_alone
def test_quotes_underscores_and_missing_values_are_tidy(write, name, word, decimal, mark):
    content = f'{mark}g;x\n"a;b";1{decimal}5\n"two\nlines";NA\n\n{word};2\nb;\n'.encode()
    table = lineal.read_table(write(gzip.compress(content) if "GZ" in name else content, name))
    assert table["g"].tolist() == ["a;b", "two\nlines", word, "b"]
    assert table["x"].fillna(0).tolist() == [1.5, 0, 2, 0]


@pytest.mark.parametrize("word", ["a", "a_b"])
@library_alone
def test_a_very_wide_file_is_tidy(write, word):
    header = ",".join(f"x{j}" for j in range(1500))
    table = lineal.read_table(write(f"{header},g\n" + f"{'1.5,' * 1500}{word}\n" * 30))
    assert table.shape == (30, 1501)


def test_inch_marks_are_tidy_for_arrow(write, monkeypatch):
    monkeypatch.delattr(TextFile, "_records")
    table = lineal.read_table(write("size,x\n" + '5" pipe,1\n"a, b",2\n' * 999))
    assert table["size"].tolist() == ['5" pipe', "a, b"] * 999


def test_a_line_break_in_a_cell_is_kept_wherever_arrow_cuts(write, monkeypatch):
    monkeypatch.delattr(TextFile, "_records")
    monkeypatch.setattr("lineal.files.arrow_parser._LARGEST_PIECE", 1000)
    path = write("x,g\r\n" + '1,"a\r\nb"\r\n' * 999)
    for size in range(1000, 1010):
        monkeypatch.setattr("lineal.files.arrow_parser._LEAST_PIECE", size)
        assert set(lineal.read_table(path)["g"]) == {"a\r\nb"}


MISLEADING_ROWS = {
    "addresses": lambda i: f'{i},"Flat {i % 9}\n{i % 77}, High Street {"x" * (i % 50)}\n7, Town"\n',
    "empty lines": lambda i: f"{i},{'x' * 60 * (i % 3 == 0)}\r\n\r\n\r\n",
}


def misleading_file(write, kind):
    """Long enough to be shared among threads."""
    ending = "\r\n" if kind == "empty lines" else "\n"
    return write("".join([f"y,t{ending}", *map(MISLEADING_ROWS[kind], range(400_000))]))


@pytest.mark.parametrize("kind", MISLEADING_ROWS)
@library_alone
def test_rows_that_are_not_lines_are_each_read_once(write, kind):
    table = lineal.read_table(misleading_file(write, kind))
    np.testing.assert_array_equal(table["y"], np.arange(400_000))


def test_reading_never_goes_on_from_rows_that_duckdb_disowns(write, monkeypatch):
    read_with("DuckDB", monkeypatch)
    monkeypatch.setattr(Survey, "_search", lambda self, chunk: None)
    try:
        table = lineal.read_table(misleading_file(write, "addresses"))
    except ValueError as error:
        assert "lost track of its rows" in str(error)  # noqa: PT017
    else:
        np.testing.assert_array_equal(table["y"], np.arange(400_000))


@given(
    st.lists(st.lists(st.sampled_from(["a", "+", "-", '"', '"b"']), max_size=5).map("".join)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(4, 9),
)
def test_the_survey_sees_across_its_chunks(tmp_path_factory, lines, ending, size):
    path = tmp_path_factory.getbasetemp() / "survey.csv"
    path.write_bytes(ending.join(["_", "first", *lines, "z"]).encode())
    with mock.patch("lineal.files.survey._CHUNK_BYTES", size):
        survey = Survey(path, 1 + len(ending), ending)
    assert survey.has_odd_marks == any("+-" in line for line in lines)
    lines = ["first", *lines, "z"]
    quotes = np.cumsum([line.count('"') for line in lines])
    assert survey.n_lines == len(lines)
    assert survey.n_rows == np.count_nonzero((quotes % 2 == 0) & (np.array(lines) != ""))
    assert survey.last_line == "z"
