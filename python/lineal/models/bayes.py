"""Linear regression with a Gaussian prior on the coefficients."""

from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from lineal import _core
from lineal._parameters import SCALINGS, check_choice, check_count, check_positive, thread_count
from lineal._types import Floats, Input, Scaling
from lineal.exceptions import warn_not_converged
from lineal.inputs import Matrix
from lineal.models.base import MomentModel, Solution, per_target
from lineal.models.priors import check_gamma, check_mean, check_precision, covariance_root
from lineal.problem import Problem


class BayesianRegression(MomentModel):
    """Linear regression with a Gaussian prior on the slopes and a flat one on the intercept.

    Each target has its own posterior and its own learnt precisions; for a ``y`` of 2 dimensions,
    every attribute gains a first axis of targets.

    Args:
        prior_precision: The inverse of the prior's covariance: a number, one per feature or a
            matrix. None learns one number by maximum evidence. ``"ard"`` learns one per feature,
            which sets the coefficients of irrelevant ones to exactly zero.
        noise_precision: The inverse of the noise's variance, or one per target. None learns it.
        prior_mean: A number, one per feature, or a row of those per target.
        noise_prior: The shape and rate of a Gamma prior on the noise's precision. In this
            Normal-Gamma model ``prior_precision`` is a multiple of the noise's precision, and
            coefficients and predictions follow Student's t.
        scaling: The scale of the features whose slopes ``prior_precision`` describes. ``"auto"``
            is ``"zscore"`` if it is learnt, so that no column's unit matters, and else None.
        fit_intercept: Whether there is an intercept.
        n_jobs: Threads; by default ``OMP_NUM_THREADS``, else all that the process may use.

    Attributes:
        coef_: The posterior mean of the slopes.
        coef_root_: A triangle ``T`` with ``T.T @ T`` the slopes' covariance, or Student's scale.
        prior_precision_: In the input's units. It is a number if all slopes share it there.
        noise_precision_: As given or learnt; with ``noise_prior``, its posterior mean.
        noise_std_: One over the square root of ``noise_precision_``.
        noise_posterior_: With ``noise_prior`` only: the posterior's shape and rate.
        df_: The degrees of freedom of Student's t; infinite without ``noise_prior``.
        log_evidence_: The logarithm of the probability density of ``y`` given ``X``.
        effective_parameters_: How many slopes the data, and not the prior, determine.
    """

    coef_root_: Floats
    prior_precision_: Any
    noise_precision_: Any
    noise_std_: Any
    noise_posterior_: tuple[float, Any]
    df_: float
    log_evidence_: Any
    effective_parameters_: Any

    def __init__(
        self,
        prior_precision: ArrayLike | Literal["ard"] | None = None,
        noise_precision: ArrayLike | None = None,
        prior_mean: ArrayLike = 0.0,
        noise_prior: tuple[float, float] | None = None,
        *,
        scaling: Scaling | Literal["auto"] = "auto",
        fit_intercept: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.prior_precision = prior_precision
        self.noise_precision = noise_precision
        self.prior_mean = prior_mean
        self.noise_prior = noise_prior
        self.scaling = scaling
        self.fit_intercept = fit_intercept
        self.n_jobs = n_jobs

    def _given_prior(self, n_features: int) -> tuple[Floats | None, str | None]:
        """The prior's precision, or None if it is learnt, and the scaling that it goes with."""
        check_choice("scaling", self.scaling, ("auto", *SCALINGS))
        if self.prior_precision is None or isinstance(self.prior_precision, str):
            check_choice("prior_precision, unless numeric,", self.prior_precision, (None, "ard"))
            return None, "zscore" if self.scaling == "auto" else self.scaling
        precision = check_precision(self.prior_precision, n_features)
        return precision, None if self.scaling == "auto" else self.scaling

    def _given_noise(self, n_targets: int) -> tuple[Floats | None, tuple[float, float] | None]:
        if self.noise_prior is not None:
            if self.noise_precision is not None:
                raise ValueError("give noise_precision or noise_prior, not both")
            return None, check_gamma("noise_prior", self.noise_prior)
        if self.noise_precision is None:
            return None, None
        return check_positive("noise_precision", self.noise_precision, (n_targets,), "target"), None

    def _solve(self, problem: Problem) -> Solution:
        schema = problem.schema
        p, k = schema.n_features, schema.n_targets
        precision, scaling = self._given_prior(p)
        noise_precision, noise_prior = self._given_noise(k)
        mean = check_mean(self.prior_mean, p, k)
        _core.require_memory(8.0 * p * p * k, f"the posterior covariance of {p} features")
        per_feature = isinstance(self.prior_precision, str)
        moments = problem.require_moments()
        posteriors = _core.solve_posteriors(
            moments.state,
            problem.fit_intercept,
            per_feature,
            precision,
            scaling,
            mean.T,
            noise_precision,
            noise_prior,
            problem.threads,
        )
        coef, intercept, root, prior, noise_std, evidence, effective, converged = map(
            np.array, zip(*posteriors, strict=True)
        )
        if not converged.all():
            warn_not_converged("relevance determination stopped with the evidence still rising")

        if precision is not None and scaling is None:
            prior = np.array([precision] * k)
        elif precision is not None and precision.ndim == 2:
            scales = np.sqrt(prior / precision.diagonal())
            prior = precision * scales[:, :, None] * scales[:, None, :]
        if scaling is None and not per_feature and np.ndim(self.prior_precision) == 0:  # type: ignore[arg-type]
            prior = prior[:, 0]
        with np.errstate(over="ignore"):
            each = {
                "coef_root_": root,
                "prior_precision_": prior,
                "noise_precision_": noise_std**-2 if noise_precision is None else noise_precision,
                "noise_std_": noise_std,
                "log_evidence_": evidence,
                "effective_parameters_": effective,
            }
        learnt = {name: per_target(schema, values) for name, values in each.items()}
        learnt["df_"] = np.inf
        if noise_prior is not None:
            shape = noise_prior[0] + (moments.weight_sum - problem.fit_intercept) / 2
            learnt["df_"] = 2 * shape
            learnt["noise_posterior_"] = (shape, shape * learnt["noise_std_"] ** 2)
        return Solution(coef.T, intercept, learnt)

    @property
    def coef_cov_(self) -> Floats:
        """The posterior covariance of the slopes."""
        root = self.coef_root_
        return self._widen(root.mT @ root, power=1)

    @overload
    def predict(self, X: Input, return_std: Literal[False] = False) -> Floats: ...
    @overload
    def predict(self, X: Input, return_std: Literal[True]) -> tuple[Floats, Floats]: ...
    def predict(self, X: Input, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """The predictive mean of each row, and if asked its standard deviation, noise included."""
        if not return_std:
            return super().predict(X)
        x = self._read_features(X)
        return self._predict(x), self._widen(self._predictive_scale(x, noise_share=1), power=0.5)

    def predict_interval(
        self,
        X: Input,
        level: float = 0.95,
        kind: Literal["prediction", "confidence"] = "prediction",
        sample_weight: Input = None,
        *,
        weights: str = "frequency",
    ) -> tuple[Floats, Floats]:
        """The lower and upper end of a central credible interval for each row.

        Args:
            X: The rows.
            level: The probability that an interval covers its value.
            kind: ``"prediction"`` covers a new observation, and ``"confidence"`` its mean.
            sample_weight: The precision of each new observation, in multiples of the noise's.
            weights: Only ``"frequency"``, since the posterior counted each weight as repeats.
        """
        from lineal.inference.intervals import noise_shares
        from lineal.inference.report import t_quantile

        check_choice("kind", kind, ("prediction", "confidence"))
        check_choice("weights", weights, ("frequency",))
        x = self._read_features(X)
        noise = noise_shares(X, x.shape[0], sample_weight) if kind == "prediction" else 0
        reach = self._predictive_scale(x, noise) * t_quantile(level, self._belief(None)[2])
        mean = self._predict(x)
        return mean - reach, mean + reach

    def sample_coef(
        self,
        n_samples: int = 1,
        *,
        random_state: Any = None,
        return_intercept: bool = False,
        n_features: int | None = None,
    ) -> Floats | tuple[Floats, Floats]:
        """Draws from the posterior, or from the prior before any data.

        Args:
            n_samples: How many draws, each shaped like ``coef_``.
            random_state: A seed or a NumPy generator.
            return_intercept: Whether to return the intercept that goes with each draw as well.
            n_features: Needed before any data, unless the prior has an entry for each feature.
        """
        n_samples = check_count("n_samples", n_samples, least=0)
        rng = np.random.default_rng(random_state)
        if return_intercept and self.fit_intercept and not self.__sklearn_is_fitted__():
            raise ValueError("the intercept's prior is flat, so it cannot be drawn before any data")
        mean, root, df = self._belief(n_features)
        _core.require_memory(24.0 * n_samples * mean.size, "the samples")
        each = (*mean.shape[:-1], n_samples)
        # Each draw has its own noise level, which is what makes them follow Student's t.
        widths = np.ones(each) if np.isinf(df) else np.sqrt(df / rng.chisquare(df, each))
        steps = rng.standard_normal((*each, mean.shape[-1])) @ root * widths[..., None]
        coef = mean + np.moveaxis(steps, -2, 0)
        if not return_intercept:
            return coef
        if not self.fit_intercept:
            return coef, np.zeros(coef.shape[:-1])
        centre, share = self._anchor()
        height = (rng.standard_normal(each) * widths).T * self.noise_std_ * np.sqrt(share)
        return coef, self.intercept_ + height - (steps @ centre).T

    def _belief(self, n_features: int | None) -> tuple[Floats, Floats, float]:
        """The mean, root and degrees of freedom of the posterior, or else of the prior."""
        if self.__sklearn_is_fitted__():
            self._require_posterior()
            return self.coef_, self.coef_root_, self.df_
        given: tuple[Any, ...] = (self.prior_mean, self.prior_precision)
        sizes = [np.shape(value)[-1] for value in given if np.ndim(value) > 0]
        if n_features is None and not sizes:
            raise ValueError("before any data, give n_features or a prior with one entry for each")
        p = sizes[0] if n_features is None else check_count("n_features", n_features)
        precision, scaling = self._given_prior(p)
        if precision is None or scaling is not None:
            raise ValueError(
                "this prior depends on the data; fit first, or give prior_precision without scaling"
            )
        _core.require_memory(8.0 * p * p, f"the prior covariance of {p} features")
        rows = np.shape(given[0])[:-1]
        mean = check_mean(self.prior_mean, p, rows[0] if rows else 1).reshape(*rows, p)
        root = covariance_root(precision)
        if self.noise_prior is None:
            return mean, root, np.inf
        shape, rate = check_gamma("noise_prior", self.noise_prior)
        return mean, root * np.sqrt(rate / shape), 2 * shape

    def _require_posterior(self) -> None:
        self._fitted_schema()
        if "coef_root_" not in self.__dict__:
            raise ValueError("a compact model keeps no posterior, so it predicts only the mean")

    def _anchor(self) -> tuple[Floats, float]:
        """Where the line's height is independent of its slopes, and its variance in noise units."""
        if not self.fit_intercept:
            return np.zeros(self.n_features_in_), 0.0
        return self.moments_.x_mean, 1 / self.moments_.weight_sum

    def _predictive_scale(self, x: Matrix, noise_share: Floats | float) -> Floats:
        self._require_posterior()
        centre, share = self._anchor()
        p = self.n_features_in_
        roots = self.coef_root_.reshape(-1, p, p)
        threads = thread_count(self.n_jobs)
        scales = []
        for root, noise in zip(roots, np.atleast_1d(self.noise_std_), strict=True):
            variances = _core.predictive_variances(x, centre, root, noise, threads)
            scales.append(noise * np.sqrt(variances + (share + noise_share)))
        return scales[0] if self.coef_.ndim == 1 else np.column_stack(scales)

    def _widen(self, scale: Floats, power: float) -> Floats:
        """From Student's scale to the variance (power 1) or the standard deviation (power ½)."""
        if self.df_ <= 2:
            return np.where(scale == 0, 0, np.copysign(np.inf, scale))
        return np.asarray(scale * (1 - 2 / self.df_) ** -power)
