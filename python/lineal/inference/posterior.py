"""What ``summary`` returns for a Bayesian fit."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lineal._types import Floats
from lineal.inference.report import Fit, FitReport, IntervalReport, t_quantile
from lineal.models.bayes import BayesianRegression


class PosteriorReport(IntervalReport):
    """All that `FitReport` has, and the posterior of each coefficient.

    Attributes:
        std: The posterior standard deviation of each coefficient.
        p_positive: The posterior probability that it is above zero. NaN for one that is pruned.
        sigma: The noise's deviation.
        log_evidence: As for `BayesianRegression`, like ``effective_parameters`` and ``df``.
    """

    _FIELDS = (
        *FitReport._FIELDS,
        *("std", "p_positive", "sigma", "log_evidence", "effective_parameters", "df"),
    )

    def __init__(self, fit: Fit, notes: Sequence[str], model: BayesianRegression) -> None:
        super().__init__(fit, notes)
        self._scale: Floats = np.hypot.reduce(model.coef_root_, axis=-2)
        if model.fit_intercept:
            origin = np.zeros((1, model.n_features_in_))
            height = model._predictive_scale(origin, noise_share=0)
            self._scale = np.concatenate([height if fit.flat else height.T, self._scale], axis=-1)
        self.df = model.df_
        self.std = model._widen(self._scale, power=0.5)
        with np.errstate(divide="ignore", invalid="ignore"):
            self.p_positive: Floats = special.stdtr(self.df, self.coef / self._scale)
        self.sigma = model.noise_std_
        self.log_evidence = model.log_evidence_
        self.effective_parameters = model.effective_parameters_
        self.notes.append("The bounds are those of credible intervals, and depend on the prior.")

    def _reach(self, level: float) -> Floats:
        return t_quantile(level, self.df) * self._scale

    def _columns(self, k: int) -> dict[str, Floats]:
        lower, upper = self._of_target(self.conf_int(), k).T
        return {
            "coef": self._fit.coef[k],
            "std": self._of_target(self.std, k),
            "lower": lower,
            "upper": upper,
            "p_positive": self._of_target(self.p_positive, k),
            "standardized_coef": self._fit.standardized_coef[k],
        }

    def _facts(self, k: int) -> dict[str, object]:
        figures = {
            "Noise deviation": self.sigma,
            "Log evidence": self.log_evidence,
            "Effective parameters": self.effective_parameters,
        }
        family = "Gaussian" if np.isinf(self.df) else f"t, {self.df:.10g} df"
        own = {label: self._of_target(values, k) for label, values in figures.items()}
        return {**super()._facts(k), "Posterior": family, **own}
