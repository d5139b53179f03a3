"""Recover Kepler's third law: on log axes, a planet's year against its distance has slope 3/2."""

import numpy as np
import pandas as pd

import lineal

planets = pd.DataFrame(
    {
        "distance from the Sun (AU)": [0.387, 0.723, 1.0, 1.524, 5.20, 9.58, 19.2, 30.1],
        "orbital period (years)": [0.241, 0.615, 1.0, 1.881, 11.86, 29.4, 84.0, 164.8],
    }
)
logs = np.log(planets)
X, y = logs.iloc[:, :1], logs.iloc[:, 1]
model = lineal.LinearRegression().fit(X, y)
low, high = model.summary().conf_int()[1]
print(f"exponent {model.coef_[0]:.4f}, 95% interval {low:.4f} to {high:.4f}")

ax = lineal.plot.fit(model, X, y, level=None, log="xy", exponentiate=True)
ax.figure.savefig("log_log.png")
