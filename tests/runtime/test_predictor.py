import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.tree import DecisionTreeClassifier

import flatwood
from flatwood import ir
from flatwood.codegen.description import JSON_OFFSET, describe
from flatwood.errors import UnsupportedModelError
from flatwood_runtime.ordering import best_columns, best_rows
from flatwood_runtime.outputs import read_classes
from tests.support.runtime_models import TOWNS, forest, import_file, rows, summing

SCORES = st.sampled_from([0.0, -0.0, 1.0, 2.0, -np.inf, np.nan])


def test_members_are_those_of_the_source(model):
    common = {
        "audit",
        "info",
        "n_features_in_",
        "predict",
        "predict_one",
        "raw_scores",
        "encode",
        "score_encoded",
    }
    extra = {
        "forest": {"apply", "classes_", "predict_proba", "predict_proba_one", "top_k"},
        "summing": {"rank"},
        "coded": {"feature_names_in_", "top_k"},
    }
    for name, members in extra.items():
        assert {member for member in dir(model(name)) if not member.startswith("_")} == common | members
        assert {member for member in set().union(*extra.values()) if hasattr(model(name), member)} == members
    with pytest.raises(AttributeError, match="this compiled Sum has no predict_proba"):
        model("summing").predict_proba(rows())


def test_a_classifier(model):
    ours, source, X = model("forest"), forest(), rows()
    assert_array_equal(ours.classes_, source.classes_, strict=True)
    assert_array_equal(ours.apply(X), source.apply(X))
    for row in X[3], X[3].astype(np.float32), X[3].tolist(), tuple(X[3]), X[3].astype(int).tolist(), X[3:4]:
        assert ours.predict_one(row) == source.predict(X)[3]
        assert ours.predict_proba_one(row) == source.predict_proba(X)[3].tolist()
    labels, scores = ours.top_k(X, k=2)
    assert_array_equal(labels[:, 0], source.predict(X))
    assert_array_equal(scores, -np.sort(-source.predict_proba(X))[:, :2])
    with pytest.raises(ValueError, match="expected one row, got 60"):
        ours.predict_one(X)


def test_several_targets(tmp_path):
    X = rows()
    source = DecisionTreeClassifier(random_state=0).fit(X, np.stack([X[:, 0] > 4, X[:, 1] % 3 + 5], 1))
    loaded = flatwood.compile(source, tmp_path / "targets.so")
    for ours in loaded, import_file(tmp_path / "targets.so"):
        assert_array_equal(ours.predict(X), source.predict(X), strict=True)
        np.testing.assert_equal(ours.predict_proba(X), source.predict_proba(X))
        np.testing.assert_equal(ours.classes_, source.classes_)
        assert ours.predict_proba_one(X[0]) == [part[0].tolist() for part in source.predict_proba(X)]


def test_calls_keep_no_references(model):
    ours, X = model("forest"), rows()
    watched = X, ours.predict_one(X[0]), X.dtype, ours.predict(X).dtype

    def call_each():
        ours.predict(X), ours.predict_proba(X), ours.predict_one(X[0]), ours.predict(X.astype(object))

    call_each()  # The first call imports modules, which keep the dtypes that they name.
    before = list(map(sys.getrefcount, watched))
    for _ in range(200):
        call_each()
    assert list(map(sys.getrefcount, watched)) == before


def test_n_jobs(model):
    X = rows(50_000)
    for n_jobs in None, 2, -1, np.int8(3), 10**12:
        assert_array_equal(model("summing").predict(X, n_jobs=n_jobs), X.sum(axis=1))
    for n_jobs in 0, -2:
        with pytest.raises(ValueError, match="n_jobs"):
            model("summing").predict(X, n_jobs=n_jobs)


def test_rank(model):
    X = np.array([1.0, 3, 3, 2, 5])[:, None] * [1, 0, 0, 0]
    assert model("summing").rank(X).tolist() == [4, 1, 2, 3, 0]
    assert model("summing").rank(X, k=2, qid=["z", "a", "a", "z", "a"]).tolist() == [3, 0, 4, 1]
    with pytest.raises(ValueError, match="one qid for each of 5 rows"):
        model("summing").rank(X, qid=[1])
    with pytest.raises(ValueError, match="expected k of 0 or more"):
        model("summing").rank(X, k=-1)


def by_score(scores, indices):
    return sorted(indices, key=lambda i: (1, 0) if np.isnan(scores[i]) else (0, -scores[i]))


@given(st.lists(st.tuples(SCORES, st.integers(0, 3))), st.none() | st.integers(0, 3))
def test_queries_are_ranked_each_by_itself(pairs, k):
    scores, qid = np.array(pairs).reshape(-1, 2).T
    expected = [i for query in dict.fromkeys(qid) for i in by_score(scores, np.flatnonzero(qid == query))[:k]]
    assert best_rows(scores, k, qid).tolist() == expected


@pytest.mark.parametrize("decimals", [0, 15])
@pytest.mark.parametrize("odd", [[], [np.nan, -np.inf, np.nan, 0.0, -0.0]])
def test_many_rows_are_ranked_like_few(decimals, odd):
    scores = np.concatenate([odd, np.random.default_rng(0).normal(size=3000).round(decimals), odd])
    expected = by_score(scores, range(len(scores)))
    for k in None, 10, 2000:
        assert best_rows(scores, k, None).tolist() == expected[:k]


@given(st.lists(SCORES, min_size=20, max_size=40), st.integers(0, 3), st.booleans())
def test_best_columns_break_ties_by_position(scores, k, keep_nan):
    scores = np.array(scores) if keep_nan else np.nan_to_num(scores)
    assert best_columns(scores[None], k).tolist() == [by_score(scores, range(len(scores)))[:k]]


def test_info_gives_the_schema(model):
    info = model("labelled").info
    assert (info["tags"], info["source"]["estimator"]) == ({"model": "labelled"}, "Echo")
    assert info["isa"] in info["isas"]
    assert [(c["name"], c["type"], c["missing"], c.get("categories")) for c in info["columns"]] == [
        ("age", "number", "accepted", None),
        ("town", "category", "accepted", list(TOWNS)),
        ("size", "category", "accepted", [10, 20, 2.5]),
        ("shop", "category", "refused", None),
        ("net_pay", "number", "refused", None),
    ]
    runs = [(c["column"], c["count"], c["missing"]) for c in model("unnamed").info["columns"]]
    assert runs == [(0, 2, "accepted"), (2, 1, "refused")]


@pytest.mark.parametrize(
    "classes",
    [
        np.array([True, False]),
        np.array([0.1, np.inf], np.float32),
        np.array([1, 2**64 - 1], np.uint64),
        np.array(["a\0b", "\ud800é"], "U9"),
        np.array([b"\xff", b"x"]),
        np.array(["2020-01-01", "NaT"], "M8[ns]"),
        np.array([1, 1.5, "1", None, True], object),
    ],
    ids=lambda classes: classes.dtype.str,
)
def test_labels_of_any_type_come_back(classes):
    text = describe(replace(summing(), classes=classes), {})[JSON_OFFSET:-1]
    restored = read_classes(json.loads(text.decode("ascii"), parse_constant=pytest.fail)["classes"])
    assert_array_equal(restored, classes, strict=True)
    assert list(map(type, restored)) == list(map(type, classes))


def test_labels_that_json_cannot_hold_are_refused():
    with pytest.raises(UnsupportedModelError, match="is a frozenset"):
        describe(replace(summing(), classes=np.array([frozenset()])), {})


def test_a_million_columns_take_little_room():
    builder = ir.Builder(10**6)
    builder.require(builder.inputs, builder.inputs, allow_nan=False, limit=np.inf)
    output = ir.Output(builder.linear(builder.inputs, np.ones((10**6, 1)), np.zeros(1)), flat=True)
    wide = builder.finish(summing().source, ir.Schema(10**6), {"raw_scores": output, "predict": output})
    assert len(describe(wide, {})) < 1000
