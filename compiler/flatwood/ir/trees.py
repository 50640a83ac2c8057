"""Trees one at a time, as front ends read them, and their checked assembly into a Forest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from flatwood.ir.arrays import Floats, Ints, Slots, ensure, offsets_of, round_down
from flatwood.ir.forest import Forest, LinearLeaves, Sets, level_order


@dataclass(frozen=True, eq=False)
class Tree:
    """One tree, in any node order with the root first. Nodes that nothing leads to are dropped.

    Each of the first six fields is a NumPy array, and entries that do not apply to a node may hold anything.

    left, right: (nodes,) children; `left` is negative at leaves.
    feature: (nodes,) positions among the features that the forest is given.
    threshold, nan_right: (nodes,) a row goes right if its value is greater, or is NaN and that is true.
    value: (nodes,) or (nodes, width) what a leaf adds to the scores.
    output: the first output that the tree adds to.
    cover: (nodes,) training weights, if known.
    number: (nodes,) the source's own numbers, if they are not the positions.
    sets: for each node that tests a set, the values that go right.
    linear: with features as positions, like `feature`.
    excess: like `value`, as in `Forest`.
    """

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    nan_right: NDArray[Any]
    value: Floats
    output: int = 0
    cover: Floats | None = None
    number: Ints | None = None
    sets: Mapping[int, ArrayLike] = field(default_factory=dict)
    linear: LinearLeaves | None = None
    excess: Floats | None = None

    def __post_init__(self) -> None:
        size = len(self.left)
        ensure(size, "a tree has no nodes")
        arrays = self.right, self.feature, self.threshold, self.nan_right, self.value, self.cover, self.number
        ensure(all(a is None or len(a) == size for a in arrays), "a tree's arrays differ in length")
        ensure(self.linear is None or len(self.linear.constant) == size, "a tree's arrays differ in length")
        fits = (self.left < 0) | ((self.left < size) & (self.right >= 0) & (self.right < size))
        ensure(fits.all(), f"a child is outside its tree's {size} nodes")
        ensure(all(0 <= node < size for node in self.sets), "a category split is outside its tree")


def assemble(
    trees: Sequence[Tree], features: Slots, results: Slots, base: Floats, compare: DTypeLike
) -> Forest:
    """Join trees that test `features`, cast to `compare`. Thresholds are rounded down to that type."""
    ensure(trees, "it has no trees")
    ensure(len({tree.value.size // len(tree.value) for tree in trees}) == 1, "its leaves differ in width")
    starts = offsets_of([len(tree.left) for tree in trees])
    placed = list(zip(trees, starts, strict=False))
    left = np.concatenate([np.where(tree.left < 0, -1, tree.left + start) for tree, start in placed])
    order = level_order(starts[:-1], left, np.concatenate([tree.right + start for tree, start in placed]))
    is_split = left[order] >= 0
    del left

    def joined(part: Callable[[Tree], Any], dtype: DTypeLike, where: Any = None, elsewhere: int = 0) -> Any:
        array = np.concatenate([part(tree) for tree in trees], dtype=dtype, casting="unsafe")[order]
        if where is not None:
            array[~where] = elsewhere
        return array

    def slots_at(positions: Ints) -> Slots:
        fits = (positions >= 0) & (positions < len(features))
        ensure(fits.all(), f"a tree uses a feature outside the model's {len(features)}")
        return features.astype(np.int32)[positions]

    sets, set_index = _number_sets(trees, starts)
    set_index = np.where(is_split, set_index[order], np.int32(-1))
    threshold = joined(lambda tree: tree.threshold, np.float64, is_split & (set_index < 0))
    feature = np.zeros(len(order), np.int32)
    feature[is_split] = slots_at(joined(lambda tree: tree.feature, np.int64)[is_split])
    return Forest(
        results=results,
        base=base,
        tree_output=np.array([tree.output for tree in trees], np.int64),
        is_split=is_split,
        feature=feature,
        # Adding zero turns -0 into +0, so that equal thresholds have equal bits.
        threshold=(round_down(threshold) if np.dtype(compare) == np.float32 else threshold) + 0,
        nan_right=joined(lambda tree: tree.nan_right, bool, is_split),
        set_index=set_index,
        value=joined(lambda tree: tree.value.reshape(len(tree.value), -1), np.float64, ~is_split),
        cover=joined(lambda tree: np.zeros(len(tree.left)) if tree.cover is None else tree.cover, np.float64),
        number=joined(
            lambda tree: np.arange(len(tree.left)) if tree.number is None else tree.number, np.int32
        ),
        sets=sets,
        linear=_join_linear_leaves(trees, slots_at).take(order) if any(t.linear for t in trees) else None,
        excess=joined(_excess_of, np.float64, ~is_split) if trees[0].excess is not None else None,
    )


def _excess_of(tree: Tree) -> Floats:
    return np.reshape(0 * tree.value if tree.excess is None else tree.excess, (len(tree.value), -1))


def _number_sets(trees: Sequence[Tree], starts: Ints) -> tuple[Sets, Ints]:
    """The distinct sets, and for each node the number of its own."""
    numbers: dict[bytes, int] = {}
    set_index = np.full(starts[-1], -1, np.int32)
    for tree, start in zip(trees, starts, strict=False):
        for node, members in tree.sets.items():
            key = (np.unique(np.asarray(members, np.float64)) + 0).tobytes()
            set_index[start + node] = numbers.setdefault(key, len(numbers))
    return Sets.of([np.frombuffer(key) for key in numbers]), set_index


def _join_linear_leaves(trees: Sequence[Tree], slots_at: Callable[[Ints], Slots]) -> LinearLeaves:
    joined = LinearLeaves.join([tree.linear or LinearLeaves.without_terms(tree.value) for tree in trees])
    return replace(joined, features=slots_at(joined.features))
