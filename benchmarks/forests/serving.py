"""Times a prepared model's import and threads: python -m benchmarks.forests.serving FOLDER MODEL..."""

import importlib
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import measure

TIME_IMPORT = "import numpy, time; t = time.perf_counter(); import {}; print(1e3 * (time.perf_counter() - t))"


def report(folder: Path, name: str) -> None:
    module = json.loads((folder / f"{name}.build.json").read_text())["module"]
    rows = np.load(folder / f"{name}.npy")
    timer = [sys.executable, "-c", TIME_IMPORT.format(module)]
    import_ms = min(float(subprocess.check_output(timer, cwd=folder)) for _ in range(3))
    print(f"{name}: import in {import_ms:.1f} ms; how much faster two threads are than one, by rows a call")

    model = importlib.import_module(module)
    calls = {"one": partial(model.predict, n_jobs=1), "two": partial(model.predict, n_jobs=2)}
    for size in 1, 100, 1000, 10_000, 1_000_000:
        X = np.resize(rows, (max(size, len(rows)), rows.shape[1]))
        times = measure(calls, [X[start : start + size] for start in range(0, len(X) - size + 1, size)])
        print(f"{size:>12,} {times['one'] / times['two']:.2f}x", end="", flush=True)
    print()


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    for model_name in sys.argv[2:]:
        report(Path(sys.argv[1]).absolute(), model_name)
