import os

import hypothesis

# scikit-learn's estimator checks skip one of their own without this.
os.environ.setdefault("SCIPY_ARRAY_API", "1")

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
