"""Lowers a forest to the tables of walk.h and walk_nodes.h."""

from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints
from flatwood.lowering.forest.leaves import Leaves
from flatwood.lowering.forest.shapes import Shape, places_by_level
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.forest.walk_layout import lay_out, steps_by_depth
from flatwood.lowering.unit import Unit, narrowest

RANK_SHIFT = 24
FIRST_CACHE_BYTES = 1 << 15
IN_CACHE_BYTES = 1 << 21
# Trees a power of two apart would have their roots compete for a few cache sets.
HEAP_PADDING = 8
# The share of walks that should be over when the kernel first looks for finished ones.
SHARE_DONE_AT_FIRST_LOOK = 0.4


class Keys(StrEnum):
    """What a row's numeric features become. See walk_nodes.h."""

    FLOATS = "FLOATS"
    DOUBLES = "DOUBLES"
    RANKS = "RANKS"


def lower_walk(splits: Splits, leaves: Leaves, shape: Shape, keys: Keys) -> Unit:
    """`leaves` must be in the order of the shape's codes, unless the shape is FREE."""
    forest = splits.forest
    key, threshold, n_keys = _keys_and_thresholds(splits, keys)
    key_bits = max(8, (n_keys - 1).bit_length())
    if shape == Shape.FREE:
        nodes = np.arange(forest.n_nodes)
        place, size = lay_out(forest)
        jump = place[forest.left] - place
        threshold = np.where(forest.is_split, threshold, leaves.code.astype(threshold.dtype))
        unit = Unit(
            {"LEVELS": 0, "DEPTH": forest.depth, "FIRST_STEPS": _first_steps(forest)},
            {"roots": place[: forest.n_trees].astype(np.uint32)},
        )
    else:
        nodes, jump = np.flatnonzero(forest.is_split), np.zeros(forest.n_nodes, np.int32)
        levels, place = max(1, forest.depth), places_by_level(forest, shape, nodes)
        tree_size = levels if shape == Shape.SYMMETRIC else (1 << levels) + HEAP_PADDING
        size, place = forest.n_trees * tree_size, forest.tree[nodes].astype(np.int64) * tree_size + place
        unit = Unit({"LEVELS": levels, "HEAP_PADDING": HEAP_PADDING})

    if leaves.are_shared:  # then an entry cannot tell its leaves apart, but a node can
        numbers = np.zeros(size, forest.number.dtype)
        numbers[place] = forest.number * ~forest.is_split
    else:
        numbers = forest.number[leaves.node]

    link_bits = int(jump.max()).bit_length() + 1 + key_bits
    link_type: Any = np.uint32 if link_bits <= 32 and keys != Keys.DOUBLES else np.uint64
    link = (jump.astype(link_type) << 1 | forest.nan_right) << link_type(key_bits) | key.astype(link_type)
    fits_a_byte = keys == Keys.RANKS and not len(splits.set_splits) and threshold.max() < 256
    is_short = fits_a_byte and link_bits <= RANK_SHIFT and shape == Shape.FREE
    table: NDArray[Any] = np.zeros((size, 1 if is_short else 2), link_type)
    if is_short:
        table[place, 0] = threshold << RANK_SHIFT | link
    else:
        if keys == Keys.RANKS:  # the low bit of a key only says that it is not NaN
            threshold[splits.numeric_splits] = threshold[splits.numeric_splits] << RANK_SHIFT | 1
        table[place, 0], table[place, 1] = link[nodes], threshold[nodes]

    constants = {
        "KEYS": keys.value,
        "SYMMETRIC_TREES": shape == Shape.SYMMETRIC,
        "SHARED_LEAVES": leaves.are_shared,
        "SHORT_NODES": is_short,
        "KEY_BITS": key_bits,
        "IN_CACHE": table.nbytes <= IN_CACHE_BYTES,
        "IN_FIRST_CACHE": table.nbytes <= FIRST_CACHE_BYTES,
        "ANY_NAN_RIGHT": forest.nan_right.any(),
    }
    return unit | Unit(
        constants,
        {"node_table": table, "leaf_numbers": narrowest(numbers)},
        {"link_t": link_type, "key_type": threshold.dtype, "threshold_t": forest.threshold.dtype},
    )


def _first_steps(forest: Forest) -> int:
    steps = int(np.argmax(steps_by_depth(forest) <= 1 - SHARE_DONE_AT_FIRST_LOOK))
    return forest.depth if forest.depth <= steps + 2 else steps


def _keys_and_thresholds(splits: Splits, keys: Keys) -> tuple[Ints, NDArray[Any], int]:
    """(nodes,) the key that each split tests, and its threshold or cut; and the number of keys."""
    forest, numeric = splits.forest, splits.numeric_splits
    key = np.zeros(forest.n_nodes, np.int32)
    threshold = np.zeros(forest.n_nodes, np.uint64 if keys == Keys.DOUBLES else np.uint32)
    if keys == Keys.RANKS:
        key[numeric], threshold[numeric] = 1 + splits.scales.scale, splits.scales.cut
        first_set_key = 1 + len(splits.scales.feature)
    else:
        key[numeric], threshold[numeric] = 1 + splits.feature[numeric], _in_order(forest.threshold[numeric])
        first_set_key = 1 + splits.n_features
    if len(splits.set_splits):
        key[splits.set_splits] = first_set_key + splits.set_feature
        threshold[splits.set_splits] = splits.set_offsets[forest.set_index[splits.set_splits]]
    return key, threshold, first_set_key + len(splits.set_features)


def _in_order(values: Floats) -> NDArray[Any]:
    """Unsigned integers of the same width, in the same order as the values."""
    bits = values.view(f"u{values.itemsize}")
    return np.where(np.signbit(values), ~bits, bits | bits.dtype.type(1 << 8 * values.itemsize - 1))
