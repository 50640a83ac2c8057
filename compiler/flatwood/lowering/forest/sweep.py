"""Lowers a forest of small trees to the tables of walk_sweep.h."""

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Ints, offsets_of
from flatwood.lowering.forest.byte_keys import ByteKeyParameters, byte_tests, count_byte_keys, lower_byte_keys
from flatwood.lowering.forest.leaves import Leaves
from flatwood.lowering.forest.shapes import Shape, places_by_level
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.parameters import UNUSED, Parameters, Table

SWEEP_TREES = 64  # the widest vector, so that one table serves every instruction set
BYTE_VALUES = 256


class SweepParameters(Parameters, header="forest/walk_sweep.h"):
    """The splits of packs of trees, a tree in each byte."""

    keys: ByteKeyParameters
    sweep_trees: int = SWEEP_TREES
    sweep_table: Table
    sweep_floors: Table
    sweep_starts: Table


def can_sweep(splits: Splits, shape: Shape) -> bool:
    """Whether a byte can name every leaf and every key."""
    forest = splits.forest
    n_codes = forest.n_leaves.max() if shape == Shape.FREE else 1 << forest.depth
    return bool(1 < n_codes <= BYTE_VALUES and count_byte_keys(splits) <= BYTE_VALUES)


def count_steps(forest: Forest, shape: Shape) -> Ints:
    """(packs,) the steps of each pack of SWEEP_TREES trees."""
    firsts = np.arange(0, forest.n_trees, SWEEP_TREES)
    if shape == Shape.FREE:
        return np.maximum.reduceat(forest.n_leaves[: forest.n_trees] - 1, firsts)
    return np.full(len(firsts), forest.depth if shape == Shape.SYMMETRIC else (1 << forest.depth) - 1)


def lower_sweep(splits: Splits, leaves: Leaves, shape: Shape) -> SweepParameters:
    """Each tree's leftmost leaf must have code 0."""
    forest, tests = splits.forest, byte_tests(splits)
    nodes = np.flatnonzero(forest.is_split)
    nodes = nodes[np.argsort(forest.tree[nodes], kind="stable")]  # level order within each tree
    tree, fields = forest.tree[nodes], [tests.key, tests.threshold]
    if shape == Shape.FREE:
        step = np.arange(len(nodes)) - np.searchsorted(tree, tree)
        leftmost = np.pad(_leftmost_codes(forest, leaves.code), (0, 1))
        change = np.zeros_like(leftmost)
        change[nodes] = leftmost[nodes] ^ leftmost[forest.left[nodes] + 1]
        fields += [change, leftmost]
    else:
        step = places_by_level(forest, shape, nodes) - (shape == Shape.FULL)
    starts = offsets_of(count_steps(forest, shape))
    node = np.full((starts[-1], SWEEP_TREES), forest.n_nodes)
    node[starts[tree // SWEEP_TREES] + step, tree % SWEEP_TREES] = nodes
    return SweepParameters(
        keys=lower_byte_keys(splits),
        sweep_table=np.stack([field.astype(np.uint8)[node] for field in fields], axis=1),
        sweep_floors=tests.floor[node] if forest.nan_right.any() else tests.floor[:0],
        sweep_starts=starts.astype(np.uint32) if shape == Shape.FREE else UNUSED,
    )


def _leftmost_codes(forest: Forest, code: Ints) -> Ints:
    """(nodes,) the code of the leftmost leaf below each node."""
    leftmost = code.copy()
    for splits, children in reversed(forest.families()):
        leftmost[splits] = leftmost[children][::2]
    return leftmost
