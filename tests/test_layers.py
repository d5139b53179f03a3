"""Imports point one way, as docs/architecture.md lays out."""

import ast
from pathlib import Path

import pytest

import lineal

PACKAGE = Path(lineal.__file__).parent
LOWEST_FIRST = [
    "exceptions",
    "inputs",
    "moments",
    "scoring",
    "problem",
    "folds",
    "penalized",
    "least_squares",
    "models",
    "inference",
    "groups",
    "decomposition",
    "density",
    "basis",
    "files",
    "formulas",
    "storage",
    "plot",
    "cli",
]


@pytest.mark.once
def test_no_module_imports_a_higher_layer():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own.startswith("_"):
            continue
        # Only imports at the top count. A method such as summary() may defer to a higher layer.
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.ImportFrom) and node.module.startswith("lineal."):
                other = node.module.split(".")[1]
                if other[0] != "_" and LOWEST_FIRST.index(other) > LOWEST_FIRST.index(own):
                    upward.append(f"{path.relative_to(PACKAGE)} imports {node.module}")
    assert upward == []
