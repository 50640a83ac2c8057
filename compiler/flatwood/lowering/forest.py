"""Chooses the kernels for a forest, and lowers it for them."""

import math
from typing import Literal, TypeAlias

import numpy as np

from flatwood.errors import UsageError
from flatwood.ir import Forest, Model
from flatwood.lowering import circuit, costs, if_else, leaves, walk
from flatwood.lowering.columns import Columns, lower_columns
from flatwood.lowering.readback import check_tables
from flatwood.lowering.shapes import Shape, is_symmetric
from flatwood.lowering.splits import Splits
from flatwood.lowering.unit import Kernel

Strategy: TypeAlias = Literal["auto", "circuit", "walk", "if-else"]

CIRCUIT_CHUNK_ROWS = 1024
# The walk reads all of its rows' keys again for every tree, so they should stay in cache.
WALK_KEY_BYTES = 300_000
MAX_WALK_ROWS = 2048


def lower_forest(model: Model, forest: Forest, strategy: Strategy, refuses: bool) -> Kernel:
    dtype = np.float64 if forest.linear else forest.threshold.dtype
    columns = lower_columns(model, forest.reads, dtype, refuses=refuses, spare_inputs=True)
    splits = Splits(forest, columns)
    kernel = _branches(splits, columns) if strategy == "if-else" else _tables(splits, columns, strategy)
    check_tables(kernel, forest, columns.position)
    return kernel


def _branches(splits: Splits, columns: Columns) -> Kernel:
    forest = splits.forest
    if forest.n_nodes > if_else.MAX_NODES:
        raise UsageError(
            f"the if-else strategy takes up to {if_else.MAX_NODES:,} nodes, and this model has "
            f"{forest.n_nodes:,}; use the strategy auto"
        )
    placed = leaves.left_to_right(forest)
    unit = (
        columns.unit
        | splits.lower_sets()
        | placed.lower(forest, columns)
        | if_else.lower_if_else(splits, placed)
    )
    return Kernel("if_else", "if-else", unit, 30 * forest.n_trees, chunk_rows=256, vectorised=False)


def _tables(splits: Splits, columns: Columns, strategy: Strategy) -> Kernel:
    forest = splits.forest
    symmetric = forest.depth <= circuit.MAX_SYMMETRIC_DEPTH and is_symmetric(forest)
    cost = costs.walk_cost(splits, symmetric)
    shape = None if strategy == "walk" else costs.cheapest_shape(forest, symmetric)
    if strategy == "circuit" and shape is None:
        raise UsageError(
            f"the circuit strategy takes trees of up to {circuit.MAX_LEAVES:,} leaves, and this model has one "
            f"of {forest.n_leaves.max():,}; use the strategy auto"
        )
    min_rows = 0 if shape is None else 1 if strategy == "circuit" else _break_even(splits, shape, cost)

    unit = columns.unit | splits.lower_sets()
    unit.constants |= {"CIRCUIT_MIN_ROWS": min_rows, "N_SCALES": 0}
    if (min_rows or walk.uses_ranks(forest)) and len(splits.numeric_splits):
        unit |= splits.scales.lower()
    walk_shape = shape if shape and min_rows else Shape.SYMMETRIC if symmetric else Shape.FREE
    if shape and min_rows:
        placed = leaves.by_code(forest, shape)
        unit |= circuit.lower_circuit(splits, shape)
        cost = cost if strategy == "circuit" else costs.circuit_cost(splits, shape)
    elif symmetric:
        placed = leaves.by_code(forest, Shape.SYMMETRIC)
    else:
        placed = (None if walk.uses_ranks(forest) else leaves.shared(forest)) or leaves.left_to_right(forest)
    unit |= placed.lower(forest, columns) | walk.lower_walk(splits, placed, walk_shape)

    row_bytes = 4 * max(columns.n_features, unit.constants["N_SCALES"]) + 8 * len(forest.base)
    walk_rows = 1 << min(max(WALK_KEY_BYTES // row_bytes, 16), MAX_WALK_ROWS).bit_length() - 1
    unit.constants["WALK_ROWS"] = walk_rows
    name = "walk" if not min_rows else "circuit" if min_rows == 1 else "circuit+walk"
    return Kernel("forest", name, unit, cost.per_row_in_batch, CIRCUIT_CHUNK_ROWS if min_rows else walk_rows)


def _break_even(splits: Splits, shape: Shape, walking: costs.Cost) -> int:
    """The fewest rows for which the circuit beats the walk, or 0 if it never does."""
    if costs.split_cycles(splits.forest, shape) > costs.PLANE_ROWS * walking.per_row:
        return 0
    cost = costs.circuit_cost(splits, shape)
    if cost.per_row_in_batch >= walking.per_row:
        return 0
    return max(2, math.ceil(cost.fixed / (walking.per_row - cost.per_row)))
