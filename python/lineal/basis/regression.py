"""A linear model on basis functions, fitted without ever holding their values."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from lineal._types import Floats, Input
from lineal.basis.base import Basis
from lineal.basis.transformers import ask_in_blocks, fit_in_blocks, transform_whole
from lineal.inputs import Matrix, Schema, read_dataset
from lineal.inputs.dataset import require_same_index
from lineal.models.base import Estimator, LinearModel, MomentModel, takes_moments
from lineal.models.linear_regression import LinearRegression
from lineal.scoring import r_squared


def _can_stream(model: "BasisRegression") -> bool:
    basis = model.basis
    is_fixed = basis.is_fixed if isinstance(basis, Basis) else isinstance(basis, FrozenEstimator)
    return is_fixed and (model.estimator is None or isinstance(model.estimator, MomentModel))


class BasisRegression(RegressorMixin, Estimator):  # type: ignore[misc]
    """Fits a linear model to functions of ``X``, which are computed a few rows at a time.

    Args:
        basis: One of `lineal.basis`, or any scikit-learn transformer.
        estimator: Any of lineal's linear models; by default `LinearRegression`.

    Attributes:
        basis_: The fitted copy of ``basis``.
        estimator_: The fitted copy of ``estimator``, whose features are the functions.
    """

    basis_: Any
    estimator_: LinearModel

    def __init__(self, basis: Any, estimator: LinearModel | None = None) -> None:
        self.basis = basis
        self.estimator = estimator

    @property
    def coef_(self) -> Floats:
        """The weight of each function."""
        return self.estimator_.coef_

    @property
    def intercept_(self) -> Any:
        """The constant term."""
        return self.estimator_.intercept_

    def fit(self, X: Input, y: Input, sample_weight: Input = None, *, groups: Input = None) -> Self:
        """Fit the basis and then the model. ``groups`` go to the splitter of a CV estimator."""
        estimator = LinearRegression() if self.estimator is None else self.estimator
        if not isinstance(estimator, LinearModel):
            raise TypeError(f"estimator must be one of lineal's linear models, not {estimator!r}")
        if isinstance(self.basis, type) or not hasattr(self.basis, "transform"):
            raise TypeError(f"basis must be a transformer, such as Spline(), not {self.basis!r}")
        require_same_index(X=X, y=y, sample_weight=sample_weight)
        basis, estimator = clone(self.basis), clone(estimator)
        takes_weights = sample_weight is not None and has_fit_parameter(basis, "sample_weight")
        basis.fit(X, y, **({"sample_weight": sample_weight} if takes_weights else {}))

        # Another library's transformer needs blocks, and so a model that can work from moments.
        if takes_moments(estimator) and not isinstance(basis, Basis) and groups is None:
            fit_in_blocks(basis, estimator, X, y, sample_weight)
        else:
            options = {} if groups is None else {"groups": groups}
            estimator.fit(_expand(basis, X), y, sample_weight, **options)

        names = getattr(basis, "feature_names_in_", None)
        width = getattr(basis, "n_features_in_", None) or np.shape(X)[1]
        schema = Schema(width, 0, False, None if names is None else tuple(names))
        return self._adopt(schema, {"basis_": basis, "estimator_": estimator})

    @available_if(_can_stream)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Input, y: Input, sample_weight: Input = None) -> Self:
        """Add these rows. It exists only for a basis that the data does not move."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        require_same_index(X=X, y=y, sample_weight=sample_weight)
        self.estimator_.partial_fit(self.expand(X), y, sample_weight)
        return self

    def expand(self, X: Input) -> Input:
        """The functions of these rows, to give to ``estimator_`` or to `lineal.diagnose`."""
        self._fitted_schema()
        return _expand(self.basis_, X)

    def predict(self, X: Input, **options: Any) -> Any:
        """Predict each row. Options such as ``return_std`` go to the estimator."""
        return self._ask("predict", X, **options)

    def predict_interval(
        self, X: Input, level: float = 0.95, kind: str = "prediction", **options: Any
    ) -> Any:
        """The estimator's lower and upper bounds for each row."""
        require_same_index(X=X, sample_weight=options.get("sample_weight"))
        return self._ask("predict_interval", X, level=level, kind=kind, **options)

    def score(self, X: Input, y: Input, sample_weight: Input = None) -> float:
        """R² on these rows, averaged over the targets."""
        require_same_index(X=X, y=y, sample_weight=sample_weight)
        predicted = self.predict(X)
        columns = predicted.reshape(len(predicted), -1)
        like = self.estimator_._fitted_schema()._replace(
            n_features=columns.shape[1], feature_names=None
        )
        return r_squared(read_dataset(columns, y, sample_weight, like), predicted)

    def summary(self, X: Input = None, y: Input = None, *args: Any, **options: Any) -> Any:
        """The estimator's report, with a line for each function."""
        self._fitted_schema()
        require_same_index(X=X, y=y)
        rows = () if X is None else (self.expand(X), y, *args)
        return self.estimator_.summary(*rows, **options)

    def compact(self) -> Self:
        """A copy that only predicts."""
        schema = self._fitted_schema()
        result: Self = clone(self)
        return result._adopt(
            schema, {"basis_": self.basis_, "estimator_": self.estimator_.compact()}
        )

    def _ask(self, method: str, X: Input, **options: Any) -> Any:
        self._fitted_schema()
        ask = getattr(self.estimator_, method)
        if isinstance(self.basis_, Basis) or "sample_weight" in options:
            return ask(self.expand(X), **options)
        return ask_in_blocks(
            self.basis_, partial(ask, **options), X, self.estimator_.n_features_in_
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.basis).input_tags
        many = self.estimator is None or get_tags(self.estimator).target_tags.multi_output
        tags.target_tags.multi_output = many
        return tags


def _expand(basis: Any, X: Input) -> Matrix:
    return basis.expand(X) if isinstance(basis, Basis) else transform_whole(basis, X)
