import dataclasses
import datetime
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import KFold, RepeatedKFold

import lineal
from tests.formulas.samples import make_table
from tests.helpers import assert_close, regression, run_python

pytestmark = pytest.mark.once

ESTIMATORS = [
    found
    for module in (lineal, lineal.basis, lineal.density)
    for name in set(module.__all__) - {"Basis", "Density"}  # Those are abstract.
    if isinstance(found := getattr(module, name), type) and issubclass(found, BaseEstimator)
]


@pytest.fixture
def reload(tmp_path):
    def reload(value):
        lineal.save(value, tmp_path / "model")
        return lineal.load(tmp_path / "model")

    return reload


def assert_same(found, expected):
    """Equal in type and in every bit, all the way down."""
    assert type(found) is type(expected)
    if isinstance(expected, lineal.Moments):
        assert_same((found.state, found.schema), (expected.state, expected.schema))
    elif isinstance(expected, dict):
        assert found.keys() == expected.keys()
        assert_same([found[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif dataclasses.is_dataclass(expected):
        assert_same(dataclasses.astuple(found), dataclasses.astuple(expected))
    elif hasattr(expected, "__dict__"):
        assert_same(vars(found), vars(expected))
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("cls", sorted(ESTIMATORS, key=str), ids=lambda cls: cls.__name__)
def test_every_public_estimator(cls, reload):
    arguments = {
        "BasisRegression": [lineal.basis.Spline(), lineal.BayesianRegression()],
        "DensityClassifier": [lineal.density.KernelDensity()],
    }
    model = cls(*arguments.get(cls.__name__, ()))
    assert_same(reload(model), model)

    X, y = regression(200, 2, targets=2 if cls is lineal.MultiTaskLasso else None)
    X = pd.DataFrame(X, columns=["a", "b"])
    model.fit(X, np.where(y > 1, "high", "low") if "Classifier" in cls.__name__ else y)
    loaded = reload(model)
    assert_same(loaded, model)
    use = next(name for name in ("predict", "transform", "score_samples") if hasattr(model, name))
    assert_same(getattr(loaded, use)(X[["b", "a"]]), getattr(model, use)(X))


@pytest.mark.parametrize(
    "model",
    [lineal.LinearRegression(), lineal.StochasticGradientDescent(random_state=0)],
    ids=repr,
)
def test_a_loaded_model_goes_on_with_partial_fit(model, reload):
    X, y = regression(60)
    loaded = reload(model.partial_fit(X[:30], y[:30]))
    assert_same(loaded.partial_fit(X[30:], y[30:]), model.partial_fit(X[30:], y[30:]))


def test_moments_load_without_scikit_learn(tmp_path):
    lineal.save(lineal.Moments.from_data(*regression()), tmp_path / "m.npz")
    code = "import sys, lineal; print(lineal.load('m.npz').n_rows, 'sklearn' in sys.modules)"
    assert run_python(code, cwd=tmp_path) == "40 False"


def test_other_results_and_splitters(reload):
    X, y = regression()
    days = np.datetime64("2024-01-01") + np.arange(40) % 2
    for value in (
        lineal.fit_groups(lineal.LinearRegression(), X, y, days),
        lineal.fit_rolling(lineal.LinearRegression(), X, y, window=10),
        lineal.fit_path(lineal.Lasso(), X, y, alphas=3),
        lineal.LassoCV(cv=KFold(3, shuffle=True, random_state=1)).fit(X, y),
        lineal.Ridge().fit(X, y).compact(),
        {1: [np.float32(0.1), np.inf, (None, True, "é\udcff")], "d": datetime.date(2024, 1, 2)},
    ):
        assert_same(reload(value), value)
    assert repr(reload(RepeatedKFold(n_splits=3))) == repr(RepeatedKFold(n_splits=3))


@pytest.mark.parametrize("options", [{}, {"absorb": "firm"}, {"by": ["ok", "k"]}])
def test_formula_fits(options, reload):
    table = make_table(600)
    formula = "log(y) ~ poly(x, 2) + bs(z, df=4) + I(w - w.mean()):C(g, contr.sum)"
    fit = lineal.fit_formula(formula, table, weights="w", **options)
    loaded = reload(fit)
    assert_same(loaded.predict(table[:9]), fit.predict(table[:9]))
    assert str(loaded) == str(fit)
    if "by" not in options:
        with pytest.raises(ValueError, match="pass the table or file again"):
            loaded.summary("HC1")
        assert_same(loaded.summary("HC1", data=table).stderr, fit.summary("HC1").stderr)


def test_a_file_of_version_1_still_loads():
    saved = lineal.load(Path(__file__).with_name("version_1.npz"))
    assert saved["moments"].n_rows == 4
    assert_close(saved["moments"].x_cov, [[1.25]], 1e-15)
    assert_close(saved["ridge"].predict([[0.0], [1.0]]), [3.5, 4.5], 1e-15)
    assert_close(saved["ridge"].partial_fit([[2.5]], [6.0]).coef_, [1.0], 1e-15)
    # y = 1 + 2x, and 10 more where g is b.
    assert_close(saved["formula"].predict({"x": [0, 5], "g": ["a", "b"]}), [1, 21], 1e-14)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path, model = tmp_path / "model.npz", lineal.Ridge().fit(*regression())
    lineal.save(model, path)
    before = path.read_bytes()
    with pytest.raises(TypeError, match=r"FormulaFit's estimator, a sklearn.*HuberRegressor"):
        lineal.save(lineal.fit_formula("y ~ x", make_table(), HuberRegressor()), path)

    def full_disk(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space left"):
        lineal.save(lineal.Ridge(), path)
    assert [(file, file.read_bytes()) for file in tmp_path.iterdir()] == [(path, before)]


def test_saving_again_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "model.npz", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    lineal.save(lineal.Ridge(3.0), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert lineal.load(path).alpha == 3
    with pytest.raises(ValueError, match="not an ordinary file"):
        lineal.save(lineal.Ridge(), tmp_path)


def test_a_subclass_is_not_passed_off_as_its_parent(tmp_path):
    with pytest.raises(TypeError, match="only lineal's own"):
        lineal.save(type("Ridge", (lineal.Ridge,), {})(), tmp_path / "model")
