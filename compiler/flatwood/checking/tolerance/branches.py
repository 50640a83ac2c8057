"""What a forest can answer when its features are intervals: a split within one sends the row both ways."""

from typing import Any

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Bools, Floats, Ints, run_of_each

# A row may reach every leaf, so rows are taken in parts that could hold this many leaf values.
MAX_REACHED_VALUES = 1 << 25


def score_range(forest: Forest, low: Floats, high: Floats, scores: Floats) -> tuple[list[Floats], Bools]:
    """The least and the greatest scores, each (rows, outputs), and which rows could take either branch.

    low, high: (rows, n_slots) the features' intervals.
    scores: the interpreter's. A row whose leaves are in no doubt keeps them, to the last bit.
    """
    ends, is_forked = [scores.copy(), scores.copy()], np.zeros(len(scores), bool)
    size = max(MAX_REACHED_VALUES // forest.value.size, 1)
    for part in (slice(start, start + size) for start in range(0, len(scores), size)):
        row, leaf = _reachable_leaves(forest, low[part], high[part])
        is_forked[part] = np.bincount(row) > forest.n_trees
        # Where each row's leaves in each tree begin.
        starts = np.flatnonzero(np.diff(row * forest.n_trees + forest.tree[leaf], prepend=-1))
        least, greatest = _leaf_range(forest, row, leaf, low[part], high[part])
        least, greatest = np.minimum.reduceat(least, starts), np.maximum.reduceat(greatest, starts)
        in_doubt = _add_trees(forest, least != greatest) > 0
        total = _add_trees(forest, np.maximum(np.abs(least), np.abs(greatest))) + np.abs(forest.base)
        rounding = (forest.n_trees + 2) * float(np.finfo(forest.base.dtype).eps) * total
        np.copyto(ends[0][part], forest.base + _add_trees(forest, least) - rounding, where=in_doubt)
        np.copyto(ends[1][part], forest.base + _add_trees(forest, greatest) + rounding, where=in_doubt)
    return ends, is_forked


def _reachable_leaves(forest: Forest, low: Floats, high: Floats) -> tuple[Ints, Ints]:
    """Pairs of a row and a leaf, ordered by row and then by tree."""
    row, node = np.divmod(np.arange(len(low) * forest.n_trees), forest.n_trees)
    found = []
    while len(node):
        is_split = forest.is_split[node]
        found.append((row[~is_split], node[~is_split]))
        row, node = row[is_split], node[is_split]
        one, other = (forest.goes_right(node, ends[row, forest.feature[node]]) for ends in (low, high))
        both = one != other
        row = np.append(row, row[both])
        node = np.append(forest.left[node] + one, forest.left[node[both]] + other[both])
    rows, leaves = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(rows * forest.n_trees + forest.tree[leaves])
    return rows[order], leaves[order]


def _leaf_range(forest: Forest, row: Ints, leaf: Ints, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and the greatest value of each leaf for its row, (leaves, width). Linear leaves have two."""
    plain = forest.value[leaf]
    if forest.linear is None:
        return plain, plain
    terms = forest.linear.take(leaf)
    owner = run_of_each(terms.offsets)
    products = np.array([terms.weights * ends[row[owner], terms.features] for ends in (low, high)])

    def add(values: Floats | Bools) -> Any:
        return np.bincount(owner, values, len(leaf))

    total = add(np.abs(products).max(axis=0)) + np.abs(terms.constant)
    rounding = (np.diff(terms.offsets) + 2) * np.spacing(total) * (add(products[0] != products[1]) > 0)
    least = terms.constant + add(products.min(axis=0)) - rounding
    greatest = terms.constant + add(products.max(axis=0)) + rounding
    has_nan = add(np.isnan(low[row[owner], terms.features]))[:, None] > 0
    return np.where(has_nan, plain, least[:, None]), np.where(has_nan, plain, greatest[:, None])


def _add_trees(forest: Forest, terms: Floats | Bools) -> Floats:
    """(rows, outputs) sums, in any order, of (rows * trees, width) terms."""
    by_tree = terms.reshape(-1, forest.n_trees, forest.width)
    firsts = range(0, len(forest.base), forest.width)
    return np.hstack([by_tree[:, forest.tree_output == first].sum(axis=1, dtype=float) for first in firsts])
