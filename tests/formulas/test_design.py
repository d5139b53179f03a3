import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest

import lineal
from tests.formulas.samples import FORMS
from tests.helpers import assert_close

pytestmark = pytest.mark.once

FORMULAS = [
    "y ~ x + z",
    "y ~ 0 + g + x",
    "log(y) ~ np.sqrt(z) + I(x**2) + {x * z - 1}",
    "y ~ x * g + C(k)",
    "y ~ g:C(k) + x:z",
    "y ~ g / x",
    "y ~ (x + z + g)**2",
    "y ~ . - firm - w",
    "y ~ C(g, contr.treatment('b')) + C(k, Treatment(10))",
    "y ~ C(g, contr.sum) * x + C(k, contr.helmert)",
    "y ~ C(g, contr.poly) + C(k, Diff) + C(firm, contr.SAS)",
    "y ~ C(g, levels=['c', 'a', 'b']) + C(k, {'rise': [-1, 0, 1]})",
    "y ~ center(x) + scale(z) + standardize(w) + scale(k, center=False)",
    "y ~ poly(x, 3) + poly(z, 2, raw=True)",
    "y ~ bs(x, df=5) + cr(z, df=3, constraints='center'):g",
    "y ~ I(x - x.mean()) + I(z / z.std()) + I(w / np.std(w) > np.median(w) + w.min())",
    "y ~ scale(log(z) * center(x)) + I((x > 0) & (g == 'a')) + np.where(ok, x, 0)",
    "y + w ~ x + ok + ok:g",
]


@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.usefixtures("short_batches")
def test_the_columns_are_formulaics_for_the_whole_table(formula, table):
    table = table.sort_values(["g", "x"], ignore_index=True)  # No batch is like the whole.
    expected = formulaic.model_matrix(formula, table)
    X, y, _ = lineal.fit_formula(formula, table).matrices()
    rhs = expected.rhs.drop(columns="Intercept", errors="ignore")
    assert list(X) == list(rhs)
    assert_close(X.to_numpy(), rhs.to_numpy(float), 1e-12)
    assert_close(y.to_numpy(), expected.lhs.to_numpy().squeeze(), 1e-15)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_few_rows_are_predicted_as_they_are_among_all(formula, table):
    fit = lineal.fit_formula(formula, table)
    expected = formulaic.model_matrix(formula, table)
    X, y = expected.rhs.to_numpy(float), expected.lhs.to_numpy().squeeze()
    fitted = X @ np.linalg.lstsq(X, y)[0]
    assert_close(fit.predict(table.drop(columns="y").iloc[[7, 3], ::-1]), fitted[[7, 3]], 1e-10)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_one_fit(form, table, tmp_path):
    formula = "y ~ x * g + C(k) + ok + C(ok):z"
    expected = lineal.fit_formula(formula, table, weights="w")
    data = FORMS[form](table, tmp_path)
    fit = lineal.fit_formula(formula, data, weights="w")
    pd.testing.assert_series_equal(fit.coef, expected.coef, rtol=1e-11)
    assert_close(expected.predict(data), fit.predict(table), 1e-12)


def test_a_basis_is_the_same_in_parts(table, monkeypatch):
    formula = "y ~ poly(x, 3) + bs(z, df=5) + cr(w, df=3, constraints='center') + cc(firm, df=3)"
    whole = lineal.fit_formula(formula, table).matrices()[0]
    monkeypatch.setattr("lineal.formulas.transforms._BASIS_ROWS", 7)
    pd.testing.assert_frame_equal(lineal.fit_formula(formula, table).matrices()[0], whole)


def test_integers_do_not_overflow():
    x = np.array([50_000, 60_000, 70_000, 90_000], dtype=np.int32)
    table = {"x": x, "z": x[::-1], "y": 3.0 * x * x}
    for term in ("I(x**2)", "I(x * x)", "np.square(x)", "x:I(x + 0)", "poly(x, 2, raw=True)"):
        assert lineal.fit_formula(f"y ~ 0 + {term}", table).coef.iloc[-1] == pytest.approx(3)
    X = lineal.fit_formula("y ~ x:z", table).matrices()[0]
    assert X["x:z"][0] == 4.5e9


def test_plain_columns_are_not_copied(table):
    class Spy(lineal.LinearRegression):
        def fit(self, X, y):
            self.blocks = [chunks[0] for chunks in X.groups]
            return super().fit(X, y)

    x, dummies = lineal.fit_formula("y ~ x + g", table, Spy()).estimator.blocks
    assert np.shares_memory(x, table["x"].to_numpy())
    assert dummies.itemsize == 1


def test_a_declared_order_sets_the_baseline(table):
    order = ["c", "unused", "a", "b"]
    for data in (
        table.assign(g=pd.Categorical(table.g, order)),
        pl.from_pandas(table).with_columns(pl.col("g").cast(pl.Enum(order))),
    ):
        assert list(lineal.fit_formula("y ~ g", data).coef.index[1:]) == ["g[T.a]", "g[T.b]"]


def test_penalised_fits_code_every_level(table):
    fit = lineal.fit_formula("y ~ x + g", table, lineal.Ridge(5.0))
    assert list(fit.coef.index) == ["Intercept", "x", "g[a]", "g[b]", "g[c]"]
    renamed = table.assign(g=table.g.replace("a", "z"))
    again = lineal.fit_formula("y ~ x + g", renamed, lineal.Ridge(5.0))
    assert_close(again.predict(renamed), fit.predict(table), 1e-12)


@pytest.mark.parametrize(
    "name",
    [
        "Intercept",
        "1",
        "0",
        "a b",
        "log(x)",
        "a`b",
        "it's",
        "__import__('os')",
        "g",
        "é",
        "yield",
        "_lineal_7a_",
    ],
)
def test_a_name_is_only_a_name(name, table):
    expected = lineal.fit_formula("y ~ x", table).coef.to_numpy()
    renamed = table[["y", "x"]].rename(columns={"x": name})
    quoted = [f"`{name}`", f"log(exp(`{name}`))", f"Q({name!r})"]
    for term in ["."] if "`" in name else [".", *quoted[: 2 if "_" in name else 3]]:
        coef = lineal.fit_formula(f"y ~ {term}", renamed).coef
        assert coef.index.is_unique
        assert_close(coef.to_numpy(), expected, 1e-13)


def test_one_quoted_name_may_start_another(table):
    renamed = table.rename(columns={"z": "a b", "w": "a b c"})
    X = lineal.fit_formula("y ~ I(`a b c` / `a b`)", renamed).matrices()[0]
    assert_close(X["I(`a b c` / `a b`)"], table.w / table.z, 0)


def test_a_files_header_may_be_in_another_letter_case(table, tmp_path):
    table = table[["y", "x", "z", "g", "w"]]
    expected = lineal.fit_formula("y ~ x + z", table, weights="w")
    path = FORMS["CSV"](table.rename(columns=str.upper), tmp_path)
    for formula, weights in [("y ~ x + z", table.w.to_numpy()), ("y ~ . - g", "w")]:
        fit = lineal.fit_formula(formula, path, weights=weights)
        assert_close(fit.coef.to_numpy(), expected.coef.to_numpy(), 1e-13)
    assert_close(expected.predict(path), expected.predict(table), 0)
    with pytest.raises(ValueError, match="no column 'x'"):
        lineal.fit_formula("Y ~ X + x", path)


def test_names_with_dots(table):
    fit = lineal.fit_formula("y ~ log(Petal.Width)", table.rename(columns={"z": "Petal.Width"}))
    assert_close(fit.matrices()[0].iloc[:, 0], np.log(table.z.to_numpy()), 1e-15)


def test_the_dot_leaves_out_columns_with_another_role(table):
    fit = lineal.fit_formula("log(y) ~ .", table[["y", "x", "w", "g"]], weights="w", absorb="g")
    assert list(fit.coef.index) == ["x"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x^2", r"write I\(x\*\*2\)"),
        ("y ~ z + (x)**2", r"write I\(x\*\*2\)"),
        ("y ~ x*x", r"write I\(x\*\*2\)"),
        ("y ~ I(x^2)", r"\*\*, not \^"),
        ("y ~ (x + z)**99", "from 1 to 8"),
        ("y - z ~ x", r"inside I\(\)"),
        ("y ~ 2:x", r"I\(2 \* x\)"),
        ("y ~ x | firm", "absorb"),
        ("y ~ 0", "no term and no intercept"),
        ("x + z", "needs a target"),
        ("", "needs a target"),
        ("y ~ x +", "cannot read the formula"),
        ("y ~ x z", "backticks"),
        ("y ~ log(x", "cannot read the formula"),
        ("y ~ frim", "no column 'frim'; did you mean 'firm'"),
        ("y ~ . - Firm", "did you mean 'firm'"),
        ("y ~ log(qqq)", "no column 'qqq'; it has 'x', 'z'"),
        ("y ~ log(g)", "needs numbers, but meets text such as"),
        ("y ~ I(k == '2')", "compares numbers with text"),
        ("g ~ x", "needs numbers"),
        ("y ~ I(x.mean())", "same for all rows"),
        ("y ~ I(2)", "uses no column"),
        ("y ~ log(z, x)", "takes 1 plain argument"),
        ("y ~ x + I(z.cumsum())", "cumsum cannot be called"),
        ("y ~ lag(x)", "lag cannot be called"),
        ("y ~ I(open('f'))", "open cannot be called"),
        ("y ~ I(x[0])", "only arithmetic"),
        ("y ~ I([v for v in x])", "only arithmetic"),
        ("y ~ poly(x, 1000000000)", "from 1 to 1000 columns"),
        ("y ~ bs(x, df=z)", "written out as a value"),
        ("y ~ bs(x, dof=3)", "unexpected keyword argument 'dof'"),
        ("y ~ C(g, Treatment('q'))", "baseline 'q' is not a level"),
        ("y ~ C(g, levels=['a', 'b'])", r"row \d+: 'c' is not one of"),
        ("y ~ C(x):C(z)", "use absorb"),
    ],
)
def test_mistakes_are_named(formula, message, table):
    with pytest.raises(ValueError, match=message):
        lineal.fit_formula(formula, table)


def test_numbers_with_a_typo_and_dates_become_dummies_only_on_request(table):
    table["k"] = table.k.astype(str).mask(table.index == 5, "n.d.")
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table.firm % 2, "D")
    with pytest.raises(ValueError, match=r"text such as 'n\.d\.'.*C\(k\)"):
        lineal.fit_formula("y ~ k", table)
    with pytest.raises(ValueError, match=r"Timestamp.*C\(day\)"):
        lineal.fit_formula("y ~ day", table)
    names = lineal.fit_formula("y ~ C(k) + C(day)", table).coef.index
    assert list(names[-2:]) == ["C(k)[T.n.d.]", "C(day)[T.2024-01-02]"]


@pytest.mark.parametrize("variant", ["B", "b.", "\uff42"])
def test_levels_of_a_file_that_look_alike_are_kept_apart_only_on_request(variant, table, tmp_path):
    table.loc[99, "g"] = variant
    path = FORMS["CSV"](table, tmp_path)
    with pytest.raises(ValueError, match=r"look like one level.*C\(g\)"):
        lineal.fit_formula("y ~ g", path)
    assert len(lineal.fit_formula("y ~ C(g)", path).coef) == 4
