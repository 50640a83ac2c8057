"""Every step's C function against its NumPy definition."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from flatwood.ir import ALWAYS_FLOAT32, Builder, Categories, Group, interpret
from flatwood.ir.imputing import FillByRegression, FillFromNeighbours
from flatwood.ir.stairs import Stairs
from flatwood.ir.steps import HASH_MULTIPLIER, INEXACT_OPERATIONS, OPERATIONS
from tests.support.native import BATCH_SIZES, build_unchecked, in_batches, narrowed
from tests.support.random_models import finish

VALUES = [0.0, -0.0, 1.0, -1.0, 0.1, 2.0, 2.5, -7.0, 30.0, 1e-40, 2.0**31, -(2.0**31)]


def passed_through(builder, slots):
    """A scorer whose scores are the slots' own values, as long as those are finite."""
    return builder.linear(slots, np.eye(len(slots)), np.zeros(len(slots)), ordered=True)


def tamed(builder, slots):
    finite = builder.apply("at_most", builder.apply("at_least", slots, -1e300), 1e300)
    return builder.apply("replace_nan", finite, 12345.0)


def hash_of(*integers):
    total = 0
    for integer in integers:
        total = int(HASH_MULTIPLIER) * (total + int(HASH_MULTIPLIER) * integer) % 2**64
    return total


def test_column_steps(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(8)
    pairs = builder.inputs.reshape(4, 2)
    by_input = frozenset({Group(tuple(range(8)))})
    exact = [name for name in OPERATIONS if name not in INEXACT_OPERATIONS]
    results = [builder.apply(name, *pairs[: OPERATIONS[name][0]]) for name in exact]
    results += [
        builder.apply("divide", pairs[0], np.array([0.3, 7.0]), precision=by_input, round_constants=True),
        builder.apply(
            "floor_divide", pairs[0], np.array([0.1, 77.0]), precision=by_input, round_constants=True
        ),
        builder.apply("multiply", pairs[1][::-1], 0.1, precision=by_input),
        builder.apply("add", pairs[2], 0.1, precision=ALWAYS_FLOAT32, only="sparse"),
        builder.apply("subtract", pairs[3], 0.1, only="dense"),
        builder.lookup(
            builder.inputs[:3], [{0.0: 5, 2.5: 6}, {}, {float(k): k + 1 for k in range(-9, 900)}], -1, 7
        ),
    ]
    known = [(a, b) for a in (0, 1, -1, 30, -(2**31)) for b in (0, 2, -7)]
    for sources, keys in (pairs[0], known), (pairs[1][:1], [(0,), (2,)]), (pairs[0][::-1], known[1:]):
        hashes = np.array([hash_of(*key) for key in keys], np.uint64)
        results.append(
            builder.hash_lookup(sources, hashes, rng.normal(size=(len(keys), 2)), np.array([8.0, 9.0]))
        )
    model = finish(builder, passed_through(builder, tamed(builder, np.concatenate(results))))

    rows = rng.choice([*VALUES, np.nan, np.inf, -np.inf], (700, 8))
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        for typed in rows, narrowed(rows):
            expected = interpret(model, typed)["raw_scores"]
            for size in BATCH_SIZES:
                assert_array_equal(in_batches(predictor.raw_scores, typed, size), expected)
            assert_array_equal(predictor.raw_scores(np.asfortranarray(typed)), expected)
            stored = sparse.csr_matrix(typed)
            assert_array_equal(
                predictor.raw_scores(stored), interpret(model, stored.toarray(), True)["raw_scores"]
            )


def test_functions_are_within_a_few_last_places(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(2)
    pair = builder.inputs.reshape(2, 1)
    names = [name for name in INEXACT_OPERATIONS if name not in ("expf", "normal_share")]
    results = [builder.apply(name, *pair[: OPERATIONS[name][0]]) for name in names]
    # SciPy's own loses digits in the lower tail.
    results.append(builder.apply("normal_share", builder.apply("at_least", pair[0], -2.0)))
    model = finish(builder, passed_through(builder, tamed(builder, np.concatenate(results))))

    special = rng.choice([*VALUES, np.nan, np.inf, -np.inf, 5e-324, 1e-310, 1e308, 690.0], (600, 2))
    rows = np.vstack([special, rng.random((300, 2)), rng.random((300, 2)) ** 30, rng.normal(0, 9, (300, 2))])
    expected = interpret(model, rows)["raw_scores"]
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        assert_allclose(predictor.raw_scores(rows), expected, rtol=8 * np.finfo(float).eps)


def test_curves_and_imputers(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(3)
    knots = np.sort(rng.choice(VALUES, (3, 9)))
    stairs = [
        Stairs(np.append(-np.inf, each[:n]), rng.random(n + 1), 5.0)
        for each, n in zip(knots, (0, 1, 9), strict=True)
    ]
    donors = rng.choice([*VALUES[:8], np.nan, np.nan], (70, 3))
    turns = rng.integers(3, size=7), rng.normal(size=(7, 3)), rng.normal(size=7)
    results = [
        builder.staircase(builder.inputs, stairs),
        builder.interpolate(builder.inputs, knots, rng.random((3, 9))),
        builder.fill(FillFromNeighbours, builder.inputs, donors, rng.random(3), 4, False),
        builder.fill(FillFromNeighbours, builder.inputs, donors, rng.random(3), 60, True),
        builder.fill(FillByRegression, builder.inputs, rng.random(3), *turns, np.full(3, -2.0), np.ones(3)),
    ]
    model = finish(builder, passed_through(builder, tamed(builder, np.concatenate(results))))

    rows = rng.choice([*VALUES, np.nan, np.nan, np.nan], (700, 3))
    expected = interpret(model, rows)["raw_scores"]
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        for size in BATCH_SIZES:
            assert_array_equal(in_batches(predictor.raw_scores, rows, size), expected)


def test_hashed_look_ups_on_known_and_unknown_categories(tmp_path, monkeypatch):
    """Rows whose categories are all known are read from grids, and any others by their hash."""
    rng, builder = np.random.default_rng(0), Builder(3)
    known = (-(2**31), -5, 7, 2**31 - 1)
    sources = np.append(builder.inputs[:2], builder.apply("greater", builder.inputs[2:], 0.5))
    combinations = [(a, b, flag) for a in (*known, 99) for b in known[1:] for flag in (0, 1)]
    hashes = np.array([hash_of(*key) for key in combinations], np.uint64)
    found = builder.hash_lookup(sources, hashes, rng.normal(size=(len(hashes), 2)), np.array([8.0, 9.0]))
    model = finish(
        builder, passed_through(builder, found), categories=dict.fromkeys((0, 1), Categories("hashed", known))
    )

    rows = np.column_stack([rng.choice(known, (700, 2)), rng.random(700)])
    rows[[40, 500, 699], 0] = 99, 98, 99
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        for size in BATCH_SIZES:
            scores = in_batches(partial(predictor.score_encoded, "raw_scores"), rows, size)
            assert_array_equal(scores, interpret(model, rows)["raw_scores"])
        with pytest.raises(ValueError, match="do not fit float32"):
            predictor.score_encoded("raw_scores", rows.astype(np.float32))


def test_head_steps(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(20)
    scores = passed_through(builder, builder.inputs)
    exact = [
        *(builder.reduce(operation, scores.reshape(4, 5)) for operation in ("sum", "max", "argmax")),
        builder.sort(scores),
        builder.weighted_median(scores, rng.integers(1, 4, 20)),
        builder.interpolate(scores[:1], [-1, 0, 0.7, 2, 40], [0.1, 0.2, 0.5, 0.6, 1]),
    ]
    inexact = [builder.apply(name, scores[:2]) for name in ("exp", "log1p")] + [
        builder.apply("power", 2.0, scores[:2])
    ]
    answers = np.concatenate([builder.apply("expf", scores[:1]), *inexact])
    model = finish(builder, np.concatenate(exact), answers)

    rows = rng.choice(VALUES[:-2], (300, 20))
    expected = interpret(model, rows)
    for predictor in build_unchecked(model, tmp_path, monkeypatch):
        assert_array_equal(predictor.raw_scores(rows), expected["raw_scores"])
        assert_allclose(
            predictor.predict(rows)[:, 0], expected["predict"][:, 0], rtol=4 * np.finfo(np.float32).eps
        )
        assert_allclose(
            predictor.predict(rows)[:, 1:], expected["predict"][:, 1:], rtol=4 * np.finfo(float).eps
        )


def test_a_refused_value_is_named_by_row_and_column(tmp_path, monkeypatch):
    builder = Builder(3)
    builder.require(builder.inputs, builder.inputs, allow_nan=True, limit=1e30)
    doubled = builder.apply("multiply", builder.inputs[1:], 2.0)
    builder.require(doubled, builder.inputs[1:], allow_nan=False, limit=np.inf)
    model = finish(builder, passed_through(builder, doubled))
    predictor = build_unchecked(model, tmp_path, monkeypatch)[-1]

    for row, column, value in (0, 0, np.inf), (45, 2, np.nan), (1099, 1, -1e31), (1097, 1, np.nan):
        rows = np.ones((1100, 3))
        rows[row, column] = value
        for given in rows, narrowed(rows), np.asfortranarray(rows), sparse.csr_matrix(rows):
            with pytest.raises(ValueError, match=f"row {row}, column {column}"):
                predictor.predict(given)
