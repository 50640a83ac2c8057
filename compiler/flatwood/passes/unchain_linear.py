"""Turns the terms of linear scorers that weigh earlier scores into steps of the head.

What is left of a chain's links then reads features alone, and merges into one product. Sparse rows
also stay sparse, which they cannot beside scores.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.ir import Linear, Model
from flatwood.ir.model import Scorer
from flatwood.ir.sparse import SparseLinear, as_csr
from flatwood.ir.steps import Step
from flatwood.passes.unpack_linear import MAX_TERMS, weighted_sums

# A scorer is quicker than steps, but each takes a third of a second to compile.
MOST_DEPTH = 3


def unchain_linear(model: Model) -> Model:
    """The model without the linear scorers that wait for others and have few terms to wait for."""
    if model.depths.max() < 2:
        return model
    scorers: list[Scorer] = []
    head: list[Step] = []
    free = model.n_slots
    for part in model.parts[len(model.columns) :]:
        if isinstance(part, Step):
            head.append(part)
        elif isinstance(part, Linear | SparseLinear) and _is_link(part, model):
            count, is_late = len(part.results), model.depths[part.features] > 0
            weights: Any = part.weights
            early = free + np.arange(count)
            rest = {"features": part.features[~is_late], "weights": weights[~is_late]}
            scorers.append(replace(part, results=early, **rest))
            terms = np.column_stack([early, np.tile(part.features[is_late], (count, 1))])
            factors = np.column_stack([np.ones(count), as_csr(weights[is_late]).toarray().T])
            head += weighted_sums(part.results, terms, factors, free + count)
            free += count + terms.size
        else:
            scorers.append(part)
    return replace(model, scorers=tuple(scorers), head=tuple(head))


def _is_link(linear: Linear | SparseLinear, model: Model) -> bool:
    n_late = int(np.count_nonzero(model.depths[linear.features]))
    if not 0 < n_late < len(linear.features) or n_late > MAX_TERMS:
        return False
    if isinstance(linear, SparseLinear):
        return not linear.gate
    return (
        not linear.ordered and model.depths.max() > MOST_DEPTH and n_late * len(linear.results) <= MAX_TERMS
    )
