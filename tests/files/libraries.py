LIBRARIES = ["Arrow", "DuckDB"]


def read_with(library, monkeypatch):
    """Give one library the first try at every file, whatever its size."""
    monkeypatch.setattr("lineal.files.text._TINY_FILE", 0)
    monkeypatch.setattr("lineal.files.file._LONG_FILE", 0 if library == "DuckDB" else 2**40)
    other = "ArrowParser" if library == "DuckDB" else "DuckdbParser"
    monkeypatch.setattr(f"lineal.files.text.{other}.suits", lambda self: False)
