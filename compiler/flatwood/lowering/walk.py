"""Lowers a forest to the tables of walk.h and walk_nodes.h."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.lowering.leaves import Leaves
from flatwood.lowering.shapes import Shape, depths_of, spans_of
from flatwood.lowering.splits import Splits
from flatwood.lowering.unit import Unit, narrowest

RANK_SHIFT = 24
IN_CACHE_BYTES = 1 << 20
PAIRS_IN_A_LINE = 8
# Trees a power of two apart would have their roots compete for a few cache sets.
HEAP_PADDING = 8
SIGN_BIT = np.uint32(1 << 31)
# The share of walks that should be over when the kernel first looks for finished ones.
SHARE_DONE_AT_FIRST_LOOK = 0.4


def uses_ranks(forest: Forest) -> bool:
    """Keys have 32 bits, which a double only fits as a rank."""
    return forest.threshold.dtype == np.float64


def lower_walk(splits: Splits, leaves: Leaves, shape: Shape) -> Unit:
    """`leaves` must be in the order of the shape's codes, unless the shape is FREE."""
    forest = splits.forest
    key, threshold, n_keys = _keys_and_thresholds(splits)
    key_bits = max(8, (n_keys - 1).bit_length())
    if shape == Shape.FREE:
        nodes = np.arange(forest.n_nodes)
        place, size = _lay_out(forest)
        jump = place[forest.left] - place
        threshold = np.where(forest.is_split, threshold, leaves.code.astype(np.uint32))
        numbers = np.zeros(size, forest.number.dtype)
        numbers[place] = forest.number * ~forest.is_split
        unit = Unit(
            {"LEVELS": 0, "FIRST_STEPS": _first_steps(forest)},
            {"roots": place[: forest.n_trees].astype(np.uint32), "leaf_numbers": narrowest(numbers)},
        )
    else:
        nodes, jump = np.flatnonzero(forest.is_split), np.zeros(forest.n_nodes, np.int32)
        levels, depth = max(1, forest.depth), depths_of(forest)[nodes]
        if shape == Shape.SYMMETRIC:
            tree_size, place = levels, depth
        else:
            tree_size = (1 << levels) + HEAP_PADDING
            place = (1 << levels) + spans_of(forest, shape).low[nodes] >> levels - depth
        size, place = forest.n_trees * tree_size, forest.tree[nodes].astype(np.int64) * tree_size + place
        unit = Unit(
            {"LEVELS": levels, "SYMMETRIC_TREES": shape == Shape.SYMMETRIC, "HEAP_PADDING": HEAP_PADDING},
            {"leaf_numbers": narrowest(forest.number[leaves.node])},
        )

    link_bits = int(jump.max()).bit_length() + 1 + key_bits
    link_type = np.uint32 if link_bits <= 32 else np.uint64
    link = (jump.astype(link_type) << 1 | forest.nan_right) << link_type(key_bits) | key.astype(link_type)
    fits_a_byte = uses_ranks(forest) and not len(splits.set_splits) and threshold.max() < 256
    is_short = fits_a_byte and link_bits <= RANK_SHIFT and shape == Shape.FREE
    table: NDArray[Any] = np.zeros((size, 1 if is_short else 2), link_type)
    if is_short:
        table[place, 0] = threshold << RANK_SHIFT | link
    else:
        if uses_ranks(forest):  # the low bit of a key only says that it is not NaN
            threshold[splits.numeric_splits] = threshold[splits.numeric_splits] << RANK_SHIFT | 1
        table[place, 0], table[place, 1] = link[nodes], threshold[nodes]

    constants = {
        "RANK_KEYS": uses_ranks(forest),
        "SHORT_NODES": is_short,
        "KEY_BITS": key_bits,
        "IN_CACHE": table.nbytes <= IN_CACHE_BYTES,
        "ANY_NAN_RIGHT": forest.nan_right.any(),
    }
    return unit | Unit(constants, {"node_table": table}, {"link_t": link_type})


def float_keys(values: Floats) -> NDArray[np.uint32]:
    """Integers in the same order as these float32 values."""
    bits = values.view(np.uint32)
    return np.where(bits & SIGN_BIT, ~bits, bits | SIGN_BIT)


def reach_of(forest: Forest) -> Floats:
    """(nodes,) the share of rows that reach each node: as in training, or else evenly to each leaf."""
    known = np.isfinite(forest.cover).all() and forest.cover.min() >= 0
    totals = forest.add_up(forest.cover * ~forest.is_split) if known else forest.n_leaves
    totals = totals if totals[: forest.n_trees].all() else forest.n_leaves
    reach: Floats = (totals / totals[: forest.n_trees][forest.tree]).astype(np.float32)
    return reach


def steps_by_depth(forest: Forest) -> Floats:
    """(depth + 1,) the share of walks that take a step from each depth."""
    moving = reach_of(forest) * forest.is_split
    return np.array([moving[level].sum(dtype=np.float64) for level in forest.levels]) / forest.n_trees


def _first_steps(forest: Forest) -> int:
    steps = int(np.argmax(steps_by_depth(forest) <= 1 - SHARE_DONE_AT_FIRST_LOOK))
    return forest.depth if forest.depth <= steps + 2 else steps


def _keys_and_thresholds(splits: Splits) -> tuple[Ints, NDArray[np.uint32], int]:
    """(nodes,) the key that each split tests and what with, a rank not yet shifted; and the number of keys."""
    forest, numeric = splits.forest, splits.numeric_splits
    key, threshold = np.zeros(forest.n_nodes, np.int32), np.zeros(forest.n_nodes, np.uint32)
    if uses_ranks(forest):
        key[numeric], threshold[numeric] = 1 + splits.scales.scale, splits.scales.cut
        first_set_key = 1 + len(splits.scales.feature)
    else:
        key[numeric], threshold[numeric] = 1 + splits.feature[numeric], float_keys(forest.threshold[numeric])
        first_set_key = 1 + splits.n_features
    if len(splits.set_splits):
        key[splits.set_splits] = first_set_key + splits.set_feature
        threshold[splits.set_splits] = splits.set_offsets[forest.set_index[splits.set_splits]]
    return key, threshold, first_set_key + len(splits.set_features)


def _lay_out(forest: Forest) -> tuple[Ints, int]:
    """(nodes,) each node's place in the table, and the table's size.

    A tree is a spare leaf, its root, and then pairs of children, so no pair straddles a cache line. The
    pairs that most rows reach come first; among those of like reach, a busy child follows its parent.
    """
    reach, n_splits = reach_of(forest), forest.n_leaves[: forest.n_trees] - 1
    splits = np.flatnonzero(forest.is_split)
    order = np.empty(len(splits), np.int64)
    order[_depth_first(forest, reach)[splits]] = np.arange(len(splits))
    tree = forest.tree[splits[order]]
    band = -np.frexp(reach[splits[order]].clip(2.0**-30, 0.5))[1] // 2
    order = order[np.argsort(narrowest(tree.astype(np.int64) * 16 + band), kind="stable")]

    # Trees take an odd number of cache lines, or their roots would compete for a few cache sets.
    first_pair = offsets_of((n_splits // PAIRS_IN_A_LINE + 1 | 1) * PAIRS_IN_A_LINE)
    pair = np.empty(len(splits), np.int32)
    pair[order] = np.arange(len(splits)) + (first_pair + 1 - offsets_of(n_splits))[tree]
    place = np.append(2 * first_pair[:-1] + 1, np.stack([2 * pair, 2 * pair + 1], axis=1))
    return place.astype(np.int32), 2 * int(first_pair[-1])


def _depth_first(forest: Forest, reach: Floats) -> Ints:
    """(nodes,) each split's number among all splits, tree by tree, depth first, the busier child first."""
    children = slice(forest.n_trees, None)
    right_first = reach[children][1::2] > reach[children][::2]
    goes_second = np.stack([right_first, ~right_first], axis=1)
    siblings_splits = (forest.n_leaves[children] - 1).reshape(-1, 2)[:, ::-1]
    gain = np.append(np.zeros(forest.n_trees, np.int32), 1 + goes_second * siblings_splits)
    numbers: Ints = forest.hand_down(
        offsets_of(forest.n_leaves[: forest.n_trees] - 1)[:-1].astype(np.int32), gain
    )
    return numbers
