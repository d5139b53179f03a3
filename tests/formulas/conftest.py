import pytest

from tests.formulas.samples import make_table


@pytest.fixture
def table():
    return make_table()


@pytest.fixture
def short_batches(monkeypatch):
    """Tables and text files come in batches of a few rows."""
    monkeypatch.setattr("lineal.files.frames._BATCH_ROWS", 37)
    monkeypatch.setattr("lineal.files.untidy._HELD_CELLS", 1)
