"""The feature maps that approximate a kernel: random waves, Nystroem and KernelPCA."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.clusters import squared_distances
from flatwood.frontends.sklearn.decomposition import product, validated_floats

_KERNELS = "linear", "poly", "polynomial", "rbf", "sigmoid"


@register(
    "sklearn.kernel_approximation.RBFSampler",
    kind="Projections",
    reads="n_components random_offset_ random_weights_",
    ignores="gamma _gamma _n_features_out",
)
def random_waves(step: Any, X: Columns) -> Any:
    """Take the cosines of random projections."""
    waves = arithmetic.apply("cos", X.validate().linear(step.random_weights_, step.random_offset_))
    waves *= (2.0 / step.n_components) ** 0.5
    return waves


@register(
    "sklearn.kernel_approximation.SkewedChi2Sampler",
    kind="Projections",
    reads="n_components random_offset_ random_weights_ skewedness",
    ignores="_n_features_out",
)
def skewed_waves(step: Any, X: Columns) -> Any:
    """Do the same with the logarithms of shifted values."""
    X = validated_floats(X.dense_only())
    X += step.skewedness
    X.refuse_between(-math.inf, 0.0)
    return random_waves(step, arithmetic.apply("log", X))


@register(
    "sklearn.kernel_approximation.Nystroem",
    kind="Projections",
    reads="coef0 components_ degree gamma kernel kernel_params normalization_",
    ignores="component_indices_ n_components _n_features_out",
)
def nystroem(step: Any, X: Columns) -> Any:
    """Mix the row's likenesses to some training rows."""
    likeness = _likeness(X, step.components_, step.kernel, step._get_kernel_params())
    return product(likeness, step.normalization_.T)


@register(
    "sklearn.decomposition.KernelPCA",
    kind="Projections",
    reads="X_fit_ coef0 degree eigenvalues_ eigenvectors_ gamma_ kernel _centerer",
    ignores="""X_transformed_fit_ alpha copy_X dual_coef_ eigen_solver fit_inverse_transform gamma
    iterated_power kernel_params max_iter n_components remove_zero_eig tol""",
)
def kernel_pca(step: Any, X: Columns) -> Any:
    """Centre the row's likenesses to all the training rows, and project them."""
    options = {"gamma": step.gamma_, "degree": step.degree, "coef0": step.coef0}
    likeness = _likeness(X, step.X_fit_, step.kernel, options).validate()
    ones = np.ones((len(likeness.slots), 1), np.float32)
    total = X.with_scores(X.builder.project(likeness.slots, ones, likeness.precision), likeness.common_type)
    centred = likeness - step._centerer.K_fit_rows_ - total / len(ones) + step._centerer.K_fit_all_
    roots = np.sqrt(step.eigenvalues_)
    return product(centred, step.eigenvectors_ / np.where(roots == 0, np.inf, roots))


def _likeness(X: Columns, points: Any, kernel: Any, options: Mapping[str, Any]) -> Any:
    """Give the kernel of the row and each of the points, as `pairwise_kernels` does."""
    if kernel not in _KERNELS or hasattr(points, "tocsr"):
        raise UnsupportedModelError(
            f"it is supported only if fitted on dense rows, with one of the kernels {_KERNELS}"
        )
    gamma = 1.0 / len(X.slots) if options.get("gamma") is None else options["gamma"]
    if kernel == "rbf":
        values = squared_distances(X, points)
        values *= -gamma
        return np.exp(values)
    values = validated_floats(X).linear(points.T)
    if kernel == "linear":
        return values
    values *= gamma
    values += options.get("coef0", 1)
    return np.tanh(values) if kernel == "sigmoid" else values ** options.get("degree", 3)
