"""DictVectorizer: models that take dicts, interpreted and compiled."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, StandardScaler

import flatwood
from flatwood.checking.rows.cases import boundary_cases
from flatwood.checking.rows.records import record_cases
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood_runtime import load
from flatwood_runtime.importing import import_copy
from tests.frontends.sklearn.test_models import assert_same, assert_same_on
from tests.support.commands import run
from tests.support.sklearn_models import booster
from tests.support.titles import listings

pytestmark = pytest.mark.filterwarnings("ignore")

TABLE, TARGET = listings()[0][["price", "brand", "stock"]], listings()[1]
# Zeros, absent keys, lists of texts, and a key with both numbers and texts.
DICTS = [
    {
        **row,
        "tags": ["a", "b=c"][: i % 3],
        "size": [3, "big", 0.5][i % 3],
        **({"sale": True} if i % 4 else {}),
    }
    for i, row in enumerate(TABLE.to_dict("records"))
]
ODD = [
    {},
    {"brand": "unseen", "other": 1, 7: "x", "price": "a text", "stock": 0},
    {"stock": 2, "brand=bolt": 2.5, "tags=b": "c", "size": "big", "price": np.float32(0.1)},
    {"brand": None, "price": Decimal("1.5"), "tags": ("a", "z"), "size": np.int8(3)},
    {"brand": np.str_("core"), "price": None, "stock": np.nan},
]

MODELS = {
    "scaled": lambda: [DictVectorizer(), MaxAbsScaler(), Ridge()],
    "dense": lambda: [DictVectorizer(sparse=False, sort=False), StandardScaler(), Ridge()],
    "float32": lambda: [
        DictVectorizer(dtype=np.float32, separator=""),
        SelectKBest(f_regression, k=5),
        MaxAbsScaler(),
        RandomForestRegressor(3, max_depth=4, random_state=0),
    ],
    "table": lambda: [
        DictVectorizer(sparse=False).set_output(transform="pandas"),
        HistGradientBoostingRegressor(max_iter=3),
    ],
    "toarray": lambda: [
        DictVectorizer(),
        FunctionTransformer(lambda X: X.toarray()),
        StandardScaler(),
        Ridge(),
    ],
    "xgboost": lambda: [DictVectorizer(), booster("xgboost", "XGBRegressor")],
    "xgboost-dense": lambda: [DictVectorizer(sparse=False), booster("xgboost", "XGBRegressor")],
    "lightgbm": lambda: [DictVectorizer(), booster("lightgbm", "LGBMRegressor")],
}


@pytest.mark.parametrize("name", MODELS)
def test_boundary_rows_get_the_library_s_answers(name):
    imported = import_model(make_pipeline(*MODELS[name]()).fit(DICTS, TARGET))
    assert_same(imported.model, next(record_cases(imported)))


@pytest.mark.parametrize("name", ["scaled", "table", "xgboost-dense", "lightgbm"])
def test_the_dicts_may_be_a_table_s_rows(name):
    table = TABLE if name == "scaled" else TABLE.assign(brand=TABLE.brand.where(TABLE.stock > 0))
    source = make_pipeline(FunctionTransformer(lambda X: X.to_dict("records")), *MODELS[name]())
    imported = import_model(source.fit(table, TARGET))
    assert_same_on(imported, table.replace("core", "unseen"))
    for case in boundary_cases(imported):
        assert_same(imported.model, case)


def test_refusals_and_their_remedies():
    members = [("trees", booster("xgboost", "XGBRegressor")), ("sums", Ridge())]
    source = make_pipeline(DictVectorizer(), VotingRegressor(members))
    with pytest.raises(UnsupportedModelError, match="sparse=False"):
        import_model(source.fit(DICTS, TARGET))
    assert import_model(source.set_params(dictvectorizer__sparse=False).fit(DICTS, TARGET))
    with pytest.raises(UnsupportedModelError, match="knows the key 7"):
        import_model(source.fit([{7: 1.0}, {7: 2.0}], [0, 1]))
    with pytest.raises(UnsupportedModelError, match="dtype=int64"):
        import_model(source.set_params(dictvectorizer__dtype=int).fit(DICTS, TARGET))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """XGBoost tells a stored 0 from an absent key."""
    path, source = tmp_path_factory.mktemp("dicts") / "prices.so", make_pipeline(*MODELS["xgboost"]())
    flatwood.compile(source.fit(DICTS, TARGET), path, data=DICTS, explain=True)
    return source, path


@pytest.fixture(scope="module", params=["load", "import"])
def ours(request, built):
    return load(built[1]) if request.param == "load" else import_copy(built[1].read_bytes(), "prices")


@pytest.mark.slow
def test_dicts(built, ours):
    plain = [{key: value for key, value in row.items() if key != "tags"} for row in DICTS]
    for dicts in DICTS, plain, ODD:
        expected = built[0].predict(dicts)
        np.testing.assert_array_equal(ours.predict(dicts), expected)
        assert [ours.predict_one(row) for row in dicts] == expected.tolist()
        rows, theirs = ours.encode(dicts), built[0][0].transform(dicts)
        np.testing.assert_array_equal(rows.column_indices, theirs.indices)
        np.testing.assert_array_equal(rows.values, theirs.data)
    np.testing.assert_array_equal(ours.predict(DICTS[0]), built[0].predict(DICTS[0]))
    assert ours.predict([]).shape == (0,)
    assert ours.shap_values(DICTS[:2]).shape == (2, len(ours.feature_names_in_))


@pytest.mark.slow
@pytest.mark.parametrize("wrap", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, iter, pd.Series])
def test_containers(built, ours, wrap):
    dicts = TABLE.to_dict("records")
    np.testing.assert_array_equal(ours.predict(wrap(dicts)), built[0].predict(dicts))


@pytest.mark.slow
def test_bad_input(ours):
    with pytest.raises(TypeError, match="expected a list of dicts or a table, got ndarray"):
        ours.predict(np.zeros((2, ours.n_features_in_)))
    with pytest.raises(ValueError, match=r"row 1: expected a dict, got \[1\]"):
        ours.predict([{}, [1]])
    with pytest.raises(ValueError, match="row 0: expected a number, a text or texts for 'tags'"):
        ours.predict_one({"tags": [1]})
    with pytest.raises(ValueError, match="twice"):
        ours.predict_one({"brand": "bolt", "brand=bolt": 1})


@pytest.mark.slow
def test_commands(built, tmp_path):
    (source, compiled), saved = built, tmp_path / "model.pkl"
    saved.write_bytes(pickle.dumps(source))
    table = TABLE[:4].assign(id=range(4), price=[1, None, 0, 9], size=[3, "big", 0.5, None])
    table.to_csv(tmp_path / "rows.csv", index=False)
    scores = np.float32(run("predict", compiled, tmp_path / "rows.csv").out.split())
    np.testing.assert_array_equal(scores, source.predict(table.to_dict("records")))
    assert "and on 4 rows" in run("verify", saved, compiled, "--data", tmp_path / "rows.csv").out
    timed = run("bench", compiled, "--data", tmp_path / "rows.csv", "--against", saved, "--seconds", 0)
    assert timed.code == 0
    assert "--data" in run("bench", compiled).err
    table[["id"]].to_csv(tmp_path / "ids.csv", index=False)
    assert "expected a header with 'size', 'brand'" in run("predict", compiled, tmp_path / "ids.csv").err
