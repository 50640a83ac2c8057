"""Operations on many groups of rows at once, such as queries, with no loop over the groups."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from flatwood.errors import DataError
from flatwood.ir.arrays import Floats, Ints


def number_queries(qid: ArrayLike, n_rows: int) -> tuple[NDArray[Any], Ints]:
    """The distinct ids, sorted, and each row's position among them. A query's rows may lie anywhere."""
    # NumPy would round a list's large integers to floats, and spell NaN among texts as "nan".
    ids = np.asarray(qid, object if isinstance(qid, list | tuple) else None)
    if ids.shape != (n_rows,):
        raise DataError(f"expected a query id for each of {n_rows:,} rows, got qid of shape {ids.shape}")
    try:
        if (ids != ids).any() or (ids.dtype == object and None in ids):
            raise DataError("a query id is missing; give every row one")
        return np.unique(ids, return_inverse=True)
    except TypeError:  # from pandas' NA, or from sorting numbers with texts
        raise DataError("expected query ids that are all numbers or all texts, with none missing") from None


def is_contiguous(query: Ints) -> bool:
    """Whether each query's rows lie together. query: (rows,) numbered from 0."""
    return bool(np.count_nonzero(np.diff(query)) == query.max())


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
