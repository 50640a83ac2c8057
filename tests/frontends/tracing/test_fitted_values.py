"""Code that looks the rows up in what it fitted, or compares them with it, and arrays of any shape."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, LabelBinarizer, LabelEncoder, StandardScaler

from flatwood import checking
from flatwood.errors import ModelError
from flatwood.frontends import import_model
from tests.support.traced_steps import ARRAY, NUMBERS, PEOPLE, Own, assert_agrees, y

POINTS, EDGES = ARRAY[:4], np.sort(ARRAY[:40, 1])
BY_SEX = PEOPLE.groupby("sex")["age"].agg(["mean", "std"])
BY_BOTH = PEOPLE.groupby(["sex", "kids"])["age"].mean()
TOWNS = pd.Index(["Oslo", "Lund"])
ENCODERS = defaultdict(LabelEncoder, sex=LabelEncoder().fit(PEOPLE["sex"]))
BINARIZER = LabelBinarizer().fit(["f", "m", "x"])
BY_AGE = Ridge().fit(NUMBERS[["age"]], y)
RANKED = pd.CategoricalDtype(["Oslo", "Bath", "Lund"], ordered=True)
WIDE = np.c_[ARRAY, ARRAY[::-1]]


def one_hot(X):
    out = np.zeros(X.shape)
    out[np.arange(len(X)), X.argmax(axis=1)] = 1
    return np.c_[out, X[np.arange(len(X)), X.argmin(axis=1)]]


def filled_by_position(X):
    X = np.array(X, float)
    places = np.where(np.isnan(X))
    X[places] = np.take(POINTS[0], places[1])
    return X


def filled_by_a_model(X):
    X, is_missing = X.copy(), X["pay"].isna()
    X.loc[is_missing, "pay"] = BY_AGE.predict(X.loc[is_missing, ["age"]])
    return X


def limited(X):
    if X["age"].min() < 0 or not X["kids"].max() <= 20:
        raise ValueError("out of range")
    return X


CASES = {
    "an array": (lambda X: np.c_[EDGES[np.digitize(X[:, 1], EDGES[1:])], POINTS[X.argmax(axis=1)]], ARRAY),
    "an identity": (lambda X: np.eye(9)[X[:, 2].astype(int)], ARRAY),
    "edges": (lambda X: np.c_[pd.cut(X[:, 1], EDGES, labels=False), EDGES.searchsorted(X[:, 0])], ARRAY),
    "a method": (pd.DataFrame.abs, NUMBERS),
    "loc": (lambda X: np.c_[BY_SEX.loc[X.sex, "mean"].to_numpy(), BY_SEX.reindex(X.sex).to_numpy()], PEOPLE),
    "an index": (
        lambda X: np.c_[TOWNS.get_indexer(X.town), X.set_index(["sex", "kids"]).index.map(BY_BOTH)],
        PEOPLE,
    ),
    "encoders": (lambda X: np.c_[ENCODERS["sex"].transform(X.sex), BINARIZER.transform(X.sex)], PEOPLE),
    "ordered": (lambda X: (X.town.astype(RANKED) >= "Bath").to_frame(), PEOPLE),
    "nullable": (
        lambda X: pd.cut(X.pay, [0, 9, 99], labels=False).astype("Int64").fillna(5).to_frame(),
        PEOPLE,
    ),
    "kernels": (lambda X: np.c_[rbf_kernel(X, POINTS, gamma=0.1), cosine_similarity(X, POINTS)], ARRAY),
    "distances": (lambda X: np.c_[cdist(X, POINTS), np.linalg.norm(X[:, None] - POINTS, axis=2)], ARRAY),
    "einsum": (lambda X: np.c_[np.einsum("ij,kj->ik", X, POINTS), np.einsum("ij,ij->i", X, X)], ARRAY),
    "blocks": (
        lambda X: np.hstack([X.reshape(-1, 2, 3).sum(axis=1), X.reshape(len(X), 3, 2).max(axis=2)]),
        WIDE,
    ),
    "moved": (lambda X: np.c_[np.insert(X, 1, 7, axis=1), np.roll(X, 1, axis=1), np.hsplit(X, 2)[1]], WIDE),
    "transposed": (lambda X: np.c_[np.stack([X[:, 0], X[:, 1]]).max(axis=0), (POINTS @ X.T).T], ARRAY),
    "in order": (lambda X: np.c_[np.sort(X), np.percentile(X, [10, 75], axis=1).T, np.cumsum(X, 1)], WIDE),
    "a table's row": (lambda X: np.c_[X.cumsum(axis=1), X.diff(axis=1), X.bfill(axis=1)], NUMBERS),
    "its quantile": (lambda X: np.c_[X.quantile(0.3, axis=1), X.nunique(axis=1)], NUMBERS),
    "scipy": (lambda X: np.c_[special.softmax(X, 1), special.logit(stats.norm.cdf(X / 9))], ARRAY),
    "pieces": (
        lambda X: np.piecewise(X, [X < 0, X > 2], [np.negative, 2, lambda x: np.polyval([1, 2], x)]),
        ARRAY,
    ),
    "one hot": (one_hot, ARRAY),
    "by position": (filled_by_position, NUMBERS),
    "by a model": (filled_by_a_model, NUMBERS),
    "limits": (limited, NUMBERS),
    "eval": (lambda X: X.assign(a=X.eval("age > 30 & kids < 2 or pay > 20")), NUMBERS),
}


@pytest.mark.parametrize(("function", "X"), CASES.values(), ids=CASES)
def test_it_agrees(function, X):
    assert_agrees(FunctionTransformer(function).fit(X), X, "transform")


def test_code_that_cannot_run_in_float32_is_checked_in_float64():
    model = make_pipeline(FunctionTransformer(filled_by_a_model), Ridge()).fit(NUMBERS, y)
    assert checking.prepare(import_model(model)).cases[0].answered_by.startswith("scikit-learn")


TABLE = PEOPLE.assign(town_size=PEOPLE["kids"] * 2, sex=PEOPLE["sex"].str.upper()).fillna({"pay": 0})
DUMMIES = list(pd.get_dummies(TABLE))


def supplied(X):
    X = pd.get_dummies(X, columns=["town", "sex"])
    for name in set(DUMMIES) - set(X.columns):
        X[name] = 0
    X["constant"] = 1
    return X[[*DUMMIES, "constant"]]


@pytest.mark.parametrize(
    "function",
    [
        supplied,
        lambda X: pd.get_dummies(X).reindex(columns=DUMMIES, fill_value=0),
        lambda X: pd.get_dummies(X, columns=["town", "sex"]).reindex(columns=DUMMIES, fill_value=0),
    ],
)
def test_the_columns_behind_dummies_are_found(function):
    imported = assert_agrees(make_pipeline(Own(function), Ridge()).fit(TABLE, y), TABLE)
    assert set(imported.model.schema.names) == set(TABLE)


def test_dummies_that_look_like_columns_need_data():
    table = PEOPLE[["age", "sex"]]
    model = make_pipeline(Own(lambda X: pd.get_dummies(X).reindex(columns=["age", "sex_f"])), Ridge())
    with pytest.raises(ModelError, match="pass some of its rows as data="):
        import_model(model.fit(table, y))


def with_dummies(table, *names):
    step = Own(lambda X: pd.get_dummies(X, columns=["town", "sex"]).reindex(columns=names, fill_value=0))
    return make_pipeline(step, Ridge()).fit(table, y)


def test_a_column_that_could_be_the_first_dummy_needs_data():
    model = with_dummies(TABLE, "age", "town_size", "sex_F")
    with pytest.raises(ModelError, match="pass some of its rows as data="):
        import_model(model)
    assert_agrees(model, TABLE, data=TABLE)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*takes only tables and dicts")
def test_a_column_that_was_taken_for_a_dummy_is_not_passed_over(compiled):
    table = TABLE.assign(town=TABLE["town"].str.lower())
    predictor = compiled(model := with_dummies(table, "age", "town_lund", "town_oslo"))
    row = table.dropna().iloc[0].to_dict()
    assert predictor.predict_one(row) == pytest.approx(model.predict(pd.DataFrame([row]))[0])
    with pytest.raises(ValueError, match="'town_lund', which was taken for a dummy"):
        predictor.predict(table.assign(town_lund=1))
    with pytest.raises(ValueError, match="'town_lund', which was taken for a dummy"):
        predictor.predict_one(row | {"town_lund": 1})


def test_a_width_that_grows_with_the_input_s_is_found():
    step = Own(lambda X: np.c_[np.asarray(X), np.asarray(X) ** 2, np.asarray(X)[:, 0]])
    assert_agrees(make_pipeline(step, StandardScaler()).fit(WIDE), WIDE, "transform")
