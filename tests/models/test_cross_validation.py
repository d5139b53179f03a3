"""LassoCV, ElasticNetCV and RidgeCV."""

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model, model_selection
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import lineal
from lineal import _core
from tests.helpers import assert_close, regression
from tests.reference.penalized import ridge_left_out

ALPHAS = np.geomspace(1e-2, 1e4, 40)
every_shape = pytest.mark.parametrize("shape", [(80, 12), (30, 70)], ids=["tall", "wide"])


def resampled(n):
    draws = np.random.default_rng(0).integers(0, n, (3, n))
    return [(rows, ~np.isin(np.arange(n), rows)) for rows in draws]


@pytest.mark.once
@parametrize_with_checks([lineal.LassoCV(), lineal.ElasticNetCV(alphas=10), lineal.RidgeCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@every_shape
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LassoCV", {}),
        ("LassoCV", {"positive": True, "fit_intercept": False}),
        ("ElasticNetCV", {"l1_ratio": [0.3, 0.9]}),
        ("ElasticNetCV", {"l1_ratio": [0.3, 0.9], "alphas": [1, 30, 5]}),
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(shape, name, options):
    X, y = regression(*shape, noise=20)
    weights = np.arange(len(X)) % 3 + 0.5
    options = {"alphas": 8, "eps": 0.02, "cv": 4, "tol": 1e-12, "max_iter": 10**6} | options
    ours, theirs = (getattr(m, name)(**options).fit(X, y, weights) for m in (lineal, linear_model))
    for learnt in ("alphas_", "mse_path_", "alpha_", "coef_", "intercept_"):
        assert_close(getattr(ours, learnt), getattr(theirs, learnt), 1e-7)
    assert getattr(ours, "l1_ratio_", None) == getattr(theirs, "l1_ratio_", None)


@every_shape
@pytest.mark.parametrize(
    "splitter",
    [
        model_selection.KFold(3, shuffle=True, random_state=0),
        model_selection.GroupKFold(3),
        model_selection.TimeSeriesSplit(3, gap=2, max_train_size=20),
        model_selection.ShuffleSplit(7, train_size=0.5, test_size=0.2, random_state=0),
        model_selection.LeaveOneOut(),
        resampled,
    ],
    ids=lambda splitter: type(splitter).__name__,
)
@pytest.mark.parametrize(
    ("search", "model"),
    [(lineal.LassoCV, lineal.Lasso), (lineal.RidgeCV, lineal.Ridge)],
    ids=["lasso", "ridge"],
)
def test_any_splitter_equals_refitting_with_scaling_inside_each_fold(
    shape, splitter, search, model
):
    X, y = regression(*shape, noise=5)
    X[-3:] *= 30
    n = len(X)
    weights = np.arange(n) % 3 + 0.5
    groups = np.arange(n) % 7 if isinstance(splitter, model_selection.GroupKFold) else None
    cv = splitter(n) if callable(splitter) else splitter
    found = search(alphas=[8.0, 0.5], cv=cv, scaling="zscore").fit(X, y, weights, groups=groups)
    expected = []
    for train, test in model_selection.check_cv(cv).split(X, y, groups):
        fits = (
            model(a, scaling="zscore").fit(X[train], y[train], weights[train]) for a in (8, 0.5)
        )
        squares = [(y[test] - fit.predict(X[test])) ** 2 for fit in fits]
        expected.append(np.average(squares, axis=1, weights=weights[test]))
    np.testing.assert_allclose(found.mse_path_.T, expected, rtol=1e-7)


@pytest.mark.parametrize("cv", [4, model_selection.KFold(4, shuffle=True, random_state=0)], ids=str)
@pytest.mark.parametrize(
    "layout",
    [
        np.asfortranarray,
        np.float32,
        np.int16,
        sparse.csc_array,
        lambda X: pl.concat([pl.DataFrame(X[:700]), pl.DataFrame(X[700:])], rechunk=False),
    ],
)
def test_folds_read_every_layout(layout, cv):
    X, y = regression(5000, 19, noise=30)
    X = np.round(3 * X)
    found, expected = (lineal.LassoCV(alphas=5, cv=cv).fit(x, y) for x in (layout(X), X))
    assert_close(found.mse_path_, expected.mse_path_, 1e-12)
    assert_close(found.moments_.x_cov, np.cov(X.T, ddof=0), 1e-12)


def test_long_shuffled_columns_are_read_in_stretches():
    X, y = regression(70_000, 33)
    weights = np.arange(len(X)) % 3 * (np.arange(len(X)) > 36_000)
    cv = model_selection.KFold(4, shuffle=True, random_state=0)
    found, alone, expected = (
        lineal.LassoCV(alphas=5, cv=cv, n_jobs=threads).fit(layout(X), y, weights)
        for layout, threads in ((np.asfortranarray, 2), (np.asfortranarray, 1), (np.asarray, 2))
    )
    np.testing.assert_array_equal(found.mse_path_, alone.mse_path_)
    assert_close(found.mse_path_, expected.mse_path_, 1e-12)


@pytest.mark.parametrize(
    ("rows", "cv", "splits"),
    [
        (200, 50, 50),
        (200, model_selection.KFold(50, shuffle=True, random_state=0), 50),
        (140_000, model_selection.ShuffleSplit(5, random_state=0), 5),
    ],
    ids=["consecutive", "shuffled", "overlapping"],
)
def test_tall_data_is_read_once(rows, cv, splits, monkeypatch):
    readings = []
    read = _core.accumulate_by_label
    monkeypatch.setattr(_core, "accumulate_by_label", lambda *a: readings.append(1) or read(*a))
    for name in ("accumulate", "predict"):
        monkeypatch.delattr(_core, name)
    assert lineal.LassoCV(cv=cv).fit(*regression(rows)).mse_path_.shape == (100, splits)
    assert len(readings) == 1


@pytest.mark.parametrize(
    "model", [lineal.ElasticNetCV(cv=4), lineal.RidgeCV(ALPHAS, cv=4)], ids=repr
)
def test_fold_moments_give_the_fit_to_the_rows(model):
    X, y = regression(80, 6, noise=10)
    folds = map(lineal.Moments.from_data, np.split(X, 4), np.split(y, 4))
    found, expected = clone(model).fit_fold_moments(folds), clone(model).fit(X, y)
    assert_close(found.mse_path_, expected.mse_path_, 1e-12)
    assert_close(found.coef_, expected.coef_, 1e-12)


@pytest.mark.parametrize(
    "model",
    [lineal.LassoCV(), lineal.RidgeCV(ALPHAS, cv=5, scoring="neg_mean_squared_error")],
    ids=repr,
)
def test_the_one_standard_error_rule(model):
    X, y = regression(100, 8, noise=10)
    model = clone(model).set_params(rule="1se").fit(X, y)
    mean = model.mse_path_.mean(axis=1)
    limit = mean.min() + model.mse_path_[mean.argmin()].std(ddof=1) / np.sqrt(5)
    assert model.alpha_ == model.alphas_[mean <= limit].max() > model.alphas_[mean.argmin()]


@pytest.mark.parametrize("model", [lineal.LassoCV(), lineal.RidgeCV(ALPHAS)], ids=repr)
@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_the_choice_ignores_the_magnitude_of_y(model, size):
    X, y = regression(60, 8, noise=10)
    assert_close(clone(model).fit(X, y * size).coef_ / size, clone(model).fit(X, y).coef_, 1e-10)


@pytest.mark.parametrize("shape", [(130, 11), (25, 24), (20, 70)], ids=str)
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("least", [0, 0.5])
def test_leave_one_out_equals_refitting(shape, fit_intercept, least):
    X, y = regression(*shape, targets=2, noise=3)
    X[:, 1] *= 1e4
    weights = np.arange(len(X)) % 9 / 2
    factors = least + np.arange(shape[1]) % 20
    alphas = [1e-2, 1e13, 3.0]
    model = lineal.RidgeCV(
        alphas, fit_intercept=fit_intercept, penalty_factor=factors, store_cv_results=True
    ).fit(X, y, weights)
    for a, alpha in enumerate(alphas):
        left_out = ridge_left_out(
            X, y, alpha, weights, factors=factors, fit_intercept=fit_intercept
        )
        squares = weights[:, None] * (y - left_out) ** 2
        assert_close(model.cv_results_[..., a], squares, 1e-7)
        assert model.mse_path_[a, 0] == pytest.approx(squares[weights > 0].mean(), rel=1e-7)


@pytest.mark.parametrize("trouble", ["scales", "singleton", "outlier"])
def test_leave_one_out_survives_awkward_columns(trouble):
    X, y = regression(50, 6)
    X *= [1, 1e-9, 1, 1e12, 1e3, 1]
    if trouble == "singleton":
        X[:, 0] = np.arange(50) == 7
    if trouble == "outlier":
        X[9, 0] = 99_999_999
    alphas = [1e-15, 1e-10, 1e-5, 1]
    model = lineal.RidgeCV(alphas, store_cv_results=True).fit(X, y)
    for a, alpha in enumerate(alphas):
        assert_close(model.cv_results_[:, a], (y - ridge_left_out(X, y, alpha)) ** 2, 1e-7)


@every_shape
@pytest.mark.parametrize("alphas", [[3.0], ALPHAS], ids=["factor", "spectrum"])
def test_leave_one_out_keeps_the_scales_of_all_rows(shape, alphas):
    X, y = regression(*shape, noise=3)
    X[0] *= 30
    model = lineal.RidgeCV(alphas, scaling="zscore", store_cv_results=True).fit(X, y)
    left_out = ridge_left_out(X, y, alphas[-1], factors=X.var(axis=0))
    assert_close(model.cv_results_[:, -1], (y - left_out) ** 2, 1e-8)


@pytest.mark.parametrize(("scaling", "size"), [(None, 1), ("zscore", 1), ("zscore", 1e150)])
def test_the_final_fit_to_wide_data_is_that_of_ridge(scaling, size):
    X, y = regression(20, 70, targets=50, noise=3)
    model = lineal.RidgeCV(scaling=scaling, alpha_per_target=True).fit(X * size, y)
    expected = lineal.Ridge(model.alpha_, scaling=scaling).fit(X * size, y)
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    alone = lineal.RidgeCV(scaling=scaling).fit(X * size, y[:, -1])
    assert_close(model.mse_path_[-1], alone.mse_path_, 1e-12)


def test_a_vanishing_alpha_gives_least_squares():
    X, y = regression()
    model = lineal.RidgeCV([1e-15]).fit(X, y)
    assert_close(model.coef_, lineal.LinearRegression().fit(X, y).coef_, 1e-13)
    assert -model.best_score_ == pytest.approx(np.mean((y - ridge_left_out(X, y, 0)) ** 2))


def test_leave_one_out_has_a_one_standard_error_rule():
    X, y = regression(100, 8, noise=10)
    model = lineal.RidgeCV(ALPHAS, rule="1se", store_cv_results=True).fit(X, y)
    mean = model.cv_results_.mean(axis=0)
    limit = mean.min() + model.cv_results_[:, mean.argmin()].std(ddof=1) / 10
    assert model.alpha_ == model.alphas_[mean <= limit].max() > model.alphas_[mean.argmin()]


@every_shape
@pytest.mark.parametrize(
    ("targets", "options"),
    [
        *((targets, {"store_cv_results": True}) for targets in (None, 1, 3)),
        (3, {"alpha_per_target": True}),
        (3, {"scoring": "neg_mean_absolute_error", "alpha_per_target": True}),
        *((targets, {"scoring": "r2", "store_cv_results": True}) for targets in (None, 3)),
        *((targets, {"cv": 3}) for targets in (None, 1, 3)),
        (3, {"cv": 3, "scoring": "neg_mean_squared_error"}),
        (None, {"cv": 3, "scoring": "neg_mean_absolute_error"}),
    ],
    ids=str,
)
def test_ridge_agrees_with_scikit_learn(shape, targets, options):
    X, y = regression(*shape, targets=targets, noise=30)
    weights = np.arange(len(X)) % 3 + 0.5
    ours, theirs = (
        module.RidgeCV([30, 0.1, 3, 300], **options).fit(X, y, weights)
        for module in (lineal, linear_model)
    )
    for learnt in ("alpha_", "best_score_", "coef_", "intercept_", "cv_results_"):
        assert_close(getattr(ours, learnt, 0), getattr(theirs, learnt, 0), 1e-9)


def test_folds_choose_an_alpha_per_target():
    X, y = regression(60, 8, targets=3, noise=30)
    model = lineal.RidgeCV(np.geomspace(0.1, 1e3, 20), cv=4, alpha_per_target=True)
    expected = [clone(model).fit(X, column).alpha_ for column in y.T]
    assert model.fit(X, y).alpha_.tolist() == expected
    assert len(set(expected)) == 3


@pytest.mark.once
@every_shape
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lineal.LassoCV(cv=1), "cv"),
        (lineal.LassoCV(cv=81), "cv=81 would leave a fold empty"),
        (lineal.LassoCV(cv=[([0, 1], [])]), "cv gave an empty fold: the test set of split 0"),
        (lineal.LassoCV(cv=[([], [0, 1])]), "cv gave an empty fold: the training set"),
        (lineal.LassoCV(cv=[([0, 1], [99])]), "cv must give positions"),
        (lineal.LassoCV(cv=[]), "cv gave no splits"),
        (lineal.LassoCV(rule="max"), "rule"),
        (lineal.LassoCV(alphas=[-1]), "alphas"),
        (lineal.ElasticNetCV(l1_ratio=[0.5, 2]), "l1_ratio"),
        (lineal.RidgeCV([0, 1]), "alphas"),
        (lineal.RidgeCV(cv=3, store_cv_results=True), "store_cv_results"),
    ],
    ids=repr,
)
def test_bad_parameters_are_named(shape, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*regression(*shape))


def test_errors_name_the_row_of_the_whole_and_groups_are_never_ignored():
    X, y = regression()
    for model in (lineal.LassoCV(), lineal.RidgeCV()):
        with pytest.raises(ValueError, match="ignore groups"):
            model.fit(X, y, groups=np.arange(40) % 5)
    X[33, 1] = np.nan
    with pytest.raises(ValueError, match="row 33, column 1"):
        lineal.LassoCV().fit(X, y)
