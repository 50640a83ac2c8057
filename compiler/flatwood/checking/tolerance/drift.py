"""How far scores may move when their features do, as they can after a projection.

The functions take the least and the greatest value of each slot, both (rows, n_slots), and return
a bound for each result, (rows, results). It is inf where a tree or a gate could choose either way.
"""

from typing import Any

import numpy as np

from flatwood.ir import Forest, Linear
from flatwood.ir.arrays import Floats, Slots, run_of_each, to_float32
from flatwood.ir.model import Scorer
from flatwood.ir.projection import Project
from flatwood.ir.sparse import SparseLinear
from flatwood_runtime.ordering import best_columns


def of_projection(step: Project, low: Floats, high: Floats) -> Floats:
    """The library may have worked in float32 if all the factors are float32 values."""
    values = np.hstack([low[:, step.sources], high[:, step.sources]])
    narrow = (to_float32(values) == values).all(axis=1, keepdims=True) & (step.weights.dtype == np.float32)
    bounds = (_of_sums(step.sources, step.weights, 0, dtype, low, high) for dtype in (np.float32, np.float64))
    return np.where(narrow, *bounds)


def of_scorer(scorer: Scorer, low: Floats, high: Floats) -> Floats:
    if isinstance(scorer, Forest):
        return _of_forest(scorer, low, high)
    assert isinstance(scorer, Linear | SparseLinear)
    gate = scorer.gate if isinstance(scorer, SparseLinear) else None
    dtype = np.float64 if gate else scorer.weights.dtype
    bound = _of_sums(scorer.features, scorer.weights, scorer.intercept, dtype, low, high)
    if gate is None:
        return bound
    slack = _of_sums(scorer.features, gate.weights, gate.intercept, dtype, low, high)
    gains = (low + high)[:, scorer.features] / 2 @ gate.weights + gate.intercept
    last_kept = np.take_along_axis(gains - slack, best_columns(gains - slack, gate.n_kept)[:, -1:], 1)
    is_open = (gains + slack >= last_kept).sum(axis=1, keepdims=True) > gate.n_kept
    return np.where(is_open, np.inf, bound + slack[:, gate.group])


def _of_sums(slots: Slots, weights: Any, intercept: Any, dtype: Any, low: Floats, high: Floats) -> Floats:
    """The terms' own movement, and the most by which two orders of n terms can differ."""
    low, high, limits = low[:, slots], high[:, slots], np.finfo(dtype)
    sizes = np.maximum(np.abs(low), np.abs(high))
    n_terms = np.count_nonzero(sizes, axis=1)[:, None]
    total = sizes @ abs(weights) + np.abs(intercept)
    rounding = float(limits.eps) * ((n_terms + 2) * total + n_terms * float(limits.tiny))
    return np.where(total < limits.max, (high - low) @ abs(weights) + rounding * (n_terms > 0), np.inf)


def _of_forest(forest: Forest, low: Floats, high: Floats) -> Floats:
    """If both ends of its intervals take a row to the same leaves, everything between them does."""
    leaves, others = (forest.find_leaves(lambda slots, ends=ends: ends[:, slots]) for ends in (low, high))  # type: ignore[misc]
    bound = np.zeros(len(leaves))
    if forest.linear:
        terms = forest.linear.take(leaves.ravel())
        row = run_of_each(terms.offsets) // forest.n_trees
        least, greatest = (terms.weights * ends[row, terms.features] for ends in (low, high))
        total = np.bincount(row, np.abs(least), len(leaves))
        total = total + np.abs(terms.constant).reshape(leaves.shape).sum(axis=1) + np.abs(forest.base).max()
        n_terms = np.bincount(row, minlength=len(leaves)) + forest.n_trees
        bound = np.bincount(row, np.abs(greatest - least), len(leaves)) + np.spacing(total) * 2 * n_terms
    return np.where((leaves == others).all(axis=1), bound, np.inf)[:, None]
