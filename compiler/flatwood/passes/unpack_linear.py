"""Turns many linear scorers on different features into products and sums among the steps.

Merged as they are, they would make one matrix of mostly zeros, whose size is the square of their number.
"""

from dataclasses import replace

import numpy as np

from flatwood.ir import Linear, Model, Slots
from flatwood.ir.arrays import Floats
from flatwood.ir.steps import Apply, Reduce, Step

# Up to this many weights, or this many for each real one, the merged matrix is the quicker way.
SMALL_MATRIX = 1 << 12
WASTE = 8
# A longer sum from left to right could leave the bound on linear scores.
MAX_TERMS = 256


def unpack_linear(model: Model) -> Model:
    """The model with its linear members as steps, if merging them would waste too much."""
    for depth in range(model.depths.max()):
        model = _unpacked(model, depth)
    return model


def _unpacked(model: Model, depth: int) -> Model:
    members = [s for s in model.scorers if isinstance(s, Linear) and model.depth_of(s) == depth]
    parts = [s for s in members if not s.ordered and 0 < len(s.features) <= MAX_TERMS]
    n_features = len({slot for part in parts for slot in part.features.tolist()})
    n_outputs = sum(len(part.results) for part in parts)
    n_weights = sum(part.weights.size for part in parts)
    if n_features * n_outputs <= max(SMALL_MATRIX, WASTE * n_weights) or n_outputs >= n_features:
        return model

    steps: list[Step] = []
    sums, free = [], model.n_slots
    for part in parts:
        sums.append(free + part.weights.size + np.arange(len(part.results)))
        steps += weighted_sums(sums[-1], np.tile(part.features, (len(part.results), 1)), part.weights.T, free)
        free = int(sums[-1][-1]) + 1
    results, intercept = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("results", "intercept")
    )
    rest = Linear(results, np.concatenate(sums), np.eye(n_outputs), intercept)
    in_order = sorted(model.scorers, key=model.depth_of)
    scorers = tuple(rest if s is parts[0] else s for s in in_order if s not in parts[1:])
    early, late = ([], steps) if depth else (steps, [])
    return replace(model, columns=(*model.columns, *early), scorers=scorers, head=(*model.head, *late))


def weighted_sums(results: Slots, terms: Slots, factors: Floats, free: int) -> list[Step]:
    """Steps that sum each row of `terms` times `factors`, both (k, n). Products take slots from `free`."""
    products = free + np.arange(terms.size)
    return [
        Apply(products, "multiply", (terms.ravel(), factors.ravel())),
        Reduce(results, products.reshape(terms.shape), "sum"),
    ]
