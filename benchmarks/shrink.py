"""Judges `flatwood shrink` on test rows that it never saw: python -m benchmarks.shrink FOLDER CASE

Each case has one big model, kept in FOLDER with its build. A seed draws the validation and test rows, and
is the search's seed. Speeds are measured on one thread, for both models as imported modules.
"""

import argparse
import importlib
import os
import pickle
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

import flatwood
from benchmarks import webrank
from benchmarks.timing import measure
from flatwood.ranking import read_ranking
from flatwood.shrinking.compiled import LazyPredictor
from flatwood.shrinking.datasets import Dataset
from flatwood.shrinking.quality import Quality
from flatwood.shrinking.search import search
from flatwood.shrinking.teacher import Teacher
from flatwood_runtime import load

SIZES = (1, 100, 1000)
Split = tuple[Dataset, Dataset, Dataset]


def california(seed: int) -> Split:
    """60% of the rows train, and the seed halves the rest."""
    frame = pd.read_csv(Path(os.environ["FLATWOOD_DATA"], "tabular/california_housing/housing.csv"))
    frame["ocean_proximity"] = pd.factorize(frame["ocean_proximity"])[0]
    y, X = frame.pop("median_house_value").to_numpy(), frame.to_numpy(np.float64)
    train, rest = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) * 6 // 10])
    valid, test = np.array_split(np.random.default_rng([1, seed]).permutation(rest), 2)
    return tuple(Dataset(X[rows], y[rows]) for rows in (train, valid, test))


def synthetic(seed: int) -> Split:
    """100,000 rows train. The seed draws 2,000 queries to validate on, as many as MSLR-WEB10K has."""
    train = Dataset(*(part[:100_000] for part in webrank.make(860, seed=0)))
    return train, Dataset(*webrank.make(2000, 100 + seed)), Dataset(*webrank.make(2000, 200 + seed))


def mq2008(seed: int) -> Split:
    folder = Path(os.environ["FLATWOOD_DATA"], "ltr/mq2008_fold1")
    return tuple(Dataset(*read_ranking(folder / f"{name}.txt", 46)) for name in ("train", "vali", "test"))


EXTRA_TREES = ExtraTreesRegressor(500, max_features=0.3, min_samples_leaf=10, n_jobs=-1, random_state=0)
CASES = {
    "california": (california, RandomForestRegressor(200, n_jobs=-1, random_state=0)),
    "webrank": (synthetic, EXTRA_TREES),
    "mq2008": (mq2008, EXTRA_TREES),
}


def teacher_of(case: str, folder: Path) -> Teacher:
    (split, model), saved, built = CASES[case], folder / f"{case}.pkl", folder / f"{case}.so"
    if not saved.exists():
        train = split(0)[0]
        saved.write_bytes(pickle.dumps(model.fit(train.X, train.y)))
    teacher = Teacher(saved)
    teacher.predictor = LazyPredictor(
        teacher.imported, load(built) if built.exists() else flatwood.compile(teacher.imported, built)
    )
    return teacher


def speedups(big: str, small: str, X: np.ndarray) -> list[float]:
    importlib.invalidate_caches()
    contenders = {name: importlib.import_module(name).predict for name in (big, small)}
    rows, ratios = np.ascontiguousarray(X[:20_000], np.float32), []
    for size in SIZES:
        found = measure(contenders, [rows[at : at + size] for at in range(0, len(rows) - size + 1, size)])
        ratios.append(found[big] / found[small])
    return ratios


def judge(case: str, teacher: Teacher, seed: int, folder: Path) -> dict[str, Any]:
    """Where nothing is chosen, the closest candidate stands in, and the verdict says so."""
    train, valid, test = CASES[case][0](seed)
    started = time.process_time()
    outcome = search(teacher, train, valid, seed=seed)
    seconds, candidate = time.process_time() - started, outcome.chosen or outcome.closest
    small = flatwood.compile(candidate.model, folder / f"{case}_{seed}.so")
    quality = Quality(test, teacher.task, teacher.predictor.answers(test.X))
    [(name, loss)] = quality.losses({"predict": small.predict(test.X)}).items()
    smaller = teacher.cost.table_bytes / candidate.cost.table_bytes
    print(
        f"seed {seed}: {outcome.verdict} in {seconds:.0f} CPU-seconds; {candidate}; "
        f"tables {smaller:,.0f}x smaller; "
        f"loss {candidate.losses[name]:+.4f} on validation, "
        f"{loss:+.4f} of {quality.baseline[name]:.4f} on test; "
        f"estimated {teacher.cost.cycles / candidate.cost.cycles:,.0f}x",
        flush=True,
    )
    return {"test loss": loss.mean, "tables smaller": smaller}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("case", choices=CASES)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments = parser.parse_args()
    case, folder = arguments.case, arguments.folder
    folder.mkdir(exist_ok=True)
    sys.path.insert(0, str(folder))
    teacher, results = teacher_of(case, folder), {}
    for seed in arguments.seeds:
        results[f"seed {seed}"] = judge(case, teacher, seed, folder)
        ratios = speedups(case, f"{case}_{seed}", CASES[case][0](seed)[2].X)
        results[f"seed {seed}"] |= {f"faster at {size}": r for size, r in zip(SIZES, ratios, strict=True)}
    table = pd.DataFrame(results)
    print(table.assign(mean=table.mean(axis=1)).to_string(float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
