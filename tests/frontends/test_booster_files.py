"""Native files as people save them, without their library, from other versions, and damaged."""

import json
import re
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.support import shares
from tests.support.booster_checks import BAND, assert_matches, assert_same_answers, edge_rows
from tests.support.booster_models import MODELS, release_of
from tests.support.booster_ranklib import TEXTS, walk_ensembles

pytestmark = pytest.mark.slow

TEXT_FILES = [
    *("lightgbm-table.txt", "lightgbm-linear-leaves.txt", "xgboost-table.json", "xgboost-vector-leaves.json"),
    *("xgboost-dart.json", "xgboost-linear.json", "catboost-lossguide-counters.json", "catboost-binary.json"),
    *("Random Forests.txt", "Linear Regression.txt"),
]
BINARY_FILES = ["xgboost-table.ubj", "catboost-every-counter.cbm", "catboost-depthwise.cbm"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def saved(folder):
    """The bytes of an example model, by its name and suffix."""

    def content(file_name):
        path = folder / file_name
        if path.stem in TEXTS:
            return TEXTS[path.stem].encode()
        if not path.exists():
            model = MODELS[path.stem]()[0]
            options = [path.suffix[1:]] if file_name.startswith("catboost") else []
            getattr(model, "booster_", model).save_model(str(path), *options)
        return path.read_bytes()

    return content


@pytest.fixture(scope="module")
def load(folder):
    def imported(content):
        if isinstance(content, dict):
            content = json.dumps(content).encode()
        (folder / "model").write_bytes(content)
        return import_model(folder / "model")

    return imported


def assert_same_model(model, expected):
    rows = edge_rows(expected, np.float64)
    assert repr(model.schema) == repr(expected.schema)
    assert_same_answers(interpret(model, rows), interpret(expected, rows))


@pytest.mark.parametrize("name", TEXT_FILES)
def test_text_saved_on_windows_is_the_same_model(name, saved, load):
    clean, resaved = load(saved(name)), load(b"\xef\xbb\xbf" + saved(name).replace(b"\n", b"\r\n") + b"\r\n")
    assert_same_model(resaved.model, clean.model)
    if clean.oracle:
        assert_matches(resaved.model, resaved.oracle)


@pytest.mark.parametrize("name", [name for name in TEXT_FILES if name.endswith(".json")])
def test_json_keys_may_come_in_any_order(name, saved, load):
    backwards = json.loads(saved(name), object_pairs_hook=lambda pairs: dict(reversed(pairs)))
    assert_same_model(load(backwards).model, load(saved(name)).model)


@pytest.mark.parametrize("name", TEXT_FILES + BINARY_FILES)
def test_a_file_needs_no_library(name, saved, load, monkeypatch):
    expected = load(saved(name))
    for library in "lightgbm", "xgboost", "catboost":
        monkeypatch.setitem(sys.modules, library, None)
    imported = load(saved(name))
    assert imported.oracle is None or imported.model.source.library == "RankLib"
    assert_same_model(imported.model, expected.model)


@pytest.mark.parametrize("kind", ["LambdaMART", "MART", "Random Forests"])
def test_ranklib_trees_round_to_float32_after_every_tree(kind, load):
    model = load(TEXTS[kind].encode()).model
    rows = edge_rows(model, np.float64)
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(interpret(model, rows)["predict"], walk_ensembles(TEXTS[kind], rows))
    assert (model.source.estimator, model.schema.wider_rows) == (kind, True)


@pytest.mark.parametrize("kind", TEXTS)
def test_ranklib_has_an_oracle_for_dense_and_sparse_rows(kind, load):
    imported = load(TEXTS[kind].encode())
    assert_matches(imported.model, imported.oracle)
    rows, predict = edge_rows(imported.model, np.float32), imported.oracle.answers["predict"]
    np.testing.assert_array_equal(predict(scipy.sparse.csr_array(rows)), predict(rows))
    assert imported.oracle.source.n_features_in_ == imported.model.schema.n_inputs


@pytest.mark.parametrize("kind", ["LambdaMART", "Random Forests"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("</split>", "<variance> 0.25 </variance><stats><output> 9 </output></stats></split>"),
        ("</tree>", "<gain> 3 </gain></tree>"),
        ("<ensemble>", '<ensemble name="a"><note> tuned </note>'),
        ("</ensemble>", "<features><feature> 9 </feature></features></ensemble>"),
        ("feature>", "Feature>"),
    ],
)
def test_ranklib_passes_over_tags_that_it_does_not_look_for(kind, old, new, load):
    imported = load(TEXTS[kind].replace(old, new).encode())
    assert_same_model(imported.model, load(TEXTS[kind].encode()).model)
    assert_matches(imported.model, imported.oracle)


def test_a_linear_regression_whose_intercept_ranklib_lost_gets_a_note(load):
    assert not load(TEXTS["Linear Regression"].encode()).notes
    (note,) = load(TEXTS["Linear Regression"].replace("0:0.25", "0:0.1").encode()).notes
    assert "in place of the intercept" in note


def test_ranklib_linear_models_add_float32_values_in_file_order(load):
    rows = np.array([[0.1, 0.2, 0.3, 0.4], [np.nan, 1e9, 7, -0.6]])
    x1, x2, x3, x4 = np.nan_to_num(rows).astype(np.float32).astype(float).T
    expected = {
        "Coordinate Ascent": 0.3 * x4 - 9.2e-5 * x1 + 0.7 * x2,
        "Linear Regression": 0.25 + 0.1 * x1 - 0.7 * x3,
    }
    for kind, scores in expected.items():
        np.testing.assert_array_equal(interpret(load(TEXTS[kind].encode()).model, rows)["predict"], scores)


@pytest.mark.parametrize("threshold", [0.0, BAND / 2, -BAND / 2, float(np.nextafter(-BAND, -1))])
def test_a_lightgbm_threshold_inside_the_zero_band(threshold, saved, load):
    text = saved("lightgbm-regression.txt")
    assert b" 1.0000000180025095e-35" in text
    imported = load(text.replace(b" 1.0000000180025095e-35", f" {threshold!r}".encode()))
    assert_matches(imported.model, imported.oracle)


def trees_of(document):
    return document["learner"]["gradient_booster"]["model"]["trees"]


def test_an_xgboost_threshold_of_minus_infinity_sends_every_number_right(saved, load):
    document = json.loads(saved("xgboost-squarederror.json"))
    for tree in trees_of(document):
        tree["split_conditions"][0] = -np.inf
    imported = load(json.dumps(document).replace("-Infinity", "-1e39").encode())
    assert_matches(imported.model, imported.oracle)


@pytest.mark.skipif(release_of(xgboost) < (3, 2), reason="the other tests read this layout there")
def test_xgboost_2_kept_vector_leaves_among_all_nodes(saved, load):
    document = json.loads(saved("xgboost-vector-leaves.json"))
    expected = load(document).model
    for tree in trees_of(document):
        values, rows = np.reshape(tree.pop("leaf_weights"), (-1, 3)), np.array(tree["right_children"])
        is_leaf = np.array(tree["left_children"]) < 0
        tree["base_weights"] = values[rows * is_leaf].ravel().tolist()
        tree["right_children"] = np.where(is_leaf, -1, rows).tolist()
    assert_same_model(load(document | {"version": [2, 1, 0]}).model, expected)


def test_xgboost_1_kept_a_wrappers_labels_in_the_file(saved, load):
    document = json.loads(saved("xgboost-logistic.json"))
    document["learner"]["attributes"]["scikit_learn"] = json.dumps({"classes_": ["no", "yes"]})
    model, X = MODELS["xgboost-logistic"]()
    labels = interpret(load(document | {"version": [1, 2, 0]}).model, X)["predict"]
    np.testing.assert_array_equal(labels == "yes", model.predict(X) == 1)


@pytest.mark.parametrize(("version", "sorts"), [([3, 2, 0], False), ([3, 3, 0], False), ([3, 4, 0], True)])
def test_xgboost_sorts_its_quantiles_from_3_4_on(version, sorts, saved, load):
    imported = load(json.loads(saved("xgboost-quantiles.json")) | {"version": version})
    answers = interpret(imported.model, MODELS["xgboost-quantiles"]()[1])
    margins = answers["raw_scores"]
    assert (np.sort(margins) != margins).any()
    np.testing.assert_array_equal(answers["predict"], np.sort(margins) if sorts else margins)
    assert imported.oracle is None or sorts == (release_of(xgboost) >= (3, 4))


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("lightgbm-table.txt", "version=v4", "version=v5", "format 'v5'"),
        ("lightgbm-table.txt", "objective=binary", "objective=novel", "objective 'novel'"),
        ("lightgbm-table.txt", "sigmoid:1", "sigmoid:1 tilt:2", "binary tilt"),
        ("lightgbm-table.txt", "shrinkage=", "leaf_power=", "unknown field 'leaf_power'"),
        ("xgboost-table.json", "binary:logistic", "binary:novel", "objective 'binary:novel'"),
        ("xgboost-table.json", '"tree_info"', '"tree_scale":[],"tree_info"', "unknown field 'tree_scale'"),
        ("xgboost-table.json", r'"version":\[\d+', '"version":[40', "XGBoost 40.*install that version"),
        ("xgboost-table.json", '"num_class"', '"scale":"2","num_class"', "unknown field 'scale'"),
        ("xgboost-table.json", '"num_nodes"', '"oblique":"1","num_nodes"', "unknown field 'oblique'"),
        ("xgboost-table.json", '"feature_names"', '"link":"","feature_names"', "unknown field 'link'"),
        ("xgboost-linear.json", '"weights"', '"powers":[],"weights"', "unknown field 'powers'"),
        ("catboost-binary.json", '"float_features"', '"text_features":[],"float_features"', "text_features"),
        ("catboost-binary.json", '"model_info"', '"tree_weights":[],"model_info"', "'tree_weights'"),
        ("catboost-binary.json", '"leaf_values"', '"leaf_slopes":[],"leaf_values"', "'leaf_slopes'"),
        ("MART.txt", "MART", "RankBoost", "RankBoost models"),
    ],
)
def test_what_is_not_understood_is_refused_by_name(name, old, new, message, saved, load):
    with pytest.raises(UnsupportedModelError, match=message):
        load(re.sub(old, new, saved(name).decode(), count=1).encode())


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("lightgbm-table.txt", r"left_child=\S+", "left_child=0", "cycle"),
        ("lightgbm-table.txt", r"left_child=\S+", "left_child=11", "child is outside"),
        ("lightgbm-table.txt", r"split_feature=\S+", "split_feature=5", "feature outside"),
        ("lightgbm-table.txt", r"num_leaves=\S+", "num_leaves=2000000000", "expected 2000000000 values"),
        (
            "lightgbm-table.txt",
            r"max_feature_idx=4",
            "max_feature_idx=60000000",
            "each of its 60000001 columns",
        ),
        ("lightgbm-table.txt", r"(?s)Tree=1\n.*?Tree=2", "Tree=2", "trees are missing"),
        ("xgboost-table.json", r'"left_children":\[1', '"left_children":[0', "child is outside"),
        ("xgboost-table.json", r'"split_indices":\[\d+', '"split_indices":[5', "feature outside"),
        ("xgboost-table.json", r'"parents":\[\d+,0', '"parents":[2147483647,9999', "parents"),
        ("xgboost-dart.json", r'"num_feature":"5","num_t', '"num_feature":"60000000","num_t', "60000000 col"),
        ("xgboost-table.json", '"num_target":"1"', '"num_target":"2000000000"', "too few leaves"),
        ("catboost-binary.json", r'"split_index":\d+', '"split_index":9999', "test that is not there"),
        ("catboost-binary.json", r'"flat_feature_index":4', '"flat_feature_index":60000000', "columns"),
        ("MART.txt", "<feature>", "<gain> 1 </gain><feature>", "neither a split nor a leaf"),
        ("MART.txt", r"<feature> \d", "<feature> 0", "start at 1"),
        ("MART.txt", r"<feature> \d", "<feature> 60000000", "the limit is"),
        ("MART.txt", "<ensemble>", '<!DOCTYPE a [<!ENTITY b "c">]><ensemble>', "damaged"),
        ("Random Forests.txt", "bags = 3", "bags = 4", "expected 4 ensembles, got 3"),
    ],
)
def test_damage_is_named_before_much_is_allocated(name, old, new, message, saved, load):
    damaged = re.sub(old, new, saved(name).decode(), count=1).encode()
    tracemalloc.start()
    try:
        with pytest.raises(ModelError, match=message):
            load(damaged)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_chain_past_the_depth_limit_is_refused_and_one_below_it_is_read(load):
    def chain(depth):
        split = "<split><feature>1</feature><threshold>0</threshold><split><output>1</output></split>"
        body = split * depth + "<split><output>2</output></split>" + "</split>" * depth
        return f'## MART\n<ensemble><tree weight="1">{body}</tree></ensemble>'.encode()

    assert interpret(load(chain(2000)).model, np.array([[-1.0], [1.0]]))["predict"].tolist() == [1, 2]
    with pytest.raises(ModelError, match="levels deep"):
        load(chain(10_000))


@pytest.mark.parametrize("name", [name for name in TEXT_FILES + BINARY_FILES if "Regression" not in name])
def test_a_file_that_is_cut_short_is_refused(name, saved, load):
    content = saved(name)
    for length in np.linspace(20, len(content) - 20, 12).astype(int):
        with pytest.raises(ModelError):
            load(content[:length])


TOKENS = [
    "",
    "0",
    "1",
    "-1",
    "2",
    "7",
    "0.5",
    "1e999",
    "NaN",
    "4294967296",
    "9" * 30,
    "null",
    "[]",
    "{}",
    '"x"',
]


def scores_or_is_refused(load, content):
    """Whatever is accepted can be scored, by the interpreter and by the library that was handed it."""
    try:
        imported = load(bytes(content))
    except ModelError:
        shares.count(accepted=False)
        return
    shares.count(accepted=True)
    rows = np.random.default_rng(0).integers(-1, 3, (8, imported.model.schema.n_inputs)).astype(float)
    assert len(interpret(imported.model, rows)["predict"]) == len(rows)
    if imported.oracle:
        assert len(imported.oracle.answers["raw_scores"](imported.oracle.decode(rows))) == len(rows)


@pytest.mark.parametrize("name", TEXT_FILES)
@shares.accepts(at_least=0.2)
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True), token=st.sampled_from(TOKENS))
def test_any_word_of_a_text_file_may_be_damaged(name, saved, load, random, token):
    content = saved(name)
    # A damaged key is nearly always refused, so half of the words are fractions, which reach the scoring.
    word = random.choice(list(re.finditer(random.choice([rb"[\w.+-]+", rb"-?\d+\.[\w+-]+"]), content)))
    scores_or_is_refused(load, content[: word.start()] + token.encode() + content[word.end() :])


@pytest.mark.parametrize("token", [b"NaN", b"1e999"])
def test_catboost_is_not_given_a_number_that_crashes_its_reader(saved, load, token):
    content = saved("catboost-lossguide-counters.json")
    damaged, count = re.subn(rb'("split":\s*{\s*"border":)[^,]+', rb"\g<1>" + token, content, count=1)
    assert count == 1
    assert load(damaged).oracle is None


def test_xgboost_is_not_given_leaves_of_negative_width(saved, load):
    content = re.sub(rb'"size_leaf_vector":"\d"}}', b'"size_leaf_vector":"-1"}}', saved("xgboost-dart.json"))
    with pytest.raises(ModelError, match="leaves hold -1 values"):
        load(content)


@pytest.mark.parametrize("name", BINARY_FILES)
@shares.accepts(at_least=0.2)
@settings(max_examples=80)
@given(random=st.randoms(use_true_random=True), patch=st.binary(min_size=1, max_size=4))
def test_any_bytes_of_a_binary_file_may_be_damaged(name, saved, load, random, patch):
    content = bytearray(saved(name))
    start = random.randrange(len(content))
    content[start : start + len(patch)] = patch
    scores_or_is_refused(load, content)
