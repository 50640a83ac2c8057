"""Operations on many groups of rows at once, such as queries, with no loop over the groups."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flatwood.errors import DataError
from flatwood.ir.arrays import Floats, Ints


def number_queries(qid: ArrayLike, n_rows: int) -> tuple[NDArray[Any], Ints]:
    """The distinct ids, sorted, and each row's position among them. A query's rows may lie anywhere."""
    ids = np.asarray(qid)
    if ids.shape != (n_rows,):
        raise DataError(f"expected a query id for each of {n_rows:,} rows, got qid of shape {ids.shape}")
    if (ids != ids).any() or (ids.dtype == object and None in ids):
        raise DataError("a query id is missing; give every row one")
    return np.unique(ids, return_inverse=True)


def order_within(group: Ints, values: Floats) -> Ints:
    """The rows by group, then by rising value. Several times faster than `np.lexsort`."""
    by_value = np.argsort(values)
    keys = group[by_value].astype(np.int64) << 32 | np.arange(len(values))
    keys.sort()
    return by_value.take(keys & 0xFFFFFFFF)


def sum_before(values: NDArray[Any], first: Ints) -> NDArray[Any]:
    """For each position i, the sum of `values[first[i]:i]`."""
    sums = np.cumsum(values) - values
    within: NDArray[Any] = sums - sums[first]
    return within
