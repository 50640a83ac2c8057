"""Times SHAP values beside the libraries' own: python -m benchmarks.explain FOLDER [MODEL...]

FOLDER holds MODEL.pkl and MODEL.npy, as benchmarks.forests.prepare leaves them. Each model is compiled
there with --explain, unless it has been. Run it with OMP_NUM_THREADS=1.
"""

import argparse
import importlib
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import shap
import xgboost

import flatwood
from benchmarks.timing import Contenders, measure

BOOSTED = (
    "lightgbm-1000x64",
    "lightgbm-500x255",
    "xgboost-500xd6",
    "catboost-1000xd6",
    "sklearn-gbrt-300xd4",
)


def peers_of(model: Any) -> Contenders:
    """Each returns a row's values first. The shap package hands the boosters' work to their libraries."""
    explainer = shap.TreeExplainer(model)
    peers = {"shap": lambda X: explainer.shap_values(X, check_additivity=False)}
    if hasattr(model, "booster_"):
        peers["lightgbm"] = lambda X: model.booster_.predict(X, pred_contrib=True, num_threads=1)
    if hasattr(model, "get_booster"):
        booster = model.get_booster()
        peers["xgboost"] = lambda X: booster.predict(xgboost.DMatrix(X, nthread=1), pred_contribs=True)
    return peers


def compare(folder: Path, name: str, arguments: argparse.Namespace) -> None:
    model, rows = pickle.loads((folder / f"{name}.pkl").read_bytes()), np.load(folder / f"{name}.npy")
    module = "explained_" + name.replace("-", "_")
    if not (folder / f"{module}.so").exists():
        flatwood.compile(model, folder / f"{module}.so", explain=True)
        importlib.invalidate_caches()
    compiled = importlib.import_module(module)
    peers = {who: call for who, call in peers_of(model).items() if who not in arguments.without}
    scale, ours = np.abs(compiled.raw_scores(rows)).max(), compiled.shap_values(rows[:5])
    error = max(np.abs(call(rows[:5])[:, : rows.shape[1]] - ours).max() for call in peers.values()) / scale
    for size in arguments.sizes:
        batches = [rows[start : start + size] for start in range(0, len(rows) - size + 1, size)]
        found = measure({"flatwood": compiled.shap_values, **peers}, batches, arguments.rounds, 0.2)
        times = ", ".join(f"{who} {us / size:,.1f}" for who, us in found.items())
        speedup = min(found[who] for who in peers) / found["flatwood"]
        print(
            f"{name:21}{size:6,} rows {speedup:7.1f}x   error {error:.0e}   us per row: {times}", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=BOOSTED)
    parser.add_argument("--sizes", type=int, nargs="+", default=(1, 1000))
    parser.add_argument("--without", action="append", default=[], metavar="PEER", help="leave a peer out")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    sys.path.insert(0, str(arguments.folder))
    for name in arguments.models:
        compare(arguments.folder, name, arguments)


if __name__ == "__main__":
    main()
