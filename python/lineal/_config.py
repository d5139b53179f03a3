"""What this installation is and how it will run."""

import platform
from importlib.metadata import version

from lineal import _core

__version__ = version("lineal")

_VECTORS = {"baseline": "128-bit vectors", "v3": "AVX2 and FMA", "v4": "AVX-512"}


def show_config() -> None:
    """Print the versions, the instruction set in use and the default number of threads."""
    settings = {
        "lineal": __version__,
        "instruction set": f"{_core.isa} ({_VECTORS[_core.isa]})",
        "usable here": ", ".join(_core.usable_isas),
        "threads": _core.default_thread_count(),
        "compiler": _core.compiler,
        "Eigen": ".".join(map(str, _core.eigen_version)),
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    }
    for name, value in settings.items():
        print(f"{name:<16} {value}")
