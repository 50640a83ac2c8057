"""Lowers a forest for the kernels that its plan names, and checks the result."""

import numpy as np

from flatwood.errors import UsageError
from flatwood.ir import Forest, Model
from flatwood.lowering.forest import circuit, if_else, leaves, sweep, walk
from flatwood.lowering.forest.plan import Plan, Strategy, make_plan
from flatwood.lowering.forest.readback import check_tables
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.steps.columns import Columns, lower_columns
from flatwood.lowering.unit import Kernel

CIRCUIT_CHUNK_ROWS = 1024
# The walk reads all of its rows' keys again for every tree, so they should stay in cache.
WALK_KEY_BYTES = 300_000
MAX_WALK_ROWS = 2048


def lower_forest(model: Model, forest: Forest, strategy: Strategy, refuses: bool) -> Kernel:
    dtype = np.float64 if forest.linear else forest.threshold.dtype
    columns = lower_columns(model, forest.reads, dtype, refuses=refuses, spare_inputs=True)
    splits = Splits(forest, columns)
    if strategy == "if-else":
        kernel = _branches(splits, columns)
    else:
        kernel = _tables(splits, columns, make_plan(splits, strategy))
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
    return Kernel("forest/if_else", "if-else", unit, 30 * forest.n_trees, chunk_rows=256, vectorised=False)


def _tables(splits: Splits, columns: Columns, plan: Plan) -> Kernel:
    forest = splits.forest
    unit = columns.unit | splits.lower_sets() | plan.leaves.lower(forest, columns)
    unit |= walk.lower_walk(splits, plan.leaves, plan.shape, plan.keys)
    unit.constants |= {
        "CIRCUIT_MIN_ROWS": plan.circuit_rows,
        "CIRCUIT_MIN_ROWS_BESIDE_SWEEP": plan.circuit_rows_beside_sweep,
        "N_SCALES": 0,
        "SWEEP_TREES": 0,
    }
    if plan.sweeps:
        unit |= sweep.lower_sweep(splits, plan.leaves, plan.shape)
    if (plan.circuit_rows or plan.sweeps or plan.keys == walk.Keys.RANKS) and len(splits.numeric_splits):
        unit |= splits.scales.lower()
    if plan.circuit_rows:
        unit |= circuit.lower_circuit(splits, plan.shape)

    n_keys = max(columns.n_features, unit.constants["N_SCALES"])
    row_bytes = n_keys * np.dtype(unit.types["key_type"]).itemsize + 8 * len(forest.base)
    walk_rows = 1 << min(max(WALK_KEY_BYTES // row_bytes, 16), MAX_WALK_ROWS).bit_length() - 1
    unit.constants["WALK_ROWS"] = walk_rows
    chunk_rows = CIRCUIT_CHUNK_ROWS if plan.circuit_rows else walk_rows
    return Kernel("forest/forest", plan.strategy, unit, plan.row_cycles, chunk_rows)
