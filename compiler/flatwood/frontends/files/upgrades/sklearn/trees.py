"""The upgrades of trees, and of their forests and boosters."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._iforest import _average_path_length
from sklearn.tree._tree import NODE_DTYPE, Tree

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.files.upgrades.sklearn.rules import fill, keep_arithmetic, loss_like, upgrade_of
from flatwood.frontends.files.upgrades.state import Release
from flatwood.frontends.sklearn.release import RELEASE
from flatwood.ir.arrays import ensure


@upgrade_of("DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor")
def _tree(estimator: Any, release: Release) -> None:
    first_with_nan = (1, 3) if estimator.splitter == "best" else (1, 6)
    if release < first_with_nan or (estimator.criterion == "absolute_error" and release < (1, 9)):
        keep_arithmetic(estimator)
    if "tree_" not in vars(estimator):
        return
    (width, *outputs), saved = estimator.tree_.arguments, estimator.tree_.state
    values = saved["values"]
    if is_classifier(estimator) and release < (1, 4):
        # The leaves held weights, which each call divided by their sum.
        values = values.copy()
        for target, count in enumerate(outputs[0]):
            weights = values[:, target, :count]
            total = np.ascontiguousarray(weights).sum(axis=1, keepdims=True)
            heaviest = weights.argmax(axis=1)
            weights /= np.where(total == 0, 1.0, total)
            # `predict` chose before it divided, which can round two weights to one share.
            if len(tied := np.flatnonzero(weights.argmax(axis=1) != heaviest)):
                place = tied, target, heaviest[tied]
                vars(estimator).setdefault("tied_shares", []).append((place, values[place]))
                values[place] = np.nextafter(values[place], 1.0)
    if RELEASE >= (1, 10):
        outputs.append(np.full(width, -1, np.intp))
        fill(estimator, is_categorical_=None)
    nodes = _with_dtype(saved["nodes"], NODE_DTYPE)
    ensure(saved["node_count"] == len(nodes) == len(values), "a tree lacks nodes")
    estimator.tree_ = Tree(width, *outputs)
    estimator.tree_.__setstate__(saved | {"nodes": nodes, "values": np.ascontiguousarray(values)})
    fill(estimator, n_features_in_=width)


@upgrade_of("BaggingClassifier")
def _sum_of_shares(estimator: Any, release: Release) -> None:
    """An ensemble that never calls its trees' `predict` gets their shares as they were."""
    for member in getattr(estimator, "estimators_", ()):
        for place, shares in vars(member).pop("tied_shares", ()):
            member.tree_.value[place] = shares


@upgrade_of("RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor")
def _forest(estimator: Any, release: Release) -> None:
    _sum_of_shares(estimator, release)
    if release < (1, 4):  # a single tree took NaN before a forest did
        for tree in estimator.estimator, *getattr(estimator, "estimators_", ()):
            keep_arithmetic(tree)


@upgrade_of("IsolationForest", needs="estimators_")
def _isolation_forest(estimator: Any, release: Release) -> None:
    trees = [member.tree_ for member in estimator.estimators_]
    if release < (1, 3):
        estimator._average_path_length_per_tree = [
            _average_path_length(tree.n_node_samples) for tree in trees
        ]
        estimator._decision_path_lengths = [tree.compute_node_depths() for tree in trees]
    if release < (1, 6):
        keep_arithmetic(estimator)


@upgrade_of("GradientBoostingClassifier GradientBoostingRegressor", needs="estimators_")
def _gradient_boosting(estimator: Any, release: Release) -> None:
    estimator._loss = loss_like(vars(estimator).pop("loss_" if release < (1, 1) else "_loss"), estimator)
    fill(estimator, n_trees_per_iteration_=estimator.estimators_.shape[1])
    if release < (1, 8) and hasattr(estimator.init_, "class_prior_"):
        eps = float(np.finfo(np.float32).eps)
        estimator.init_.class_prior_ = estimator.init_.class_prior_.clip(eps, 1 - eps)
    if release < (1, 4) and is_classifier(estimator):
        keep_arithmetic(estimator)


@upgrade_of("HistGradientBoostingClassifier HistGradientBoostingRegressor", needs="_predictors")
def _hist_gradient_boosting(estimator: Any, release: Release) -> None:
    if release < (1, 4) and estimator.is_categorical_ is not None:
        raise UnsupportedModelError(
            f"its {type(estimator).__name__} has categorical_features, which flatwood reads from "
            "scikit-learn 1.4 on; fit the model again"
        )
    estimator._loss = loss_like(estimator._loss, estimator)
    estimator._baseline_prediction = np.reshape(estimator._baseline_prediction, (1, -1))
    fill(estimator, _preprocessor=None)
    if estimator._preprocessor is not None and release < (1, 6):
        options = estimator._preprocessor.named_transformers_["numerical"].func.keywords
        options["ensure_all_finite"] = options.pop("force_all_finite")


@upgrade_of("TreePredictor")
def _tree_predictor(predictor: Any, release: Release) -> None:
    predictor.nodes = _with_dtype(predictor.nodes, PREDICTOR_RECORD_DTYPE)


@upgrade_of("AdaBoostClassifier", needs="estimators_")
def _ada_boost(estimator: Any, release: Release) -> None:
    if getattr(estimator, "algorithm", None) == "SAMME.R" or release < (1, 3, 1):
        keep_arithmetic(estimator)


def _with_dtype(records: Any, dtype: Any) -> Any:
    result = np.zeros(len(records), dtype)
    for name in records.dtype.names:
        result[name] = records[name]
    return result
