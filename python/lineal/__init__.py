"""Fast, exact linear regression from one pass over the rows."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from lineal import _core as _core  # It reads its environment variables now, not at the first fit.

if TYPE_CHECKING:
    from lineal import basis as basis
    from lineal import density as density
    from lineal import plot as plot
    from lineal._config import show_config as show_config
    from lineal.basis.regression import BasisRegression as BasisRegression
    from lineal.decomposition import bias_variance as bias_variance
    from lineal.exceptions import CollinearityWarning as CollinearityWarning
    from lineal.files.reading import read_table as read_table
    from lineal.formulas.fitting import fit_formula as fit_formula
    from lineal.formulas.grouped import GroupedFormulaFit as GroupedFormulaFit
    from lineal.formulas.single import FormulaFit as FormulaFit
    from lineal.groups.fits import GroupFits as GroupFits
    from lineal.groups.fits import RollingFits as RollingFits
    from lineal.groups.fitting import fit_groups as fit_groups
    from lineal.groups.fitting import fit_rolling as fit_rolling
    from lineal.inference.anova import Anova as Anova
    from lineal.inference.anova import anova as anova
    from lineal.inference.diagnostics import Diagnostics as Diagnostics
    from lineal.inference.diagnostics import diagnose as diagnose
    from lineal.inference.least_squares import Report as Report
    from lineal.inference.report import FitReport as FitReport
    from lineal.least_squares import lstsq as lstsq
    from lineal.models.bayes import BayesianRegression as BayesianRegression
    from lineal.models.bridge import BridgeRegression as BridgeRegression
    from lineal.models.descent import GradientDescent as GradientDescent
    from lineal.models.lasso import ElasticNet as ElasticNet
    from lineal.models.lasso import Lasso as Lasso
    from lineal.models.lasso import MultiTaskLasso as MultiTaskLasso
    from lineal.models.lasso_cv import ElasticNetCV as ElasticNetCV
    from lineal.models.lasso_cv import LassoCV as LassoCV
    from lineal.models.linear_regression import LinearRegression as LinearRegression
    from lineal.models.penalized import fit_path as fit_path
    from lineal.models.ridge import Ridge as Ridge
    from lineal.models.ridge_cv import RidgeCV as RidgeCV
    from lineal.models.stochastic import StochasticGradientDescent as StochasticGradientDescent
    from lineal.moments import Moments as Moments
    from lineal.penalized import Path as Path
    from lineal.storage import load as load
    from lineal.storage import save as save

    __version__: str

# Names load on first use, because scikit-learn alone takes over half a second to import.
_MODULE_OF = {
    "Anova": "inference.anova",
    "BasisRegression": "basis.regression",
    "BayesianRegression": "models.bayes",
    "BridgeRegression": "models.bridge",
    "CollinearityWarning": "exceptions",
    "Diagnostics": "inference.diagnostics",
    "ElasticNet": "models.lasso",
    "ElasticNetCV": "models.lasso_cv",
    "FitReport": "inference.report",
    "FormulaFit": "formulas.single",
    "GradientDescent": "models.descent",
    "GroupFits": "groups.fits",
    "GroupedFormulaFit": "formulas.grouped",
    "Lasso": "models.lasso",
    "LassoCV": "models.lasso_cv",
    "LinearRegression": "models.linear_regression",
    "Moments": "moments",
    "MultiTaskLasso": "models.lasso",
    "Path": "penalized",
    "Report": "inference.least_squares",
    "Ridge": "models.ridge",
    "RidgeCV": "models.ridge_cv",
    "RollingFits": "groups.fits",
    "StochasticGradientDescent": "models.stochastic",
    "__version__": "_config",
    "anova": "inference.anova",
    "bias_variance": "decomposition",
    "diagnose": "inference.diagnostics",
    "fit_formula": "formulas.fitting",
    "fit_groups": "groups.fitting",
    "fit_path": "models.penalized",
    "fit_rolling": "groups.fitting",
    "load": "storage",
    "lstsq": "least_squares",
    "read_table": "files.reading",
    "save": "storage",
    "show_config": "_config",
}
_SUBPACKAGES = ("basis", "density", "plot")

if not TYPE_CHECKING:
    __all__ = sorted(name for name in _MODULE_OF if not name.startswith("_"))

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return import_module(f"lineal.{name}")
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'lineal' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"lineal.{_MODULE_OF[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*_MODULE_OF, *_SUBPACKAGES]
