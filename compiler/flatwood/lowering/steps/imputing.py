"""Lowers the imputing steps to the arguments of the functions in imputing.h."""

import numpy as np

from flatwood.ir.imputing import FillByRegression, FillFromNeighbours
from flatwood.lowering.parameters import Table

DONOR_BLOCK = 32  # as in imputing.h


def lower_imputing(step: FillFromNeighbours | FillByRegression) -> tuple[str, int, list[Table | int]]:
    """The function's name, how many values its `room` holds, and the arguments that follow that."""
    n_columns = len(step.sources)
    if isinstance(step, FillByRegression):
        turns = step.targets.astype(np.int32), step.weights, step.intercepts
        limits = np.stack([step.initial, step.low, step.high])
        return "fill_by_regression", n_columns, [len(step.targets), *turns, limits]
    padding = np.full((-len(step.donors) % DONOR_BLOCK, n_columns), np.nan)
    blocks = np.vstack([step.donors, padding]).reshape(-1, DONOR_BLOCK, n_columns).swapaxes(1, 2)
    options = step.n_neighbours, step.by_distance, np.array([step.tie_margin])
    room = (2 * step.n_neighbours + 3) * n_columns
    return "fill_from_neighbours", room, [blocks, len(blocks), step.means, *options]
