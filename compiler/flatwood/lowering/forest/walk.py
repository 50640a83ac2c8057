"""Lowers a forest to the tables of walk.h and walk_nodes.h."""

from enum import StrEnum
from typing import Any

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints
from flatwood.lowering.forest.leaves import Leaves
from flatwood.lowering.forest.shapes import Shape, leaf_bits, places_by_level
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.forest.sweep import SweepParameters, lower_sweep
from flatwood.lowering.forest.walk_layout import lay_out
from flatwood.lowering.parameters import ByIsa, Parameters, Table, Typedef, narrowest

TURN_STEPS = 2
FEWEST_KEY_BITS = 8  # a byte takes one instruction to extract
# Trees a power of two apart would have their roots compete for a few cache sets.
HEAP_PADDING = 8
# The share of walks that should be over when the kernel first looks for finished ones.
SHARE_DONE_AT_FIRST_LOOK = 0.6
# The walk reads all of its rows' keys again for every tree, so they should stay in cache.
KEY_BYTES = 300_000
MAX_ROWS = 2048


class Keys(StrEnum):
    """What a row's numeric features become. See walk_nodes.h."""

    FLOATS = "FLOATS"
    DOUBLES = "DOUBLES"
    RANKS = "RANKS"


class FieldParameters(Parameters, header="forest/walk_nodes.h"):
    """How a node's word is divided."""

    word_t: Typedef
    key_shift: int
    key_bits: int
    nan_shift: int
    threshold_shift: int
    threshold_bits: int
    link_bits: int


class NodeParameters(Parameters, header="forest/walk_nodes.h"):
    """The nodes, and the keys that they test."""

    keys: Keys
    key_type: Typedef
    fields: FieldParameters
    heap_padding: int = HEAP_PADDING
    node_table: Table


class LinkParameters(Parameters, header="forest/walk_links.h"):
    """How to schedule the walks through FREE trees."""

    depth: int
    first_turns: int
    relative_links: bool
    roots: Table


class WalkParameters(Parameters, header="forest/walk.h"):
    """The walk, which every forest has, and the sweep that replaces it on some instruction sets."""

    walk_rows: int
    sweeps: ByIsa[bool]
    shared_leaves: bool
    leaf_numbers: Table
    nodes: NodeParameters
    links: LinkParameters | None = None
    sweep: SweepParameters | None = None


def lower_walk(
    splits: Splits, leaves: Leaves, shape: Shape, keys: Keys, n_scales: int, sweeps: ByIsa[bool]
) -> WalkParameters:
    """`leaves` must be in the order of the shape's codes, unless the shape is FREE."""
    forest, links = splits.forest, None
    if shape == Shape.FREE:
        place, size = lay_out(forest, splits.reach)
        nodes = _pack_nodes(splits, keys, place, size, leaves.code)
        links = LinkParameters(
            depth=forest.depth,
            first_turns=_first_turns(splits),
            relative_links=_links_are_relative(nodes.fields, size),
            roots=place[: forest.n_trees].astype(np.uint32),
        )
    else:
        place, size = _lay_out_levels(forest, shape)
        nodes = _pack_nodes(splits, keys, place, size, None)

    if leaves.are_shared:  # then an entry cannot tell its leaves apart, but a node can
        numbers = np.zeros(size, forest.number.dtype)
        numbers[place] = forest.number * ~forest.is_split
    else:
        numbers = forest.number[leaves.node]

    row_bytes = max(splits.n_features, n_scales) * np.dtype(nodes.key_type).itemsize + 8 * len(forest.base)
    return WalkParameters(
        walk_rows=1 << min(max(KEY_BYTES // row_bytes, 16), MAX_ROWS).bit_length() - 1,
        sweeps=sweeps,
        shared_leaves=leaves.are_shared,
        leaf_numbers=narrowest(numbers),
        nodes=nodes,
        links=links,
        sweep=lower_sweep(splits, leaves, shape) if any(sweeps) else None,
    )


def _pack_nodes(splits: Splits, keys: Keys, place: Ints, size: int, codes: Ints | None) -> NodeParameters:
    """A table of `size` nodes. With the leaves' `codes`, all nodes have a place; otherwise only splits."""
    forest = splits.forest
    key, threshold, n_keys = _keys_and_thresholds(splits, keys)
    if codes is None:
        nodes = np.flatnonzero(forest.is_split)
        key, threshold, nan_right = key[nodes], threshold[nodes], forest.nan_right[nodes]
        fields, link = _divide_word(n_keys, 8 * threshold.itemsize, 0), np.zeros(len(nodes), np.int32)
    else:
        threshold = np.where(forest.is_split, threshold, codes.astype(threshold.dtype))
        link, nan_right = place[forest.left], forest.nan_right
        fits_a_byte = keys == Keys.RANKS and not len(splits.set_splits) and threshold.max() < 256
        farthest = int(np.abs(link - place).max())
        fields = _divide_word(n_keys, 8 if fits_a_byte else 8 * threshold.itemsize, farthest)
        if _links_are_relative(fields, size):
            link = link - place & (1 << fields.link_bits) - 1

    word_t: Any = fields.word_t
    word = key.astype(word_t) << fields.key_shift
    word |= nan_right.astype(word_t) << fields.nan_shift
    word |= link.astype(word_t) << fields.threshold_shift + fields.threshold_bits
    table: Table = np.zeros((size, 1 if fields.threshold_bits else 2), word_t)
    if fields.threshold_bits:
        table[place, 0] = word | threshold << fields.threshold_shift
    else:
        table[place, 0], table[place, 1] = word, threshold
    return NodeParameters(keys=keys, key_type=threshold.dtype, fields=fields, node_table=table)


def _divide_word(n_keys: int, threshold_bits: int, farthest_link: int) -> FieldParameters:
    """The smallest node that holds the fields. The link takes the bits that the others leave."""
    key_bits, distance_bits = max(FEWEST_KEY_BITS, (n_keys - 1).bit_length()), farthest_link.bit_length() + 1
    needed = key_bits + 1 + distance_bits
    if is_short := needed + threshold_bits <= 32:  # the key lies lowest, and the link highest
        key_shift, nan_shift, threshold_shift, link_end = 0, key_bits, key_bits + 1, 32
    else:  # the threshold lies lowest, where a 32-bit key meets it, and the key highest
        key_shift, nan_shift, threshold_shift, link_end = 64 - key_bits, 63 - key_bits, 0, 63 - key_bits
        threshold_bits = 32 if needed <= 32 and threshold_bits <= 32 else 0
    return FieldParameters(
        word_t=np.uint32 if is_short else np.uint64,
        key_shift=key_shift,
        key_bits=key_bits,
        nan_shift=nan_shift,
        threshold_shift=threshold_shift,
        threshold_bits=threshold_bits,
        link_bits=min(32, link_end - threshold_shift - threshold_bits),
    )


def _links_are_relative(fields: FieldParameters, size: int) -> bool:
    """A child's place takes an instruction less than its distance, but more bits."""
    return size > 1 << fields.link_bits


def _lay_out_levels(forest: Forest, shape: Shape) -> tuple[Ints, int]:
    """(splits,) each one's place in the table, and the table's size."""
    splits, levels = np.flatnonzero(forest.is_split), leaf_bits(forest, shape)
    tree_size = levels if shape == Shape.SYMMETRIC else (1 << levels) + HEAP_PADDING
    place = forest.tree[splits].astype(np.int64) * tree_size + places_by_level(forest, shape, splits)
    return place, forest.n_trees * tree_size


def _first_turns(splits: Splits) -> int:
    steps, depth = int(np.argmax(splits.steps_by_depth <= 1 - SHARE_DONE_AT_FIRST_LOOK)), splits.forest.depth
    return max(1, -(-(depth if depth <= steps + TURN_STEPS else steps) // TURN_STEPS))


def _keys_and_thresholds(splits: Splits, keys: Keys) -> tuple[Ints, Table, int]:
    """(nodes,) the key that each split tests, and its threshold or cut; and the number of keys."""
    forest, numeric = splits.forest, splits.numeric_splits
    key = np.zeros(forest.n_nodes, np.int32)
    threshold = np.zeros(forest.n_nodes, np.uint64 if keys == Keys.DOUBLES else np.uint32)
    if keys == Keys.RANKS:
        key[numeric], threshold[numeric] = 1 + splits.scales.scale, 1 + splits.scales.cut
        first_set_key = 1 + len(splits.scales.feature)
    else:
        key[numeric], threshold[numeric] = 1 + splits.feature[numeric], _in_order(forest.threshold[numeric])
        first_set_key = 1 + splits.n_features
    if len(splits.set_splits):
        key[splits.set_splits] = first_set_key + splits.set_feature
        threshold[splits.set_splits] = splits.set_offsets[forest.set_index[splits.set_splits]]
    return key, threshold, first_set_key + len(splits.set_features)


def _in_order(values: Floats) -> Table:
    """Unsigned integers of the same width, in the same order as the values."""
    bits = values.view(f"u{values.itemsize}")
    return np.where(np.signbit(values), ~bits, bits | bits.dtype.type(1 << 8 * values.itemsize - 1))
