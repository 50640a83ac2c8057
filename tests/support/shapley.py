"""Shapley values straight from their definition, for forests that read the inputs themselves."""

from decimal import Decimal
from math import comb

import numpy as np


def by_definition(forest, rows):
    """(rows, features, outputs) values and the expected value, from the worth of every set of features."""
    n_features = rows.shape[1]
    known = (np.arange(1 << n_features)[:, None] >> np.arange(n_features) & 1).astype(bool)
    values = np.zeros((*rows.shape, len(forest.base)))
    for row, found in zip(rows, values, strict=True):
        worth = np.tile(forest.base.astype(float), (len(known), 1))
        for tree, first in enumerate(forest.tree_output):
            worth[:, first : first + forest.width] += _mean(forest, tree, row, known)
        for feature in range(n_features):
            for without in np.flatnonzero(~known[:, feature]):
                gain = worth[without | 1 << feature] - worth[without]
                found[feature] += gain / (n_features * comb(n_features - 1, known[without].sum()))
    return values, worth[0]


def in_decimals(forest, row):
    """(features,) the values for a forest of one output, from sums of positive terms with 28 digits each."""
    values = [Decimal()] * len(row)
    waiting = [(root, {}) for root in range(forest.n_trees)]
    while waiting:
        node, path = waiting.pop()
        if forest.is_split[node]:
            feature, children = forest.feature[node], forest.left[node] + np.arange(2)
            covers = list(map(Decimal, forest.cover[children]))
            share, follows = path.get(feature, (1, 1))
            for side, child in enumerate(children):
                step = share * covers[side] / sum(covers), follows * (side == _side(forest, node, row))
                waiting.append((child, path | {feature: step}))
            continue
        for feature, (share, follows) in path.items():
            by_size = np.array([Decimal(1)])  # the total chance of this leaf, over the sets of each size
            for other in path.keys() - {feature}:
                by_size = np.convolve(by_size, np.array(path[other], object))
            weight = sum(chance / comb(len(path) - 1, size) for size, chance in enumerate(by_size)) / len(
                path
            )
            values[feature] += Decimal(forest.value[node, 0]) * (follows - share) * weight
    return np.array(values, float)


def _side(forest, node, row):
    return int(forest.goes_right(np.array([node]), row[[forest.feature[node]]])[0])


def _mean(forest, node, row, known):
    """(sets, width)"""
    if not forest.is_split[node]:
        return np.tile(forest.value[node], (len(known), 1))
    children = forest.left[node] + np.arange(2)
    means = [_mean(forest, child, row, known) for child in children]
    unknown = np.average(means, axis=0, weights=forest.cover[children])
    return np.where(known[:, [forest.feature[node]]], means[_side(forest, node, row)], unknown)
