"""What the comparison lets pass is what the contract allows, and no more."""

from contextlib import nullcontext

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

from flatwood.checking.comparison import Comparison
from flatwood.checking.rows.cases import Case
from flatwood.errors import MismatchError
from flatwood.frontends import import_model
from flatwood.ir import Builder, Output, Schema, Source, Tree, interpret
from flatwood.ir.links import sigmoid, softmax

EPS = np.finfo(float).eps


def stump(builder, *leaves):
    """The first leaf where column 0 is not positive, else the second."""
    values = np.array([leaves[0], *leaves], float).reshape(3, -1)
    links = np.array([1, -1, -1]), np.array([2, -1, -1])
    tree = Tree(*links, np.zeros(3, int), np.zeros(3), np.zeros(3, bool), values)
    return builder.forest(builder.inputs, [tree], np.zeros(values.shape[1]), np.float64)


def model_of(builder, raw, predict, classes=None):
    outputs = {"raw_scores": Output(raw, False), "predict": Output(predict, True, labels=classes is not None)}
    return builder.finish(Source("flatwood", "0", "Test"), Schema(len(builder.inputs)), outputs, classes)


def passes(model, row, name, change):
    rows = np.array([row], float)
    expected = interpret(model, rows)
    try:
        Comparison(model, Case("", rows, rows, "", expected)).compare(name, change(expected[name]), 0, 1, "")
    except MismatchError:
        return False
    return True


def test_a_sum_of_leaves_must_match_in_every_bit():
    builder = Builder(1)
    scores = stump(builder, 0.0, 0.3)
    model = model_of(builder, scores, scores)
    for name in model.outputs:
        assert passes(model, [1], name, lambda x: x)
        assert not passes(model, [1], name, lambda x: np.nextafter(x, 1))
        assert not passes(model, [-1], name, lambda x: -x)
        assert not passes(model, [1], name, lambda x: x * np.nan)


@pytest.mark.parametrize(("eps", "allowed"), [(60, True), (-60, True), (70, False), (np.inf, False)])
def test_a_link_may_differ_by_64_eps(eps, allowed):
    builder = Builder(1)
    scores = stump(builder, 0.0, 20.3)
    model = model_of(builder, scores, builder.apply("exp", scores))
    assert passes(model, [1], "predict", lambda x: x * (1 + eps * EPS)) == allowed


@pytest.mark.parametrize(("eps", "allowed"), [(7, True), (9, False)])
def test_a_linear_score_is_held_to_its_terms_not_to_their_sum(eps, allowed):
    builder = Builder(2)
    scores = builder.linear(builder.inputs, np.array([[0.1], [-0.1]]), np.zeros(1))
    model = model_of(builder, scores, sigmoid(builder, scores))
    error = eps * EPS * 2e6
    assert passes(model, [1e7, 1e7], "raw_scores", lambda x: x + error) == allowed
    assert passes(model, [1e7, 1e7], "predict", lambda p: p + error / 4) == allowed


def test_a_sum_that_overflows_has_no_one_answer():
    builder = Builder(3)
    scores = builder.linear(builder.inputs, np.array([[1.1], [1.1], [-1.1]]), np.zeros(1))
    assert passes(model_of(builder, scores, scores), [1e308] * 3, "predict", lambda x: np.full(1, 1.1e308))


@pytest.mark.parametrize("layout", ["dense", "sparse", "scaled sparse"])
def test_only_a_sparse_sum_whose_order_is_not_followed_may_stray_past_8_eps(layout):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 700))
    X[:, 0] = 1e6
    source = LinearRegression().fit(X[:2], [0, 1])
    source.coef_, source.intercept_ = rng.uniform(1, 1.1, 700), 0.0
    dense, sparse = source.predict(X), source.predict(csr_matrix(X))
    assert (np.abs(dense - sparse) > 8 * EPS * (np.abs(X) @ source.coef_)).any()
    if layout == "scaled sparse":
        source = make_pipeline(MaxAbsScaler().fit(np.ones((1, 700))), source)
    case = Case("", X, X, "", {"raw_scores": sparse}, sparse=layout != "dense")
    with nullcontext() if layout == "scaled sparse" else pytest.raises(MismatchError):
        Comparison(import_model(source).model, case).compare("raw_scores", dense, 0, len(X), "")


@pytest.mark.parametrize(("second", "allowed"), [(1.0, True), (1 - EPS, True), (1 - 1e-12, False)])
def test_a_label_may_differ_only_where_inexact_scores_tie(second, allowed):
    builder = Builder(1)
    scores = stump(builder, [0, 0, 0], [1, second, -5])
    winner = builder.reduce("argmax", softmax(builder, scores))
    model = model_of(builder, scores, winner, np.array(["a", "b", "c"]))
    assert passes(model, [1], "predict", lambda labels: np.array(["b"])) == allowed


def test_a_tie_between_exact_scores_has_one_right_label():
    builder = Builder(1)
    scores = stump(builder, [0, 0], [1, 1])
    model = model_of(builder, scores, builder.reduce("argmax", scores), np.array(["a", "b"]))
    assert not passes(model, [1], "predict", lambda labels: np.array(["b"]))
