"""Converts the steps that project rows onto components."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.matrix import FLOAT64_LIMIT, Matrix
from flatwood.frontends.registry import names_in, register


def validated_floats(X: Columns) -> Columns:
    """Validate as `dtype=[float64, float32]` does: what is not float32 becomes float64."""
    return X.validate().with_values(X.slots, ColumnType(X.precision))


def product(X: Columns, weights: Any, intercept: Any = 0.0) -> Columns:
    """Multiply what an estimator has made of its validated input, and does not validate again."""
    X.ranges.bound(X.slots, FLOAT64_LIMIT, has_nan=False)
    return X.linear(weights, intercept)


@register(
    "sklearn.decomposition.TruncatedSVD",
    kind="Projections",
    reads="components_ singular_values_",
    ignores="""algorithm explained_variance_ explained_variance_ratio_ n_components n_iter
    n_oversamples power_iteration_normalizer tol""",
)
def truncated_svd(step: Any, matrix: Columns) -> Matrix:
    """Multiply by the components, in float32 only if they and the rows both have that type."""
    weights, slots = step.components_.T, matrix.numbers()
    if weights.dtype == np.float64 and not matrix.builder.blocks.blocks:
        return matrix.linear(weights)
    # A projection keeps the order and the type of SciPy's sums, and the terms of a text stay sparse.
    matrix.check()
    precision = matrix.common_type.times_float32().precision if weights.dtype == np.float32 else None
    results = matrix.builder.project(slots, weights, precision)
    # An error can name only one column for each result.
    projected = matrix.take(np.zeros(len(results), int)).with_values(results, ColumnType(precision))
    return replace(projected, sparse="never", stores_zeros=False)


@register(
    names_in("sklearn.decomposition", "PCA IncrementalPCA"),
    kind="Projections",
    reads="components_ explained_variance_ mean_ whiten",
    ignores="""batch_size batch_size_ copy explained_variance_ratio_ iterated_power n_components
    n_components_ n_oversamples n_samples_ n_samples_seen_ noise_variance_ power_iteration_normalizer
    singular_values_ svd_solver tol var_ _fit_svd_solver""",
)
def pca(step: Any, X: Columns) -> Columns:
    """Project the rows and the mean apart, as the library does, and whiten."""
    X = validated_floats(X).linear(step.components_.T, -(step.mean_[None] @ step.components_.T))
    if step.whiten:
        scale = np.sqrt(step.explained_variance_)
        X /= np.maximum(scale, np.finfo(scale.dtype).eps)
    return X


@register(
    "sklearn.decomposition.FastICA",
    kind="Projections",
    reads="components_ mean_ whiten",
    ignores="""algorithm fun fun_args max_iter mixing_ n_components n_iter_ tol w_init whiten_solver
    whitening_ _unmixing""",
)
def fast_ica(step: Any, X: Columns) -> Columns:
    """Centre the rows if it whitens, and unmix them."""
    X = validated_floats(X.dense_only())
    if step.whiten:
        X -= step.mean_
    return product(X, step.components_.T)


@register(
    "sklearn.decomposition.FactorAnalysis",
    kind="Projections",
    reads="components_ mean_ noise_variance_",
    ignores="""copy iterated_power loglike_ max_iter n_components n_iter_ noise_variance_init rotation
    svd_method tol""",
)
def factor_analysis(step: Any, X: Columns) -> Columns:
    """Give the factors' posterior means, by the library's two products."""
    weighted = step.components_ / step.noise_variance_
    covariance = linalg.inv(np.eye(len(weighted)) + weighted @ step.components_.T)
    return product(product(X.dense_only().validate() - step.mean_, weighted.T), covariance)


@register(
    names_in("sklearn.decomposition", "SparsePCA MiniBatchSparsePCA"),
    kind="Projections",
    reads="components_ mean_ ridge_alpha",
    ignores="""U_init V_init alpha batch_size callback error_ max_iter max_no_improvement method
    n_components n_components_ n_iter_ shuffle tol""",
)
def sparse_pca(step: Any, X: Columns) -> Columns:
    """Solve each row's ridge regression on the components, by the inverse of their Gram matrix."""
    components = step.components_
    if components.dtype != np.float64 or len(components) > len(components.T) or not step.ridge_alpha:
        raise UnsupportedModelError(
            f"{type(step).__name__} is supported only if it was fitted on float64 rows, with a positive "
            "ridge_alpha and no more components than columns; refit it so"
        )
    gram = components @ components.T + step.ridge_alpha * np.eye(len(components))
    return product(product(X.dense_only().validate() - step.mean_, components.T), linalg.inv(gram))


@register(
    names_in("sklearn.random_projection", "GaussianRandomProjection SparseRandomProjection"),
    kind="Projections",
    reads="components_ dense_output",
    ignores="""compute_inverse_components density density_ eps inverse_components_ n_components
    n_components_ _n_features_out""",
)
def random_projection(step: Any, X: Columns) -> Columns:
    """Multiply by the components. Sparse rows are taken only if their product is dense."""
    if not getattr(step, "dense_output", True):
        if X.sparse == "always":
            raise UnsupportedModelError("SparseRandomProjection gives a sparse matrix; set dense_output=True")
        X = X.dense_only()
    return validated_floats(X).linear(step.components_.T)


@register(
    "sklearn.neighbors.NeighborhoodComponentsAnalysis",
    kind="Projections",
    reads="components_",
    ignores="callback init max_iter n_components n_iter_ random_state_ tol _n_features_out",
)
def neighbourhood_components(step: Any, X: Columns) -> Columns:
    """Multiply by the components."""
    return X.dense_only().linear(step.components_.T)


@register(
    "sklearn.discriminant_analysis.LinearDiscriminantAnalysis",
    role="step",
    kind="Projections",
    reads="scalings_ solver xbar_ _max_components",
    ignores="""classes_ coef_ covariance_ covariance_estimator explained_variance_ratio_ intercept_ means_
    n_components priors priors_ shrinkage store_covariance tol _n_features_out""",
)
def discriminant_axes(step: Any, X: Columns) -> Columns:
    """Project onto the axes that part the classes."""
    if step.solver == "lsqr" or not step.scalings_[:, : step._max_components].size:
        raise UnsupportedModelError(
            "this LinearDiscriminantAnalysis has no axes to project onto; refit it with solver='eigen'"
        )
    X = X.dense_only().validate()
    return product(X - step.xbar_ if step.solver == "svd" else X, step.scalings_[:, : step._max_components])
