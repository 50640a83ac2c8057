"""LightGBM's trees as a Forest: its zero band, its three rules for missing values, its category sets."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.frontends.lightgbm.text import Saved, SavedTree
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.parsing import idle_tree, swap
from flatwood.ir import Builder, Slots, Tree
from flatwood.ir.arrays import Ints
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
    builder, n_inputs = matrix.builder, len(matrix.slots)
    trees = [_tree(tree, number % saved.n_outputs, n_inputs) for number, tree in enumerate(saved.trees)]
    trees = trees or [idle_tree(saved.n_outputs)]
    tested = np.concatenate([tree.feature[tree.left >= 0] for tree in trees])
    views = np.tile(matrix.slots, 3)

    def columns_in(view: int) -> Ints:
        return np.unique(tested[tested // n_inputs == view] % n_inputs)

    if len(columns := columns_in(_ZERO_AS_NAN)):
        as_nan = builder.apply("replace_between", views[columns], -BAND, BAND, np.nan)
        views[_ZERO_AS_NAN * n_inputs + columns] = as_nan
    if len(columns := columns_in(_CATEGORY)):
        views[_CATEGORY * n_inputs + columns] = builder.apply("truncate", views[columns])
    if matrix.sparsity != "always":
        trees = _fold_zero_band(builder, trees, views[:n_inputs], matrix.sparsity == "input")
    return builder.forest(views, trees, np.zeros(saved.n_outputs), np.float64)


def _tree(saved: SavedTree, output: int, n_inputs: int) -> Tree:
    n_splits, n_leaves = len(saved.left), len(saved.value)
    is_set, missing = saved.decision & 1 == 1, saved.decision >> 2
    view = np.where(is_set, _CATEGORY, np.where(missing == _ZERO_IS_MISSING, _ZERO_AS_NAN, _NUMBER))
    # Where nothing counts as missing, NaN is read as 0. It is never in a category set.
    nan_right = (
        np.where(missing == _NOTHING_IS_MISSING, saved.threshold < 0, saved.decision & 2 == 0) & ~is_set
    )
    at_leaves = np.full(n_leaves, -1)
    splits: tuple[Any, ...] = (
        *swap(is_set, saved.left, saved.right),
        view * n_inputs + saved.feature,
        saved.threshold,
        nan_right,
    )
    left, right, feature, threshold, nan_right = (np.concatenate([part, at_leaves]) for part in splits)
    return Tree(
        left,
        right,
        feature,
        threshold,
        nan_right,
        value=np.concatenate([np.zeros(n_splits), saved.value]),
        output=output,
        cover=saved.count,
        number=np.concatenate([np.arange(n_splits), np.arange(n_leaves)]),
        sets=saved.sets,
        linear=saved.linear,
    )


def _fold_zero_band(builder: Builder, trees: list[Tree], numbers: Slots, may_be_sparse: bool) -> list[Tree]:
    """Give the band its effect, by moving thresholds and by pointing `numbers` at new steps.

    Training puts thresholds on the band's two edges, never inside. So only -BAND itself changes sides,
    and moving that threshold leaves dense input with no step at all.
    """
    feature = np.concatenate([tree.feature for tree in trees])
    threshold = np.concatenate([tree.threshold for tree in trees])
    near = (feature < len(numbers)) & (threshold >= _FLOAT32_BELOW_BAND) & (threshold < BAND)
    # Linear leaves, and thresholds from elsewhere, need the value itself to become 0.
    in_leaves = [tree.linear.features for tree in trees if tree.linear]
    zeroed = np.unique(np.concatenate([feature[near & (threshold != -BAND)], *in_leaves]))
    moved = np.setdiff1d(feature[near], zeroed)

    if len(zeroed):
        only: Layout | None = "dense" if may_be_sparse else None
        numbers[zeroed] = builder.apply("replace_between", numbers[zeroed], -BAND, BAND, 0.0, only=only)
    if len(moved) and may_be_sparse:
        edge = -BAND, -BAND, _FLOAT32_BELOW_BAND
        numbers[moved] = builder.apply("replace_between", numbers[moved], *edge, only="sparse")
    threshold[near & np.isin(feature, moved)] = _JUST_BELOW_BAND
    parts = np.split(threshold, np.cumsum([len(tree.left) for tree in trees[:-1]], dtype=int))
    return [replace(tree, threshold=part) for tree, part in zip(trees, parts, strict=True)]
