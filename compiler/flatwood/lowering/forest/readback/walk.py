"""Reads the walk's nodes, as walk_nodes.h does."""

from functools import partial

import numpy as np

from flatwood.ir.arrays import Ints
from flatwood.lowering.forest.readback.tables import Level, Reader, Tables, Tests


def open_walk(tables: Tables) -> Reader:
    def read_links(at: Ints, tree: Ints, depth: int) -> Level:
        code, link = _fields(tables, at)
        is_split = link != 0
        left = (at + (link >> tables.facts["KEY_BITS"] + 1))[is_split]
        children = np.stack([left, left + 1], axis=1)
        return Level(is_split, _tests(tables, at[is_split]), children, tables.entries(tree, code)[~is_split])

    if not tables.facts["LEVELS"]:
        return tables["roots"].astype(np.int64), read_links

    places = np.arange(len(tables["node_table"])).reshape(tables.n_trees, -1)
    places = np.where(tables["node_table"][places, 0] != 0, places, -1)
    reader = tables.symmetric_reader if tables.facts["SYMMETRIC_TREES"] else tables.heap_reader
    return reader(places, partial(_tests, tables))


def _fields(tables: Tables, at: Ints) -> tuple[Ints, Ints]:
    """The nodes' thresholds and links."""
    threshold, link = (tables["node_table"][at, word].astype(np.int64) for word in (-1, 0))
    return (threshold >> 24, link & 0xFFFFFF) if tables.facts["SHORT_NODES"] else (threshold, link)


def _tests(tables: Tables, at: Ints) -> Tests:
    facts, (threshold, link) = tables.facts, _fields(tables, at)
    key, tests = link % (1 << facts["KEY_BITS"]), Tests.blank(link >> facts["KEY_BITS"] & 1 == 1)
    first_set_key = 1 + facts["N_SCALES" if facts["KEYS"] == "RANKS" else "N_FEATURES"]
    numeric = key < first_set_key
    if facts["KEYS"] != "RANKS":
        size = np.dtype(tables.unit.types["key_type"]).itemsize
        signed = threshold[numeric].astype(f"i{size}")
        bits = np.where(signed < 0, signed & np.iinfo(signed.dtype).max, ~signed)
        tests.feature[numeric], tests.threshold[numeric] = key[numeric] - 1, bits.view(f"f{size}")
    elif numeric.any():
        cut = threshold[numeric] >> (0 if facts["SHORT_NODES"] else 24)
        tests.feature[numeric], tests.threshold[numeric] = tables.cuts(key[numeric] - 1, cut)
    if not numeric.all():
        runs, which = np.unique((key - first_set_key << 32 | threshold)[~numeric], return_inverse=True)
        tests.feature[~numeric] = tables["set_features"][runs >> 32][which]
        tests.members[~numeric] = np.array([tables.set_at(run >> 32, run & 0xFFFFFFFF) for run in runs])[
            which
        ]
    return tests
