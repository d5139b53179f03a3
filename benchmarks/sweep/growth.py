"""Jobs at two sizes, ten times apart."""

import ctypes
import re
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

import lineal
from benchmarks.data import regression


def fit(model, n, p):
    return partial(model.fit, *regression(n, p, nonzero=10))


def sparse_ridge(p):
    X = sparse.random_array((20_000, p), density=2e-3, rng=0, format="csr")
    return partial(lineal.Ridge().fit, X, X @ np.random.default_rng(0).standard_normal(p))


def groups(count):
    labels = np.random.default_rng(0).permutation(40 * count) % count
    return partial(lineal.fit_groups, lineal.LinearRegression(), *regression(40 * count, 4), labels)


def robust_errors(n):
    X, y = regression(n, 20)
    return partial(lineal.LinearRegression().fit(X, y).summary, X, y, cov_type="HC3")


#: What grows: by how much the arithmetic does, and the call at a multiple of the first size.
GROWTH = {
    "Rows of least squares": (10, lambda k: fit(lineal.LinearRegression(), k * 300_000, 20)),
    "Columns of least squares": (100, lambda k: fit(lineal.LinearRegression(), 20_000, k * 90)),
    "Columns of a wide lasso": (10, lambda k: fit(lineal.Lasso(0.3), 300, k * 15_000)),
    "Columns of a sparse ridge": (10, lambda k: sparse_ridge(k * 30_000)),
    "Rows of robust errors": (10, lambda k: robust_errors(k * 300_000)),
    "Groups": (10, lambda k: groups(k * 20_000)),
    "Folds of LassoCV": (10, lambda k: fit(lineal.LassoCV(cv=k * 5), 50_000, 60)),
}


def added_memory(call):
    """How far a call raises the resident size at its peak, in bytes. It needs Linux with glibc."""

    def size(field):
        return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # Or freed memory would be used again, unseen.
    Path("/proc/self/clear_refs").write_text("5")
    before = size("VmRSS")
    call()
    return size("VmHWM") - before
