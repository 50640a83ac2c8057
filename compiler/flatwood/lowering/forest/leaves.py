"""The table of leaves that all of a forest's kernels share. See leaves.h."""

from dataclasses import dataclass

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Ints, offsets_of, to_float32
from flatwood.lowering.forest.shapes import Shape, leaf_codes, spans_of
from flatwood.lowering.parameters import Parameters, Table, Typedef

MOST_SLICED = 256  # leaves of one tree, in circuit_leaves.h


class LinearLeafParameters(Parameters, header="forest/leaves.h"):
    """A linear model in each entry."""

    leaf_constants: Table
    term_starts: Table
    term_features: Table
    term_weights: Table


class LeafParameters(Parameters, header="forest/leaves.h"):
    """The leaves, and the sums that they are added to."""

    n_trees: int
    width: int
    leaf_t: Typedef
    sum_t: Typedef
    leaf_values: Table
    leaf_starts: Table
    tree_outputs: Table
    base_scores: Table
    linear_leaves: LinearLeafParameters | None = None


@dataclass(frozen=True)
class Leaves:
    """Leaf i of tree t is entry `starts[t] + code[i]`.

    starts: (trees,).
    code: (nodes,), meaningless at splits.
    node: (entries,) a node whose value each entry holds.
    are_shared: an entry may serve several leaves.
    """

    starts: Ints
    code: Ints
    node: Ints
    are_shared: bool = False

    def lower(self, forest: Forest, position: Ints) -> LeafParameters:
        """`position` gives each slot's feature."""
        values, linear = forest.value[self.node].astype(leaf_type(forest), copy=False), None
        if forest.linear:
            terms = forest.linear.take(self.node)
            linear = LinearLeafParameters(
                leaf_constants=terms.constant,
                term_starts=terms.offsets.astype(np.int32),
                term_features=position[terms.features],
                term_weights=terms.weights,
            )
        return LeafParameters(
            n_trees=forest.n_trees,
            width=forest.width,
            leaf_t=values.dtype,
            sum_t=forest.base.dtype,
            leaf_values=values,
            leaf_starts=self.starts.astype(np.uint32),
            tree_outputs=forest.tree_output.astype(np.int32),
            base_scores=forest.base,
            linear_leaves=linear,
        )


def leaf_type(forest: Forest) -> type[np.floating]:
    """Leaves are stored as floats where the sums are, if that loses nothing."""
    if forest.base.dtype != np.float32:
        return np.float64
    values = forest.value[~forest.is_split]
    return np.float32 if np.array_equal(values, to_float32(values)) else np.float64


def by_code(forest: Forest, shape: Shape) -> Leaves:
    """In the order of the circuit's codes. It may read whole vectors of entries, past the last tree's."""
    return _placed(forest, leaf_codes(forest, shape), spare=MOST_SLICED if forest.width == 1 else 0)


def left_to_right(forest: Forest) -> Leaves:
    """In each tree's own order, which leaves no gaps."""
    return _placed(forest, spans_of(forest, Shape.FREE).low)


def shared(forest: Forest) -> Leaves | None:
    """Each distinct value once, if that at least halves the table, as it does for fully grown trees."""
    leaves = np.flatnonzero(~forest.is_split)
    bits = forest.value[leaves].view(np.uint64)
    hashes = np.zeros(len(leaves), np.uint64)
    for column in bits.T:
        hashes = (hashes ^ hashes >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15) + column
    distinct, entry = np.unique(hashes, return_inverse=True)
    example = np.zeros(len(distinct), np.int64)
    example[entry] = np.arange(len(leaves))
    if forest.linear or 2 * len(distinct) > len(leaves) or (bits[example[entry]] != bits).any():
        return None
    code = np.zeros(forest.n_nodes, np.int32)
    code[leaves] = entry
    return Leaves(np.zeros(forest.n_trees, np.int64), code, leaves[example], are_shared=True)


def _placed(forest: Forest, code: Ints, spare: int = 0) -> Leaves:
    leaves = np.flatnonzero(~forest.is_split)
    sizes = np.zeros(forest.n_trees, np.int32)
    np.maximum.at(sizes, forest.tree[leaves], code[leaves] + 1)
    starts = offsets_of(sizes)
    # No row reaches an entry between the leaves, so any leaf will do for it.
    node = np.full(starts[-1] + spare, leaves[0])
    node[starts[forest.tree[leaves]] + code[leaves]] = leaves
    return Leaves(starts[:-1], code, node)
