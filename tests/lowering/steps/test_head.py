"""The head, on blocks of rows and on one, and the exponential of its links."""

import math
from decimal import Decimal

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from flatwood.frontends import import_model
from flatwood.ir import ALWAYS_FLOAT32, Builder, interpret
from flatwood.ir.links import softmax
from flatwood.lowering import lower
from flatwood.passes import optimise
from tests.support.native import BATCH_SIZES, build_unchecked, in_batches
from tests.support.random_models import finish, random_forest


def test_only_a_costly_head_is_compiled_apart():
    builder = Builder(3)
    scores = builder.linear(builder.inputs, np.ones((3, 9)), np.zeros(9))
    assert lower(optimise(finish(builder, scores, softmax(builder, scores))), "auto").head.head_lanes > 1
    assert not lower(optimise(random_forest(0, n_trees=50)[0]), "auto").head


@pytest.mark.slow
def test_exp_is_within_a_last_place_and_has_the_same_bits_everywhere(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(1)
    model = finish(builder, builder.apply("exp", builder.inputs))
    edges = np.array([0, -700, -746, 710, -745.1332191019411, -708.3964185322641, 709.782712893384])
    halves = (np.arange(-1075, 1024, 3) + 0.5) * np.log(2)
    drawn = rng.uniform(-750, 712, 3000), rng.normal(0, 9, 3000), rng.normal(0, 1, 500) ** 31 % 1
    x = np.concatenate([edges, np.nextafter(edges, -1e3), np.nextafter(edges, 1e3), halves, *drawn])
    exact = np.array([float(Decimal(each).exp()) for each in x])
    extremes = np.tile([np.nan, np.inf, -np.inf, 1e308, -1e308, 5e-324, -0.0], 9)[:, None]

    predictors = build_unchecked(model, tmp_path, monkeypatch)
    first = predictors[0].raw_scores(x[:, None])
    assert np.abs(first.ravel().view(np.int64) - exact.view(np.int64)).max() <= 1
    assert_array_equal(np.isinf(first.ravel()), np.isinf(exact))
    for predictor in predictors:
        assert_array_equal(predictor.raw_scores(extremes).ravel(), [np.nan, np.inf, 0, np.inf, 0, 1, 1] * 9)
        for size in BATCH_SIZES:
            assert_array_equal(in_batches(predictor.raw_scores, x[:, None], size), first)


@pytest.mark.slow
def test_a_row_of_exponentials_does_not_depend_on_extreme_neighbours(tmp_path, monkeypatch):
    builder = Builder(11)
    model = finish(builder, builder.apply("exp", builder.linear(builder.inputs, np.eye(11), np.zeros(11))))
    rows = np.random.default_rng(0).uniform(-700, 700, (150, 11))
    rows[[3, 40, 41, 149], [0, 5, 10, 2]] = -720, -800, 705, 1e9
    predictors = build_unchecked(model, tmp_path, monkeypatch)
    first = predictors[0].raw_scores(rows)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(first, np.exp(rows), rtol=1e-15, atol=1e-323)
    for predictor in predictors:
        for size in BATCH_SIZES:
            assert_array_equal(in_batches(predictor.raw_scores, rows, size), first)


@pytest.mark.slow
def test_a_link_after_trees_has_the_bits_of_the_c_library(tmp_path, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(600, 3))
    booster = LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(rows, np.arange(600) % 3)
    predictor = build_unchecked(import_model(booster).model, tmp_path, monkeypatch)[-1]
    scores = predictor.raw_scores(rows)
    terms = np.vectorize(math.exp)(scores - scores.max(axis=1, keepdims=True))
    assert_array_equal(predictor.predict_proba(rows), terms / terms.cumsum(axis=1)[:, -1:])


@pytest.mark.slow
def test_blocks_of_rows_answer_and_refuse_as_lone_rows_do(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(5)
    scores = builder.linear(builder.inputs, np.eye(5), np.zeros(5))
    odd = builder.apply("sqrt", scores)
    builder.require(scores[3:4], builder.inputs[3:4], allow_nan=False, limit=1e6)
    best = np.concatenate([builder.reduce(name, odd) for name in ("max", "argmax")])
    model = finish(builder, best, softmax(builder, scores))

    rows = rng.choice([-1.0, 0, 1, 1, 2, 2, 3, 800], (1100, 5))
    expected = interpret(model, rows)
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        assert_array_equal(predictor.raw_scores(rows), expected["raw_scores"])
        assert_allclose(predictor.predict(rows), expected["predict"], rtol=8 * np.finfo(float).eps)
        assert_array_equal(in_batches(predictor.predict, rows, 1), predictor.predict(rows))
        for row in 0, 45, 1030, 1099:
            with pytest.raises(ValueError, match=f"row {row}, column 3"):
                predictor.predict(np.where(np.arange(1100)[:, None] == row, 1e7, rows))


@pytest.mark.slow
def test_the_best_outputs_are_those_of_a_stable_sort(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(100)
    model = finish(builder, builder.apply("multiply", builder.inputs, 2.0))
    values = [np.nan, -np.inf, np.inf, -0.0, 0.0, *range(1, 30)]
    drawn = [rng.choice(values[:end], (20, 100)) for end in (1, 2, 5, 7, 34)]
    rows = np.vstack([*drawn, rng.normal(size=(20, 100)), np.sort(rng.normal(size=(5, 100)))])
    predictor = build_unchecked(model, tmp_path, monkeypatch)[-1]
    for k in 1, 2, 5, 12, 13, 100:
        best, scores = predictor.top_k(rows, k)
        assert_array_equal(best, np.argsort(-rows, kind="stable")[:, :k])
        assert_array_equal(scores, 2 * np.take_along_axis(rows, best, 1))


@pytest.mark.slow
@pytest.mark.parametrize("width", [1, 3, 150])
def test_a_projection_adds_in_order_in_either_type(width, tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(19)
    weights = rng.normal(size=(19, width)).astype(np.float32)
    sums = [builder.project(builder.inputs, weights, precision) for precision in (None, ALWAYS_FLOAT32)]
    model, rows = (
        finish(builder, np.concatenate(sums)),
        rng.normal(size=(70, 19)) * (rng.random((70, 19)) < 0.8),
    )
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        for given in rows, np.asfortranarray(rows), sparse.csr_matrix(rows):
            assert_array_equal(predictor.raw_scores(given), interpret(model, rows)["raw_scores"])
