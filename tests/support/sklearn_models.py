"""Small fitted scikit-learn models of every supported kind. MODELS[name]() returns (model, X)."""

import warnings
from functools import cache, partial
from importlib import import_module

import numpy as np
import pandas as pd
import xgboost
from scipy.stats import loguniform, randint
from sklearn import ensemble, feature_selection, linear_model, model_selection, naive_bayes, svm, tree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)

from flatwood.frontends.sklearn.release import RELEASE

N_ROWS = 160
NUMBERS, LABELS = ["age", "hours"], ["city", "job"]
MODELS = {}


def numbers(dtype=np.float64, missing=False):
    """Columns of unlike scales; the last two have few values, and many zeros."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 6)) * [1, 0.01, 30, 1, 1, 1] + [0, 0, 1000, 0, 0, 0]
    X[:, 4:] = rng.choice([0, 0, 0, -3, 1, 2.5, 7], size=(N_ROWS, 2))
    if missing:
        X[:, [0, 3, 4]] = np.where(rng.random((N_ROWS, 3)) < 0.15, np.nan, X[:, [0, 3, 4]])
    return X.astype(dtype)


def table():
    """Numbers of three types, texts with NaN and None, and a column of names that no model reads."""
    rng, X = np.random.default_rng(1), numbers(missing=True)
    city = np.array(["Oslo", "Łódź", "a b", "*/", np.nan], object)[np.unique(X[:, 5], return_inverse=True)[1]]
    job = rng.choice(
        np.array(["cook", "pilot", "vet", "spy", None], object), N_ROWS, p=[0.4, 0.3, 0.03, 0.02, 0.25]
    )
    columns = {"age": X[:, 0].astype(np.float32), "hours": X[:, 2], "rooms": rng.integers(1, 5, N_ROWS)}
    texts = {"city": pd.Series(city, dtype=object), "job": pd.Series(job, dtype=object)}
    return pd.DataFrame(columns | texts | {"name": [f"row {row}" for row in range(N_ROWS)]})


def categorical():
    """XGBoost damages category names outside ASCII."""
    frame = table().drop(columns=["name", "job"]).replace("Łódź", "Lodz")
    return frame.astype({"city": "category"})


def target(kind):
    X = numbers()
    signal = X[:, 0] + (X[:, 2] - 1000) / 30 + (X[:, 4] == 1) + 2 * np.isin(X[:, 5], [-3, 2.5])
    rank = signal.argsort().argsort()
    return {
        "real": signal,
        "positive": np.exp(signal / 3),
        "reals": np.stack([signal, X[:, 3]], axis=1),
        "column": signal[:, None],
        "binary": rank * 2 // N_ROWS,
        "three": rank * 3 // N_ROWS,
        "ten": rank * 10 // N_ROWS,
        "rare": np.where(rank == 0, 0, 1 + rank * 2 // N_ROWS),
        "texts": np.array(["low", "mid", "high"])[rank * 3 // N_ROWS],
        "targets": np.stack([rank * 3 // N_ROWS, 5 + 2 * (X[:, 3] > 0)], axis=1),
    }[kind]


def fit(model, kind, data):
    return fit_on(model, data(), target(kind))


def fit_on(model, X, y):
    model = clone(model() if callable(model) else model)
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    if getattr(X, "dtype", None) == np.float32 and y.dtype.kind == "f":
        y = y.astype(np.float32)
    with warnings.catch_warnings(action="ignore"):
        return model.set_params(**dict.fromkeys(seeds, 0)).fit(X, y), X


def add(name, model, kind="real", data=numbers):
    """`model` is an unfitted estimator, or a function that makes one."""
    assert name not in MODELS
    MODELS[name] = cache(partial(fit, model, kind, data))


def booster(library, name, **options):
    quiet = {
        "lightgbm": {"verbose": -1, "min_child_samples": 5, "min_data_per_group": 5},
        "xgboost": {"max_depth": 3},
        "catboost": {"verbose": 0, "depth": 3, "allow_writing_files": False, "thread_count": 1},
    }
    return getattr(import_module(library), name)(n_estimators=4, **quiet[library], **options)


xgb = partial(booster, "xgboost", "XGBClassifier")
lgbm = partial(booster, "lightgbm", "LGBMClassifier")
with_nan, single = partial(numbers, missing=True), partial(numbers, np.float32)
few = {"n_estimators": 5}
forest = ensemble.RandomForestRegressor(**few)
forest_classifier = ensemble.RandomForestClassifier(**few)
logistic = linear_model.LogisticRegression(max_iter=20)
hist = partial(ensemble.HistGradientBoostingRegressor, max_iter=4, min_samples_leaf=4)
hist_classifier = partial(ensemble.HistGradientBoostingClassifier, max_iter=4, min_samples_leaf=4)

# Trees and forests.
add("tree", tree.DecisionTreeRegressor(), data=with_nan)
add("tree-leaf-only", tree.DecisionTreeRegressor(min_samples_split=1000))
add("tree-texts", tree.DecisionTreeClassifier(max_depth=4), "texts")
add("tree-targets", tree.DecisionTreeClassifier(max_depth=4), "targets")
add("extra-tree", tree.ExtraTreeRegressor(), "reals", with_nan)
add("extra-tree-best", tree.ExtraTreeClassifier(splitter="best"), "binary")
add("forest", ensemble.RandomForestRegressor(7, n_jobs=2), data=with_nan)
add("forest-binary", ensemble.RandomForestClassifier(7, min_samples_leaf=3), "binary")
add("forest-targets", forest_classifier, "targets")
add("forest-named", forest, data=lambda: table()[[*NUMBERS, "rooms"]])
add("extra-trees", ensemble.ExtraTreesRegressor(**few), "reals")
add("extra-trees-ten", ensemble.ExtraTreesClassifier(**few, min_samples_leaf=2), "ten", with_nan)
add("isolation", ensemble.IsolationForest(**few), data=with_nan)
add("isolation-subsampled", ensemble.IsolationForest(**few, max_features=3, contamination=0.2))
add("isolation-one-sample", ensemble.IsolationForest(**few, max_samples=1))

if RELEASE >= (1, 10):
    by_number, by_text = {"categorical_features": [4, 5]}, {"categorical_features": LABELS}
    labelled = lambda: table().drop(columns="name")  # noqa: E731
    add("tree-categories", tree.DecisionTreeRegressor(**by_number), data=with_nan)
    add("tree-text-categories", tree.DecisionTreeClassifier(**by_text), "binary", labelled)
    add("extra-tree-categories", tree.ExtraTreeClassifier(**by_number), "three", with_nan)
    add("forest-categories", ensemble.RandomForestRegressor(**few, **by_text), data=labelled)
    add(
        "forest-categories-by-type",
        ensemble.RandomForestClassifier(**few, categorical_features="from_dtype"),
        "binary",
        categorical,
    )
    add(
        "extra-trees-many-categories",
        ensemble.ExtraTreesRegressor(**few, categorical_features=[0, 2]),
        "reals",
        lambda: (numbers() * 20).round(),
    )
    add("bagging-categories", ensemble.BaggingRegressor(tree.DecisionTreeRegressor(**by_number), 3))
    add(
        "ada-categories",
        ensemble.AdaBoostClassifier(tree.ExtraTreeClassifier(max_depth=2, **by_number), **few),
        "three",
    )

# Boosting.
add("boosting", ensemble.GradientBoostingRegressor(**few, loss="huber", subsample=0.7))
add("boosting-zero", ensemble.GradientBoostingClassifier(**few, init="zero"), "binary")
add("boosting-exponential", ensemble.GradientBoostingClassifier(**few, loss="exponential"), "binary")
add("boosting-texts", ensemble.GradientBoostingClassifier(**few), "texts")
add("hist", hist(loss="quantile", quantile=0.3), data=with_nan)
add("hist-poisson", hist(loss="poisson", early_stopping=True), "positive")
add("hist-binary", hist_classifier(), "binary", with_nan)
add("hist-numeric-categories", hist_classifier(categorical_features=[4, 5]), "three", with_nan)
add("hist-text-categories", hist(), data=categorical)

# Linear models.
REGRESSORS = """LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV LassoLars
    LassoLarsCV LassoLarsIC OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV BayesianRidge ARDRegression
    HuberRegressor SGDRegressor PassiveAggressiveRegressor"""
for kind, names in {
    "real": REGRESSORS,
    "reals": "MultiTaskLasso MultiTaskLassoCV MultiTaskElasticNet MultiTaskElasticNetCV",
    "positive": "PoissonRegressor GammaRegressor TweedieRegressor",
    "three": "RidgeClassifier RidgeClassifierCV Perceptron PassiveAggressiveClassifier SGDClassifier",
}.items():
    for name in names.split():
        if RELEASE < (1, 10) or not name.startswith("PassiveAggressive"):
            add(name, getattr(linear_model, name), kind)
add("QuantileRegressor", linear_model.QuantileRegressor(alpha=0))
add("TheilSenRegressor", linear_model.TheilSenRegressor(max_subpopulation=20))
add("LogisticRegressionCV", linear_model.LogisticRegressionCV(Cs=2, cv=2, max_iter=10), "binary")
add("LinearSVR", svm.LinearSVR(max_iter=20))
add("LinearSVC", svm.LinearSVC(fit_intercept=False), "texts")
add("ridge-column", linear_model.LinearRegression(), "column")
add("ridge-float32", linear_model.Ridge(), "reals", single)
add("multinomial-bayes", naive_bayes.MultinomialNB(), "three", lambda: np.abs(numbers()))
add("complement-bayes", naive_bayes.ComplementNB(norm=True), "binary", lambda: np.abs(single()))
add("ridge-binary", linear_model.RidgeClassifier(), "binary")
add("poisson-float32", make_pipeline(StandardScaler(), linear_model.PoissonRegressor()), "positive", single)
add("sgd-float32", make_pipeline(StandardScaler(), linear_model.SGDRegressor()), data=single)
add("logistic-binary", logistic, "binary")
add("logistic-texts", logistic, "texts")
add("logistic-float32", logistic, "three", single)
for loss in "log_loss", "modified_huber":
    for kind, data in ("binary", single), ("ten", numbers):
        add(f"sgd-{loss}-{kind}", make_pipeline(RobustScaler(), linear_model.SGDClassifier(loss)), kind, data)

# Ensembles of other models.
add("ada-binary", ensemble.AdaBoostClassifier(**few), "binary")
add("ada-texts", ensemble.AdaBoostClassifier(**few), "texts")
add("ada-forests", ensemble.AdaBoostClassifier(ensemble.ExtraTreesClassifier(2, max_depth=2), **few), "texts")
add("ada-stopped", ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(), **few), "three")
add("ada-regressor", ensemble.AdaBoostRegressor(n_estimators=6))
add("bagging", ensemble.BaggingRegressor(**few, max_features=4, bootstrap_features=True), data=with_nan)
add("bagging-texts", ensemble.BaggingClassifier(**few, max_features=3), "texts")
add("bagging-forests", ensemble.BaggingRegressor(forest, 3, max_features=4))
add("bagging-votes", ensemble.BaggingClassifier(svm.LinearSVC(), 3, max_features=4), "three")
add(
    "bagging-rare-class",
    ensemble.BaggingClassifier(make_pipeline(forest_classifier), 4, max_samples=30),
    "rare",
)
add("bagging-xgboost", lambda: ensemble.BaggingRegressor(booster("xgboost", "XGBRegressor"), 3))
voters = [("forest", forest_classifier), ("gone", "drop"), ("hist", hist_classifier()), ("linear", logistic)]
add("voting-soft", ensemble.VotingClassifier(voters, voting="soft", weights=[0.3, 9, 1, 2]), "texts")
add("voting-hard", ensemble.VotingClassifier(voters, weights=[0.1, 9, 0.2, 0.3]), "texts")
add("voting-float32", ensemble.VotingClassifier(voters, voting="soft"), "binary", single)
add(
    "voting-regressor",
    ensemble.VotingRegressor([("a", forest), ("b", hist())], weights=[1, 3]),
    data=with_nan,
)
add(
    "voting-xgboost",
    lambda: ensemble.VotingClassifier([("a", xgb()), ("b", xgb(eta=1))], voting="soft"),
    "three",
)
add(
    "voting-categories",
    lambda: ensemble.VotingClassifier([("a", lgbm()), ("b", lgbm(num_leaves=3))], voting="soft"),
    "binary",
    categorical,
)
for method in ["sigmoid", "isotonic"] + ["temperature"] * (RELEASE >= (1, 8)):
    calibrate = partial(CalibratedClassifierCV, method=method, cv=2)
    add(f"{method}-linear", calibrate(svm.LinearSVC()), "texts")
    add(f"{method}-boosting", calibrate(hist_classifier(), ensemble=False), "binary")
    add(f"{method}-forest", calibrate(forest_classifier), "ten")
    add(f"{method}-xgboost", lambda calibrate=calibrate: calibrate(xgb()), "binary")
    add(f"{method}-logistic", calibrate(logistic), "three")
    add(f"{method}-float32", calibrate(make_pipeline(StandardScaler(), logistic)), "binary", single)
    add(f"{method}-timid", calibrate(ensemble.ExtraTreesClassifier(**few, max_depth=1)), "three")

# Numeric steps.
add("standard", make_pipeline(StandardScaler(), forest), data=with_nan)
add("standard-uncentred", make_pipeline(StandardScaler(with_mean=False), forest))
add("standard-float32", make_pipeline(StandardScaler(copy=False), hist()), data=single)
add("min-max", make_pipeline(MinMaxScaler((-0.3, 0.7), clip=True), hist()), data=with_nan)
add("max-abs", make_pipeline(MaxAbsScaler(), forest), data=single)
add("max-abs-xgboost", lambda: make_pipeline(MaxAbsScaler(), xgb()), "binary", with_nan)
add("robust", make_pipeline(RobustScaler(with_centering=False), MaxAbsScaler(), forest))
add("svd", make_pipeline(TruncatedSVD(3), forest))
add("svd-float32", make_pipeline(TruncatedSVD(3), Normalizer(), logistic), "three", single)
add("svd-gblinear", lambda: make_pipeline(TruncatedSVD(3), xgb(booster="gblinear")), "binary")
add("svd-linear-leaves", lambda: make_pipeline(TruncatedSVD(3), lgbm(linear_tree=True)), "binary")
add("normalizer-l1", make_pipeline(Normalizer("l1"), hist()))
add("normalizer-max", make_pipeline(Normalizer("max"), forest), data=single)
add("imputer", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), hist()), data=with_nan)
add("imputer-marker", make_pipeline(SimpleImputer(missing_values=-3, add_indicator=True), forest))
add(
    "imputer-empty",
    make_pipeline(SimpleImputer(), logistic),
    "binary",
    lambda: with_nan() * [1, np.nan, 1, 1, 1, 1],
)
add(
    "imputer-constant",
    make_pipeline(SimpleImputer(strategy="constant", fill_value=0.1), hist()),
    data=with_nan,
)
for name, selector in {
    "VarianceThreshold": feature_selection.VarianceThreshold(0.5),
    "SelectKBest": feature_selection.SelectKBest(k=3),
    "SelectPercentile": feature_selection.SelectPercentile(percentile=50),
    "SelectFpr": feature_selection.SelectFpr(),
    "SelectFdr": feature_selection.SelectFdr(),
    "SelectFwe": feature_selection.SelectFwe(),
    "GenericUnivariateSelect": feature_selection.GenericUnivariateSelect(mode="k_best", param=2),
    "SelectFromModel": feature_selection.SelectFromModel(forest_classifier),
    "RFE": feature_selection.RFE(tree.DecisionTreeClassifier(), step=3),
    "RFECV": feature_selection.RFECV(tree.DecisionTreeClassifier(), step=3, cv=2),
    "SequentialFeatureSelector": feature_selection.SequentialFeatureSelector(
        tree.DecisionTreeClassifier(), n_features_to_select=1, cv=2
    ),
}.items():
    add(name, make_pipeline(selector, tree.DecisionTreeClassifier(max_depth=4)), "binary")


# Category steps and composition.
def encoded(encoder, model=forest, **options):
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    return make_pipeline(make_column_transformer((scaled, NUMBERS), (encoder, LABELS), **options), model)


lenient = partial(OneHotEncoder, handle_unknown="ignore")
coded = partial(OrdinalEncoder, handle_unknown="use_encoded_value")
for name, encoder in {
    "one-hot": lenient(),
    "one-hot-strict": OneHotEncoder(drop="first", sparse_output=False),
    "one-hot-rare": lenient(min_frequency=12, drop="if_binary", dtype=np.float32),
    "one-hot-rare-unknown": OneHotEncoder(
        max_categories=3, handle_unknown="infrequent_if_exist", drop="first"
    ),
    "ordinal-strict": OrdinalEncoder(encoded_missing_value=-2, dtype=np.int32),
    "ordinal-rare": coded(unknown_value=np.nan, min_frequency=12),
    "target": TargetEncoder(),
    "impute-labels": make_pipeline(SimpleImputer(strategy="constant", fill_value="?"), lenient()),
    "impute-none": make_pipeline(SimpleImputer(missing_values=pd.NA, strategy="most_frequent"), lenient()),
}.items():
    add(name, encoded(encoder), data=table)
marked = make_pipeline(
    SimpleImputer(missing_values="vet", strategy="constant", add_indicator=True), lenient()
)
add("impute-marker", encoded(marked), data=lambda: table().fillna(dict.fromkeys(LABELS, "-")))
add(
    "one-hot-hashed-ids",
    make_pipeline(lenient(), forest),
    data=lambda: pd.DataFrame({"id": np.array([5, 2**60 + 1, 2**60 + 2])[target("three")]}),
)
add("one-hot-svd", make_pipeline(encoded(lenient())[0], TruncatedSVD(3), forest), data=table)
add("target-classes", encoded(TargetEncoder(), logistic), "texts", table)
add("one-hot-sparse", encoded(lenient(), logistic, sparse_threshold=1), "binary", table)
add(
    "one-hot-numbers",
    make_pipeline(make_column_transformer((lenient(), [4, 5]), remainder=MaxAbsScaler()), forest),
    data=with_nan,
)
add(
    "one-hot-objects",
    make_pipeline(lenient(), StandardScaler(with_mean=False), forest),
    data=lambda: table()[LABELS].to_numpy(),
)
add("one-hot-xgboost-sparse", lambda: encoded(lenient(), xgb(), sparse_threshold=1), "binary", table)
add("one-hot-xgboost-dense", lambda: encoded(lenient(), xgb(), sparse_threshold=0), "binary", table)
add("one-hot-lightgbm", lambda: encoded(lenient(), lgbm(), sparse_threshold=1), "three", table)
add("one-hot-catboost", lambda: encoded(lenient(), booster("catboost", "CatBoostRegressor")), data=table)
add("ordinal-hist", encoded(coded(unknown_value=-1), hist(categorical_features=[2, 3])), data=table)
nested = ColumnTransformer(
    [
        (
            "inner",
            make_column_transformer((MinMaxScaler(), ["age"]), ("passthrough", ["rooms"])),
            ["rooms", "age"],
        ),
        ("floats", RobustScaler(), make_column_selector(dtype_include="floating")),
        ("hot", lenient(sparse_output=False), ["city", "rooms"]),
        ("again", coded(unknown_value=-1), ["city"]),
        ("none", StandardScaler(), []),
        ("gone", "drop", ["name"]),
    ],
    transformer_weights={"floats": 0.3},
)
add(
    "nested",
    Pipeline(
        [("columns", nested), ("skip", "passthrough"), ("rest", make_pipeline(StandardScaler(), hist()))]
    ),
    data=table,
)


def as_table(*steps):
    keep = make_column_transformer(
        (StandardScaler(), NUMBERS), remainder="passthrough", verbose_feature_names_out=False
    )
    return make_pipeline(keep.set_output(transform="pandas"), *steps)


add(
    "table-steps",
    as_table(make_column_transformer((MinMaxScaler(), ["age"]), (lenient(), ["city"])), hist()),
    data=categorical,
)
add("table-hist", as_table(hist()), data=categorical)
add("table-lightgbm", lambda: as_table(lgbm()), "binary", categorical)
if hasattr(xgboost.Booster, "get_categories"):  # from 3.1, which saves them
    add("table-xgboost", lambda: as_table(xgb(enable_categorical=True)), "binary", categorical)
add(
    "table-catboost",
    lambda: as_table(booster("catboost", "CatBoostClassifier", cat_features=("city",))),
    "binary",
    lambda: table()[[*NUMBERS, "city"]].fillna({"city": "-"}),
)
add("identity", make_pipeline(FunctionTransformer(), forest))

# Wrappers.
depths = {"max_depth": [2, 3]}
stump = tree.DecisionTreeClassifier()
add(
    "grid-search",
    model_selection.GridSearchCV(stump, depths, cv=model_selection.KFold(2), scoring="f1"),
    "binary",
)
add(
    "grid-search-pipeline",
    model_selection.GridSearchCV(encoded(lenient()), {"randomforestregressor__max_depth": [3]}, cv=2),
    data=table,
)
spread = {"max_depth": randint(2, 5), "ccp_alpha": loguniform(1e-4, 1e-3)}
add("random-search", model_selection.RandomizedSearchCV(stump, spread, n_iter=2, cv=2), "binary")
add("halving-grid", model_selection.HalvingGridSearchCV(stump, depths, cv=2), "binary")
add("halving-random", model_selection.HalvingRandomSearchCV(stump, depths, n_candidates=2, cv=2), "binary")
add("frozen", lambda: CalibratedClassifierCV(FrozenEstimator(MODELS["forest-binary"]()[0])), "binary")
add("frozen-step", lambda: make_pipeline(FrozenEstimator(StandardScaler().fit(numbers())), forest))
