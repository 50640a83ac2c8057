"""Times whole one-row calls on 46-feature linear models, which are nearly all overhead, and a large batch.

OMP_NUM_THREADS=1 python -m benchmarks.overhead
"""

import importlib
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression, Ridge

import flatwood
from benchmarks.timing import measure


def main(folder: Path) -> None:
    X = np.random.default_rng(0).normal(size=(200, 46))
    loaded = flatwood.compile(Ridge().fit(X, X[:, 0]), folder / "ridge.so")
    flatwood.compile(LogisticRegression().fit(X, np.where(X[:, 0] > 0, "yes", "no")), folder / "logistic.so")
    sys.path.insert(0, str(folder))

    start = time.perf_counter()
    ridge = importlib.import_module("ridge")
    imported = time.perf_counter()
    ridge.predict(X[:1])
    called = time.perf_counter()
    print(f"import {1e3 * (imported - start):.1f} ms, first call {1e3 * (called - imported):.1f} ms")

    logistic, matrices = importlib.import_module("logistic"), list(X[:, None])
    batches = {"matrix": matrices, "vector": list(X), "list": X.tolist()}
    calls = [
        ("ridge.predict", ridge.predict, "matrix"),
        ("ridge.predict_one", ridge.predict_one, "vector"),
        ("ridge.predict_one", ridge.predict_one, "list"),
        ("ridge.rank", ridge.rank, "matrix"),
        ("logistic.predict", logistic.predict, "matrix"),
        ("logistic.predict_proba", logistic.predict_proba, "matrix"),
        ("logistic.predict_proba_one", logistic.predict_proba_one, "list"),
        ("loaded.predict", loaded.predict, "matrix"),
        ("loaded.predict_one", loaded.predict_one, "vector"),
        ("loaded.predict_one", loaded.predict_one, "list"),
    ]
    for name, call, given in calls:
        print(f"{f'{name}({given})':36}{measure({name: call}, batches[given])[name]:6.2f} us")

    for dtype in np.float64, np.float32:
        rows, weights = np.resize(X, (1_000_000, 46)).astype(dtype), X[0].astype(dtype)
        for order in "CF":
            times = measure(
                {"predict": ridge.predict, "X @ w": weights.__rmatmul__}, [np.asarray(rows, order=order)]
            )
            cells = (f" {call} {us / 1e3:.1f} ms" for call, us in times.items())
            print(f"1M {dtype.__name__} rows in {order} order:", *cells)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
