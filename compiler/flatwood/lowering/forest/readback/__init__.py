"""Reads a lowered forest back from its tables, as the kernels will, and compares every node with the IR.

Each reader follows its kernel's own rules, and shares no arithmetic with the lowering.
"""

import numpy as np

from flatwood.errors import MismatchError
from flatwood.ir import Forest
from flatwood.ir.arrays import Ints
from flatwood.lowering.forest.readback.branches import open_branches
from flatwood.lowering.forest.readback.circuit import open_circuit
from flatwood.lowering.forest.readback.sweep import open_sweep
from flatwood.lowering.forest.readback.tables import NO_SET, Level, Reader, Tables
from flatwood.lowering.forest.readback.walk import open_walk
from flatwood.lowering.unit import Kernel


def check_tables(kernel: Kernel, forest: Forest, position: Ints) -> None:
    """`position`, (slots,), says which feature holds each slot."""
    tables = Tables(kernel.unit)
    openers = {"if-else": open_branches} if kernel.template == "forest/if_else" else {"walk": open_walk}
    if tables.facts.get("CIRCUIT_MIN_ROWS"):
        openers["circuit"] = open_circuit
    if tables.facts.get("SWEEP_TREES"):
        openers["sweep"] = open_sweep
    sets = np.array([*map(tables.set_number, forest.sets), NO_SET])
    for name, open_reader in openers.items():
        try:
            fault = _find_fault(open_reader(tables), forest, position, sets, tables)
        except (IndexError, ValueError) as error:  # where the kernel would read outside a table
            fault = f"their bounds ({error})"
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
        "a leaf": (tables["leaf_values"][found.entries], forest.value[leaves]),
    }
    if forest.linear:
        pairs["a linear leaf"] = tables["leaf_constants"][found.entries], forest.linear.constant[leaves]
    return next((part for part, pair in pairs.items() if not np.array_equal(*pair, equal_nan=True)), "")
