"""Pipelines on the tables in FLATWOOD_DATA. Each case gives a fitted model and some rows."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import preprocessing
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier, StackingClassifier
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

N_TRAINING = 4000


def adult() -> tuple[pd.DataFrame, pd.Series]:
    table = _read("adult/adult_train.csv").fillna("?")
    return table.drop(columns="income"), table["income"]


def california() -> tuple[pd.DataFrame, pd.Series]:
    table = _read("california_housing/housing.csv").select_dtypes("number")
    return table.drop(columns="median_house_value"), table["median_house_value"]


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(Path(os.environ["FLATWOOD_DATA"], "tabular", name)).sample(frac=1, random_state=0)


def encoded(numbers: Any) -> Any:
    categories = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=categories
    )


def with_ratios(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(rooms_each=table.total_rooms / table.households, size=np.log1p(table.population))


def fitted(data: Callable[[], tuple[pd.DataFrame, pd.Series]], *steps: Any) -> tuple[Any, pd.DataFrame]:
    X, y = data()
    return make_pipeline(*steps).fit(X[:N_TRAINING], y[:N_TRAINING]), X[N_TRAINING:]


def case(data: Callable[[], Any], *steps: Any) -> Callable[[], tuple[Any, pd.DataFrame]]:
    return partial(fitted, data, *steps)


scaler, boosted = preprocessing.StandardScaler, partial(GradientBoostingRegressor, random_state=0)
members = [
    ("forest", RandomForestClassifier(50, max_depth=8)),
    ("boosted", LGBMClassifier(verbose=-1, n_jobs=1)),
]
CASES = {
    "one_hot_logistic": case(adult, encoded(scaler()), LogisticRegression(max_iter=500)),
    "quantiles_network": case(
        adult, encoded(preprocessing.QuantileTransformer(n_quantiles=100)), MLPClassifier(max_iter=20)
    ),
    "stacked_trees": case(adult, encoded("passthrough"), StackingClassifier(members, cv=2)),
    "own_ratios_trees": case(
        california, preprocessing.FunctionTransformer(with_ratios), SimpleImputer(), boosted()
    ),
    "components_trees": case(california, SimpleImputer(), scaler(), PCA(5), boosted()),
    "cubic_ridge": case(california, SimpleImputer(), scaler(), preprocessing.PolynomialFeatures(3), Ridge()),
    "splines_ridge": case(california, SimpleImputer(), preprocessing.SplineTransformer(), Ridge()),
    "neighbours_trees": case(california, scaler(), KNNImputer(), boosted()),
}
