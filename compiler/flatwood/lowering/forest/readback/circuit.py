"""Reads the circuit's splits and planes, as circuit.h and its parts do."""

from itertools import pairwise

import numpy as np

from flatwood.ir.arrays import Bools, Ints, run_of_each
from flatwood.lowering.forest.circuit import (
    CircuitParameters,
    LevelParameters,
    MarkParameters,
    PlaneParameters,
)
from flatwood.lowering.forest.heaps import HeapParameters
from flatwood.lowering.forest.readback.tables import Level, RankedTables, Reader, Tests, gray_code
from flatwood.lowering.forest.shapes import Shape


def open_circuit(tables: RankedTables, circuit: CircuitParameters) -> Reader:
    """A state is a code in SYMMETRIC trees, and in others a span of one tree's marks."""
    _check_heaps(tables, circuit.heaps)
    if not circuit.heaps.sends_nan_right[_scales_that_take_nan(tables, circuit.splits)].all():
        raise ValueError("a scale's rows of NaN are not found")
    place, marks = np.argsort(circuit.tree_order), circuit.splits
    if isinstance(marks, LevelParameters):
        return _open_levels(tables, marks, place)

    # A span's split is the one of lowest cut among those that end with it.
    read_splits = _free_splits if tables.shape == Shape.FREE else _full_splits
    owner, plane, cut, high, n_marks = read_splits(tables, marks)
    splits = (owner << 32 | high << 16 | cut)[plane != 0]
    order = np.argsort(splits)
    splits, plane = np.append(splits[order], -1), plane[plane != 0][order]

    def read(span: Ints, tree: Ints, depth: int) -> Level:
        at = np.searchsorted(splits[:-1], span, side="right")
        is_split = splits[at] >> 16 == span >> 16
        at, parent = at[is_split], span[is_split]
        children = np.stack([parent & ~0xFFFF0000 | (splits[at] & 0xFFFF) << 16, splits[at]], axis=1)
        entries = tables.entries(tree, gray_code(span & 0xFFFF))[~is_split]
        return Level(is_split, _tests(tables, marks.planes, plane[at]), children, entries)

    return place << 32 | n_marks[place] << 16, read


def _open_levels(tables: RankedTables, levels: LevelParameters, place: Ints) -> Reader:
    key, threshold, floor = (
        field[place].ravel() for field in (levels.level_keys, levels.level_thresholds, levels.level_floors)
    )
    cells = np.where(tables.can_turn(threshold, floor), np.arange(len(key)), -1).reshape(len(place), -1)
    return tables.symmetric_reader(
        cells, lambda at: tables.byte_tests(levels.keys, key[at], threshold[at], floor[at])
    )


def _free_splits(tables: RankedTables, marks: MarkParameters) -> tuple[Ints, ...]:
    """Each split's tree, plane, and cut and high marks; then each tree's last mark."""
    starts = marks.split_starts.astype(np.int64)
    plane, last = marks.split_table[: starts[-1]].astype(np.int64).T
    tree = run_of_each(starts)
    size, cut = np.diff(starts)[tree], starts[tree + 1] - np.arange(len(tree))
    high = size + 1 - last // 8
    is_split = (plane != 0) & (last % 8 == 0) & (high > cut)  # it reads a whole slot, once that is written
    n_marks = 1 + np.bincount(tree[is_split], minlength=tables.n_trees)
    # No row may pass any other leaf, or it would cross a mark that no split explains.
    n_marks[tree[~is_split & (plane | last != 0)]] = 0
    return tree, plane * is_split, cut, high, n_marks


def _full_splits(tables: RankedTables, marks: MarkParameters) -> tuple[Ints, ...]:
    """As `_free_splits`."""
    n_leaves, bits = 1 << tables.leaf_bits, range(tables.leaf_bits)[::-1]
    spans = [(k + (1 << b), k + (2 << b)) for k in range(0, n_leaves, 2) for b in bits if not k % (2 << b)]
    tree = np.repeat(np.arange(tables.n_trees), len(spans))
    plane = marks.split_table.ravel().astype(np.int64)
    return tree, plane, *np.tile(spans, (tables.n_trees, 1)).T, np.full(tables.n_trees, n_leaves)


def _tests(tables: RankedTables, planes: PlaneParameters, plane: Ints) -> Tests:
    numeric = plane < planes.first_set_test
    tests = Tests.blank(np.zeros(len(plane), bool))
    if numeric.any():
        (scale, cut, nan_right), at = _cut_planes(tables, planes), plane[numeric] - 1
        tests.feature[numeric], tests.threshold[numeric] = tables.cuts(scale[at], cut[at])
        tests.nan_right[numeric] = nan_right[at] & tables.splits.any_nan_right
    if not numeric.all():
        sets, which = np.unique(plane[~numeric] - planes.first_set_test, return_inverse=True)
        starts = planes.member_starts
        members = [planes.set_members[starts[i] : starts[i + 1]] for i in sets]
        owner = np.searchsorted(planes.feature_sets, sets, side="right") - 1
        tests.feature[~numeric] = tables.splits.set_features[owner][which]
        tests.nan_right[~numeric] = np.array([0 in classes for classes in members])[which]
        tests.members[~numeric] = np.array([tables.set_number(c[c != 0]) for c in members])[which]
    return tests


def _cut_planes(tables: RankedTables, planes: PlaneParameters) -> tuple[Ints, Ints, Bools]:
    """The scale, cut and NaN side of each numeric plane, from plane 1."""
    first, lists = planes.scale_test_table[:, 0] - 1, planes.scale_test_table[:, 1:].ravel()[:-1]
    scale = run_of_each(first)
    cut, nan_right = np.arange(len(scale)) - first[scale], np.zeros(len(scale), bool)
    owner, is_own = np.divmod(run_of_each(lists), 2)
    twin = tables.ranks.scale_table[owner, 1] + np.arange(len(owner)) - lists[2 * owner]
    written = first[owner] + np.where(is_own, planes.nan_cuts, twin)
    cut[written], nan_right[written] = planes.nan_cuts, True
    return scale, cut, nan_right


def _scales_that_take_nan(tables: RankedTables, splits: MarkParameters | LevelParameters) -> Ints:
    if isinstance(splits, LevelParameters):
        keys: Ints = splits.level_keys[splits.level_floors > -128]
        return keys[keys < tables.ranks.n_scales]
    return np.flatnonzero(np.diff(splits.planes.scale_test_table[:, 1]))


def _check_heaps(tables: RankedTables, heaps: HeapParameters) -> None:
    """Raises ValueError unless each heap, read from left to right, is its scale's cuts and then infinity."""
    if np.diff(heaps.heap_starts).max(initial=0) > 4 << heaps.heap_levels:
        raise ValueError("a search would stop above the bottom of its heap")
    for (_, n_cuts, start), (low, high) in zip(
        tables.ranks.scale_table, pairwise(heaps.heap_starts), strict=True
    ):
        keys = heaps.cut_heaps[low:high].reshape(4, -1).T.copy().view("<i4")[1:, 0] ^ 0x808080
        cuts = np.where(keys < 0, keys ^ 0x7FFFFFFF, keys).view(np.float32)
        # A node's place from left to right is its number's bits after the first, and then a 1.
        mantissas = np.frexp(np.arange(1, len(keys) + 1) + 0.5)[0]
        expected = tables.ranks.scale_cuts[start + 16 :][:n_cuts]
        expected = np.append(expected, [np.inf] * (len(keys) - n_cuts))
        # The key of -0 is below that of 0, so as a cut it would send 0 right.
        if not np.array_equal(cuts[np.argsort(mantissas)], expected) or (keys == -1).any():
            raise ValueError("a heap is not its scale's cuts")
