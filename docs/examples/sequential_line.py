"""Learn a line one point at a time, as in section 3.3 of Bishop's PRML."""

import numpy as np

import lineal

rng = np.random.default_rng(3)
x = rng.uniform(-1, 1, (20, 1))
y = -0.3 + 0.5 * x[:, 0] + rng.normal(0, 0.2, 20)

# The constant is one of the functions, so that it shares the slope's prior.
model = lineal.BasisRegression(
    lineal.basis.Polynomial(1, include_bias=True),
    lineal.BayesianRegression(prior_precision=2, noise_precision=25, fit_intercept=False),
)
for row in range(20):
    model.partial_fit(x[row : row + 1], y[row : row + 1])
print(model.summary())

lineal.plot.posterior(model, x, y, truth=[-0.3, 0.5])[0, 0].figure.savefig("sequential_line.png")
