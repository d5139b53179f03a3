import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lineal
from lineal.cli import main
from tests.formulas.samples import make_table
from tests.helpers import assert_close

pytestmark = pytest.mark.once

TABLE = make_table()


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs the command beside data.csv, and returns its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("data.csv", index=False)

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        return stopped.value.code, *capsys.readouterr()

    return run


def test_fit_prints_the_report(run):
    report = lineal.fit_formula("y ~ x + g", TABLE).summary()
    assert run("fit", "data.csv", "y ~ x + g") == (0, f"{report}\n", "")


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--cov-type", "hc3"], {"cov_type": "HC3"}),
        (["--clusters", "firm"], {"cov_type": "cluster", "clusters": "firm"}),
        (
            ["--clusters", "firm", "--clusters", "k"],
            {"cov_type": "cluster", "clusters": ["firm", "k"]},
        ),
        (["--lags", "2"], {"cov_type": "HAC", "lags": 2}),
    ],
)
def test_robust_errors_as_json(run, arguments, options):
    found = json.loads(run("fit", "data.csv", "y ~ x", "--weights", "w", "--json", *arguments)[1])
    expected = lineal.fit_formula("y ~ x", TABLE, weights="w").summary(**options)
    assert_close(found["stderr"], expected.stderr, 1e-12)
    assert found["rows_used"] == len(TABLE)


@pytest.mark.parametrize(
    ("arguments", "estimator"),
    [
        (["ridge", "--alpha", "3"], lineal.Ridge(3.0)),
        (["ridge"], lineal.RidgeCV(np.logspace(-6, 12, 91), cv=5)),
        (["lasso"], lineal.LassoCV()),
        (["lasso", "--alpha", "0.1", "--scaling", "zscore"], lineal.Lasso(0.1, scaling="zscore")),
        (["elastic-net", "--l1-ratio", "0.8"], lineal.ElasticNetCV(l1_ratio=0.8)),
        (["bayes"], lineal.BayesianRegression()),
    ],
    ids=repr,
)
def test_each_model_is_saved_and_predicts(run, arguments, estimator):
    status, out, _ = run(
        "fit", "data.csv", "y ~ x + g", "--json", "--save", "m", "--model", *arguments
    )
    expected = lineal.fit_formula("y ~ x + g", TABLE, estimator)
    assert status == 0
    assert_close(json.loads(out)["coef"], expected.coef, 1e-10)
    if hasattr(expected.estimator, "alpha_"):
        assert json.loads(out)["alpha"] == pytest.approx(expected.estimator.alpha_)
        assert "chosen by" in run("fit", "data.csv", "y ~ x + g", "--model", *arguments)[1]
    predicted = pd.read_csv(io.StringIO(run("predict", "m", "data.csv")[1]))
    assert_close(predicted["predicted y"], expected.predict(TABLE), 1e-10)


def test_predict_keeps_a_line_for_an_incomplete_row(run, tmp_path):
    run("fit", "data.csv", "y + z ~ x + g", "--save", "m")
    (tmp_path / "new.csv").write_text("g;x\na;NA\nnew;0,5\na;0,5\n")
    status, out, err = run("predict", "m", "new.csv")
    assert (status, out) == (1, "")
    assert "new.csv, line 3: 'new' is not one of" in err
    assert "--unseen 'baseline'" in err
    header, first, second, third = run("predict", "m", "new.csv", "--unseen", "baseline")[
        1
    ].splitlines()
    assert (header, first, second) == ("predicted y,predicted z", "nan,nan", third)


def test_by_prints_every_group(run):
    TABLE.assign(part=np.arange(len(TABLE)) % 30).to_csv("data.csv", index=False)
    assert run("fit", "data.csv", "y ~ x", "--by", "part")[1].count(" ok\n") == 30
    found = json.loads(run("fit", "data.csv", "y ~ x", "--by", "g", "--json")[1])["groups"]
    assert found["group"] == ["a", "b", "c"]
    assert_close(found["x"], lineal.fit_formula("y ~ x", TABLE, by="g").coef[:, 0], 1e-12)


def test_plot(run, tmp_path):
    assert run("fit", "data.csv", "y ~ x", "--absorb", "firm", "--plot", "p.png")[0] == 0
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["fit", "absent.csv", "y ~ x"], 1, "absent.csv: No such file"),
        (["fit", "data.csv", "y ~ frim"], 1, "did you mean 'firm'"),
        (["fit", "data.csv", "y ~ log(x)"], 1, "pass --drop-missing"),
        (["fit", "data.csv", "y ~ x", "--save", "data.csv"], 1, "the file of data"),
        (["fit", "data.csv", "y ~ x", "--save", "no/m"], 1, "folder does not exist"),
        (["fit", "data.csv", "y ~ x", "--model", "lasso", "--alpha", "-1"], 1, "alpha must be"),
        (["fit", "data.csv", "y ~ x", "--encoding", "q"], 1, "encoding 'q' is unknown"),
        (["fit", "data.csv", "y ~ x", "--alpha", "1"], 2, "--alpha needs"),
        (["fit", "data.csv", "y ~ x", "--cov-type", "cluster"], 2, "--clusters"),
        (["fit", "data.csv", "y ~ x", "--by", "g", "--cov-type", "HC3"], 2, "--by cannot"),
        (["fit", "data.csv", "y ~ x", "--plot", "p.doc"], 2, ".png"),
        (["fit", "data.csv"], 2, "FORMULA"),
        (["predict", "data.csv", "data.csv"], 1, "no lineal model"),
    ],
)
def test_a_mistake_gets_a_message_and_no_output(run, arguments, status, message):
    found, out, err = run(*arguments)
    assert (found, out) == (status, "")
    assert message in err


def test_a_report_prints_in_any_encoding(run, monkeypatch):
    monkeypatch.setattr("sys.stdout", output := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert run("fit", "data.csv", "y ~ x")[0] == 0
    output.seek(0)
    assert r"Adjusted R\xb2" in output.read()


def test_the_module_runs_and_shows_no_traceback(tmp_path):
    (tmp_path / "data.csv").write_text("y,x\n1,2\n2,n.d.\n3,5\n")
    command = [sys.executable, "-m", "lineal", "fit", "data.csv", "y ~ x"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("lineal: error: data.csv, line 3, column 'x': 'n.d.' is not")
    assert result.stderr.count("\n") == 1
