import pytest

from tests.formulas.samples import make_table


@pytest.fixture
def table():
    return make_table()


@pytest.fixture
def short_batches(monkeypatch):
    """Tables and text files come in batches of a few rows."""
    monkeypatch.setattr("lineal.files.frames._BATCH_ROWS", 37)
    monkeypatch.setattr("lineal.files.file.batch_rows", lambda _: 16)
    monkeypatch.setattr("lineal.files.text._BLOCK_BYTES", 1000)
    monkeypatch.setattr("lineal.files.text._COLUMN_BYTES", 0)
