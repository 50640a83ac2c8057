"""Reads the sweep's steps, as walk_sweep.h does. A cell is one lane of one step."""

from collections.abc import Callable

import numpy as np

from flatwood.ir.arrays import Ints, run_of_each
from flatwood.lowering.forest.readback.tables import Level, RankedTables, Reader, Tests
from flatwood.lowering.forest.shapes import Shape
from flatwood.lowering.forest.sweep import SweepParameters


def open_sweep(tables: RankedTables, sweep: SweepParameters) -> Reader:
    """FULL and SYMMETRIC trees are read as the walk reads them, from cells in place of nodes."""
    key, threshold, *others = (field.ravel() for field in sweep.sweep_table.swapaxes(0, 1))
    threshold, lanes = threshold.view(np.int8), sweep.sweep_trees
    floor = sweep.sweep_floors.ravel() if tables.splits.any_nan_right else np.full(len(key), -128)

    def tests(cells: Ints) -> Tests:
        return tables.byte_tests(sweep.keys, key[cells], threshold[cells], floor[cells])

    if tables.shape == Shape.FREE:
        return _free_reader(tables, sweep, tests, *(field.astype(np.int64) for field in others))
    n_levels, is_symmetric = tables.leaf_bits, tables.shape == Shape.SYMMETRIC
    n_steps = n_levels if is_symmetric else (1 << n_levels) - 1
    cells = np.where(tables.can_turn(threshold, floor), np.arange(len(key)), -1)
    cells = cells.reshape(-1, n_steps, lanes).swapaxes(1, 2).reshape(-1, n_steps)
    if is_symmetric:
        return tables.symmetric_reader(cells, tests)
    return tables.heap_reader(np.pad(cells, [(0, 0), (1, 0)]), tests)


def _free_reader(
    tables: RankedTables, sweep: SweepParameters, tests: Callable[[Ints], Tests], change: Ints, leftmost: Ints
) -> Reader:
    """A state is a code, and the first step that the row has not taken yet."""
    starts, lanes = sweep.sweep_starts.astype(np.int64), sweep.sweep_trees
    (cells,) = np.nonzero(change.reshape(starts[-1] * lanes))
    pack = run_of_each(starts)[cells // lanes]
    steps = (pack * lanes + cells % lanes) << 32 | leftmost[cells] << 16 | cells // lanes - starts[pack]
    order = np.argsort(steps)
    steps, cells = np.append(steps[order], -1), cells[order]

    def read(state: Ints, tree: Ints, depth: int) -> Level:
        wanted = tree.astype(np.int64) << 32 | state
        at = np.searchsorted(steps[:-1], wanted)
        is_split = steps[at] >> 16 == wanted >> 16
        cell, left = cells[at[is_split]], (steps[at[is_split]] & 0xFFFFFFFF) + 1
        children = np.stack([left, left ^ change[cell] << 16], axis=1)
        return Level(is_split, tests(cell), children, tables.entries(tree, state >> 16)[~is_split])

    return np.zeros(tables.n_trees, np.int64), read
