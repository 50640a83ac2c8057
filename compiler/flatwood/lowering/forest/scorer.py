"""Plans a forest, lowers it, and checks the result."""

from collections.abc import Iterable

import numpy as np

from flatwood.ir import Forest, Model
from flatwood.lowering.forest.if_else import lower_if_else
from flatwood.lowering.forest.plan import Strategy, make_plan
from flatwood.lowering.forest.readback import check_tables
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.forest.tables import ForestParameters, lower_tables
from flatwood.lowering.kernel import Kernel
from flatwood.lowering.parameters import ByIsa
from flatwood.lowering.steps.columns import Placement, lower_columns

CIRCUIT_CHUNK_ROWS = 1024
# Each forest is compiled once, or three times if it is vectorised, and each time takes most of a second.
MOST_COMPILATIONS = 24


def lower_forest(model: Model, forest: Forest, placement: Placement, strategy: Strategy) -> Kernel:
    """Raises MismatchError unless the tables read back as the forest."""
    dtype = np.float64 if forest.linear else forest.threshold.dtype
    columns, position = lower_columns(model, forest.reads, dtype, placement, spare_inputs=True)
    splits = Splits(forest, position, columns.n_features)
    if strategy == "if-else":
        branches = lower_if_else(splits)
        check_tables(branches, splits)
        return Kernel(columns, branches, "if-else", 30 * forest.n_trees, chunk_rows=256, vectorised=False)
    vectorised = _is_vectorised(model, forest)
    plan = make_plan(splits, strategy, vectorised)
    tables = lower_tables(splits, plan)
    check_tables(tables, splits)
    chunk_rows = CIRCUIT_CHUNK_ROWS if tables.circuit else tables.walk.walk_rows
    return Kernel(
        columns,
        tables,
        plan.strategy,
        plan.row_cycles,
        chunk_rows,
        vectorised,
        avx2_rows=plan.avx2_rows,
        choices=_choices(forest, tables),
    )


def _is_vectorised(model: Model, forest: Forest) -> bool:
    """Of a long chain, only the largest forests are, so that the build stays short."""
    largest_first = sorted(model.forests, key=lambda each: -each.n_trees * each.depth)
    return forest in largest_first[: max(MOST_COMPILATIONS - len(largest_first), 0) // 2]


def _choices(forest: Forest, tables: ForestParameters) -> dict[str, str]:
    nodes, leaves = tables.walk.nodes, tables.leaves.leaf_values
    key_bytes, node_bytes = np.dtype(nodes.key_type).itemsize, nodes.node_table[0].nbytes
    entries = "shared entries" if tables.walk.shared_leaves else "entries"
    return {
        "trees": f"{forest.n_trees:,} of depth up to {forest.depth}, shape {tables.trees.shape.lower()}",
        "leaves": f"{len(leaves):,} {entries} of {leaves[0].nbytes} bytes",
        "walk": f"keys are {nodes.keys.lower()} of {key_bytes} bytes, nodes are {node_bytes} bytes",
        "sweep": _by_isa("replaces the walk" if sweeps else "never" for sweeps in tables.walk.sweeps),
        "circuit": _by_isa(map(_takes_over, tables.circuit_min_rows)),
    }


def _by_isa(choices: Iterable[str]) -> str:
    """Names the instruction sets, unless they all make the same choice."""
    names: dict[str, list[str]] = {}
    for name, choice in zip(ByIsa._fields, choices, strict=True):
        names.setdefault(choice, []).append(name)
    return "; ".join(f"{each} ({', '.join(names[each])})" if len(names) > 1 else each for each in names)


def _takes_over(n_rows: int) -> str:
    return {0: "never", 1: "always"}.get(n_rows, f"from {n_rows:,} rows")
