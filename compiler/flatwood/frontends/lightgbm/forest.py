"""LightGBM's trees as a Forest: its zero band, its three rules for missing values, its category sets."""

from itertools import pairwise, starmap
from typing import Any

import numpy as np

from flatwood.frontends.lightgbm.text import Saved
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.parsing import idle_tree, swap
from flatwood.ir import Builder, Slots, Tree
from flatwood.ir.arrays import Bools, Floats, Ints, offsets_of
from flatwood.ir.steps import Layout

# LightGBM reads a dense value within this distance of 0 as 0. It leaves a stored sparse one alone.
BAND = float(np.float32(1e-35))
_JUST_BELOW_BAND = float(np.nextafter(-BAND, -np.inf))
_FLOAT32_BELOW_BAND = float(np.nextafter(np.float32(-BAND), np.float32(-np.inf)))

# A split's `decision` is: is a category split | 2 * missing goes left | 4 * what counts as missing.
_NOTHING_IS_MISSING, _ZERO_IS_MISSING = 0, 1

# A split reads one of three views of its column. View v of column c is feature v * columns + c.
_NUMBER, _ZERO_AS_NAN, _CATEGORY = range(3)


def add_forest(saved: Saved, matrix: Matrix) -> Slots:
    """Add the trees, and return the sums of their leaves, one for each output."""
    builder, n_inputs, splits = matrix.builder, len(matrix.slots), saved.trees
    is_set, missing = splits.decision & 1 == 1, splits.decision >> 2
    view = np.where(is_set, _CATEGORY, np.where(missing == _ZERO_IS_MISSING, _ZERO_AS_NAN, _NUMBER))
    feature, threshold = view * n_inputs + splits.feature, splits.threshold
    # Where nothing counts as missing, NaN is read as 0. It is never in a category set.
    nan_right = np.where(missing == _NOTHING_IS_MISSING, threshold < 0, splits.decision & 2 == 0) & ~is_set
    views = np.tile(matrix.slots, 3)

    if len(columns := np.unique(splits.feature[view == _ZERO_AS_NAN])):
        as_nan = builder.apply("replace_between", views[columns], -BAND, BAND, np.nan)
        views[_ZERO_AS_NAN * n_inputs + columns] = as_nan
    if len(columns := np.unique(splits.feature[is_set])):
        views[_CATEGORY * n_inputs + columns] = builder.apply("truncate", views[columns])
    if matrix.sparsity != "always":
        in_leaves = [linear.features for linear in splits.linear if linear]
        may_be_sparse = matrix.sparsity == "input"
        threshold = _fold_zero_band(builder, feature, threshold, in_leaves, views[:n_inputs], may_be_sparse)
    trees = _trees(saved, *swap(is_set, splits.left, splits.right), feature, threshold, nan_right)
    return builder.forest(views, trees or [idle_tree(saved.n_outputs)], np.zeros(saved.n_outputs), np.float64)


def _trees(saved: Saved, *of_splits: Ints | Floats | Bools) -> list[Tree]:
    """Put each tree's leaves after its splits. `of_splits` are the first five fields of a Tree."""
    trees, sizes = saved.trees, 2 * saved.trees.n_splits + 1
    starts, n_splits = offsets_of(sizes), np.repeat(trees.n_splits, sizes)
    node = np.arange(starts[-1]) - np.repeat(starts[:-1], sizes)
    is_split = node < n_splits
    fields: list[Any] = [np.full(len(node), -1, np.result_type(each, np.int8)) for each in of_splits]
    for field, each in zip(fields, of_splits, strict=True):
        field[is_split] = each
    value, number = np.zeros(len(node)), np.where(is_split, node, node - n_splits)
    value[~is_split] = trees.value
    left, right, feature, threshold, nan_right = fields
    return [
        Tree(
            left[nodes],
            right[nodes],
            feature[nodes],
            threshold[nodes],
            nan_right[nodes],
            value[nodes],
            output=at % saved.n_outputs,
            cover=trees.count[at],
            number=number[nodes],
            sets=trees.sets[at],
            linear=trees.linear[at],
        )
        for at, nodes in enumerate(starmap(slice, pairwise(starts.tolist())))
    ]


def _fold_zero_band(
    builder: Builder,
    feature: Ints,
    threshold: Floats,
    in_leaves: list[Ints],
    numbers: Slots,
    may_be_sparse: bool,
) -> Floats:
    """Give the band its effect: return moved thresholds, and point `numbers` at new steps.

    Training puts thresholds on the band's two edges, never inside. So only -BAND itself changes sides,
    and moving that threshold leaves dense input with no step at all.
    """
    near = (feature < len(numbers)) & (threshold >= _FLOAT32_BELOW_BAND) & (threshold < BAND)
    # Linear leaves, and thresholds from elsewhere, need the value itself to become 0.
    zeroed = np.unique(np.concatenate([feature[near & (threshold != -BAND)], *in_leaves]))
    moved = np.setdiff1d(feature[near], zeroed)

    if len(zeroed):
        only: Layout | None = "dense" if may_be_sparse else None
        numbers[zeroed] = builder.apply("replace_between", numbers[zeroed], -BAND, BAND, 0.0, only=only)
    if len(moved) and may_be_sparse:
        edge = -BAND, -BAND, _FLOAT32_BELOW_BAND
        numbers[moved] = builder.apply("replace_between", numbers[moved], *edge, only="sparse")
    return np.where(near & np.isin(feature, moved), _JUST_BELOW_BAND, threshold)
