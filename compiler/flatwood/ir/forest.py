"""The `Forest` scorer: decision trees as flat arrays, whose leaves are added in tree order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import ModelError
from flatwood.ir import fused
from flatwood.ir.arrays import (
    Bools,
    Floats,
    Ints,
    Slots,
    ensure,
    ensure_runs,
    offsets_of,
    run_of_each,
    take_runs,
)
from flatwood.ir.steps import Reader, find

MAX_DEPTH = 8192
MAX_NODES = 1 << 28

# The fields of a Forest that hold one entry for each node.
NODE_FIELDS = ("is_split", "feature", "threshold", "nan_right", "set_index", "value", "cover", "number")


@dataclass(frozen=True, eq=False)
class Sets:
    """Sets of numbers. Set i is members[offsets[i]:offsets[i + 1]]: float64, never NaN."""

    offsets: Ints = field(default_factory=lambda: np.zeros(1, np.int64))
    members: Floats = field(default_factory=lambda: np.zeros(0))

    def __post_init__(self) -> None:
        ensure_runs(self.offsets, len(self), len(self.members), "category set")
        ensure(not np.isnan(self.members).any(), "a category set holds NaN")

    @classmethod
    def of(cls, sets: Sequence[Floats]) -> "Sets":
        """The sets with these members."""
        return cls(offsets_of([len(members) for members in sets]), np.concatenate([np.zeros(0), *sets]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Floats]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Floats:
        return self.members[self.offsets[index] : self.offsets[index + 1]]

    def contain(self, sets: Ints, values: Floats) -> Bools:
        """Whether each value is in the set with the matching number."""
        distinct, pairs = self._index
        place, known = find(distinct, values)
        return known & find(pairs, sets.astype(np.int64) * len(distinct) + place)[1]

    @cached_property
    def _index(self) -> tuple[Floats, Ints]:
        distinct, place = np.unique(self.members, return_inverse=True)
        return distinct, np.sort(run_of_each(self.offsets) * len(distinct) + place)


@dataclass(frozen=True, eq=False)
class LinearLeaves:
    """Leaves that are `constant + weight * x + ...`, added in order, in float64.

    A leaf falls back on its plain value when one of its features is NaN.

    constant: (nodes,).
    offsets: (nodes + 1,) node i has the terms [offsets[i]:offsets[i + 1]].
    features: (terms,) slots.
    weights: (terms,).
    """

    constant: Floats
    offsets: Ints
    features: Slots
    weights: Floats

    def __post_init__(self) -> None:
        ensure_runs(self.offsets, len(self.constant), len(self.weights), "linear leaf")
        ensure(self.features.shape == self.weights.shape, "a linear leaf has more features than weights")

    @classmethod
    def without_terms(cls, value: Floats) -> "LinearLeaves":
        """Leaves that are their plain values, (nodes, 1)."""
        return cls(value.ravel(), np.zeros(len(value) + 1, int), np.zeros(0, int), np.zeros(0))

    @classmethod
    def join(cls, parts: Sequence["LinearLeaves"]) -> "LinearLeaves":
        """The nodes of all the parts, in order."""
        return cls(
            np.concatenate([part.constant for part in parts], dtype=np.float64),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.weights for part in parts], dtype=np.float64),
        )

    def take(self, nodes: Ints) -> "LinearLeaves":
        """The leaves of these nodes, in that order."""
        offsets, terms = take_runs(self.offsets, nodes)
        return LinearLeaves(self.constant[nodes], offsets, self.features[terms], self.weights[terms])


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees whose nodes are stored level by level, across the whole forest.

    Node t is the root of tree t, and the children of the k-th split are nodes `n_trees + 2k` (left)
    and `n_trees + 2k + 1`. So `is_split` alone fixes the shape, and equal forests have equal arrays.

    A row goes right when its value is NaN and `nan_right` is set; when the node has a set and the
    value is in it; or when it has none and the value, cast to the thresholds' type, is greater.

    results: (outputs,) slots.
    base: (outputs,) where the sums start. They are rounded to its type after every tree.
    tree_output: (trees,) the first of the `width` outputs that each tree adds to.
    is_split, nan_right: (nodes,) bool.
    feature: (nodes,) slots; 0 at leaves.
    threshold: (nodes,) float32 or float64; 0 at leaves and set tests.
    set_index: (nodes,) a number in `sets`, or -1.
    value: (nodes, width) float64; 0 at splits.
    cover: (nodes,) the training weight that reached the node, or 0 where unknown.
    number: (nodes,) what the source library calls the node.
    leaf_shape: the shape of one row's leaf numbers in the source library, if that is not (trees,).
    excess: (nodes, width) if the source multiplies each leaf by a weight as it adds it, what the exact
        product has beyond `value`. Only the check reads it: see `fused`.
    """

    results: Slots
    base: Floats
    tree_output: Ints
    is_split: Bools
    feature: Slots
    threshold: Floats
    nan_right: Bools
    set_index: Ints
    value: Floats
    cover: Floats
    number: Ints
    sets: Sets = field(default_factory=Sets)
    linear: LinearLeaves | None = None
    leaf_shape: tuple[int, ...] | None = None
    excess: Floats | None = None

    def __post_init__(self) -> None:
        ensure(self.n_trees, "it has no trees")
        ensure(self.n_nodes == self.n_trees + 2 * self.is_split.sum(), "its splits and leaves do not add up")
        ensure(all(len(getattr(self, name)) == self.n_nodes for name in NODE_FIELDS), "node arrays differ")
        ensure(self.base.shape == self.results.shape, "expected one base score for each output")
        in_range = (self.tree_output >= 0) & (self.tree_output <= len(self.base) - self.width)
        ensure(not (np.append(self.tree_output, len(self.base)) % self.width).any(), "trees' outputs overlap")
        ensure(in_range.all(), f"a tree adds to an output outside the model's {len(self.base)}")
        ensure(not np.isnan(self.threshold).any(), "a threshold is NaN")
        ensure(self.set_index.max() < len(self.sets), "a split names a category set that is not there")
        ensure(self.linear is None or self.width == 1, "linear leaves have one output")

    @property
    def n_trees(self) -> int:
        """How many trees it has, for all outputs."""
        return len(self.tree_output)

    @property
    def n_nodes(self) -> int:
        """How many splits and leaves it has."""
        return len(self.is_split)

    @property
    def width(self) -> int:
        """How many outputs one leaf adds to."""
        return int(self.value.shape[1])

    @property
    def depth(self) -> int:
        """The most splits between a root and a leaf."""
        return len(self.levels) - 1

    @cached_property
    def reads(self) -> Slots:
        """The slots that its tests and linear leaves read, ascending."""
        tested = np.flatnonzero(np.bincount(self.feature[self.is_split]))
        return tested if self.linear is None else np.union1d(tested, self.linear.features)

    @cached_property
    def left(self) -> Ints:
        """(nodes,) each split's left child, whose neighbour is the right one. A leaf is its own child."""
        left = np.arange(self.n_nodes, dtype=np.int32)
        left[self.is_split] = np.arange(self.n_trees, self.n_nodes, 2, dtype=np.int32)
        return left

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes at each depth."""
        levels = [slice(0, self.n_trees)]
        while n_splits := int(np.count_nonzero(self.is_split[levels[-1]])):
            levels.append(slice(levels[-1].stop, levels[-1].stop + 2 * n_splits))
        return levels

    @cached_property
    def tree(self) -> Ints:
        """(nodes,) the tree that each node belongs to."""
        return self.hand_down(np.arange(self.n_trees, dtype=np.int32))

    @cached_property
    def n_leaves(self) -> Ints:
        """(nodes,) how many leaves lie at or below each node."""
        return self.add_up((~self.is_split).astype(np.int32))

    def families(self) -> list[tuple[Ints, slice]]:
        """From the roots down, each level's splits and their children: left, right, left, right..."""
        pairs = zip(self.levels, self.levels[1:], strict=False)
        return [(level.start + np.flatnonzero(self.is_split[level]), below) for level, below in pairs]

    def hand_down(self, at_roots: NDArray[Any], gain: Any = None) -> NDArray[Any]:
        """(nodes,) values that start at the roots, and grow by each node's `gain` on the way down."""
        values = np.empty(self.n_nodes, at_roots.dtype)
        values[: self.n_trees] = at_roots
        for splits, children in self.families():
            values[children] = np.repeat(values[splits], 2) + (0 if gain is None else gain[children])
        return values

    def add_up(self, at_leaves: NDArray[Any]) -> NDArray[Any]:
        """(nodes,) the total of `at_leaves`, (nodes,), over the leaves at or below each node."""
        values = at_leaves.copy()
        for splits, children in reversed(self.families()):
            values[splits] = values[children][::2] + values[children][1::2]
        return values

    def take(self, nodes: Ints) -> Self:
        """The forest of the given nodes, which must be in level order, of all trees or of the first ones."""
        linear = self.linear and self.linear.take(nodes)
        arrays = {name: getattr(self, name)[nodes] for name in NODE_FIELDS}
        excess = None if self.excess is None else self.excess[nodes]
        tree_output = self.tree_output[: np.count_nonzero(nodes < self.n_trees)]
        return replace(self, tree_output=tree_output, linear=linear, excess=excess, **arrays)

    def swap_children(self, swapped: Bools) -> Self:
        """The forest in which each of the `swapped` splits, (nodes,), has its children exchanged."""
        left = np.where(self.is_split, self.left + swapped, -1)
        return self.take(level_order(np.arange(self.n_trees), left, self.left + ~swapped))

    def goes_right(self, nodes: Ints, values: Floats) -> Bools:
        """Whether each value goes right at the matching split."""
        with np.errstate(over="ignore"):
            right: Bools = values.astype(self.threshold.dtype) > self.threshold[nodes]
        if len(self.sets):
            is_set = self.set_index[nodes] >= 0
            right[is_set] = self.sets.contain(self.set_index[nodes[is_set]], values[is_set])
        return np.where(np.isnan(values), self.nan_right[nodes], right)

    def find_leaves(self, read: Reader) -> Ints:
        """(rows, trees) the node at which each row leaves each tree."""
        values, column = read(self.reads), np.searchsorted(self.reads, self.feature)
        at = np.tile(np.arange(self.n_trees), len(values))
        moving = np.flatnonzero(self.is_split[at])
        while len(moving):
            nodes = at[moving]
            right = self.goes_right(nodes, values[moving // self.n_trees, column[nodes]])
            at[moving] = self.left[nodes] + right
            moving = moving[self.is_split[at[moving]]]
        return at.reshape(len(values), self.n_trees)

    def evaluate(self, read: Reader, fusing: bool = False) -> Floats:
        """(rows, outputs) the sums of the leaves. With `fusing`, as a source that fuses adds them."""
        leaves, values = self.find_leaves(read), read(self.reads)
        sums = np.tile(self.base, (len(leaves), 1))
        with np.errstate(all="ignore"):
            for nodes, first in zip(leaves.T, self.tree_output, strict=True):
                outputs = slice(first, first + self.width)
                terms = self._leaf_values(nodes, values, fusing)
                if fusing and self.excess is not None:
                    sums[:, outputs] = fused.add(sums[:, outputs], terms, self.excess[nodes])
                else:
                    sums[:, outputs] = sums[:, outputs] + terms
        return sums.astype(np.float64)

    def _leaf_values(self, leaves: Ints, values: Floats, fusing: bool) -> Floats:
        if self.linear is None:
            return self.value[leaves]
        terms = self.linear.take(leaves)
        row = run_of_each(terms.offsets)
        x = values[row, np.searchsorted(self.reads, terms.features)]
        place = np.arange(len(row)) - terms.offsets[row]
        for each in (place == number for number in range(place.max(initial=-1) + 1)):
            factors = terms.weights[each], x[each], terms.constant[row[each]]
            terms.constant[row[each]] = fused.multiply_add(*factors, fusing)
        has_nan = np.bincount(row, np.isnan(x), len(leaves)) > 0
        return np.where(has_nan[:, None], self.value[leaves], terms.constant[:, None])


def level_order(roots: Ints, left: Ints, right: Ints) -> Ints:
    """The nodes that the roots lead to, in a Forest's order. A leaf has a negative `left`."""
    if len(left) > MAX_NODES:
        raise ModelError(f"the model has {len(left):,} nodes; the limit is {MAX_NODES:,}")
    levels, count = [roots], len(roots)
    while len(splits := levels[-1][left[levels[-1]] >= 0]):
        count += 2 * len(splits)
        ensure(count <= len(left), "a tree has a cycle, or a node with two parents")
        if len(levels) > MAX_DEPTH:
            raise ModelError(f"a tree is more than {MAX_DEPTH:,} levels deep, which is the limit")
        levels.append(np.stack([left[splits], right[splits]], axis=1).ravel())
    order = np.concatenate(levels)
    ensure(np.bincount(order).max() == 1, "a tree has a cycle, or a node with two parents")
    return order
