from lineal._types import Floats

def solve_posteriors(
    state: Floats,
    fit_intercept: bool,
    per_feature: bool,
    precision: Floats | None,
    scaling: str | None,
    mean: Floats,
    noise_precision: Floats | None,
    noise_prior: tuple[float, float] | None,
    threads: int,
    /,
) -> list[tuple[Floats, float, Floats, Floats, float, float, float, bool]]: ...
