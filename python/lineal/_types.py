"""Type aliases shared across the package."""

from os import PathLike
from typing import Any, Literal, TypeAlias

import numpy as np

Floats: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]
Numbers: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[Any]]

#: An array, a list, a sparse matrix, or a pandas, Polars or Arrow table or column.
Input: TypeAlias = Any

Scaling: TypeAlias = Literal["zscore", "minmax"] | None

FilePath: TypeAlias = str | PathLike[str]
