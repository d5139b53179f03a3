"""``python -m benchmarks [PYTEST ARGUMENT...]`` runs the benchmarks and rewrites their figures.

With arguments, only the jobs that ran are replaced in the results of the last run on this machine,
and the sweep is left out.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import nist, publish
from lineal import _core

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / ".benchmarks" / "latest.json"

# OPENBLAS_ variables may pin it to an older kernel, which would slow the peers.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
}

ONE_THREAD = {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
AVX2 = {"LINEAL_ISA": "v3", "OPENBLAS_CORETYPE": "Haswell"}


def run(arguments):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "results.json"
        command = [sys.executable, "-m", "pytest", "-q", f"--benchmark-json={output}", *arguments]
        subprocess.run(command, cwd=ROOT, env=ENVIRONMENT, check=True)
        report = json.loads(output.read_text("utf-8"))
    jobs = {}
    for entry in report["benchmarks"]:
        record = entry["extra_info"] | {"file": Path(entry["fullname"].partition("::")[0]).stem}
        jobs.setdefault(record["job"], []).append(record)
    return {"machine": report["machine_info"], "jobs": jobs}


def sweep(settings):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "sweep.json"
        command = [sys.executable, "-m", "benchmarks.sweep", output]
        subprocess.run(command, cwd=ROOT, env=ENVIRONMENT | settings, check=True)
        return json.loads(output.read_text("utf-8"))


def sweeps():
    settings = {"all threads": {}, "one thread": ONE_THREAD}
    if _core.isa == "v4" and "v3" in _core.usable_isas:
        settings |= {"AVX2": AVX2, "AVX2, one thread": AVX2 | ONE_THREAD}
    return {name: sweep(values) for name, values in settings.items()}


def main(arguments):
    results = run(arguments or ["benchmarks"])
    if arguments and RESULTS.exists():
        results["jobs"] = json.loads(RESULTS.read_text("utf-8"))["jobs"] | results["jobs"]
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(results), "utf-8")
    publish.speed(ROOT, results)
    if not arguments:
        publish.sweep(ROOT, sweeps())
    if os.environ.get("LINEAL_REFERENCE_DATA"):
        publish.accuracy(ROOT, nist.digits_by_library())


if __name__ == "__main__":
    main(sys.argv[1:])
