"""The passes together keep every answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from flatwood.ir import Builder, interpret
from flatwood.ir.links import softmax
from flatwood.ir.steps import Lookup
from flatwood.passes import optimise
from tests.support.random_models import finish, random_tree

ROWS = np.random.default_rng(0).choice([0, 1, 2, 3, 4, 5, 9, 0.5, np.nan], (300, 3))


def one_hot(builder):
    """Columns 0 and 1 become eleven indicators, of which one pools two categories and one marks NaN."""
    tables = [{float(k): 1.0} for k in range(4)] + [{4.0: 1.0, 5.0: 1.0}]
    sources = np.repeat(builder.inputs[:2], [6, 5])
    return builder.lookup(sources, [*tables, {}, *tables], 0, np.arange(11) == 5)


@settings(max_examples=30)
@given(st.integers(0, 10_000))
def test_forests_behind_one_hot_columns_merge_and_test_sets(seed):
    rng, builder = np.random.default_rng(seed), Builder(3)
    joined = np.append(one_hot(builder), builder.inputs[2])
    scaled = builder.apply("multiply", builder.apply("subtract", joined, 0.25), rng.choice([-2.0, 3.0], 12))
    features = builder.apply("replace_between", scaled, 0.5, 0.5, np.nan)

    def new_test():
        return (
            rng.integers(12),
            rng.normal(),
            rng.random() < 0.5,
            [2.25, -1.5] if rng.random() < 0.2 else None,
        )

    members = [[random_tree(rng, 20, new_test) for _ in range(3)] for _ in range(3)]
    scores = [builder.forest(features, trees, rng.normal(size=1), np.float32) for trees in members]
    model = finish(builder, np.concatenate(scores))

    optimised = optimise(model)
    assert_array_equal(interpret(optimised, ROWS)["raw_scores"], interpret(model, ROWS)["raw_scores"])
    assert len(optimised.scorers) == 1
    assert sum(len(step.results) for step in optimised.columns if isinstance(step, Lookup)) <= 3


@settings(max_examples=10)
@given(st.integers(0, 10_000))
def test_weights_behind_one_hot_columns_become_one_look_up_for_each_output(seed):
    rng, builder = np.random.default_rng(seed), Builder(3)
    indicators = one_hot(builder)
    scores = [
        builder.linear(rng.permutation(indicators), rng.normal(size=(11, 1)), np.ones(1)) for _ in range(2)
    ]
    model = finish(builder, np.concatenate(scores))

    optimised = optimise(model)
    assert_allclose(
        interpret(optimised, ROWS)["raw_scores"], interpret(model, ROWS)["raw_scores"], atol=1e-14, rtol=0
    )
    assert [len(scorer.features) for scorer in optimised.scorers] == [4]


def test_a_target_encoding_stays_a_number():
    rng, builder = np.random.default_rng(0), Builder(3)
    tables = [dict(zip(map(float, range(9)), rng.random(9), strict=True)) for _ in range(3)]
    encoded = builder.lookup(np.zeros(3, int), tables, 0.5, 0.5)
    tree = random_tree(rng, 30, lambda: (rng.integers(3), rng.random(), False, None))
    optimised = optimise(finish(builder, builder.forest(encoded, [tree], np.zeros(1), np.float32)))
    assert not len(optimised.forests[0].sets)


def test_an_ensemble_of_pipelines_stays_small():
    rng, builder = np.random.default_rng(0), Builder(60)
    votes = []
    for _ in range(80):
        scaled = builder.apply("divide", builder.apply("subtract", builder.inputs, rng.random(60)), 3.0)
        builder.require(scaled, builder.inputs, allow_nan=False, limit=1e300)
        votes.append(softmax(builder, builder.linear(scaled, rng.normal(size=(60, 2)), rng.random(2))))
    model = finish(builder, builder.reduce("sum", np.transpose(votes)))

    optimised, rows = optimise(model), rng.normal(size=(20, 60))
    assert_allclose(interpret(optimised, rows)["predict"], interpret(model, rows)["predict"], rtol=1e-14)
    assert len(optimised.columns) + len(optimised.head) < 15
    assert optimised.scorers[0].weights.size < 3 * sum(scorer.weights.size for scorer in model.scorers)
    rows[7, 9] = np.nan
    with pytest.raises(ValueError, match="row 7, column 9"):
        interpret(optimised, rows)
