"""GradientBoosting and HistGradientBoosting."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.columns import Columns
from flatwood.frontends.fields import Fields
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import FLOAT32_LIMIT
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads
from flatwood.frontends.sklearn.trees import GROWING, add_forest, leaf_values, read_tree
from flatwood.ir import Builder, Slots, Tree, fused
from flatwood.ir.links import softmax

_STOPPING = "early_stopping max_iter n_iter_ n_iter_no_change tol validation_fraction"
_PREDICTOR = Fields("nodes raw_left_cat_bitsets", "binned_left_cat_bitsets")
_NODES = Fields(
    "bitset_idx count feature_idx is_categorical is_leaf left missing_go_to_left num_threshold right value",
    "bin_threshold depth gain",
)


@register(
    names_in("sklearn.ensemble", "GradientBoostingClassifier GradientBoostingRegressor"),
    kind="Boosting",
    reads="classes_ estimators_ init_ learning_rate _loss",
    ignores=f"""{GROWING} {_STOPPING} alpha estimator_ init loss n_classes_ n_estimators n_estimators_
    n_trees_per_iteration_ oob_improvement_ oob_score_ oob_scores_ subsample train_score_
    _rng""",
)
def gradient_boosting(estimator: Any, matrix: Columns) -> Head:
    """Convert stages of trees that start from a constant."""
    start = estimator.init_
    is_constant = type(start) in (DummyClassifier, DummyRegressor) and start.strategy != "stratified"
    if not (is_constant or isinstance(start, str)):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} starts from a {type(start).__name__}, whose answer varies by row; "
            f"refit it with init=None or init='zero'"
        )
    matrix.check(FLOAT32_LIMIT)
    base = estimator._raw_predict_init(np.zeros((1, len(matrix.slots)), np.float32))[0]
    trees = [
        _read_stage(member, estimator.learning_rate, output)
        for (_, output), member in np.ndenumerate(estimator.estimators_)
    ]
    leaf_shape = estimator.estimators_.shape if is_classifier(estimator) else None
    scores = add_forest(matrix, trees, base.astype(np.float64), leaf_shape)
    if not is_classifier(estimator):
        return heads.regressor(estimator, heads.values(scores))
    proba = _probabilities(matrix.builder, estimator, scores)
    return heads.by_score(matrix.builder, estimator, scores, proba, positive="greater_equal")


def _read_stage(member: Any, learning_rate: float, output: int) -> Tree:
    value, excess = fused.product(float(learning_rate), leaf_values(member))
    return replace(read_tree(member, value, output=output), excess=excess)


@register(
    names_in("sklearn.ensemble", "HistGradientBoostingClassifier HistGradientBoostingRegressor"),
    kind="Boosting",
    reads="classes_ is_categorical_ _baseline_prediction _loss _predictors _preprocessor",
    ignores=f"""{GROWING} {_STOPPING} categorical_features do_early_stopping_ interaction_cst
    l2_regularization learning_rate loss max_bins n_trees_per_iteration_ quantile scoring
    train_score_ validation_score_ _bin_mapper _feature_subsample_rng _fitted_with_sw
    _in_fit _is_categorical_remapped _label_encoder _n_features _random_seed _raw_predict _scorer
    _use_validation_data""",
)
def hist_gradient_boosting(estimator: Any, matrix: Columns) -> Head:
    """Convert trees that compare in float64, with their native categories."""
    builder, matrix = matrix.builder, matrix.dense_only()
    counts: list[int] = []
    if estimator._preprocessor is not None:
        # The estimator encodes its category columns and moves them to the front.
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        counts = [len(categories) for categories in encoder.categories_]
        encoded = matrix.take(estimator.is_categorical_).transform_with(encoder)
        matrix = encoded.beside([matrix.take(~estimator.is_categorical_)])
    trees = [
        _read_predictor(predictor, output, counts)
        for iteration in estimator._predictors
        for output, predictor in enumerate(iteration)
    ]
    base = 0.0 + estimator._baseline_prediction.ravel().astype(np.float64)
    scores = matrix.forest(trees, base).slots
    if is_classifier(estimator):
        return heads.by_score(builder, estimator, scores, _probabilities(builder, estimator, scores))
    predictions = heads.inverse_link(builder, estimator._loss.link, scores)
    outputs = {"raw_scores": heads.values(scores), "predict": heads.values(predictions)}
    return Head(outputs, partial(_raw_predictions, estimator))


def _raw_predictions(estimator: Any, rows: Any) -> Any:
    return estimator._raw_predict(rows, n_threads=1).ravel()


def _read_predictor(predictor: Any, output: int, counts: list[int]) -> Tree:
    """counts: how many categories each of the leading features has."""
    nodes = predictor.nodes
    _PREDICTOR.check(predictor)
    _NODES.check_names(nodes.dtype.names, "a tree's node", "sklearn")
    is_split = nodes["is_leaf"] == 0
    words = predictor.raw_left_cat_bitsets.astype("<u4")
    goes_left = np.unpackbits(words.view(np.uint8), axis=1, bitorder="little")
    sets = {
        node: np.flatnonzero(goes_left[nodes["bitset_idx"][node], : counts[nodes["feature_idx"][node]]] == 0)
        for node in np.flatnonzero(is_split & (nodes["is_categorical"] != 0)).tolist()
    }
    children = np.where(is_split, nodes["left"].astype(np.int64), -1), nodes["right"].astype(np.int64)
    tests = nodes["feature_idx"], nodes["num_threshold"], nodes["missing_go_to_left"] == 0
    return Tree(*children, *tests, nodes["value"], output, nodes["count"], sets=sets)


def _probabilities(builder: Builder, estimator: Any, scores: Slots) -> Slots:
    match type(estimator._loss).__name__:
        case "HalfBinomialLoss":
            return heads.logistic(builder, scores)
        case "ExponentialLoss":
            return heads.logistic(builder, builder.apply("multiply", scores, 2.0))
        case "HalfMultinomialLoss":
            return softmax(builder, scores)
        case name:
            raise UnsupportedModelError(f"the loss {name} is not supported; use one of the built-in losses")
