"""The table of leaves that all of a forest's kernels share. See leaves.h."""

from dataclasses import dataclass

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Ints, offsets_of, to_float32
from flatwood.lowering.forest.shapes import Shape, leaf_codes, spans_of
from flatwood.lowering.steps.columns import Columns
from flatwood.lowering.unit import Unit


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

    def lower(self, forest: Forest, columns: Columns) -> Unit:
        values = forest.value[self.node]
        is_narrow = forest.base.dtype == np.float32 and np.array_equal(values, to_float32(values))
        unit = Unit(
            {
                "N_TREES": forest.n_trees,
                "N_OUTPUTS": len(forest.base),
                "WIDTH": forest.width,
                "LINEAR_LEAVES": forest.linear is not None,
            },
            {
                "leaf_values": values.astype(np.float32 if is_narrow else np.float64, copy=False),
                "leaf_starts": self.starts.astype(np.uint32),
                "tree_outputs": forest.tree_output.astype(np.int32),
                "base_scores": forest.base,
            },
            {"leaf_t": np.float32 if is_narrow else np.float64, "sum_t": forest.base.dtype},
        )
        if forest.linear:
            terms = forest.linear.take(self.node)
            unit.tables["leaf_constants"] = terms.constant
            unit.tables["term_starts"] = terms.offsets.astype(np.int32)
            unit.tables["term_features"] = columns.position[terms.features]
            unit.tables["term_weights"] = terms.weights
        return unit


def by_code(forest: Forest, shape: Shape) -> Leaves:
    """In the order of the circuit's codes."""
    return _placed(forest, leaf_codes(forest, shape))


def left_to_right(forest: Forest) -> Leaves:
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


def _placed(forest: Forest, code: Ints) -> Leaves:
    leaves = np.flatnonzero(~forest.is_split)
    sizes = np.zeros(forest.n_trees, np.int32)
    np.maximum.at(sizes, forest.tree[leaves], code[leaves] + 1)
    starts = offsets_of(sizes)
    # No row reaches an entry between the leaves, so any leaf will do for it.
    node = np.full(starts[-1], leaves[0])
    node[starts[forest.tree[leaves]] + code[leaves]] = leaves
    return Leaves(starts[:-1], code, node)
