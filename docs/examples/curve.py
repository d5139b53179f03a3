"""Fit a curve with a gap in its data, where the Bayesian bands widen."""

import numpy as np

import lineal

rng = np.random.default_rng(1)
x = np.r_[rng.uniform(0, 0.45, 25), rng.uniform(0.75, 1, 15)][:, None]
y = np.sin(2 * np.pi * x[:, 0]) + rng.normal(0, 0.15, 40)

model = lineal.BasisRegression(lineal.basis.Gaussian(9), lineal.BayesianRegression()).fit(x, y)
lineal.plot.fit(model, x, y).figure.savefig("curve.png")
