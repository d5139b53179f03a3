"""Fit a plane to two measurements of 442 diabetes patients, and check its residuals."""

from sklearn.datasets import load_diabetes

import lineal

table, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = table[["bmi", "bp"]].set_axis(["body mass index", "blood pressure"], axis=1)
y = y.rename("disease progression")
model = lineal.LinearRegression().fit(X, y)
print(model.summary())

lineal.plot.fit(model, X, y).figure.savefig("plane.png")
lineal.plot.residuals(model, X, y)[0, 0].figure.savefig("residuals.png")
