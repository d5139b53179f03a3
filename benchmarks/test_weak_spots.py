"""The worst ratios found on shapes that nothing was tuned to, with peers at their defaults."""

from functools import partial

from benchmarks.harness import race
from benchmarks.test_least_squares import fitted, prediction_job

test_weak_spots = race([prediction_job("in cache, 1,500 × 400", partial(fitted, 1500, 400), 1, ())])
