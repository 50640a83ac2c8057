"""What the readers return, and the tables that several kernels share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from flatwood.ir.arrays import Bools, Floats, Ints, round_down
from flatwood.lowering.forest.byte_keys import ByteKeyParameters
from flatwood.lowering.forest.leaves import LeafParameters
from flatwood.lowering.forest.splits import SplitParameters
from flatwood.lowering.forest.tables import ForestParameters

NO_SET = -1


@dataclass
class Tests:
    """Some tests, each array (n,). `members` is a number from `Tables.set_number`, or NO_SET."""

    feature: Ints
    threshold: Floats
    nan_right: Bools
    members: Ints

    @classmethod
    def blank(cls, nan_right: Bools) -> "Tests":
        """Tests with these NaN sides, and the rest still to be filled in."""
        count = len(nan_right)
        return cls(np.zeros(count, int), np.zeros(count), nan_right, np.full(count, NO_SET))


@dataclass
class Level:
    """The nodes that a kernel can be at after some steps.

    is_split: (nodes,).
    tests: of the splits.
    children: (splits, 2) the kernel's states after going left and right.
    entries: (leaves,) in the table of leaves.
    """

    is_split: Bools
    tests: Tests
    children: Ints
    entries: Ints


# The kernel's states at the roots, and a function of some nodes' states, their trees, and their depth.
Reader: TypeAlias = tuple[Ints, Callable[[Ints, Ints, int], Level]]


class Tables:
    """The leaves and sets, which every kernel of a forest reads."""

    def __init__(self, splits: SplitParameters, leaves: LeafParameters) -> None:
        self.splits, self.leaves, self.n_trees = splits, leaves, leaves.n_trees
        self._sets: dict[bytes, int] = {}
        self._bits = np.unpackbits(splits.set_bits.astype("<u4").view(np.uint8), bitorder="little")

    def entries(self, tree: Ints, code: Ints) -> Ints:
        """The entries of some leaves, by their trees and codes."""
        return self.leaves.leaf_starts[tree].astype(np.int64) + code

    def set_number(self, members: Any) -> int:
        """The same number for the same members."""
        return self._sets.setdefault(np.asarray(members, np.int64).tobytes(), len(self._sets))

    def set_at(self, set_feature: int, offset: int) -> int:
        """The number of the set whose bits start at `offset`."""
        return self.set_number(
            np.flatnonzero(self._bits[offset : offset + self.splits.class_counts[set_feature]])
        )


class RankedTables(Tables):
    """Also the scales and the trees' shape, which if-else does without."""

    def __init__(self, forest: ForestParameters) -> None:
        super().__init__(forest.splits, forest.leaves)
        self.ranks, self.shape, self.leaf_bits = forest.ranks, forest.trees.shape, forest.trees.leaf_bits

    def cuts(self, scale: Ints, cut: Ints) -> tuple[Ints, Floats]:
        """Features and thresholds; NaN for a cut off its scale, or whose float, double and pivot disagree."""
        feature, n_cuts, start = self.ranks.scale_table[scale].T
        floats, is_on_scale = self.ranks.scale_cuts, (cut >= 0) & (cut < n_cuts)
        cut = cut * is_on_scale
        exact = (self.ranks.exact_cuts if self.ranks.compares_doubles else floats)[start + 16 + cut]
        pivot_fits = floats[start + cut // 16] == floats[start + 16 + (cut | 15)]
        agree = pivot_fits & (floats[start + 16 + cut] == round_down(exact))
        return feature, np.where(is_on_scale & agree, exact, np.nan)

    @staticmethod
    def can_turn(threshold: Ints, floor: Ints) -> Bools:
        """Whether any byte goes right."""
        return (threshold < 127) | (floor > -128)

    def byte_tests(self, keys: ByteKeyParameters, key: Ints, threshold: Ints, floor: Ints) -> Tests:
        """See byte_keys.h. A threshold is NaN if its test is none that the lowering could have meant."""
        key, cut = key.astype(np.int64), threshold.astype(np.int64) + 127
        numeric = key < self.ranks.n_scales
        tests = Tests.blank((floor == -127) & self.splits.any_nan_right)
        if numeric.any():
            tests.feature[numeric], tests.threshold[numeric] = self.cuts(key[numeric], cut[numeric])
        if not numeric.all():
            sets, which = np.unique(key[~numeric] - self.ranks.n_scales, return_inverse=True)
            columns, offsets = keys.set_columns[sets], keys.set_offsets[sets]
            owners = np.searchsorted(self.splits.set_features, columns)
            tests.feature[~numeric] = columns[which]
            tests.members[~numeric] = np.array(list(map(self.set_at, owners, offsets)))[which]
        tests.threshold[(floor > -127) | (~numeric & (cut != 0))] = np.nan
        return tests

    def symmetric_reader(self, levels: Ints, tests: Callable[[Ints], Tests]) -> Reader:
        """`levels`, (trees, depth), is what `tests` takes, or -1 below a tree's end. A state is a code."""

        def read(code: Ints, tree: Ints, depth: int) -> Level:
            test = levels[tree, depth] if depth < levels.shape[1] else np.full(len(tree), -1)
            is_split = test >= 0
            children = np.stack([code, code + (1 << depth)], axis=1)[is_split]
            return Level(is_split, tests(test[is_split]), children, self.entries(tree, code)[~is_split])

        return np.zeros(self.n_trees, np.int64), read

    def heap_reader(self, places: Ints, tests: Callable[[Ints], Tests]) -> Reader:
        """As `symmetric_reader`, for `places` in heaps whose root is 1. A state is a place."""
        n_levels = self.leaf_bits

        def read(at: Ints, tree: Ints, depth: int) -> Level:
            node = places[tree, at] if depth < n_levels else np.full(len(at), -1)
            is_split, last = node >= 0, (at << n_levels - depth) - (1 << n_levels)
            children = np.stack([2 * at, 2 * at + 1], axis=1)[is_split]
            return Level(
                is_split, tests(node[is_split]), children, self.entries(tree, gray_code(last))[~is_split]
            )

        return np.ones(self.n_trees, np.int64), read


def gray_code(place: Ints) -> Ints:
    """The code of the leaf at this place from the left."""
    return place ^ place >> 1
