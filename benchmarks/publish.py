"""Writes measured figures between their markers in the README and the manual."""

import re
import statistics
from collections import Counter
from importlib.metadata import PackageNotFoundError, version

import matplotlib
from matplotlib.figure import Figure

from benchmarks.ratios import duration, format_ratio, markdown_table, outcomes
from lineal import _core

#: Each benchmark file's heading, in the manual's order.
SECTIONS = {
    "test_least_squares": "Least squares, descent and prediction",
    "test_penalties": "Penalties and cross-validation",
    "test_sparse": "Sparse input and stochastic descent",
    "test_inference": "Inference, groups and windows",
    "test_formulas": "Formulas",
    "test_bayes": "Bayesian regression",
    "test_basis": "Basis functions",
    "test_files": "Files",
    "test_dask": "Dask",
}

#: The jobs that the README repeats.
HEADLINES = (
    "Least squares, 1,000,000 × 50",
    "Least squares, 20,000 × 1,000",
    "Least squares, 506 × 13",
    "Lasso path, 500 × 20,000",
    "LassoCV, 10 folds, 100,000 × 200",
    "Fit and summary, 1,000,000 × 50",
    "100,000 groups of 50 × 5, shuffled, Polars",
    "Bayesian fit by evidence, 100,000 × 200",
)

PEERS = (
    "numpy",
    "scikit-learn",
    "scikit-learn-intelex",
    "statsmodels",
    "celer",
    "skglm",
    "polars-ds",
    "polars-ols",
    "pandas",
    "dask",
    "dask-ml",
)


def replace_block(path, name, text):
    pattern = rf"(<!-- {name} -->\n).*?(<!-- end -->)"
    page, count = re.subn(
        pattern, lambda m: f"{m[1]}\n{text}\n\n{m[2]}", path.read_text("utf-8"), flags=re.DOTALL
    )
    if count != 1:
        raise ValueError(f"{path} needs one block marked {name!r}")
    path.write_text(page, "utf-8")


def table(header, rows):
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, rule, *rows))


def describe(machine):
    versions = []
    for name in PEERS:
        try:
            versions.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            continue
    return (
        f"Measured on {machine['cpu']['count']} cores of an {machine['cpu']['brand_raw']}, with "
        f"lineal's `{_core.isa}` module, Python {machine['python_version']} and these BLAS "
        f"kernels: {', '.join(machine['blas'])}. Peers: {', '.join(versions)}."
    )


def draw(results, path):
    figure = Figure(figsize=(9, 0.9 + 0.19 * len(results)), layout="constrained")
    axes = figure.subplots()
    rows = range(len(results))
    ratios = [result.ratio for result in results]
    colours = ["#1f6f8b" if result.met else "#d1782f" for result in results]
    bars = axes.barh(rows, [ratio - 1 for ratio in ratios], left=1, color=colours, height=0.7)
    targets = [result.ours["target"] for result in results]
    axes.scatter(targets, rows, marker="|", color="black", label="target", zorder=3)
    for row, bar, ratio, target in zip(rows, bars, ratios, targets, strict=True):
        axes.text(
            1.12 * max(ratio, target, 1),
            row,
            format_ratio(ratio),
            va="center",
            size=7,
            color=bar.get_facecolor(),
        )
    axes.set_yticks(rows, [result.ours["job"].replace("`", "") for result in results], size=7.5)
    axes.set(
        xscale="log",
        xlim=(min(0.5, 0.8 * min(ratios)), 2.5 * max(ratios)),
        ylim=(len(results) - 0.4, -0.6),
    )
    axes.set_xlabel("the fastest peer's time over lineal's (orange: target missed)")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="upper right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lineal"}):
        figure.savefig(path, metadata={"Date": None})


def speed(root, results):
    records = [record for job in results["jobs"].values() for record in job]
    everything = sorted(
        outcomes(records), key=lambda result: list(SECTIONS).index(result.ours["file"])
    )
    sections = [
        f"### {title}\n\n{markdown_table(chosen)}"
        for file, title in SECTIONS.items()
        if (chosen := [result for result in everything if result.ours["file"] == file])
    ]
    replace_block(
        root / "docs/performance.md",
        "results",
        "\n\n".join([describe(results["machine"]), *sections]),
    )
    draw(everything, root / "docs/images/performance.svg")
    rows = [
        (result.ours["job"], result.peer["contender"], format_ratio(result.ratio))
        for result in everything
        if result.ours["job"] in HEADLINES
    ]
    replace_block(root / "README.md", "speed", table(("Job", "Fastest peer", "Speed-up"), rows))


def sweep(root, runs):
    """`runs` has the sweep's results under each setting, the machine's own first."""

    def ratios(run, feature):
        found = [case["ratio"] for case in run["cases"] if case["feature"] == feature]
        return f"{format_ratio(statistics.median(found))}, {format_ratio(min(found))}"

    first = next(iter(runs.values()))
    counts = Counter(case["feature"] for case in first["cases"])
    summary = [
        (feature, str(count), *(ratios(run, feature) for run in runs.values()))
        for feature, count in counts.most_common()
    ]
    losses = {
        name: [case for case in run["cases"] if case["ratio"] < 1] for name, run in runs.items()
    }
    summary.append(("Cases under 1×", "", *(str(len(cases)) for cases in losses.values())))
    worst = [
        (
            f"{case['feature']}: {case['label']}",
            duration(case["seconds"]),
            case["peer"],
            format_ratio(case["ratio"]),
        )
        for case in next(iter(losses.values()))
    ]
    growth = [
        (name, f"{needed}×", f"{factor:.1f}×", memory)
        for name, (needed, factor, memory) in first["growth"].items()
    ]
    tables = (
        table(("Median and worst ratio", "Cases", *runs), summary),
        table((f"Under 1× with {next(iter(runs))}", "lineal", "Fastest peer", "Ratio"), worst),
        table(("Ten times as many", "Arithmetic", "Time", "Memory beside the input"), growth),
    )
    replace_block(root / "docs/performance.md", "sweep", "\n\n".join(tables))


def accuracy(root, digits):
    def digits_table(problems):
        rows = [(name, *(f"{found[name]:.1f}" for found in digits.values())) for name in problems]
        return table(("Problem", *digits), rows)

    replace_block(root / "docs/accuracy.md", "digits", digits_table(digits["lineal"]))
    replace_block(root / "README.md", "digits", digits_table(("Longley", "Filip", "Wampler5")))
