"""``python -m benchmarks.sweep [FILE]`` ranks every case by its ratio, or writes them as JSON."""

import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.ratios import duration, format_ratio
from benchmarks.sweep.cases import every_case
from benchmarks.sweep.growth import GROWTH, added_memory
from lineal import _core

# There are hundreds of cases, so these are far shorter than the harness's.
PAUSE = 0.1
BUDGET = 0.03
REMATCHES = 2


def best_time(call):
    """The least time of two or more calls, and their result."""
    times = []
    while len(times) < 2 or sum(times[1:]) < BUDGET:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def measure(case):
    time.sleep(PAUSE)
    seconds, found = best_time(case.ours)
    peers = {name: best_time(call) for name, call in case.peers.items()}
    peer = min(peers, key=lambda name: peers[name][0])
    peer_seconds = peers[peer][0]
    # Whoever goes first also warms what both use, such as Arrow's memory, so close races run again.
    for _ in range(REMATCHES if peer_seconds < 2 * seconds else 0):
        time.sleep(PAUSE)
        seconds = min(seconds, best_time(case.ours)[0])
        peer_seconds = min(peer_seconds, best_time(case.peers[peer])[0])
    expected = np.asarray(case.answer(next(iter(peers.values()))[1]), dtype=float)
    error = np.linalg.norm(case.answer(found) - expected) / np.linalg.norm(expected)
    if not error <= case.tolerance:
        raise AssertionError(f"{case.feature}, {case.label}: the answers differ by {error:.0e}")
    return {
        "feature": case.feature,
        "label": case.label,
        "seconds": seconds,
        "peer": peer,
        "ratio": peer_seconds / seconds,
    }


def measure_growth(needed, make):
    seconds, memory = [], []
    for call in map(make, (1, 10)):
        seconds.append(best_time(call)[0])
        if sys.platform == "linux":
            memory.append(f"{added_memory(call) / 1e6:,.1f} MB")
    return needed, seconds[1] / seconds[0], " to ".join(memory)


def main(arguments):
    warnings.simplefilter("ignore")
    pd.options.mode.max_threads = _core.default_thread_count()  # It ignores OMP_NUM_THREADS.
    with tempfile.TemporaryDirectory() as folder:
        cases = sorted(map(measure, every_case(Path(folder))), key=lambda case: case["ratio"])
    time.sleep(PAUSE)
    growth = {name: measure_growth(*job) for name, job in GROWTH.items()}
    if arguments:
        Path(arguments[0]).write_text(json.dumps({"cases": cases, "growth": growth}), "utf-8")
        return
    for case in cases:
        ratio, seconds = format_ratio(case["ratio"]), duration(case["seconds"])
        print(f"{ratio:>6} {case['peer']:24}{seconds:>9}  {case['feature']}: {case['label']}")
    for name, (needed, factor, memory) in growth.items():
        print(f"{name}: {factor:.1f} times as long for {needed} times the arithmetic; {memory}")


if __name__ == "__main__":
    main(sys.argv[1:])
