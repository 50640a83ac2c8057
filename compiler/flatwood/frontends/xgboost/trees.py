"""XGBoost's trees as a Forest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.frontends.parsing import floats, idle_tree, integers, sized, swap, within
from flatwood.frontends.xgboost.document import Document, leaf_width, refuse_unknown
from flatwood.ir import ALWAYS_FLOAT32, Builder, Slots, Tree, fused
from flatwood.ir.arrays import Bools, Floats, Ints, ensure, offsets_of

MAX_CATEGORY = 1 << 24
_TREE_KEYS = (
    *("id", "tree_param", "left_children", "right_children", "parents", "default_left", "split_indices"),
    *("split_conditions", "split_type", "base_weights", "leaf_weights", "loss_changes", "sum_hessian"),
    *("categories", "categories_nodes", "categories_segments", "categories_sizes", "leaf_child_counts"),
)
# The float64 nearest to 0 that is still negative as a float32.
_BARELY_NEGATIVE = float(np.nextafter(-(2.0**-150), -1))


def read_trees(document: Document, base: Floats, in_place: bool) -> list[Tree]:
    """All the trees. A category split on column c reads feature `n_inputs + c`."""
    saved = document.trees
    outputs = integers(document.model["tree_info"], "tree_info", len(saved))
    ensure(within(outputs, 0, len(base)), f"a tree adds to an output outside the model's {len(base)}")
    trees = [_tree(tree, int(output), document.n_inputs) for tree, output in zip(saved, outputs, strict=True)]
    if document.tree_weights is None:
        return trees

    def weighted(tree: Tree, weight: float) -> Tree:
        value = tree.value
        # In place, dart scores each tree as a whole model and takes the base away again.
        if in_place and document.booster == "dart":
            start = base[tree.output : tree.output + value.shape[1]]
            value = (start + value) - start
        value, excess = fused.product(value, weight)
        return replace(tree, value=value, excess=excess)

    return [weighted(tree, weight) for tree, weight in zip(trees, document.tree_weights, strict=True)]


def add_forest(builder: Builder, trees: list[Tree], values: Slots, base: Floats) -> Slots:
    """Add the trees, with whole-number views of the columns that they test as categories."""
    views, trees = np.tile(values, 2), trees or [idle_tree(len(base))]
    as_categories = np.unique(np.concatenate([tree.feature[list(tree.sets)] for tree in trees]))
    if len(as_categories):
        # Fractions are cut off, but -0.5 is no category at all.
        negative = -1.0, _BARELY_NEGATIVE, -1.0
        codes = builder.apply("replace_between", views[as_categories], *negative, precision=ALWAYS_FLOAT32)
        views[as_categories] = builder.apply("truncate", codes)
    return builder.forest(views, trees, base, np.float32)


def _tree(saved: Mapping[str, Any], output: int, n_inputs: int) -> Tree:
    refuse_unknown(saved, _TREE_KEYS)
    refuse_unknown(saved["tree_param"], ("num_deleted", "num_feature", "num_nodes", "size_leaf_vector"))
    size = int(saved["tree_param"]["num_nodes"])
    left, right, parents, feature, default_left = (
        integers(saved[key], key, size)
        for key in ("left_children", "right_children", "parents", "split_indices", "default_left")
    )
    is_split = left != -1
    _check_shape(is_split, left, right, parents)
    ensure(within(feature[is_split], 0, n_inputs), f"a tree uses a feature outside the model's {n_inputs}")
    condition = floats(saved["split_conditions"], "split_conditions", size, np.float32)
    sets = _sets(saved, size)
    is_set = np.zeros(size, bool)
    is_set[list(sets)] = True

    # XGBoost goes right at x >= t. No number lies below -inf, so there the children change places.
    always_right = is_split & ~is_set & (condition == -np.inf)
    threshold = np.where(always_right, np.inf, np.nextafter(condition, np.float32(-np.inf)))
    cover = floats(saved["sum_hessian"], "sum_hessian", size, np.float32) if "sum_hessian" in saved else None
    return Tree(
        *swap(always_right, left, right),
        feature=np.where(is_split, feature, 0) + n_inputs * is_set,
        threshold=threshold,
        nan_right=(default_left == 0) ^ always_right,
        value=condition[:, None] if leaf_width(saved) == 1 else _vector_leaves(saved, is_split, right),
        output=output,
        cover=cover,
        sets=sets,
    )


def _check_shape(is_split: Bools, left: Ints, right: Ints, parents: Ints) -> None:
    """Check what XGBoost relies on without checking it."""
    splits, size = np.flatnonzero(is_split), len(left)
    ensure(within(left[splits], 1, size - 1), f"a child is outside its tree's {size} nodes")
    ensure((right[splits] == left[splits] + 1).all(), "a split's children are not neighbours")
    agreed = (parents[left[splits]] == splits) & (parents[right[splits]] == splits)
    at_root = size and parents[0] in (-1, 2**31 - 1)
    ensure(at_root and within(parents[1:], 0, size) and agreed.all(), "parents and children disagree")


def _sets(saved: Mapping[str, Any], size: int) -> dict[int, Ints]:
    if "split_type" not in saved:
        return {}
    kinds = integers(saved["split_type"], "split_type", size)
    ensure(within(kinds, 0, 2), "a split is of no known type")
    nodes = integers(saved["categories_nodes"], "categories_nodes")
    ensure(np.array_equal(nodes, np.flatnonzero(kinds)), "its category splits and sets disagree")
    if not len(nodes):
        return {}
    starts, lengths = (
        integers(saved[key], key, len(nodes)) for key in ("categories_segments", "categories_sizes")
    )
    members = integers(saved["categories"], "categories", int(lengths.sum()))
    in_order = within(lengths, 1, len(members) + 1) and np.array_equal(starts, offsets_of(lengths)[:-1])
    ensure(in_order, "its category sets overlap")
    ensure(within(members, 0, MAX_CATEGORY), f"a category is outside 0 to {MAX_CATEGORY:,}")
    return dict(zip(nodes.tolist(), np.split(members, starts[1:]), strict=True))


def _vector_leaves(saved: Mapping[str, Any], is_split: Bools, right: Ints) -> Floats:
    """(nodes, width). Before XGBoost 3.2, the leaves' values lie among those of all nodes."""
    width = leaf_width(saved)
    of_nodes = floats(saved["base_weights"], "base_weights", dtype=np.float32)
    if "leaf_weights" not in saved:
        return np.reshape(sized(of_nodes, "base_weights", len(right) * width), (-1, width))
    n_leaves = int((~is_split).sum())
    rows = floats(saved["leaf_weights"], "leaf_weights", n_leaves * width, np.float32).reshape(-1, width)
    ensure(within(right[~is_split], 0, n_leaves), "a leaf names a row of values that is not there")
    return rows[np.where(is_split, 0, right)]
