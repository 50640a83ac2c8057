"""The rule that picks a forest's kernels, and the batch size at which one takes over from the other."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from flatwood.errors import UsageError
from flatwood.ir import Forest
from flatwood.lowering.forest import circuit, costs, leaves
from flatwood.lowering.forest.shapes import Shape, is_symmetric
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.forest.walk import Keys

Strategy: TypeAlias = Literal["auto", "circuit", "walk", "if-else"]

# The circuit needs a place for every leaf. Past this size, the walk's shared leaves are smaller and quicker.
LARGE_LEAF_TABLE = 1 << 23


@dataclass(frozen=True)
class Plan:
    """
    shape: of the trees, in both kernels.
    row_cycles: the estimated cost of a row in a large batch.
    sweeps: the walk is a sweep, on the instruction sets that have one.
    circuit_rows: the fewest rows that go to the circuit, or 0 if there is none.
    circuit_rows_beside_sweep: the same, where the walk is a sweep.
    """

    shape: Shape
    keys: Keys
    leaves: leaves.Leaves
    row_cycles: float
    sweeps: bool = False
    circuit_rows: int = 0
    circuit_rows_beside_sweep: int = 0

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
    walks = {keys: costs.walk_cycles(splits, shape, keys) for keys in choices}
    keys = min(choices, key=walks.__getitem__)
    walking = walks[keys]
    if strategy == "circuit":
        return Plan(shape, keys, leaves.by_code(forest, shape), walking, circuit_rows=1)

    fastest = min(walking, costs.sweep_cycles(splits, shape))
    circuit_rows = _break_even(splits, shape, walking) if strategy == "auto" and fitting else 0
    placed = _place_leaves(forest, shape, keys, needs_codes=bool(circuit_rows) or fastest < walking)
    if placed.are_shared:
        return Plan(shape, keys, placed, walking)
    plan = Plan(shape, keys, placed, fastest, sweeps=fastest < walking)
    if not circuit_rows:
        return plan
    return replace(
        plan,
        row_cycles=min(fastest, costs.circuit_cost(splits, shape).per_row_in_batch),
        circuit_rows=circuit_rows,
        circuit_rows_beside_sweep=_break_even(splits, shape, fastest),
    )


def _place_leaves(forest: Forest, shape: Shape, keys: Keys, needs_codes: bool) -> leaves.Leaves:
    """Only the walk along links can do without a place for every leaf."""
    is_large = forest.value.nbytes / 2 > LARGE_LEAF_TABLE
    may_share = shape == Shape.FREE and keys != Keys.RANKS and (is_large or not needs_codes)
    if may_share and (shared := leaves.shared(forest)):
        return shared
    if shape == Shape.FREE and not needs_codes:
        return leaves.left_to_right(forest)
    return leaves.by_code(forest, shape)


def _fitting_shapes(splits: Splits) -> list[Shape]:
    """The shapes in which the circuit can take the forest."""
    forest = splits.forest
    fits = {
        Shape.SYMMETRIC: forest.depth <= circuit.MAX_SYMMETRIC_DEPTH and is_symmetric(forest),
        Shape.FULL: forest.depth <= circuit.MAX_FULL_DEPTH,
        Shape.FREE: forest.n_leaves.max() <= circuit.MAX_LEAVES,
    }
    return [Shape.SYMMETRIC] if fits[Shape.SYMMETRIC] else [shape for shape in fits if fits[shape]]


def _break_even(splits: Splits, shape: Shape, walking: float) -> int:
    """The fewest rows for which the circuit beats a walk of so many cycles a row, or 0 if it never does."""
    if costs.split_cycles(splits.forest, shape) > costs.PLANE_ROWS * walking:
        return 0  # decided without listing the distinct tests, which takes a while in a large forest
    cost = costs.circuit_cost(splits, shape)
    if cost.per_row_in_batch >= walking:
        return 0
    return max(2, math.ceil(cost.fixed / (walking - cost.per_row)))
