"""Trains and compiles the benchmark's models: python -m benchmarks.forests.prepare FOLDER [MODEL...]

Trained models are kept in FOLDER. Each is compiled afresh by the `flatwood` command, which is timed.
"""

import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.forests import cases


def prepare(folder: Path, name: str, group: str, recipe: cases.Recipe) -> None:
    model, rows = folder / f"{name}.pkl", folder / f"{name}.npy"
    if not (model.exists() and rows.exists()):
        fitted, X = recipe()
        model.write_bytes(pickle.dumps(fitted))
        np.save(rows, X)
    module = "model_" + name.replace("-", "_")
    start = time.perf_counter()
    command = [sys.executable, "-m", "flatwood", "compile", model, "-o", folder / f"{module}.so"]
    subprocess.run(command, check=True)
    facts = {
        "group": group,
        "module": module,
        "build_seconds": time.perf_counter() - start,
        "pickle_bytes": model.stat().st_size,
        "compiled_bytes": (folder / f"{module}.so").stat().st_size,
    }
    (folder / f"{name}.build.json").write_text(json.dumps(facts))


def main(folder: Path, wanted: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    groups = {"reference": cases.REFERENCE, "shapes": cases.SHAPES}
    if os.environ.get("FLATWOOD_DATA"):
        groups["real"] = cases.REAL
    for group, recipes in groups.items():
        for name, recipe in recipes.items():
            if not wanted or name in wanted or group in wanted:
                prepare(folder, name, group, recipe)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
