"""The models that are timed. Each recipe returns a fitted model, and float32 rows to score."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRanker, LGBMRegressor
from sklearn import ensemble
from xgboost import XGBClassifier, XGBRanker, XGBRegressor

from benchmarks import webrank
from flatwood.ranking import read_ranking

Data = tuple[np.ndarray, np.ndarray, np.ndarray | None, np.ndarray]  # X, y, qid, rows to score
Recipe = Callable[[], tuple[Any, np.ndarray]]


def public(name: str) -> Path:
    return Path(os.environ["FLATWOOD_DATA"], name)


def synthetic(n_queries: int = 500, n_features: int = webrank.N_FEATURES, missing: float = 0) -> Data:
    (X, y, qid), rows = webrank.make(n_queries, seed=0), webrank.make(200, seed=1)[0]
    rng = np.random.default_rng(0)

    def reshaped(X: np.ndarray) -> np.ndarray:
        noise = rng.standard_normal((len(X), max(0, n_features - X.shape[1])), np.float32)
        X = np.hstack([X[:, :n_features], noise])
        return np.where(rng.random(X.shape, np.float32) < missing, np.nan, X)

    return reshaped(X), y, qid, reshaped(rows)


def judged(train: str, *others: str) -> Data:
    X, y, qid = read_ranking(public(train))
    rows = np.vstack([X, *(read_ranking(public(name), n_features=X.shape[1])[0] for name in others)])
    return X.astype(np.float32), y.astype(int), qid, rows.astype(np.float32)


def mslr() -> Data:
    return judged("ltr/mslr_sample/train.txt.gz", "ltr/mslr_sample/vali.txt", "ltr/mslr_sample/test.txt")


def mq2008() -> Data:
    return judged("ltr/mq2008_fold1/train.txt", "ltr/mq2008_fold1/vali.txt", "ltr/mq2008_fold1/test.txt")


def sparse300() -> Data:
    return judged("ltr/lightgbm_rank/rank.train", "ltr/lightgbm_rank/rank.test")


def table(name: str, target: str) -> Callable[[], Data]:
    """Text columns become integer codes, which every peer takes."""

    def read() -> Data:
        frame = pd.read_csv(public(name))
        for column in frame.select_dtypes(exclude="number"):
            frame[column] = pd.factorize(frame[column])[0]
        X = np.ascontiguousarray(frame.drop(columns=target).fillna(0), np.float32)
        return X, frame[target].to_numpy(), None, np.random.default_rng(0).permutation(X)

    return read


def fit(model: Any, data: Callable[[], Data] = synthetic, *, binary: bool = False) -> Recipe:
    def recipe() -> tuple[Any, np.ndarray]:
        X, y, qid, rows = data()
        if isinstance(model, LGBMRanker):
            return model.fit(X, y, group=pd.Series(qid).groupby(qid, sort=False).size().to_numpy()), rows
        if isinstance(model, XGBRanker):
            return model.fit(X, y, qid=pd.factorize(qid)[0]), rows
        return model.fit(X, y > 0 if binary else y), rows

    return recipe


QUIET = {"verbose": -1}
FOREST = {"n_jobs": -1, "random_state": 0}
adult = table("tabular/adult/adult_train.csv", "income")
california = table("tabular/california_housing/housing.csv", "median_house_value")
letter = table("tabular/letter/letter-recognition.data", "Letter")

REFERENCE: dict[str, Recipe] = {
    "lightgbm-1000x64": fit(LGBMRanker(n_estimators=1000, num_leaves=64, learning_rate=0.05, **QUIET)),
    "lightgbm-500x255": fit(LGBMRanker(n_estimators=500, num_leaves=255, learning_rate=0.05, **QUIET)),
    "xgboost-500xd6": fit(XGBRanker(n_estimators=500, max_depth=6, learning_rate=0.05)),
    "catboost-1000xd6": fit(
        CatBoostRegressor(iterations=1000, depth=6, verbose=0, allow_writing_files=False)
    ),
    "sklearn-gbrt-300xd4": fit(
        ensemble.GradientBoostingRegressor(
            n_estimators=300, max_depth=4, max_features=0.1, subsample=0.3, random_state=0
        )
    ),
    "sklearn-forest-100": fit(ensemble.RandomForestClassifier(**FOREST), binary=True),
    "sklearn-extratrees-100": fit(
        ensemble.ExtraTreesRegressor(max_features=0.3, min_samples_split=5, **FOREST)
    ),
}

# Ten times two of the reference models, to time their builds. They take minutes to train, and gigabytes.
LARGE: dict[str, Recipe] = {
    "lightgbm-10000x64": fit(LGBMRanker(n_estimators=10_000, num_leaves=64, learning_rate=0.005, **QUIET)),
    "sklearn-extratrees-1000": fit(
        ensemble.ExtraTreesRegressor(1000, max_features=0.3, min_samples_split=5, **FOREST)
    ),
}

SHAPES: dict[str, Recipe] = {
    "10-trees": fit(LGBMRegressor(n_estimators=10, **QUIET), lambda: synthetic(100)),
    "10000-trees": fit(
        LGBMRegressor(n_estimators=10_000, num_leaves=16, learning_rate=0.01, **QUIET),
        lambda: synthetic(30, 40),
    ),
    "stumps": fit(XGBRegressor(n_estimators=500, max_depth=1), lambda: synthetic(100)),
    "depth-12": fit(
        XGBRegressor(n_estimators=100, max_depth=12, learning_rate=0.05), lambda: synthetic(200, 40)
    ),
    "5-features": fit(XGBRegressor(), lambda: synthetic(100, 5)),
    "2000-features": fit(LGBMRegressor(colsample_bytree=0.1, **QUIET), lambda: synthetic(40, 2000)),
    "20pc-missing": fit(LGBMRegressor(n_estimators=300, **QUIET), lambda: synthetic(100, missing=0.2)),
}

# These need the public data sets. Every setting is the library's default.
REAL: dict[str, Recipe] = {
    "mslr-lightgbm": fit(LGBMRanker(**QUIET), mslr),
    "mslr-extratrees": fit(ensemble.ExtraTreesRegressor(**FOREST), mslr),
    "mq2008-xgboost": fit(XGBRanker(), mq2008),
    "adult-xgboost": fit(XGBClassifier(), adult),
    "adult-gbrt": fit(ensemble.GradientBoostingClassifier(random_state=0), adult),
    "california-forest": fit(ensemble.RandomForestRegressor(**FOREST), california),
    "california-histogram": fit(ensemble.HistGradientBoostingRegressor(random_state=0), california),
    "letter-lightgbm": fit(LGBMClassifier(**QUIET), letter),
    "letter-forest": fit(ensemble.RandomForestClassifier(**FOREST), letter),
    "sparse300-lightgbm": fit(LGBMRanker(**QUIET), sparse300),
}
