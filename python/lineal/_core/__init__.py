"""Loads the one extension module that suits this CPU, and takes on its contents."""

import os
from importlib import import_module
from importlib.util import find_spec

from lineal._core._probe import level as _cpu_level

_LEVELS = {"baseline": 1, "v3": 3, "v4": 4}


def _is_built(name: str) -> bool:
    package = f"{__name__}.{name}"
    return find_spec(package) is not None and find_spec(f"{package}._native") is not None


def _choose(usable: list[str]) -> str:
    ceiling = os.environ.get("LINEAL_ISA") or "v4"
    if ceiling not in _LEVELS:
        raise ImportError(f"LINEAL_ISA must be baseline, v3 or v4, not {ceiling!r}")
    allowed = [name for name in usable if _LEVELS[name] <= _LEVELS[ceiling]]
    if not allowed:
        raise ImportError(f"lineal was built for no instruction set up to {ceiling} on this CPU")
    return allowed[-1]


usable_isas = [name for name, level in _LEVELS.items() if level <= _cpu_level and _is_built(name)]
isa = _choose(usable_isas)
globals().update(
    (name, value)
    for name, value in vars(import_module(f"{__name__}.{isa}._native")).items()
    if not name.startswith("_")
)
