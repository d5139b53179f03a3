import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import lineal
from tests.formulas.samples import FORMS, make_table
from tests.helpers import assert_close

pytestmark = pytest.mark.usefixtures("short_batches")

NAMES = ["x", "g[T.b]", "g[T.c]"]


@pytest.mark.parametrize("form", ["pandas", "CSV"])
@pytest.mark.parametrize("cov_type", ["classical", "HC1", "HC3", "cluster"])
def test_it_equals_a_fit_with_dummies(form, cov_type, table, tmp_path):
    table = table.sort_values(["g", "firm"], ignore_index=True)
    data = FORMS[form](table, tmp_path)
    fit = lineal.fit_formula("y ~ x + g", data, weights="w", absorb="firm")
    clustered = cov_type == "cluster"
    report = fit.summary(cov_type, clusters="k" if clustered else None)
    expected = smf.wls("y ~ 0 + C(firm) + x + g", table, weights=table.w).fit(
        cov_type=cov_type.replace("classical", "nonrobust"),
        cov_kwds={"groups": table.k} if clustered else None,
    )
    assert list(report.names) == NAMES
    assert report.df_resid == expected.df_resid
    assert_close(report.coef, expected.params[NAMES], 1e-11)
    assert_close(report.stderr, expected.bse[NAMES], 1e-10)
    assert_close(fit.predict(table), expected.fittedvalues, 1e-12)
    assert_close(fit.effects, expected.params[[f"C(firm)[{k}]" for k in fit.effects.index]], 1e-12)


def test_a_column_that_is_constant_within_levels_is_not_estimated(table):
    table["size"] = np.sqrt(table.firm + 0.1) * 1e3
    fit = lineal.fit_formula("y ~ size + x", table, weights="w", absorb="firm")
    without = lineal.fit_formula("y ~ x", table, weights="w", absorb="firm")
    assert_close(fit.coef.to_numpy(), [0, without.coef["x"]], 1e-13)
    assert np.isnan(fit.summary().p_values[0])


def test_large_effects_cost_no_digits(table):
    table["y"] = 3 * table.k + 1e13 * table.firm
    assert lineal.fit_formula("y ~ k", table, absorb="firm").coef["k"] == pytest.approx(3, 1e-14)


def test_rows_of_zero_weight_count_for_nothing(table):
    padded = pd.concat([table[:2].assign(w=0.0, x=1e15, firm=[0, 99]), table], ignore_index=True)
    found, expected = (
        lineal.fit_formula("y ~ x", data, weights="w", absorb="firm").summary("HC3")
        for data in (padded, table)
    )
    assert_close([found.coef, found.stderr], [expected.coef, expected.stderr], 1e-12)


def test_a_first_batch_of_no_weight_leaves_the_levels_right(table):
    table.loc[:39, "w"] = 0
    found, expected = (
        lineal.fit_formula("y ~ x", data, weights="w", absorb="firm")
        for data in (table, table[40:])
    )
    assert_close(found.effects.sort_index(), expected.effects.sort_index(), 1e-12)


def test_many_targets(table):
    both = lineal.fit_formula("y + z ~ x", table, absorb="firm")
    second = lineal.fit_formula("z ~ x", table, absorb="firm")
    assert_close(both.predict(table)[:, 1], second.predict(table), 1e-12)
    assert_close(both.summary().stderr[1], second.summary().stderr, 1e-12)


def test_an_unseen_level_gets_the_mean_effect(table):
    fit = lineal.fit_formula("y ~ x", table, absorb="firm")
    new = {"x": [table.x.mean()], "firm": [99]}
    with pytest.raises(ValueError, match="'99' is not one of the fit's levels of firm"):
        fit.predict(new)
    assert fit.predict(new, unseen="baseline")[0] == pytest.approx(table.y.mean())


def test_the_thread_count_changes_no_bit(monkeypatch):
    monkeypatch.undo()  # Short batches would not be worth a thread.
    table = make_table(100_000)
    one, two = (
        lineal.fit_formula("y ~ x + z + g", table, lineal.Ridge(n_jobs=n), "w", "firm").effects
        for n in (1, 2)
    )
    assert_close(one, two, 0)
