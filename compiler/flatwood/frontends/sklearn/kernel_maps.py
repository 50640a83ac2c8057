"""The feature maps that approximate a kernel: RBFSampler, SkewedChi2Sampler and Nystroem."""

import math
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.clusters import squared_distances
from flatwood.frontends.sklearn.decomposition import product, validated_floats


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
    reads="components_ gamma kernel kernel_params normalization_",
    ignores="coef0 component_indices_ degree n_components _n_features_out",
)
def nystroem(step: Any, X: Columns) -> Any:
    """Mix the row's likenesses to some training rows."""
    if step.kernel != "rbf" or hasattr(step.components_, "tocsr"):
        raise UnsupportedModelError("Nystroem is supported only with kernel='rbf', fitted on dense rows")
    likeness = squared_distances(X, step.components_)
    gamma = step._get_kernel_params().get("gamma")
    likeness *= -(1.0 / len(X.slots) if gamma is None else gamma)
    return product(arithmetic.apply("exp", likeness), step.normalization_.T)
