import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn.base import clone
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer
from sklearn.utils import estimator_checks

import lineal
from lineal.basis import Fourier, Gaussian, Polynomial, Sigmoid, Spline, Wavelet
from tests.helpers import assert_close, regression

BASES = [Polynomial(3, standardize=True), Spline(), Gaussian(), Sigmoid(), Fourier(), Wavelet(3)]
every_basis = pytest.mark.parametrize("basis", BASES, ids=repr)


@pytest.mark.once
@estimator_checks.parametrize_with_checks([*BASES, Spline(knots="quantile")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.once
@every_basis
def test_scikit_learn_checks_of_names(basis):
    estimator_checks.check_transformer_get_feature_names_out("basis", basis)
    estimator_checks.check_transformer_get_feature_names_out_pandas("basis", basis)
    estimator_checks.check_set_output_transform_pandas("basis", basis)


@given(d=st.integers(1, 4), degree=st.integers(1, 5), distinct=st.booleans(), bias=st.booleans())
def test_polynomials_are_those_of_scikit_learn(d, degree, distinct, bias):
    X = regression(70, d)[0]
    options = {"interaction_only": distinct, "include_bias": bias}
    ours, theirs = Polynomial(degree, **options), PolynomialFeatures(degree, **options)
    assert_close(ours.fit_transform(X), theirs.fit_transform(X), 1e-15)
    assert list(ours.get_feature_names_out()) == list(theirs.get_feature_names_out())


@given(
    n_knots=st.integers(2, 20),
    degree=st.integers(1, 5),
    extrapolation=st.sampled_from(["constant", "linear", "continue"]),
    bias=st.booleans(),
    even=st.booleans(),
)
def test_splines_are_those_of_scikit_learn(n_knots, degree, extrapolation, bias, even):
    X = regression(300, 1 if degree == 1 else 2)[0]
    knots = "uniform" if even else np.quantile(X, np.linspace(0, 1, n_knots), axis=0)
    options = {"knots": knots, "extrapolation": extrapolation, "include_bias": bias}
    ours, theirs = (kind(n_knots, degree, **options).fit(X) for kind in (Spline, SplineTransformer))
    assert_close(ours.transform(X), theirs.transform(X), 1e-13)
    assert_close(ours.transform(1.3 * X), theirs.transform(1.3 * X), 1e-12)


def test_splines_of_degree_zero_are_bins():
    x = np.array([[-1], [0], [0.5], [1], [1.5], [3], [9]])
    found = Spline(degree=0, knots=[0, 1, 2, 3], include_bias=True).fit_transform(x)
    np.testing.assert_array_equal(found, np.eye(3)[[0, 0, 0, 1, 1, 2, 2]])


@pytest.mark.parametrize("d", [1, 3])
def test_gaussians_and_sigmoids_match_their_formulas(d):
    X = regression(1000, d)[0]
    bells = Gaussian(21, width=0.3).fit(X)
    squares = (((X[:, None] - bells.centers_) / 0.3) ** 2).sum(axis=-1)
    np.testing.assert_allclose(bells.transform(X), np.exp(-squares / 2), rtol=1e-13, atol=1e-43)
    steps = Sigmoid(21).fit(X)
    expected = special.expit((X.repeat(21, axis=1) - steps.centers_) / steps.widths_)
    np.testing.assert_allclose(steps.transform(X), expected, rtol=1e-13)
    assert not bells.transform(X * 1e300).any()


def test_default_centres_and_widths_follow_the_data():
    x = np.linspace(2, 10, 30)[:, None]
    bells = Gaussian(5).fit(x)
    assert_close(np.c_[bells.centers_, bells.widths_], np.c_[[2.0, 4, 6, 8, 10], [2.0] * 5], 1e-15)
    skewed = np.exp(3 * regression(50_000, 1)[0])
    knots = Spline(5, knots="quantile").fit(skewed).knots_[0]
    assert_close(np.histogram(skewed, knots)[0] / 50_000, np.full(4, 0.25), 0.05)


@pytest.mark.once
@pytest.mark.parametrize("rule", ["kmeans", "mixture"])
def test_centres_from_clusters(rule):
    means = np.array([[0.0, 0], [10, 3000], [20, 0]])
    X = np.tile(means, (100, 1)) + regression(300, 2)[0] * [1, 100]
    assert_close(Gaussian(3, centers=rule).fit(X).centers_ / [1, 100], means / [1, 100], 0.02)


def test_fourier():
    X = 50 * regression(500, 2)[0]
    angles = 2 * np.pi * (X / [24, 7])[:, :, None] * np.arange(1, 5)
    expected = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(500, -1)
    assert_close(Fourier(4, period=[24, 7]).fit_transform(X), expected, 2e-13)


def test_a_wave_sampled_at_its_nodes_is_exactly_zero():
    values = Fourier(12, period=2.4).fit_transform(np.arange(240)[:, None] * 0.1)
    assert not values[:, -2].any()


@pytest.mark.parametrize("wavelet", ["haar", "db4", "sym8"])
def test_wavelets_are_orthonormal(wavelet):
    x = (np.arange(2**14)[:, None] + 0.5) / 2**14
    values = np.c_[np.ones(len(x)), Wavelet(4, wavelet, domain=(0, 1)).fit_transform(x)]
    assert_close(values.T @ values / len(x), np.eye(16), 1e-10)


def test_haar_wavelets():
    root = np.sqrt(2)
    expected = [[1, root, 0], [1, -root, 0], [-1, 0, root], [-1, 0, -root], [-1, 0, -root]]
    assert_close(Wavelet(2, "haar").fit_transform(np.arange(5)[:, None]), expected, 1e-14)


@pytest.mark.parametrize(
    ("basis", "names"),
    [
        (Polynomial(), "a|b|a^2|a b|b^2"),
        (Spline(2, 2), "a_spline_0|a_spline_1|b_spline_0|b_spline_1"),
        (Gaussian(2), "gaussian_0|gaussian_1"),
        (Sigmoid(1), "a_sigmoid_0|b_sigmoid_0"),
        (Fourier(1), "a_sin_1|a_cos_1|b_sin_1|b_cos_1"),
        (Wavelet(2), "a_db4_0_0|a_db4_1_0|a_db4_1_1|b_db4_0_0|b_db4_1_0|b_db4_1_1"),
    ],
)
def test_names(basis, names):
    table = pd.DataFrame(regression(p=2)[0], columns=["a", "b"])
    assert "|".join(basis.fit(table).get_feature_names_out()) == names
    np.testing.assert_array_equal(basis.transform(table[["b", "a"]]), basis.transform(table))


@every_basis
@pytest.mark.parametrize("d", [1, 2])
def test_units_and_origins_do_not_matter(basis, d):
    X = regression(200, d)[0]
    moved = (X + 100) * [1e-120, 3e150][:d]
    assert_close(clone(basis).fit_transform(moved), clone(basis).fit_transform(X), 1e-10)


@every_basis
def test_any_layout_and_a_constant_column(basis):
    X = np.c_[np.round(9 * regression(600, 2)[0]), np.full(600, 4)]
    expected = clone(basis).fit_transform(X)
    assert np.isfinite(expected).all()
    for same in (X.astype("i1"), np.asfortranarray(X, "f4"), sparse.csc_array(X)):
        assert_close(clone(basis).fit_transform(same), expected, 1e-13)


@every_basis
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_input_is_named(basis, bad):
    table = pd.DataFrame(regression(400, 2)[0], columns=["a", "b"])
    fitted = clone(basis).fit(table)
    table.loc[300, "b"] = bad
    for call in (fitted.transform, fitted.fit):
        with pytest.raises(ValueError, match="row 300, column 'b'"):
            call(table)


@pytest.mark.parametrize(
    ("basis", "message"),
    [
        (Gaussian(width=0), "width must be above zero"),
        (Sigmoid(width=[1, 0, 1]), "width must be above zero"),
        (Sigmoid(width=[1, 2]), r"one per input \(3\)"),
        (Gaussian(centers="uniform"), "for one input"),
        (Gaussian(centers=[1, 2]), "a column per input"),
        (Fourier(period=0), "period must be above zero"),
        (Spline(knots=[1, 1]), "two different values"),
        (Spline(knots="even"), "knots must be"),
        (Spline(domain=(1, 1)), "low < high"),
        (Spline(1), "n_knots"),
        (Polynomial(0), "no functions"),
        (Polynomial(10**9), "at most 100"),
        (Wavelet(wavelet="morl"), "wavelet must be"),
        (Wavelet(99), "levels"),
    ],
    ids=str,
)
def test_bad_parameters_are_named(basis, message):
    with pytest.raises(ValueError, match=message):
        basis.fit(regression()[0])


def test_an_expansion_that_is_too_large_is_refused():
    X, y = regression(10, 100)
    for basis in (Polynomial(20), Spline(10**12), Gaussian(10**12), Fourier(10**12)):
        with pytest.raises(MemoryError, match="expansion is too large"):
            lineal.BasisRegression(basis).fit(X, y)
    with pytest.raises(MemoryError, match="expansion of X into 5150 functions"):
        Polynomial().fit(X).transform(np.broadcast_to(X[0], (10**9, 100)))
