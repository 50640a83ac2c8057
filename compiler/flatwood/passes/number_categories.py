"""Gives set tests features of their own that hold small classes, so that kernels can index by them.

Class 1 is any value in none of the feature's sets, and the members count from 2. NaN stays NaN.
"""

from dataclasses import replace

import numpy as np

from flatwood.ir import Forest, Model
from flatwood.ir.arrays import group_positions
from flatwood.ir.forest import Sets
from flatwood.ir.steps import Lookup

OTHER_CLASS = 1
FIRST_MEMBER_CLASS = 2


def number_categories(model: Model) -> Model:
    """The model with a look-up from values to classes in front of each forest that tests sets."""
    scorers, lookups = list(model.scorers), list[Lookup]()
    for i, scorer in enumerate(scorers):
        if isinstance(scorer, Forest) and (scorer.set_index >= 0).any():
            scorers[i], lookup = _number(scorer, model.n_slots + sum(len(done.results) for done in lookups))
            lookups.append(lookup)
    late = [lookup for lookup in lookups if model.depth_of(lookup)]
    columns = *model.columns, *(lookup for lookup in lookups if lookup not in late)
    return replace(model, columns=columns, scorers=tuple(scorers), head=(*model.head, *late))


def _number(forest: Forest, first_free: int) -> tuple[Forest, Lookup]:
    tests = np.flatnonzero(forest.set_index >= 0)
    feature, set_index = forest.feature.copy(), forest.set_index.copy()
    sources, keys = [], []
    numbers: dict[tuple[int, bytes], int] = {}
    for i, group in enumerate(group_positions(forest.feature[tests])):
        nodes = tests[group]
        used, which = np.unique(forest.set_index[nodes], return_inverse=True)
        sources.append(forest.feature[nodes[0]])
        keys.append(np.unique(np.concatenate([forest.sets[old] for old in used])))
        classes = [np.sort(np.searchsorted(keys[i], forest.sets[old])) + FIRST_MEMBER_CLASS for old in used]
        new = [numbers.setdefault((i, members.astype(float).tobytes()), len(numbers)) for members in classes]
        feature[nodes], set_index[nodes] = first_free + i, np.array(new)[which]

    results = first_free + np.arange(len(keys))
    lookup = Lookup.numbering(results, np.array(sources, np.int64), keys, FIRST_MEMBER_CLASS, OTHER_CLASS)
    sets = Sets.of([np.frombuffer(members) for _, members in numbers])
    return replace(forest, feature=feature, set_index=set_index, sets=sets), lookup
