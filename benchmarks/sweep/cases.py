"""Each feature through each way in, on shapes that nothing was tuned to, all at their defaults."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
import polars as pl
import polars_ds
import pyarrow as pa
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import sparse
from sklearn import linear_model
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import lineal
from benchmarks.data import regression
from benchmarks.test_least_squares import Data, by_column, normal_equations

#: From this many entries on, bare NumPy is a peer too, as in the main benchmarks.
LARGE = 500_000

FORMS = {
    "row-major": np.asarray,
    "column-major": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "integers": lambda X: (10 * X).astype(np.int32),
    "weights": np.asarray,
    "pandas": by_column(pd.DataFrame),
    "Polars": by_column(pl.DataFrame),
    "Arrow": by_column(pa.table),
    "sparse": lambda X: sparse.csr_array(X * (np.abs(X) > (2.4 if X.size > 9999 else 0.3))),
}
TINY, SMALL, TALL, SQUARE, WIDE = (10, 3), (730, 23), (37_000, 61), (2300, 610), (170, 4100)


@dataclass(frozen=True)
class Case:
    """Calls that do the same job. lineal's ``answer`` must be near that of the first peer."""

    feature: str
    label: str
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    answer: Callable[[Any], Any] = np.asarray
    tolerance: float = 1e-3


def rows(shape, form, targets=None):
    n, p = shape
    X, y = regression(n, p, nonzero=max(2, p // 30))
    rng = np.random.default_rng(1)
    if targets:
        y = y[:, None] + rng.standard_normal((n, targets))
    if form == "float32":
        y = y.astype(np.float32)
    data = Data(FORMS[form](X), y, rng.uniform(0.5, 2, n) if form == "weights" else None)
    return data, f"{n:,} × {p:,}, {form}" + (f", {targets:,} targets" if targets else "")


def fit_of(model, data):
    weights = {} if data.weights is None else {"sample_weight": data.weights}
    return lambda: model.fit(data.X, data.y, **weights)


def fit_case(feature, ours, theirs, data, label, tolerance):
    peers = {"scikit-learn": fit_of(theirs, data)}
    return Case(feature, label, fit_of(ours, data), peers, lambda m: m.predict(data.X), tolerance)


def least_squares(shape, form, targets=None):
    data, label = rows(shape, form, targets)
    name = "Ridge" if shape == WIDE else "LinearRegression"
    ours, theirs = getattr(lineal, name)(), getattr(linear_model, name)()
    fit = fit_case("Least squares and ridge", ours, theirs, data, label, 1e-2)
    large = shape[0] * (shape[1] + (targets or 0)) >= LARGE
    if large and form != "sparse" and shape != WIDE:
        X = data.X.astype(float) if form == "integers" else data.X
        fit.peers["NumPy"] = partial(normal_equations, Data(X, data.y, data.weights))
    yield fit
    if form == "weights":
        return
    inputs = reorderings(data.X) if form == "sparse" else [data.X]
    peers = {"scikit-learn": on_each(theirs.predict, inputs)}
    if large:
        as_array = (lambda X: X) if form == "sparse" else np.asarray
        peers["NumPy"] = on_each(lambda X: as_array(X) @ theirs.coef_.T + theirs.intercept_, inputs)
    label += f", {len(inputs)} matrices" * (len(inputs) > 1)
    yield Case("`predict`", label, on_each(ours.predict, inputs), peers, tolerance=1e-2)


def reorderings(X):
    """Given one small sparse matrix again and again, the processor learns each row's length."""
    rng = np.random.default_rng(2)
    return [X[rng.permutation(X.shape[0])] for _ in range(8)]


def on_each(call, inputs):
    def run():
        for X in inputs:
            result = call(X)
        return result

    return run


def penalised(shape, form):
    data, label = rows(shape, form)
    X = data.X if form == "sparse" else np.asarray(data.X)
    alpha = np.abs(X.T @ (data.y - data.y.mean())).max() / shape[0] / 17
    for name in ("Lasso", "ElasticNet"):
        models = (getattr(module, name)(float(alpha)) for module in (lineal, linear_model))
        yield fit_case("Lasso and elastic net", *models, data, f"{name}, {label}", 2e-2)
    if shape in (SQUARE, WIDE) or form not in ("row-major", "Polars"):
        return
    for name in ("LassoCV", "RidgeCV"):
        models = (getattr(module, name)() for module in (lineal, linear_model))
        yield fit_case("Cross-validation", *models, data, f"{name}, {label}", 2e-2)


def other_models(shape, form):
    data, label = rows(shape, form)
    pairs = {
        "Bayesian": (lineal.BayesianRegression(), linear_model.BayesianRidge()),
        "stochastic": (
            lineal.StochasticGradientDescent(random_state=0),
            linear_model.SGDRegressor(random_state=0),
        ),
        "positive": (
            lineal.LinearRegression(positive=True),
            linear_model.LinearRegression(positive=True),
        ),
    }
    for name, models in pairs.items():
        yield fit_case("Other models", *models, data, f"{name}, {label}", 0.1)
    data, label = rows((shape[0], 2), form)
    ours = lineal.BasisRegression(lineal.basis.Polynomial(4), lineal.Ridge(1e-6))
    theirs = make_pipeline(PolynomialFeatures(4), linear_model.Ridge(1e-6))
    yield fit_case("Other models", ours, theirs, data, f"polynomial, {label}", 1e-3)


def table(n, p):
    X, y = regression(n, p)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    return frame, "y ~ " + " + ".join(frame.columns[:-1]), f"{n:,} × {p}"


def statistics(n, p):
    frame, formula, label = table(n, p)
    X, y = frame.drop(columns="y"), frame["y"]
    for kind, theirs in (("classical", "nonrobust"), ("HC1", "HC1")):
        yield Case(
            "Reports and formulas",
            f"{kind} errors, {label}",
            lambda kind=kind: (
                lineal.LinearRegression().fit(X, y).summary(X, y, cov_type=kind).stderr
            ),
            {
                "statsmodels": lambda kind=theirs: (
                    sm.OLS(y, sm.add_constant(X)).fit(cov_type=kind).bse
                )
            },
        )
    yield Case(
        "Reports and formulas",
        f"formula, {label}",
        lambda: lineal.fit_formula(formula, frame).summary().coef,
        {"statsmodels": lambda: smf.ols(formula, frame).fit().params},
    )


def influence(n, p):
    """Each side fits too, since statsmodels does most of this work as it fits."""
    X, y = regression(n, p)
    A, label = sm.add_constant(X), f"{n:,} × {p}"
    yield Case(
        "Reports and formulas",
        f"intervals, {label}",
        lambda: lineal.LinearRegression().fit(X, y).predict_interval(X)[0],
        {"statsmodels": lambda: sm.OLS(y, A).fit().get_prediction(A).conf_int(obs=True)[:, 0]},
    )
    yield Case(
        "Reports and formulas",
        f"diagnostics, {label}",
        lambda: lineal.diagnose(lineal.LinearRegression().fit(X, y), X, y).cooks_distance,
        {"statsmodels": lambda: sm.OLS(y, A).fit().get_influence().cooks_distance[0]},
    )


def relevance(shape):
    data, label = rows(shape, "row-major")
    models = lineal.BayesianRegression("ard"), linear_model.ARDRegression()
    yield fit_case("Other models", *models, data, f"relevance determination, {label}", 0.1)


def densities(n, p):
    X, _ = regression(n, p)
    models = lineal.density.KernelDensity(bandwidth=2.0), KernelDensity(bandwidth=2.0)
    ours, theirs = (lambda m=model: m.fit(X).score_samples(X[:500]) for model in models)
    yield Case("Other models", f"kernel density, {n:,} × {p}", ours, {"scikit-learn": theirs})


def storage(n, p, folder):
    model, path = lineal.LinearRegression().fit(*regression(n, p)), folder / "model"

    def round_trip(save, load):
        save(model, path)
        return load(path).coef_

    yield Case(
        "Files and the command",
        f"`save` and `load`, {p} features",
        partial(round_trip, lineal.save, lineal.load),
        {"joblib": partial(round_trip, joblib.dump, joblib.load)},
    )


def groups(n, p, size):
    frame, _, label = table(n, p)
    names = list(frame.columns[:-1])
    frame = pl.from_pandas(frame.assign(group=np.random.default_rng(1).permutation(n) // size))
    fit = partial(polars_ds.lin_reg, *names, target="y", add_bias=True)
    window = partial(polars_ds.rolling_lin_reg, *names, target="y", add_bias=True, window_size=size)
    model, X, y = lineal.LinearRegression(), frame[names], frame["y"]
    yield Case(
        "Groups and windows",
        f"groups of {size:,}, {label}",
        lambda: lineal.fit_groups(model, X, y, frame["group"]).coef[-1],
        {"polars-ds": lambda: frame.group_by("group").agg(fit()).sort("group")[-1, 1][:p]},
    )
    yield Case(
        "Groups and windows",
        f"window of {size:,}, {label}",
        lambda: lineal.fit_rolling(model, X, y, window=size).coef[-1],
        {"polars-ds": lambda: frame.select(window())[-1, 0]["coeffs"][:p]},
    )


SCRIPT = """
import sys, pandas, statsmodels.formula.api as api
print(api.ols(sys.argv[2], pandas.read_csv(sys.argv[1])).fit().summary())
"""


def printed_slope(*arguments):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)
    return next(float(line.split()[1]) for line in run.stdout.splitlines() if line[:3] == "x0 ")


def files(n, p, folder):
    frame, formula, label = table(n, p)

    def read_and_fit(read, path):
        found = read(path)
        return linear_model.LinearRegression().fit(found.drop(columns="y"), found["y"]).coef_

    csv, parquet = folder / "rows.csv", folder / "rows.parquet"
    pl.from_pandas(frame).write_csv(csv, float_precision=6)
    frame.to_parquet(parquet)
    for name, path, read in (("CSV", csv, pd.read_csv), ("Parquet", parquet, pd.read_parquet)):
        yield Case(
            "Files and the command",
            f"{name}, {label}",
            lambda path=path: lineal.fit_formula(formula, path).estimator.coef_,
            {"pandas and scikit-learn": partial(read_and_fit, read, path)},
        )
        yield Case(
            "Files and the command",
            f"`read_table`, {name}, {label}",
            partial(lineal.read_table, path),
            {"pandas": partial(read, path)},
        )
    yield Case(
        "Files and the command",
        f"command, {label}",
        partial(printed_slope, "-m", "lineal", "fit", csv, formula),
        {"statsmodels": partial(printed_slope, "-c", SCRIPT, csv, formula)},
        tolerance=1e-2,
    )


def every_case(folder):
    """Each case is run before the next is made, so they can share models and files."""
    for shape in (TINY, SMALL, TALL, SQUARE, WIDE):
        for form in FORMS:
            yield from least_squares(shape, form)
            if form in ("row-major", "column-major", "float32", "Polars", "sparse"):
                yield from penalised(shape, form)
    for form in ("row-major", "Polars"):
        yield from least_squares((10_000_000, 3), form)
    for shape, targets in (((83_000, 11), 12), ((4700, 90), 340), ((930, 17), 10_000)):
        yield from least_squares(shape, "row-major", targets)
    for shape in (SMALL, TALL):
        for form in ("row-major", "pandas"):
            yield from other_models(shape, form)
    for shape in (TINY, SMALL, TALL):
        yield from statistics(*shape)
        yield from densities(*shape)
    for shape in (SMALL, TALL, SQUARE):
        yield from influence(*shape)
        yield from storage(*shape, folder)
    for shape in (SMALL, TALL, (60, 200)):
        yield from relevance(shape)
    for shape in ((700, 3, 35), (270_000, 7, 90), (42_000, 33, 600), (6000, 110, 900)):
        yield from groups(*shape)
    for shape in (SMALL, (410_000, 9)):
        yield from files(*shape, folder)
