"""Clusters: k-means' nearest centre and its distances to all of them, and the means of like columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import FLOAT32_LIMIT, FLOAT64_LIMIT
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn.decomposition import product, validated_floats
from flatwood.ir import Output

_CLASSES = names_in("sklearn.cluster", "KMeans MiniBatchKMeans")
_READS = "cluster_centers_"
_IGNORES = """algorithm batch_size compute_labels copy_x inertia_ init init_size labels_ max_iter
    max_no_improvement n_clusters n_init n_iter_ n_steps_ reassignment_ratio tol _algorithm _batch_size
    _counts _ewa_inertia _ewa_inertia_min _init_size _n_features_out _n_init _n_since_last_reassign
    _n_threads _no_improvement _random_state _tol"""


@register(_CLASSES, role="model", kind="Clustering", reads=_READS, ignores=_IGNORES)
def nearest_centre(estimator: Any, X: Columns) -> Head:
    """Compare the squared distances without the row's own square, which they all share."""
    centres = estimator.cluster_centers_
    X.check(FLOAT32_LIMIT if centres.dtype == np.float32 else FLOAT64_LIMIT)
    closeness = product(X.astype(centres.dtype), 2 * centres.T, -np.square(centres).sum(axis=1))
    label = Output(closeness.argmax().slots, True, "int32")
    return Head({"raw_scores": label, "predict": label}, partial(_predict, estimator), takes_one_type=True)


@register(_CLASSES, role="step", kind="Clustering", reads=_READS, ignores=_IGNORES)
def distances(step: Any, X: Columns) -> Any:
    """Give the distance to each centre."""
    if X.builder.blocks.blocks and X.sparse == "always":
        raise UnsupportedModelError("KMeans gives no distances from a text's terms; put a TruncatedSVD first")
    return np.sqrt(squared_distances(X, step.cluster_centers_))


@register(
    "sklearn.cluster.FeatureAgglomeration",
    kind="Projections",
    reads="labels_ pooling_func",
    ignores="""children_ compute_distances compute_full_tree connectivity distance_threshold distances_
    linkage memory metric n_clusters n_clusters_ n_connected_components_ n_leaves_ _n_features_out""",
)
def pooled_columns(step: Any, X: Columns) -> Any:
    """Give the mean of each cluster of columns, which is added in order and in float64."""
    if step.pooling_func is not np.mean:
        raise UnsupportedModelError("FeatureAgglomeration is supported only with pooling_func=np.mean")
    slots, sizes = X.dense_only().validate().slots, np.bincount(step.labels_)
    sums = [X.builder.reduce("sum", slots[step.labels_ == label]) for label in range(len(sizes))]
    return X.with_scores(np.concatenate(sums), ColumnType(None)) / sizes


def squared_distances(X: Columns, points: Any) -> Any:
    """Expand each squared distance into a product, in float64, as the library does."""
    X, centres = validated_floats(X), points.astype(np.float64)
    square = X.builder.reduce("sum", X.builder.apply("multiply", X.slots, X.slots))
    weights = np.vstack([-2 * centres.T, np.ones(len(centres))])
    squares = product(X.beside([replace(X.take([0]), slots=square)]), weights, np.square(centres).sum(axis=1))
    precision = X.common_type.precision if points.dtype == np.float32 else None
    rounded = X.builder.apply("at_least", squares.slots, 0.0, precision=precision)
    return squares.with_values(rounded, ColumnType(precision))


def _predict(estimator: Any, rows: Any) -> Any:
    rows = rows if hasattr(rows, "astype") else np.asarray(rows)
    return estimator.predict(rows.astype(estimator.cluster_centers_.dtype))
