"""Trains and compiles the benchmark's models: python -m benchmarks.forests.prepare FOLDER [MODEL...]

Trained models are kept in FOLDER. Each is compiled afresh by the `flatwood` command, which is timed.
A MODEL may be a group: reference, shapes, real or large. The default is all but the last.
"""

import json
import multiprocessing
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.forests import cases


def train(recipe: cases.Recipe, model: Path) -> None:
    fitted, X = recipe()
    with model.open("wb") as file:
        pickle.dump(fitted, file)
    np.save(model.with_suffix(".npy"), X)


def prepare(folder: Path, name: str, group: str, recipe: cases.Recipe) -> None:
    model, module = folder / f"{name}.pkl", "model_" + name.replace("-", "_")
    if not model.with_suffix(".npy").exists():
        # Apart, because a command's peak memory starts from that of the process that runs it.
        training = multiprocessing.get_context("fork").Process(target=train, args=(recipe, model))
        training.start()
        training.join()
        if training.exitcode:
            sys.exit(f"{name} did not train")
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "flatwood", "compile", model, "-o", folder / f"{module}.so"]
    ) as build:
        _, status, usage = os.wait4(build.pid, 0)
    if status:
        sys.exit(f"{name} did not compile")
    facts = {
        "group": group,
        "module": module,
        "build_seconds": time.perf_counter() - start,
        "peak_bytes": usage.ru_maxrss * 1024,
        "pickle_bytes": model.stat().st_size,
        "compiled_bytes": (folder / f"{module}.so").stat().st_size,
    }
    (folder / f"{name}.build.json").write_text(json.dumps(facts))
    print(f"{name}: {facts['build_seconds']:.1f} s and {facts['peak_bytes'] / 1e6:,.0f} MB", flush=True)


def main(folder: Path, wanted: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    groups = {"reference": cases.REFERENCE, "shapes": cases.SHAPES, "large": cases.LARGE}
    if os.environ.get("FLATWOOD_DATA"):
        groups["real"] = cases.REAL
    for group, recipes in groups.items():
        for name, recipe in recipes.items():
            if (not wanted and group != "large") or name in wanted or group in wanted:
                prepare(folder, name, group, recipe)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
