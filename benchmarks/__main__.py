"""``python -m benchmarks [PYTEST ARGUMENT...]`` runs the benchmarks and rewrites their figures.

With arguments, only the jobs that ran are replaced in the results of the last run on this machine.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import nist, publish

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / ".benchmarks" / "latest.json"


def run(arguments):
    # These pin OpenBLAS to an older kernel, which would slow the peers.
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")
    }
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "results.json"
        command = [sys.executable, "-m", "pytest", "-q", f"--benchmark-json={output}", *arguments]
        subprocess.run(command, cwd=ROOT, env=environment, check=True)
        report = json.loads(output.read_text("utf-8"))
    jobs = {}
    for entry in report["benchmarks"]:
        record = entry["extra_info"] | {"file": Path(entry["fullname"].partition("::")[0]).stem}
        jobs.setdefault(record["job"], []).append(record)
    return {"machine": report["machine_info"], "jobs": jobs}


def main(arguments):
    results = run(arguments or ["benchmarks"])
    if arguments and RESULTS.exists():
        results["jobs"] = json.loads(RESULTS.read_text("utf-8"))["jobs"] | results["jobs"]
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.write_text(json.dumps(results), "utf-8")
    publish.speed(ROOT, results)
    if os.environ.get("LINEAL_REFERENCE_DATA"):
        publish.accuracy(ROOT, nist.digits_by_library())


if __name__ == "__main__":
    main(sys.argv[1:])
