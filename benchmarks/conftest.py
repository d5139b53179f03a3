import pytest
import threadpoolctl

from benchmarks.ratios import markdown_table, outcomes

RECORDS = []


def blas_kernels():
    pools = threadpoolctl.threadpool_info()
    return sorted(
        {
            f"{pool['internal_api']} {pool.get('architecture') or ''}".strip()
            for pool in pools
            if pool["user_api"] == "blas"
        }
    )


def pytest_collection_modifyitems(items):
    for item in items:
        # What the peers warn about is their own affair.
        item.add_marker(pytest.mark.filterwarnings("ignore"))


@pytest.fixture(autouse=True)
def _keep_record(benchmark):
    yield
    if benchmark.extra_info:
        RECORDS.append(benchmark.extra_info)


def pytest_benchmark_update_machine_info(machine_info):
    machine_info["blas"] = blas_kernels()


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    terminalreporter.section(f"ratios (BLAS: {', '.join(blas_kernels())})")
    terminalreporter.write_line(markdown_table(outcomes(RECORDS)))
