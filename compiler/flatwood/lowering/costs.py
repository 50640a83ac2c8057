"""Estimates of what the kernels cost, in CPU cycles with AVX2. They only steer choices, never results."""

from dataclasses import dataclass

import numpy as np

from flatwood.ir import Forest
from flatwood.lowering import circuit, walk
from flatwood.lowering.shapes import Shape
from flatwood.lowering.splits import Splits

PLANE_ROWS = 256
PLANE_BYTES = 32
CACHE_BYTES = 1 << 20
# Past this, one thread's planes of tests would take over 32 MB.
MAX_TESTS = 1 << 19


@dataclass(frozen=True)
class Cost:
    """A block of up to PLANE_ROWS rows costs `fixed + rows * per_row`."""

    fixed: float
    per_row: float

    @property
    def per_row_in_batch(self) -> float:
        return self.fixed / PLANE_ROWS + self.per_row


def split_cycles(forest: Forest, shape: Shape) -> float:
    """What finding every tree's leaves costs the circuit, for one plane of rows."""
    if shape == Shape.FREE:
        return 4.0 * (forest.n_nodes / 2 + 4 * forest.n_trees) + 40 * forest.n_trees
    per_tree = 1.5 * 2**forest.depth if shape == Shape.FULL else 2 * forest.depth
    return float(forest.n_trees * (per_tree + 30))


def circuit_cost(splits: Splits, shape: Shape) -> Cost:
    forest, scales = splits.forest, splits.scales
    n_tests = len(scales.cuts) + len(forest.sets)
    if n_tests > MAX_TESTS:
        return Cost(np.inf, np.inf)
    cache_misses = 1 if n_tests * PLANE_BYTES < CACHE_BYTES else 2
    making_tests = 150 * len(scales.feature) + 3 * n_tests + len(forest.sets.members)
    ranking = np.minimum(1 + np.diff(scales.offsets) / 16, 4).sum() + 4 * len(splits.set_features)
    return Cost(cache_misses * (making_tests + split_cycles(forest, shape)), ranking + _adding(forest))


def walk_cost(splits: Splits, symmetric: bool) -> Cost:
    forest = splits.forest
    steps = forest.depth if symmetric else walk.steps_by_depth(forest).sum() + 2
    per_step = 1.3 if symmetric else 2.5 if forest.n_nodes * 8 < CACHE_BYTES else 4
    keys = 6 * len(splits.scales.feature) if walk.uses_ranks(forest) else splits.n_features / 2
    return Cost(0, float(keys + forest.n_trees * (steps * per_step + 2) + _adding(forest)))


def cheapest_shape(forest: Forest, symmetric: bool) -> Shape | None:
    """The shape that suits the forest best, or None if its trees are too large for the circuit."""
    if symmetric:
        return Shape.SYMMETRIC
    fits = {
        Shape.FREE: forest.n_leaves.max() <= circuit.MAX_LEAVES,
        Shape.FULL: forest.depth <= circuit.MAX_FULL_DEPTH,
    }
    return min(
        (shape for shape in fits if fits[shape]), key=lambda shape: split_cycles(forest, shape), default=None
    )


def _adding(forest: Forest) -> float:
    terms = len(forest.linear.weights) / (forest.n_nodes / 2) if forest.linear else 0
    return forest.n_trees * (0.75 + forest.width / 4 + 3 * terms)
