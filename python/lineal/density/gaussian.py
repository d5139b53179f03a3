"""One Gaussian, and mixtures of them."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, stats
from sklearn import config_context

from lineal import _core
from lineal._parameters import (
    check_choice,
    check_count,
    check_finite,
    check_number,
    check_positive,
)
from lineal._types import Floats
from lineal.density.base import Density, Spread, log_sum_exp
from lineal.models.bayes import BayesianRegression
from lineal.models.priors import check_gamma
from lineal.moments import Moments


def _log_normal(rows: Floats, mean: Floats, covariance: Floats) -> Floats:
    whitening = linalg.lapack.dtrtri(np.linalg.cholesky(covariance), lower=True)[0]
    logs = _core.predictive_variances(rows, mean, whitening, 1.0, 0)
    logs *= -0.5
    logs += np.log(whitening.diagonal()).sum() - len(mean) / 2 * np.log(2 * np.pi)
    return logs


class GaussianDensity(Density):
    """A Gaussian, by maximum likelihood, at the posterior's mode, or averaged over the posterior.

    Maximum likelihood finds a full covariance matrix. The other two treat the columns as
    independent, and need a prior for each of the mean and the precision that is not known.

    Args:
        estimate: ``"ml"``, ``"map"``, or ``"bayes"`` for the predictive density, which is
            Student's t unless the precision is known.
        mean: The mean, if it is known: a number, or one per column.
        precision: The inverse of the variance, if it is known: a number, or one per column.
        mean_prior: The mean and precision of a Gaussian prior on the mean. With
            ``precision_prior`` (the Normal-Gamma prior), the second is a multiple of the data's
            precision: the number of rows that the prior is worth.
        precision_prior: The shape and rate of a Gamma prior on the precision.

    Attributes:
        mean_: One per column.
        covariance_: The covariance matrix; for Student's t, the square of its scale.
        df_: The degrees of freedom of Student's t, or infinity.
        posterior_: Unless ``estimate="ml"``, the `BayesianRegression` of the columns on a
            constant, whose coefficient is the mean and whose noise has the precision.
    """

    mean_: Floats
    covariance_: Floats
    df_: float

    def __init__(
        self,
        estimate: Literal["ml", "map", "bayes"] = "ml",
        *,
        mean: ArrayLike | None = None,
        precision: ArrayLike | None = None,
        mean_prior: tuple[ArrayLike, float] | None = None,
        precision_prior: tuple[float, float] | None = None,
    ) -> None:
        self.estimate = estimate
        self.mean = mean
        self.precision = precision
        self.mean_prior = mean_prior
        self.precision_prior = precision_prior

    def _estimate(self, rows: Floats, spread: Spread) -> dict[str, Any]:
        check_choice("estimate", self.estimate, ("ml", "map", "bayes"))
        d = rows.shape[1]
        mean = None if self.mean is None else _per_column("mean", self.mean, d)
        precision = None
        if self.precision is not None:
            precision = check_positive("precision", self.precision, (d,), "column")
        for name in ("mean", "precision"):
            needed = self.estimate != "ml" and getattr(self, name) is None
            if needed != (getattr(self, f"{name}_prior") is not None):
                raise ValueError(
                    f"{name}_prior is {'needed' if needed else 'not used'}: it goes with "
                    f"estimate='map' or 'bayes', when the {name} is not given"
                )
        if self.estimate != "ml":
            return self._infer(rows, mean, precision)

        mean = spread.mean if mean is None else mean
        if precision is not None:
            return {"mean_": mean, "covariance_": np.diag(1 / precision), "df_": np.inf}
        offset = spread.mean - mean
        covariance = Moments.from_data(rows, np.zeros(len(rows))).x_cov + np.outer(offset, offset)
        sizes = np.sqrt(covariance.diagonal())
        if not (sizes.all() and np.isfinite(sizes).all()):
            spread.deviation("the variance")
            raise ValueError("the variance of X is out of float64's range; rescale it")
        if np.linalg.eigvalsh(covariance / sizes / sizes[:, None])[0] < 1e-13:
            raise ValueError(
                f"the covariance is singular: over these {len(rows)} rows, some column of X can "
                "be made from the others"
            )
        return {"mean_": mean, "covariance_": covariance, "df_": np.inf}

    def _infer(self, rows: Floats, mean: Floats | None, precision: Floats | None) -> dict[str, Any]:
        n, d = rows.shape
        model = BayesianRegression(1.0, precision, fit_intercept=False)
        if precision is None:
            model.noise_prior = check_gamma("precision_prior", self.precision_prior)
        if mean is not None:
            # A column of zeros says nothing of its coefficient, so only the precision is learnt.
            constant, rows = np.zeros((n, 1)), rows - mean
        else:
            prior = self.mean_prior
            if not isinstance(prior, tuple | list) or len(prior) != 2:
                raise ValueError(f"mean_prior must be a pair (mean, precision), not {prior!r}")
            model.prior_mean = _per_column("mean_prior's mean", prior[0], d)[:, None]
            model.prior_precision = check_number("mean_prior's precision", prior[1], positive=True)
            constant = np.ones((n, 1))
        model.fit(constant, rows)

        variance, df = model.noise_std_**2, np.inf
        if self.estimate == "bayes":
            variance, df = variance + (model.coef_root_[:, 0, 0] * constant[0]) ** 2, model.df_
        elif precision is None:
            shape, rate = model.noise_posterior_
            power = shape - (0.5 if mean is None else 1)
            if power <= 0:
                raise ValueError("the precision's mode is zero; raise precision_prior's shape")
            variance = rate / power
        mean = model.coef_[:, 0] if mean is None else mean
        return {"mean_": mean, "covariance_": np.diag(variance), "df_": df, "posterior_": model}

    def _log_density(self, rows: Floats) -> Floats:
        if np.isinf(self.df_):
            return _log_normal(rows, self.mean_, self.covariance_)
        scale = np.sqrt(self.covariance_.diagonal())
        return np.asarray(stats.t.logpdf(rows, self.df_, self.mean_, scale).sum(axis=1))


def _per_column(name: str, value: object, count: int) -> Floats:
    values = check_finite(name, value)
    if values.shape not in ((), (count,)):
        raise ValueError(f"{name} must be one number or one per column ({count})")
    return np.full(count, values)


class MixtureDensity(Density):
    """A mixture of Gaussians, found by scikit-learn's EM on the standardised columns.

    Args:
        n_components: The number of Gaussians.
        n_init: How many starts to try, keeping the best.
        max_iter: The most steps of EM from each start.
        random_state: The seed of the starts.

    Attributes:
        weights_: The share of each component.
        means_: A row per component.
        covariances_: A matrix per component.
    """

    weights_: Floats
    means_: Floats
    covariances_: Floats

    def __init__(
        self, n_components: int = 2, *, n_init: int = 1, max_iter: int = 500, random_state: Any = 0
    ) -> None:
        self.n_components = n_components
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def _estimate(self, rows: Floats, spread: Spread) -> dict[str, Any]:
        from sklearn.mixture import GaussianMixture

        check_count("n_components", self.n_components)
        scale = spread.deviation("a component's variance")
        # The rows are NumPy's already, and with dispatch on it refuses to start from k-means.
        with config_context(array_api_dispatch=False):
            mixture = GaussianMixture(**self.get_params()).fit((rows - spread.mean) / scale)
        return {
            "weights_": mixture.weights_,
            "means_": mixture.means_ * scale + spread.mean,
            "covariances_": mixture.covariances_ * np.outer(scale, scale),
        }

    def _log_density(self, rows: Floats) -> Floats:
        pairs = zip(self.means_, self.covariances_, strict=True)
        logs = np.array([_log_normal(rows, *pair) for pair in pairs])
        return log_sum_exp(logs + np.log(self.weights_)[:, None])
