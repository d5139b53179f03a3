"""`fit_formula`."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import clone

from lineal._parameters import check_choice, thread_count
from lineal._types import Input
from lineal.files.source import Source
from lineal.formulas.absorb import LevelMeans, find_level_means
from lineal.formulas.batches import Batch, Roles, encode, read_rows
from lineal.formulas.gathering import as_frame, gather
from lineal.formulas.grouped import GroupedFormulaFit
from lineal.formulas.learning import Passes
from lineal.formulas.parsing import parse_formula
from lineal.formulas.rows import Missing
from lineal.formulas.single import FormulaFit
from lineal.formulas.sources import name_column, open_source
from lineal.groups.fitting import fit_groups
from lineal.inputs import ColumnBlocks
from lineal.inputs.partitions import fold_edges
from lineal.models.base import LinearModel, takes_moments
from lineal.models.cross_validation import CrossValidatedModel
from lineal.models.descent import DescentModel
from lineal.models.linear_regression import LinearRegression
from lineal.moments import Moments


def fit_formula(
    formula: str,
    data: Input,
    estimator: Any = None,
    weights: Input = None,
    absorb: str | None = None,
    by: str | Sequence[str] | None = None,
    missing: Missing = "raise",
    **file_options: Any,
) -> FormulaFit | GroupedFormulaFit:
    """Fit a formula such as ``"log(y) ~ a + C(b)"`` to a table, or to a file of any size.

    Args:
        formula: The target, ``~``, and the terms.
        data: A pandas, Polars or Arrow table, a dictionary of columns, or the path of a file.
        estimator: Any regressor, of which a copy is fitted. By default
            ``LinearRegression(collinear="drop")``. A penalised one gets a dummy for every level.
        weights: The name of a column of weights, or one for each row.
        absorb: A column whose levels each get an intercept, without any dummies being made.
        by: A column, or several, whose groups are fitted separately.
        missing: Whether a row with a missing or infinite value is an error, or is left out.
        file_options: ``delimiter``, ``decimal``, ``thousands``, ``encoding`` and ``skip``, as for
            `read_table`.

    Returns:
        A `FormulaFit`, or with ``by`` a `GroupedFormulaFit`.
    """
    if not isinstance(formula, str):
        raise TypeError(f"formula must be text such as 'y ~ a + b', not {type(formula).__name__}")
    check_choice("missing", missing, ("raise", "drop"))
    if absorb is not None and by is not None:
        raise ValueError("absorb and by cannot be combined; write the effect as a term with C()")
    source = open_source(data, file_options)
    if weights is not None:
        source, weights = name_column(source, weights, "weights")
    groups = () if by is None else tuple(by) if isinstance(by, list | tuple) else (by,)
    roles = Roles(weights, absorb, groups, missing)
    set_aside = [*roles.groupings, *([] if weights is None else [weights])]
    if not all(isinstance(name, str) for name in set_aside):
        raise TypeError("absorb takes the name of one column, and by takes one or several names")
    if len(set(groups)) < len(groups):
        raise ValueError(f"by names a column twice: {by!r}")
    source.find(set_aside)
    parsed = parse_formula(formula, source, set_aside)

    model = LinearRegression(collinear="drop") if estimator is None else clone(estimator)
    has_intercept = _settle_intercept(model, parsed.has_intercept and absorb is None)
    if not (parsed.terms or has_intercept or absorb):
        raise ValueError(f"{formula!r} has no term and no intercept")
    reader = read_rows(source, parsed, {}, roles)
    passes = Passes(reader, parsed, not _is_unpenalized(model), has_intercept or absorb is not None)

    threads = thread_count(getattr(model, "n_jobs", None))
    sparse = _can_stream(model) and not roles.groupings

    def batches() -> Iterator[Batch]:
        for rows in passes:
            yield from encode(rows, passes.design, source, sparse=sparse)

    def centred(means: LevelMeans) -> Iterator[Batch]:
        return (part for batch in batches() for part, _ in means.centre(batch, threads))

    if roles.by:
        x, y, row_weights, labels = passes.run(lambda: gather(batches(), source, roles.by))
        if x.shape[1] == 0:
            raise ValueError("with by, a formula needs a term that varies")
        fits = fit_groups(model, x, y, labels, row_weights)
        return GroupedFormulaFit(passes.design, roles, *passes.counts(), fits)

    means = None
    if absorb is None:
        passes.run(lambda: _fit(model, batches, source))
    else:
        means = found = passes.run(lambda: find_level_means(batches(), absorb, threads))
        _fit(model, lambda: centred(found), source)
    fit = FormulaFit(passes.design, roles, *passes.counts(), model, means)
    fit._source = source
    return fit


def _is_unpenalized(model: Any) -> bool:
    return isinstance(model, DescentModel) or type(model).__name__ == "LinearRegression"


def _settle_intercept(model: Any, wanted: bool) -> bool:
    """There is an intercept only if both the formula and the estimator allow it."""
    switches = {
        name: value
        for name, value in model.get_params().items()
        if name.rpartition("__")[2] == "fit_intercept"
    }
    if not wanted:
        model.set_params(**dict.fromkeys(switches, False))
    return wanted and all(switches.values())


def _fit(model: Any, make_batches: Callable[[], Iterator[Batch]], source: Source) -> None:
    """Through moments where the estimator allows it, so that one batch is held at a time."""
    batches = make_batches()
    first = list(itertools.islice(batches, 2))
    is_plain = len(first) == 1 and isinstance(first[0].x, ColumnBlocks)
    batches = itertools.chain(_drain(first), batches)
    if is_plain or not _can_stream(model):
        x, y, weights, _ = gather(batches, source)
        if not isinstance(model, LinearModel):
            x, y = as_frame(x), as_frame(y)
        model.fit(x, y, **({} if weights is None else {"sample_weight": weights}))
    elif isinstance(model, CrossValidatedModel):
        n_rows = sum(len(batch.rows) for batch in batches)
        model.fit_fold_moments(_fold_moments(make_batches(), n_rows, model.cv, model.n_jobs))
    else:
        parts = ((batch.x, batch.y, batch.weights) for batch in batches)
        model.fit_moments(Moments.from_batches(parts, n_jobs=model.n_jobs))


def _drain(batches: list[Batch]) -> Iterator[Batch]:
    while batches:
        yield batches.pop(0)


def _can_stream(model: Any) -> bool:
    if not isinstance(model, CrossValidatedModel):
        return takes_moments(model)
    is_count = isinstance(model.cv, int | np.integer) and int(model.cv) >= 2
    return is_count and getattr(model, "scoring", None) is None


def _fold_moments(
    batches: Iterator[Batch], n_rows: int, n_folds: int, n_jobs: int | None
) -> list[Moments]:
    """Of the runs of neighbouring rows that ``KFold`` makes."""
    if n_folds > n_rows:
        raise ValueError(f"{n_rows} rows cannot make {n_folds} folds")
    edges = fold_edges(n_rows, n_folds)
    folds: list[Any] = [0] * n_folds
    start = 0
    for batch in batches:
        for k, (first, last) in enumerate(itertools.pairwise(edges)):
            if first < start + len(batch.rows) and last > start:
                part = batch.subset(slice(max(first - start, 0), last - start))
                folds[k] += Moments.from_data(part.x, part.y, part.weights, n_jobs=n_jobs)
        start += len(batch.rows)
    return folds
