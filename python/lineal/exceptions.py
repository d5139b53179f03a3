"""lineal's own warnings. Errors are Python's built-in ones."""

import sys
import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class CollinearityWarning(UserWarning):
    """A column is so close to depending on others that rounding in the input sways the fit."""


def warn(message: str, category: type[Warning]) -> None:
    """Warn, pointing at the nearest caller outside lineal."""
    frame, level = sys._getframe(1), 2
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_not_converged(message: str) -> None:
    """Issue scikit-learn's ``ConvergenceWarning``, which pipelines already filter on."""
    from sklearn.exceptions import ConvergenceWarning

    warn(message, ConvergenceWarning)
