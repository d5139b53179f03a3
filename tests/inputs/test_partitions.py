"""Dask input gives the in-memory fit, however it is split and whatever befalls a worker."""

import os
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal
from tests.helpers import assert_close, regression

pytestmark = pytest.mark.once

N = 120


def hard_data(n=N):
    rng = np.random.default_rng(0)
    X = np.vander(rng.uniform(3, 9, n), 8, increasing=True)[:, 1:]
    return X, X[:, 2] + rng.standard_normal(n), rng.integers(0, 3, n) / 2


def split(values, cuts):
    return da.from_array(
        values, chunks=(tuple(np.diff([0, *sorted(cuts), N])), *(3,) * (values.ndim - 1))
    )


def as_frame(X, y, weights, partitions):
    table = pd.DataFrame(X).add_prefix("x").assign(y=y, weight=weights, note="unused")
    frame = dd.from_pandas(table, npartitions=partitions)
    return frame[list(table.columns[:-3])], frame["y"], frame["weight"]


cuts = st.lists(st.sampled_from([0, 1, 2, 50, 51, 119, 120]), max_size=6)


@settings(max_examples=25)
@given(cuts, cuts, st.booleans())
def test_any_partitioning_of_arrays(x_cuts, y_cuts, weights_in_memory):
    X, y, weights = hard_data()
    lazy = (
        split(X, x_cuts),
        split(y, y_cuts),
        weights if weights_in_memory else split(weights, x_cuts),
    )
    found = lineal.LinearRegression().fit(*lazy)
    expected = lineal.LinearRegression().fit(X, y, weights)
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-10)
    assert found.moments_.n_rows == np.count_nonzero(weights)


@pytest.mark.parametrize(
    "name", ["Ridge", "Lasso", "ElasticNet", "GradientDescent", "BayesianRegression"]
)
def test_every_moment_model(name):
    X, y = regression(N, 5, targets=2)
    model = getattr(lineal, name)
    assert_close(
        model().fit(split(X, [7, 90]), split(y, [30])).coef_, model().fit(X, y).coef_, 1e-10
    )


@pytest.mark.parametrize("partitions", [1, 7, N])
def test_frames(partitions):
    X, y, weights = hard_data()
    expected = lineal.LinearRegression().fit(X, y, weights)
    frame, target, lazy_weights = as_frame(X, y, weights, partitions)
    for arguments in (
        (frame, target, lazy_weights),
        (frame, target.repartition(npartitions=3), weights),
        (frame.values, target.values, lazy_weights),
    ):
        model = lineal.LinearRegression().fit(*arguments)
        np.testing.assert_allclose(model.coef_, expected.coef_, rtol=1e-10)
    model.fit(frame, target, lazy_weights)
    assert model.feature_names_in_.tolist() == list(frame.columns)
    assert_close(
        model.predict(frame[list(frame.columns)[::-1]]).compute(), expected.predict(X), 1e-10
    )
    assert model.score(frame, target, lazy_weights) == pytest.approx(
        expected.score(X, y, weights), abs=1e-12
    )


def test_predictions_are_lazy_and_shaped():
    X, y = regression(N, targets=2)
    model = lineal.Ridge().fit(X, y)
    predictions = model.predict(split(X, [0, 50]))
    assert predictions.chunks == ((50, 70), (2,))
    assert_close(predictions.compute(), model.predict(X), 1e-14)


def counting_source(table, reads):
    def read(number):
        reads.append(number)
        return table.iloc[30 * number : 30 * (number + 1)]

    return [dask.delayed(read)(number) for number in range(4)]


def test_a_frame_is_read_once():
    X, y = regression(N)
    table, reads = pd.DataFrame(X, columns=list("abc")).assign(y=y), []
    frame = dd.from_delayed(counting_source(table, reads), meta=table[:0])
    lineal.LinearRegression().fit(frame[list("abc")], frame["y"])
    assert sorted(reads) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["LassoCV", "ElasticNetCV", "RidgeCV"])
def test_cross_validation_reads_once(name):
    X, y = regression(N, 6, noise=5)
    reads = []
    parts = counting_source(pd.DataFrame(np.column_stack([X, y])), reads)
    both = da.concatenate([da.from_delayed(part.to_numpy(), (30, 7), float) for part in parts])
    found = getattr(lineal, name)(cv=7).fit(both[:, :6], both[:, 6])
    expected = getattr(lineal, name)(cv=7).fit(X, y)
    assert sorted(reads) == [0, 1, 2, 3]
    assert found.alpha_ == pytest.approx(expected.alpha_, rel=1e-10)
    assert_close(found.coef_, expected.coef_, 1e-10)


def test_errors_name_their_cause():
    X, y = regression(N)
    with pytest.raises(ValueError, match="X has 120 rows but y has 100"):
        lineal.Ridge().fit(split(X, [50]), y[:100])
    for model in (
        lineal.StochasticGradientDescent(),
        lineal.LinearRegression(solver="qr"),
        lineal.RidgeCV(),
    ):
        with pytest.raises(ValueError, match=r"Dask|needs the rows"):
            model.fit(split(X, [50]), y)
    with pytest.raises(ValueError, match="Dask"):
        lineal.lstsq(split(X, [50]), y)
    X[55, 1] = np.nan
    with pytest.raises(ValueError, match=r"starts at row 50: X contains NaN .* row 5, column 1"):
        lineal.Ridge().fit(split(X, [50]), y)
    with pytest.raises(ValueError, match=r"partition 1: X contains NaN .* row 15, column 'x1'"):
        lineal.Ridge().fit(*as_frame(X, y, 1.0, 3))


def load(rows, marker):
    """Ends its worker, once, if it is given a marker."""
    if marker is not None and not Path(marker).exists():
        Path(marker).touch()
        os._exit(1)
    return rows


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_losing_a_worker_mid_fit_changes_nothing(tmp_path):
    X, y, weights = hard_data(2400)
    marker = tmp_path / "worker ended"

    def fit(doomed):
        parts = [
            da.from_delayed(
                dask.delayed(load)(rows, marker if k == doomed else None), rows.shape, float
            )
            for k, rows in enumerate(np.split(X, 40))
        ]
        return lineal.LinearRegression().fit(da.concatenate(parts), y, weights)

    local = fit(None)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster,
        Client(cluster),
    ):
        undisturbed, disturbed = fit(None), fit(20)
    assert marker.exists()
    for model in (undisturbed, disturbed):
        assert model.moments_.state.tobytes() == local.moments_.state.tobytes()
    np.testing.assert_allclose(
        disturbed.coef_, lineal.LinearRegression().fit(X, y, weights).coef_, rtol=1e-10
    )
