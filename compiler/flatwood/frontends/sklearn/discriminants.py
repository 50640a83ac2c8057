"""Classifiers by distance from each class's mean: discriminant analysis and NearestCentroid."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.extmath import row_norms

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import heads
from flatwood.ir.links import softmax

KIND = "Discriminant analysis"
_ESTIMATING = "covariance_ covariance_estimator priors shrinkage store_covariance tol"


@register(
    "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    role="model",
    kind=KIND,
    reads="classes_ coef_ intercept_",
    ignores=f"""{_ESTIMATING} explained_variance_ratio_ means_ n_components priors_ scalings_ solver xbar_
    _max_components _n_features_out""",
)
def linear_discriminant(estimator: Any, X: Columns) -> Head:
    """Convert weighted sums, and their sigmoid or softmax."""
    scores = X.linear(estimator.coef_.T, estimator.intercept_)
    builder, slots, precision = X.builder, scores.slots, scores.common_type.precision
    proba = (heads.logistic if len(slots) == 1 else softmax)(builder, slots, precision)
    return heads.by_score(builder, estimator, slots, proba, precision)


@register(
    "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis",
    kind=KIND,
    reads="classes_ means_ priors_ rotations_ scalings_",
    ignores=f"{_ESTIMATING} reg_param solver",
)
def quadratic_discriminant(estimator: Any, X: Columns) -> Head:
    """Convert each class's squared distance, along the axes of its own covariance."""
    if not all((spread > 0).all() for spread in estimator.scalings_):
        raise UnsupportedModelError(
            "a class of this QuadraticDiscriminantAnalysis has a singular covariance; "
            "refit it with reg_param=0.01"
        )
    X, distances = X.validate(), []
    for mean, axes, spread in zip(estimator.means_, estimator.rotations_, estimator.scalings_, strict=True):
        # As linear scorers, the classes' products would merge into one matrix of mostly zeros.
        centred, weights = X - mean, axes * spread**-0.5
        precision = centred.precision if weights.dtype == np.float32 else None
        along = X.with_scores(X.builder.project(centred.slots, weights, precision), ColumnType(precision))
        squares = along * along
        distances.append(X.with_scores(X.builder.reduce("sum", squares.slots), squares.common_type))
    volumes = np.array([np.log(spread).sum() for spread in estimator.scalings_])
    return _by_likelihood(estimator, -0.5 * (np.hstack(distances) + volumes) + np.log(estimator.priors_))


@register(
    "sklearn.neighbors.NearestCentroid",
    kind=KIND,
    reads="centroids_ class_prior_ classes_ metric within_class_std_dev_",
    ignores="deviations_ priors shrink_threshold",
)
def nearest_centroid(estimator: Any, X: Columns) -> Head:
    """Convert squared distances, which scikit-learn expands into |x|² - 2xc + |c|²."""
    if estimator.metric != "euclidean":
        raise UnsupportedModelError(
            f"NearestCentroid with metric={estimator.metric!r} is not supported; refit it with 'euclidean'"
        )
    centroids, prior = estimator.centroids_, estimator.class_prior_
    spread = np.where(estimator.within_class_std_dev_ == 0, 1.0, estimator.within_class_std_dev_)
    X, centres = X.validate().astype(np.float64), centroids / spread
    # |c|² is a term, and not part of the intercept, since it too is rounded in another order.
    scaled, one = X / spread, X.with_scores(heads.constants(X.builder, [1.0]), ColumnType(None))
    weights = np.vstack([2 * centres.T, np.full(centres.T.shape, -1.0), -row_norms(centres, squared=True)])
    head = _by_likelihood(estimator, scaled.beside([scaled * scaled, one]).linear(weights, 2 * np.log(prior)))
    if not np.isclose(prior, 1 / len(prior)).all():
        return head
    # With equal priors, `predict` alone measures without the spread.
    nearness = X.linear(2 * centroids.T, -np.square(centroids).sum(axis=1))
    return replace(head, outputs=head.outputs | {"predict": heads.labels(nearness.argmax().slots)})


def _by_likelihood(estimator: Any, scores: Any) -> Head:
    builder, precision = scores.builder, scores.common_type.precision
    decision = scores[:, 1] - scores[:, 0] if len(scores.slots) == 2 else scores
    proba = softmax(builder, scores.slots, precision)
    return heads.by_score(builder, estimator, decision.slots, proba, precision)
