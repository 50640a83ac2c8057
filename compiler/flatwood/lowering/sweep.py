"""Lowers a forest of small trees to the tables of walk_sweep.h."""

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Ints, offsets_of
from flatwood.lowering.byte_keys import byte_tests, count_byte_keys, lower_byte_keys
from flatwood.lowering.leaves import Leaves
from flatwood.lowering.shapes import Shape, depths_of
from flatwood.lowering.splits import Splits
from flatwood.lowering.unit import Unit

SWEEP_TREES = 64  # the widest vector, so that one table serves every instruction set
BYTE_VALUES = 256


def can_sweep(splits: Splits, shape: Shape) -> bool:
    """Whether a byte can name every leaf and every key."""
    forest = splits.forest
    n_codes = forest.n_leaves.max() if shape == Shape.FREE else 1 << forest.depth
    return bool(1 < n_codes <= BYTE_VALUES and count_byte_keys(splits) <= BYTE_VALUES)


def count_steps(forest: Forest, shape: Shape) -> Ints:
    """(units,) the steps of each SWEEP_TREES trees: as many as the largest of them needs."""
    n_leaves = forest.n_leaves[: forest.n_trees]
    steps = np.log2(n_leaves).astype(int) if shape == Shape.SYMMETRIC else n_leaves - 1
    return np.maximum.reduceat(steps, np.arange(0, forest.n_trees, SWEEP_TREES))


def lower_sweep(splits: Splits, leaves: Leaves, shape: Shape) -> Unit:
    """Each tree's leftmost leaf must have code 0."""
    forest, tests = splits.forest, byte_tests(splits)
    nodes = np.flatnonzero(forest.is_split)
    nodes = nodes[np.argsort(forest.tree[nodes], kind="stable")]  # level order within each tree
    tree = forest.tree[nodes]
    if shape == Shape.SYMMETRIC:
        step = depths_of(forest)[nodes]
    else:
        step = np.arange(len(nodes)) - np.searchsorted(tree, tree)
    starts = offsets_of(count_steps(forest, shape))
    node = np.full((starts[-1], SWEEP_TREES), forest.n_nodes)
    node[starts[tree // SWEEP_TREES] + step, tree % SWEEP_TREES] = nodes

    leftmost = np.append(_leftmost_codes(forest, leaves.code), 0)
    change = np.zeros_like(leftmost)
    change[nodes] = leftmost[nodes] ^ leftmost[forest.left[nodes] + 1]
    fields = [tests.key, tests.threshold, change] + [leftmost] * (shape != Shape.SYMMETRIC)
    tables = {
        "sweep_table": np.stack([field.astype(np.uint8)[node] for field in fields], axis=1),
        "sweep_floors": tests.floor[node] if forest.nan_right.any() else tests.floor[:0],
        "sweep_starts": starts.astype(np.uint32),
    }
    return lower_byte_keys(splits) | Unit({"SWEEP_TREES": SWEEP_TREES}, tables)


def _leftmost_codes(forest: Forest, code: Ints) -> Ints:
    """(nodes,) the code of the leftmost leaf below each node."""
    leftmost = code.copy()
    for level in reversed(forest.levels):
        nodes = level.start + np.flatnonzero(forest.is_split[level])
        leftmost[nodes] = leftmost[forest.left[nodes]]
    return leftmost
