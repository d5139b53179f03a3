"""Data and checks that many tests share."""

import subprocess
import sys
import textwrap

import numpy as np
import pytest

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and sets RLIMIT_AS")

#: Code that defines peak(), the most memory that the process has held, in kB.
PEAK = "peak = lambda: int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def regression(n=40, p=3, *, targets=None, noise=0.1, seed=0):
    """Standard normal X, and y = 1 + X @ [1, 2, ...] + noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    y = 1 + X @ np.arange(1.0, p + 1)
    if targets is not None:
        y = y[:, None] * np.arange(1, targets + 1)
    return X, y + noise * rng.standard_normal(y.shape)


def parameters(model):
    """The intercept, if there is one, and then the coefficients of a one-target fit."""
    return np.r_[model.intercept_, model.coef_] if model.fit_intercept else model.coef_


def assert_close(found, expected, tolerance):
    """Equal shapes, and errors within the tolerance relative to the largest expected entry."""
    assert np.shape(found) == np.shape(expected)
    size = np.abs(np.asarray(expected)).max(initial=0)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * size)


def streamed(model, X, y, weights=None, *, rows):
    for start in range(0, X.shape[0], rows):
        part = slice(start, start + rows)
        model.partial_fit(X[part], y[part], None if weights is None else weights[part])
    return model


def run_python(code, **options):
    """The output of a program run in a new interpreter, which must succeed."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
