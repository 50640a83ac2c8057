"""Times whole pipelines beside scikit-learn and ONNX Runtime: python -m benchmarks.pipelines [NAME...]

Run it with OMP_NUM_THREADS=1, where flatwood, skl2onnx, onnxmltools and onnxruntime are installed.
Every contender starts from the container that the case gives.
"""

import argparse
import importlib
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import flatwood
from benchmarks.pipelines.onnx_peer import onnx_peer
from benchmarks.timing import measure
from flatwood.errors import ModelError

SIZES = (1, 100, 10_000)
MOST_BATCHES = 50


def batches_of(rows: Any, size: int) -> list[Any]:
    """Rows repeat only if there are too few."""
    count = min(max(len(rows) // size, 1), MOST_BATCHES)
    places = np.arange(count * size).reshape(count, size) % len(rows)
    if isinstance(rows, list):
        return [[rows[at] for at in batch] for batch in places]
    return [
        rows.iloc[batch].reset_index(drop=True) if hasattr(rows, "iloc") else rows[batch] for batch in places
    ]


def time_case(name: str, make: Callable[[], tuple[Any, Any]], folder: Path, rounds: int) -> str:
    """The case's line of the table."""
    model, rows = make()
    started = time.perf_counter()
    try:
        flatwood.compile(model, folder / f"model_{name}.so")
    except ModelError as error:
        return f"| {name} | refused: {error!s:.80} |"
    seconds = time.perf_counter() - started
    importlib.invalidate_caches()
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    contenders = {
        "flatwood": getattr(importlib.import_module(f"model_{name}"), method),
        "source": getattr(model, method),
    }
    if peer := onnx_peer(model, rows):
        contenders["onnx"] = peer
    times = [measure(contenders, batches_of(rows, size), rounds, seconds=0.02) for size in SIZES]
    ours = " / ".join(f"{each['flatwood'] / size:.3g}" for each, size in zip(times, SIZES, strict=True))
    source, onnx = (
        " / ".join(f"{each[who] / each['flatwood']:.1f}x" for each in times) if who in contenders else "-"
        for who in ("source", "onnx")
    )
    return f"| {name} | {seconds:.1f} | {ours} | {source} | {onnx} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument(
        "--cases", type=Path, default=Path(__file__).with_name("cases.py"), help="a file with other CASES"
    )
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        sys.path[:0] = folder, str(arguments.cases.parent)
        cases = importlib.import_module(arguments.cases.stem).CASES
        print(
            "| Pipeline | Build, s | Microseconds a row | scikit-learn | ONNX Runtime |\n" + "|---" * 5 + "|"
        )
        for name in arguments.names or cases:
            print(time_case(name, cases[name], Path(folder), arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
