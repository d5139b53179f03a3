"""Ridge on 50 basis functions, beside scikit-learn pipelines."""

import functools

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, SplineTransformer

import lineal
from benchmarks.data import relative_error
from benchmarks.harness import Job, race
from lineal.basis import Gaussian, Polynomial, Spline

ROWS = 2_000_000


def bells():
    """What `Gaussian(50)` makes of data that spans 0 to 1."""
    centres = np.linspace(0, 1, 50)[:, None]
    return FunctionTransformer(functools.partial(rbf_kernel, Y=centres, gamma=49**2 / 2))


def problem(transformer, n_inputs):
    """The rows, and ridge's coefficients from the normal equations, summed in blocks."""
    rng = np.random.default_rng(0)
    X = rng.random((ROWS, n_inputs))
    X[:2] = [[0], [1]]
    y = np.sin(2 * np.pi * X[:, 0]) + 0.24 * rng.standard_normal(ROWS)
    transformer.fit(X)
    sums = 0
    for top in range(0, ROWS, 10_000):
        rows = slice(top, top + 10_000)
        block = np.column_stack([np.ones(10_000), transformer.transform(X[rows]), y[rows]])
        sums += (block.T @ block).astype(np.longdouble)
    centred = (sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / ROWS).astype(float)
    return X, y, np.linalg.solve(centred[:-1, :-1] + np.eye(len(centred) - 1), centred[:-1, -1])


def job(name, basis, transformers, n_inputs=1):
    def pipeline(transformer):
        return lambda data: make_pipeline(transformer, Ridge()).fit(*data[:2])[-1].coef_

    return Job(
        f"{name} and a fit, {ROWS:,} rows",
        lambda: problem(transformers["scikit-learn"], n_inputs),
        {
            "lineal": lambda data: (
                lineal.BasisRegression(basis, lineal.Ridge()).fit(*data[:2]).coef_
            ),
            **{peer: pipeline(transformer) for peer, transformer in transformers.items()},
        },
        lambda data, coef: relative_error(coef, data[2]),
        1e-7,
        5,
    )


test_basis = race(
    [
        job("50 Gaussian functions", Gaussian(50), {"scikit-learn": bells()}),
        job(
            "50 splines",
            Spline(48, include_bias=True),
            {
                "scikit-learn": SplineTransformer(48),
                "scikit-learn, sparse": SplineTransformer(48, sparse_output=True),
            },
        ),
        job(
            "55 monomials",
            Polynomial(3),
            {"scikit-learn": PolynomialFeatures(3, include_bias=False)},
            n_inputs=5,
        ),
    ]
)
