"""Predict the width of an iris's petal, with one fit for each species in Fisher's data."""

from sklearn.datasets import load_iris

import lineal

iris = load_iris(as_frame=True)
X, y = iris.data.iloc[:, :3], iris.data.iloc[:, 3]
species = iris.target_names[iris.target]
print(lineal.fit_groups(lineal.LinearRegression(), X, y, species))

lineal.plot.pairs(X, y, species)[0, 0].figure.savefig("iris.png")
