from lineal._types import Floats, Numbers
from lineal.inputs import Matrix

def add_level_sums(
    values: Matrix, codes: Numbers, weights: Floats, sums: Floats, threads: int, /
) -> None: ...
def subtract_level_means(
    values: Matrix, codes: Numbers, means: Floats, threads: int, /
) -> Floats: ...
