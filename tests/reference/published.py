"""Data sets with published answers, from the folder that LINEAL_REFERENCE_DATA names."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

#: The digits that an exact solve of the float64 design matrix keeps in its worst coefficient.
NIST_CEILINGS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "NoInt2": 15,
    "Filip": 7.9,
    "Longley": 14.6,
    "Wampler1": 15,
    "Wampler2": 13.2,
    "Wampler3": 15,
    "Wampler4": 15,
    "Wampler5": 15,
}

#: Petal width on the other measurements: the species, intercept, slopes and |residuals| / 50.
IRIS_FITS = [
    ("setosa", -0.27818082847266945, [0.02511343, 0.04880502, 0.15686301], "0.013843047279"),
    (
        "versicolor",
        -0.16863536289273662,
        [-0.07398153, 0.22328352, 0.30875455],
        "0.0149885035578",
    ),
    (
        "virginica",
        0.50025633713482898,
        [-0.09258297, 0.43868844, 0.14967956],
        "0.0318560083144",
    ),
]


def reference_path(name):
    folder = os.environ.get("LINEAL_REFERENCE_DATA")
    if not folder:
        pytest.skip("LINEAL_REFERENCE_DATA does not name the folder of reference data")
    return Path(folder) / name


@dataclass
class NistProblem:
    X: np.ndarray
    y: np.ndarray
    fit_intercept: bool
    coef: np.ndarray  # The intercept first, if there is one.
    stderr: np.ndarray
    sigma: float
    r2: float


def nist_problem(name):
    lines = reference_path(f"nist/{name}.dat").read_text().splitlines()
    header = "\n".join(lines[:60])
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)\s+(\S+)\s*$", header, re.M), dtype=float)
    table = np.loadtxt(lines[60:])
    X = table[:, 1:]
    fit_intercept = not name.startswith("NoInt")
    if fit_intercept and X.shape[1] == 1:
        X = np.vander(X[:, 0], len(certified), increasing=True)[:, 1:]
    sigma, r2 = (
        float(re.search(rf"{label} +([-\d.E]+)", header)[1])
        for label in ("Standard Deviation", "R-Squared")
    )
    return NistProblem(X, table[:, 0], fit_intercept, *certified.T, sigma, r2)
