"""A damaged model is refused, quickly and by its cause."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flatwood.errors import ModelError
from flatwood.ir import Builder, Tree, interpret
from flatwood.ir.arrays import round_down
from flatwood.ir.forest import MAX_DEPTH
from tests.support.random_models import finish


def stump(**changes):
    fields = {"left": [1, -1, -1], "right": [2, -1, -1], "feature": [0, 0, 0], "threshold": [0.5, 0, 0]}
    fields |= {"nan_right": [True, False, False], "value": [0.0, 10, 20]} | changes
    return Tree(**{name: np.array(values) for name, values in fields.items()})


def chain(depth):
    """Row x leaves at depth x + 1, with the value x."""
    left = np.full(2 * depth + 1, -1)
    left[:-1:2] = np.arange(1, 2 * depth, 2)
    levels = np.arange(len(left)) // 2
    return Tree(left, left + 1, levels * 0, levels + 0.5, levels < 0, levels.astype(float))


def model_of(tree):
    builder = Builder(1)
    return finish(builder, builder.forest(builder.inputs, [tree], np.zeros(1), np.float32))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"left": [0, -1, -1]}, "cycle"),
        ({"right": [1, -1, -1]}, "two parents"),
        ({"right": [3, -1, -1]}, "child is outside"),
        ({"feature": [1, 0, 0]}, "feature outside"),
        ({"feature": [-1, 0, 0]}, "feature outside"),
        ({"threshold": [np.nan, 0, 0]}, "threshold is NaN"),
        ({"value": [0.0, 1]}, "differ in length"),
        ({"output": 1}, "output outside"),
    ],
)
def test_a_damaged_tree_is_refused(changes, cause):
    with pytest.raises(ModelError, match=cause):
        model_of(stump(**changes))


def test_a_stump_means_what_it_says():
    rows = np.array([[0.5], [0.5 + 1e-9], [0.51], [np.nan]])
    assert interpret(model_of(stump()), rows)["raw_scores"].ravel().tolist() == [10, 10, 20, 20]


def test_depth_is_limited():
    assert interpret(model_of(chain(MAX_DEPTH)), np.array([[7000.0]]))["raw_scores"] == 7000
    with pytest.raises(ModelError, match="levels deep"):
        model_of(chain(MAX_DEPTH + 1))


def test_a_stage_cannot_read_what_comes_after_it():
    builder = Builder(1)
    scores = builder.linear(builder.apply("absolute", builder.inputs), np.ones((1, 1)), np.zeros(1))
    model = finish(builder, builder.apply("exp", scores))
    with pytest.raises(ModelError, match="reads a slot that its stage lacks"):
        replace(model, columns=model.columns + model.head, head=())
    with pytest.raises(ModelError, match="written twice"):
        replace(model, head=model.head * 2)


@given(st.floats(allow_nan=False), st.integers(-2, 2))
def test_rounding_a_threshold_down_keeps_every_float32_on_its_side(threshold, distance):
    value = rounded = round_down(threshold)
    with np.errstate(over="ignore"):
        for _ in range(abs(distance)):
            value = np.nextafter(value, np.float32(np.sign(distance) * np.inf))
    assert (value > rounded) == (float(value) > threshold)
