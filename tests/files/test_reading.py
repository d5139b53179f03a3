import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from lineal.files.reading import open_file
from tests.files.libraries import LIBRARIES, read_with

pytestmark = pytest.mark.once

CLEAN = "y,x,g\n1.5,10,a\n2.25,20,b\n-3.5,30,a\n4.75,40,c\n"
EXPECTED = pd.DataFrame(
    {"y": [1.5, 2.25, -3.5, 4.75], "x": [10, 20, 30, 40], "g": ["a", "b", "a", "c"]}
)
SEMICOLONS = CLEAN.replace(",", ";")

AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "blanks": CLEAN.replace(",", "   "),
    "aligned": re.sub(r"(?m)^|,|$", " \t ", CLEAN),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d)\.(\d+)", r'"\1,\2"', CLEAN),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed endings": CLEAN.replace("a\n", "a\r\n"),
    "another ending after the header": CLEAN.replace("g\n", "g\r\n"),
    "another ending after the rows": CLEAN.replace("\n", "\r\n").replace("g\r", "g"),
    "spaces before quoted text": re.sub(r"[abc]", r'   "\g<0>"', CLEAN),
    "no last newline": CLEAN.rstrip(),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "lines of spaces": CLEAN.replace("b\n", "b\n  \n"),
    "rows of separators": CLEAN.replace("b\n", "b\n,,\n") + ",,\n,\n",
    "spaces around cells": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "all quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces around quotes": re.sub(r"[^,\n]+", r'  "\g<0>" ', CLEAN),
    "separator at each end": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("g\n", "g,\n"),
    "empty first column": re.sub(r"(?m)^(?=.)", ",", CLEAN),
    "title": "Yields, 2024\n" + CLEAN,
    "padded title": "Yields,,\nYear:,2024,\n,,\n" + CLEAN,
    "wide title": "Yields, by plot, by year, in tonnes\n\n" + CLEAN,
    "title with semicolons": "Yields, draft;;\n" + SEMICOLONS.replace(".", ","),
    "comments": "# made by a, b, c\n#\n" + CLEAN,
    "Excel's hint": "sep=;\n" + SEMICOLONS,
    "numpy's header": "# " + CLEAN,
    "full-width digits": CLEAN.replace("-3.5", "\uff0d\uff13\uff0e\uff15"),
    "true minus sign": CLEAN.replace("-", "−"),
}


@pytest.fixture(params=["row by row", *LIBRARIES])
def _either_reader(request, monkeypatch):
    if request.param in LIBRARIES:
        read_with(request.param, monkeypatch)
        monkeypatch.setattr("lineal.files.text._SAMPLE_CHARACTERS", 0)  # So 20 lines are sampled.


either_reader = pytest.mark.usefixtures("_either_reader")


@either_reader
@pytest.mark.parametrize("content", AS_PEOPLE_SAVE_IT.values(), ids=AS_PEOPLE_SAVE_IT)
def test_an_untidy_file_gives_the_clean_table(write, content):
    pd.testing.assert_frame_equal(lineal.read_table(write(content)), EXPECTED)


@pytest.mark.parametrize(
    "spelling", ["", " ", "NA", " NA ", "n/a", "#N/A", "NULL", "nan", ".", "-"]
)
@either_reader
@pytest.mark.parametrize("before", [2, 30])
def test_missing_numbers(write, spelling, before):
    table = lineal.read_table(write("y,x\n" + "1,2.5\n" * before + f"3,{spelling}\n4,5\n"))
    np.testing.assert_array_equal(table["x"][before - 1 :], [2.5, np.nan, 5])


@either_reader
def test_a_row_of_missing_values_is_no_empty_row(write):
    table = lineal.read_table(write("y,x\n1,2\nNA,NA\n,\n3,4\n"))
    np.testing.assert_array_equal(table["y"], [1, np.nan, 3])


@either_reader
def test_none_and_a_dash_can_be_categories(write):
    table = lineal.read_table(write("y,g\n1,None\n2,-\n3,Some\n4,NA\n"))
    assert table["g"][:3].tolist() == ["None", "-", "Some"]
    assert table["g"].isna().tolist() == [False, False, False, True]


@either_reader
def test_a_last_row_of_totals_is_left_out_aloud(write):
    rows = "g,x\na,1\nb,2\nTotal,3\n"
    with pytest.warns(UserWarning, match="line 4: a row of totals"):
        assert lineal.read_table(write(rows + ",\n"))["x"].tolist() == [1, 2]
    assert len(lineal.read_table(write(rows + "a,4\nTotal,4\n"))) == 5


@either_reader
def test_totals_are_found_in_a_compressed_file(write):
    path = write(gzip.compress(b"g,x\n" + b"a,1\n" * 30 + b"Total,30\n"), "data.csv.GZ")
    with pytest.warns(UserWarning, match="line 32: a row of totals"):
        assert len(lineal.read_table(path)) == 30


@pytest.mark.parametrize("odd", ["", " 7", "007", "NA", "-0"])
def test_many_labels_are_read_like_few(write, odd):
    def read(labels):
        rows = "".join(f"1,{label},id {label}\n" for label in labels)
        (columns,) = open_file(write(f"y,k,g\n{rows}")).batches(["k", "g"], ["k", "g"])
        return pd.DataFrame(columns).astype(object)[-2:].reset_index(drop=True)

    last = ["-5", odd or "7"]
    pd.testing.assert_frame_equal(read([*range(200), *last]), read([7, *last]))


def test_an_accent_has_one_spelling(write):
    table = lineal.read_table(write("x,e\u0301\n1,\xe9\n2,e\u0301\n"))
    assert table["é"].tolist() == ["é", "é"]


def test_a_late_fraction_is_not_rounded(write):
    table = lineal.read_table(write("y,x\n" + "1,2\n" * 40_000 + "1,3.7\n"))
    assert table["x"].iloc[-1] == 3.7


def test_a_column_that_starts_empty_may_hold_text(write):
    table = lineal.read_table(write("y,note\n" + "1,\n" * 50_000 + "2,late\n"))
    assert table["note"].dropna().to_dict() == {50_000: "late"}


def test_no_row_is_lost_or_repeated_when_a_file_turns_untidy(write):
    rows = [f"{i},{i % 7}\n" for i in range(140_000)]
    rows.insert(135_000, "   \n")
    rows.insert(50, "\n")
    table = lineal.read_table(write("i,x\n" + "".join(rows)))
    np.testing.assert_array_equal(table["i"], np.arange(140_000))


@pytest.mark.parametrize("cell", ['"2,239"', "n.d.", "$5", "12%", "1 250", "<0.1", "1_0", "+-1"])
@either_reader
@pytest.mark.parametrize("before", [3, 30])
def test_a_stray_cell_is_shown_with_its_place(write, cell, before):
    rows = "".join(f"1,{i}\n" for i in range(before))
    path = write(f"Title\n\ny,x\n{rows}\n2,{cell}\n3,4\n")
    place = f"{path}, line {before + 5}, column 'x': {cell.strip(chr(34))!r} is not a number"
    with pytest.raises(ValueError, match=re.escape(place)):
        lineal.read_table(path)


@either_reader
def test_line_numbers_count_the_lines_inside_a_cell(write):
    with pytest.raises(ValueError, match="line 5, column 'y'"):
        lineal.read_table(write('y,g\n1,"two\nlines"\n2,b\noops,c\n3,d\n'))


@pytest.mark.parametrize("row", ["5,50", "5,50,d,9"])
@pytest.mark.parametrize("line", [2, 4, 6])
@either_reader
def test_a_row_of_the_wrong_length(write, row, line):
    lines = CLEAN.splitlines()
    lines.insert(line - 1, row)
    with pytest.raises(ValueError, match=f"line {line}: expected 3 cells but found"):
        lineal.read_table(write("\n".join(lines)))


@either_reader
def test_an_unclosed_quote_loses_no_rows(write):
    with pytest.raises(ValueError, match="line 3: a quoted cell"):
        lineal.read_table(write(CLEAN.replace(",b", ',"b')))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_asked_for_and_then_works(write, encoding):
    path = write(CLEAN.replace("b", "€é"), encoding=encoding)
    with pytest.raises(ValueError, match=r"data\.csv.*encoding="):
        lineal.read_table(path)
    assert lineal.read_table(path, encoding=encoding)["g"][1] == "€é"


def test_thousands_are_never_guessed(write):
    path = write("y\tx\n1\t1,250\n2\t980\n3\t12,500\n")
    with pytest.raises(ValueError, match="thousands=',' or decimal=','"):
        lineal.read_table(path)
    assert lineal.read_table(path, thousands=",")["x"].tolist() == [1250, 980, 12500]
    assert lineal.read_table(path, decimal=",")["x"].tolist() == [1.25, 980, 12.5]
    with pytest.raises(ValueError, match="'1250,5' is not a number"):
        lineal.read_table(write("y\tx\n1\t1250,5\n"), thousands=",")


def test_points_among_semicolons_may_be_thousands(write):
    path = write("y;x\n1;1.250\n2;980\n")
    with pytest.raises(ValueError, match=r"'1\.250' could be"):
        lineal.read_table(path)
    assert lineal.read_table(path, thousands=".")["x"].tolist() == [1250, 980]
    assert lineal.read_table(path, decimal=".")["x"].tolist() == [1.25, 980]
    spaced = write("y;x\n1;1\u202f250,5\n2;1 980\n")
    assert lineal.read_table(spaced, thousands=" ")["x"].tolist() == [1250.5, 1980]


@pytest.mark.parametrize(
    ("content", "names", "n_rows"),
    [
        ("1.5,2\n3,4\n", ["column1", "column2"], 2),
        ("# no names\n1.5 2\n3 4\n", ["column1", "column2"], 2),
        ("0,1\n1.5,2\n3,4\n", ["0", "1"], 2),
        (",y\n0,1.5\n1,2.5\n", ["column1", "y"], 2),
        ("Title,,\nland,2019,2020\na,1,2\nb,3,4\n", ["land", "2019", "2020"], 2),
        ("a,,c\n1,2,3\n4,5,6\n", ["a", "column2", "c"], 2),
        ('"two\nlines",b\n1,2\n3,4\n', ["two lines", "b"], 2),
        ("y,x,g\nNA,NA,a\n1,2,b\n3,4,c\n", ["y", "x", "g"], 3),
        ("a,b\nc,d\ne,f\n", ["a", "b"], 2),
        ("x\n1\n2\n", ["x"], 2),
        ("y,x\n", ["y", "x"], 0),
        ("Mass, kg;Size, m\n1,5;2,5\n3,5;4,5\n", ["Mass, kg", "Size, m"], 2),
    ],
)
@either_reader
def test_finding_the_header(write, content, names, n_rows):
    table = lineal.read_table(write(content))
    assert (list(table), len(table)) == (names, n_rows)


def test_skip_and_delimiter_overrule_what_would_be_found(write):
    table = lineal.read_table(write("a:b\n2019:2020\n1:2\n"), delimiter=":", skip=1)
    assert table.to_dict("list") == {"2019": [1], "2020": [2]}


@either_reader
def test_flags_long_numbers_and_text_on_request(write):
    path = write("ok,id,zip\nTRUE,9007199254740993,02134\nfalse,9007199254740995,K1A\n")
    assert lineal.read_table(path, text=["zip"]).to_dict("list") == {
        "ok": [True, False],
        "id": [9007199254740993, 9007199254740995],
        "zip": ["02134", "K1A"],
    }


@either_reader
def test_gzip(write):
    packed = gzip.compress(CLEAN.encode())
    pd.testing.assert_frame_equal(lineal.read_table(write(packed, "data.csv.gz")), EXPECTED)
    with pytest.raises(ValueError, match=r"cut\.csv\.gz: it is damaged or cut off"):
        lineal.read_table(write(packed[:-9], "cut.csv.gz"))


def test_parquet(tmp_path):
    table = EXPECTED.assign(**{"a \"b'": np.float32([1, 2, np.nan, 4]), "ok": [True, False] * 2})
    path = tmp_path / "data.parquet"
    table.to_parquet(path)
    pd.testing.assert_frame_equal(lineal.read_table(path), table)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"data\.parquet cannot be read as Parquet"):
        lineal.read_table(path)


def test_a_parquet_index_is_read_as_a_column(write):
    path = write(EXPECTED.set_index("g").to_parquet(), "data.parquet")
    pd.testing.assert_frame_equal(lineal.read_table(path)[EXPECTED.columns], EXPECTED)


def test_parquet_names_keep_their_case_beside_nested_columns(write):
    columns = {"x": [1.0, 2, 4], "s": [{"x": [1]}] * 3, "X": [2.0, 4, 8]}
    path = write(pd.DataFrame(columns).to_parquet(), "data.parquet")
    assert list(lineal.read_table(path)) == list(columns)
    assert lineal.fit_formula("X ~ x", path).coef["x"] == pytest.approx(2)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no header"),
        ("a,a\n1,2\n", {}, "several columns named 'a'"),
        (b"PK\3\4...", {}, "workbook"),
        (CLEAN, {"delimiter": ";;"}, "delimiter must be one character"),
        (CLEAN, {"decimal": ";"}, "decimal must be one of"),
        (CLEAN, {"decimal": ",", "thousands": ","}, "must differ"),
        (CLEAN, {"encoding": "hex"}, "encoding 'hex' is unknown"),
        (CLEAN, {"skip": -1}, "skip must be"),
        (CLEAN, {"skip": 99}, "no header"),
        (CLEAN, {"text": ["G"]}, "did you mean 'g'"),
    ],
)
def test_mistakes_are_named(write, content, options, message):
    with pytest.raises(ValueError, match=message):
        lineal.read_table(write(content), **options)


def test_what_is_no_file(tmp_path):
    with pytest.raises(ValueError, match="only local files"):
        lineal.read_table("file:///data.csv")
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        lineal.read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="folder"):
        lineal.read_table(tmp_path)


@settings(max_examples=25)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=5),
    st.sampled_from(["a,b", 'say "hi"', "x;y", "two\nlines", "é|\t."]),
    st.sampled_from([",", ";", "\t"]),
)
def test_what_pandas_writes_comes_back_exactly(tmp_path_factory, numbers, word, delimiter):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    pd.DataFrame({"x": numbers, "word": word}).to_csv(path, sep=delimiter, index=False)
    assert lineal.read_table(path).to_dict("list") == {"x": numbers, "word": [word] * len(numbers)}
