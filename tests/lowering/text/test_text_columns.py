"""Vectorizers beside other columns, compiled. Each build has already passed its own check."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer, OneHotEncoder, StandardScaler

import flatwood
from flatwood.errors import MismatchError, UnsupportedModelError
from flatwood_runtime import abi, load
from flatwood_runtime.importing import import_copy
from flatwood_runtime.native import Rows
from tests.support.commands import run
from tests.support.sklearn_models import booster
from tests.support.titles import AWKWARD, assert_top_k, listings

pytestmark = pytest.mark.slow

TABLE, CLASSES = listings()
SOME = TABLE[:40]


def columns(title, notes, **options):
    parts = [
        ("title", title, "title"),
        ("price", StandardScaler(), ["price"]),
        ("notes", notes, "notes"),
        ("brand", OneHotEncoder(), ["brand"]),
    ]
    return ColumnTransformer(parts, remainder="passthrough", **options)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A pipeline, its pickle and its compiled file."""
    folder = tmp_path_factory.mktemp("mixed")
    title, notes = TfidfVectorizer(ngram_range=(1, 2)), CountVectorizer(binary=True, lowercase=False)
    first = columns(title, notes, transformer_weights={"notes": 0.3})
    source = make_pipeline(first, LogisticRegression()).fit(TABLE, CLASSES)
    saved, compiled = folder / "model.pkl", folder / "listings.so"
    saved.write_bytes(pickle.dumps(source))
    assert run("compile", saved, "-o", compiled).code == 0
    return source, saved, compiled


@pytest.fixture(scope="module", params=["load", "import"])
def ours(request, built):
    return load(built[2]) if request.param == "load" else import_copy(built[2].read_bytes(), "listings")


def test_answers_have_the_bits_of_scikit_learn(built, ours):
    awkward = TABLE[: len(AWKWARD)].assign(title=pd.Series(AWKWARD, dtype=object))
    source, many = built[0], pd.concat([awkward, *[TABLE] * 10])
    np.testing.assert_array_equal(ours.decision_function(many, n_jobs=2), source.decision_function(many))
    assert [ours.predict_one(row) for row in SOME.to_dict("records")] == source.predict(SOME).tolist()
    assert [ours.predict_one(row) for row in SOME.to_numpy().tolist()] == source.predict(SOME).tolist()
    assert_top_k(ours, SOME, ours.predict_proba(SOME), source.classes_)
    assert [ours.predict_one(row) for row in awkward.to_dict("records")] == source.predict(awkward).tolist()
    assert ours.predict(SOME[:0]).shape == (0,)
    assert [column["type"] for column in ours.info["columns"]][:4] == ["number", "text", "category", "text"]


CONTAINERS = {
    "reversed": lambda t: t.iloc[:, ::-1],
    "typed": lambda t: t.astype({"title": "string", "notes": "category"}),
    "arrow-backed": lambda t: t.astype({"title": pd.ArrowDtype(pa.string())}),
    "polars": lambda t: pl.DataFrame(t.to_dict("list")),
    "arrow": pa.Table.from_pandas,
    "arrow-chunks": lambda t: pa.concat_tables([pa.Table.from_pandas(t)[:7], pa.Table.from_pandas(t)[7:]]),
    "dict": lambda t: t.to_dict("list"),
    "dict-of-series": dict,
    "records": lambda t: t.to_dict("records"),
    "rows": lambda t: t.to_numpy().tolist(),
    "objects": lambda t: t.to_numpy(),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_containers(built, ours, name):
    expected = built[0].decision_function(SOME)
    np.testing.assert_array_equal(ours.decision_function(CONTAINERS[name](SOME)), expected)
    holed = SOME.assign(title=pd.Series([*SOME.title[:9], None, *SOME.title[10:]], dtype=object))
    with pytest.raises(ValueError, match=r"row 9, column 1 \('title'\): expected a text, got"):
        ours.predict(CONTAINERS[name](holed))


@pytest.mark.parametrize("name", ["polars", "arrow", "records", "rows", "objects"])
def test_the_check_takes_any_container(built, name):
    assert flatwood.verify(built[0], load(built[2]), CONTAINERS[name](SOME)).data_rows == len(SOME)


def test_bad_input(ours):
    with pytest.raises(ValueError, match=r"row 0, column 1 \('title'\): expected a text, got 0\.0"):
        ours.predict(np.zeros((2, 5)))
    with pytest.raises(ValueError, match=r"row 0, column 3 \('notes'\): expected a text, got 0"):
        ours.predict_one([1.0, "fine", "acme", 0, 2])
    with pytest.raises(ValueError, match=r"row 1, column 0 \('price'\): the value is missing"):
        ours.predict(SOME[:2].assign(price=[1, np.nan]))
    with pytest.raises(ValueError, match="score_encoded takes no texts"):
        ours.score_encoded("predict", np.zeros((1, 5)))


@pytest.mark.parametrize(
    ("number", "starts", "status"),
    [
        (1, [0, 2, 4], abi.OK),
        (2, [0, 2, 4], abi.BAD_TEXT),
        (0.5, [0, 2, 4], abi.BAD_TEXT),
        (np.nan, [0, 2, 4], abi.BAD_TEXT),
        (0, [0, 9, 4], abi.BAD_TEXT),
        (0, [0], abi.BAD_ARGUMENT),
    ],
)
def test_the_c_api_checks_the_numbers_of_texts(built, number, starts, status):
    texts = np.frombuffer(b"abcd", np.uint8), np.array(starts)
    rows = Rows(np.array([[1.0, number, 0, 0, 2]]), texts=texts)
    fault = load(built[2])._library.score(abi.RAW_SCORES, rows, np.empty((1, 3)), abi.FLOAT64, 1)
    assert (fault[0] if fault else abi.OK) == status


def test_commands(built, tmp_path):
    source, saved, compiled = built
    table = SOME.assign(title=["NA", "007", 'a "fresh",\nword3n1', *SOME.title[3:]])
    table.to_csv(tmp_path / "rows.csv", index=False)
    table.to_parquet(tmp_path / "rows.parquet")
    for path in tmp_path / "rows.csv", tmp_path / "rows.parquet":
        scores = run("predict", compiled, path, "--method", "raw_scores").out.splitlines()
        np.testing.assert_array_equal(np.loadtxt(scores, delimiter=","), source.decision_function(table))
        assert "and on 40 rows" in run("verify", saved, compiled, "--data", path).out
        assert run("bench", compiled, "--data", path, "--against", saved, "--seconds", 0).code == 0
    assert "text" in run("inspect", compiled).out
    assert "--data" in run("bench", compiled).err


def test_the_check_notices_another_vectorizer(built):
    other = pickle.loads(pickle.dumps(built[0]))
    other[0].named_transformers_["notes"].lowercase = True
    with pytest.raises(MismatchError, match="texts beside float64 values"):
        flatwood.verify(other, built[2])


def topics():
    return make_pipeline(TfidfVectorizer(), TruncatedSVD(4, random_state=0), Normalizer())


TREES = {
    "forest": lambda: [columns(topics(), CountVectorizer()), RandomForestClassifier(4, random_state=0)],
    # Seven signed columns make counts cancel out, which XGBoost tells from those that are absent.
    "xgboost": lambda: [
        columns(HashingVectorizer(n_features=7), topics(), sparse_threshold=1),
        booster("xgboost", "XGBClassifier"),
    ],
    "lightgbm-dense": lambda: [
        columns(TfidfVectorizer(), CountVectorizer(), sparse_threshold=0),
        StandardScaler(),
        booster("lightgbm", "LGBMClassifier"),
    ],
    "voting": lambda: [
        columns(HashingVectorizer(n_features=64), CountVectorizer()),
        VotingClassifier(
            [("trees", booster("xgboost", "XGBClassifier")), ("sums", LogisticRegression())], voting="soft"
        ),
    ],
    "weighed-after": lambda: [
        columns(TfidfVectorizer(), CountVectorizer()),
        MaxAbsScaler(),
        SelectKBest(k=100),
        Normalizer(),
        booster("lightgbm", "LGBMClassifier"),
    ],
}


@pytest.mark.parametrize("name", TREES)
def test_trees(tmp_path, name):
    source = make_pipeline(*TREES[name]()).fit(TABLE, CLASSES)
    strategy = "auto" if name == "xgboost" else "walk"  # one circuit is enough, as it is slow to compile
    compiled = flatwood.compile(source, tmp_path / "model.so", python=False, data=TABLE, strategy=strategy)
    np.testing.assert_allclose(compiled.predict_proba(TABLE), source.predict_proba(TABLE), rtol=1e-6)


def test_an_array_with_a_million_hashed_columns(tmp_path):
    first = make_column_transformer((HashingVectorizer(), 1), ("passthrough", [0]))
    X = TABLE[["price", "title"]].to_numpy()
    source = make_pipeline(first, MaxAbsScaler(), SGDClassifier(random_state=0)).fit(X, CLASSES == 1)
    compiled = flatwood.compile(source, tmp_path / "model.so", python=False)
    np.testing.assert_array_equal(compiled.decision_function(X), source.decision_function(X))


def test_shap_values_are_refused(tmp_path):
    source = make_pipeline(*TREES["forest"]()).fit(TABLE, CLASSES)
    with pytest.raises(UnsupportedModelError, match=r"SHAP .* text column"):
        flatwood.compile(source, tmp_path / "model.so", explain=True)
