"""Reads the walk's nodes, as walk_nodes.h does."""

from functools import partial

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
        code, link = _fields(nodes, at)
        is_split = link != 0
        left = (at + (link >> nodes.key_bits + 1))[is_split]
        children = np.stack([left, left + 1], axis=1)
        return Level(is_split, tests(at[is_split]), children, tables.entries(tree, code)[~is_split])

    if walk.links:
        return walk.links.roots.astype(np.int64), read_links

    places = np.arange(len(nodes.node_table)).reshape(tables.n_trees, -1)
    places = np.where(nodes.node_table[places, 0] != 0, places, -1)
    reader = tables.symmetric_reader if tables.shape == Shape.SYMMETRIC else tables.heap_reader
    return reader(places, tests)


def _fields(nodes: NodeParameters, at: Ints) -> tuple[Ints, Ints]:
    """The nodes' thresholds and links."""
    threshold, link = (nodes.node_table[at, word].astype(np.int64) for word in (-1, 0))
    return (threshold >> 24, link & 0xFFFFFF) if nodes.short_nodes else (threshold, link)


def _tests(tables: RankedTables, nodes: NodeParameters, first_set_key: int, at: Ints) -> Tests:
    threshold, link = _fields(nodes, at)
    key, tests = link % (1 << nodes.key_bits), Tests.blank(link >> nodes.key_bits & 1 == 1)
    numeric = key < first_set_key
    if nodes.keys != Keys.RANKS:
        size = np.dtype(nodes.key_type).itemsize
        signed = threshold[numeric].astype(f"i{size}")
        bits = np.where(signed < 0, signed & np.iinfo(signed.dtype).max, ~signed)
        tests.feature[numeric], tests.threshold[numeric] = key[numeric] - 1, bits.view(f"f{size}")
    elif numeric.any():
        cut = threshold[numeric] >> (0 if nodes.short_nodes else 24)
        tests.feature[numeric], tests.threshold[numeric] = tables.cuts(key[numeric] - 1, cut)
    if not numeric.all():
        runs, which = np.unique((key - first_set_key << 32 | threshold)[~numeric], return_inverse=True)
        sets = np.array([tables.set_at(run >> 32, run & 0xFFFFFFFF) for run in runs])
        tests.feature[~numeric] = tables.splits.set_features[runs >> 32][which]
        tests.members[~numeric] = sets[which]
    return tests
