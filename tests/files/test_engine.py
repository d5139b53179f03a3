import decimal
import http.server
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import lineal
from lineal.files import engine
from lineal.files.reading import open_file
from lineal.files.text import TextFile
from tests.files.libraries import LIBRARIES, read_with
from tests.helpers import linux_only, run_python

pytestmark = pytest.mark.once


@pytest.fixture(params=LIBRARIES)
def _either_library(request, monkeypatch):
    read_with(request.param, monkeypatch)


either_library = pytest.mark.usefixtures("_either_library")


def streamed(path):
    """The whole table, by the route that a fit takes."""
    file = open_file(path)
    return pd.concat(map(pd.DataFrame, file.batches(file.names)), ignore_index=True)


@pytest.mark.parametrize("name", ["a*", "a[b]", "a?", "it's", "x=1/a", "a{b}", "a\\b", "a%20b"])
@either_library
def test_a_path_is_neither_a_pattern_nor_sql(write, name, monkeypatch):
    monkeypatch.delattr(TextFile, "_records")  # So that the library itself must succeed.
    for decoy in ("ab.csv", "ab.parquet", "a/b.csv", "a b.parquet"):
        write("x\n9\n", decoy)
    path = write("x\n1\n", f"{name}.csv")
    pd.DataFrame({"x": [1]}).to_parquet(path.with_suffix(".parquet"))
    for suffix in (".csv", ".parquet"):
        assert streamed(path.with_suffix(suffix)).to_dict("list") == {"x": [1]}


@pytest.mark.parametrize("long_file", [0, 2**40])
def test_an_accent_in_a_path_under_an_ascii_locale(write, long_file):
    table = pd.DataFrame({"x": range(40_000)})
    paths = write(table.to_csv(index=False), "é.csv"), write(table.to_parquet(), "é.parquet")
    code = (
        f"import sys, lineal.files.file; lineal.files.file._LONG_FILE = {long_file}\n"
        "print(*(lineal.fit_formula('x ~ 1', path).rows_used for path in sys.argv[1:]))"
    )
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output = subprocess.check_output([sys.executable, "-c", code, *paths], env=os.environ | locale)
    assert output.split() == [b"40000"] * 2


def test_duckdb_reads_local_files_and_nothing_else():
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(ValueError, match="only local files"):
            lineal.read_table(f"{url}/data.csv")
        with engine.connect(0) as connection:
            for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
                assert connection.sql(f"SELECT current_setting('{setting}')").fetchall() == [
                    (False,)
                ]
        for query in (
            f"FROM read_csv('{url}/data.csv')",
            f"INSTALL httpfs FROM '{url}'",
            "SET enable_external_access = true",
        ):
            with pytest.raises(engine.EngineError), engine.connect(0) as connection:
                connection.execute(query)
        server.shutdown()
    assert not requests


@pytest.fixture
def paths(write):
    """Files that are long enough for DuckDB to use threads."""
    table = pd.DataFrame(
        np.random.default_rng(0).integers(0, 2**52, (100_000, 2)), columns=["x", "y"]
    )
    return table, [write(table.to_csv(index=False)), write(table.to_parquet(), "data.parquet")]


@either_library
def test_reads_may_overlap_and_be_abandoned(paths):
    table, files = paths

    def read(path):
        unfinished = open_file(path).batches(["x"])
        next(unfinished)
        found = streamed(path)
        unfinished.close()
        return found

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(read, files * 4):
            pd.testing.assert_frame_equal(found, table, check_dtype=False, check_exact=True)


@either_library
def test_a_file_that_is_written_again_is_read_afresh(write):
    for value in range(3):
        table = pd.DataFrame({f"x{value}": [value] * 40_000})
        for path in write(table.to_csv(index=False)), write(table.to_parquet(), "data.parquet"):
            pd.testing.assert_frame_equal(streamed(path), table, check_dtype=False)


@linux_only
def test_the_kept_connection_has_no_threads_and_works_after_fork(paths):
    output = run_python(f"""
        import os, sys, time, lineal
        from lineal.files import engine, file
        file._LONG_FILE = 0
        paths = {list(map(str, paths[1]))}
        count = lambda: [lineal.fit_formula("y ~ x", path).rows_used for path in paths]
        print(count(), flush=True)
        time.sleep(0.2)  # For the fit's own threads to end.
        threads = len(os.listdir("/proc/self/task"))
        engine._spare.pop().close()
        assert len(os.listdir("/proc/self/task")) == threads
        count()
        if os.fork() == 0:
            print(count())
            sys.exit()
        assert os.wait()[1] == 0
    """)
    assert output.splitlines() == ["[100000, 100000]"] * 2


@linux_only
def test_arrow_works_after_fork(paths):
    output = run_python(f"""
        import os, sys, warnings, lineal
        paths = {list(map(str, paths[1]))}
        count = lambda: [len(lineal.read_table(path)) for path in paths]
        print(count(), flush=True)
        warnings.simplefilter("ignore", DeprecationWarning)  # Arrow keeps idle threads.
        if os.fork() == 0:
            print(count())
            sys.exit()
        assert os.wait()[1] == 0
    """)
    assert output.splitlines() == ["[100000, 100000]"] * 2


@pytest.mark.parametrize(
    "term", ["level", "C(count)", "C(day)", "C(moment)", "flag", "price", "`a.b`"]
)
def test_both_libraries_give_one_fit_of_a_parquet_file(write, term):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 3, 60)
    moments = pd.to_datetime(["2024-03-01", "2023-01-01", "2025-07-09"])[codes]
    table = pd.DataFrame(
        {
            "y": rng.standard_normal(60),
            "level": pd.Categorical.from_codes(codes, ["low", "mid", "high", "none"], ordered=True),
            "count": codes.astype(np.uint8),
            "day": moments.date,
            "moment": moments.tz_localize("Asia/Tokyo"),
            "flag": codes == 1,
            "price": [decimal.Decimal(int(code)) / 4 for code in codes],
            "a": [{"b": 1.0}] * 60,
            "a.b": np.float32(codes),
        }
    )
    path, fits = write(table.to_parquet(), "data.parquet"), []
    for library in LIBRARIES:
        with pytest.MonkeyPatch.context() as patch:
            read_with(library, patch)
            fits.append(lineal.fit_formula(f"y ~ {term}", path).coef)
    assert dict(fits[0]) == dict(fits[1])
