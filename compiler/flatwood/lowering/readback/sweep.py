"""Reads the sweep's steps, as walk_sweep.h does."""

import numpy as np

from flatwood.ir.arrays import Ints, run_of_each
from flatwood.lowering.readback.tables import Level, Reader, Tables


def open_sweep(tables: Tables) -> Reader:
    """A state is a code, and the first step that the row has not taken yet."""
    starts, lanes = tables["sweep_starts"].astype(np.int64), tables.facts["SWEEP_TREES"]
    key, threshold, change, *leftmost = (field.ravel() for field in tables["sweep_table"].swapaxes(0, 1))
    threshold = threshold.view(np.int8)
    floor = tables["sweep_floors"].ravel() if tables.facts["ANY_NAN_RIGHT"] else np.full(len(key), -128)

    (cells,) = np.where(change.reshape(starts[-1] * lanes))
    unit = run_of_each(starts)[cells // lanes]
    owner, step = unit * lanes + cells % lanes, cells // lanes - starts[unit]
    # A step of a symmetric tree applies whatever the code.
    code_mask, needed = (0xFF, leftmost[0][cells].astype(np.int64)) if leftmost else (0, 0)
    steps = owner << 32 | needed << 16 | step
    order = np.argsort(steps)
    steps, cells = np.append(steps[order], -1), cells[order]

    def read(state: Ints, tree: Ints, depth: int) -> Level:
        code = state >> 16 & 0xFF
        wanted = tree.astype(np.int64) << 32 | (code & code_mask) << 16 | state & 0xFFFF
        at = np.searchsorted(steps[:-1], wanted)
        is_split = steps[at] >> 16 == wanted >> 16
        cell, left = cells[at[is_split]], (code << 16 | (steps[at] & 0xFFFF) + 1)[is_split]
        children = np.stack([left, left ^ change[cell].astype(np.int64) << 16], axis=1)
        tests = tables.byte_tests(key[cell], threshold[cell], floor[cell])
        return Level(is_split, tests, children, tables.entries(tree, code)[~is_split])

    return np.zeros(tables.n_trees, np.int64), read
