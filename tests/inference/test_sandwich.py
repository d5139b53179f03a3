import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import sparse, stats

from lineal import LinearRegression
from lineal.inference.estimate import Absorbed
from lineal.inference.sandwich import Batch
from lineal.inference.summary import summarize
from tests.helpers import PEAK, assert_close, linux_only, regression, run_python

KINDS = ["HC0", "HC1", "HC2", "HC3", "HAC", "one way", "two ways"]


def options_for(kind, n):
    """Our options and those of statsmodels. Many clusters of the second way have one row."""
    rng = np.random.default_rng(3)
    labels = np.column_stack([rng.integers(40, size=n), rng.integers(n // 2, size=n)])
    if kind == "HAC":
        return {"cov_type": kind, "lags": 6}, {"maxlags": 6}
    if kind.startswith("HC"):
        return {"cov_type": kind}, None
    labels = labels[:, 0] if kind == "one way" else labels
    return {"cov_type": "cluster", "clusters": labels}, {"groups": labels}


def robust(X, y, w=None, model=None, **options):
    return (model or LinearRegression()).fit(X, y, w).summary(X, y, w, **options)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("weighted", "fit_intercept"), [(False, True), (True, True), (True, False)]
)
def test_agrees_with_statsmodels(diabetes, kind, weighted, fit_intercept):
    X, y, w = diabetes
    ours, theirs = options_for(kind, len(y))
    report = robust(
        X, y, w if weighted else None, LinearRegression(fit_intercept=fit_intercept), **ours
    )
    model = sm.WLS(y, sm.add_constant(X) if fit_intercept else X, w if weighted else 1)
    expected = model.fit(cov_type=ours["cov_type"], cov_kwds=theirs, use_t=True)
    np.testing.assert_allclose(report.stderr, expected.bse, rtol=1e-9)
    np.testing.assert_allclose(report.p_values, expected.pvalues, rtol=1e-9)
    np.testing.assert_allclose(report.conf_int(), expected.conf_int(), rtol=1e-9)
    assert_close(report.cov, expected.cov_params(), 1e-9)
    if (
        np.linalg.eigvalsh(expected.cov_params().iloc[int(fit_intercept) :, int(fit_intercept) :])[
            0
        ]
        > 0
    ):
        assert_close(report.f_statistic, expected.fvalue, 1e-9)
    else:
        assert np.isnan(report.f_statistic)


@pytest.mark.parametrize("kind", ["HC3", "HAC", "two ways"])
def test_many_rows_columns_and_targets_on_any_number_of_threads(kind):
    X, y = regression(9000, 37, targets=2, noise=5)
    ours, theirs = options_for(kind, 9000)
    one, many = (robust(X, y, model=LinearRegression(n_jobs=k), **ours) for k in (1, 4))
    assert np.array_equal(one.stderr, many.stderr)
    expected = sm.OLS(y[:, 1], sm.add_constant(X)).fit(cov_type=ours["cov_type"], cov_kwds=theirs)
    np.testing.assert_allclose(one.stderr[1], expected.bse, rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_batches_zero_weights_offsets_and_formats_change_nothing(kind):
    X, y = regression(200, noise=2)
    X = (X * 64).round()
    w = np.random.default_rng(0).choice([0, 1, 2.5], 200)
    options = options_for(kind, 200)[0]
    labels = options.pop("clusters", None)

    def batch(rows):
        return Batch(X[rows], y[rows], w[rows], None if labels is None else labels[rows])

    model = LinearRegression().fit(X, y, w)
    expected = summarize(model, [batch(w > 0)], **options).stderr
    pieces = (batch(rows) for rows in np.split(np.arange(200), [3, 3, 5, 90]))
    assert_close(summarize(model, pieces, **options).stderr, expected, 1e-12)
    for other in (X + 1e12, sparse.csc_array(X), pl.DataFrame(X), X.astype(np.float32)):
        assert_close(
            robust(other, y, w, clusters=labels, **options).stderr[1:], expected[1:], 1e-12
        )


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "HAC"])
def test_frequencies_count_as_repeated_rows(kind):
    X, y = regression(200, noise=2)
    w = np.arange(200) % 4
    options = options_for(kind, 200)[0]
    found = robust(X, y, w, weights="frequency", **options)
    if "clusters" in options:
        options["clusters"] = options["clusters"].repeat(w, axis=0)
    assert_close(
        found.p_values, robust(X.repeat(w, axis=0), y.repeat(w), **options).p_values, 1e-10
    )


def test_twelve_clusters_give_eleven_degrees_of_freedom():
    X, y = regression(600, 14, noise=5)
    report = robust(X, y, cov_type="cluster", clusters=[f"firm {i % 12}" for i in range(600)])
    assert (report.n_clusters, report.df_inference) == ((12,), 11)
    assert_close(report.p_values, 2 * stats.t.sf(np.abs(report.t_values), 11), 1e-12)
    assert np.isnan(report.f_statistic)
    assert "no F test" in report.notes[0]


def test_a_row_of_leverage_one_leaves_the_other_errors_alone():
    X, y = regression()
    found = robust(np.column_stack([X, np.arange(40) == 0]), y, cov_type="HC3")
    assert_close(found.stderr[:4], robust(X[1:], y[1:], cov_type="HC3").stderr, 1e-12)


def test_scores_that_cancel_within_clusters_give_no_test():
    y = regression()[1]
    labels = np.arange(40) % 4
    report = robust(np.eye(4)[labels, 1:], y, cov_type="cluster", clusters=labels)
    assert np.isnan([*report.p_values, report.f_p_value, report.test("x0 = x1").p_value]).all()
    assert "zero or negative" in report.notes[0]


@pytest.mark.once
@linux_only
def test_memory_stays_far_below_a_copy():
    growth = run_python(f"""
        import numpy as np, lineal
        rng = np.random.default_rng(0)
        X, y = rng.random((250_000, 50)), rng.random(250_000)
        model = lineal.LinearRegression(n_jobs=2).fit(X, y)
        str(model.summary())
        {PEAK}
        before = peak()
        for cov_type in ("HC3", "HAC"):
            model.summary(X, y, cov_type=cov_type)
        model.summary(X, y, cov_type="cluster", clusters=np.arange(250_000) % 500)
        print((peak() - before) * 1024 / X.nbytes)
    """)
    assert float(growth) < 0.25


def test_default_and_zero_lags():
    X, y = regression(300)
    assert "HAC, 5 lags" in str(robust(X, y, cov_type="HAC"))
    assert_close(robust(X, y, cov_type="HAC", lags=0).cov, robust(X, y, cov_type="HC0").cov, 1e-14)


@pytest.mark.parametrize("kind", ["classical", "HC1", "HC3", "crossed", "nested"])
def test_absorbed_effects_count_like_dummies(kind):
    X, y = regression(240, noise=2)
    w = np.random.default_rng(0).uniform(1, 3, 240)
    levels = np.arange(240) % 24
    dummies = np.eye(24)[levels]
    labels = {"crossed": np.arange(240) // 20, "nested": levels // 2}.get(kind)
    cov_type = kind if labels is None else "cluster"
    expected = robust(np.c_[X, dummies[:, 1:]], y, w, cov_type=cov_type, clusters=labels)

    within = np.c_[X, y] - dummies @ (dummies.T * w / (w @ dummies)[:, None] @ np.c_[X, y])
    model = LinearRegression(fit_intercept=False).fit(within[:, :3], within[:, 3], w)
    absorbed = Absorbed("firm", w @ dummies, np.cov(y, aweights=w, ddof=0))
    batch = Batch(within[:, :3], within[:, 3], w, labels, levels)
    report = summarize(model, [batch], cov_type=cov_type, absorbed=absorbed)
    factor = np.sqrt((240 - 27) / (240 - 4)) if kind == "nested" else 1
    assert_close(report.stderr, expected.stderr[1:4] * factor, 1e-11)
    assert_close([report.overall_r2, report.aic], [expected.r2, expected.aic], 1e-12)
    assert report.r2_kind == "within"


@pytest.mark.once
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov_type": "HC4"}, "cov_type must be one of"),
        ({"cov_type": "cluster"}, "needs clusters="),
        ({"clusters": np.arange(40)}, "goes with cov_type='cluster'"),
        ({"lags": 2}, "goes with cov_type='HAC'"),
        ({"cov_type": "HAC", "lags": 40}, "less than the number of rows"),
        ({"cov_type": "HAC", "weights": "frequency"}, "no order in time"),
        ({"cov_type": "cluster", "clusters": np.zeros(40)}, "at least two clusters"),
        ({"cov_type": "cluster", "clusters": np.zeros((40, 3))}, "one column or two"),
        ({"cov_type": "cluster", "clusters": np.arange(39)}, "40 rows but clusters has 39"),
        ({"cov_type": "cluster", "clusters": pd.Series(range(40))[::-1]}, "indexes"),
    ],
)
def test_bad_options_are_refused(options, message):
    X, y = regression()
    with pytest.raises(ValueError, match=message):
        robust(pd.DataFrame(X), y, **options)


def test_other_rows_than_those_fitted_are_refused():
    X, y = regression()
    model = LinearRegression().fit(X, y, np.linspace(1, 2, 40))
    with pytest.raises(ValueError, match="needs the rows"):
        model.summary(cov_type="HC1")
    with pytest.raises(ValueError, match="40 rows, not 30"):
        model.summary(X[:30], y[:30], cov_type="HC1")
    with pytest.raises(ValueError, match="other residuals"):
        model.summary(X, y, cov_type="HC1")
    X[5, 1] = np.nan
    with pytest.raises(ValueError, match="row 5, column 1"):
        model.summary(X, y, cov_type="HC1")
