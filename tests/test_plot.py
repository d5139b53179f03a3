import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from scipy import integrate
from sklearn import linear_model

import lineal
from lineal import plot
from tests.helpers import assert_close, regression

pytestmark = pytest.mark.once

# As mathematics, neither would parse. matplotlib also hides labels that begin with "_".
NAMES = [r"_cost in $\bad{ or $", "$a_b_c$"]


@pytest.fixture(autouse=True)
def _no_windows():
    matplotlib.use("Agg")
    yield
    pyplot.close("all")


def texts(axes):
    figure = np.ravel(axes)[0].figure
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


def named():
    X, y = regression(p=2)
    return pd.DataFrame(X, columns=NAMES), pd.Series(y, name="$y^^$")


def test_users_text_stays_text():
    X, y = named()
    model, one = lineal.LinearRegression().fit(X, y), X[NAMES[:1]]
    assert {NAMES[0], y.name} <= texts(plot.fit(lineal.Ridge().fit(one, y), one, y))
    assert f"fitted {y.name}" in texts(plot.residuals(model, X, y))
    assert f"coefficient of {NAMES[1]}" in texts(plot.posterior(lineal.BayesianRegression(), X, y))
    for axes in (
        plot.fit(model, X, y),
        plot.coefficients(model),
        plot.pairs(X),
        plot.pairs(y.to_frame(), groups=NAMES * 20),
        plot.path(lineal.fit_path(lineal.Lasso(), X, y, alphas=5)),
    ):
        assert set(NAMES) <= texts(axes)


@pytest.mark.parametrize(
    "model",
    [
        lineal.LinearRegression(),
        lineal.BasisRegression(lineal.basis.Spline(), lineal.BayesianRegression()),
    ],
    ids=repr,
)
def test_the_curve_and_bands_are_the_models(model):
    X, Y = regression(p=1, targets=2, noise=1)
    given = pyplot.subplots()[1]
    assert plot.fit(model.fit(X, Y), X, Y, level=0.9, target=1, ax=given) is given
    x, curve = given.lines[0].get_data()
    assert_close(curve, model.predict(x[:, None])[:, 1], 1e-14)
    for band, kind in zip(given.collections[1:], ["confidence", "prediction"], strict=True):
        bounds = np.array(model.predict_interval(x[:, None], 0.9, kind))[..., 1]
        assert_close(np.unique(band.get_paths()[0].vertices[:, 1]), np.unique(bounds), 1e-14)


@pytest.mark.parametrize("model", [lineal.Ridge(), linear_model.Ridge()])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_model_without_intervals_has_no_band(model, library):
    X, y = regression(p=1)
    table = library.DataFrame({"a": X[:, 0]})
    assert len(plot.fit(model.fit(table, y), table, y).collections) == 1


def test_a_log_log_fit_is_shown_in_the_original_units():
    x = np.geomspace(1, 1000, 9)[:, None]
    X, y = np.log(x), np.log(3 * x[:, 0] ** 2)
    ax = plot.fit(lineal.LinearRegression().fit(X, y), X, y, log="xy", exponentiate=True)
    across, up = ax.lines[0].get_data()
    np.testing.assert_allclose(up, 3 * across**2, rtol=1e-12)
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


def test_a_plane_matches_columns_by_name():
    X, y = named()
    ax = plot.fit(lineal.Ridge().fit(X, y), X[NAMES[::-1]], y)
    assert [ax.get_xlabel(), ax.get_ylabel()] == NAMES
    stems = np.reshape(ax.lines[0].get_data_3d(), (3, -1, 3))
    assert_close(stems[2, :, 1], lineal.Ridge().fit(X, y).predict(X), 1e-14)


def test_residuals_keep_and_number_an_outlier_among_many_rows():
    X, y = regression(50_000)
    y[777] += 50
    model = lineal.LinearRegression().fit(X, y)
    trend, _, density, influence = plot.residuals(model, X, y).flat
    shown = trend.collections[0].get_offsets()
    assert len(shown) < 6000
    assert shown[:, 1].max() == (y - model.predict(X)).max()
    assert influence.texts[0].get_text() == "777"
    outline = density.collections[0].get_paths()[0].vertices
    assert abs(integrate.trapezoid(outline[:, 1], outline[:, 0])) == pytest.approx(1, abs=0.01)


def test_held_out_rows_have_no_influence():
    model = lineal.LinearRegression().fit(*regression())
    assert "Spread against the fit" in texts(plot.residuals(model, *regression(seed=1)))


@pytest.mark.parametrize("model", [lineal.LinearRegression(), lineal.Ridge()], ids=repr)
def test_residuals_of_a_perfect_weighted_fit(model):
    X, y, weights = regression()[0], np.ones(40), np.arange(40) % 2
    axes = plot.residuals(model.fit(X, y, weights), X, y, weights)
    assert len(axes[0, 0].collections[0].get_offsets()) == 20
    assert "Distribution" in texts(axes)


@pytest.mark.parametrize(
    "model", [lineal.LinearRegression(), lineal.BayesianRegression()], ids=repr
)
def test_coefficients_show_the_reports_intervals(model):
    report = model.fit(*regression(targets=2)).summary()
    ax = plot.coefficients(model, level=0.8, intercept=True, target=1)
    assert_close(np.array(ax.collections[0].get_segments())[..., 0], report.conf_int(0.8)[1], 0)
    ax = plot.coefficients(report, standardized=True)
    assert_close(ax.lines[1].get_xdata(), report.standardized_coef[0, 1:], 1e-15)


def test_only_the_largest_of_many_coefficients_are_shown():
    ax = plot.coefficients(lineal.Ridge().fit(*regression(3000, 100)))
    assert len(ax.get_yticks()) == 40
    assert {"x99", "y: the largest 40 of 100"} <= texts(ax)


def test_pairs_fit_each_group():
    X, y = regression(p=2)
    groups = np.array(["b", "a"] * 19 + ["b", "lone"])
    line = plot.pairs(X, y, groups)[2, 1].lines[0]
    own = groups == "a"
    assert_close(np.polyfit(*line.get_data(), 1), np.polyfit(X[own, 1], y[own], 1), 1e-12)


def test_path_cv_and_loss_show_what_was_learnt():
    X, y = regression(p=9, noise=3)
    path = lineal.fit_path(lineal.Lasso(), X, y, alphas=9)
    drawn = np.array([line.get_ydata() for line in plot.path(path).lines]).T
    assert_close(np.sort(drawn), np.sort(path.coef), 0)

    for model in (
        lineal.LassoCV(alphas=9),
        lineal.RidgeCV(),
        lineal.ElasticNetCV(l1_ratio=[0.5, 1]),
    ):
        *curves, mark = plot.cv(model.fit(X, y)).lines
        least = min(curve.get_ydata().min() for curve in curves)
        assert least == model.mse_path_.mean(axis=-1).min()
        assert mark.get_xdata()[0] == model.alpha_
    both = lineal.RidgeCV(alpha_per_target=True).fit(X, np.c_[y, y**2])
    assert {"target 0", "target 1"} <= texts(plot.cv(both))

    descent = lineal.GradientDescent().fit(X, y)
    assert_close(plot.loss(descent).lines[0].get_ydata(), descent.loss_curve_, 0)


def test_bias_and_variance_by_bootstrap_are_not_told_apart():
    results = {
        a: lineal.bias_variance(lineal.Ridge(a), regression(), n_resamples=9) for a in (9, 0)
    }
    ax = plot.bias_variance(results)
    assert_close(ax.lines[0].get_ydata(), [results[a].expected_loss for a in (0, 9)], 0)
    assert texts(ax) & {"bias² + noise", "bias²", "noise"} == {"bias² + noise"}


def test_posterior_regions_hold_their_probability():
    X, y = regression(p=2, noise=1)
    model = lineal.BayesianRegression(2.0, 1.0)
    prior, later = plot.posterior(model, X, y, after=[0, 7])[0]
    for ax, belief in ((prior, model), (later, lineal.BayesianRegression(2, 1).fit(X[:7], y[:7]))):
        draws = belief.sample_coef(20_000, random_state=0, n_features=2)
        shares = [region.get_path().contains_points(draws).mean() for region in ax.patches]
        assert_close(shares, [0.95, 0.8, 0.5], 0.015)


@pytest.mark.parametrize("prior", [None, "ard"])
def test_posterior_of_one_slope_with_a_learnt_prior(prior):
    axes = plot.posterior(lineal.BayesianRegression(prior, noise_prior=(1, 1)), *regression(p=1))
    assert {"Prior", "After 1 row", "After 40 rows", "density"} <= texts(axes)
    assert [len(ax.lines) for ax in axes[1]] == [0, 8, 8, 8]


def test_what_cannot_be_drawn_says_why_and_opens_no_figure():
    X, y = regression()
    model, line = lineal.LinearRegression().fit(X, y), lineal.LinearRegression().fit(X[:, :1], y)
    for message, draw in {
        "1 or 2 features": lambda: plot.fit(model, X, y),
        "logarithmic axis cannot show 'x0'": lambda: plot.fit(line, X[:, :1], y, log="x"),
        "level": lambda: plot.fit(line, X[:, :1], y, level=95),
        "NaN": lambda: plot.residuals(model, X, y * np.nan),
        "40 rows but y has 39": lambda: plot.residuals(model, X, y[1:]),
        "2 × 2": lambda: plot.residuals(model, X, y, ax=[None]),
        "number of targets": lambda: plot.coefficients(model, target=1),
        "21 groups": lambda: plot.pairs(X, y, np.arange(40)),
        "mse_path_": lambda: plot.cv(model),
        "loss_curve_": lambda: plot.loss(model),
        "BayesianRegression": lambda: plot.posterior(model, X, y),
        "from 0 to 40": lambda: plot.posterior(lineal.BayesianRegression(), X, y, after=[41]),
    }.items():
        with pytest.raises(ValueError, match=message):
            draw()
    assert not pyplot.get_fignums()
