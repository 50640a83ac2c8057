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

RANK_SHIFT = 24
FIRST_CACHE_BYTES = 1 << 15
IN_CACHE_BYTES = 1 << 21
# Trees a power of two apart would have their roots compete for a few cache sets.
HEAP_PADDING = 8
# The share of walks that should be over when the kernel first looks for finished ones.
SHARE_DONE_AT_FIRST_LOOK = 0.4
# The walk reads all of its rows' keys again for every tree, so they should stay in cache.
KEY_BYTES = 300_000
MAX_ROWS = 2048


class Keys(StrEnum):
    """What a row's numeric features become. See walk_nodes.h."""

    FLOATS = "FLOATS"
    DOUBLES = "DOUBLES"
    RANKS = "RANKS"


class NodeParameters(Parameters, header="forest/walk_nodes.h"):
    """The nodes, and how their bits are divided."""

    keys: Keys
    key_bits: int
    short_nodes: bool
    heap_padding: int = HEAP_PADDING
    key_type: Typedef
    link_t: Typedef
    node_table: Table


class LinkParameters(Parameters, header="forest/walk_links.h"):
    """How to schedule the walks through FREE trees."""

    depth: int
    first_steps: int
    in_cache: bool
    in_first_cache: bool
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
            first_steps=_first_steps(splits),
            in_cache=nodes.node_table.nbytes <= IN_CACHE_BYTES,
            in_first_cache=nodes.node_table.nbytes <= FIRST_CACHE_BYTES,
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
        nodes, jump = np.flatnonzero(forest.is_split), np.zeros(forest.n_nodes, np.int32)
    else:
        nodes, jump = np.arange(forest.n_nodes), place[forest.left] - place
        threshold = np.where(forest.is_split, threshold, codes.astype(threshold.dtype))

    key_bits = max(8, (n_keys - 1).bit_length())
    link_bits = int(jump.max()).bit_length() + 1 + key_bits
    link_t: Any = np.uint32 if link_bits <= 32 and keys != Keys.DOUBLES else np.uint64
    link = (jump.astype(link_t) << 1 | forest.nan_right) << link_t(key_bits) | key.astype(link_t)
    fits_a_byte = keys == Keys.RANKS and not len(splits.set_splits) and threshold.max() < 256
    is_short = bool(fits_a_byte and link_bits <= RANK_SHIFT and codes is not None)
    table: Table = np.zeros((size, 1 if is_short else 2), link_t)
    if is_short:
        table[place, 0] = threshold << RANK_SHIFT | link
    else:
        if keys == Keys.RANKS:  # the low bit of a key only says that it is not NaN
            threshold[splits.numeric_splits] = threshold[splits.numeric_splits] << RANK_SHIFT | 1
        table[place, 0], table[place, 1] = link[nodes], threshold[nodes]
    return NodeParameters(
        keys=keys,
        key_bits=key_bits,
        short_nodes=is_short,
        key_type=threshold.dtype,
        link_t=link_t,
        node_table=table,
    )


def _lay_out_levels(forest: Forest, shape: Shape) -> tuple[Ints, int]:
    """(splits,) each one's place in the table, and the table's size."""
    splits, levels = np.flatnonzero(forest.is_split), leaf_bits(forest, shape)
    tree_size = levels if shape == Shape.SYMMETRIC else (1 << levels) + HEAP_PADDING
    place = forest.tree[splits].astype(np.int64) * tree_size + places_by_level(forest, shape, splits)
    return place, forest.n_trees * tree_size


def _first_steps(splits: Splits) -> int:
    steps, depth = int(np.argmax(splits.steps_by_depth <= 1 - SHARE_DONE_AT_FIRST_LOOK)), splits.forest.depth
    return depth if depth <= steps + 2 else steps


def _keys_and_thresholds(splits: Splits, keys: Keys) -> tuple[Ints, Table, int]:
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


def _in_order(values: Floats) -> Table:
    """Unsigned integers of the same width, in the same order as the values."""
    bits = values.view(f"u{values.itemsize}")
    return np.where(np.signbit(values), ~bits, bits | bits.dtype.type(1 << 8 * values.itemsize - 1))
