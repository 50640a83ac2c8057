"""Times the other ways to call a prepared model: python -m benchmarks.forests.serving FOLDER MODEL..."""

import ctypes
import importlib
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import measure
from flatwood_runtime import load

TIME_IMPORT = "import numpy, time; t = time.perf_counter(); import {}; print(1e3 * (time.perf_counter() - t))"


def through_c(path: Path, width: int):
    """`flatwood_score` on float32 rows. The call through ctypes is part of the time."""
    score, rows = ctypes.CDLL(str(path)).flatwood_score, (ctypes.c_int64 * 10)()
    result = (ctypes.c_double * (10_000 * width))()

    def call(X: np.ndarray) -> None:
        rows[:6] = X.ctypes.data, 0, *X.shape, X.shape[1], 1
        assert not score(0, rows, result, 1, None, None)

    return call


def report(folder: Path, name: str) -> None:
    module = json.loads((folder / f"{name}.build.json").read_text())["module"]
    path, rows = folder / f"{module}.so", np.load(folder / f"{name}.npy")
    timer = [sys.executable, "-c", TIME_IMPORT.format(module)]
    import_ms = min(float(subprocess.check_output(timer, cwd=folder)) for _ in range(3))
    print(f"\n{name}: import in {import_ms:.1f} ms; microseconds per row")

    model = importlib.import_module(module)
    calls = {
        "predict": model.predict,
        "n_jobs=2": partial(model.predict, n_jobs=2),
        "rank": model.rank,
        "load()": load(path).predict,
        "C": through_c(path, model.raw_scores(rows[:1]).size),
    }
    for size in 1, 100, 10_000, 1_000_000:
        X = np.resize(rows, (max(size, len(rows)), rows.shape[1]))
        batches = [X[start : start + size] for start in range(0, len(X) - size + 1, size)]
        timed = dict(list(calls.items())[:2]) if size > 10_000 else calls
        if size == 1:
            timed = timed | {"predict_one": lambda row: model.predict_one(row[0])}
        times = measure(timed, batches, rounds=1 if size > 10_000 else 5)
        print(f"{size:>10,}", *(f" {call} {us / size:.3f}" for call, us in times.items()), flush=True)


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    for model_name in sys.argv[2:]:
        report(Path(sys.argv[1]).absolute(), model_name)
