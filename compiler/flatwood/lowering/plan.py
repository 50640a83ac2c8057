"""The rule that picks a forest's kernels, and the batch size at which one takes over from the other."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from flatwood.errors import UsageError
from flatwood.lowering import circuit, costs, leaves
from flatwood.lowering.shapes import Shape, is_symmetric
from flatwood.lowering.splits import Splits
from flatwood.lowering.walk import Keys

Strategy: TypeAlias = Literal["auto", "circuit", "walk", "if-else"]

# The circuit needs a place for every leaf. Past this size, the walk's shared leaves are smaller and quicker.
LARGE_LEAF_TABLE = 1 << 23


@dataclass(frozen=True)
class Plan:
    """
    shape: of the trees, in both kernels.
    circuit_rows: the fewest rows that go to the circuit, or 0 if there is none.
    row_cycles: the estimated cost of a row in a large batch.
    """

    shape: Shape
    keys: Keys
    leaves: leaves.Leaves
    circuit_rows: int
    row_cycles: float

    @property
    def strategy(self) -> str:
        return {0: "walk", 1: "circuit"}.get(self.circuit_rows, "circuit+walk")


def make_plan(splits: Splits, strategy: Strategy) -> Plan:
    forest = splits.forest
    fitting = _fitting_shapes(splits)
    if strategy == "circuit" and not fitting:
        raise UsageError(
            f"the circuit strategy takes trees of up to {circuit.MAX_LEAVES:,} leaves, and this model has "
            f"one of {forest.n_leaves.max():,}; use the strategy auto"
        )
    shape = min(fitting, key=lambda shape: costs.split_cycles(forest, shape), default=Shape.FREE)
    choices = [Keys.FLOATS] if forest.threshold.dtype == np.float32 else [Keys.DOUBLES, Keys.RANKS]
    walks = {keys: costs.walk_cost(splits, shape, keys) for keys in choices}
    keys = min(choices, key=lambda keys: walks[keys].per_row)

    circuit_rows = int(strategy == "circuit")
    if strategy == "auto" and fitting:
        circuit_rows = _break_even(splits, shape, walks[keys])
    is_large = forest.value.nbytes / 2 > LARGE_LEAF_TABLE and strategy != "circuit"
    if shape == Shape.FREE and (is_large or not circuit_rows):
        shared = None if keys == Keys.RANKS else leaves.shared(forest)
        if shared or not circuit_rows:
            return Plan(shape, keys, shared or leaves.left_to_right(forest), 0, walks[keys].per_row)
    cost = costs.circuit_cost(splits, shape) if circuit_rows > 1 else walks[keys]
    return Plan(shape, keys, leaves.by_code(forest, shape), circuit_rows, cost.per_row_in_batch)


def _fitting_shapes(splits: Splits) -> list[Shape]:
    """The shapes in which the circuit can take the forest."""
    forest = splits.forest
    fits = {
        Shape.SYMMETRIC: forest.depth <= circuit.MAX_SYMMETRIC_DEPTH and is_symmetric(forest),
        Shape.FULL: forest.depth <= circuit.MAX_FULL_DEPTH,
        Shape.FREE: forest.n_leaves.max() <= circuit.MAX_LEAVES,
    }
    return [Shape.SYMMETRIC] if fits[Shape.SYMMETRIC] else [shape for shape in fits if fits[shape]]


def _break_even(splits: Splits, shape: Shape, walking: costs.Cost) -> int:
    """The fewest rows for which the circuit beats the walk, or 0 if it never does."""
    if costs.split_cycles(splits.forest, shape) > costs.PLANE_ROWS * walking.per_row:
        return 0  # decided without listing the distinct tests, which takes a while in a large forest
    cost = costs.circuit_cost(splits, shape)
    if cost.per_row_in_batch >= walking.per_row:
        return 0
    return max(2, math.ceil(cost.fixed / (walking.per_row - cost.per_row)))
