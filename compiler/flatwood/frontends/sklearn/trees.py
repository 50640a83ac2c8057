"""Single trees, averaged forests and IsolationForest."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree._tree import NODE_DTYPE
from sklearn.utils import check_array, get_tags

from flatwood.frontends.sklearn import heads, tree_categories
from flatwood.frontends.sklearn.fields import TREE_NODES, refuse_unknown_columns, refuse_unknown_fields
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import FLOAT32_LIMIT, Matrix
from flatwood.frontends.sklearn.release import RELEASE
from flatwood.ir import Output, Slots, Tree
from flatwood.ir.arrays import Floats, Ints, ensure, offsets_of


def read_tree(estimator: Any, value: Floats, features: Ints | None = None, output: int = 0) -> Tree:
    """A fitted tree with the given leaves. `features` maps its own features to the forest's."""
    refuse_unknown_fields(estimator)
    refuse_unknown_columns(NODE_DTYPE, TREE_NODES)
    tree = estimator.tree_
    feature = tree.feature
    if features is not None:
        ensure(feature.max() < len(features), "a tree uses a feature that it was not given")
        feature = features[feature.clip(min=0)]
    tests = tree.children_left, tree.children_right, feature, tree.threshold, tree.missing_go_to_left == 0
    return Tree(*tests, value, output, tree.weighted_n_node_samples, sets=tree_categories.sets_of(tree))


def leaf_values(estimator: Any) -> Floats:
    """(nodes, outputs): predictions, or the probabilities of each target's classes side by side."""
    value: Floats = estimator.tree_.value
    if not is_classifier(estimator):
        return value[:, :, 0]
    parts = [value[:, target, :count] for target, count in enumerate(np.atleast_1d(estimator.n_classes_))]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def check_input(tree: Any, matrix: Matrix) -> None:
    matrix.check(FLOAT32_LIMIT, "dense" if get_tags(tree).input_tags.allow_nan else "refuse")


def add_forest(
    matrix: Matrix, trees: Sequence[Tree], base: Floats, leaf_shape: tuple[int, ...] | None = None
) -> Slots:
    matrix.want_absent(0.0)
    return matrix.builder.forest(matrix.numbers("float32"), trees, base, np.float32, leaf_shape)


def decision_tree(estimator: Any, matrix: Matrix) -> Head:
    matrix = tree_categories.encode(estimator, matrix)
    check_input(estimator, matrix)
    value = leaf_values(estimator)
    # Only -0 leaves every value as it is when added, -0 included.
    base = np.full(value.shape[1], -0.0)
    return _head(estimator, matrix, add_forest(matrix, [read_tree(estimator, value)], base, leaf_shape=()))


def forest(estimator: Any, matrix: Matrix) -> Head:
    ensure(estimator.estimators_, "it has no trees")
    matrix = tree_categories.encode(estimator, matrix)
    check_input(estimator.estimators_[0], matrix)
    trees = [read_tree(member, leaf_values(member)) for member in estimator.estimators_]
    sums = add_forest(matrix, trees, np.zeros(trees[0].value.shape[1]))
    return _head(estimator, matrix, matrix.builder.apply("divide", sums, len(trees)))


def _head(estimator: Any, matrix: Matrix, means: Slots) -> Head:
    if not is_classifier(estimator):
        return heads.regressor(estimator, heads.values(means))
    if estimator.n_outputs_ == 1:
        return heads.by_probability(matrix.builder, estimator, means)
    widths = tuple(int(count) for count in estimator.n_classes_)
    labels = [matrix.builder.reduce("argmax", part) for part in np.split(means, offsets_of(widths)[1:-1])]
    proba = Output(means, False, split=widths)
    predict = Output(np.concatenate(labels), False, "int64", labels=True)
    outputs = {"raw_scores": proba, "predict": predict, "predict_proba": proba}
    return Head(outputs, estimator.predict_proba, list(estimator.classes_))


def isolation_forest(estimator: Any, matrix: Matrix) -> Head:
    """The raw score is a row's total path length over the trees."""
    builder, slots = matrix.builder, matrix.numbers("float32")
    if "sparse" in matrix.layouts and RELEASE < (1, 10):
        # In a sparse matrix, NaN went right at every split.
        slots = builder.apply("replace_nan", slots, np.inf, only=matrix.layouts["sparse"])
    trees = [read_tree(*member) for member in _isolation_trees(estimator)]
    lengths = add_forest(replace(matrix, slots=slots), trees, np.zeros(1))

    expected = len(trees) * float(_average_path_length([estimator._max_samples])[0])
    ratio = (
        builder.apply("divide", lengths, expected) if expected else builder.apply("equal", lengths, lengths)
    )
    score = builder.apply(
        "multiply", builder.apply("power", 2.0, builder.apply("multiply", ratio, -1.0)), -1.0
    )
    decision = builder.apply("subtract", score, float(estimator.offset_))
    label = builder.apply("select", builder.apply("greater", 0.0, decision), -1.0, 1.0)
    scores = {"raw_scores": lengths, "score_samples": score, "decision_function": decision}
    outputs = {name: heads.values(slots) for name, slots in scores.items()}
    return Head(outputs | {"predict": Output(label, True, "int64")}, partial(_path_lengths, estimator))


def _isolation_trees(estimator: Any) -> list[tuple[Any, Floats, Ints]]:
    """Each tree, its nodes' path lengths, and the features that it is given."""
    every_feature = np.arange(estimator.n_features_in_)
    is_subsampled = estimator._max_features != len(every_feature)
    depths = zip(estimator._decision_path_lengths, estimator._average_path_length_per_tree, strict=True)
    members = zip(estimator.estimators_, depths, estimator.estimators_features_, strict=True)
    return [
        (tree, depth + below - 1.0, features if is_subsampled else every_feature)
        for tree, (depth, below), features in members
    ]


def _path_lengths(estimator: Any, rows: Any) -> Any:
    """scikit-learn has no call for this sum, but its trees find the leaves."""
    rows = check_array(rows, accept_sparse="csr", dtype=np.float32, ensure_all_finite=False)
    members = _isolation_trees(estimator)
    return sum(
        lengths[tree.apply(rows[:, features], check_input=False)] for tree, lengths, features in members
    )
