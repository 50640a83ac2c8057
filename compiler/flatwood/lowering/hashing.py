"""Builds the open-addressed hash tables that `probe` in steps.h searches."""

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Floats, ensure

FREE_ENTRY = np.uint64(2**64 - 1)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
# A collision costs a mispredicted branch, so tables small enough to stay in cache are kept emptier.
SMALL_TABLE = 256


def hash_table(
    keys: NDArray[np.uint64], values: Floats, default: Floats
) -> tuple[NDArray[np.uint64], Floats, int]:
    """Places keys (n,) with values (n, ...). Returns the keys and values by entry, and the hash's shift."""
    ensure((keys != FREE_ENTRY).all(), "a hashed table holds a reserved key")
    bits = max(1, (len(keys) * (6 if len(keys) <= SMALL_TABLE else 2) - 1).bit_length())
    home = ((keys ^ keys >> np.uint64(32)) * GOLDEN_RATIO >> np.uint64(64 - bits)).astype(np.int64)
    order = np.argsort(home, kind="stable")
    # Each key takes its home, or the entry after the key before it, whichever is later.
    place = np.maximum.accumulate(home[order] - np.arange(len(keys))) + np.arange(len(keys))
    size = max(1 << bits, int(place.max(initial=0)) + 2)
    table_keys = np.full(size, FREE_ENTRY)
    table_values = np.full((size, *values.shape[1:]), default, np.float64)
    table_keys[place], table_values[place] = keys[order], values[order]
    return table_keys, table_values, 64 - bits
