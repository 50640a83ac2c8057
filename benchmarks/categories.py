"""Times the look-up of one column of categories, from each container, beside a model of 100 trees.

OMP_NUM_THREADS=1 python -m benchmarks.categories
"""

import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import flatwood
from benchmarks.timing import measure

N_ROWS, N_BATCHES = 10_000, 20
VOCABULARIES = (10, 1000, 50_000)
CONTAINERS = {
    # Each row has a string object of its own, as when it comes from JSON or a database.
    "pandas, object": lambda texts: pd.DataFrame({"town": pd.Series(texts.to_pylist(), dtype=object)}),
    "pandas, str": lambda texts: pd.DataFrame({"town": pd.array(texts, "string[pyarrow]")}),
    "pandas, categorical": lambda texts: pd.DataFrame({"town": texts.dictionary_encode().to_pandas()}),
    "Arrow, string": lambda texts: pa.table({"town": texts}),
    "Arrow, dictionary": lambda texts: pa.table({"town": texts.dictionary_encode()}),
    "Polars, string": lambda texts: pl.DataFrame({"town": texts}),
    "Polars, categorical": lambda texts: pl.DataFrame({"town": texts}).cast(pl.Categorical),
}


def nanoseconds(call, batches) -> float:
    return 1e3 * measure({"": call}, batches, rounds=3, seconds=0.02)[""] / N_ROWS


def main(folder: Path) -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 20))
    forest = flatwood.compile(lightgbm.LGBMRegressor(verbose=-1).fit(X, X.sum(axis=1)), folder / "forest.so")
    times = {name: [] for name in CONTAINERS}
    for size in VOCABULARIES:
        towns = pa.array([f"{'abcdefghijklmnop'[: at % 16]}-{at}" for at in range(size)])
        table = pd.DataFrame({"town": pd.Categorical(towns.to_pylist() * (1 + 1000 // size))})
        fitted = lightgbm.LGBMRegressor(n_estimators=1, verbose=-1).fit(table, rng.random(len(table)))
        model = flatwood.compile(fitted, folder / f"towns_{size}.so")
        batches = [towns.take(rng.integers(size, size=N_ROWS)) for _ in range(N_BATCHES)]
        for name, contain in CONTAINERS.items():
            times[name].append(nanoseconds(model.encode, list(map(contain, batches))))

    print(f"Nanoseconds a row, in batches of {N_ROWS:,}. LightGBM's default 100 trees take", end=" ")
    print(f"{nanoseconds(forest.predict, [X]):.0f}.\n")
    print("| Categories |", " | ".join(f"{size:,}" for size in VOCABULARIES), "|")
    print("|---" * (1 + len(VOCABULARIES)) + "|")
    for name, row in times.items():
        print(f"| {name} |", " | ".join(f"{each:.0f}" for each in row), "|")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
