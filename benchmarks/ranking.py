"""Speed, memory and quality of reading, training, measuring and sampling ranking data.

    python -m benchmarks.ranking read|metrics|sample|ranksvm|quality|cluster
    python -m benchmarks.ranking scale KIND [TREES]

FLATWOOD_DATA names the folder with ltr/mslr_sample and ltr/mq2008_fold1. Sets of MSLR-WEB10K's
size are made by repeating the sample's queries, so they tell speed and memory, not quality.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from flatwood.ranking import Judgements, Metric, RankSVM, read_ranking
from flatwood.ranking.kinds import KINDS, new_ranker, save

FULL_ROWS = 1_200_000
LTR = Path(os.environ["FLATWOOD_DATA"], "ltr")


def timed(call: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least time, and the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - started)
    return min(times), result


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def repeated_text(megabytes: int) -> Iterator[Path]:
    text = (LTR / "mslr_sample/test.txt").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "rows.txt").open("wb") as file:
            file.writelines([text] * (megabytes * 10**6 // len(text) + 1))
        yield Path(file.name)


def repeated_rows(n_rows: int) -> tuple[Any, Any, Any]:
    """Each copy has its own noise on the fractional features, or trees would have nothing more to split."""
    X, y, qid = read_ranking(LTR / "mslr_sample/train.txt.gz")
    rng, copies = np.random.default_rng(0), -(-n_rows // len(y))
    fractional, rows = (X % 1 != 0).any(axis=0), np.tile(X, (copies, 1))
    for copy in np.split(rows, copies):
        copy[:, fractional] *= rng.uniform(0.5, 1.5, (len(y), fractional.sum()))
    return rows, np.tile(y, copies), (qid + (qid.max() + 1) * np.arange(copies)[:, None]).ravel()


def read() -> None:
    with repeated_text(1400) as path:
        before = peak_bytes()
        seconds, (X, _, _) = timed(lambda: read_ranking(path))
        growth, speed = (peak_bytes() - before) / X.nbytes, path.stat().st_size / 1e6 / seconds
        print(f"{X.shape}: {seconds:.1f} s, {speed:.0f} MB/s, peak {growth:.2f}x the result")
    del X

    import lightgbm
    import xgboost
    from sklearn.datasets import load_svmlight_file

    with repeated_text(30) as path:
        # LightGBM does not read qid. Its time includes binning, which its loader cannot leave out.
        plain = path.with_name("plain.txt")
        lines = (line.split(b" ", 2) for line in path.read_bytes().splitlines(keepends=True))
        plain.write_bytes(b"".join(label + b" " + rest for label, _, rest in lines))
        readers = {
            "flatwood": lambda: read_ranking(path),
            "scikit-learn": lambda: load_svmlight_file(path, query_id=True),
            "LightGBM": lambda: lightgbm.Dataset(
                plain, params={"verbosity": -1, "num_threads": 1}
            ).construct(),
            "XGBoost": lambda: xgboost.DMatrix(f"{path}?format=libsvm", nthread=1),
        }
        for name, reader in readers.items():
            seconds = timed(reader, 1 if name == "scikit-learn" else 5)[0]
            print(f"{name}: {path.stat().st_size / 1e6 / seconds:.0f} MB/s")


def metrics() -> None:
    rng = np.random.default_rng(0)
    y, qid, scores = rng.poisson(0.7, FULL_ROWS), np.arange(FULL_ROWS) // 120, rng.random(FULL_ROWS)
    for text in "ndcg@5", "map", "mrr", "err":
        for case, values in ("distinct", scores), ("all tied", 0 * scores):
            seconds = timed(lambda: Judgements(y, qid).mean(Metric.parse(text), values), 2)[0]  # noqa: B023
            print(f"{text}, {case} scores: {seconds:.2f} s")


def sample() -> None:
    def compare_on(path: Path) -> None:
        for name, program in ("flatwood", [sys.executable, "-m", "flatwood", "sample"]), ("shuf", ["shuf"]):
            command = [*program, "-n", "1000", str(path)]
            seconds = timed(lambda: subprocess.run(command, capture_output=True, check=True), 2)[0]  # noqa: B023
            print(f"{name}, {path.stat().st_size / 1e6:.0f} MB: {seconds:.2f} s")

    with repeated_text(1400) as path:
        compare_on(path)
        for n_lines in 20_000_000, 1000:
            path.write_bytes(b"12345678\n" * n_lines)
            compare_on(path)


def ranksvm() -> None:
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import LinearSVC

    X, y, qid = read_ranking(LTR / "mslr_sample/train.txt.gz")
    seconds, ranker = timed(lambda: RankSVM().fit(X, y, qid), 3)
    print(f"RankSVM: {seconds:.3f} s, objective {ranker.objective_:.6f}")
    Z = StandardScaler().fit_transform(X)
    better, worse = np.nonzero((qid[:, None] == qid) & (y[:, None] > y))
    signs = np.resize([1, -1], len(better))
    pairs = (Z[better] - Z[worse]) * signs[:, None]
    seconds, svm = timed(lambda: LinearSVC(C=ranker.C, fit_intercept=False).fit(pairs, signs))
    w = svm.coef_[0]
    objective = w @ w / 2 + ranker.C * np.sum(np.maximum(0, 1 - signs * (pairs @ w)) ** 2)
    print(f"LinearSVC on {len(pairs):,} pairs: {seconds:.1f} s, objective {objective:.6f}")


def quality(*kinds: str) -> None:
    train, valid, test = (
        read_ranking(LTR / f"mq2008_fold1/{name}.txt") for name in ("train", "vali", "test")
    )
    for kind in kinds or KINDS:
        values = [new_ranker(kind, seed).fit(*train, valid=valid).score(*test) for seed in range(5)]
        print(
            f"{kind}: test NDCG@5 {np.mean(values):.4f}, from {min(values):.4f} to {max(values):.4f}",
            flush=True,
        )


def cluster() -> None:
    from tests.support.cluster import running_cluster

    rows = repeated_rows(30_000)
    with tempfile.TemporaryDirectory() as folder, running_cluster(folder) as running:
        for n_workers in 1, 2:
            running.grow_to(n_workers)
            # A first small job makes the workers import scikit-learn.
            for trees in 8, 96:
                ranker = new_ranker("extra-trees", n_estimators=trees)
                seconds = timed(lambda: ranker.fit(*rows, scheduler=running.address))[0]  # noqa: B023
            print(f"{n_workers} one-thread workers: {seconds:.2f} s")


def scale(kind: str, trees: str = "") -> None:
    rows = repeated_rows(FULL_ROWS)
    ranker = new_ranker(kind, **({"n_estimators": int(trees)} if trees else {}))
    cpu = time.process_time()
    seconds = timed(lambda: ranker.fit(*rows))[0]
    cpu = time.process_time() - cpu
    with tempfile.TemporaryDirectory() as folder:
        save(ranker, Path(folder, "model.pkl"))
        size = Path(folder, "model.pkl").stat().st_size / 1e6
    print(
        f"{kind}, {rows[0].shape}, {ranker.n_trees_} trees: {seconds:.0f} s ({cpu:.0f} s of CPU), "
        f"model {size:.1f} MB, peak {peak_bytes() / 1e9:.1f} GB"
    )


if __name__ == "__main__":
    benchmarks = {run.__name__: run for run in (read, metrics, sample, ranksvm, quality, cluster, scale)}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    benchmarks[sys.argv[1]](*sys.argv[2:])
