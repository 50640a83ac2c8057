"""The native categories of scikit-learn's trees and forests, from 1.10 on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.sklearn import encoders
from flatwood.ir.arrays import Bools, ensure

# The values of a node's `split_kind`.
NUMERIC, BITSET, HASHED = range(3)

Codes = NDArray[np.uint32]


def has_categories(estimator: Any) -> bool:
    """Return whether a tree or forest was fitted with native categories."""
    return getattr(estimator, "is_categorical_", None) is not None


def encode(estimator: Any, matrix: Matrix) -> Matrix:
    """Return the matrix as the estimator's trees get it, with a code in the place of each category."""
    if not has_categories(estimator):
        return matrix
    if (encoder := estimator._categorical_encoder) is None:
        raise UnsupportedModelError(
            f"this {type(estimator).__name__} leaves its categories to its forest; compile the whole forest"
        )
    dispatch.admit(encoder, "step")
    matrix, is_category = matrix.dense_only(), estimator.is_categorical_
    moved = encoders.ordinal(encoder, matrix.take(is_category)).beside([matrix.take(~is_category)])
    return moved.take(np.argsort(np.argsort(~is_category, kind="stable")))


def sets_of(tree: Any) -> dict[int, Codes]:
    """Return, for each split on a category, the codes that go right.

    Only codes that can reach a split are listed: a random split takes half of all there are, at any depth.
    """
    if not (getattr(tree, "split_kind", np.zeros(1)) > NUMERIC).any():
        return {}
    columns = tree.children_left, tree.children_right, tree.feature, tree.split_kind
    nodes, words = list(zip(*(column.tolist() for column in columns), strict=True)), tree._left_cat_bitset
    every_code = {
        i: np.arange(count, dtype=np.uint32) for i, count in enumerate(tree._n_categories) if count >= 0
    }
    sets, waiting = {}, [(0, every_code)]
    while waiting:
        node, reaching = waiting.pop()
        left, right, feature, kind = nodes[node]
        if left < 0:
            continue
        ensure(node < left < len(nodes) and node < right < len(nodes), "a tree's nodes are out of order")
        if kind == NUMERIC:
            waiting += (left, reaching), (right, reaching)
            continue
        ensure(feature in reaching, "a split on a category tests a number")
        codes = reaching[feature]
        goes_left = _goes_left(kind, words[node], codes)
        sets[node] = codes[~goes_left]
        waiting += (left, reaching | {feature: codes[goes_left]}), (right, reaching | {feature: sets[node]})
    return sets


def _goes_left(kind: int, words: Codes, codes: Codes) -> Bools:
    if kind == BITSET:
        ensure(codes.max(initial=0) < 32 * len(words), "a split has more categories than bits")
        bits = words[codes // 32] >> codes % 32
    elif kind == HASHED:
        # The first word seeds the "lowbias32" hash.
        bits = codes ^ words[0]
        bits = (bits ^ bits >> 16) * np.uint32(0x7FEB352D)
        bits = (bits ^ bits >> 15) * np.uint32(0x846CA68B)
        bits ^= bits >> 16
    else:
        raise UnsupportedModelError(
            f"a tree has a split of kind {kind}, which flatwood does not know; upgrade it"
        )
    goes_left: Bools = bits % 2 == 1
    return goes_left
