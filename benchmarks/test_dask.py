"""A fit on arrays that two worker processes hold."""

import os
from unittest import mock

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, wait

import lineal
from benchmarks.data import regression, relative_error
from benchmarks.harness import Job, race


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with (
        mock.patch.dict(os.environ),  # The cluster sets limits that would slow later peers.
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
    ):
        yield


def piece(seed):
    X, noise = np.split(np.random.default_rng(seed).standard_normal((250_000, 51)), [50], axis=1)
    signal = X @ regression(1, 50)[0][0]
    return X.copy(), signal + signal.std() / 3 * noise[:, 0]


def held_by_workers():
    pieces = [dask.delayed(piece, nout=2)(seed) for seed in range(8)]
    X = da.concatenate([da.from_delayed(rows, (250_000, 50), float) for rows, _ in pieces])
    y = da.concatenate([da.from_delayed(target, (250_000,), float) for _, target in pieces])
    X, y = dask.persist(X, y)
    wait([X, y])
    rows, targets = (np.concatenate(parts) for parts in zip(*map(piece, range(8)), strict=True))
    return X, y, np.linalg.lstsq(rows, targets)[0]


def dask_ml(data):
    model = pytest.importorskip("dask_ml.linear_model").LinearRegression(fit_intercept=False)
    return model.fit(data[0], data[1]).coef_


CONTENDERS = {
    "lineal": lambda data: lineal.LinearRegression(fit_intercept=False).fit(*data[:2]).coef_,
    "`X.T @ X` in Dask": lambda data: np.linalg.solve(
        *dask.compute(data[0].T @ data[0], data[0].T @ data[1])
    ),
    "dask-ml": dask_ml,
}


def job(name, peer, target):
    contenders = {key: CONTENDERS[key] for key in ("lineal", peer)}
    return Job(
        name,
        held_by_workers,
        contenders,
        lambda data, coef: relative_error(coef, data[2]),
        1e-13,
        target,
    )


test_dask = race(
    [
        job("Dask, 2,000,000 × 50 on 2 workers", "`X.T @ X` in Dask", 2),
        job("Dask, 2,000,000 × 50, beside dask-ml", "dask-ml", 10),
    ]
)
