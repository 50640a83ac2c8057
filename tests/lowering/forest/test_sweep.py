"""Which forests are swept, and how free trees are divided into stages."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flatwood.lowering import lower
from flatwood.lowering.forest import leaves, scorer
from flatwood.lowering.forest.shapes import Shape
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.forest.sweep import lower_sweep
from flatwood.passes import optimise
from tests.support.random_models import random_forest

pytestmark = pytest.mark.filterwarnings("error")


@given(
    seed=st.integers(0, 999),
    n_trees=st.integers(1, 140),
    n_leaves=st.integers(8, 80),
    n_features=st.sampled_from([2, 200]),
)
def test_every_split_has_a_cell_and_no_stage_is_empty(seed, n_trees, n_leaves, n_features):
    model, _ = random_forest(seed, n_trees=n_trees, n_leaves=n_leaves, n_features=n_features)
    (forest,) = model.forests
    splits = Splits(forest, np.arange(n_features), n_features)
    sweep = lower_sweep(splits, leaves.by_code(forest, Shape.FREE), Shape.FREE)
    is_split = sweep.sweep_table[:, 2] != sweep.sweep_table[:, 3]
    assert is_split.sum() == forest.is_split.sum()
    assert is_split.reshape(-1, sweep.stage_steps * sweep.pack_trees).any(axis=1).all()


def test_a_kernel_that_has_only_the_baseline_carries_no_sweep(monkeypatch):
    model = optimise(random_forest(0, n_trees=250)[0])
    assert lower(model, "auto").kernels[0].parameters.walk.sweep
    monkeypatch.setattr(scorer, "MOST_COMPILATIONS", 1)
    (kernel,) = lower(model, "auto").kernels
    assert (kernel.vectorised, kernel.parameters.walk.sweep, kernel.choices["sweep"]) == (
        False,
        None,
        "never",
    )
