"""What all estimators share: checking input, keeping a result, and predicting."""

import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeGuard

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError

from lineal import _core
from lineal._parameters import check_flag, thread_count
from lineal._types import Floats, Input
from lineal.exceptions import warn
from lineal.inputs import Dataset, Matrix, Schema, read_dataset, read_features
from lineal.inputs.matrix import names_of
from lineal.inputs.partitions import any_dask, map_partitions, sum_over_partitions
from lineal.moments import Moments, partitioned_moments
from lineal.problem import Problem, require_representable
from lineal.scoring import error_moments, explained_share

if TYPE_CHECKING:
    from lineal.inference.estimate import WeightKind
    from lineal.inference.sandwich import CovType


@dataclass(slots=True)
class Solution:
    """What a model's solver returns."""

    coef: Floats  #: Features × targets.
    intercept: Floats  #: One per target.
    attributes: dict[str, Any] = field(default_factory=dict)  #: To be set on the estimator.


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Anything that is fitted to the columns of ``X``, and then expects the same ones."""

    n_features_in_: int
    _schema: Schema

    def _fitted_schema(self) -> Schema:
        try:
            return self._schema
        except AttributeError:
            name = type(self).__name__
            raise NotFittedError(f"this {name} is not fitted yet; call fit first") from None

    def _read_features(self, X: Input) -> Matrix:
        """Check that ``X`` has the columns of the fit, and put them in its order."""
        return read_features(X, self._fitted_schema(), type(self).__name__)

    def _forget(self, but: tuple[str, ...] = ()) -> None:
        """Drop what was learnt: the attributes that end in an underscore."""
        state = self.__dict__
        for name in [name for name in state if name[-1] == "_" and name not in but]:
            del state[name]

    def _adopt(self, schema: Schema, learnt: dict[str, Any]) -> Self:
        """Replace all that was learnt."""
        learnt["n_features_in_"] = schema.n_features
        learnt["_schema"] = schema
        names = schema.feature_names
        if names is not None and all(isinstance(name, str) for name in names):
            learnt["feature_names_in_"] = np.array(names, dtype=object)
        if "_schema" in self.__dict__:
            self._forget()
        self.__dict__.update(learnt)
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return "_schema" in self.__dict__


class LinearModel(RegressorMixin, Estimator):  # type: ignore[misc]
    """An estimator that predicts ``X @ coef_.T + intercept_``. A subclass supplies `_solve`.

    Attributes:
        coef_: One value per feature, or a row of them per target.
        intercept_: A number, or one per target.
        moments_: The `Moments` of the rows, if the fit made them.
        n_features_in_: The number of features.
        feature_names_in_: Their names, if ``X`` was a table with text for names.
    """

    #: Whether a ``y`` of one column gives a flat ``coef_`` and flat predictions. scikit-learn's
    #: classes differ in this, and each of ours follows its namesake.
    _flattens_one_target: ClassVar[bool] = False
    _many_targets: ClassVar[bool] = True
    #: Whether it can fit a formula such as ``y ~ 1``.
    _needs_features: ClassVar[bool] = True

    fit_intercept: bool
    n_jobs: int | None
    coef_: Floats
    intercept_: Any
    moments_: Moments

    def _solve(self, problem: Problem) -> Solution:
        """Check the parameters and solve. It must not change the estimator."""
        raise NotImplementedError

    def fit(self, X: Input, y: Input, sample_weight: Input = None) -> Self:
        """Fit to these rows alone. A weight counts as that many repeats of its row."""
        problem = self._pose(X, y, sample_weight)
        return self._keep(problem, self._solve(problem))

    def predict(self, X: Input) -> Floats:
        """Predict each row. A table's columns are matched by name. Dask input stays lazy."""
        if any_dask(X):
            return map_partitions(self.compact().predict, X, self.coef_.shape[:-1])
        return self._predict(self._read_features(X))

    def score(self, X: Input, y: Input, sample_weight: Input = None) -> float:
        """R² on these rows, averaged over the targets. A constant one scores 1 if met, else 0."""
        if any_dask(X, y, sample_weight):
            return explained_share(
                *sum_over_partitions(self.compact()._errors, X, y, sample_weight)
            )
        return explained_share(self._errors(X, y, sample_weight))

    def summary(
        self,
        X: Input = None,
        y: Input = None,
        sample_weight: Input = None,
        *,
        cov_type: "CovType" = "classical",
        clusters: Input = None,
        lags: int | None = None,
        weights: "WeightKind" = "precision",
    ) -> Any:
        """A `Report` of errors, tests and fit; a `FitReport` if there is a penalty or a bound.

        Args:
            X: The rows that were fitted, like ``y`` and ``sample_weight``. Classical errors do not
                need them.
            cov_type: ``"classical"``, ``"HC0"`` to ``"HC3"``, ``"cluster"`` or ``"HAC"``.
            clusters: A label for each row, or two columns of labels.
            lags: How many rows apart errors may be correlated; ``4·(n/100)^(2/9)`` by default.
            weights: Whether a weight is a ``"precision"`` or a ``"frequency"`` (a count of rows).
        """
        from lineal.inference.summary import summarize_rows

        return summarize_rows(
            self, X, y, sample_weight, clusters, cov_type=cov_type, lags=lags, weights=weights
        )

    def predict_interval(
        self,
        X: Input,
        level: float = 0.95,
        kind: Literal["prediction", "confidence"] = "prediction",
        sample_weight: Input = None,
        *,
        weights: "WeightKind" = "precision",
    ) -> tuple[Floats, Floats]:
        """The lower and upper end of an interval for each row; NaN where the data cannot say.

        Args:
            X: The rows.
            level: The probability that an interval covers its value.
            kind: ``"prediction"`` covers a new observation, and ``"confidence"`` its mean.
            sample_weight: The precision of each new observation; one by default.
            weights: As for `summary`.
        """
        from lineal.inference.intervals import predict_interval

        return predict_interval(self, X, level, kind, sample_weight, weights)

    def compact(self) -> Self:
        """A copy that only predicts, without the moments or any other record of the fit."""
        self._fitted_schema()
        kept = ("coef_", "intercept_", "n_features_in_", "feature_names_in_", "_schema")
        result = copy.copy(self)
        result._forget(but=kept)
        return copy.deepcopy(result)

    def _predict(self, x: Any) -> Floats:
        coef = self.coef_.T
        intercept = np.array(self.intercept_, dtype=np.float64, ndmin=1)
        if coef.ndim == 2 and intercept.size == 1:
            intercept = intercept.repeat(coef.shape[1])
        return _core.predict(x, coef, intercept, thread_count(self.n_jobs))

    def _read_rows(self, X: Input, y: Input, sample_weight: Input) -> Dataset:
        """Like `_read_features`, with targets and weights."""
        return read_dataset(X, y, sample_weight, self._fitted_schema(), type(self).__name__)

    def _errors(self, X: Input, y: Input, sample_weight: Input) -> Moments:
        data = self._read_rows(X, y, sample_weight)
        return error_moments(data, self._predict(data.x), thread_count(self.n_jobs))

    def _problem(
        self, schema: Schema, data: Dataset | None = None, moments: Moments | None = None
    ) -> Problem:
        if schema.n_features == 0 and self._needs_features:
            raise ValueError(f"{type(self).__name__} needs a feature beside the intercept")
        if not (schema.y_is_vector or self._many_targets):
            name = type(self).__name__
            if schema.n_targets > 1:
                raise ValueError(f"{name} takes one target, but y has {schema.n_targets} columns")
            warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        return Problem(schema, fit_intercept, thread_count(self.n_jobs), data, moments)

    def _pose(
        self, X: Input, y: Input, sample_weight: Input, like: Schema | None = None
    ) -> Problem:
        data = read_dataset(X, y, sample_weight, like, type(self).__name__)
        return self._problem(data.schema, data)

    def _keep(self, problem: Problem, solution: Solution) -> Self:
        """Take on a result. All that can fail comes earlier, so a failed call changes nothing."""
        require_representable(solution.coef)
        schema = problem.schema
        flat = schema.y_is_vector or (schema.n_targets == 1 and self._flattens_one_target)
        learnt = solution.attributes
        learnt["coef_"] = solution.coef[:, 0] if flat else solution.coef.T
        learnt["intercept_"] = (
            per_target(schema, solution.intercept) if problem.fit_intercept else 0.0
        )
        if problem.moments is not None:
            learnt["moments_"] = problem.moments
        return self._adopt(schema, learnt)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = self._many_targets
        return tags


class MomentModel(LinearModel):
    """A model that the moments determine, so that it can be fitted to a stream."""

    def _pose(
        self, X: Input, y: Input, sample_weight: Input, like: Schema | None = None
    ) -> Problem:
        if not any_dask(X, y, sample_weight):
            return super()._pose(X, y, sample_weight, like)
        (moments,) = partitioned_moments(X, y, sample_weight, thread_count(self.n_jobs), like)
        return self._problem(moments.schema, moments=moments)

    def fit_moments(self, moments: Moments) -> Self:
        """Fit to the rows that these `Moments` describe."""
        if not isinstance(moments, Moments):
            raise TypeError(f"fit_moments takes lineal.Moments, not {type(moments).__name__}")
        problem = self._problem(moments.schema, moments=moments)
        return self._keep(problem, self._solve(problem))

    def partial_fit(self, X: Input, y: Input, sample_weight: Input = None) -> Self:
        """Add these rows. The result is that of one `fit` on all the rows so far."""
        earlier = self.__dict__.get("moments_")
        if earlier is None and self.__sklearn_is_fitted__():
            raise ValueError(
                f"this {type(self).__name__} kept no moments to add to, because it is compact or "
                "was fitted to wide or sparse rows; use partial_fit from the first batch on"
            )
        added = self._pose(X, y, sample_weight, earlier and earlier.schema).require_moments()
        return self.fit_moments(added if earlier is None else earlier + added)


def takes_moments(model: object) -> TypeGuard[MomentModel]:
    """Whether `MomentModel.fit_moments` gives this model's fit. QR and SVD need the rows."""
    return isinstance(model, MomentModel) and getattr(model, "solver", None) not in ("qr", "svd")


def features_schema(x: Matrix) -> Schema:
    """The schema of features that have no targets."""
    return Schema(x.shape[1], 0, False, names_of(x))


def per_target(schema: Schema, values: Floats) -> Any:
    """One value per target, or the value alone if ``y`` was a vector."""
    return values[0] if schema.y_is_vector else values
