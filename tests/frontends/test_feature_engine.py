"""The steps of feature-engine give their own answers, through the reference interpreter."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import flatwood
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from tests.support.customers import assert_agrees, customers
from tests.support.interpreted import score

pytest.importorskip("feature_engine")
from feature_engine import (
    creation,
    datetime,
    discretisation,
    encoding,
    imputation,
    outliers,
    pipeline,
    preprocessing,
    scaling,
    selection,
    transformation,
    wrappers,
)

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.slow]

TABLE, TARGET = customers()
TABLE = TABLE.assign(one=1, branch=TABLE.shop.astype(object), twin=TABLE.age, share=TABLE.age / 100)
FULL, GAPS, TEXTS, DATES = ["age", "spend", "shop"], ["age", "score"], ["town", "age"], ["joined", "seen"]
RATIOS = {"variables": ["age", "spend"], "reference": ["shop"]}
BINS = {"variables": ["spend"], "return_object": True}
JUDGED = {"estimator": DecisionTreeClassifier(max_depth=2, random_state=0), "cv": 2}
HALVES = {"bins": 2, "strategy": "equal_frequency"}

# The columns, and the steps before the model.
CASES = {
    "mean": (GAPS, imputation.AddMissingIndicator(), imputation.MeanMedianImputer()),
    "end": (GAPS, imputation.EndTailImputer()),
    "arbitrary": (GAPS, imputation.ArbitraryNumberImputer(-1)),
    "label": (["plan", "age"], imputation.CategoricalImputer(), encoding.OneHotEncoder(drop_last=True)),
    "frequent": (
        ["plan", "age"],
        imputation.CategoricalImputer("frequent"),
        encoding.OrdinalEncoder(unseen="encode"),
    ),
    "rare": (TEXTS, encoding.RareLabelEncoder(0.1, 2), encoding.MeanEncoder(unseen="raise")),
    "rare numbers": (["branch", "age"], encoding.RareLabelEncoder(0.1, 2), encoding.MeanEncoder()),
    "rare bins": (
        FULL,
        discretisation.EqualWidthDiscretiser(**BINS),
        encoding.RareLabelEncoder(0.05, 2),
        encoding.OneHotEncoder(),
    ),
    "count": (TEXTS, encoding.CountFrequencyEncoder("frequency", unseen="encode")),
    "woe": (TEXTS, encoding.WoEEncoder(fill_value=0.1)),
    "tree encoder": (
        TEXTS,
        encoding.DecisionTreeEncoder(regression=False, cv=2, param_grid={"max_depth": [2]}),
    ),
    "winsorizer": (FULL, outliers.Winsorizer("iqr", "both", add_indicators=True)),
    "capper": (
        GAPS,
        outliers.ArbitraryOutlierCapper({"age": 60}, {"score": -1}, "ignore"),
        imputation.EndTailImputer(),
    ),
    "frequency bins": (FULL, discretisation.EqualFrequencyDiscretiser(q=4, **BINS), encoding.MeanEncoder()),
    "width bins": (
        FULL,
        discretisation.EqualWidthDiscretiser(bins=4, return_boundaries=True),
        encoding.OneHotEncoder(),
    ),
    "geometric bins": (FULL, discretisation.GeometricWidthDiscretiser(bins=4)),
    "own bins": (FULL, discretisation.ArbitraryDiscretiser({"age": [0, 30, 50, 100]})),
    "tree bins": (
        FULL,
        discretisation.DecisionTreeDiscretiser("age", regression=False, cv=2, param_grid={"max_depth": [2]}),
    ),
    "log": (FULL, transformation.LogTransformer("age"), transformation.LogCpTransformer("spend", "10")),
    "power": (FULL, transformation.PowerTransformer("age"), transformation.ReciprocalTransformer("spend")),
    "box-cox": (FULL, transformation.BoxCoxTransformer("age"), transformation.YeoJohnsonTransformer("spend")),
    "normalized": (FULL, scaling.MeanNormalizationScaler()),
    "math": (FULL, creation.MathFeatures(["age", "spend"], ["sum", "mean", "max", "std"])),
    "math functions": (FULL, creation.MathFeatures(["age", "spend"], [np.sum, np.max])),
    "one math": (FULL, creation.MathFeatures(["age", "spend"], "prod", ["both"], drop_original=True)),
    "relative": (FULL, creation.RelativeFeatures(func=["sub", "div"], **RATIOS)),
    "filled ratios": (FULL, creation.RelativeFeatures(func=["div", "mod"], fill_value=0, **RATIOS)),
    "cyclical": (FULL, creation.CyclicalFeatures("shop", drop_original=True)),
    "calendar": (DATES, datetime.DatetimeFeatures(features_to_extract="all")),
    "subtraction": (DATES, datetime.DatetimeSubtraction("seen", "joined", drop_original=True)),
    "dropped": (
        [*FULL, "town"],
        selection.DropFeatures(["town"]),
        selection.DropCorrelatedFeatures(threshold=0.01),
    ),
    "arcsin": (["share"], transformation.ArcsinTransformer()),
    "tree features": (
        FULL,
        creation.DecisionTreeFeatures(regression=False, cv=2, param_grid={"max_depth": [2]}),
    ),
    "redundant": (
        ["one", "twin", *FULL],
        selection.DropConstantFeatures(),
        selection.DropDuplicateFeatures(),
    ),
    "correlated": (["twin", *FULL], selection.SmartCorrelatedSelection()),
    "stable": (FULL, selection.DropHighPSIFeatures(bins=3)),
    "relevant": (FULL, selection.MRMR(method="FCD", max_features=2)),
    "probed": (FULL, selection.ProbeFeatureSelection(**JUDGED)),
    "added": (FULL, selection.RecursiveFeatureAddition(**JUDGED)),
    "eliminated": (FULL, selection.RecursiveFeatureElimination(**JUDGED)),
    "shuffled": (FULL, selection.SelectByShuffling(**JUDGED, random_state=0)),
    "single": (FULL, selection.SelectBySingleFeaturePerformance(**JUDGED)),
    "informative": (FULL, selection.SelectByInformationValue(**HALVES)),
    "target mean": (FULL, selection.SelectByTargetMeanPerformance(**HALVES, cv=2)),
    "matched": (FULL, preprocessing.MatchVariables(verbose=False)),
    "matched labels": (
        ["plan", "age"],
        preprocessing.MatchCategories(missing_values="ignore"),
        encoding.CountFrequencyEncoder(missing_values="ignore"),
    ),
    "wrapped": (
        TEXTS,
        wrappers.SklearnTransformerWrapper(StandardScaler()),
        wrappers.SklearnTransformerWrapper(OneHotEncoder(sparse_output=False), ["town"]),
    ),
}
if hasattr(creation, "GeoDistanceFeatures"):  # from 1.9
    CASES["distance"] = (
        ["age", "one", "share", "shop"],
        creation.GeoDistanceFeatures("age", "one", "share", "shop"),
    )
if hasattr(transformation, "ArcSinhTransformer"):  # from 1.9
    CASES["arcsinh"] = FULL, transformation.ArcSinhTransformer(loc=3, scale=2)


@pytest.mark.parametrize("name", CASES)
def test_each_step(name):
    columns, *steps = CASES[name]
    X = TABLE[columns]
    model = (
        Ridge()
        if name in ("calendar", "math", "wrapped")
        else DecisionTreeRegressor(max_depth=5, random_state=0)
    )
    assert_agrees(make_pipeline(*steps, model).fit(X, TARGET), X)


@pytest.mark.parametrize(
    ("labels", "method"), [([10, 20, 30], "frequent"), ([10, 20, 30], "missing"), ([*"abc"], "missing")]
)
def test_a_category_column_is_imputed_for_a_booster(labels, method, tmp_path):
    codes = np.resize([-1, 0, 0, 1, 2], 200)
    X = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, labels), "size": np.arange(200.0)})
    booster = LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1)
    model = make_pipeline(imputation.CategoricalImputer(method), booster).fit(X, codes + X["size"] / 99)
    compiled = flatwood.compile(model, tmp_path / "model.so", data=X)
    np.testing.assert_array_equal(compiled.predict(X), model.predict(X))


def test_none_is_missing_where_no_rare_label_encoder_learned_it():
    X = pd.DataFrame({"town": ["a", "b"] * 20 + ["c"] + [np.nan] * 5}, dtype=object)
    rare = encoding.RareLabelEncoder(n_categories=1, missing_values="ignore")
    model = make_pipeline(rare, OneHotEncoder(), Ridge()).fit(X, np.arange(46))
    answers = score(import_model(model).model, pd.DataFrame({"town": [None]}, dtype=object))
    np.testing.assert_allclose(answers["predict"], model.predict(X.tail(1)))


def test_its_own_pipeline_refuses_a_label_that_is_not_matched():
    steps = preprocessing.MatchCategories(), LGBMRegressor(n_estimators=3, n_jobs=1, verbose=-1)
    model = assert_agrees(pipeline.make_pipeline(*steps).fit(X := TABLE[TEXTS], TARGET), X)
    with pytest.raises(ValueError, match="row 0, column 0"):
        score(model, X.assign(town="Paris"))


@pytest.mark.parametrize(
    ("step", "dtype"),
    [
        (outliers.Winsorizer(fold=1), np.float32),
        (transformation.YeoJohnsonTransformer(), np.float64),
        (transformation.BoxCoxTransformer(), np.float64),
    ],
)
def test_an_array_from_an_earlier_step(step, dtype):
    X = TABLE[FULL].to_numpy(dtype)
    assert_agrees(make_pipeline(StandardScaler(with_mean=False), step, Ridge()).fit(X, TARGET), X)


@pytest.mark.parametrize(
    "step", [imputation.DropMissingData(), outliers.OutlierTrimmer(), imputation.RandomSampleImputer()]
)
def test_steps_that_drop_or_draw_rows_are_refused(step):
    X = TABLE[["age"]]
    with pytest.raises(UnsupportedModelError, match=type(step).__name__):
        import_model(make_pipeline(step, Ridge()).fit(X, TARGET))
