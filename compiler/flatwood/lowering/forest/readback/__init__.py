"""Reads a lowered forest back from its tables, as the kernels will, and compares every node with the IR.

Each reader follows its kernel's own rules, and shares no arithmetic with the lowering.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from flatwood.errors import MismatchError
from flatwood.ir import Forest
from flatwood.ir.arrays import Ints
from flatwood.lowering.forest.if_else import IfElseParameters
from flatwood.lowering.forest.readback.branches import open_branches
from flatwood.lowering.forest.readback.circuit import open_circuit
from flatwood.lowering.forest.readback.sweep import open_sweep
from flatwood.lowering.forest.readback.tables import NO_SET, Level, RankedTables, Reader, Tables
from flatwood.lowering.forest.readback.walk import open_walk
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.forest.tables import ForestParameters


def check_tables(lowered: ForestParameters | IfElseParameters, splits: Splits) -> None:
    """Raises MismatchError if any kernel would see another forest than `splits.forest`."""
    forest, position, tables = splits.forest, splits.position, Tables(lowered.splits, lowered.leaves)
    openers: dict[str, Callable[[], Reader]] = {}
    if isinstance(lowered, IfElseParameters):
        openers["if-else"] = partial(open_branches, tables, lowered.tree_functions.text)
    else:
        tables = RankedTables(lowered)
        openers["walk"] = partial(open_walk, tables, lowered.walk, splits.n_features)
        if lowered.circuit:
            openers["circuit"] = partial(open_circuit, tables, lowered.circuit)
        if lowered.walk.sweep:
            openers["sweep"] = partial(open_sweep, tables, lowered.walk.sweep)
    sets = np.array([*map(tables.set_number, forest.sets), NO_SET])
    for name, open_reader in openers.items():
        try:
            fault = _find_fault(open_reader(), forest, position, sets, tables)
        except (IndexError, ValueError) as error:  # such as where the kernel would read outside a table
            fault = f"their layout ({error})"
        if fault:
            raise MismatchError(
                f"the {name} tables differ from the model in {fault}; this is a bug in flatwood"
            )


def _find_fault(reader: Reader, forest: Forest, position: Ints, sets: Ints, tables: Tables) -> str:
    states, read = reader
    for depth, level in enumerate(forest.levels):
        found = read(states, forest.tree[level], depth)
        if part := _first_difference(found, forest, level, position, sets, tables):
            return f"{part} at depth {depth}"
        states = found.children.ravel()
    return ""


def _first_difference(
    found: Level, forest: Forest, level: slice, position: Ints, sets: Ints, tables: Tables
) -> str:
    is_split = forest.is_split[level]
    if not np.array_equal(found.is_split, is_split):
        return "their shape"
    splits, leaves = level.start + np.flatnonzero(is_split), level.start + np.flatnonzero(~is_split)
    pairs = {
        "a feature": (found.tests.feature, position[forest.feature[splits]]),
        "a threshold": (found.tests.threshold, forest.threshold[splits]),
        "a NaN side": (found.tests.nan_right, forest.nan_right[splits]),
        "a category set": (found.tests.members, sets[forest.set_index[splits]]),
        "a leaf": (tables.leaves.leaf_values[found.entries], forest.value[leaves]),
    }
    if forest.linear:
        assert tables.leaves.linear_leaves
        constants = tables.leaves.linear_leaves.leaf_constants
        pairs["a linear leaf"] = constants[found.entries], forest.linear.constant[leaves]
    return next((part for part, pair in pairs.items() if not np.array_equal(*pair, equal_nan=True)), "")
