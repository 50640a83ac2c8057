"""The linear kernels: within the contract's bound of the exact sum, and the same bits everywhere."""

import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from flatwood.ir import Builder, interpret
from tests.support.native import BATCH_SIZES, build_unchecked, in_batches, narrowed
from tests.support.random_models import finish


@pytest.mark.parametrize(("n_features", "n_outputs"), [(3, 1), (46, 1), (256, 1), (3001, 1), (100, 5)])
def test_sums_in_any_order(n_features, n_outputs, tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(n_features)
    weights, intercept = rng.random((n_features, n_outputs)), rng.random(n_outputs)
    builder.require(builder.inputs, builder.inputs, allow_nan=False, limit=np.finfo(float).max)
    predictors = build_unchecked(
        finish(builder, builder.linear(builder.inputs, weights, intercept)), tmp_path, monkeypatch
    )

    rows = narrowed(rng.random((150, n_features))).astype(np.float64)
    exact = np.array(
        [[math.fsum([*(row * w), b]) for w, b in zip(weights.T, intercept, strict=True)] for row in rows]
    )
    first = predictors[0].raw_scores(rows)
    assert (np.abs(first - exact) <= 4 * np.finfo(float).eps * exact).all()
    for predictor in predictors:
        for given in rows, narrowed(rows), np.asfortranarray(rows), np.asfortranarray(narrowed(rows)):
            for size in BATCH_SIZES:
                assert_array_equal(in_batches(predictor.raw_scores, given, size), first)
        stored = sparse.csr_matrix(rows * (rows > 0.5))
        assert_array_equal(predictor.raw_scores(stored), stored @ weights + intercept)
    rows[140, 2] = np.inf
    for given in rows, np.asfortranarray(rows):
        with pytest.raises(ValueError, match="row 140, column 2"):
            predictors[-1].predict(given)


def test_an_ordered_sum_keeps_its_order_and_type(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(40)
    features = rng.choice(builder.inputs, 25)
    terms = narrowed(rng.normal(size=(25, 2))), narrowed(rng.normal(size=2))
    model = finish(builder, builder.linear(features, *terms, ordered=True))
    rows = rng.normal(size=(100, 40))
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        assert_array_equal(predictor.raw_scores(rows), interpret(model, rows)["raw_scores"])
