"""The shapes that a forest's trees can be given, and the code that each leaf then has."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Ints
from flatwood.lowering.parameters import Parameters


class Shape(StrEnum):
    """How trees are laid out in a forest's tables. See forest/shapes.h."""

    FREE = "FREE"
    FULL = "FULL"
    SYMMETRIC = "SYMMETRIC"


class ShapeParameters(Parameters, header="forest/shapes.h"):
    """The shape that all of a forest's kernels share."""

    shape: Shape
    leaf_bits: int


@dataclass(frozen=True)
class Spans:
    """Each tree's leaves in a line, from left to right. Node i is above places low[i] to high[i] - 1."""

    low: Ints
    high: Ints


def leaf_bits(forest: Forest, shape: Shape) -> int:
    """The bits in a leaf's code. Unless the trees are FREE, that is the number of their levels."""
    return int(forest.n_leaves.max() - 1).bit_length() if shape == Shape.FREE else max(1, forest.depth)


def is_symmetric(forest: Forest) -> bool:
    """Whether all nodes on one level of a tree make the same test."""
    fields = forest.is_split, forest.feature, forest.threshold, forest.nan_right, forest.set_index
    for level in forest.levels[1:]:
        same_tree = np.diff(forest.tree[level]) == 0
        if any((same_tree & (field[level][1:] != field[level][:-1])).any() for field in fields):
            return False
    return True


def depths_of(forest: Forest) -> Ints:
    """(nodes,) how many splits lie above each node."""
    sizes = [level.stop - level.start for level in forest.levels]
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def is_right_child(forest: Forest) -> Ints:
    """(nodes,) 1 or 0. Roots have no meaningful entry."""
    return (np.arange(forest.n_nodes, dtype=np.int32) - forest.n_trees) & 1


def spans_of(forest: Forest, shape: Shape) -> Spans:
    """A FULL tree keeps places for the leaves that it would have at the forest's greatest depth."""
    size = 1 << (forest.depth - depths_of(forest)) if shape == Shape.FULL else forest.n_leaves
    low = forest.hand_down(np.zeros(forest.n_trees, np.int32), is_right_child(forest) * np.roll(size, 1))
    return Spans(low, low + size)


def places_by_level(forest: Forest, shape: Shape, splits: Ints) -> Ints:
    """Each split's place in its tree: its depth if SYMMETRIC, and if FULL, in a heap whose root is 1."""
    depth = depths_of(forest)[splits]
    if shape == Shape.SYMMETRIC:
        return depth
    return (1 << forest.depth) + spans_of(forest, shape).low[splits] >> forest.depth - depth


def leaf_codes(forest: Forest, shape: Shape) -> Ints:
    """(nodes,) the code that the circuit finds for each leaf."""
    if shape == Shape.SYMMETRIC:
        turns = is_right_child(forest) << np.maximum(depths_of(forest) - 1, 0)
        codes: Ints = forest.hand_down(np.zeros(forest.n_trees, np.int32), turns)
        return codes
    low = spans_of(forest, shape).low
    return low ^ low >> 1
