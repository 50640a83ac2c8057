"""Lets scorers read a category column itself, in place of the many look-ups that one-hot encode it."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.ir import Forest, Linear, Model, Slots
from flatwood.ir.arrays import Floats, Ints, group_positions, offsets_of, run_of_each
from flatwood.ir.forest import Sets
from flatwood.ir.model import Scorer
from flatwood.ir.sparse import SparseLinear, as_csr
from flatwood.ir.steps import Lookup
from flatwood.passes.fuse_lookups import LookupIndex

# An indicator has 0 and 1, and maybe its own results for unknown and missing values. A table with more,
# such as a target encoder's, is better tested as a number.
MAX_RESULTS = 4


def fold_one_hot(model: Model) -> Model:
    """The model with set tests, and looked-up weights, in place of one-hot features."""
    index = LookupIndex(model.n_slots)
    for step in model.columns:
        if isinstance(step, Lookup):
            index.add(step)
    if not index.lookups:
        return model
    added: list[Lookup] = []
    scorers: list[Scorer] = []
    for scorer in model.scorers:
        if isinstance(scorer, Forest):
            scorers.append(_fold_into_tests(scorer, index))
        elif isinstance(scorer, Linear) or (isinstance(scorer, SparseLinear) and not scorer.gate):
            first_free = model.n_slots + sum(len(lookup.results) for lookup in added)
            linear, lookups = _fold_into_weights(scorer, index, first_free)
            scorers.append(linear)
            added += lookups
        else:
            scorers.append(scorer)
    return replace(model, columns=(*model.columns, *added), scorers=tuple(scorers))


def _encodings(index: LookupIndex, slots: Slots) -> list[tuple[Ints, Lookup]]:
    """The groups of slots that several tables make from one source: their positions, and the tables."""
    return [
        (positions[group], lookup.keep(group))
        for positions, lookup in index.tables_of(slots)
        for group in group_positions(lookup.sources)
        if len(group) > 1
    ]


def _fold_into_tests(forest: Forest, index: LookupIndex) -> Forest:
    """A test on a looked-up value becomes the set of keys that go the other way than unknown ones."""
    splits = np.flatnonzero(forest.is_split)
    nodes_of = {int(forest.feature[splits[g[0]]]): splits[g] for g in group_positions(forest.feature[splits])}
    feature, nan_right, set_index = forest.feature.copy(), forest.nan_right.copy(), forest.set_index.copy()
    sets, swapped = list(forest.sets), np.zeros(forest.n_nodes, bool)
    for _, lookup in _encodings(index, np.array(list(nodes_of), int)):
        for table, slot in enumerate(lookup.results):
            nodes = nodes_of[int(slot)]
            keys, results = lookup.table(table)
            distinct, which = np.unique(results, return_inverse=True)
            if len(distinct) > MAX_RESULTS:
                continue
            right = forest.goes_right(np.repeat(nodes, len(distinct)), np.tile(distinct, len(nodes)))
            right = right.reshape(len(nodes), -1)
            swapped[nodes] = right[:, which[-2]]
            patterns, pattern = np.unique(right != swapped[nodes, None], axis=0, return_inverse=True)
            feature[nodes] = lookup.sources[table]
            nan_right[nodes] = patterns[pattern.ravel(), which[-1]]
            set_index[nodes] = len(sets) + pattern.ravel()
            sets += [keys[flipped[which[:-2]]] for flipped in patterns]
    threshold = np.where(set_index < 0, forest.threshold, 0)
    tests = {"feature": feature, "threshold": threshold, "nan_right": nan_right, "set_index": set_index}
    folded = replace(forest, sets=Sets.of(sets), **tests)  # type: ignore[arg-type]
    return folded.swap_children(swapped) if swapped.any() else folded


def _fold_into_weights(
    linear: Linear | SparseLinear, index: LookupIndex, first_free: int
) -> tuple[Scorer, list[Lookup]]:
    """The terms of one category column become one looked-up term for each output."""
    n_outputs, is_sparse = len(linear.results), isinstance(linear, SparseLinear)
    kept = np.ones(len(linear.features), bool)
    lookups: list[Lookup] = []
    places: list[int] = []
    for positions, encoding in (
        [] if getattr(linear, "ordered", False) else _encodings(index, linear.features)
    ):
        if len(positions) > n_outputs and not encoding.default.any():
            results = first_free + len(lookups) * n_outputs + np.arange(n_outputs)
            weights: Any = linear.weights[positions]
            lookups.append(_weighted_lookup(encoding, weights.toarray() if is_sparse else weights, results))
            kept[positions] = False
            places += [positions[0]] * n_outputs
    if not lookups:
        return linear, []
    features = np.concatenate([linear.features[kept], *(lookup.results for lookup in lookups)])
    parts = [linear.weights[kept], *(np.eye(n_outputs) for _ in lookups)]
    if not is_sparse:
        return replace(linear, features=features, weights=np.vstack(parts)), lookups
    from scipy.sparse import vstack

    # Each term keeps its place in the sum, which then has SciPy's bits.
    order = np.argsort(np.append(np.flatnonzero(kept), places), kind="stable")
    return replace(
        linear, features=features[order], weights=vstack(list(map(as_csr, parts)), "csr")[order]
    ), lookups


def _weighted_lookup(encoding: Lookup, weights: Floats, results: Slots) -> Lookup:
    keys, which = np.unique(encoding.keys, return_inverse=True)
    values = np.zeros((len(keys), len(results)))
    np.add.at(values, which, encoding.values[:, None] * weights[run_of_each(encoding.offsets)])
    return Lookup(
        results=results,
        sources=np.repeat(encoding.sources[0], len(results)),
        offsets=offsets_of([len(keys)] * len(results)),
        keys=np.tile(keys, len(results)),
        values=values.T.ravel(),
        default=np.zeros(len(results)),
        missing=encoding.missing @ weights,
    )
