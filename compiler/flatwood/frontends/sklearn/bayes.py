"""Naive Bayes on counts, whose joint log-likelihood is linear."""

from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.linear import weighted_sums
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.ir import Output
from flatwood.ir.arrays import Floats


def multinomial(estimator: Any, matrix: Matrix) -> Head:
    return _head(estimator, matrix, estimator.class_log_prior_)


def complement(estimator: Any, matrix: Matrix) -> Head:
    """The prior counts only where there is one class."""
    n_classes = len(estimator.classes_)
    no_prior = np.zeros(n_classes, estimator.feature_log_prob_.dtype)
    return _head(estimator, matrix, estimator.class_log_prior_ if n_classes == 1 else no_prior)


def _head(estimator: Any, matrix: Matrix, prior: Floats) -> Head:
    weights = estimator.feature_log_prob_.T
    if not (np.isfinite(weights).all() and np.isfinite(prior).all()):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} holds a probability of 0; refit it with alpha and priors above 0"
        )
    builder, (scores, precision) = matrix.builder, weighted_sums(matrix, weights, prior)
    # Not the usual softmax: scikit-learn rounds the log of the total, which shows in the probabilities.
    highest = builder.reduce("max", scores)
    total = builder.reduce("sum", builder.apply("exp", builder.apply("subtract", scores, highest)))
    log_share = builder.apply("log1p", builder.apply("subtract", total, 1.0), precision=precision)
    log_total = builder.apply("add", log_share, highest, precision=precision)
    log_proba = builder.apply("subtract", scores, log_total, precision=precision)
    proba = builder.apply("exp", log_proba, precision=precision)
    outputs = {
        "raw_scores": Output(scores, False, precision=precision),
        "predict": Output(builder.reduce("argmax", scores), True, "int64", labels=True),
        "predict_proba": Output(proba, False, precision=precision),
    }
    return Head(outputs, estimator.predict_joint_log_proba, estimator.classes_)
