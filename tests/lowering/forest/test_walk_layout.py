"""The order of the nodes that the walk follows by their links."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from flatwood.lowering.forest.shapes import depths_of
from flatwood.lowering.forest.walk_layout import LINE_PAIRS, lay_out
from tests.support.random_models import random_forest

LINE = 2 * LINE_PAIRS


@settings(max_examples=30)
@given(seed=st.integers(0, 999), n_trees=st.integers(1, 5), n_leaves=st.integers(1, 200))
def test_both_steps_of_a_turn_read_one_line(seed, n_trees, n_leaves):
    forest = random_forest(seed, n_trees=n_trees, n_leaves=n_leaves)[0].forests[0]
    place, size = lay_out(forest, np.random.default_rng(seed).random(forest.n_nodes))
    assert len(np.unique(place)) == forest.n_nodes
    assert LINE <= place.min() <= place.max() < size

    splits = np.flatnonzero(forest.is_split)
    left, right = place[forest.left[splits]], place[forest.left[splits] + 1]
    assert (left == right + 1).all()
    starts_a_turn = depths_of(forest)[splits] % 2 == 0
    for child in left, right:
        assert (child // LINE == place[splits] // LINE)[starts_a_turn].all()


def test_large_trees_fill_their_lines():
    forest = random_forest(0, n_trees=2, n_leaves=1000)[0].forests[0]
    assert lay_out(forest, np.ones(forest.n_nodes))[1] < 1.1 * forest.n_nodes
