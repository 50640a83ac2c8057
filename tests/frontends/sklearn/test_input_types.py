"""A composite model rounds where its library does, whatever the container and the types of the input."""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingRegressor, HistGradientBoostingRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import PoissonRegressor, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBRegressor

import flatwood
from flatwood.frontends import import_model
from flatwood.ir import Evaluation
from tests.support.interpreted import encoded, score
from tests.support.runtime_models import import_file

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

# 2**24 + 1 is no float32.
BIG = pd.DataFrame({"a": [2**24, 2**24 + 1] * 20, "b": [0, 0, 1, 1] * 10, "c": [3, 5, 7, 9, 11] * 8})
SMALL = BIG.assign(a=[1, 2, 4, 8] * 10)
Y = np.arange(40) % 2 + 0.5


def lgbm():
    return LGBMRegressor(n_estimators=1, min_child_samples=1, n_jobs=1, verbose=-1)


def beside(encoder, *passed):
    return make_column_transformer((encoder, [2]), *(("passthrough", columns) for columns in passed))


ROUNDING = {
    "alone": lgbm,
    "pipeline": lambda: make_pipeline(lgbm()),
    "selector": lambda: make_pipeline(VarianceThreshold(), lgbm()),
    "selector to a table": lambda: make_pipeline(VarianceThreshold().set_output(transform="pandas"), lgbm()),
    "mode imputer": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), lgbm()),
    "mean imputer": lambda: make_pipeline(SimpleImputer(), lgbm()),
    "float codes": lambda: make_pipeline(beside(OrdinalEncoder(), [0, 1]), lgbm()),
    "integer codes": lambda: make_pipeline(beside(OrdinalEncoder(dtype=int), [0, 1]), lgbm()),
    "two passthroughs": lambda: make_pipeline(beside("drop", [0], [1]), lgbm()),
    "bagging": lambda: BaggingRegressor(lgbm(), 2, bootstrap=False),
    "voting": lambda: VotingRegressor(
        [("a", lgbm()), ("b", HistGradientBoostingRegressor(max_iter=1, min_samples_leaf=1))]
    ),
}
CONTAINERS = {
    "pandas": lambda frame: frame,
    "array": pd.DataFrame.to_numpy,
    "objects": lambda frame: frame.to_numpy(object),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "rows": lambda frame: list(frame.to_numpy()),
    "tuples": lambda frame: tuple(map(tuple, frame.to_numpy())),
    "series": lambda frame: [row for _, row in frame.iterrows()],
}
TYPES = [{}, {"a": "int32"}, {"b": bool}, {"b": "float32"}, {"a": "uint64"}, {"c": float}]


@cache
def fitted(name):
    estimator = ROUNDING[name]().fit(BIG.astype(float), Y)
    return estimator, import_model(estimator).model


def reads_tables():
    estimator, _ = fitted("alone")
    return len(set(estimator.predict(pl.from_pandas(BIG)))) == 2


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", ROUNDING)
def test_lightgbm_rounds_an_array_of_integers_wherever_one_arises(name, container):
    estimator, model = fitted(name)
    if container == "arrow" and ("codes" in name or "passthrough" in name):
        container = "polars"  # a ColumnTransformer takes no Arrow table
    if container in ("polars", "arrow") and name in ("alone", "pipeline", "voting") and not reads_tables():
        pytest.skip("this LightGBM takes only pandas tables as tables")
    assert len(set(estimator.predict(BIG.astype(float)))) == 2
    for types in TYPES:
        X = CONTAINERS[container](BIG.astype(types))
        holds_objects = not hasattr(X, "columns") and np.asarray(X).dtype.hasobject
        if holds_objects and (name == "selector to a table" or container in ("rows", "series")):
            continue  # LightGBM refuses a table of objects, and rows of them are no list of numbers
        assert_array_equal(score(model, X)["predict"], estimator.predict(X), str(types))


def test_dicts_count_as_the_table_that_pandas_makes_of_them():
    estimator, model = fitted("selector")
    for frame in BIG, BIG.astype({"c": float}):
        for X in frame.to_dict("list"), frame.to_dict("records"):
            assert_array_equal(score(model, X)["predict"], estimator.predict(frame))


def test_float32_values_in_a_dict_are_scaled_as_such():
    estimator = make_pipeline(StandardScaler(), Ridge()).fit(SMALL, Y)
    row = {"a": np.float32(0.1), "b": True, "c": np.float32(7)}
    rows, passed = encoded(model := import_model(estimator).model, [row])
    scaled = Evaluation(model, rows, passed=passed).run(model.columns).read(model.scorers[0].features)
    assert_array_equal(scaled, estimator[0].transform(pd.DataFrame([row])))


def hot(dtype):
    return OneHotEncoder(dtype=dtype, sparse_output=False)


SCALED = {
    "directly": list,
    "selector": lambda: [VarianceThreshold()],
    "float32 one-hot": lambda: [beside(hot(np.float32), [0, 1])],
    "int8 one-hot": lambda: [beside(hot(np.int8), [0], [1])],
    "to pandas": lambda: [beside(hot(np.float32), [0, 1]).set_output(transform="pandas")],
    "scaled twice": lambda: [beside(StandardScaler(), [0, 1])],
    "to polars": lambda: [StandardScaler().set_output(transform="polars")],
    "selector to pandas": lambda: [SelectKBest(f_regression, k=2).set_output(transform="pandas")],
    "imputer to pandas": lambda: [SimpleImputer(strategy="most_frequent").set_output(transform="pandas")],
    "mean imputer": lambda: [SimpleImputer()],
    "no function, to pandas": lambda: [FunctionTransformer().set_output(transform="pandas")],
    "no function, to polars": lambda: [FunctionTransformer().set_output(transform="polars")],
    "passed twice": lambda: [
        beside("passthrough", [0, 1]).set_output(transform="pandas"),
        beside("drop", [1]),
    ],
}
NARROW = [dict.fromkeys("abc", kind) for kind in ("int8", "float32", "int32")] + [
    {"a": "int8", "b": "int16"},
    {"a": "int8", "b": bool},
    {"a": "float32", "b": "float64", "c": "float32"},
    {"a": "float32", "b": "float32", "c": "float64"},
    {"a": "float32", "b": bool, "c": "float32"},
    {"a": "uint8", "b": "float32", "c": "float32"},
]


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("name", SCALED)
def test_a_scaler_computes_in_the_type_that_reaches_it(name, output):
    steps = [*SCALED[name](), StandardScaler(), HistGradientBoostingRegressor(max_iter=1)]
    with config_context(transform_output=output):
        estimator = make_pipeline(*steps).fit(SMALL, Y)
        model = import_model(estimator).model
        for container, types in product(("pandas", "array", "polars", "rows", "tuples", "series"), NARROW):
            X = CONTAINERS[container](SMALL.astype(types))
            rows, passed = encoded(model, X)
            features = (
                Evaluation(model, rows, passed=passed).run(model.columns).read(model.columns[-1].results)
            )
            assert_array_equal(features, np.asarray(estimator[:-1].transform(X)), f"{container} {types}")


@pytest.mark.parametrize(
    "steps",
    [
        [beside(StandardScaler(), [0])],
        [beside(StandardScaler(), [0, 1])],
        [VarianceThreshold().set_output(transform="polars"), SimpleImputer(strategy="most_frequent")],
    ],
    ids=["one column passed", "two columns passed", "through polars"],
)
def test_a_nullable_column_reaches_a_scaler_in_the_type_that_the_source_makes_of_it(steps):
    X = SMALL + 1e5 + 0.1
    estimator = make_pipeline(*steps, StandardScaler(), Ridge()).fit(X, Y)
    model = import_model(estimator).model
    for kind in "Float32", "float32[pyarrow]", "Float64":
        frame = X.astype("float32").astype({"a": kind, "b": kind})
        assert_allclose(score(model, frame)["predict"], estimator.predict(frame), 0, 1e-12, err_msg=kind)


def test_one_row_is_scaled_as_a_batch_of_its_kind(tmp_path):
    X = (SMALL + 1e5 + 0.1).astype(np.float32)
    estimator = make_pipeline(StandardScaler(), HistGradientBoostingRegressor(min_samples_leaf=1, max_iter=2))
    estimator[-1].fit(estimator[0].fit_transform(X.astype(float)), X.c)
    loaded = flatwood.compile(estimator, tmp_path / "rows.so")
    row = X.to_numpy()[0]
    assert loaded.encode([row]).float32_groups == 0 != loaded.encode(row[None]).float32_groups
    for predictor in loaded, import_file(tmp_path / "rows.so"):
        for given, batch in (row, row[None]), (list(row), [row]), (X.iloc[0, ::-1], X[:1]):
            assert predictor.predict_one(given) == estimator.predict(batch)[0]
        assert_array_equal(
            predictor.predict(CONTAINERS["series"](X.iloc[:, ::-1])), estimator.predict(list(X.values))
        )


def test_more_scalers_than_a_call_has_bits_for(compiled):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(1e4, 1, (30, 70))).add_prefix("x").assign(town="Oslo")
    scalers = [(StandardScaler(), [name]) for name in X.columns[:70]]
    estimator = make_pipeline(make_column_transformer(*scalers), Ridge()).fit(X, X.x69 - X.x0)
    predictor, names = compiled(estimator), X.columns[:70]
    for narrow in names[:0], names, names[:9], names[60:]:
        frame = X.astype(dict.fromkeys(narrow, "float32"))
        assert_allclose(predictor.predict(frame), estimator.predict(frame), rtol=0, atol=1e-12)
    with pytest.raises(ValueError, match="one type for column 'x69' and another for column 'x63'; convert"):
        predictor.predict(X.astype({"x69": "float32"}))


@pytest.mark.parametrize("kind", [Ridge, PoissonRegressor])
def test_float32_weights_give_the_type_that_the_library_gives(kind):
    estimator = kind().fit(SMALL.astype(np.float32), Y.astype(np.float32))
    model = import_model(estimator).model
    for container in "pandas", "array", "polars", "arrow":
        for types in NARROW:
            X = CONTAINERS[container](SMALL.astype(types))
            assert score(model, X)["predict"].dtype == estimator.predict(X).dtype, (container, types)


@pytest.mark.parametrize(
    "make", [pd.DataFrame, pa.table, lambda frame: pl.from_pandas(frame.astype(str).astype("category"))]
)
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_category_column_is_refused_where_the_library_would_read_its_own_codes(library, make):
    codes = np.arange(40)[:, None] % 3
    if library == "xgboost":
        estimator = XGBRegressor(n_estimators=2, feature_types=["c"], enable_categorical=True).fit(
            codes, codes
        )
    else:
        estimator = lgbm().fit(codes, codes.ravel(), categorical_feature=[0])
    model = import_model(make_pipeline(estimator)).model
    as_trained, others = (pd.DataFrame({"a": pd.Categorical(values)}) for values in ([0, 1, 2], [1, 2]))
    assert_array_equal(score(model, as_trained)["predict"], estimator.predict(as_trained))
    with pytest.raises(ValueError, match=r"column 0 has a category type.*pass the numbers"):
        score(model, make(others))


def test_a_mixed_table_verifies_with_a_linear_model(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a": rng.normal(1e6, 1, 50).astype(np.float32), "b": rng.normal(size=50), "id": "x"})
    columns = make_column_transformer((StandardScaler(), ["a"]), (StandardScaler(), ["b"]))
    estimator = make_pipeline(columns, Ridge()).fit(X, X.a - 1e6)
    predictor = flatwood.compile(estimator, tmp_path / "mixed.so", python=False)
    flatwood.verify(estimator, predictor, X)


@pytest.mark.parametrize("imputed", [False, True])
def test_an_encoder_of_numbers_takes_none_as_missing_and_no_text(imputed):
    X = pd.DataFrame({"c": SMALL.c.mask(SMALL.a == 1)})
    steps = [SimpleImputer(strategy="most_frequent")] * imputed + [OneHotEncoder(handle_unknown="ignore")]
    estimator = make_pipeline(*steps, Ridge()).fit(X, Y)
    model = import_model(estimator).model
    text, none = (pd.DataFrame({"c": pd.Series([odd], dtype=object)}) for odd in ("5", None))
    for given in text, text.to_numpy(), [["5"]] * 2:
        with pytest.raises(ValueError, match=r"row 0, column 0 \('c'\): expected a number, or NaN"):
            score(model, given)
    missing = estimator.predict(pd.DataFrame({"c": [np.nan]}))
    for given in none, [[None]], {"c": [None]}, [{"c": None}], pl.DataFrame({"c": [None]}, {"c": pl.Int64}):
        assert_array_equal(score(model, given)["predict"], missing)


def test_xgboost_names_the_columns_of_a_multi_index():
    X = SMALL.set_axis(pd.MultiIndex.from_product([["x"], list("abc")]), axis=1)
    estimator = XGBRegressor(n_estimators=2).fit(X, Y)
    assert_array_equal(score(import_model(estimator).model, X.iloc[:, ::-1])["predict"], estimator.predict(X))


@pytest.mark.parametrize("handle_unknown", ["warn", "infrequent_if_exist", "ignore"])
def test_an_unknown_category_is_infrequent_where_the_installed_release_says_so(handle_unknown):
    X = pd.DataFrame({"town": ["Oslo", "Oslo", "Oslo", "Lund"]})
    encoder = OneHotEncoder(handle_unknown=handle_unknown, min_frequency=2)
    estimator, new = make_pipeline(encoder, Ridge()).fit(X, [1, 1, 1, 5]), pd.DataFrame({"town": ["Rome"]})
    assert_allclose(score(import_model(estimator).model, new)["predict"], estimator.predict(new), rtol=1e-13)
