"""Lowers a forest to the tables of circuit.h and its parts."""

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Bools, Ints, offsets_of, run_of_each
from flatwood.lowering.forest.byte_keys import ByteKeyParameters, byte_tests, lower_byte_keys
from flatwood.lowering.forest.costs import INSTRUCTION_SETS, fewest_sliced_rows
from flatwood.lowering.forest.heaps import HeapParameters, lower_heaps
from flatwood.lowering.forest.shapes import Shape, depths_of, spans_of
from flatwood.lowering.forest.splits import Scales, Splits
from flatwood.lowering.parameters import UNUSED, ByIsa, Parameters, Table, Typedef, narrowest

MAX_LEAVES = 4096
MAX_FULL_DEPTH = 7
MAX_SYMMETRIC_DEPTH = 16
SLOT_SCALE = 8
RUN = 8  # as in circuit_marks.h
SPLITS_AHEAD = 32


class PlaneParameters(Parameters, header="forest/circuit_tests.h"):
    """How to make a plane for each distinct test."""

    n_tests: int
    first_set_test: int
    max_classes: int
    scale_test_table: Table
    nan_cuts: Table
    feature_sets: Table
    member_starts: Table
    set_members: Table


class MarkParameters(Parameters, header="forest/circuit_marks.h"):
    """The splits of FREE or FULL trees, as the planes that they read."""

    planes: PlaneParameters
    test_t: Typedef
    split_table: Table
    split_starts: Table
    splits_ahead: int = SPLITS_AHEAD
    slot_scale: int = SLOT_SCALE


class LevelParameters(Parameters, header="forest/circuit_symmetric.h"):
    """The levels of SYMMETRIC trees, as tests of bytes."""

    keys: ByteKeyParameters
    level_keys: Table
    level_thresholds: Table
    level_floors: Table


class AddingParameters(Parameters, header="forest/circuit_leaves.h"):
    """How a block's leaves are fetched."""

    sliced_min_rows: ByIsa[int]


class CircuitParameters(Parameters, header="forest/circuit.h"):
    """The order of the trees, and their splits in the form that their shape has."""

    tree_order: Table
    bundle_starts: Table
    heaps: HeapParameters
    adding: AddingParameters
    splits: MarkParameters | LevelParameters


def lower_circuit(splits: Splits, shape: Shape) -> CircuitParameters:
    """The forest's leaves must be placed by the shape's codes."""
    forest = splits.forest
    # Trees that add to the same outputs run together, in their stored order.
    order = np.argsort(forest.tree_output, kind="stable")
    place = np.argsort(order)[forest.tree]
    bundles = np.searchsorted(forest.tree_output[order], np.arange(0, len(forest.base) + 1, forest.width))
    return CircuitParameters(
        tree_order=order.astype(np.int32),
        bundle_starts=bundles.astype(np.int32),
        heaps=lower_heaps(splits),
        adding=AddingParameters(
            sliced_min_rows=ByIsa(*(fewest_sliced_rows(forest, shape, isa) for isa in INSTRUCTION_SETS))
        ),
        splits=_levels(splits, place) if shape == Shape.SYMMETRIC else _marks(splits, shape, order, place),
    )


def _marks(splits: Splits, shape: Shape, order: Ints, place: Ints) -> MarkParameters:
    test, planes = _number_tests(splits)
    test_t = np.dtype(np.uint16 if planes.n_tests <= 1 << 16 else np.uint32)
    if shape == Shape.FREE:
        table, starts = _free_splits(splits.forest, test.astype(test_t), order, place)
    else:
        table, starts = _full_splits(splits.forest, test.astype(test_t), place), UNUSED
    return MarkParameters(planes=planes, test_t=test_t, split_table=table, split_starts=starts)


def _number_tests(splits: Splits) -> tuple[Ints, PlaneParameters]:
    """(nodes,) each split's plane, and the tables that say how to make the planes."""
    forest = splits.forest
    test = np.zeros(forest.n_nodes, np.int64)

    nan_right = forest.nan_right[splits.numeric_splits]
    test[splits.numeric_splits], scale_tests, nan_cuts = _number_cut_tests(splits.scales, nan_right)
    first_set = int(scale_tests[-1, 0])

    # A set and its NaN side are one list of classes, in which NaN is class 0.
    with_side = 2 * forest.set_index[splits.set_splits] + forest.nan_right[splits.set_splits]
    owner = splits.set_feature.astype(np.int64) << 32
    sets, which = np.unique(owner | with_side, return_inverse=True)
    test[splits.set_splits] = first_set + which
    members = [np.append([0] * (key & 1), forest.sets[key >> 1]) for key in (sets & 0xFFFFFFFF).tolist()]

    return test, PlaneParameters(
        n_tests=first_set + len(sets),
        first_set_test=first_set,
        max_classes=int(splits.class_counts.max(initial=1)),
        scale_test_table=scale_tests,
        nan_cuts=nan_cuts,
        feature_sets=np.searchsorted(sets >> 32, np.arange(len(splits.set_features) + 1)).astype(np.int32),
        member_starts=offsets_of([len(classes) for classes in members]).astype(np.int32),
        set_members=np.concatenate([[], *members]).astype(np.uint32),
    )


def _number_cut_tests(scales: Scales, nan_right: Bools) -> tuple[Ints, Table, Table]:
    """Each numeric split's plane, then `scale_test_table` and `nan_cuts`."""
    cut, scale = scales.offsets[scales.scale] + scales.cut, run_of_each(scales.offsets)
    goes_left, goes_right = (np.isin(np.arange(len(scale)), cut[side]) for side in (~nan_right, nan_right))
    has_twin, place = goes_left & goes_right, np.arange(len(scale)) - scales.offsets[scale]
    twins_before = offsets_of(has_twin)
    first = 1 + scales.offsets + twins_before[scales.offsets]
    twin = 1 + scales.offsets[scale + 1] + twins_before[:-1]
    plane = np.where((has_twin[cut] & nan_right), twin[cut], (first[scale] + place)[cut])

    lists = (2 * scale + ~has_twin)[goes_right]
    order = np.argsort(lists, kind="stable")
    starts = np.searchsorted(lists[order], np.arange(2 * len(first))).reshape(-1, 2)
    return plane, np.column_stack([first, starts]).astype(np.int32), place[goes_right][order].astype(np.uint8)


def _free_splits(forest: Forest, test: Ints, order: Ints, place: Ints) -> tuple[Table, Table]:
    """The `split` records of circuit_marks.h: one for each leaf, from each tree's right to its left."""
    spans, nodes = spans_of(forest, Shape.FREE), np.flatnonzero(forest.is_split)
    sizes = -(-forest.n_leaves[order] // RUN) * RUN
    starts, tree = offsets_of(sizes), place[nodes]
    table = np.zeros((starts[-1] + SPLITS_AHEAD, 2), test.dtype)
    records = starts[tree + 1] - spans.high[forest.left[nodes]]
    table[records, 0], table[records, 1] = test[nodes], (1 + sizes[tree] - spans.high[nodes]) * SLOT_SCALE
    return table, starts.astype(np.uint32)


def _full_splits(forest: Forest, test: Ints, place: Ints) -> Ints:
    nodes = np.flatnonzero(forest.is_split)
    low = spans_of(forest, Shape.FULL).low[nodes]
    right_turns = sum((low >> bit & 1 for bit in range(forest.depth)), start=np.zeros_like(low))
    table = np.zeros((forest.n_trees, (1 << forest.depth) - 1), test.dtype)
    # Depth first, a split comes after those between the leaves to its left, and after the ancestors
    # from which its path turned left.
    table[place[nodes], low + depths_of(forest)[nodes] - right_turns] = test[nodes]
    return table


def _levels(splits: Splits, place: Ints) -> LevelParameters:
    forest, tests = splits.forest, byte_tests(splits)
    nodes = np.flatnonzero(forest.is_split)
    node = np.full((forest.n_trees, max(1, forest.depth)), forest.n_nodes)
    node[place[nodes], depths_of(forest)[nodes]] = nodes
    return LevelParameters(
        keys=lower_byte_keys(splits),
        level_keys=narrowest(tests.key[node]),
        level_thresholds=tests.threshold[node],
        level_floors=tests.floor[node],
    )
