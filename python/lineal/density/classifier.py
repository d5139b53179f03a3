"""Bayes' rule on one density per class."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from lineal._parameters import check_positive
from lineal._types import Floats, Input, Numbers
from lineal.density.base import log_sum_exp
from lineal.density.gaussian import GaussianDensity
from lineal.inputs import read_features
from lineal.inputs.dataset import require_same_index
from lineal.inputs.labels import read_labels
from lineal.inputs.matrix import finite_array
from lineal.models.base import Estimator, features_schema


class DensityClassifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Fits a density to each class, and weighs them by the classes' prior probabilities.

    Args:
        density: Any estimator with ``score_samples``; by default `GaussianDensity`, which makes
            this quadratic discriminant analysis.
        priors: A weight for each class, in sorted order; by default their numbers of rows.

    Attributes:
        classes_: The labels, sorted.
        priors_: The prior probability of each.
        densities_: The fitted density of each.
    """

    classes_: Numbers
    priors_: Floats
    densities_: list[Any]

    def __init__(self, density: Any = None, *, priors: ArrayLike | None = None) -> None:
        self.density = density
        self.priors = priors

    def fit(self, X: Input, y: Input) -> Self:
        """Fit a density to the rows of each label in ``y``."""
        x = read_features(X, owner=type(self).__name__)
        require_same_index(X=X, y=y)
        rows, labels = finite_array(x, "X"), column_or_1d(y, warn=True)
        if len(labels) != len(rows) or len(rows) == 0:
            raise ValueError(f"X has {len(rows)} rows and y has {len(labels)}; both need the same")
        classes, codes = read_labels(labels, "y")
        assert_all_finite(classes, input_name="y")
        check_classification_targets(classes.repeat(2))  # Labels that never repeat bring a warning.
        counts = np.bincount(codes)
        priors: Numbers = counts
        if self.priors is not None:
            priors = check_positive("priors", self.priors, classes.shape, "class")
        template = GaussianDensity() if self.density is None else self.density
        densities = []
        for code, label in enumerate(classes.tolist()):
            try:
                densities.append(clone(template).fit(rows.T.compress(codes == code, axis=1).T))
            except ValueError as error:
                raise ValueError(f"in class {label!r}: {error}") from error
        learnt = {"classes_": classes, "priors_": priors / priors.sum(), "densities_": densities}
        return self._adopt(features_schema(x), learnt)

    def predict_log_proba(self, X: Input) -> Floats:
        """The logarithm of `predict_proba`."""
        rows = finite_array(self._read_features(X), "X")
        logs = np.array([density.score_samples(rows) for density in self.densities_])
        # Where all the densities are zero, or several are infinite, the priors decide.
        logs.clip(-1e300, 1e300, out=logs)
        logs -= logs.max(axis=0)
        logs += np.log(self.priors_)[:, None]
        logs -= log_sum_exp(logs)
        return logs.T

    def predict_proba(self, X: Input) -> Floats:
        """The posterior probability of each class (columns) for each row."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Input) -> Numbers:
        """The most probable class of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
