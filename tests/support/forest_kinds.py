"""Forests that between them reach every kernel, and what a build of one must answer."""

import numpy as np
from numpy.testing import assert_array_equal
from scipy import sparse

from flatwood.ir import Evaluation, interpret
from tests.support.native import BATCH_SIZES, in_batches, narrowed

F32, F64 = np.float32, np.float64
FORESTS = {
    "free": ("auto", {"n_leaves": 40}),
    "free, doubles, several scales": (
        "auto",
        {"compare": F64, "n_leaves": 70, "n_trees": 90, "n_thresholds": 900, "n_features": 3},
    ),
    "256 codes, float leaves": ("circuit", {"n_leaves": 256, "n_trees": 11, "sums": F32, "leaves": F32}),
    "two code bytes, wide leaves": ("circuit", {"n_leaves": 700, "n_trees": 5, "width": 3, "n_features": 30}),
    "over 65536 tests": (
        "circuit",
        {"n_leaves": 1500, "n_trees": 110, "n_thresholds": 5000, "n_features": 70},
    ),
    "wide leaves, float sums": ("circuit", {"width": 4, "sums": F32}),
    "full, float sums": (
        "auto",
        {"max_depth": 6, "n_leaves": 64, "n_bundles": 3, "sums": F32, "leaves": F32, "n_trees": 64},
    ),
    "full, doubles, sets": (
        "auto",
        {"max_depth": 4, "n_leaves": 16, "compare": F64, "n_categorical": 2, "n_trees": 120},
    ),
    "symmetric, sets": ("auto", {"symmetric": True, "n_leaves": 64, "width": 2, "n_categorical": 2}),
    "symmetric, ten levels": ("auto", {"symmetric": True, "n_leaves": 1024, "n_trees": 9, "compare": F64}),
    "linear leaves, sets": ("auto", {"linear": True, "compare": F64, "n_categorical": 3, "n_trees": 60}),
    "swept, over 128 keys, sets": (
        "auto",
        {"n_trees": 200, "n_features": 150, "n_categorical": 2, "n_leaves": 40},
    ),
    "swept, over 256 keys": ("walk", {"n_trees": 500, "n_features": 300, "n_leaves": 12, "compare": F64}),
    "swept, symmetric": ("walk", {"symmetric": True, "n_leaves": 256, "n_trees": 130}),
    "only sets": ("auto", {"n_features": 2, "n_categorical": 2, "compare": F64}),
    "single leaves": ("auto", {"n_leaves": 1, "compare": F64}),
    "shared leaves, many features": ("walk", {"n_leaves": 600, "n_values": 3, "n_features": 300, "width": 2}),
    "more trees than one flight": ("walk", {"n_trees": 1100, "compare": F64, "n_bundles": 2}),
    "few inputs used": (
        "walk",
        {"n_leaves": 400, "n_trees": 2, "compare": F64, "n_features": 2000},
    ),
    "deep": ("walk", {"n_leaves": 3000, "n_trees": 35, "width": 2}),
    "branches": ("if-else", {"n_categorical": 3, "width": 2, "sums": F32}),
    "branches, doubles, linear": ("if-else", {"compare": F64, "linear": True}),
}
# Around each size of tile, vector and plane.
EDGE_SIZES = (*range(2, 9), *((1 << bits) + step for bits in range(4, 10) for step in (-1, 0, 1)))


def assert_matches_interpreter(model, predictors, rows):
    for typed in rows, narrowed(rows):
        expected = interpret(model, typed)["raw_scores"]
        forest = model.forests[0]
        leaves = forest.number[forest.find_leaves(Evaluation(model, typed).read)]
        for predictor in predictors:
            for size in BATCH_SIZES:
                assert_array_equal(in_batches(predictor.raw_scores, typed, size), expected)
            for size in EDGE_SIZES:
                assert_array_equal(predictor.raw_scores(typed[-size:]), expected[-size:])
            assert_array_equal(predictor.raw_scores(np.asfortranarray(typed)), expected)
            assert_array_equal(predictor.raw_scores(np.repeat(typed, 2, axis=1)[::-1, ::2]), expected[::-1])
            assert_array_equal(in_batches(predictor.raw_scores, sparse.csr_matrix(typed), 350), expected)
            assert_array_equal(
                predictor.raw_scores(np.tile(typed, (9, 1)), n_jobs=3), np.tile(expected, (9, 1))
            )
            assert_array_equal(predictor.apply(typed), leaves)
            assert_array_equal(predictor.apply(typed[:1]), leaves[:1])
