# One stub per file in cpp/bindings. `threads` = 0 means the default everywhere.
from lineal._core._curves import *  # noqa: F403
from lineal._core._descent import *  # noqa: F403
from lineal._core._inference import *  # noqa: F403
from lineal._core._least_squares import *  # noqa: F403
from lineal._core._level_means import *  # noqa: F403
from lineal._core._moments import *  # noqa: F403
from lineal._core._penalized import *  # noqa: F403

isa: str
usable_isas: list[str]
