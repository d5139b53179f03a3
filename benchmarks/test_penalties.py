"""Lasso fits, paths and cross-validation.

Errors are duality gaps as a share of the centred target's mean square, found outside every solver.
Peers get the tolerance that brings them to about `GAP`, and their input in the layout they prefer.
In the jobs "at defaults", all get the same input, and errors are violations of optimality.
"""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, SelfTimed, race

GAP = 1e-6


class Task(NamedTuple):
    X: Any
    y: np.ndarray
    alphas: np.ndarray
    by_column: Any  #: X in column order, and centred if it is dense.


def task(X, y, alphas):
    y = y - y.mean()
    by_column = X if sparse.issparse(X) else np.asfortranarray(X - X.mean(axis=0))
    return Task(X, y, np.abs(X.T @ y).max() / len(y) * alphas, by_column)


def dense(n, p, alphas):
    return lambda: task(*regression(n, p, correlation=0.6, nonzero=min(p // 4, 50)), alphas)


def thin(n, p, alphas):
    def make():
        rng = np.random.default_rng(0)
        X = sparse.random_array(
            (n, p), density=1e-3, rng=rng, data_sampler=rng.standard_normal, format="csc"
        )
        signal = X[:, :500] @ rng.standard_normal(500)
        return task(
            sparse.csc_matrix(X), signal + signal.std() / 3 * rng.standard_normal(n), alphas
        )

    return make


def largest_gap(task, coef):
    """``coef`` has a row per alpha."""
    X, y, alphas, _ = task
    n, coef = len(y), np.atleast_2d(coef)
    residuals = y[:, None] - X @ coef.T
    residuals -= residuals.mean(axis=0)
    duals = residuals * np.minimum(1, n * alphas / np.abs(X.T @ residuals).max(axis=0))
    primal = (residuals**2).sum(axis=0) / 2 + n * alphas * np.abs(coef).sum(axis=1)
    return (primal - y @ duals + (duals**2).sum(axis=0) / 2).max() / (y @ y)


def refitted(model, task):
    """A path by warm starts, for the peers whose own path function fits no intercept."""
    model.set_params(warm_start=True)
    return [model.set_params(alpha=a).fit(task.by_column, task.y).coef_.copy() for a in task.alphas]


def with_lineal(task):
    if len(task.alphas) == 1:
        return lineal.Lasso(task.alphas[0]).fit(task.X, task.y).coef_
    return lineal.fit_path(lineal.Lasso(), task.X, task.y, alphas=task.alphas).coef


def with_scikit_learn(task):
    options = {"tol": GAP, "max_iter": 100_000}
    if len(task.alphas) == 1 or sparse.issparse(task.X):
        return refitted(linear_model.Lasso(**options), task)
    return linear_model.lasso_path(task.by_column, task.y, alphas=task.alphas, **options)[1].T


def with_celer(task):
    celer = pytest.importorskip("celer")
    if len(task.alphas) == 1:
        return celer.Lasso(task.alphas[0], tol=GAP).fit(task.by_column, task.y).coef_
    options = {"alphas": task.alphas, "tol": GAP, "prune": True}
    if sparse.issparse(task.X):
        means = np.ravel(task.X.mean(axis=0))
        options |= {"X_offset": means, "X_scale": np.ones_like(means)}
    return celer.celer_path(task.by_column, task.y, "lasso", **options)[1].T


def with_skglm(task):
    skglm = pytest.importorskip("skglm")
    # Its tolerance bounds the violation of optimality, and this share of alpha gives the same gap.
    model = skglm.Lasso(tol=1e-5 * task.alphas.min(), fit_intercept=sparse.issparse(task.X))
    if len(task.alphas) == 1:
        return refitted(model, task)
    return model.path(task.by_column, task.y, task.alphas)[1][: task.X.shape[1]].T


ADELIE = """
import time, numpy as np, adelie
from scipy import sparse
n, p, k, stored = np.fromfile("sizes").astype(int)
y, alphas, X = (np.fromfile(name) for name in ("y", "alphas", "values"))
if stored:
    X = sparse.csc_matrix((X, np.fromfile("rows").astype(int), np.fromfile("starts").astype(int)))
    X.resize(n, p)
start = time.perf_counter()
X = adelie.matrix.sparse(X) if stored else X.reshape(p, n).T
fit = adelie.grpnet(X, adelie.glm.gaussian(y), lmda_path=alphas, early_exit=False, tol={tol},
                    adev_tol=1, ddev_tol=0, max_iters=10**7, progress_bar=False)
np.r_[time.perf_counter() - start, fit.betas.toarray()[-k:].ravel()].tofile("out")
"""

GLMNET = """
suppressMessages(library(glmnet)); glmnet.control(fdev = 0, devmax = 1)
get <- function(name) readBin(name, "double", file.size(name) / 8)
size <- get("sizes"); y <- get("y"); alphas <- get("alphas")
X <- if (size[4] == 0) matrix(get("values"), size[1]) else
  sparseMatrix(i = get("rows") + 1, p = get("starts"), x = get("values"), dims = size[1:2])
invisible(glmnet(diag(3), 1:3))
time <- system.time(fit <- glmnet(X, y, lambda = alphas, standardize = FALSE, thresh = {tol},
                                  maxit = 1e7))
writeBin(c(time[["elapsed"]], as.vector(as.matrix(fit$beta))), "out")
"""


def in_another_process(task, program, flag, code):
    if program is None:
        pytest.skip("this peer is not installed")
    # Both stop on the size of a step, which must be smaller for the small alphas of a path.
    code = code.format(tol=1e-11 if len(task.alphas) == 1 else 1e-13)
    X = task.by_column
    files = {"y": task.y, "alphas": task.alphas}
    if sparse.issparse(X):
        files |= {"values": X.data, "rows": X.indices, "starts": X.indptr}
    else:
        files["values"] = X.T
    files["sizes"] = [*X.shape, len(task.alphas), sparse.issparse(X)]
    with tempfile.TemporaryDirectory() as folder:
        for name, values in files.items():
            np.asarray(values, dtype=np.float64).tofile(Path(folder, name))
        subprocess.run([program, flag, code], cwd=folder, check=True, capture_output=True)
        output = np.fromfile(Path(folder, "out"))
    return SelfTimed(output[0], output[1:].reshape(len(task.alphas), -1))


def with_adelie(task):
    return in_another_process(task, os.environ.get("LINEAL_ADELIE_PYTHON"), "-c", ADELIE)


def with_glmnet(task):
    return in_another_process(task, shutil.which("Rscript"), "-e", GLMNET)


CONTENDERS = {
    "lineal": with_lineal,
    "scikit-learn": with_scikit_learn,
    "celer": with_celer,
    "skglm": with_skglm,
    "adelie": with_adelie,
    "glmnet": with_glmnet,
}


def lasso(name, data, target, *without):
    """A peer is left out only where it takes five seconds or more, far behind the fastest."""
    contenders = {peer: run for peer, run in CONTENDERS.items() if peer not in without}
    return Job(name, data, contenders, largest_gap, GAP, target)


def down_to(eps):
    return np.geomspace(1, eps, 100)


ONE = np.array([0.05])

SLOW_ON_TALL = "celer", "skglm", "adelie"

test_paths = race(
    [
        lasso("Lasso path, 100,000 × 200", dense(100_000, 200, down_to(1e-3)), 3, *SLOW_ON_TALL),
        lasso(
            "Lasso path, 5,000 × 2,000",
            dense(5000, 2000, down_to(1e-3)),
            3,
            *SLOW_ON_TALL,
            "glmnet",
        ),
        lasso("Lasso path, 500 × 20,000", dense(500, 20_000, down_to(1e-2)), 5, "scikit-learn"),
        lasso(
            "Sparse lasso path, 20,000 × 50,000",
            thin(20_000, 50_000, down_to(1e-2)),
            2,
            "scikit-learn",
            "celer",
        ),
    ]
)

test_single_fits = race(
    [
        lasso("Lasso, 100,000 × 200", dense(100_000, 200, ONE), 2),
        lasso("Lasso, 5,000 × 2,000", dense(5000, 2000, ONE), 2),
        lasso("Lasso, 500 × 20,000", dense(500, 20_000, ONE), 2),
        lasso("Sparse lasso, 20,000 × 50,000", thin(20_000, 50_000, ONE), 2),
    ]
)


def at_share(n, p, share, targets=None):
    """The data, and this share of the alpha at which the lasso is zero."""
    X, y = regression(n, p, nonzero=p // 50)
    if targets:
        y = y[:, None] + y.std() * np.random.default_rng(1).standard_normal((n, targets))
    return X, y, share * np.abs(X.T @ (y - y.mean(axis=0))).max() / n


def violation(data, model):
    """The largest violation of optimality, over alpha."""
    X, y, alpha = data
    ratio = getattr(model, "l1_ratio", 1)
    coef = model.coef_.T.reshape(X.shape[1], -1)
    pull = X.T @ (y - model.predict(X)).reshape(len(y), -1) / len(y) / alpha - (1 - ratio) * coef
    lengths = np.linalg.norm(coef, axis=1, keepdims=True)
    rest = pull - ratio * np.divide(coef, lengths, out=np.zeros_like(coef), where=lengths > 0)
    return (np.linalg.norm(rest, axis=1) - ratio * (lengths[:, 0] == 0)).max()


def at_defaults(name, shape, *problem, peers=("celer", "skglm")):
    """scikit-learn also runs with the tolerance that brings it to lineal's, outside the ratio."""

    def fit(module, data, **options):
        return getattr(pytest.importorskip(module), name)(data[2], **options).fit(*data[:2])

    contenders = {module: partial(fit, module) for module in ("lineal", *peers)}
    contenders["scikit-learn"] = partial(fit, "sklearn.linear_model")
    contenders["scikit-learn, as accurate"] = partial(fit, "sklearn.linear_model", tol=1e-7)
    data, against = partial(at_share, *problem), (*peers, "scikit-learn")
    return Job(f"{name} at defaults, {shape}", data, contenders, violation, 1e-4, against=against)


test_defaults = race(
    [
        at_defaults("Lasso", "small alpha, 1,200 × 700", 1200, 700, 1e-3),
        at_defaults("ElasticNet", "1,200 × 700", 1200, 700, 1 / 30),
        at_defaults("MultiTaskLasso", "4 targets, 150 × 900", 150, 900, 0.1, 4, peers=["skglm"]),
    ]
)


def tall():
    return regression(100_000, 200, correlation=0.6, nonzero=50)


def both(make):
    """The same estimator from each package."""
    packages = {"lineal": lineal, "scikit-learn": linear_model}
    return {name: lambda data, m=module: make(m).fit(*data) for name, module in packages.items()}


def lasso_cv_error(data, model):
    return largest_gap(Task(data[0], data[1] - data[1].mean(), model.alpha_, None), model.coef_)


def ridge_cv_error(data, model):
    """That of the leave-one-out score at the chosen alpha."""
    X, y = (values - values.mean(axis=0) for values in data)
    solved = np.linalg.solve(X.T @ X + model.alpha_ * np.eye(X.shape[1]), X.T)
    leverage = 1 / len(y) + np.einsum("ij,ji->i", X, solved)
    errors = (y - X @ (solved @ y)) / (1 - leverage)
    return relative_error(-model.best_score_, np.mean(errors**2))


test_cross_validation = race(
    [
        Job(
            "LassoCV, 10 folds, 100,000 × 200",
            tall,
            both(lambda package: package.LassoCV(cv=10)),
            lasso_cv_error,
            GAP,
            target=25,
        ),
        Job(
            "RidgeCV, leave-one-out, 100 alphas, 100,000 × 200",
            tall,
            both(lambda package: package.RidgeCV(np.geomspace(1e-2, 1e5, 100))),
            ridge_cv_error,
            1e-11,
            target=50,
        ),
    ]
)
