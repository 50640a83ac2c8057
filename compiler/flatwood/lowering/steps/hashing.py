"""Builds the cuckoo hash tables that `probe` in lookups.h searches: a key is at one of two entries."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Floats, Ints

GOLDEN_RATIO = 0x9E3779B97F4A7C15
MAX_LOAD = 0.45  # two choices stop being enough at a half
MAX_ROUNDS = 200
TRIES_AT_ONE_SIZE = 4


@dataclass(frozen=True)
class HashTable:
    """A table and the hash that goes with it.

    keys: (2 ** bits,). A free entry has key 0, which is safe since that key's entries are both 0.
    values: (2 ** bits + 1, ...). Free entries and the last hold the default.
    """

    keys: NDArray[np.uint64]
    values: Floats
    multiplier: int
    bits: int


def hash_table(keys: NDArray[np.uint64], values: Floats, default: Floats) -> HashTable:
    """Places distinct keys, (n,), with their values, (n, ...)."""
    for attempt in count():
        bits = max(1, int(len(keys) / MAX_LOAD).bit_length()) + attempt // TRIES_AT_ONE_SIZE
        multiplier = pow(GOLDEN_RATIO, attempt + 1, 2**64)
        mixed = keys * np.uint64(multiplier)
        choices = np.stack([mixed, mixed << np.uint64(bits)]) >> np.uint64(64 - bits)
        if (place := _settle(choices.astype(np.int64), 1 << bits)) is not None:
            break
    table_keys = np.zeros(1 << bits, np.uint64)
    table_values = np.full(((1 << bits) + 1, *values.shape[1:]), default, np.float64)
    table_keys[place], table_values[place] = keys, values
    return HashTable(table_keys, table_values, multiplier, bits)


def _settle(choices: Ints, size: int) -> Ints | None:
    """Gives each key one of its entries, (2, n), or gives up. A key that is pushed out tries its other."""
    homeless = everyone = np.arange(choices.shape[1])
    side, owner = np.zeros_like(everyone), np.full(size, -1)
    for _ in range(MAX_ROUNDS):
        if not len(homeless):
            settled: Ints = choices[side, everyone]
            return settled
        wanted = choices[side[homeless], homeless]
        pushed_out = owner[np.unique(wanted)]
        owner[wanted] = homeless
        homeless = np.append(homeless[owner[wanted] != homeless], pushed_out[pushed_out >= 0])
        side[homeless] ^= 1
    return None
