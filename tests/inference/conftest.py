import numpy as np
import pytest
from sklearn.datasets import load_diabetes


@pytest.fixture(scope="session")
def diabetes():
    """Real, correlated columns in their own units, with made-up weights."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    return X, y, np.random.default_rng(0).uniform(0.2, 3, len(y))
