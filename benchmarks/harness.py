"""Times lineal and its peers on the same job, in the same run, and checks every answer."""

import functools
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest

#: Idle BLAS and OpenMP threads spin for a while, and would slow the next contender.
PAUSE = 0.25

#: A contender is repeated for about this long, and its best time counts.
BUDGET = 0.7


@dataclass(frozen=True)
class SelfTimed:
    """What a peer in another process returns, so that its start-up is not counted."""

    seconds: float
    result: Any


@dataclass(frozen=True)
class Job:
    """One row of the table of ratios.

    Attributes:
        name: What is done, and the shape.
        data: Makes the input, untimed.
        contenders: Functions of that input; one is named ``"lineal"``. A peer imports its package
            with ``pytest.importorskip``.
        error: How wrong a contender's result is, given the input; found without lineal.
        tolerance: The error that lineal must stay within.
        target: The ratio aimed for: the fastest peer's time over lineal's.
        against: The peers that the ratio is taken against; by default all.
    """

    name: str
    data: Callable[[], Any]
    contenders: dict[str, Callable[[Any], Any]]
    error: Callable[[Any, Any], float]
    tolerance: float
    target: float = 2
    against: tuple[str, ...] = ()


_held: dict[str, Any] = {}


def _data_of(job):
    """Each job's input is made once, and freed before the next one's."""
    if job.name not in _held:
        _held.clear()
        _held[job.name] = job.data()
    return _held[job.name]


def race(jobs):
    """A test function that runs each contender of each job. Assign it to a ``test_`` name."""
    cases = [
        pytest.param(job, name, id=f"{job.name}: {name}") for job in jobs for name in job.contenders
    ]

    @pytest.mark.parametrize(("job", "contender"), cases)
    def test(benchmark, job, contender):
        data = _data_of(job)
        run = functools.partial(job.contenders[contender], data)
        time.sleep(PAUSE)
        # The first call also imports and compiles, so a slow one says only that one more will do.
        start = time.perf_counter()
        result = run()
        first = time.perf_counter() - start
        benchmark.group = job.name
        if isinstance(result, SelfTimed):
            result = benchmark.pedantic(lambda: result)
            seconds, result = result.seconds, result.result
        else:
            if first < 5 * BUDGET:
                start = time.perf_counter()
                run()
                first = time.perf_counter() - start
            rounds = min(max(round(BUDGET / first), 1), 3000)
            result = benchmark.pedantic(run, rounds=rounds)
            seconds = min(benchmark.stats.stats.min, first)
        error = float(job.error(data, result))
        benchmark.extra_info.update(
            job=job.name,
            contender=contender,
            seconds=seconds,
            error=error,
            target=job.target,
            counts=contender != "lineal" and contender in (job.against or job.contenders),
        )
        if contender == "lineal":
            assert error <= job.tolerance

    return test
