"""The tables, without a C compiler: they read back as the model, and a damaged one is noticed."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flatwood.errors import MismatchError, UsageError
from flatwood.lowering import lower
from flatwood.lowering.forest import scorer as forest_lowering
from flatwood.lowering.forest.readback import check_tables
from flatwood.lowering.parameters import Definitions
from flatwood.lowering.steps.hashing import hash_table
from flatwood.passes import optimise
from tests.lowering.forest.test_kernels import SHAPES
from tests.support.random_models import random_forest


@settings(max_examples=100)
@given(
    seed=st.integers(0, 999),
    shape=SHAPES,
    symmetric=st.booleans(),
    strategy=st.sampled_from(["circuit", "walk", "if-else"]),
)
def test_the_chosen_strategy_is_used_and_reads_back(seed, shape, symmetric, strategy):
    model, _ = random_forest(seed, symmetric=symmetric, **shape | {"n_trees": shape["n_trees"] % 8 + 1})
    assert lower(optimise(model), strategy).strategy == strategy


SWEPT = {"n_trees": 250}


def flip(table, position):
    def damage(lowered):
        tables = Definitions.of(lowered).tables
        words = tables[table].reshape(-1).view(f"u{tables[table].itemsize}")
        words[position(tables)] ^= words.dtype.type(1)
        return lowered

    return damage


def edit_source(lowered):
    code = lowered.tree_functions
    return replace(lowered, tree_functions=replace(code, text=code.text.replace(" || isnan", " || other", 1)))


def stop_searches_early(lowered):
    heaps = lowered.circuit.heaps
    heaps = replace(heaps, heap_levels=heaps.heap_levels - 1)
    return replace(lowered, circuit=replace(lowered.circuit, heaps=heaps))


def first_leaf(tables):
    return tables["leaf_starts"][0]


def first_swept_root(tables, field=0):
    table = tables["sweep_table"]
    return np.ravel_multi_index((np.flatnonzero(table[:, 3, 0])[0], field, 0), table.shape)


def flip_node(field, is_leaf=False):
    def damage(lowered):
        table, fields = lowered.walk.nodes.node_table, lowered.walk.nodes.fields
        shifts = {"key": fields.key_shift, "nan": fields.nan_shift, "threshold": 0, "link": 32}
        is_chosen = (table != 0) & ((table >> fields.key_shift == 0) == is_leaf)
        table[np.argmax(is_chosen)] ^= np.uint64(1 << shifts[field])
        return lowered

    return damage


@pytest.mark.parametrize(
    ("strategy", "shape", "damage"),
    [
        *(
            ("walk", {"n_leaves": 300, "n_trees": 2}, flip_node(field, is_leaf))
            for field in ("key", "nan", "threshold", "link")
            for is_leaf in (False, True)
        ),
        ("walk", {}, flip("leaf_values", first_leaf)),
        ("walk", {"n_categorical": 9}, flip("set_bits", lambda tables: len(tables["set_bits"]) - 3)),
        ("circuit", {"n_leaves": 60}, flip("split_table", lambda tables: 0)),
        ("circuit", {"max_depth": 3}, flip("split_table", lambda tables: 0)),
        (
            "circuit",
            {"n_leaves": 60},
            flip("split_table", lambda tables: 2 * tables["split_starts"][1] - 2),
        ),
        ("circuit", {"symmetric": True}, flip("level_keys", lambda tables: 0)),
        ("circuit", {"symmetric": True}, flip("level_thresholds", lambda tables: 0)),
        ("circuit", {"symmetric": True}, flip("level_floors", lambda tables: 0)),
        *(("walk", SWEPT, flip("sweep_table", partial(first_swept_root, field=field))) for field in range(4)),
        *(("walk", SWEPT, flip(table, lambda tables: 0)) for table in ("key_features", "key_cuts")),
        ("walk", SWEPT | {"n_thresholds": 40}, flip("key_pivots", lambda tables: 0)),
        ("walk", SWEPT | {"max_depth": 3}, flip("sweep_table", lambda tables: 64)),
        ("walk", SWEPT | {"symmetric": True}, flip("sweep_table", lambda tables: 0)),
        (
            "walk",
            {"n_trees": 500, "n_features": 300, "n_leaves": 24},
            flip("sweep_banks", lambda tables: first_swept_root(tables) // 4),
        ),
        ("walk", SWEPT, flip("sweep_starts", lambda tables: -1)),
        (
            "circuit",
            {"n_leaves": 60},
            flip("split_table", lambda tables: 2 * tables["split_starts"][1] - 1),
        ),
        ("walk", SWEPT, flip("sweep_floors", lambda tables: first_swept_root(tables) // 4)),
        ("circuit", {}, flip("nan_cuts", lambda tables: 0)),
        ("circuit", {}, flip("scale_test_table", lambda tables: 3)),
        ("circuit", {}, flip("cut_heaps", lambda tables: 1)),
        ("circuit", {}, stop_searches_early),
        *(
            ("circuit", {"symmetric": symmetric}, flip("sends_nan_right", lambda tables: 0))
            for symmetric in (False, True)
        ),
        ("circuit", {}, flip("scale_cuts", lambda tables: 18)),
        ("circuit", {"compare": np.float64}, flip("exact_cuts", lambda tables: 18)),
        ("circuit", {"n_categorical": 9}, flip("set_members", lambda tables: 5)),
        ("if-else", {"n_trees": 1}, edit_source),
    ],
)
def test_one_wrong_bit_fails_the_build(strategy, shape, damage, monkeypatch):
    def check_damaged(lowered, splits):
        check_tables(damage(lowered), splits)

    monkeypatch.setattr(forest_lowering, "check_tables", check_damaged)
    with pytest.raises(MismatchError, match="tables differ from the model"):
        lower(optimise(random_forest(0, **shape)[0]), strategy)


def test_a_strategy_that_cannot_take_the_trees_says_so():
    model, _ = random_forest(0, n_trees=1, n_leaves=4097)
    with pytest.raises(UsageError, match="up to 4,096 leaves"):
        lower(optimise(model), "circuit")
    assert lower(optimise(model), "auto").strategy == "walk"


@given(st.sets(st.integers(0, 2**64 - 1) | st.integers(0, 40), max_size=200))
def test_each_key_is_at_one_of_its_two_entries(keys):
    table = hash_table(np.array(list(keys), np.uint64), np.arange(len(keys), dtype=float), np.array(-1.0))
    for number, key in enumerate(keys):
        mixed = key * table.multiplier % 2**64
        entries = mixed >> 64 - table.bits, (mixed << table.bits) % 2**64 >> 64 - table.bits
        assert next(table.values[entry] for entry in entries if table.keys[entry] == key) == number
    assert (table.values == -1).sum() == len(table.values) - len(keys)
