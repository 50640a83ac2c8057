"""Times whole `flatwood predict` jobs against three-line scripts, and against only reading the file.

python -m benchmarks.jobs prepare build/jobs [--scale 0.1]
python -m benchmarks.jobs run build/jobs [--only csv]

A job is a new process that reads a file, scores it with a LightGBM model, and writes the scores in the same
format. Every contender may use all the cores. At scale 1, a Parquet file has 10 million rows and a CSV file
has 1 GB. The scripts hold the whole file in memory, and flatwood does not.
"""

import argparse
import os
import pickle
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

PARQUET_ROWS, CSV_BYTES, CHUNK_ROWS, N_COLUMNS = 10_000_000, 1e9, 250_000, 20
# In the table "strings", these columns are texts with this many distinct values.
CATEGORIES = {"x16": 5, "x17": 50, "x18": 250, "x19": 2000}
MODELS = {"cheap": {"n_estimators": 10, "num_leaves": 15}, "costly": {"n_estimators": 100, "num_leaves": 31}}
N_RUNS = 2
TABLES, FORMATS = ("numbers", "strings"), ("parquet", "csv")

READ = {
    "Polars": "import polars as pl; rows = pl.read_{format}({data!r})",
    "PyArrow": "import pyarrow as pa, pyarrow.{format} as io; rows = io.read_{kind}({data!r})",
}
SCORE = "import pickle; scores = pickle.load(open({model!r}, 'rb')).predict({rows})"
# LightGBM takes named categories only from pandas.
ROWS = {
    ("Polars", "numbers"): "rows.to_numpy(order='c')",
    ("Polars", "strings"): "rows.cast({pl.String: pl.Categorical}).to_pandas()",
    ("PyArrow", "numbers"): "rows",
    ("PyArrow", "strings"): "rows.to_pandas(strings_to_categorical=True)",
}
WRITE = {
    "Polars": "pl.DataFrame(dict(prediction=scores)).write_{format}({output!r})",
    "PyArrow": "io.write_{kind}(pa.table(dict(prediction=scores)), {output!r})",
}


def make_rows(table: str, n_rows: int, seed: int):
    """A PyArrow table of measurements with four decimals, a few of them missing, counts and maybe texts."""
    import numpy as np
    import pyarrow as pa

    rng, columns = np.random.default_rng(seed), {}
    for name in (f"x{at}" for at in range(N_COLUMNS)):
        if table == "strings" and name in CATEGORIES:
            labels = pa.array([f"{name}-{'ab' * (at % 5)}{at}" for at in range(CATEGORIES[name])])
            columns[name] = labels.take(rng.integers(len(labels), size=n_rows))
        elif len(columns) % 4 == 3:
            columns[name] = rng.integers(1000, size=n_rows)
        else:
            is_missing = rng.random(n_rows) < 0.02 if name in ("x1", "x2") else None
            columns[name] = pa.array(rng.normal(size=n_rows).round(4), mask=is_missing)
    return pa.table(columns)


def prepare(folder: Path, scale: float) -> None:
    import lightgbm
    import numpy as np
    import pyarrow.csv
    import pyarrow.parquet

    import flatwood

    folder.mkdir(parents=True, exist_ok=True)
    for table in TABLES:
        rows = make_rows(table, 20_000, seed=0)
        X = rows.to_pandas(strings_to_categorical=True)
        y = np.sin(X.rank(numeric_only=True).fillna(0) / 3000).sum(axis=1)
        y += sum(X[name].cat.codes % 3 for name in X.select_dtypes("category"))
        for name, size in MODELS.items():
            booster = lightgbm.LGBMRegressor(**size, verbose=-1).fit(X, y).booster_
            (folder / f"{name}_{table}.pkl").write_bytes(pickle.dumps(booster))
            flatwood.compile(booster, folder / f"{name}_{table}.so")
        with pyarrow.parquet.ParquetWriter(folder / f"{table}.parquet", rows.schema) as writer:
            for start in range(0, n_rows := int(scale * PARQUET_ROWS), 4 * CHUNK_ROWS):
                writer.write_table(make_rows(table, min(4 * CHUNK_ROWS, n_rows - start), seed=1 + start))
        # As pandas and Polars write it: only a cell that needs quotes has them.
        with (folder / f"{table}.csv").open("wb") as file:
            file.write(",".join(rows.column_names).encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            while file.tell() < scale * CSV_BYTES:
                pyarrow.csv.write_csv(make_rows(table, CHUNK_ROWS // 10, seed=file.tell()), file, options)


def timed(*arguments: str) -> tuple[float, float]:
    """A Python process's seconds and its peak memory in MB, in its best run: the first may read the disk."""
    return min(timed_once(*arguments) for _ in range(N_RUNS))


def timed_once(*arguments: str) -> tuple[float, float]:
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments], env=environment, stderr=subprocess.PIPE)
    complaints = process.stderr.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(complaints)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def run(folder: Path, only: list[str]) -> None:
    print("| File | Model | Reading alone | Best script | flatwood | Speed-up | Memory: script / flatwood |")
    print("|---|---|---|---|---|---|---|")
    for format, table in product(FORMATS, TABLES):
        if not (models := [model for model in MODELS if {format, table, model}.issuperset(only)]):
            continue
        data, output = str(folder / f"{table}.{format}"), str(folder / f"scores.{format}")
        words = {"format": format, "kind": format.replace("parquet", "table"), "data": data, "output": output}
        reading = min(timed("-c", line.format(**words))[0] for line in READ.values())
        libraries = list(READ)
        for model in models:
            stem, scripts = folder / f"{model}_{table}", {}
            for name in libraries:
                script = "\n".join([READ[name], SCORE, WRITE[name]])
                scripts[name] = timed(
                    "-c", script.format(**words, model=f"{stem}.pkl", rows=ROWS[name, table])
                )
            # The two differ in reading and writing, so a costlier model needs only the winner.
            libraries = [best := min(scripts, key=scripts.get)]
            ours = timed("-m", "flatwood", "predict", f"{stem}.so", data, "-o", output, "--jobs", "-1")
            print(
                f"| {table}.{format} | {model} | {reading:.2f} s | {scripts[best][0]:.2f} s ({best}) "
                f"| {ours[0]:.2f} s | {scripts[best][0] / ours[0]:.1f}x "
                f"| {scripts[best][1]:,.0f} / {ours[1]:,.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("step", choices=["prepare", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="of the files that `prepare` writes")
    parser.add_argument("--only", nargs="*", default=[], choices=[*FORMATS, *TABLES, *MODELS])
    options = parser.parse_args()
    if options.step == "prepare":
        prepare(options.folder, options.scale)
    else:
        run(options.folder, options.only)
