"""More rows like the given ones, for the big model to label."""

from collections.abc import Collection

import numpy as np

from flatwood.ir.arrays import Floats

ROWS_PER_GIVEN_ROW = 5
MAX_ROWS = 200_000
MAX_CELLS = 1 << 24
# How far a value typically moves, as a share of its column's rows in sorted order.
SPREAD = 0.03


def rows_like(X: Floats, categorical: Collection[int], rng: np.random.Generator) -> Floats:
    """Rows of X in which each number is replaced by one of about the same rank in its column.

    So every value is one that the model accepts, counts stay whole, scales do not matter, and columns
    stay about as dependent as they were. Categories and missing values have no neighbours, and stay.
    """
    count = min(ROWS_PER_GIVEN_ROW * len(X), MAX_ROWS, MAX_CELLS // X.shape[1])
    origin = np.resize(rng.permutation(len(X)), count)
    rows = np.asfortranarray(X[origin])
    for column in (column for column in range(X.shape[1]) if column not in categorical):
        values = X[:, column].copy()
        order, n_numbers = values.argsort(kind="stable"), np.count_nonzero(values == values)
        rank = np.empty(len(X), np.intp)
        rank[order] = np.arange(len(X))
        moving = np.flatnonzero(rank[origin] < n_numbers)
        moved = rank[origin[moving]] + rng.normal(0, SPREAD * n_numbers, len(moving))
        rows[moving, column] = values[order[moved.round().clip(0, n_numbers - 1).astype(np.intp)]]
    return rows
