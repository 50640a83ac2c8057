"""Reads the sweep's steps, as sweep_steps.h does. A cell is one lane of one step."""

from collections.abc import Callable

import numpy as np

from flatwood.ir.arrays import Bools, Ints, run_of_each
from flatwood.lowering.forest.readback.tables import Level, RankedTables, Reader, Tests
from flatwood.lowering.forest.shapes import Shape
from flatwood.lowering.forest.splits import RankParameters
from flatwood.lowering.forest.sweep import SweepKeyParameters, SweepParameters


def open_sweep(tables: RankedTables, sweep: SweepParameters) -> Reader:
    """FULL and SYMMETRIC trees are read as the walk reads them, from cells in place of nodes."""
    key, threshold, *others = (field.ravel() for field in sweep.sweep_table.swapaxes(0, 1))
    threshold, lanes = threshold.view(np.int8), sweep.pack_trees
    floor = sweep.sweep_floors.ravel() if tables.splits.any_nan_right else np.full(len(key), -128)
    if tables.ranks.n_scales + sweep.keys.byte_keys.n_sets > 256:
        key = sweep.sweep_banks.ravel().astype(np.int64) << 8 | key
    is_misranked = _misranked(tables.ranks, sweep.keys)

    def tests(cells: Ints) -> Tests:
        found = tables.byte_tests(sweep.keys.byte_keys, key[cells], threshold[cells], floor[cells])
        found.threshold[is_misranked[key[cells]]] = np.nan
        return found

    if tables.shape == Shape.FREE:
        return _free_reader(tables, sweep, tests, *(field.astype(np.int64) for field in others))
    n_levels, is_symmetric = tables.leaf_bits, tables.shape == Shape.SYMMETRIC
    n_steps = n_levels if is_symmetric else (1 << n_levels) - 1
    cells = np.where(tables.can_turn(threshold, floor), np.arange(len(key)), -1)
    cells = cells.reshape(-1, n_steps, lanes).swapaxes(1, 2).reshape(-1, n_steps)
    if is_symmetric:
        return tables.symmetric_reader(cells, tests)
    return tables.heap_reader(np.pad(cells, [(0, 0), (1, 0)]), tests)


def _misranked(ranks: RankParameters, keys: SweepKeyParameters) -> Bools:
    """(keys,) whether sweep_keys.h would search anything but its scale."""
    (feature, _, start), used = ranks.scale_table.T, slice(ranks.n_scales)
    pivots = ranks.scale_cuts[start + np.arange(15)[:, None]]
    searched = np.pad(keys.key_pivots[:, used], [(0, 15 - keys.n_pivots), (0, 0)], constant_values=np.inf)
    wrong = (keys.key_features[used] != feature) | (keys.key_cuts[used] != start + 16)
    return np.pad(wrong | (searched != pivots).any(axis=0), (0, keys.byte_keys.n_sets))


def _free_reader(
    tables: RankedTables, sweep: SweepParameters, tests: Callable[[Ints], Tests], left: Ints, right: Ints
) -> Reader:
    """A state is a code, and the first stage that the row has not taken yet."""
    starts, lanes = sweep.sweep_starts.astype(np.int64), sweep.pack_trees
    step, lane = np.divmod(np.arange(len(left.reshape(starts[-1] * lanes))), lanes)
    pack = run_of_each(starts)[step]
    steps = (pack * lanes + lane) << 32 | left << 16 | (step - starts[pack]) // sweep.stage_steps
    cells = np.argsort(steps, kind="stable")
    # Of a stage's cells for one code, the last overrides the others.
    cells = cells[(np.diff(steps[cells], append=-1) != 0) & (left != right)[cells]]
    steps = np.append(steps[cells], -1)

    def read(state: Ints, tree: Ints, depth: int) -> Level:
        wanted = tree.astype(np.int64) << 32 | state
        at = np.searchsorted(steps[:-1], wanted)
        is_split = steps[at] >> 16 == wanted >> 16
        cell, stays = cells[at[is_split]], (steps[at[is_split]] & 0xFFFFFFFF) + 1
        children = np.stack([stays, right[cell] << 16 | stays & 0xFFFF], axis=1)
        return Level(is_split, tests(cell), children, tables.entries(tree, state >> 16)[~is_split])

    return np.zeros(tables.n_trees, np.int64), read
