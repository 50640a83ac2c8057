"""Lowers look-up steps to the tables that `run_lookups` and `run_hash_lookups` in lookups.h read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Ints, offsets_of, to_float32
from flatwood.ir.steps import HASH_MULTIPLIER, HashLookup, Lookup
from flatwood.lowering.hashing import HashTable, hash_table

# In the order of the C function's parameters.
Tables = list[NDArray[Any]]


def lower_lookup(step: Lookup, position: Ints) -> Tables:
    """`position`, (slots,), says where each slot's value lies."""
    contents = [step.table(i) for i in range(len(step.sources))]
    tables = [hash_table((keys + 0).view(np.uint64), found[:-2], found[-2]) for keys, found in contents]
    return [*_joined(tables), position[step.sources], step.missing]


def lower_hash_lookups(steps: Sequence[HashLookup], position: Ints) -> tuple[Tables, int]:
    """The tables, and the number of terms.

    The hash is linear: the sum of each source times a power of the multiplier, which depends only on
    how many sources follow. Combinations share most of those terms, so each is computed once.
    """
    terms: dict[tuple[int, int], int] = {}
    used = [
        terms.setdefault((int(source), power), len(terms))
        for step in steps
        for power, source in enumerate(position[step.sources][::-1], start=2)
    ]
    described = [(source, pow(int(HASH_MULTIPLIER), power, 2**64)) for source, power in terms]
    headers, keys, values = _joined([hash_table(step.keys, step.values, step.default) for step in steps])
    narrow = np.array_equal(values, to_float32(values), equal_nan=True)
    shapes = [(len(step.sources), len(step.results)) for step in steps]
    recipes = np.array(described, np.uint64), np.array(shapes, np.int32), np.array(used, np.int32)
    return [headers, keys, values.astype(np.float32 if narrow else np.float64), *recipes], len(terms)


def _joined(tables: Sequence[HashTable]) -> Tables:
    """The `table_header` of each table, then all their keys, and all their values."""
    first_key = offsets_of([table.keys.size for table in tables]).tolist()
    first_value = offsets_of([table.values.size for table in tables]).tolist()
    headers = [(t.multiplier, t.bits, first_key[i], first_value[i]) for i, t in enumerate(tables)]
    keys = np.concatenate([table.keys for table in tables])
    return [np.array(headers, np.uint64), keys, np.concatenate([table.values.ravel() for table in tables])]
