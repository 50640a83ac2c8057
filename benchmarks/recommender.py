"""Recall and speed of the recommender.

python benchmarks/recommender.py recall [RATINGS]    MovieLens's ratings.csv; default: under FLATWOOD_DATA
python benchmarks/recommender.py speed [--items 1000000]
"""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from timing import measure

import flatwood
from flatwood.catalog import SVDRecommender

K, N_FACTORS, N_FOLDS, BATCH = 10, 64, 5, 32


def recall(ratings: Path, folder: Path) -> None:
    """Each fold's users are new to the model, and every fifth of their ratings, in time, is hidden."""
    user, movie, _, time = np.loadtxt(ratings, delimiter=",", skiprows=1).astype(np.int64).T
    order = np.lexsort((movie, time, user))
    user, item = user[order], np.unique(movie, return_inverse=True)[1][order]
    is_hidden = (np.arange(len(user)) - np.searchsorted(user, user)) % 5 == 4

    def matrix(chosen: Any) -> Any:
        shape = user.max() + 1, item.max() + 1
        return csr_array((np.ones(chosen.sum()), (user[chosen], item[chosen])), shape=shape)

    recalls, users = [], np.unique(user)
    for fold in range(N_FOLDS):
        known, new = users[users % N_FOLDS != fold], users[users % N_FOLDS == fold]
        model = SVDRecommender(N_FACTORS).fit(matrix(user % N_FOLDS != fold)[known])
        best, _ = flatwood.compile(model, folder / "model.so", python=False).top_k(matrix(~is_hidden)[new], K)
        hidden = matrix(is_hidden)[new].toarray()
        recalls += list(np.take_along_axis(hidden, best, 1).sum(axis=1) / hidden.sum(axis=1))
    print(f"recall@{K} {np.mean(recalls):.4f} over {len(recalls)} users")


def with_numpy(factors: Any, history: Any) -> Any:
    scores = (history @ factors) @ factors.T
    scores[history.nonzero()] = -np.inf
    return np.argpartition(scores, -K, axis=1)[:, -K:]


def speed(n_items: int, folder: Path) -> None:
    """The factors are random: an SVD's norms fall with popularity, and equal norms are the worst case."""
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((n_items, N_FACTORS), np.float32)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    entries = np.ones(20 * 4 * BATCH, np.float32), rng.integers(n_items, size=20 * 4 * BATCH)
    histories = csr_array((*entries, np.arange(4 * BATCH + 1) * 20), shape=(4 * BATCH, n_items))
    model = SVDRecommender(1).fit(histories)
    for name, norms in {"equal": np.ones(n_items), "skewed": rng.lognormal(0, 0.5, n_items)}.items():
        model.factors_ = directions * norms[:, None].astype(np.float32)
        compiled = flatwood.compile(model, folder / f"{name}.so", python=False)
        calls = {"flatwood": partial(compiled.top_k, k=K), "NumPy": partial(with_numpy, model.factors_)}
        ours, theirs = calls["flatwood"](histories[:BATCH])[0], calls["NumPy"](histories[:BATCH])
        print(f"{name} norms: {np.mean(np.sort(ours) == np.sort(theirs)):.1%} of the items are NumPy's")
        for size in (1, BATCH):
            batches = [histories[start : start + size] for start in range(0, 4 * BATCH, size)]
            ms = {who: us / size / 1000 for who, us in measure(calls, batches).items()}
            print(
                f"  {size:3} at once: {ms['flatwood']:.3f} ms a user, NumPy {ms['NumPy']:.3f} ms, "
                f"{ms['NumPy'] / ms['flatwood']:.1f}x",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("figure", choices=["recall", "speed"])
    default = Path(os.environ.get("FLATWOOD_DATA", "."), "ratings", "ml-latest-small", "ratings.csv")
    parser.add_argument("ratings", type=Path, nargs="?", default=default)
    parser.add_argument("--items", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.figure == "recall":
            recall(options.ratings, Path(folder))
        else:
            speed(options.items, Path(folder))


if __name__ == "__main__":
    main()
