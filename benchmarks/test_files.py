"""Fits straight from a file, against reading it with pandas and fitting with scikit-learn.

LINEAL_BENCHMARK_MEGABYTES sets the size of the large files; it is 400 by default.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race

MEGABYTES = int(os.environ.get("LINEAL_BENCHMARK_MEGABYTES", "400"))
NAMES = [f"x{j}" for j in range(20)]


def make_file(kind, used, category, megabytes, decimals):
    polars = pytest.importorskip("polars")
    cell_bytes = 8 if kind == "Parquet" else 20 if decimals is None else decimals + 4
    n = megabytes * 10**6 // (21 * cell_bytes)
    X, y = regression(n, len(NAMES))
    if decimals is not None:
        X, y = X.round(decimals), y.round(decimals)
    codes = np.random.default_rng(1).integers(0, 20, n)
    frame = polars.DataFrame(X, schema=NAMES).with_columns(y=y)
    if category:
        frame = frame.with_columns(g="level " + polars.Series(codes).cast(polars.String))
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name) / f"data.{kind.lower()}"
    frame.write_csv(path) if kind == "CSV" else frame.write_parquet(path, compression="snappy")

    constants = np.eye(20)[codes] if category else np.ones((n, 1))
    design = np.hstack([X[:, :used], constants])
    slopes = np.linalg.solve(design.T @ design, design.T @ y)[:used]
    return {
        "folder": folder,
        "path": path,
        "terms": NAMES[:used] + ["g"] * category,
        "slopes": slopes,
    }


def ours(data):
    return lineal.fit_formula(f"y ~ {' + '.join(data['terms'])}", data["path"]).estimator.coef_


def pandas_and_sklearn(data):
    path, columns = data["path"], [*data["terms"], "y"]
    if path.suffix == ".csv":
        frame = pd.read_csv(path, usecols=columns)
    else:
        frame = pd.read_parquet(path, columns=columns)
    X = frame[data["terms"]]
    X = pd.get_dummies(X, drop_first=True) if "g" in X else X
    return pytest.importorskip("sklearn.linear_model").LinearRegression().fit(X, frame["y"]).coef_


def job(kind, used, category, target, megabytes=MEGABYTES, decimals=None):
    columns = f"{used} of 20 columns{' and a category' * category}"
    rounded = "" if decimals is None else f", to {decimals} decimals"
    return Job(
        f"{kind} file of {megabytes:,} MB, {columns}{rounded}",
        lambda: make_file(kind, used, category, megabytes, decimals),
        {"lineal": ours, "pandas and scikit-learn": pandas_and_sklearn},
        lambda data, coef: relative_error(coef[:used], data["slopes"]),
        1e-11,
        target,
    )


test_files = race(
    [
        job("Parquet", 20, False, 3),
        job("Parquet", 10, True, 3),
        job("CSV", 20, False, 1.5),
        job("CSV", 3, False, 1.5),
        job("CSV", 10, True, 1.5),
        job("CSV", 10, True, 1.5, megabytes=10, decimals=3),
        job("Parquet", 10, True, 2, megabytes=1),
    ]
)
