import http.server
import os
import subprocess
import sys
import threading

import pandas as pd
import pytest

import lineal
from lineal.files import engine
from lineal.files.text import TextFile

pytestmark = pytest.mark.once


@pytest.mark.parametrize("name", ["a*", "a[b]", "a?", "it's", "x=1/a", "a{b}", "a\\b", "a%20b"])
def test_a_path_is_neither_a_pattern_nor_sql(write, name, monkeypatch):
    monkeypatch.setattr("lineal.files.text._SMALL_FILE", 0)
    monkeypatch.delattr(TextFile, "_records")  # So that DuckDB itself must succeed.
    for decoy in ("ab.csv", "ab.parquet", "a/b.csv", "a b.parquet"):
        write("x\n9\n", decoy)
    path = write("x\n1\n", f"{name}.csv")
    pd.DataFrame({"x": [1]}).to_parquet(path.with_suffix(".parquet"))
    for suffix in (".csv", ".parquet"):
        assert lineal.read_table(path.with_suffix(suffix)).to_dict("list") == {"x": [1]}


def test_an_accent_in_a_path_under_an_ascii_locale(write):
    table = pd.DataFrame({"x": range(40_000)})
    paths = write(table.to_csv(index=False), "é.csv"), write(table.to_parquet(), "é.parquet")
    code = "import sys, lineal; print(*(len(lineal.read_table(p)) for p in sys.argv[1:]))"
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output = subprocess.check_output([sys.executable, "-c", code, *paths], env=os.environ | locale)
    assert output.split() == [b"40000"] * 2


def test_duckdb_reads_its_one_file_and_nothing_else(write):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return False

    path, other = write("x\n1\n"), write("x\n2\n", "other.csv")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(ValueError, match="only local files"):
            lineal.read_table(f"{url}/data.csv")
        with engine.connect(path) as connection:
            for setting in ("autoinstall_known_extensions", "autoload_known_extensions"):
                assert connection.execute(f"SELECT current_setting('{setting}')").fetchone() == (
                    False,
                )
        for query in (
            f"FROM read_csv('{url}/data.csv')",
            f"INSTALL httpfs FROM '{url}'",
            f"FROM read_csv('{other}')",
            "SET enable_external_access = true",
        ):
            with pytest.raises(engine.EngineError), engine.connect(path) as connection:
                connection.execute(query)
        server.shutdown()
    assert not requests
