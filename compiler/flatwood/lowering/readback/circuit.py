"""Reads the circuit's splits and planes, as circuit.h and circuit_tests.h do."""

from functools import partial

import numpy as np

from flatwood.ir.arrays import Ints, run_of_each
from flatwood.lowering.readback.tables import Level, Reader, Tables, Tests, gray_code


def open_circuit(tables: Tables) -> Reader:
    place, shape = np.argsort(tables["tree_order"]), tables.facts["SHAPE"]
    if shape == "SYMMETRIC":
        planes = tables["split_table"][place].astype(np.int64)
        return tables.symmetric_reader(np.where(planes != 0, planes, -1), partial(_tests, tables))

    # A state is a span of one tree's marks. It is a split if the table has a test for that span.
    owner, plane, cut, low, high, n_marks = _free_splits(tables) if shape == "FREE" else _full_splits(tables)
    spans = (owner << 32 | low << 16 | high)[plane != 0]
    order = np.argsort(spans)
    spans, plane, cut = np.append(spans[order], -1), plane[plane != 0][order], cut[plane != 0][order]

    def read(span: Ints, tree: Ints, depth: int) -> Level:
        at = np.searchsorted(spans[:-1], span)
        is_split = spans[at] == span
        at, parent = at[is_split], span[is_split]
        children = np.stack([parent & ~0xFFFF | cut[at], parent & ~0xFFFF0000 | cut[at] << 16], axis=1)
        entries = tables.entries(tree, gray_code(span >> 16 & 0xFFFF))[~is_split]
        return Level(is_split, _tests(tables, plane[at]), children, entries)

    return place << 32 | n_marks[place], read


def _free_splits(tables: Tables) -> tuple[Ints, ...]:
    """Each split's tree, plane, and cut, low and high marks; then each tree's last mark."""
    words = np.dtype(tables.unit.types["test_t"]).itemsize // 2
    records = (
        tables["split_table"].reshape(-1, 2 + 2 * words)[: -tables.facts["SPLITS_AHEAD"]].astype(np.int64)
    )
    plane = records[:, 0] | (records[:, 1] << 16 if words == 2 else 0)
    low, high, slot_of_mark = records[:, words : words + 3].T // 8
    starts = tables["split_starts"].astype(np.int64)
    tree, n_marks = run_of_each(starts), np.diff(starts)
    # Each tree has two slots before those of its records: for its first mark, and for its last.
    first_slot, number = starts[tree] + 2 * tree, np.arange(len(tree)) - starts[tree]
    mark = np.zeros(len(tree) + 2 * tables.n_trees, np.int64)
    mark[first_slot + slot_of_mark] = number
    mark[first_slot + 1] = n_marks[tree]
    plane = plane * (np.maximum(low, high) < 2 + number)  # a split cannot read a slot before it is written
    return tree, plane, *(mark[first_slot + slot] for slot in (2 + number, low, high)), n_marks


def _full_splits(tables: Tables) -> tuple[Ints, ...]:
    """As `_free_splits`."""
    n_leaves, bits = 1 << tables.facts["LEAF_BITS"], range(tables.facts["LEAF_BITS"])[::-1]
    spans = [(k + (1 << b), k, k + (2 << b)) for k in range(0, n_leaves, 2) for b in bits if not k % (2 << b)]
    tree = np.repeat(np.arange(tables.n_trees), len(spans))
    plane = tables["split_table"].ravel().astype(np.int64)
    return tree, plane, *np.tile(spans, (tables.n_trees, 1)).T, np.full(tables.n_trees, n_leaves)


def _tests(tables: Tables, plane: Ints) -> Tests:
    numeric = plane < tables.facts["FIRST_SET_TEST"]
    side = np.searchsorted(tables["scale_test_table"], plane, side="right") - 1
    tests = Tests.blank(side % 2 == 1)
    if numeric.any():
        cut = tables["test_ranks"][plane[numeric]].astype(np.int64) - 1
        tests.feature[numeric], tests.threshold[numeric] = tables.cuts(side[numeric] // 2, cut)
    if not numeric.all():
        sets, which = np.unique(plane[~numeric] - tables.facts["FIRST_SET_TEST"], return_inverse=True)
        starts = tables["member_starts"]
        members = [tables["set_members"][starts[i] : starts[i + 1]] for i in sets]
        owner = np.searchsorted(tables["feature_sets"], sets, side="right") - 1
        tests.feature[~numeric] = tables["set_features"][owner][which]
        tests.nan_right[~numeric] = np.array([0 in classes for classes in members])[which]
        tests.members[~numeric] = np.array([tables.set_number(c[c != 0]) for c in members])[which]
    return tests
