"""Fit the diabetes data that scikit-learn ships, and print the result."""

from sklearn.datasets import load_diabetes

import lineal

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
model = lineal.LinearRegression().fit(X, y)

print(f"R² = {model.score(X, y):.4f} on {len(X)} patients")
print(f"{'intercept':>9} {model.intercept_:10.4f}")
for name, coef in zip(model.feature_names_in_, model.coef_, strict=True):
    print(f"{name:>9} {coef:10.4f}")
