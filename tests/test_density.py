import math

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from sklearn import neighbors
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from lineal.density import (
    DensityClassifier,
    GaussianDensity,
    KernelDensity,
    MixtureDensity,
    NeighborDensity,
)
from tests.helpers import assert_close, regression

pytestmark = pytest.mark.once

NORMAL_GAMMA = {"mean_prior": (1.0, 2.0), "precision_prior": (3.0, 4.0)}
PROPER = [
    GaussianDensity(),
    GaussianDensity(mean=0.0),
    GaussianDensity("map", **NORMAL_GAMMA),
    GaussianDensity("bayes", **NORMAL_GAMMA),
    GaussianDensity("bayes", precision=2.0, mean_prior=(0.0, 1.0)),
    MixtureDensity(),
    KernelDensity(),
    KernelDensity(1.0, kernel="box"),
]
X = regression(30, 2)[0] @ [[1, 0.5], [0, 1]] + 0.5
COLUMN, POINTS = X[:, :1], np.linspace(-3, 4, 9)


@parametrize_with_checks(
    [PROPER[3], MixtureDensity(), KernelDensity(), NeighborDensity(), DensityClassifier(PROPER[3])]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("density", PROPER, ids=repr)
@pytest.mark.parametrize("d", [1, 2])
def test_integrates_to_one(density, d):
    # The box's side is a whole number of cells, so the sum is exact for it too.
    axis = np.arange(-12, 12, 0.1)
    grid = np.stack(np.meshgrid(*[axis] * d), axis=-1).reshape(-1, d)
    assert clone(density).fit(X[:, :d]).pdf(grid).sum() * 0.1**d == pytest.approx(1, abs=1e-9)


def test_maximum_likelihood():
    expected = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T, ddof=0))
    assert_close(GaussianDensity().fit(X).score_samples(X), expected.logpdf(X), 1e-13)
    assert_close(GaussianDensity(mean=0).fit(X).covariance_, X.T @ X / 30, 1e-14)


@pytest.mark.parametrize(
    "options",
    [
        NORMAL_GAMMA,
        {"mean": 0.2, "precision_prior": (3, 4)},
        {"precision": 2, "mean_prior": (1, 5)},
    ],
    ids=str,
)
def test_posteriors_against_numerical_integration(options):
    mean = np.linspace(-1.5, 2.5, 801)[:, None] if "mean_prior" in options else np.full((1, 1), 0.2)
    precision = np.linspace(0.01, 5, 999) if "precision_prior" in options else np.full(1, 2.0)
    squares = ((COLUMN[:, 0] - mean) ** 2).sum(axis=1, keepdims=True)
    weight = (
        precision**15 * np.exp(-precision * squares / 2) * stats.gamma.pdf(precision, 3, 0, 0.25)
    )
    if "mean_prior" in options:
        strength = options["mean_prior"][1] * (1 if "precision" in options else precision)
        weight *= stats.norm.pdf(mean, 1, strength**-0.5)
    expected = [
        np.average(stats.norm.pdf(x, mean, precision**-0.5), weights=weight) for x in POINTS
    ]
    assert_close(
        GaussianDensity("bayes", **options).fit(COLUMN).pdf(POINTS[:, None]), expected, 1e-9
    )

    mode = GaussianDensity("map", **options).fit(COLUMN)
    i, j = np.unravel_index(weight.argmax(), weight.shape)
    assert mode.mean_[0] == pytest.approx(mean[i, 0], abs=0.005)
    assert 1 / mode.covariance_[0, 0] == pytest.approx(precision[j], abs=0.005)


def test_kernels_agree_with_scikit_learn_and_keep_their_tails():
    expected = neighbors.KernelDensity(bandwidth=0.4).fit(X).score_samples(X + 0.1)
    assert_close(KernelDensity(0.4).fit(X).score_samples(X + 0.1), expected, 1e-12)
    far = np.arange(91.0)
    found = KernelDensity(1).fit([[0], [-5]]).score_samples(far[:, None])
    np.testing.assert_allclose(
        found, np.logaddexp(*stats.norm.logpdf([far, far + 5])) - np.log(2), 1e-14
    )


@pytest.mark.parametrize("d", [2, 20])
def test_neighbors(d):
    rows, point = regression(30, d)[0] + 1e6, np.full(d, 1e6 + 1)
    radius = np.sort(np.linalg.norm(rows - point, axis=1))[3]
    volume = (np.pi * radius**2) ** (d // 2) / math.factorial(d // 2)
    assert_close(NeighborDensity(4).fit(rows).pdf([point]), [4 / 30 / volume], 1e-13)


def test_a_mixture_finds_its_parts():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(-4, 1, 3000), rng.normal(3, 0.5, 1000)][:, None]
    mixture = MixtureDensity().fit(x)
    share = integrate.quad(lambda t: mixture.pdf([[t]])[0], -12, 0)[0]
    assert share == pytest.approx(0.75, abs=1e-3)
    assert_close(np.sort(mixture.means_[:, 0]), [-4.0, 3], 0.02)


@pytest.mark.parametrize(
    "density", [GaussianDensity(), MixtureDensity(), KernelDensity()], ids=repr
)
def test_units_do_not_matter(density):
    moved = (X + 1000) * [1e-9, 1e9]
    expected = clone(density).fit(X).score_samples(X)
    assert_close(clone(density).fit(moved).score_samples(moved), expected, 1e-10)


@pytest.mark.parametrize("density", [None, MixtureDensity(), KernelDensity(), NeighborDensity()])
def test_the_classifier_applies_bayes_rule(density):
    table, codes = load_iris(return_X_y=True, as_frame=True)
    labels = codes.map(dict(enumerate("abc")))
    model = DensityClassifier(density, priors=[1, 2, 1]).fit(table, labels)
    template = density or GaussianDensity()
    joint = np.c_[*(clone(template).fit(table[labels == k]).pdf(table) for k in "abc")] * [1, 2, 1]
    assert_close(model.predict_proba(table), joint / joint.sum(axis=1, keepdims=True), 1e-12)
    assert model.score(table, labels) > 0.95


def test_the_priors_decide_where_no_class_has_been_seen():
    model = DensityClassifier(KernelDensity(1, kernel="box")).fit(
        [[0], [0], [5], [0]], list("aaba")
    )
    assert_close(model.predict_proba([[99], [5]]), [[0.75, 0.25], [0, 1]], 1e-15)


@pytest.mark.parametrize(
    ("density", "rows", "message"),
    [
        (KernelDensity(0), X, "bandwidth must be above zero"),
        (KernelDensity(), pd.DataFrame({"a": [1, 1]}), "bandwidth would be zero.*'a'"),
        (GaussianDensity(), X[:1], "variance would be zero"),
        (GaussianDensity(), np.c_[X, X.sum(axis=1)], "singular"),
        (GaussianDensity("bayes"), X, "mean_prior is needed"),
        (GaussianDensity(precision_prior=(1, 1)), X, "precision_prior is not used"),
        (GaussianDensity("map", mean=0, precision_prior=(1, 0)), X, "precision_prior's rate"),
        (NeighborDensity(31), X, "n_neighbors is 31"),
        (MixtureDensity(), X * np.nan, "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(density, rows, message):
    with pytest.raises(ValueError, match=message):
        density.fit(rows)
