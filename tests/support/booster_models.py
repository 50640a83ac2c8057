"""Small fitted LightGBM, XGBoost and CatBoost models. MODELS[name]() gives (model, X); do not change them."""

from functools import cache, partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

ROWS = 400
MODELS = {}


def release_of(library):
    return tuple(map(int, library.__version__.split(".")[:2]))


needs_xgboost_categories = pytest.mark.skipif(
    release_of(xgboost) < (3, 1), reason="XGBoost saves the values of categories from 3.1 on"
)


def numbers(nan=True):
    """Columns of both signs, with zeros, with few values, near 1000 and, if asked for, with NaN."""
    random = np.random.default_rng(0)
    X = random.normal(size=(ROWS, 5))
    X[random.random(ROWS) < 0.3, 1] = 0
    X[:, 2] = random.integers(0, 7, ROWS)
    signal = X[:, 0] + np.sign(X[:, 1]) + X[:, 2] % 3 - 1 + X[:, 3] * X[:, 4] + X[:, 4] / 2
    X[:, 3] += 1000
    if nan:
        absent = random.random((ROWS, 2)) < 0.15
        X[absent[:, 0], 0] = X[absent[:, 1], 4] = np.nan
        signal += 2 * absent[:, 0] - 2 * absent[:, 1]
    return X, signal


def table(dtype="category"):
    """Numbers with categories of text and of integers."""
    X, signal = numbers()
    random = np.random.default_rng(1)
    town, size, tier = random.integers(0, 12, ROWS), random.integers(0, 6, ROWS), random.integers(0, 2, ROWS)
    frame = pd.DataFrame(
        {
            "first value": X[:, 0],
            "town": pd.Series([f"town {'x' * 7 * k}{k}" for k in town], dtype=dtype),
            "second": X[:, 1],
            "size": pd.Series(10 * size - 20, dtype=dtype),
            "tier": pd.Series(np.array(["low", "high"])[tier], dtype=dtype),
        }
    )
    return frame, signal / 2 + (town % 3 - 1) * (1 + tier) + (size % 2) * np.sign(X[:, 1]) + (town + size) % 2


TARGETS = {
    "value": lambda signal: signal,
    "far": lambda signal: 100 + signal,
    "positive": lambda signal: np.exp(signal / 3),
    "share": lambda signal: 1 / (1 + np.exp(-signal)),
    "binary": lambda signal: (signal > 0).astype(int),
    "flags": lambda signal: signal > 0,
    "grades": lambda signal: np.digitize(signal, [-1, 1]),
    "even grades": lambda signal: 2 * np.digitize(signal, [-1, 1]),
    "two words": lambda signal: np.where(signal > 0, "no", "yes"),
    "three words": lambda signal: np.array(["c", "a", "b"])[np.digitize(signal, [-1, 1])],
    "two values": lambda signal: np.stack([signal, np.abs(signal)], axis=1),
    "one flag": lambda signal: (signal[:, None] > 0).astype(int),
    "three flags": lambda signal: np.stack([signal > 0, np.abs(signal) > 1, signal > 2], axis=1).astype(int),
}
GROUPS = np.arange(ROWS) // 20
_COMMON = {
    "lightgbm": {"n_estimators": 6, "num_leaves": 12, "min_child_samples": 5, "n_jobs": 1, "verbose": -1},
    "xgboost": {"n_estimators": 6, "max_depth": 4, "n_jobs": 1},
    "catboost": {
        "iterations": 8,
        "depth": 4,
        "thread_count": 1,
        "verbose": False,
        "allow_writing_files": False,
    },
}


def unfitted(kind, **options):
    common = {} if options.get("booster") == "gblinear" else _COMMON[kind.__module__.partition(".")[0]]
    return kind(**common | options)


def fitted(kind, target="value", data=numbers, fit=None, then=None, **options):
    X, signal = data()
    model = unfitted(kind, **options).fit(X, TARGETS[target](signal), **fit or {})
    return then(model) if then else model, X


def add(name, *arguments, **options):
    MODELS[name] = cache(partial(fitted, *arguments, **options))


def held_out(target):
    """Rows whose targets are partly noise, so that training stops early."""
    X, signal = numbers()
    return X[::2], TARGETS[target](signal + np.random.default_rng(2).normal(0, 4, ROWS))[::2]


def squared_error(truth, scores):
    return scores - truth, np.ones_like(scores)


def _add_lightgbm():
    regressor, classifier = lightgbm.LGBMRegressor, lightgbm.LGBMClassifier
    for objective in "regression", "regression_l1", "huber", "fair", "quantile", "mape":
        add(f"lightgbm-{objective}", regressor, objective=objective)
    for objective in "poisson", "gamma", "tweedie":
        add(f"lightgbm-{objective}", regressor, "positive", objective=objective)
    for objective in "cross_entropy", "cross_entropy_lambda":
        add(f"lightgbm-{objective}", regressor, "share", objective=objective)
    for objective in "lambdarank", "rank_xendcg":
        add(
            f"lightgbm-{objective}",
            lightgbm.LGBMRanker,
            "grades",
            fit={"group": [20] * 20},
            objective=objective,
        )
    add("lightgbm-sqrt", regressor, reg_sqrt=True)
    add("lightgbm-custom", regressor, objective=squared_error)
    add("lightgbm-custom-classifier", classifier, "binary", objective=squared_error)
    add("lightgbm-binary", classifier, "two words", sigmoid=0.7)
    add("lightgbm-multiclass", classifier, "three words")
    if release_of(lightgbm) >= (4, 2):  # before, its own `predict` fails on such a model
        add("lightgbm-two-class-softmax", classifier, "flags", objective="multiclass", num_class=2)
    add("lightgbm-one-versus-all", classifier, "grades", objective="multiclassova", sigmoid=2)
    add("lightgbm-booster", classifier, "binary", then=lambda model: model.booster_)
    add("lightgbm-without-nan", regressor, data=partial(numbers, nan=False))
    add("lightgbm-zero-as-missing", regressor, zero_as_missing=True)
    add("lightgbm-rf", classifier, "grades", boosting_type="rf", subsample=0.7, subsample_freq=1)
    add("lightgbm-dart", regressor, boosting_type="dart", drop_rate=0.5, skip_drop=0)
    add("lightgbm-linear-leaves", regressor, linear_tree=True)
    add("lightgbm-single-leaf", regressor, min_child_samples=ROWS)
    add("lightgbm-codes", regressor, fit={"categorical_feature": [2]}, min_data_per_group=5)
    add("lightgbm-table", classifier, "binary", table, min_data_per_group=5)
    stopping = {"eval_set": [held_out("binary")], "callbacks": [lightgbm.early_stopping(3, verbose=False)]}
    add("lightgbm-early-stopped", classifier, "binary", fit=stopping, n_estimators=60, learning_rate=0.3)


def _add_xgboost():
    regressor, classifier = xgboost.XGBRegressor, xgboost.XGBClassifier
    for objective in "squarederror", "absoluteerror", "pseudohubererror":
        add(f"xgboost-{objective}", regressor, objective=f"reg:{objective}")
    for objective in "reg:squaredlogerror", "count:poisson", "reg:gamma", "reg:tweedie", "survival:cox":
        add(f"xgboost-{objective.partition(':')[2]}", regressor, "positive", objective=objective)
    for objective in "logistic", "logitraw", "hinge":
        add(f"xgboost-{objective}", classifier, "binary", objective=f"binary:{objective}")
    for objective in "pairwise", "ndcg", "map":
        add(
            f"xgboost-{objective}",
            xgboost.XGBRanker,
            "binary",
            fit={"qid": GROUPS},
            objective=f"rank:{objective}",
        )
    add("xgboost-shares", regressor, "share", objective="reg:logistic", base_score=1e-7)
    add("xgboost-quantiles", regressor, objective="reg:quantileerror", quantile_alpha=[0.4, 0.5, 0.6])
    if release_of(xgboost) >= (3, 3):
        alphas = [0.2, 0.21, 0.8]
        add("xgboost-expectiles", regressor, "far", objective="reg:expectileerror", expectile_alpha=alphas)
        add("xgboost-dropout", classifier, "grades", rate_drop=0.5)
    if release_of(xgboost) >= (3, 4):
        add("xgboost-vector-dropout", classifier, "grades", rate_drop=0.5, multi_strategy="multi_output_tree")
    if release_of(xgboost) >= (3, 5):
        add("xgboost-normal", regressor, objective="reg:normal")
    add("xgboost-custom", regressor, objective=squared_error)
    add("xgboost-softprob", classifier, "grades")
    add("xgboost-softmax", classifier, "grades", objective="multi:softmax")
    add("xgboost-two-class-softprob", classifier, "binary", objective="multi:softprob", num_class=2)
    add("xgboost-multi-label", classifier, "three flags")
    add("xgboost-two-targets", regressor, "two values")
    add("xgboost-vector-leaves", classifier, "grades", multi_strategy="multi_output_tree")
    add("xgboost-forest", xgboost.XGBRFClassifier, "grades", n_estimators=3)
    add("xgboost-pruned", regressor, tree_method="exact", gamma=8, max_depth=6)
    add("xgboost-missing-zero", regressor, missing=0)
    add("xgboost-table", classifier, "binary", table, enable_categorical=True)
    add("xgboost-codes", regressor, enable_categorical=True, feature_types=["q", "q", "c", "q", "q"])
    stopping = {"eval_set": [held_out("grades")], "verbose": False}
    with_boosters = {
        "dart": {"booster": "dart", "rate_drop": 0.5},
        "linear": {"booster": "gblinear", "n_estimators": 5, "updater": "coord_descent", "n_jobs": 1},
        "early-stopped": {
            "fit": stopping,
            "n_estimators": 40,
            "early_stopping_rounds": 3,
            "num_parallel_tree": 2,
        },
    }
    for name, options in with_boosters.items():
        add(f"xgboost-{name}", classifier, "grades", **options)
        add(f"xgboost-{name}-booster", classifier, "grades", then=classifier.get_booster, **options)


def _rescaled(model):
    model.set_scale_and_bias(2, [-5])
    return model


def _with_threshold(model):
    model.set_probability_threshold(0.6)
    return model


def _add_catboost():
    regressor, classifier = catboost.CatBoostRegressor, catboost.CatBoostClassifier
    for mode in "Min", "Max":
        add(f"catboost-nan-{mode.lower()}", regressor, nan_mode=mode)
    add("catboost-without-nan", regressor, data=partial(numbers, nan=False), nan_mode="Max")
    add("catboost-rescaled", regressor, then=_rescaled)
    add("catboost-ignored-columns", regressor, ignored_features=[0, 4])
    add("catboost-poisson", regressor, "positive", loss_function="Poisson")
    add("catboost-uncertainty", regressor, loss_function="RMSEWithUncertainty")
    add("catboost-two-targets", regressor, "two values", loss_function="MultiRMSE")
    add("catboost-ranker", catboost.CatBoostRanker, "grades", fit={"group_id": GROUPS})
    add("catboost-binary", classifier, "flags")
    add("catboost-threshold", classifier, "two words", then=_with_threshold)
    add("catboost-shares", classifier, "share", loss_function="CrossEntropy")
    add("catboost-multiclass", classifier, "three words")
    add("catboost-absent-classes", classifier, "even grades", classes_count=6)
    add("catboost-one-versus-all", classifier, "even grades", loss_function="MultiClassOneVsAll")
    add("catboost-multi-label", classifier, "three flags", loss_function="MultiLogloss")
    add("catboost-one-label", classifier, "one flag", loss_function="MultiLogloss")
    add("catboost-one-share", classifier, "one flag", loss_function="MultiCrossEntropy", then=_with_threshold)
    add("catboost-depthwise", classifier, "grades", grow_policy="Depthwise", min_data_in_leaf=30)
    add("catboost-lossguide", regressor, grow_policy="Lossguide", depth=7, max_leaves=12)
    add(
        "catboost-early-stopped",
        regressor,
        fit={"eval_set": held_out("value")},
        iterations=40,
        learning_rate=0.9,
    )

    categories = {"data": partial(table, object), "cat_features": ["town", "size", "tier"]}
    add("catboost-one-hot", regressor, one_hot_max_size=20, **categories)
    # CatBoost combines categories only in longer runs, unless it is told to.
    categories |= {"iterations": 30, "max_ctr_complexity": 3, "nan_mode": "Max"}
    add("catboost-counters", classifier, "binary", **categories)
    add("catboost-class-counters", classifier, "grades", **categories)
    add("catboost-lossguide-counters", regressor, grow_policy="Lossguide", **categories)
    add("catboost-two-target-counters", regressor, "two values", loss_function="MultiRMSE", **categories)
    kinds = [
        "Borders:TargetBorderCount=3",
        "Buckets:TargetBorderCount=3",
        "BinarizedTargetMeanValue",
        "Counter",
    ]
    add("catboost-every-counter", regressor, simple_ctr=kinds, combinations_ctr=kinds, **categories)


_add_lightgbm()
_add_xgboost()
_add_catboost()
