import http.server
import threading

import pandas as pd
import pytest

import lineal
from lineal.files import engine
from lineal.files.text import TextFile

pytestmark = pytest.mark.once


@pytest.mark.parametrize("name", ["a*", "a[b]", "a?", "it's", "x=1/a", "a{b}", "a\\b"])
def test_a_path_is_neither_a_pattern_nor_sql(write, name, monkeypatch):
    monkeypatch.setattr("lineal.files.text.SMALL_FILE", 0)
    monkeypatch.delattr(TextFile, "_records")  # So that DuckDB itself must succeed.
    for decoy in ("ab.csv", "ab.parquet", "a/b.csv"):
        write("x\n9\n", decoy)
    path = write("x\n1\n", f"{name}.csv")
    pd.DataFrame({"x": [1]}).to_parquet(path.with_suffix(".parquet"))
    for suffix in (".csv", ".parquet"):
        assert lineal.read_table(path.with_suffix(suffix)).to_dict("list") == {"x": [1]}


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
