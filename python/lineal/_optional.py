"""Packages that only some features need."""

from importlib import import_module
from types import ModuleType


def require(module: str, extra: str) -> ModuleType:
    """Import a module, or say which of lineal's extras brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}, which lineal's extra {extra!r} brings: "
            f'in a clone of lineal, run pip install ".[{extra}]"',
            name=error.name,
        ) from error
