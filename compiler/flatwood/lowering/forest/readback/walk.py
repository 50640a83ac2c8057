"""Reads the walk's nodes, as walk_nodes.h does."""

from functools import partial
from typing import NamedTuple

import numpy as np

from flatwood.ir.arrays import Ints
from flatwood.lowering.forest.readback.tables import Level, RankedTables, Reader, Tests
from flatwood.lowering.forest.shapes import Shape
from flatwood.lowering.forest.walk import Keys, NodeParameters, WalkParameters


def open_walk(tables: RankedTables, walk: WalkParameters, n_features: int) -> Reader:
    """In FREE trees, a state is a node's place in the table."""
    nodes = walk.nodes
    first_set_key = 1 + (tables.ranks.n_scales if nodes.keys == Keys.RANKS else n_features)
    tests = partial(_tests, tables, nodes, first_set_key)

    def read_links(at: Ints, tree: Ints, depth: int) -> Level:
        node = _fields(nodes, at)
        is_split, left = node.key != 0, node.link
        if walk.links and walk.links.relative_links:
            sign = 1 << nodes.fields.link_bits - 1
            left = at + (left ^ sign) - sign
        if (~is_split & ((left != at) | (node.nan_right == 1))).any():
            raise ValueError("a walk can leave a leaf")
        children = np.stack([left, left - 1], axis=1)[is_split]
        return Level(is_split, tests(at[is_split]), children, tables.entries(tree, node.threshold)[~is_split])

    if walk.links:
        return walk.links.roots.astype(np.int64), read_links

    places = np.arange(len(nodes.node_table)).reshape(tables.n_trees, -1)
    places = np.where(nodes.node_table[places, 0] != 0, places, -1)
    reader = tables.symmetric_reader if tables.shape == Shape.SYMMETRIC else tables.heap_reader
    return reader(places, tests)


class _Fields(NamedTuple):
    key: Ints
    nan_right: Ints
    threshold: Ints
    link: Ints


def _fields(nodes: NodeParameters, at: Ints) -> _Fields:
    words, fields = nodes.node_table[at].astype(np.int64), nodes.fields

    def field(shift: int, n_bits: int) -> Ints:
        return words[:, 0] >> shift & (1 << n_bits) - 1

    return _Fields(
        field(fields.key_shift, fields.key_bits),
        field(fields.nan_shift, 1),
        field(fields.threshold_shift, fields.threshold_bits) if fields.threshold_bits else words[:, 1],
        field(fields.threshold_shift + fields.threshold_bits, fields.link_bits),
    )


def _tests(tables: RankedTables, nodes: NodeParameters, first_set_key: int, at: Ints) -> Tests:
    key, nan_right, threshold, _ = _fields(nodes, at)
    tests = Tests.blank(nan_right == 1)
    numeric = key < first_set_key
    if nodes.keys != Keys.RANKS:
        size = np.dtype(nodes.key_type).itemsize
        signed = threshold[numeric].astype(f"i{size}")
        bits = np.where(signed < 0, signed & np.iinfo(signed.dtype).max, ~signed)
        tests.feature[numeric], tests.threshold[numeric] = key[numeric] - 1, bits.view(f"f{size}")
    elif numeric.any():
        cut = threshold[numeric] - 1
        tests.feature[numeric], tests.threshold[numeric] = tables.cuts(key[numeric] - 1, cut)
    if not numeric.all():
        runs, which = np.unique((key - first_set_key << 32 | threshold)[~numeric], return_inverse=True)
        sets = np.array([tables.set_at(run >> 32, run & 0xFFFFFFFF) for run in runs])
        tests.feature[~numeric] = tables.splits.set_features[runs >> 32][which]
        tests.members[~numeric] = sets[which]
    return tests
