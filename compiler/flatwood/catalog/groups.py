"""Divides categories into groups of at most a given size. Each function returns lists of their numbers."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array, triu
from sklearn.preprocessing import normalize

from flatwood.ir.arrays import Ints, group_positions, run_of_each
from flatwood.ir.sparse import Csr

Groups: TypeAlias = list[list[int]]

# Confusion is measured on about this many rows, and at least a few of each category that has them.
SAMPLED_ROWS, FEWEST_SAMPLED = 50_000, 5
# Limits that keep the matrices sparse.
CATEGORIES_PER_WORD, RIVALS_PER_CATEGORY = 16, 16


def from_taxonomy(paths: Sequence[tuple[Hashable, ...]], size: int) -> Groups:
    """A branch that fits stays whole and may join its siblings. paths: each category's ancestors."""

    def divide(members: list[int], depth: int) -> Groups:
        if len(members) <= size:
            return [members]
        branches: dict[Hashable, list[int]] = {}
        for category in members:
            branches.setdefault(paths[category][depth : depth + 1], []).append(category)
        leaves = branches.pop((), [])
        n_parts = -(-len(leaves) // size)
        parts = [part for branch in branches.values() for part in divide(branch, depth + 1)]
        return _pack(parts + [leaves[i::n_parts] for i in range(n_parts)], size)

    return divide(list(range(len(paths))), 0)


def from_confusion(X: Csr, labels: Ints, size: int, rng: np.random.Generator) -> Groups:
    """Joins pairs of groups, round after round, starting with those that are most often confused."""
    confusion = _confusion(X, labels, rng)
    group = np.arange(confusion.shape[0])
    while True:
        sizes = np.bincount(group)
        means = normalize(_membership(group), "l1")
        pairs = triu(means @ confusion @ means.T, 1).tocoo()
        fitting = np.flatnonzero(sizes[pairs.row] + sizes[pairs.col] <= size)
        if not len(fitting):
            return _pack((members.tolist() for members in group_positions(group)), size)
        # The weaker pairs wait, in case a later round offers better partners.
        strongest = fitting[np.argsort(-pairs.data[fitting], kind="stable")][: len(sizes)]
        target, taken = np.arange(len(sizes)), set[int]()
        for first, second in zip(pairs.row[strongest].tolist(), pairs.col[strongest].tolist(), strict=True):
            if taken.isdisjoint((first, second)):
                taken.update((first, second))
                target[second] = first
        group = np.unique(target, return_inverse=True)[1][group]


def _confusion(X: Csr, labels: Ints, rng: np.random.Generator) -> Csr:
    """(categories, categories) symmetric: how near each one's rows come to the other's centroid."""
    by_category = group_positions(labels)
    share = max(SAMPLED_ROWS // len(by_category), FEWEST_SAMPLED)
    sampled = np.concatenate([rng.permutation(rows)[:share] for rows in by_category])
    centroids = _largest_in_rows(normalize(_membership(labels) @ X).T.tocsr(), CATEGORIES_PER_WORD)
    # A high power leaves little but each row's nearest centroids.
    nearness = normalize(X[sampled] @ centroids, "max").power(4)
    confusion = normalize(_membership(labels[sampled]), "l1") @ nearness
    confusion = _largest_in_rows(csr_array(confusion), RIVALS_PER_CATEGORY + 1)
    return confusion + confusion.T


def _membership(owner: Ints) -> Csr:
    """(owners, members) with a 1 where the member is that owner's."""
    return csr_array((np.ones(len(owner)), (owner, np.arange(len(owner)))))


def _largest_in_rows(matrix: Csr, count: int) -> Csr:
    row = run_of_each(matrix.indptr)
    crowded = np.flatnonzero(np.diff(matrix.indptr)[row] > count)
    order = crowded[np.lexsort((-matrix.data[crowded], row[crowded]))]
    matrix.data[order[crowded - matrix.indptr[row[crowded]] >= count]] = 0
    matrix.eliminate_zeros()
    return matrix


def _pack(parts: Iterable[list[int]], size: int) -> Groups:
    """Each part, from the largest down, joins the first group that has room for it."""
    groups: Groups = []
    for part in sorted(parts, key=len, reverse=True):
        roomy = next((group for group in groups if len(group) + len(part) <= size), None)
        if roomy is None:
            groups.append(list(part))
        else:
            roomy += part
    return groups
