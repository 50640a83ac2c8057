"""Small fitted pipelines of scikit-learn's transformers and imputers. PIPELINES[name]() gives (model, X)."""

import warnings
from functools import cache, partial

import numpy as np
from lightgbm import LGBMRegressor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, MissingIndicator, SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler, SkewedChi2Sampler
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    KBinsDiscretizer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    SplineTransformer,
    StandardScaler,
)
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

from tests.support.sklearn_models import numbers, table

RIDGE, TREE = Ridge(), DecisionTreeRegressor(max_depth=6, random_state=0)
XGBOOST = XGBRegressor(n_estimators=6, max_depth=4, n_jobs=1)
LIGHTGBM = LGBMRegressor(n_estimators=6, min_child_samples=3, verbose=-1, n_jobs=1)
PIPELINES = {}

gaps, narrow, narrow_gaps = (
    partial(numbers, missing=True),
    partial(numbers, np.float32),
    partial(numbers, np.float32, missing=True),
)
quantiles = partial(QuantileTransformer, n_quantiles=40)


def positive():
    return np.abs(gaps()) + 0.5


def marked():
    return np.nan_to_num(gaps(), nan=-1)


def with_an_empty_column():
    return gaps() * [1, np.nan, 1, 1, 1, 1]


def add(name, rows, *steps, output=None):
    @cache
    def fit():
        X, y = rows(), np.sin(StandardScaler().fit_transform(numbers())).sum(axis=1)
        with warnings.catch_warnings(action="ignore"):
            return make_pipeline(*map(clone, steps)).set_output(transform=output).fit(X, y), X

    PIPELINES[name] = fit


add("binarizer", numbers, Binarizer(threshold=0.1), RIDGE)
add("binarizer-negative", narrow, Binarizer(threshold=-0.3), XGBOOST)
add("bins", numbers, KBinsDiscretizer(4), RIDGE)
add("bins-xgboost", narrow, KBinsDiscretizer(6, strategy="uniform"), XGBOOST)
add("bins-dense", numbers, KBinsDiscretizer(encode="onehot-dense", dtype=np.float32), LIGHTGBM)
add("bins-encoded", numbers, KBinsDiscretizer(encode="ordinal"), OneHotEncoder(drop="first"), RIDGE)
add("bins-collapsed", numbers, Binarizer(threshold=6), KBinsDiscretizer(encode="ordinal"), RIDGE)
add("power-bins", numbers, MinMaxScaler(), PowerTransformer(), KBinsDiscretizer(), RIDGE)

add("polynomial", numbers, PolynomialFeatures(), RIDGE)
add("polynomial-cubic", narrow, PolynomialFeatures((2, 3), include_bias=False), XGBOOST)
add("polynomial-sparse", numbers, KBinsDiscretizer(2), PolynomialFeatures(3, interaction_only=True), TREE)

for mode in "constant", "linear", "continue", "periodic", "error":
    add(f"splines-{mode}", numbers, SplineTransformer(extrapolation=mode), LIGHTGBM)
    uneven = SplineTransformer(6, 2, knots="quantile", extrapolation=mode, include_bias=False)
    add(f"splines-{mode}-uneven", narrow, uneven, RIDGE)
add("splines-sparse", numbers, SplineTransformer(sparse_output=True), LIGHTGBM)
add("splines-steps", numbers, SplineTransformer(degree=0, extrapolation="continue"), TREE)
if "handle_missing" in SplineTransformer().get_params():
    add("splines-gaps", gaps, SplineTransformer(handle_missing="zeros"), RIDGE)

add("yeo-johnson", numbers, StandardScaler(), PowerTransformer(), RIDGE)
add("yeo-johnson-xgboost", gaps, StandardScaler(), PowerTransformer(standardize=False), XGBOOST)
add("yeo-johnson-float32", narrow_gaps, StandardScaler(), PowerTransformer(), LIGHTGBM)
add("box-cox", positive, PowerTransformer("box-cox"), XGBOOST)
add("box-cox-float32", lambda: positive().astype(np.float32), PowerTransformer("box-cox"), XGBOOST)
add("quantiles", numbers, quantiles(), RIDGE)
add("quantiles-float32", narrow_gaps, quantiles(), XGBOOST)
add("quantiles-normal", gaps, quantiles(output_distribution="normal"), XGBOOST)
add("quantiles-normal-tree", numbers, MaxAbsScaler(), quantiles(output_distribution="normal"), TREE)

add("indicator", gaps, MissingIndicator(), RIDGE)
add("indicator-marker", marked, MissingIndicator(missing_values=-1, features="all", sparse=True), TREE)
add("neighbours", gaps, MinMaxScaler(), KNNImputer(), TREE)
add("neighbours-weighed", gaps, KNNImputer(n_neighbors=3, weights="distance", add_indicator=True), RIDGE)
add("neighbours-float32", narrow_gaps, StandardScaler(), KNNImputer(), XGBOOST)
add("neighbours-marker", marked, KNNImputer(missing_values=-1, n_neighbors=500), RIDGE)
add("neighbours-empty", with_an_empty_column, KNNImputer(add_indicator=True), RIDGE)
add("neighbours-kept", with_an_empty_column, KNNImputer(keep_empty_features=True), RIDGE)
add("neighbours-power", gaps, StandardScaler(), PowerTransformer(), KNNImputer(), RIDGE)
add("iterative", gaps, IterativeImputer(max_iter=3), RIDGE)
add("iterative-once", with_an_empty_column, IterativeImputer(max_iter=0), RIDGE)
add("iterative-kept", with_an_empty_column, IterativeImputer(max_iter=2, keep_empty_features=True), RIDGE)
limited = IterativeImputer(
    Ridge(), min_value=-0.1, max_value=0.5, n_nearest_features=3, add_indicator=True, random_state=0
)
add("iterative-limited", narrow_gaps, limited, TREE)
add("iterative-least-squares", gaps, IterativeImputer(LinearRegression(), max_iter=2), RIDGE)
by_trees = IterativeImputer(TREE, max_iter=2, max_value=0.5, add_indicator=True)
add("iterative-trees", gaps, by_trees, RIDGE)
add("iterative-trees-float32", narrow_gaps, by_trees, TREE)

add("waves", numbers, StandardScaler(), RBFSampler(n_components=9, random_state=0), RIDGE)
add("waves-float32", narrow, RBFSampler(gamma="scale", n_components=9, random_state=0), TREE)
add("waves-skewed", numbers, SkewedChi2Sampler(skewedness=4.1, n_components=9, random_state=0), RIDGE)
add("nystroem", numbers, StandardScaler(), Nystroem(n_components=9, random_state=0), RIDGE)
add("nystroem-poly", numbers, StandardScaler(), Nystroem("poly", n_components=9, random_state=0), RIDGE)
add("nystroem-float32", narrow, StandardScaler(), Nystroem(gamma=0.3, n_components=9, random_state=0), RIDGE)

COLUMNS = make_column_transformer(
    (make_pipeline(KNNImputer(), StandardScaler(), PowerTransformer()), ["age", "hours"]),
    (KBinsDiscretizer(3, encode="onehot-dense"), ["hours", "rooms"]),
    (SplineTransformer(), ["rooms"]),
    (Binarizer(threshold=2), ["rooms"]),
    (quantiles(output_distribution="normal"), ["hours"]),
    (make_pipeline(SimpleImputer(), PolynomialFeatures()), ["age", "rooms"]),
    (MissingIndicator(), ["age", "city"]),
    (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["city"]),
)
add("table", table, COLUMNS, RIDGE)
add("table-pandas", table, COLUMNS, XGBOOST, output="pandas")
