import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa


def make_table(n=150, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.standard_normal(n),
            "z": rng.uniform(1, 5, n),
            "k": rng.choice([1, 2, 10], n),
            "g": rng.choice(["a", "b", "c"], n),
            "ok": rng.random(n) < 0.4,
            "firm": rng.integers(0, 12, n),
            "w": rng.uniform(0.5, 2, n),
        }
    )
    signal = 20 + 2 * table.x - table.z + (table.g == "b") + 0.3 * table.firm
    return table.assign(y=signal + rng.standard_normal(n))


def _written(method, name, **options):
    def write(table, folder):
        getattr(table, method)(folder / name, index=False, **options)
        return folder / name

    return write


#: Each way to hand over a table, as a function of it and a scratch folder.
FORMS = {
    "pandas": lambda table, _: table,
    "nullable pandas": lambda table, _: table.convert_dtypes(),
    "object pandas": lambda table, _: table.astype(object),
    "dictionary": lambda table, _: {name: column.to_numpy() for name, column in table.items()},
    "Polars": lambda table, _: pl.from_pandas(table),
    "Arrow": lambda table, _: pa.Table.from_pandas(table, preserve_index=False),
    "CSV": _written("to_csv", "data.csv"),
    "European CSV": _written("to_csv", "data.csv", sep=";", decimal=","),
    "Parquet": _written("to_parquet", "data.parquet"),
}
