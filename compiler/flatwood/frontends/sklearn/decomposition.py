"""Converts the steps that project rows onto components."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register


@register(
    "sklearn.decomposition.TruncatedSVD",
    kind="Numeric steps",
    reads="components_ singular_values_",
    ignores="""algorithm explained_variance_ explained_variance_ratio_ n_components n_iter
    n_oversamples power_iteration_normalizer tol""",
)
def truncated_svd(step: Any, matrix: Matrix) -> Matrix:
    """Multiply by the components, in float32 only if they and the rows both have that type."""
    weights, slots = step.components_.T, matrix.numbers()
    matrix.check()
    precision = matrix.common_type.times_float32().precision if weights.dtype == np.float32 else None
    results = matrix.builder.project(slots, weights, precision)
    # An error can name only one column for each result.
    projected = matrix.take(np.zeros(len(results), int)).with_values(results, ColumnType(precision))
    return replace(projected, sparse="never", stores_zeros=False)
