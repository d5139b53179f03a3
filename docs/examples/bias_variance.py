"""Trade bias for variance with a ridge penalty, as in section 3.2 of Bishop's PRML."""

import numpy as np

import lineal


def truth(x):
    return np.sin(2 * np.pi * x[:, 0])


rng = np.random.default_rng(0)
datasets = [(x, truth(x) + rng.normal(0, 0.3, 25)) for x in rng.random((100, 25, 1))]
x_test = np.linspace(0, 1, 200)[:, None]
bells = lineal.basis.Gaussian(24, width=0.1, domain=(0, 1))

results = {
    alpha: lineal.bias_variance(
        lineal.BasisRegression(bells, lineal.Ridge(alpha)), datasets, x_test, truth
    )
    for alpha in np.geomspace(0.01, 30, 13)
}
print(min(results.values(), key=lambda result: result.expected_loss))

lineal.plot.bias_variance(results, xlabel="ridge penalty").figure.savefig("bias_variance.png")
