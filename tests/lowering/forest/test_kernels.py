"""Every forest kernel against the reference interpreter, bit for bit."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flatwood.lowering import lower
from flatwood.lowering.forest import costs, walk
from flatwood.lowering.forest.shapes import Shape
from flatwood.lowering.forest.walk import Keys
from flatwood.lowering.parameters import ByIsa
from flatwood.passes import optimise
from tests.support.forest_kinds import F32, F64, FORESTS, assert_matches_interpreter
from tests.support.native import build_unchecked
from tests.support.random_models import random_forest


@pytest.mark.slow
@pytest.mark.parametrize("name", FORESTS)
def test_each_kind_of_forest(name, tmp_path, monkeypatch):
    strategy, shape = FORESTS[name]
    model, rows = random_forest(0, **shape)
    assert_matches_interpreter(model, build_unchecked(model, tmp_path, monkeypatch, strategy), rows)


@pytest.mark.slow
def test_the_kinds_reach_each_way_on_each_instruction_set():
    """Estimates of cost pick the ways, so a change to them could leave one untested."""
    reached = set()
    for strategy, shape in FORESTS.values():
        if strategy == "if-else" or shape.get("n_leaves", 0) > 1024:
            continue
        tables = lower(optimise(random_forest(0, **shape)[0]), strategy).kernels[0].parameters
        sums = "one sum" if len(tables.leaves.base_scores) == 1 else "several sums"
        for i, isa in enumerate(ByIsa._fields):
            reached.add((isa, "sweep" if tables.walk.sweeps[i] else "walk", tables.trees.shape, sums))
            if tables.circuit_min_rows[i]:
                reached.add((isa, "circuit", tables.trees.shape))
                reached.add((isa, "slices" if tables.circuit.adding.sliced_min_rows[i] else "loads"))
    shuffling = "avx2", "avx512", "neon"
    assert reached >= {
        *product(["baseline"], ["walk"], Shape, ["one sum", "several sums"]),
        *product(shuffling, ["sweep"], Shape, ["one sum"]),
        *product(shuffling, ["sweep"], [Shape.FREE, Shape.FULL], ["several sums"]),
        *product(ByIsa._fields, ["circuit"], Shape),
        *product(shuffling, ["slices", "loads"]),
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape",
    [
        {"n_thresholds": 900, "n_features": 2, "n_trees": 150},
        {"n_categorical": 2},
        {"n_leaves": 400},
        {"symmetric": True},
    ],
)
def test_walking_on_ranks(shape, tmp_path, monkeypatch):
    """Only large forests would choose ranks by themselves."""
    monkeypatch.setitem(costs.NODE_BYTES, Keys.DOUBLES, 10**9)
    model, rows = random_forest(0, compare=F64, **shape)
    assert lower(optimise(model), "walk").kernels[0].parameters.walk.nodes.keys == Keys.RANKS
    assert_matches_interpreter(model, build_unchecked(model, tmp_path, monkeypatch, "walk"), rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compare", "key_bits", "node_bytes", "relative"),
    [(F64, 12, 4, True), (F32, 20, 8, True), (F32, 26, 16, False)],
)
def test_links_that_lack_bits(compare, key_bits, node_bytes, relative, tmp_path, monkeypatch):
    """Only forests of millions of nodes would run short of bits by themselves."""
    monkeypatch.setitem(costs.NODE_BYTES, Keys.DOUBLES, 10**9)
    monkeypatch.setattr(costs, "can_sweep", lambda splits, shape: False)
    monkeypatch.setattr(walk, "FEWEST_KEY_BITS", key_bits)
    model, rows = random_forest(0, compare=compare, n_trees=27, n_leaves=100)
    lowered = lower(optimise(model), "walk").kernels[0].parameters.walk
    assert (lowered.nodes.node_table[0].nbytes, lowered.links.relative_links) == (node_bytes, relative)
    assert_matches_interpreter(model, build_unchecked(model, tmp_path, monkeypatch, "walk"), rows)


SHAPES = st.fixed_dictionaries(
    {
        "n_trees": st.integers(1, 40),
        "n_leaves": st.integers(2, 300),
        "n_features": st.integers(3, 40),
        "n_categorical": st.integers(0, 3),
        "max_depth": st.sampled_from([1, 3, 7, 99]),
        "width": st.integers(1, 3),
        "n_bundles": st.integers(1, 3),
        "compare": st.sampled_from([F32, F64]),
        "sums": st.sampled_from([F32, F64]),
    }
)


@settings(max_examples=8)
@given(seed=st.integers(0, 999), shape=SHAPES, strategy=st.sampled_from(["auto", "circuit", "walk"]))
def test_random_forests(tmp_path_factory, seed, shape, strategy):
    model, rows = random_forest(seed, **shape)
    with pytest.MonkeyPatch.context() as monkeypatch:
        predictors = build_unchecked(model, tmp_path_factory.mktemp("forest"), monkeypatch, strategy)
    assert_matches_interpreter(model, predictors, rows)
