"""Times each instruction set of the prepared models: python -m benchmarks.forests.instruction_sets FOLDER"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.timing import measure
from flatwood.checking import load_each_isa

SIZES = (1, 8, 32, 100, 300, 10_000)


def main(folder: Path) -> None:
    print(f"{'us per row':32}", *(f"{size:>8,}" for size in SIZES))
    for path in sorted(folder.glob("model_*.so")):
        name = path.stem.removeprefix("model_").replace("_", "-")
        rows = np.load(folder / f"{name}.npy").astype(np.float32)
        rows = np.resize(rows, (max(len(rows), 2 * max(SIZES)), rows.shape[1]))
        calls = {isa: predictor.predict for isa, predictor in load_each_isa(path).items()}
        times = [
            measure(calls, np.split(rows[: len(rows) // size * size], len(rows) // size), 5, 0.05)
            for size in SIZES
        ]
        for isa in calls:
            cells = (f"{each[isa] / size:8.3f}" for each, size in zip(times, SIZES, strict=True))
            print(f"{name:23}{isa:9}", *cells, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
