"""Threads, processes, signals and memory."""

import os
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest

import lineal
from lineal import _core
from tests.helpers import PEAK, linux_only, parameters, regression, run_python

once = pytest.mark.once


def test_python_threads_share_data_and_models():
    X, y = regression(50_000, 20, noise=3)
    shared = lineal.Ridge().fit(X, y)

    def work(_):
        return lineal.Ridge().fit(X, y).coef_.tobytes(), shared.predict(X).tobytes()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(work, range(24))) == {work(0)}


@once
def test_children_forked_while_threads_wait_can_fit_and_exit():
    output = run_python("""
        import os, signal, numpy as np, lineal
        X = np.random.default_rng(0).random((200_000, 20))
        y = X[:, 0] ** 2
        for _ in range(5):
            expected = lineal.lstsq(X, y, n_jobs=4)
            if os.fork() == 0:
                signal.alarm(60)
                raise SystemExit(int((lineal.lstsq(X, y, n_jobs=4) != expected).any()))
            print(os.wait()[1], flush=True)
    """)
    assert output.split() == ["0"] * 5


@once
@linux_only
def test_an_idle_program_keeps_no_threads():
    output = run_python("""
        import os, signal, time, numpy as np, lineal
        count = lambda: len(os.listdir("/proc/self/task"))
        X = np.random.default_rng(0).random((200_000, 20))
        before = count()
        lineal.lstsq(X, X[:, 0], n_jobs=4)
        signal.alarm(60)
        while count() > before:
            time.sleep(0.01)
        print("idle")
    """)
    assert output == "idle"


def threads_and_fit():
    return _core.default_thread_count(), lineal.lstsq(*regression())


@once
def test_joblib_workers_share_the_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = max(joblib.cpu_count(), 2)
    for threads, coef in joblib.Parallel(cores)([joblib.delayed(threads_and_fit)()] * 2):
        assert threads == 1
        np.testing.assert_array_equal(coef, lineal.lstsq(*regression()))


@once
def test_a_thread_limit_meant_for_later_children_leaves_this_process_alone():
    code = """
        import os, lineal
        os.environ["OMP_NUM_THREADS"] = "1"  # As starting a Dask cluster does.
        from lineal import _core
        print(_core.default_thread_count())
    """
    assert run_python(code, env=os.environ | {"OMP_NUM_THREADS": "3"}) == "3"


@once
@pytest.mark.parametrize(
    "call",
    [
        "lineal.LinearRegression().fit(endless(10**12, 30), endless(10**12, 1))",
        "lineal.GradientDescent(tol=0, max_iter=10**12, learning_rate=1e-9).fit(X, y)",
        "lineal.StochasticGradientDescent(tol=0, max_iter=10**12, learning_rate=1e-9).fit(X, y)",
    ],
)
def test_ctrl_c_stops_a_call_that_would_not_end(call):
    output = run_python(f"""
        import os, signal, threading, numpy as np, lineal
        endless = lambda n, p: np.broadcast_to(np.arange(p, dtype=float), (n, p))
        X = np.random.default_rng(0).random((20_000, 100))
        y = X.sum(axis=1)
        lineal.LinearRegression
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(lineal.lstsq([[2]], [6])[0])
    """)
    assert output == "3.0"


@once
def test_more_than_two_billion_elements():
    # Untouched pages of zeros take no memory. The fit depends on rows past element 2**31.
    X, y = np.zeros((2**28 + 1000, 8), np.uint8), np.zeros(2**28 + 1000, np.uint8)
    X[-500:] = np.random.default_rng(0).integers(0, 7, (500, 8))
    y[-500:] = X[-500:] @ np.arange(1, 9)
    model = lineal.LinearRegression().fit(X, y)
    np.testing.assert_allclose(parameters(model), np.arange(9), atol=1e-13)


@once
@linux_only
@pytest.mark.parametrize(
    "data",
    [
        "rng.random((1_000_000, 50))",
        "rng.random((50, 1_000_000), dtype='f4').T",
        "polars.DataFrame({str(j): rng.random(1_000_000) for j in range(50)})",
        "pandas.DataFrame({j: rng.random(1_000_000) for j in range(50)}, copy=False)",
        "pandas.DataFrame(rng.random((1_000_000, 50)), copy=False)",
        "pyarrow.table({str(j): pyarrow.chunked_array(list(rng.random((4, 250_000))))"
        " for j in range(50)})",
    ],
    ids=["C", "F", "polars", "pandas", "pandas block", "arrow"],
)
def test_a_tall_fit_copies_nothing(data):
    growth = run_python(f"""
        import numpy as np, pandas, polars, pyarrow, lineal
        rng = np.random.default_rng(0)
        X, y = {data}, rng.random(1_000_000)
        model = lineal.LinearRegression(n_jobs=2).fit(X[:100], y[:100])
        {PEAK}
        before = peak()
        model.fit(X, y)
        print(peak() - before)
    """)
    assert int(growth) < 20_000


@once
@linux_only
@pytest.mark.parametrize("shape", [(20_000, 500), (100, 100_000)])
def test_stochastic_descent_copies_nothing(shape):
    growth = run_python(f"""
        import warnings, numpy as np, lineal
        warnings.simplefilter("ignore")
        X = np.random.default_rng(0).random({shape[::-1]}).T
        model = lineal.StochasticGradientDescent(max_iter=20, n_jobs=2).fit(X[:9, :9], X[:9, 0])
        {PEAK}
        before = peak()
        model.fit(X, X[:, 0])
        print(peak() - before)
    """)
    assert int(growth) < 30_000  # X has 80,000 kB.


@once
@linux_only
def test_a_hundred_million_rows_stream_in_constant_memory():
    output = run_python(f"""
        import itertools, numpy as np, lineal
        {PEAK}
        rng = np.random.default_rng(0)
        batch = rng.random((100_000, 20)), rng.random(100_000)
        for count in (10, 1000):
            moments = lineal.Moments.from_batches(itertools.repeat(batch, count))
            print(peak(), moments.n_rows)
    """)
    short_peak, _, long_peak, rows = map(int, output.split())
    assert rows == 100_000_000
    assert long_peak - short_peak < 2000


@once
@linux_only
def test_what_cannot_fit_is_refused_with_its_size():
    output = run_python("""
        import resource, numpy as np, lineal
        model, X = lineal.LinearRegression(), np.ones((2, 30_000))
        narrow = lineal.LinearRegression().fit([[1], [2]], [1, 2])
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 10**9,) * 2)
        many_rows = np.broadcast_to(1.0, (10**9, 1))
        for call in (lambda: model.partial_fit(X, [1, 2]), lambda: narrow.predict(many_rows)):
            try:
                call()
            except MemoryError as error:
                print(error)
    """).splitlines()
    assert output[0].startswith("the moments of 30000 features would need 18")
    assert output[1].startswith("the predictions would need 8 GB")


@once
def test_the_instruction_set_can_be_lowered():
    show = "import lineal; lineal.show_config()"
    lowest = _core.usable_isas[0]
    assert f"set  {lowest}" in run_python(show, env=os.environ | {"LINEAL_ISA": lowest})
    with pytest.raises(AssertionError, match="LINEAL_ISA must be"):
        run_python(show, env=os.environ | {"LINEAL_ISA": "avx"})
