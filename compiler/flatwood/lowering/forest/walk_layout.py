"""Where rows go in a forest, and the order of nodes that keeps those ways in cache."""

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.lowering.unit import narrowest

PAIRS_IN_A_LINE = 8


def reach_of(forest: Forest) -> Floats:
    """(nodes,) the share of rows that reach each node: as in training, or else evenly to each leaf."""
    known = np.isfinite(forest.cover).all() and forest.cover.min() >= 0
    totals = forest.add_up(forest.cover * ~forest.is_split) if known else forest.n_leaves
    totals = totals if totals[: forest.n_trees].all() else forest.n_leaves
    reach: Floats = (totals / totals[: forest.n_trees][forest.tree]).astype(np.float32)
    return reach


def steps_by_depth(forest: Forest) -> Floats:
    """(depth + 1,) the share of walks that take a step from each depth."""
    moving = reach_of(forest) * forest.is_split
    return np.array([moving[level].sum(dtype=np.float64) / forest.n_trees for level in forest.levels])


def lay_out(forest: Forest) -> tuple[Ints, int]:
    """(nodes,) each node's place in the table, and the table's size.

    A tree is a spare leaf, its root, and then pairs of children, so no pair straddles a cache line. The
    pairs that most rows reach come first; among those of like reach, a busy child follows its parent.
    """
    reach, n_splits = reach_of(forest), forest.n_leaves[: forest.n_trees] - 1
    splits = np.flatnonzero(forest.is_split)
    order = np.empty(len(splits), np.int64)
    order[_depth_first(forest, reach)[splits]] = np.arange(len(splits))
    tree = forest.tree[splits[order]]
    band = -np.frexp(reach[splits[order]].clip(2.0**-30, 0.5))[1] // 2
    order = order[np.argsort(narrowest(tree.astype(np.int64) * 16 + band), kind="stable")]

    # Trees take an odd number of cache lines, or their roots would compete for a few cache sets.
    first_pair = offsets_of((n_splits // PAIRS_IN_A_LINE + 1 | 1) * PAIRS_IN_A_LINE)
    pair = np.empty(len(splits), np.int32)
    pair[order] = np.arange(len(splits)) + (first_pair + 1 - offsets_of(n_splits))[tree]
    place = np.append(2 * first_pair[:-1] + 1, np.stack([2 * pair, 2 * pair + 1], axis=1))
    return place.astype(np.int32), 2 * int(first_pair[-1])


def _depth_first(forest: Forest, reach: Floats) -> Ints:
    """(nodes,) each split's number among all splits, tree by tree, depth first, the busier child first."""
    children = slice(forest.n_trees, None)
    right_first = reach[children][1::2] > reach[children][::2]
    goes_second = np.stack([right_first, ~right_first], axis=1)
    siblings_splits = (forest.n_leaves[children] - 1).reshape(-1, 2)[:, ::-1]
    gain = np.append(np.zeros(forest.n_trees, np.int32), 1 + goes_second * siblings_splits)
    numbers: Ints = forest.hand_down(
        offsets_of(forest.n_leaves[: forest.n_trees] - 1)[:-1].astype(np.int32), gain
    )
    return numbers
