"""Linear regressors, generalised linear models and linear classifiers."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.sklearn import heads
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import ColumnType, Matrix
from flatwood.ir import Output, Precision, Slots
from flatwood.ir.links import sigmoid, softmax


def regressor(estimator: Any, matrix: Matrix) -> Head:
    scores, precision = _scores(estimator, matrix)
    return heads.regressor(estimator, Output(scores, estimator.coef_.ndim == 1, precision=precision))


def sgd_regressor(estimator: Any, matrix: Matrix) -> Head:
    return heads.regressor(estimator, heads.values(*_scores(estimator, matrix)))


def generalised(estimator: Any, matrix: Matrix) -> Head:
    # It converts its input to floats first, as a scaler does.
    scores, precision = _scores(estimator, matrix.with_values(matrix.slots, ColumnType(matrix.precision)))
    means = heads.inverse_link(matrix.builder, estimator._base_loss.link, scores, precision)
    outputs = {"raw_scores": heads.values(scores, precision), "predict": heads.values(means, precision)}
    return Head(outputs, estimator._linear_predictor)


def classifier(estimator: Any, matrix: Matrix) -> Head:
    """A classifier without probabilities."""
    if hasattr(estimator, "_label_binarizer") and estimator._label_binarizer.y_type_.startswith("multilabel"):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} with several labels per row is not supported; "
            f"fit a Ridge on targets of -1 and 1, and compare its predictions with 0"
        )
    scores, precision = _scores(estimator, matrix)
    return heads.by_score(matrix.builder, estimator, scores, None, precision)


def logistic_regression(estimator: Any, matrix: Matrix) -> Head:
    builder, (scores, precision) = matrix.builder, _scores(estimator, matrix)
    # Before scikit-learn 1.8, `multi_class` and the solver chose the link.
    scheme = getattr(estimator, "multi_class", "auto")
    if len(scores) == 1:
        logit = builder.apply("multiply", scores, 2.0) if scheme == "multinomial" else scores
        proba = heads.logistic(builder, logit, precision)
    elif scheme == "ovr" or (scheme != "multinomial" and estimator.solver == "liblinear"):
        proba = heads.normalise(builder, sigmoid(builder, scores, precision), precision)
    else:
        proba = softmax(builder, scores, precision)
    return heads.by_score(builder, estimator, scores, proba, precision)


def sgd_classifier(estimator: Any, matrix: Matrix) -> Head:
    if not hasattr(estimator, "predict_proba"):
        return classifier(estimator, matrix)
    builder, (scores, precision) = matrix.builder, _scores(estimator, matrix)
    # Only the modified Huber loss with two classes leaves the scores' type for float64.
    working = None if estimator.loss != "log_loss" and len(scores) == 1 else precision
    if estimator.loss == "log_loss":
        each = sigmoid(builder, scores, working)
    else:
        clipped = builder.apply("at_most", builder.apply("at_least", scores, -1.0), 1.0)
        each = builder.apply("divide", builder.apply("add", clipped, 1.0, precision=working), 2.0)
    proba = (heads.with_complement if len(each) == 1 else heads.normalise)(builder, each, working)
    head = heads.by_score(builder, estimator, scores, None, precision)
    return replace(head, outputs=head.outputs | {"predict_proba": heads.values(proba, working)})


def _scores(estimator: Any, matrix: Matrix) -> tuple[Slots, Precision]:
    weights = (estimator.coef_ if issparse(estimator.coef_) else np.atleast_2d(estimator.coef_)).T
    intercept = np.zeros(weights.shape[1], weights.dtype) + estimator.intercept_
    return weighted_sums(matrix, weights, intercept)


def weighted_sums(matrix: Matrix, weights: Any, intercept: Any) -> tuple[Slots, Precision]:
    """The scores, and when the library gives them as float32."""
    matrix.check()
    scores = matrix.builder.linear(matrix.numbers(), weights, intercept.ravel(), sparse=matrix.sparse)
    if intercept.dtype != np.float32:
        return scores, None
    precision = matrix.common_type.times_float32().precision
    return matrix.builder.apply("copy", scores, precision=precision), precision
