"""Array types and helpers that the whole IR shares."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import ModelError

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]

# A slot names one float64 value of a row. Slots 0 to n_inputs - 1 are the raw inputs; every
# other slot is written by exactly one step or scorer.
Slots: TypeAlias = Ints


def ensure(condition: object, problem: str) -> None:
    """Refuse a model in which `condition` does not hold."""
    if not condition:
        raise ModelError(f"the model is damaged: {problem}")


def ensure_runs(offsets: Ints, n_runs: int, n_items: int, name: str) -> None:
    """Check offsets that cut `n_items` items into `n_runs` consecutive runs."""
    ensure(offsets.shape == (n_runs + 1,), f"expected {n_runs + 1} {name} offsets, got {offsets.size}")
    in_order = offsets[0] == 0 and offsets[-1] == n_items and (np.diff(offsets) >= 0).all()
    ensure(in_order, f"the {name} offsets do not run from 0 to {n_items}")


def offsets_of(lengths: Any) -> Ints:
    """Where consecutive runs of the given lengths start, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]).astype(np.int64)


def run_of_each(offsets: Ints) -> Ints:
    """For each item, the number of the run that holds it."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def take_runs(offsets: Ints, runs: Ints) -> tuple[Ints, Ints]:
    """Select runs: returns their new offsets, and the old positions of their items."""
    lengths = offsets[runs + 1] - offsets[runs]
    taken = offsets_of(lengths)
    return taken, np.arange(taken[-1]) + np.repeat(offsets[runs] - taken[:-1], lengths)


def distinct_slots(slots: Slots) -> Slots:
    """As `np.unique`, which takes a second for a million."""
    return np.flatnonzero(np.bincount(slots))


def group_positions(keys: NDArray[Any]) -> list[Ints]:
    """The positions of each distinct key, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def round_down(values: Any) -> NDArray[np.float32]:
    """The float32 t for which `x > t` agrees with `x > value` on every float32 x."""
    with np.errstate(over="ignore"):
        exact = np.asarray(values, np.float64)
        nearest = exact.astype(np.float32)
        return np.where(
            nearest.astype(np.float64) > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest
        )


def to_float32(values: Any) -> NDArray[np.float64]:
    """Round to the nearest float32, but keep the float64 type."""
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32).astype(np.float64)
