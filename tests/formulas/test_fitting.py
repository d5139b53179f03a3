import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.base import clone
from sklearn.linear_model import HuberRegressor
from sklearn.tree import DecisionTreeRegressor

import lineal
from tests.files.libraries import LIBRARIES, read_with
from tests.formulas.samples import FORMS, make_table
from tests.helpers import assert_close
from tests.reference.least_squares import exact_least_squares
from tests.reference.published import reference_path

pytestmark = pytest.mark.once


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("cov_type", ["classical", "HC1", "HC3", "cluster", "HAC"])
def test_the_report_agrees_with_statsmodels(cov_type, batched, table, request):
    if batched:
        request.getfixturevalue("short_batches")
    table.loc[[3, 77], "z"] = np.nan
    fit = lineal.fit_formula("y ~ x + log(z) + g", table, weights="w", missing="drop")
    ours = {"cluster": {"clusters": "firm"}, "HAC": {"lags": 3}}.get(cov_type, {})
    report = fit.summary(cov_type, **ours)

    complete = table.dropna()
    theirs = {"cluster": {"groups": complete.firm}, "HAC": {"maxlags": 3}}.get(cov_type)
    expected = smf.wls("y ~ x + np.log(z) + g", complete, weights=complete.w).fit(
        cov_type=cov_type.replace("classical", "nonrobust"), cov_kwds=theirs
    )
    order = [name.replace("log", "np.log") for name in report.names]
    assert_close(report.coef, expected.params[order], 1e-11)
    assert_close(report.stderr, expected.bse[order], 1e-10)
    assert (fit.rows_used, fit.rows_dropped) == (148, 2)
    assert "2 incomplete rows were left out" in str(report)


def test_weights_and_clusters_may_be_given_as_values(table):
    table.loc[4, "x"] = np.nan
    by_name = lineal.fit_formula("y ~ x", table, weights="w", missing="drop")
    by_value = lineal.fit_formula("y ~ x", table, weights=table.w.to_numpy(), missing="drop")
    expected = by_name.summary("cluster", clusters=["firm", "k"]).stderr
    assert_close(by_value.summary("cluster", clusters=(table.firm, "k")).stderr, expected, 1e-14)
    with pytest.raises(ValueError, match="weights has 149 values"):
        lineal.fit_formula("y ~ z", table, weights=np.ones(149))
    with pytest.raises(ValueError, match="indexes of data and weights differ"):
        lineal.fit_formula("y ~ z", table, weights=table.w[::-1])


def test_anova_tests_each_term(table):
    found = lineal.anova(lineal.fit_formula("y ~ x * g + z", table)).to_frame()
    expected = sm.stats.anova_lm(smf.ols("y ~ x * g + z", table).fit(), typ=2).loc[found.index]
    assert_close(found["sum_sq"], expected["sum_sq"], 1e-10)
    assert_close(found["f_statistic"][:-1], expected["F"][:-1], 1e-10)


def test_a_formula_of_the_intercept_alone(table):
    fit, larger = lineal.fit_formula("y ~ 1", table), lineal.fit_formula("y ~ x", table)
    assert_close(fit.predict(table[:2]), [table.y.mean()] * 2, 1e-14)
    assert_close(fit.summary().stderr, [table.y.sem()], 1e-13)
    assert lineal.anova(fit, larger).f_statistic == pytest.approx(larger.summary().f_statistic)
    with pytest.raises(ValueError, match="needs a feature"):
        lineal.fit_formula("y ~ 1", table, lineal.BayesianRegression())
    with pytest.raises(ValueError, match="needs a term"):
        lineal.fit_formula("y ~ 1", table, by="g")


@pytest.mark.parametrize("form", ["pandas", "nullable pandas", "Polars", "Arrow", "CSV", "Parquet"])
@pytest.mark.parametrize(
    ("column", "value"), [("x", np.nan), ("g", None), ("y", np.inf), ("z", 0.0), ("w", np.nan)]
)
def test_an_incomplete_row_is_refused_or_counted(form, column, value, table, tmp_path):
    formula = "y ~ x + log(z) + g"
    expected = lineal.fit_formula(formula, table.drop(index=40), weights="w")
    table.loc[40, column] = value
    data = FORMS[form](table, tmp_path)
    place = r"data\.csv, line 42" if form == "CSV" else "row 40"
    what = r"term log\(z\)" if column == "z" else f"column '{column}'"
    with pytest.raises(ValueError, match=f"{place}, {what}: .*missing='drop'"):
        lineal.fit_formula(formula, data, weights="w")
    fit = lineal.fit_formula(formula, data, weights="w", missing="drop")
    assert (fit.rows_used, fit.rows_dropped) == (149, 1)
    assert_close(fit.coef, expected.coef, 1e-12)
    assert np.flatnonzero(np.isnan(fit.predict(data))).tolist() == [40] * (column in "xgz")


def test_dropped_rows_teach_nothing(table):
    table.loc[0, ["x", "z", "g"]] = [np.nan, 1e6, "A"]
    formula = "y ~ center(x) + bs(z, df=4) + g"
    fit = lineal.fit_formula(formula, table, missing="drop")
    pd.testing.assert_series_equal(fit.coef, lineal.fit_formula(formula, table[1:]).coef)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[:0], {}, "no complete rows"),
        (lambda t: t.assign(x=np.nan), {"missing": "drop"}, "no complete rows"),
        (
            lambda t: t.assign(w=t.w.mask(t.index == 9, -1)),
            {"weights": "w"},
            "row 9: the weight -1",
        ),
        (lambda t: t, {"weights": "g"}, "weights: it needs numbers"),
        (lambda t: t.assign(w=0), {"weights": "w", "absorb": "g"}, "all zero"),
        (lambda t: t.assign(x=t.x * 1j), {}, "complex numbers"),
        (lambda t: t.assign(x=[[1]] * len(t)), {}, "single values"),
        (lambda t: t, {"weights": 2.0}, "one value for each row"),
        (lambda t: t, {"by": ["g", "g"]}, "twice"),
        (lambda t: {"x": 1.0, "y": [2.0], "z": [1, 2]}, {}, "columns of equal length"),
        (lambda t: t.assign(x=t.k.astype("category"), y=t.x), {"weights": "x"}, "categories"),
        (lambda t: t, {"missing": "omit"}, "missing must be one of"),
        (lambda t: t, {"by": "g", "absorb": "firm"}, "cannot be combined"),
        (lambda t: t, {"absorb": "Firm"}, "did you mean 'firm'"),
        (lambda t: t.rename(columns={"z": "x"}), {}, "several columns named 'x'"),
    ],
)
def test_mistakes_are_named(change, options, message, table):
    with pytest.raises(ValueError, match=message):
        lineal.fit_formula("y ~ x", change(table), **options)


def test_an_unseen_level_is_refused_or_taken_as_the_baseline(table):
    new = pd.DataFrame({"x": [1.0, 1.0], "g": ["b", "new"]})
    for formula in ("y ~ C(g, Treatment('b')) * x", "y ~ 0 + C(g, Treatment('b')):x"):
        fit = lineal.fit_formula(formula, table)
        with pytest.raises(ValueError, match=r"row 1: 'new' is not one of.*unseen='baseline'"):
            fit.predict(new)
        known, unknown = fit.predict(new, unseen="baseline")
        assert known == unknown
    ridge = lineal.fit_formula("y ~ x + g", table, lineal.Ridge())
    assert ridge.predict(new, "baseline")[1] == pytest.approx(ridge.coef[["Intercept", "x"]].sum())


def test_intervals(table):
    expected = smf.ols("y ~ x + g", table).fit().get_prediction(table[:3]).conf_int(obs=True)
    found = lineal.fit_formula("y ~ x + g", table).predict_interval(table[:3])
    assert_close(np.column_stack(found), expected, 1e-11)


@pytest.mark.parametrize(
    "estimator",
    [
        lineal.LinearRegression(solver="qr"),
        lineal.Ridge(2.0),
        lineal.Lasso(0.05, tol=1e-12),
        lineal.LassoCV(cv=4, tol=1e-12),
        lineal.RidgeCV(cv=4),
        lineal.RidgeCV(),
        lineal.BayesianRegression(),
        lineal.StochasticGradientDescent(random_state=0),
        HuberRegressor(),
        DecisionTreeRegressor(max_depth=3, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("short_batches")
def test_any_estimator_gives_its_own_fit_from_a_streamed_file(estimator, table, tmp_path):
    fit = lineal.fit_formula("y ~ x + z", FORMS["CSV"](table, tmp_path), estimator, weights="w")
    assert not hasattr(estimator, "n_features_in_")
    X = table[["x", "z"]]
    expected = clone(estimator).fit(X, table.y, sample_weight=table.w)
    assert_close(fit.predict(table), expected.predict(X), 1e-10)
    if hasattr(expected, "mse_path_"):
        assert_close(fit.estimator.mse_path_, expected.mse_path_, 1e-10)


@pytest.mark.parametrize(
    "terms",
    [
        "x + C(many) + I(5000 + firm)",
        "0 + C(many) + g",
        "C(many):x + poly(z, 2):C(k, Sum)",
        "ok:C(many) + C(one):z",
    ],
)
@pytest.mark.parametrize("estimator", [None, lineal.RidgeCV(cv=3)], ids=repr)
def test_sparse_dummies_give_the_dense_fit(terms, estimator, monkeypatch):
    table = make_table(2000).assign(many=np.arange(2000) % 160, one="a")
    table.loc[7, "w"] = 0
    new = table.assign(many=table.many + 1)

    def results():
        fit = lineal.fit_formula(f"y ~ {terms}", table, estimator, "w")
        assert list(fit.summary().names) == list(fit.coef.index)
        intervals = fit.predict_interval(table) if estimator is None else 0
        return fit.coef, fit.predict(new, "baseline"), intervals

    with monkeypatch.context() as patch:
        patch.delattr("lineal.formulas.design.Design.features")
        found = results()
    monkeypatch.setattr("lineal.formulas.batches._SPARSE_GAIN", np.inf)
    for sparse, dense in zip(found, results(), strict=True):
        assert_close(sparse, dense, 1e-11)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_float32_rounding_is_no_signal_beside_many_dummies(dtype):
    table = make_table(2000).assign(many=np.arange(2000) % 160).astype({"x": dtype, "z": dtype})
    table["both"] = (table.x + table.z).astype("f4")
    assert lineal.fit_formula("y ~ x + z + both + C(many)", table).coef["both"] == 0


def test_an_estimator_without_an_intercept_gets_every_level(table):
    fit = lineal.fit_formula("y ~ g", table, lineal.LinearRegression(fit_intercept=False))
    assert_close(fit.coef.to_numpy(), table.groupby("g").y.mean().to_numpy(), 1e-13)


@pytest.mark.parametrize("rows", [1, 7])
def test_an_ill_conditioned_stream_with_empty_batches(rows, monkeypatch):
    monkeypatch.setattr("lineal.files.frames._BATCH_ROWS", rows)
    x = 1000 + np.arange(40.0)
    y = np.where((x > 1006) & (x < 1014), np.nan, np.sin(x))
    fit = lineal.fit_formula("y ~ x + I(x**2) + I(x**3)", {"x": x, "y": y}, missing="drop")
    kept = ~np.isnan(y)
    expected = exact_least_squares(np.vander(x[kept], 4, increasing=True)[:, 1:], y[kept])
    np.testing.assert_allclose(fit.coef, expected, rtol=1e-10)


@pytest.fixture(scope="module")
def long_table():
    table = make_table(300_000)
    table.loc[299_990:, "g"] = "Z"  # The baseline comes last.
    return table[["y", "x", "g", "firm"]]


@pytest.mark.parametrize("form", ["CSV", "Parquet"])
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_long_file_is_streamed_and_shows_progress(
    form, library, long_table, tmp_path, monkeypatch
):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    path = tmp_path / f"[red]long.{form.lower()}"
    getattr(FORMS["Polars"](long_table, None), f"write_{form.lower()}")(path)
    expected = lineal.fit_formula("y ~ scale(x) + g", long_table)
    monkeypatch.setattr("lineal.files.engine._BATCH_CELLS", 2**15)
    monkeypatch.setattr("lineal.files.arrow_parser._RUN_BYTES", 2**18)
    read_with(library, monkeypatch)
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    fit = lineal.fit_formula("y ~ scale(x) + g", path)
    pd.testing.assert_series_equal(fit.coef, expected.coef, rtol=1e-10)
    assert path.name in terminal.getvalue()

    tracemalloc.start()
    lineal.fit_formula("y ~ x + firm", path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(long_table)


@pytest.mark.parametrize(
    ("formula", "options", "size"),
    [
        ("y ~ x + z", {"by": "g"}, "56000"),
        ("y ~ x + z", {"estimator": lineal.LinearRegression(solver="qr")}, "24000"),
        ("y ~ x + z", {"estimator": lineal.RidgeCV(), "weights": "w"}, "40000"),
        ("y ~ poly(x, 2)", {}, "40000"),
    ],
)
@pytest.mark.usefixtures("short_batches")
def test_what_cannot_be_held_is_refused_from_the_first_rows(
    formula, options, size, table, tmp_path, monkeypatch
):
    path = FORMS["CSV"](table, tmp_path)
    path.write_text(path.read_text() + "a line that is never reached\n")
    vast = property(lambda _: 10**12, lambda *_: None)
    monkeypatch.setattr("lineal.files.text.TextFile.expected_rows", vast)
    with pytest.raises(MemoryError, match=f"would need {size} GB"):
        lineal.fit_formula(formula, path, **options)


def test_later_changes_to_the_data_cannot_reach_a_report(table, tmp_path):
    path = FORMS["CSV"](table, tmp_path)
    from_table, from_file = lineal.fit_formula("y ~ x", table), lineal.fit_formula("y ~ x", path)
    expected = from_table.summary("HC3").stderr
    table.loc[:, "y"] *= 2
    table.to_csv(path)
    assert_close(from_table.summary("HC3").stderr, expected, 0)
    with pytest.raises(ValueError, match="has changed"):
        from_file.summary("HC3")


def test_a_pickle_holds_no_rows(long_table):
    fit = lineal.fit_formula("y ~ log(y + x) + center(x) + g", long_table)
    pickled = pickle.dumps(fit)
    assert len(pickled) < 20_000
    assert_close(pickle.loads(pickled).predict(long_table[:5]), fit.predict(long_table[:5]), 0)


@pytest.mark.parametrize("form", ["pandas", "Polars", "CSV"])
@pytest.mark.usefixtures("short_batches")
def test_by_fits_each_group(form, table, tmp_path):
    table.loc[5, "g"] = None
    data = FORMS[form](table, tmp_path)
    fits = lineal.fit_formula("y ~ x + ok", data, weights="w", by=["g", "k"], missing="drop")
    predicted = fits.predict(data)
    assert np.isnan(predicted[5])
    assert fits.rows_dropped == 1
    for j, (key, rows) in enumerate(table.groupby(["g", "k"])):
        expected = smf.wls("y ~ x + ok", rows, weights=rows.w).fit()
        assert tuple(fits.keys[j]) == key
        assert_close(fits.coef[j], expected.params[["x", "ok[T.True]"]], 1e-10)
        assert_close(predicted[rows.index], expected.fittedvalues, 1e-10)


def test_groups_are_matched_across_kinds_of_table(table, tmp_path):
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.k, "D")
    for by in ("day", ["day", "ok"]):
        fits = lineal.fit_formula("y ~ x", table, by=by)
        assert_close(fits.predict(FORMS["CSV"](table, tmp_path)), fits.predict(table), 0)
    with pytest.raises(
        ValueError, match="row 0: '1999-01-01' is not one of the fit's levels of day"
    ):
        fits.predict(table.assign(day="1999-01-01"))


def test_the_published_iris_fits():
    formula = "petal_width ~ sepal_length + sepal_width + petal_length"
    fits = lineal.fit_formula(formula, reference_path("iris.csv"), by="species")
    assert_close(
        fits.intercept, [-0.27818082847266945, -0.16863536289273662, 0.500256337134829], 1e-12
    )
