"""The order of the walk's nodes, in which each turn of two steps reads one cache line. See walk_links.h."""

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints, offsets_of
from flatwood.lowering.parameters import narrowest

# A line is as long as a cache line if nodes take 8 bytes.
LINE_PAIRS = 4
N_BANDS = 16


def lay_out(forest: Forest, reach: Floats) -> tuple[Ints, int]:
    """(nodes,) each node's place in the table, and the table's size.

    Siblings lie in pairs, the right one first, and a root's sibling is a spare leaf. A family is a pair at an
    even depth, followed by the children of those two. The first line of the table is spare.
    """
    levels, n_trees = forest.levels, forest.n_trees
    lefts = [np.arange(level.start, level.stop, 2, dtype=np.int32) for level in levels[2::2]]
    left = np.concatenate([np.arange(n_trees, dtype=np.int32), *lefts])
    right = left + (left >= n_trees)
    sizes = np.int8(1) + forest.is_split[left] + (forest.is_split[right] & (left >= n_trees))
    first_pair, n_pairs = _pack_families(forest.tree[left], sizes, reach[left] + reach[right], n_trees)

    place = np.empty(forest.n_nodes, np.int32)
    place[right], place[left] = 2 * first_pair, 2 * first_pair + 1
    for parent, pair in (right, first_pair + sizes - 1), (left, first_pair + 1):
        has_children = forest.is_split[parent]
        child, pair = forest.left[parent[has_children]], pair[has_children]
        place[child + 1], place[child] = 2 * pair, 2 * pair + 1
    return place, 2 * n_pairs


def _pack_families(tree: Ints, sizes: Ints, reach: Floats, n_trees: int) -> tuple[Ints, int]:
    """(families,) each one's first pair; and the number of pairs in the table.

    A line holds two families of two pairs, or one of three and one of one: a tree has about as many of
    either. Those that most rows reach come first.
    """
    kind = 3 * tree + sizes - 1
    band = -np.frexp(reach.clip(2.0 ** (2 - 2 * N_BANDS), 0.5))[1] // 2
    counts = np.bincount(kind, minlength=3 * n_trees)
    number = np.empty(len(kind), np.int32)  # among those of its tree and size
    number[np.argsort(narrowest(kind.astype(np.int64) * N_BANDS + band), kind="stable")] = np.arange(
        len(kind)
    )
    number -= offsets_of(counts).astype(np.int32)[kind]

    ones, twos, threes = counts.reshape(-1, 3).T
    odd_lines = threes + -((threes - ones).clip(max=0) // LINE_PAIRS)
    # Trees take an odd number of lines, or their roots would compete for a few cache sets.
    starts = LINE_PAIRS * (1 + offsets_of(odd_lines + (twos + 1) // 2 | 1))
    after_twos = starts[:-1] + LINE_PAIRS * ((twos + 1) // 2)
    first = np.stack([after_twos, starts[:-1], after_twos], axis=1).ravel().astype(np.int32)[kind]
    # Once every three has its one, the other ones fill lines of their own.
    ones_place = number + 3 * np.minimum(number + 1, threes.astype(np.int32)[tree])
    return first + np.choose(sizes - 1, [ones_place, 2 * number, LINE_PAIRS * number]), int(starts[-1])
