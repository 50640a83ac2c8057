"""Boosters with categories of their own, after encoders and beside them in an ensemble."""

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

import flatwood
from flatwood.errors import UnsupportedModelError
from tests.support.customers import assert_agrees, customers
from tests.support.interpreted import score
from tests.support.sklearn_models import booster

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

TABLE = customers()[0].replace({"Bodø ": "Bodo"})
X = TABLE[["age", "town", "shop"]].astype({"town": "category", "shop": "category"})
Y = TABLE.shop + 3 * TABLE.town.str.len() + TABLE.age / 9
UNSEEN = X.assign(
    town=X.town.cat.rename_categories({"Oslo": "Rome"}), shop=X.shop.cat.rename_categories({5: 6})
)


def member(name):
    if name == "encoder":
        columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["town", "shop"]))
        return make_pipeline(columns, Ridge())
    kind, options = {
        "lightgbm": ("LGBMRegressor", {}),
        "xgboost": ("XGBRegressor", {"enable_categorical": True}),
        "catboost": ("CatBoostRegressor", {"cat_features": ("town", "shop")}),
    }[name]
    return booster(name, kind, **options)


def vote(*names):
    return VotingRegressor([(name, member(name)) for name in names]).fit(X, Y)


@pytest.mark.parametrize("names", [("lightgbm", "encoder"), ("encoder", "lightgbm")])
def test_an_encoder_shares_a_booster_s_columns(names):
    assert_agrees(vote(*names), X, UNSEEN)


def test_xgboost_s_refusal_of_an_unknown_category_holds_for_the_ensemble():
    pytest.importorskip("xgboost", "3.1")
    model = assert_agrees(vote("encoder", "xgboost"), X)
    with pytest.raises(ValueError, match="column"):
        score(model, UNSEEN)


def test_catboost_s_hashes_serve_every_member_and_it_still_refuses_a_gap(tmp_path):
    model = vote("lightgbm", "catboost", "encoder")
    compiled = flatwood.compile(model, tmp_path / "model.so", data=X)
    np.testing.assert_allclose(compiled.predict(UNSEEN), model.predict(UNSEEN), rtol=1e-12)
    with pytest.raises(ValueError, match="town"):
        compiled.predict(X.assign(town=X.town.shift()))


def test_catboost_s_members_may_know_other_categories(tmp_path):
    parts = X.town != "Oslo", X.town != "BERGEN"
    members = [
        (str(at), FrozenEstimator(member("catboost").fit(X[rows], Y[rows]))) for at, rows in enumerate(parts)
    ]
    model = VotingRegressor(members).fit(X, Y)
    np.testing.assert_array_equal(flatwood.compile(model, tmp_path / "model.so").predict(X), model.predict(X))


def test_an_encoder_s_codes_are_catboost_s_categories():
    encoder = OrdinalEncoder(dtype=int, handle_unknown="use_encoded_value", unknown_value=-1)
    catboost = booster("catboost", "CatBoostRegressor", cat_features=[0, 1])
    model = make_pipeline(make_column_transformer((encoder, ["town", "shop"])), catboost).fit(X, Y)
    assert_agrees(model, X, UNSEEN)


def test_catboost_takes_codes_beside_integers_only_in_a_table():
    def fitted(output):
        columns = make_column_transformer((OrdinalEncoder(dtype=int), ["town"]), remainder="passthrough")
        catboost = booster("catboost", "CatBoostRegressor", cat_features=[0])
        return make_pipeline(columns.set_output(transform=output), catboost).fit(rows, Y)

    rows = TABLE[["town", "shop"]]
    with pytest.raises(UnsupportedModelError, match="set_output"):
        flatwood.inspect(fitted("default"))
    assert_agrees(fitted("pandas"), rows)


def test_xgboost_is_not_checked_on_what_it_refuses_in_an_imputer_s_sparse_matrix():
    columns = make_column_transformer(
        (OneHotEncoder(), ["town"]), ("passthrough", ["score"]), sparse_threshold=1
    )
    model = make_pipeline(columns, SimpleImputer(), booster("xgboost", "XGBRegressor")).fit(TABLE, Y)
    assert_agrees(model, TABLE)
