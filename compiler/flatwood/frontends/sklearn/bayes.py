"""Naive Bayes on counts, whose joint log-likelihood is linear."""

from typing import Any

import numpy as np
from sklearn.naive_bayes import ComplementNB

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import names_in, register
from flatwood.ir import Output


@register(
    names_in("sklearn.naive_bayes", "MultinomialNB ComplementNB"),
    kind="Naive Bayes",
    reads="class_log_prior_ classes_ feature_log_prob_",
    ignores="alpha class_count_ class_prior feature_all_ feature_count_ fit_prior force_alpha norm",
)
def naive_bayes(estimator: Any, matrix: Columns) -> Head:
    """Convert the joint log-likelihood, and its normalisation."""
    prior = estimator.class_log_prior_
    if isinstance(estimator, ComplementNB) and len(prior) > 1:  # its prior counts only for a lone class
        prior = np.zeros(len(prior), estimator.feature_log_prob_.dtype)
    weights = estimator.feature_log_prob_.T
    if not (np.isfinite(weights).all() and np.isfinite(prior).all()):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} holds a probability of 0; refit it with alpha and priors above 0"
        )
    joint = matrix.linear(weights, prior)
    builder, scores, precision = matrix.builder, joint.slots, joint.common_type.precision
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
