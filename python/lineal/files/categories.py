"""A text file's column of cells, as categories or flags."""

from typing import Any

import numpy as np
import pandas as pd

from lineal._optional import require
from lineal.files.cells import MISSING, Kind, NumberStyle
from lineal.files.source import Column

# Cells that `NumberStyle.read_label` would take as they are, so that no two make one label.
_PLAIN = {"number": r"^(0|-?[1-9][0-9]{0,17})$", "text": r"^[!-~]([ -~]*[!-~])?$"}


def encode(cells: Any) -> Any:
    """Python's or Arrow's texts, as an Arrow dictionary."""
    arrow = require("pyarrow", "cli")
    return arrow.array(cells, arrow.string()).dictionary_encode()


def read_categories(cells: Any, kind: Kind, style: NumberStyle, as_label: bool) -> Column:
    """Flags become booleans, unless ``as_label``."""
    cells = encode(cells)
    codes, distinct = cells.indices.to_numpy(), cells.dictionary
    if _are_plain(distinct, kind):
        keys = distinct.cast("int64") if kind == "number" else distinct
        return pd.Categorical.from_codes(codes, pd.Index(keys.to_pandas()), validate=False)

    labels = [style.read_label(cell.strip(), kind) for cell in distinct.to_pylist()]
    if kind == "flag" and not as_label and not any(isinstance(x, str) for x in labels):
        flags = np.array(labels, dtype=np.float64)[codes]
        return flags if np.isnan(flags).any() else flags.astype(bool)
    # Different spellings may have become one label.
    recoded, keys = pd.factorize(np.array(labels, dtype=object))
    return pd.Categorical.from_codes(
        recoded.take(codes), pd.Index(keys, dtype=object), validate=False
    )


def _are_plain(cells: Any, kind: Kind) -> bool:
    """Identifiers can be nearly as many as the rows, so they are spared a loop in Python."""
    if kind not in _PLAIN or len(cells) < 100:
        return False
    arrow, compute = require("pyarrow", "cli"), require("pyarrow.compute", "cli")
    missing = compute.is_in(compute.ascii_lower(cells), arrow.array(MISSING))
    plain = compute.match_substring_regex(cells, _PLAIN[kind])
    return not (missing.true_count or plain.false_count)
