"""What ``summary`` returns for least squares: errors, tests and measures of the fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from lineal._types import Floats, Input
from lineal.inference.constraints import read_constraints
from lineal.inference.estimate import Estimate
from lineal.inference.hypotheses import (
    WaldTest,
    f_test,
    test_constraints,
    variances_along,
    wald_statistics,
)
from lineal.inference.report import Fit, FitReport, IntervalReport, t_quantile
from lineal.inference.sandwich import Covariance


class Report(IntervalReport):
    """All that `FitReport` has, and the inference of a least-squares fit.

    What the data cannot determine is NaN.

    Attributes:
        stderr: The standard error of each coefficient.
        t_values: Each coefficient over its standard error.
        p_values: Two-sided, from Student's t with ``df_inference`` degrees of freedom.
        vif: Variance inflation factors, the same for all targets. NaN for the intercept.
        adj_r2: R² adjusted for the number of parameters.
        overall_r2: With absorbed effects, the R² that counts them as part of the fit.
        f_statistic: The test that all slopes are zero, with the chosen covariance.
        f_p_value: Its p-value.
        rss: The weighted sum of squared residuals.
        sigma: The noise's deviation, ``sqrt(rss / df_resid)``.
        sigma_ml: Its maximum-likelihood estimate, ``sqrt(rss / n_obs)``.
        n_obs: ``n_rows``, or the sum of the weights if they are frequencies.
        df_model: The rank of the features.
        df_resid: ``n_obs`` less the rank, the intercept and any absorbed levels.
        df_inference: ``df_resid``, or one less than the (smaller) number of clusters.
        n_clusters: The number of clusters in each column of ``clusters``.
        cov_type: The kind of covariance.
        log_likelihood: Gaussian, at ``sigma_ml``.
        aic: Akaike's criterion. Like ``bic``, it does not count the noise as a parameter.
        bic: Schwarz's criterion.
    """

    _FIELDS = (
        *FitReport._FIELDS,
        *("stderr", "t_values", "p_values", "vif", "adj_r2", "overall_r2", "f_statistic"),
        *("f_p_value", "rss", "sigma", "sigma_ml", "n_obs", "df_model", "df_resid", "df_inference"),
        *("n_clusters", "cov_type", "log_likelihood", "aic", "bic", "condition_number"),
    )

    def __init__(
        self,
        fit: Fit,
        notes: Sequence[str],
        estimate: Estimate,
        cov_type: str,
        covariance: Covariance,
    ) -> None:
        super().__init__(fit, notes)
        self._estimate = estimate
        self._covariance = covariance
        self.cov_type = cov_type
        self.n_obs = estimate.n_obs
        self.df_model = estimate.size - estimate.first
        self.df_resid = estimate.df_resid
        self.df_inference = covariance.df
        self.n_clusters = covariance.n_clusters
        self._undetermined = np.asarray(estimate.free_directions().any(axis=1))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            self._test_coefficients()
            self._measure_fit()
        self._explain_gaps()

    def _test_coefficients(self) -> None:
        estimate, covariance = self._estimate, self._covariance
        stderr = np.sqrt(variances_along(estimate, covariance, estimate.basis)) * estimate.scales
        stderr[:, self._undetermined] = np.nan
        self.stderr: Floats = self._shaped(stderr)
        self.t_values: Floats = self.coef / self.stderr
        self.p_values: Floats = 2 * special.stdtr(self.df_inference, -np.abs(self.t_values))

        first = estimate.first
        self.vif: Floats = np.square(estimate.basis).sum(axis=1)
        self.vif[first:] *= estimate.squares[: estimate.moments.n_features]
        self.vif[self._undetermined] = np.inf
        self.vif[:first] = np.nan

        slopes = np.eye(estimate.size)[:, first:]
        statistics = wald_statistics(estimate, covariance, slopes, estimate.effects[:, first:])
        f, p = f_test(statistics, self.df_model, self.df_inference)
        self.f_statistic, self.f_p_value = self._shaped(f), self._shaped(p)

    def _measure_fit(self) -> None:
        estimate, n = self._estimate, self.n_obs
        root_rss = np.sqrt(estimate.error) * np.sqrt(estimate.weight_sum) * estimate.target_units
        self.rss = self._shaped(root_rss**2)
        self.sigma = self._shaped(estimate.sigma)
        self.sigma_ml = self._shaped(root_rss / np.sqrt(n))
        df_total = self.df_resid + self.df_model
        self.adj_r2 = 1 - (1 - self.r2) * (
            df_total / self.df_resid if self.df_resid > 0 else np.nan
        )
        self.overall_r2 = None
        if estimate.absorbed and estimate.absorbed.total_variance is not None:
            self.overall_r2 = 1 - self.rss / estimate.weight_sum / estimate.absorbed.total_variance

        log_weights = 0 if estimate.frequency else estimate.moments.log_weight_sum
        self.log_likelihood = (
            log_weights - n * (np.log(2 * np.pi) + 1 + 2 * np.log(self.sigma_ml))
        ) / 2
        self.aic = 2 * (n - self.df_resid) - 2 * self.log_likelihood
        self.bic = np.log(n) * (n - self.df_resid) - 2 * self.log_likelihood

    def _explain_gaps(self) -> None:
        if self._undetermined.any():
            names = _listed([self.names[j] for j in np.flatnonzero(self._undetermined)])
            self.notes.append(
                f"Dropped as collinear with earlier columns: {names}. "
                "The other tests are those of the model without them."
                if self._estimate.drops
                else f"Not tested, because collinear columns leave them undetermined: {names}."
            )
        if self.df_resid <= 0:
            self.notes.append("No rows are left over to estimate the noise, so nothing is tested.")
        elif np.isnan(self.stderr[..., ~self._undetermined]).any():
            self.notes.append(
                "Some robust variances came out zero or negative, and are left blank."
            )
        elif (
            self.df_model
            and self._covariance.matrices is not None
            and np.isnan(self.f_statistic).any()
        ):
            self.notes.append(
                "There is no F test, because the covariance of the slopes is not positive definite."
            )

    @property
    def cov(self) -> Floats:
        """The covariance matrix of the coefficients."""
        estimate, matrices = self._estimate, self._covariance.matrices
        if matrices is None:
            matrices = estimate.variance[:, None, None] * np.eye(estimate.size)
        rows = np.where(self._undetermined[:, None], np.nan, estimate.basis)
        scales = estimate.scales[:, :, None]
        return np.asarray(self._shaped(rows @ matrices @ rows.T * scales * scales.mT))

    @cached_property
    def condition_number(self) -> float:
        """Of the weighted design matrix as it was given, with its column of ones."""
        estimate = self._estimate
        if estimate.dependent:
            return np.inf
        # Both largest singular values keep their digits, where a smallest one would not.
        design, inverse = estimate.root * estimate.units, estimate.basis / estimate.units[:, None]
        return _largest_singular_value(design) * _largest_singular_value(inverse)

    def _reach(self, level: float) -> Floats:
        return t_quantile(level, self.df_inference) * self.stderr

    def test(self, R: Input, r: Input = None) -> WaldTest:
        """Test ``R @ coef = r``, with the report's covariance.

        Args:
            R: A matrix with a column for each of ``names``, or equations in those names, such as
                ``"a = b"`` or ``"a = b = 0, 2 * c + d = 1"``.
            r: A value for each row of the matrix; zero by default.
        """
        constraints = read_constraints(R, r, self.names)
        test = test_constraints(self._estimate, self._covariance, self._fit.coef, *constraints)
        per_target = ("f_statistic", "p_value", "effect", "stderr")
        return replace(test, **{name: self._shaped(getattr(test, name)) for name in per_target})

    def _columns(self, k: int) -> dict[str, Floats]:
        lower, upper = self._of_target(self.conf_int(), k).T
        return {
            "coef": self._fit.coef[k],
            "stderr": self._of_target(self.stderr, k),
            "t_value": self._of_target(self.t_values, k),
            "p_value": self._of_target(self.p_values, k),
            "lower": lower,
            "upper": upper,
            "standardized_coef": self._fit.standardized_coef[k],
            "vif": self.vif,
        }

    def _facts(self, k: int) -> dict[str, object]:
        facts: dict[str, object] = {"Rows": self.n_rows}
        if self._estimate.frequency:
            facts["Observations"] = f"{self.n_obs:.10g}"
        if absorbed := self._estimate.absorbed:
            facts[f"Levels of {absorbed.name}"] = absorbed.n_levels
        facts["Residual df"] = f"{self.df_resid:.10g}"
        facts["Standard errors"] = self._covariance.description
        facts["Condition number"] = self.condition_number
        per_target = {
            "Residual deviation": self.sigma,
            "Log-likelihood": self.log_likelihood,
            self._r2_label: self.r2,
            "Adjusted R²": self.adj_r2,
            "R² (overall)": self.overall_r2,
            f"F({self.df_model}, {self.df_inference:.10g})": self.f_statistic,
            "p of F": self.f_p_value,
            "AIC": self.aic,
            "BIC": self.bic,
        }
        return facts | {
            label: self._of_target(values, k)
            for label, values in per_target.items()
            if values is not None
        }


def _largest_singular_value(matrix: Floats) -> float:
    size = float(np.abs(matrix).max())
    scaled = matrix / size
    return size * float(np.sqrt(np.linalg.eigvalsh(scaled.T @ scaled)[-1]))


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 8} more" if len(names) > 8 else ""
    return ", ".join(names[:8]) + more
