"""Times the prepared models beside their peers: python -m benchmarks.forests.compare FOLDER [MODEL...]

Run it where benchmarks/requirements.txt is installed, with OMP_NUM_THREADS=1. flatwood need not be:
each model comes from its compiled file. The times go to FOLDER/MODEL.times.json.
"""

import argparse
import importlib
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.forests.peers import Predict, load_peers
from benchmarks.forests.ways import WAYS, Way
from benchmarks.timing import measure

GROUPS = ("reference", "shapes", "real")
SIZES = (1, 2, 8, 32, 100, 300, 10_000)
# From here on, only the peer that was fastest at the size before takes part, in one round.
HUGE = 100_000


def built(folder: Path, name: str) -> dict[str, Any]:
    return json.loads((folder / f"{name}.build.json").read_text())


def batches_of(rows: np.ndarray, size: int, way: Way) -> list[Any]:
    rows = np.resize(rows, (max(len(rows), size * (2 if size < HUGE else 1)), rows.shape[1]))
    starts = range(0, len(rows) - size + 1, size)[: way.most_batches]
    return [way.pack(rows[start : start + size]) for start in starts]


def gather_contenders(
    way: Way, compiled: ModuleType, peers: dict[str, Predict], rows: np.ndarray, label: str
) -> dict[str, Predict]:
    """Our call, once it agrees with the source library's, and the peers that take the container."""
    batch, contenders = way.pack(rows), {"flatwood": way.ours(compiled)}
    found, expected = np.ravel(contenders["flatwood"](batch)), np.ravel(way.theirs(peers["source"])(batch))
    found = (
        found[1::2] if found.size == 2 * expected.size else found
    )  # boosters give one of two probabilities
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-12)
    for peer, predict in peers.items():
        try:
            way.theirs(predict)(batch)
            contenders[peer] = way.theirs(predict)
        except Exception as error:
            print(f"{label}: {peer} cannot take it: {error!s:.80}", file=sys.stderr)
    return contenders


def compare(folder: Path, name: str, arguments: argparse.Namespace) -> None:
    compiled = importlib.import_module(built(folder, name)["module"])
    peers, rows = load_peers(folder, name, not arguments.no_compilers), np.load(folder / f"{name}.npy")
    record = folder / f"{name}.times.json"
    times = json.loads(record.read_text()) if record.exists() else {}
    for way_name in arguments.way or ["float32"]:
        way, cells, fastest = WAYS[way_name], [], None
        if not hasattr(compiled, way.needs):
            continue
        contenders = gather_contenders(way, compiled, peers, rows[:500], f"{name}, {way_name}")
        for size in arguments.sizes[: way.most_sizes]:
            is_huge = size >= HUGE and fastest
            playing = {who: contenders[who] for who in ("flatwood", fastest)} if is_huge else contenders
            rounds = 1 if is_huge else arguments.rounds
            per_call = measure(playing, batches_of(rows, size, way), rounds, arguments.seconds)
            times.setdefault(way_name, {})[str(size)] = cell = {
                who: us / size for who, us in per_call.items()
            }
            fastest = min(cell.keys() - {"flatwood"}, key=cell.get)
            cells.append(f"{cell['flatwood']:7.3f} {cell[fastest] / cell['flatwood']:5.1f}x {fastest[:6]:6}")
        print(f"{name:23}{way_name:12}", *cells, flush=True)
    record.write_text(json.dumps(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", help="names, or the groups reference, shapes and real")
    parser.add_argument("--sizes", type=lambda text: [int(size) for size in text.split(",")], default=SIZES)
    parser.add_argument("--way", choices=WAYS, action="append", help="a container or an interface")
    parser.add_argument(
        "--no-compilers", action="store_true", help="leave out the peers that build for minutes"
    )
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.05, help="of one contender's turn")
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.folder))
    prepared = sorted(path.name.removesuffix(".build.json") for path in arguments.folder.glob("*.build.json"))
    print(f"{'us per row, and the fastest peer':35}", *(f"{size:<21,}" for size in arguments.sizes))
    for name in prepared:
        if {name, built(arguments.folder, name)["group"]} & set(arguments.models or GROUPS):
            compare(arguments.folder, name, arguments)


if __name__ == "__main__":
    main()
