"""Lowers look-up steps to the tables that the functions of lookups.h read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Floats, Ints, offsets_of, to_float32
from flatwood.ir.steps import HASH_MULTIPLIER, HashLookup, Lookup
from flatwood.lowering.steps.hashing import HashTable, hash_table

# In the order of the C function's parameters.
Tables = list[NDArray[Any] | int]

# A grid may have this many points, or this many for each key of its table.
SMALL_GRID = 4096
GRID_GROWTH = 16


def lower_lookup(step: Lookup, position: Ints) -> Tables:
    """The arguments of `run_lookups` from `headers` on. `position` says where each slot's value lies."""
    contents = [step.table(i) for i in range(len(step.sources))]
    tables = [
        hash_table(_folded((keys + 0).view(np.uint64)), found[:-2], found[-2]) for keys, found in contents
    ]
    return [*_joined(tables), position[step.sources], step.missing]


def lower_hash_lookups(steps: Sequence[HashLookup], position: Ints) -> tuple[Tables, int]:
    """The arguments from `wide` on, and the number of terms.

    The hash is linear: the sum of each source times a power of the multiplier, which depends only on
    how many sources follow. Combinations share most of those terms, so each is computed once.
    """
    terms: dict[tuple[int, int], int] = {}
    used = [
        terms.setdefault((int(source), pow(int(HASH_MULTIPLIER), power, 2**64)), len(terms))
        for step in steps
        for power, source in enumerate(position[step.sources][::-1], start=2)
    ]
    headers, keys, values = _joined([hash_table(step.keys, step.values, step.default) for step in steps])
    values = _narrowed(values)
    shapes = np.array([(len(step.sources), len(step.results)) for step in steps], np.int32)
    recipes = np.array(list(terms), np.uint64), shapes, np.array(used, np.int32)
    return [values.itemsize == 8, headers, keys, values, *recipes], len(terms)


def fits_a_grid(step: HashLookup, known: Mapping[int, Floats]) -> bool:
    """Whether a grid of the sources' likely values is small. `known` has those of some slots, ascending."""
    sizes = [len(known.get(source, ())) for source in step.sources.tolist()]
    return 0 < math.prod(sizes) <= max(SMALL_GRID, GRID_GROWTH * len(step.keys))


def lower_grid_lookups(steps: Sequence[HashLookup], known: Mapping[int, Floats], place: Ints) -> Tables:
    """The arguments from `wide` on. `place`, (slots,), says where each source's class lies."""
    grids, shapes, axes = [], [], list[tuple[int, int]]()
    for step in steps:
        points = np.stack(np.meshgrid(*(known[s] for s in step.sources.tolist()), indexing="ij"), axis=-1)
        rows = points.reshape(-1, len(step.sources))
        grids.append(step.evaluate(lambda _, rows=rows: rows).T.ravel())  # type: ignore[misc]
        shapes.append((len(step.sources), len(step.results), len(rows)))
        axes += zip(place[step.sources], len(rows) // np.cumprod(points.shape[:-1]), strict=True)
    values = _narrowed(np.concatenate(grids))
    return [values.itemsize == 8, values, np.array(shapes, np.int32), np.array(axes, np.int32)]


def _narrowed(values: Floats) -> Floats:
    return values.astype(np.float32) if np.array_equal(values, to_float32(values), equal_nan=True) else values


def _folded(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    return bits ^ bits >> np.uint64(32)


def _joined(tables: Sequence[HashTable]) -> list[NDArray[Any]]:
    """The `table_header` of each table, then all their keys, and all their values, result by result."""
    first_key = offsets_of([table.keys.size for table in tables]).tolist()
    first_value = offsets_of([table.values.size for table in tables]).tolist()
    headers = [(t.multiplier, t.bits, first_key[i], first_value[i]) for i, t in enumerate(tables)]
    keys = np.concatenate([table.keys for table in tables])
    return [np.array(headers, np.uint64), keys, np.concatenate([table.values.T.ravel() for table in tables])]
