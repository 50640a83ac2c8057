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

from flatwood.frontends import dispatch
from flatwood.frontends.fields import Fields
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import FLOAT32_LIMIT, Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads, tree_categories
from flatwood.frontends.sklearn.release import RELEASE
from flatwood.ir import Output, Slots, Tree
from flatwood.ir.arrays import Floats, Ints, ensure, offsets_of

# The fields that only steer how trees grow, and how an ensemble samples its rows and columns.
GROWING = """ccp_alpha class_weight criterion max_depth max_features max_features_ max_leaf_nodes
    min_impurity_decrease min_samples_leaf min_samples_split min_weight_fraction_leaf monotonic_cst
    splitter"""
SAMPLING = """bootstrap bootstrap_features estimator estimator_ max_features max_samples max_samples_
    n_estimators oob_decision_function_ oob_prediction_ oob_score oob_score_
    _n_samples _n_samples_bootstrap _sample_weight _seeds"""
_CATEGORIES = "is_categorical_ _categorical_counts _categorical_encoder"
# The columns of a tree's table of nodes.
_NODES = Fields(
    """feature left_cat_bitset left_child missing_go_to_left right_child split_kind threshold
    weighted_n_node_samples""",
    "impurity n_node_samples",
)


def read_tree(estimator: Any, value: Floats, features: Ints | None = None, output: int = 0) -> Tree:
    """Read a fitted tree, with the given leaves. `features` maps its own features to the forest's."""
    dispatch.admit(estimator, "model")
    _NODES.check_names(NODE_DTYPE.names, "a tree's node", "sklearn")
    tree = estimator.tree_
    feature = tree.feature
    if features is not None:
        ensure(feature.max() < len(features), "a tree uses a feature that it was not given")
        feature = features[feature.clip(min=0)]
    tests = tree.children_left, tree.children_right, feature, tree.threshold, tree.missing_go_to_left == 0
    return Tree(*tests, value, output, tree.weighted_n_node_samples, sets=tree_categories.sets_of(tree))


def leaf_values(estimator: Any) -> Floats:
    """Return (nodes, outputs) predictions, or the probabilities of each target's classes side by side."""
    value: Floats = estimator.tree_.value
    if not is_classifier(estimator):
        return value[:, :, 0]
    parts = [value[:, target, :count] for target, count in enumerate(np.atleast_1d(estimator.n_classes_))]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def is_plain_tree(estimator: Any) -> bool:
    """Return whether it is a single tree that takes its input as it comes."""
    return dispatch.converter_of(estimator) is decision_tree and not tree_categories.has_categories(estimator)


def check_input(tree: Any, matrix: Matrix) -> None:
    """Refuse the values that a tree's validation does."""
    matrix.check(FLOAT32_LIMIT, "dense" if get_tags(tree).input_tags.allow_nan else "refuse")


def add_forest(
    matrix: Matrix, trees: Sequence[Tree], base: Floats, leaf_shape: tuple[int, ...] | None = None
) -> Slots:
    """Add trees that compare in float32, and return the sums of their leaves."""
    matrix.want_absent(0.0)
    return matrix.builder.forest(matrix.numbers("float32"), trees, base, np.float32, leaf_shape)


@register(
    names_in(
        "sklearn.tree", "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor"
    ),
    kind="Trees",
    reads=f"{_CATEGORIES} classes_ n_classes_ n_outputs_ tree_",
    ignores=f"{GROWING} categorical_features _preprocessor",
)
def decision_tree(estimator: Any, matrix: Matrix) -> Head:
    """Convert one tree, whose leaf is the answer."""
    matrix = tree_categories.encode(estimator, matrix)
    check_input(estimator, matrix)
    value = leaf_values(estimator)
    # Only -0 leaves every value as it is when added, -0 included.
    base = np.full(value.shape[1], -0.0)
    return _head(estimator, matrix, add_forest(matrix, [read_tree(estimator, value)], base, leaf_shape=()))


@register(
    names_in(
        "sklearn.ensemble",
        "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
    ),
    kind="Forests",
    reads=f"{_CATEGORIES} classes_ estimators_ n_classes_ n_outputs_",
    ignores=f"{GROWING} {SAMPLING} categorical_features _preprocessor",
)
def forest(estimator: Any, matrix: Matrix) -> Head:
    """Convert a forest that averages its trees' leaves."""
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


@register(
    "sklearn.ensemble.IsolationForest",
    kind="Forests",
    reads="""estimators_ estimators_features_ offset_ _average_path_length_per_tree
    _decision_path_lengths _max_features _max_samples""",
    ignores=f"{SAMPLING} contamination",
)
def isolation_forest(estimator: Any, matrix: Matrix) -> Head:
    """Convert an IsolationForest, whose raw score is a row's total path length over the trees."""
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
