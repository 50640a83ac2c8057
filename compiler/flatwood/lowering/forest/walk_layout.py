"""The order of the walk's nodes, which keeps the paths that most rows take in cache."""

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.lowering.parameters import narrowest

PAIRS_IN_A_LINE = 8


def lay_out(forest: Forest, reach: Floats) -> tuple[Ints, int]:
    """(nodes,) each node's place in the table, and the table's size.

    A tree is a spare leaf, its root, and then pairs of children, so no pair straddles a cache line. The
    pairs that most rows reach come first; among those of like reach, a busy child follows its parent.
    """
    n_splits = forest.n_leaves[: forest.n_trees] - 1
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
