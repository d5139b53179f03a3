"""Pictures of fits. Each function takes ``ax=`` and returns the axes that it drew on.

They need matplotlib, from the extra ``plot``.
"""

from lineal.plot.columns import pairs
from lineal.plot.diagnostics import coefficients, residuals
from lineal.plot.fits import fit
from lineal.plot.learning import posterior
from lineal.plot.tuning import bias_variance, cv, loss, path

__all__ = [
    "bias_variance",
    "coefficients",
    "cv",
    "fit",
    "loss",
    "pairs",
    "path",
    "posterior",
    "residuals",
]
