"""``lineal fit`` and ``lineal predict``."""

import csv
import gc
import io
import itertools
import json
import sys
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer
from typer import Argument, Option

import lineal
from lineal._optional import require

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_MOST_PLOTTED_ROWS = 20_000

# Ridge's penalty is not scaled to the data, so the grid must be wide.
_RIDGE_ALPHAS = np.logspace(-6, 12, 91)

Model = StrEnum("Model", {name: name for name in ("ols", "ridge", "lasso", "elastic-net", "bayes")})  # type: ignore[misc]

# A path stays text, since Path would turn a URL into something else.
Table = Annotated[str, Argument(metavar="FILE", help="A CSV, TSV, Parquet or Spaeth file.")]
Delimiter = Annotated[str | None, Option(help="Between cells. By default it is found.")]
Decimal = Annotated[str | None, Option(help="A point or a comma. By default it is found.")]
Thousands = Annotated[str | None, Option(help="Between groups of digits. Never guessed.")]
Encoding = Annotated[str | None, Option(help="Such as cp1252 or utf-16. By default UTF-8.")]
Skip = Annotated[int | None, Option(help="Lines above the header. By default it is found.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"lineal {lineal.__version__}")
        raise typer.Exit


@app.callback()
def _describe(
    version: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Linear regression on files of any size."""


@app.command()
def fit(
    file: Table,
    formula: Annotated[str, Argument(metavar="FORMULA", help="Such as 'log(y) ~ a + C(b)'.")],
    model: Annotated[Model, Option(help="What to fit.")] = Model["ols"],
    alpha: Annotated[
        float | None, Option(help="The penalty. By default cross-validation picks it.")
    ] = None,
    l1_ratio: Annotated[float | None, Option(help="Of elastic-net; 0.5 by default.")] = None,
    scaling: Annotated[
        str | None, Option(help="zscore or minmax: penalise all columns on one scale.")
    ] = None,
    by: Annotated[list[str] | None, Option(metavar="COLUMN", help="Fit each group.")] = None,
    absorb: Annotated[str | None, Option(metavar="COLUMN", help="Fixed effects.")] = None,
    weights: Annotated[str | None, Option(metavar="COLUMN", help="Weights of the rows.")] = None,
    cov_type: Annotated[
        str | None, Option(help="classical, HC0 to HC3, cluster or HAC standard errors.")
    ] = None,
    clusters: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Cluster the errors; twice for two ways.")
    ] = None,
    lags: Annotated[int | None, Option(help="Of HAC errors.")] = None,
    drop_missing: Annotated[bool, Option("--drop-missing", help="Skip incomplete rows.")] = False,
    save: Annotated[Path | None, Option(metavar="MODEL", help="Save the fit here.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Plot the residuals here.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: Encoding = None,
    skip: Skip = None,
) -> None:
    """Fit FORMULA to FILE and print the results."""
    _load_library()
    errors = _error_options(cov_type, clusters, lags)
    if by and (errors or plot):
        raise typer.BadParameter("--by cannot be combined with robust errors or --plot")
    if errors and model != "ols":
        raise typer.BadParameter("robust errors need --model ols")
    _check_outputs(Path(file), save, plot)
    result: Any = lineal.fit_formula(
        formula,
        file,
        _make_estimator(model, alpha, l1_ratio, scaling),
        weights,
        absorb,
        by or None,
        "drop" if drop_missing else "raise",
        delimiter=delimiter,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
        skip=skip,
    )
    report = result.summary(**errors)
    if save:
        lineal.save(result, save)
    if plot:
        _draw(result, plot)
    if as_json:
        facts = {key: getattr(result, key) for key in ("formula", "rows_used", "rows_dropped")}
        if not by and model not in ("ols", "bayes"):
            facts["alpha"] = float(result.estimator.alpha_) if alpha is None else alpha
        print(json.dumps(facts | report.to_dict(), indent=2, allow_nan=False))
    else:
        print(report)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL", help="From lineal fit --save.")],
    file: Table,
    unseen: Annotated[str, Option(help="raise, or baseline, for a new level.")] = "raise",
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: Encoding = None,
    skip: Skip = None,
) -> None:
    """Print a prediction for each row of FILE, as CSV. An incomplete row gets nan."""
    _load_library()
    result = lineal.load(model)
    if not hasattr(result, "predict_batches"):
        raise ValueError(f"{model} holds a {type(result).__name__}, not a fitted formula")
    parts = result.predict_batches(
        file,
        unseen,
        delimiter=delimiter,
        decimal=decimal,
        thousands=thousands,
        encoding=encoding,
        skip=skip,
    )
    first = next(parts, np.empty(0))  # So that most mistakes show before any output.
    # The leading word also keeps a spreadsheet from taking a name for a formula.
    header = [f"predicted {name}" for name in result.design.target_names]
    csv.writer(sys.stdout, lineterminator="\n").writerow(header)
    for part in itertools.chain([first], parts):
        sys.stdout.write(_as_csv(part.reshape(-1, len(header))))


def _load_library() -> None:
    """Imports make many objects and no garbage, so looking for any would only take time."""
    gc.disable()
    import_module("lineal.formulas.fitting")
    gc.freeze()
    gc.enable()


def _as_csv(numbers: Any) -> str:
    """With the shortest digits that give each number back."""
    arrow, writer = require("pyarrow", "cli"), require("pyarrow.csv", "cli")
    table = arrow.table({str(k): column for k, column in enumerate(numbers.T)})
    writer.write_csv(table, text := io.BytesIO(), writer.WriteOptions(include_header=False))
    return text.getvalue().decode()


def _error_options(
    cov_type: str | None, clusters: list[str] | None, lags: int | None
) -> dict[str, Any]:
    kind = cov_type or ("cluster" if clusters else "classical" if lags is None else "HAC")
    kind = kind.upper() if kind.lower().startswith("h") else kind.lower()
    from lineal.inference.sandwich import COV_TYPES

    if kind not in COV_TYPES:
        raise typer.BadParameter(f"--cov-type must be one of {', '.join(COV_TYPES)}")
    if (kind == "cluster") != bool(clusters) or len(clusters or ()) > 2:
        raise typer.BadParameter("--cov-type cluster goes with one or two --clusters")
    if lags is not None and kind != "HAC":
        raise typer.BadParameter("--lags goes with --cov-type HAC")
    return {} if kind == "classical" else {"cov_type": kind, "clusters": clusters, "lags": lags}


def _make_estimator(
    model: str, alpha: float | None, l1_ratio: float | None, scaling: str | None
) -> Any:
    if alpha is not None and model in ("ols", "bayes"):
        raise typer.BadParameter("--alpha needs --model ridge, lasso or elastic-net")
    if l1_ratio is not None and model != "elastic-net":
        raise typer.BadParameter("--l1-ratio needs --model elastic-net")
    if model == "ols":
        if scaling is not None:
            raise typer.BadParameter("--scaling makes no difference to --model ols")
        return None
    options: dict[str, Any] = {} if scaling is None else {"scaling": scaling}
    if model == "bayes":
        return lineal.BayesianRegression(**options)
    if l1_ratio is not None:
        options["l1_ratio"] = l1_ratio
    name = {"ridge": "Ridge", "lasso": "Lasso", "elastic-net": "ElasticNet"}[model]
    if alpha is not None:
        return getattr(lineal, name)(alpha, **options)
    if model == "ridge":
        options["alphas"] = _RIDGE_ALPHAS
    return getattr(lineal, f"{name}CV")(cv=5, **options)


def _check_outputs(file: Path, save: Path | None, plot: Path | None) -> None:
    """Before the fit, which may be long."""
    for output in filter(None, (save, plot)):
        if not output.parent.is_dir():
            raise ValueError(f"cannot write {output}, because its folder does not exist")
        if output.exists() and file.exists() and output.samefile(file):
            raise ValueError(f"cannot write {output}, because that is the file of data")
    if plot is not None:
        if save is not None and plot.resolve() == save.resolve():
            raise typer.BadParameter("--save and --plot need different files")
        if plot.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
            raise typer.BadParameter("--plot needs a name that ends in .png, .svg, .pdf or .jpg")
        require("matplotlib", "plot").use("Agg")


def _draw(result: Any, path: Path) -> None:
    X, y, weights = result.matrices(every=-(-result.rows_used // _MOST_PLOTTED_ROWS))
    axes = lineal.plot.residuals(result.estimator, X, y, weights)
    axes.flat[0].figure.savefig(path)
