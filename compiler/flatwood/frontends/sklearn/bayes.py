"""Naive Bayes. The raw scores are each class's joint log-likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.naive_bayes import ComplementNB

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads
from flatwood.ir import Output
from flatwood.ir.arrays import Floats
from flatwood.ir.blocks import Block, BlockIndex, Weighing

_COUNTING = "alpha class_count_ class_prior feature_count_ fit_prior force_alpha"


@register(
    names_in("sklearn.naive_bayes", "MultinomialNB ComplementNB"),
    kind="Naive Bayes",
    reads="class_log_prior_ classes_ feature_log_prob_",
    ignores=f"{_COUNTING} feature_all_ norm",
)
def naive_bayes(estimator: Any, matrix: Columns) -> Head:
    """Convert a model of counts, whose joint log-likelihood is linear."""
    prior = estimator.class_log_prior_
    if isinstance(estimator, ComplementNB) and len(prior) > 1:  # its prior counts only for a lone class
        prior = np.zeros(len(prior), estimator.feature_log_prob_.dtype)
    return _by_weights(estimator, matrix, estimator.feature_log_prob_.T, prior)


@register(
    "sklearn.naive_bayes.BernoulliNB",
    kind="Naive Bayes",
    reads="binarize class_log_prior_ classes_ feature_log_prob_",
    ignores=_COUNTING,
)
def bernoulli(estimator: Any, matrix: Columns) -> Head:
    """Convert a model of which features are present, and which are not."""
    if estimator.binarize is not None:
        matrix = _binarized(matrix, estimator.binarize)
    present = estimator.feature_log_prob_
    with np.errstate(all="ignore"):
        absent = np.log(1 - np.exp(present))
        terms = (present - absent).T, estimator.class_log_prior_ + absent.sum(axis=1)
    return _by_weights(estimator, matrix, *terms)


@register(
    "sklearn.naive_bayes.CategoricalNB",
    kind="Naive Bayes",
    reads="class_log_prior_ classes_ feature_log_prob_",
    ignores=f"{_COUNTING} category_count_ min_categories n_categories_",
)
def categorical(estimator: Any, matrix: Columns) -> Head:
    """Look up each column's category, which is its whole part, in a table for each class."""
    _require_finite(estimator, estimator.class_log_prior_, *estimator.feature_log_prob_)
    builder, codes = matrix.builder, matrix.builder.apply("truncate", matrix.dense_only().validate().slots)
    by_class = [
        builder.lookup(codes, [dict(enumerate(row)) for row in rows], np.nan, np.nan)
        for rows in zip(*estimator.feature_log_prob_, strict=True)
    ]
    builder.require(by_class[0], matrix.origins, allow_nan=False, limit=np.inf, unknown_category=True)
    joint = builder.apply("add", builder.reduce("sum", np.array(by_class)), estimator.class_log_prior_)
    return _normalised(estimator, matrix.with_scores(joint, ColumnType(None)))


@register(
    "sklearn.naive_bayes.GaussianNB",
    kind="Naive Bayes",
    reads="class_prior_ classes_ theta_ var_",
    ignores="class_count_ epsilon_ priors var_smoothing",
)
def gaussian(estimator: Any, matrix: Columns) -> Head:
    """Convert each class's squared distances from its means, in units of its variances."""
    if not ((estimator.var_ > 0).all() and (estimator.class_prior_ > 0).all()):
        raise UnsupportedModelError(
            "GaussianNB holds a variance or a prior of 0; refit it with var_smoothing and priors above 0"
        )
    variances = estimator.var_
    largest_square = float(np.finfo(variances.dtype).max) * min(float(variances.min()), 1.0)
    matrix.check(limit=largest_square**0.5 / 2)
    X, joint = matrix.validate(), []
    for prior, mean, variance in zip(estimator.class_prior_, estimator.theta_, variances, strict=True):
        terms, weights = np.square(X - mean), -0.5 / variance[:, None]
        if variance.dtype == np.float32:  # its reciprocal would be too coarse for rows of float64
            terms, weights = terms / variance, np.full(weights.shape, -0.5)
        # NumPy adds an array's columns in pairs but a table's one by one, so the bound is a sparse sum's.
        total = X.builder.linear(terms.slots, weights, np.zeros(1), sparse="always")
        exponent = X.with_scores(X.builder.apply("copy", total, precision=terms.precision), terms.common_type)
        joint.append(exponent + -0.5 * np.log(2 * np.pi * variance).sum() + np.log(prior))
    return _normalised(estimator, np.hstack(joint))


def _binarized(matrix: Columns, threshold: float) -> Columns:
    """1 above the threshold. A vectorizer's terms stay a block if that is true of all that it stores."""
    builder, slots = matrix.builder, np.full(len(matrix.slots), -1)
    matrix = (matrix.dense_only() if threshold < 0 else matrix).validate()
    for block, at in builder.blocks.groups(matrix.slots):
        if threshold == 0 and _is_positive(block, builder.blocks):
            ones = builder.weigh(block.results, [Weighing("binary")], block.precision)
            slots[at] = ones[matrix.slots[at] - block.results[0]]
    rest, precision = matrix.slots[slots < 0], matrix.precision
    if len(rest):
        slots[slots < 0] = builder.apply(
            "greater", rest, threshold, precision=precision, round_constants=True
        )
    matrix.ranges.bound(slots, 1.0, has_nan=False)
    return replace(matrix, slots=slots)


def _is_positive(block: Block, index: BlockIndex) -> bool:
    if any(each.factors is not None and (each.factors <= 0).any() for each in block.weighings):
        return False
    if block.vectorizer:
        return not block.vectorizer.signed
    places = np.unique(index.find(block.sources))
    return all(place >= 0 and _is_positive(index.blocks[place], index) for place in places)


def _require_finite(estimator: Any, *logarithms: Floats) -> None:
    if not all(np.isfinite(each).all() for each in logarithms):
        raise UnsupportedModelError(
            f"{type(estimator).__name__} holds a probability of 0; refit it with alpha and priors above 0"
        )


def _by_weights(estimator: Any, matrix: Columns, weights: Floats, prior: Floats) -> Head:
    _require_finite(estimator, weights, prior)
    return _normalised(estimator, matrix.linear(weights, prior))


def _normalised(estimator: Any, joint: Any) -> Head:
    builder, scores, precision = joint.builder, joint.slots, joint.common_type.precision
    # Not the usual softmax: scikit-learn rounds the log of the total, which shows in the probabilities.
    highest = builder.reduce("max", scores)
    total = builder.reduce("sum", builder.apply("exp", builder.apply("subtract", scores, highest)))
    log_share = builder.apply("log1p", builder.apply("subtract", total, 1.0), precision=precision)
    log_total = builder.apply("add", log_share, highest, precision=precision)
    log_proba = builder.apply("subtract", scores, log_total, precision=precision)
    proba = builder.apply("exp", log_proba, precision=precision)
    outputs = {
        "raw_scores": Output(scores, False, precision=precision),
        "predict": heads.labels(builder.reduce("argmax", scores)),
        "predict_proba": Output(proba, False, precision=precision),
    }
    return Head(outputs, estimator.predict_joint_log_proba, estimator.classes_)
