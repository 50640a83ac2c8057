"""Times the prepared models beside their peers: python -m benchmarks.forests.compare FOLDER [MODEL...]

Run it where benchmarks/requirements.txt is installed, with OMP_NUM_THREADS=1. flatwood need not be:
each model is imported from its compiled file. The times go to FOLDER/MODEL.times.json.
"""

import argparse
import contextlib
import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.forests.peers import load_peers
from benchmarks.timing import measure

SIZES = (1, 2, 8, 32, 100, 300, 10_000)
CONTAINERS: dict[str, Callable[[np.ndarray], Any]] = {
    "float32": lambda X: X,
    # Off the float32 values, as real float64 data is.
    "float64": lambda X: X.astype(np.float64) * (1 + 1e-9),
    "fortran": np.asfortranarray,
    "dataframe": lambda X: pd.DataFrame(X.astype(np.float64) * (1 + 1e-9)),
    "csr": sparse.csr_matrix,
}


def built(folder: Path, name: str) -> dict[str, Any]:
    return json.loads((folder / f"{name}.build.json").read_text())


def batches_of(rows: np.ndarray, size: int, container: str) -> list[Any]:
    rows = np.resize(rows, (max(len(rows), size * (2 if size < 100_000 else 1)), rows.shape[1]))
    starts = range(0, len(rows) - size + 1, size)[: 500 if container in ("dataframe", "csr") else None]
    return [CONTAINERS[container](rows[start : start + size]) for start in starts]


def compare(folder: Path, name: str, arguments: argparse.Namespace) -> None:
    compiled = importlib.import_module(built(folder, name)["module"])
    ours = getattr(compiled, "predict_proba", compiled.predict)
    peers, rows = load_peers(folder, name, not arguments.no_compilers), np.load(folder / f"{name}.npy")
    expected = peers["source"](rows[:500]).reshape(500, -1)[:, -1]
    np.testing.assert_allclose(ours(rows[:500]).reshape(500, -1)[:, -1], expected, rtol=1e-6, atol=1e-12)

    record = folder / f"{name}.times.json"
    times = json.loads(record.read_text()) if record.exists() else {}
    for container in arguments.container or ["float32"]:
        contenders = {"flatwood": ours}
        for peer, predict in peers.items():
            with contextlib.suppress(Exception):  # it does not take this container
                predict(CONTAINERS[container](rows[:2]))
                contenders[peer] = predict
        cells = []
        for size in arguments.sizes:
            found = measure(
                contenders, batches_of(rows, size, container), arguments.rounds, arguments.seconds
            )
            times.setdefault(container, {})[str(size)] = per_row = {
                who: us / size for who, us in found.items()
            }
            fastest = min(found.keys() - {"flatwood"}, key=found.get)
            cells.append(
                f"{per_row['flatwood']:7.3f} {found[fastest] / found['flatwood']:5.1f}x {fastest[:6]:6}"
            )
        print(f"{name:23}{container:10}", *cells, flush=True)
    record.write_text(json.dumps(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", help="names, or the groups reference, shapes and real")
    parser.add_argument("--sizes", type=lambda text: [int(size) for size in text.split(",")], default=SIZES)
    parser.add_argument("--container", choices=CONTAINERS, action="append")
    parser.add_argument(
        "--no-compilers", action="store_true", help="leave out the peers that build for minutes"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.05, help="of one contender's turn")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.folder))
    prepared = sorted(path.name.removesuffix(".build.json") for path in arguments.folder.glob("*.build.json"))
    print(f"{'us per row, and the fastest peer':33}", *(f"{size:<21,}" for size in arguments.sizes))
    for name in prepared:
        if not arguments.models or {name, built(arguments.folder, name)["group"]} & set(arguments.models):
            compare(arguments.folder, name, arguments)


if __name__ == "__main__":
    main()
