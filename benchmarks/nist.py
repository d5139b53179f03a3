"""The correct digits of each library on NIST's linear least squares problems."""

import warnings

import numpy as np
import statsmodels.api as sm
from sklearn import linear_model

import lineal
from tests.helpers import parameters
from tests.reference.least_squares import digits
from tests.reference.published import NIST_CEILINGS, nist_problem


def with_constant(nist):
    return np.column_stack([np.ones(len(nist.y)), nist.X]) if nist.fit_intercept else nist.X


def estimator(module):
    return lambda nist: parameters(
        module.LinearRegression(fit_intercept=nist.fit_intercept).fit(nist.X, nist.y)
    )


FITS = {
    "lineal": estimator(lineal),
    "scikit-learn": estimator(linear_model),
    "statsmodels": lambda nist: sm.OLS(nist.y, with_constant(nist)).fit().params,
    "`numpy.linalg.lstsq`": lambda nist: np.linalg.lstsq(with_constant(nist), nist.y)[0],
}


def digits_by_library():
    """For each library, the digits of the worst coefficient of each problem."""
    problems = {name: nist_problem(name) for name in NIST_CEILINGS}
    with warnings.catch_warnings(action="ignore"):
        found = {
            library: {name: max(0, digits(fit(nist), nist.coef)) for name, nist in problems.items()}
            for library, fit in FITS.items()
        }
    return {"Exact arithmetic": NIST_CEILINGS} | found
