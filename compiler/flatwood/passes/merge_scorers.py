"""Joins scorers of one kind, so that an ensemble's members share one kernel and their tests."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.ir import Forest, Linear, LinearLeaves, Model
from flatwood.ir.arrays import offsets_of
from flatwood.ir.forest import NODE_FIELDS, Sets, level_order
from flatwood.ir.model import Scorer
from flatwood.ir.sparse import SparseLinear


def merge_scorers(model: Model) -> Model:
    """The model with one scorer of each kind at each depth, the shallowest first."""
    kinds: dict[Hashable, list[Scorer]] = {}
    for scorer in sorted(model.scorers, key=model.depth_of):
        kinds.setdefault((model.depth_of(scorer), _kind_of(scorer)), []).append(scorer)
    return replace(model, scorers=tuple(_merge(scorers) for scorers in kinds.values()))


def _kind_of(scorer: Scorer) -> Hashable:
    if isinstance(scorer, Forest):
        return scorer.threshold.dtype, scorer.base.dtype, scorer.width, scorer.linear is None
    if isinstance(scorer, SparseLinear) and not scorer.gate:
        return scorer.weights.dtype, scorer.intercept.dtype, scorer.features.tobytes()
    if not isinstance(scorer, Linear):
        return scorer
    return (scorer.weights.dtype, scorer.features.tobytes()) if scorer.ordered else "any order"


def _merge(parts: Sequence[Any]) -> Scorer:
    first: Scorer = parts[0]
    if len(parts) == 1:
        return first
    return _merge_forests(parts) if isinstance(first, Forest) else _merge_linear(parts)


def _merge_linear(parts: Sequence[Any]) -> Linear | SparseLinear:
    results = np.concatenate([part.results for part in parts])
    intercept = np.concatenate([part.intercept for part in parts])
    if isinstance(parts[0], SparseLinear):
        from scipy.sparse import hstack

        return SparseLinear(results, parts[0].features, hstack([p.weights for p in parts], "csr"), intercept)
    if parts[0].ordered:
        return Linear(
            results, parts[0].features, np.hstack([part.weights for part in parts]), intercept, True
        )
    features = np.unique(np.concatenate([part.features for part in parts]))
    weights = [part.weights_over(np.searchsorted(features, part.features), len(features)) for part in parts]
    return Linear(results, features, np.hstack(weights), intercept)


def _merge_forests(parts: Sequence[Forest]) -> Forest:
    first_node = offsets_of([part.n_nodes for part in parts])
    first_output = offsets_of([len(part.base) for part in parts])
    first_set = offsets_of([len(part.sets) for part in parts])
    roots = np.concatenate([first_node[i] + np.arange(part.n_trees) for i, part in enumerate(parts)])
    left = np.concatenate([np.where(p.is_split, first_node[i] + p.left, -1) for i, p in enumerate(parts)])
    order = level_order(roots, left, left + 1)

    nodes: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in NODE_FIELDS
    }
    nodes["set_index"] += (nodes["set_index"] >= 0) * np.repeat(first_set[:-1], np.diff(first_node))
    linear = [part.linear for part in parts if part.linear]
    return Forest(
        results=np.concatenate([part.results for part in parts]),
        base=np.concatenate([part.base for part in parts]),
        tree_output=np.concatenate([first_output[i] + part.tree_output for i, part in enumerate(parts)]),
        sets=Sets.of([members for part in parts for members in part.sets]),
        linear=LinearLeaves.join(linear).take(order) if linear else None,
        **{name: values[order] for name, values in nodes.items()},
    )
