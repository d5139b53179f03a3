"""Runs each example, and the Python blocks of each page in order."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]

pytestmark = pytest.mark.once


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    text = page.read_text("utf-8")
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # Blank lines keep a traceback's line numbers those of the page.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), names)


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("docs/examples/*.py")), ids=lambda path: path.name
)
def test_example_prints_or_draws(script, tmp_path, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or any(tmp_path.iterdir())
