"""PolynomialFeatures."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register


@register(
    "sklearn.preprocessing.PolynomialFeatures",
    kind="Numeric steps",
    reads="include_bias interaction_only _max_degree _min_degree",
    ignores="degree n_output_features_ order _n_out_full",
)
def polynomial(step: Any, matrix: Matrix) -> Matrix:
    """Multiply columns, from right to left in an array and from left to right in a sparse matrix."""
    if step._max_degree > 2 and matrix.sparse == "input":
        matrix = matrix.dense_only()
    builder, slots, precision = matrix.builder, matrix.numbers(), matrix.precision
    matrix.check()
    width, order = len(slots), 1 if matrix.sparse == "always" else -1

    def terms_of(least: int, greatest: int, bias: bool = False) -> list[tuple[int, ...]]:
        terms = step._combinations(width, least, greatest, step.interaction_only, bias)
        return [term[::order] for term in terms]

    slot_of: dict[tuple[int, ...], int] = {(column,): slot for column, slot in enumerate(slots)}
    slot_of[()] = builder.apply("copy", 1.0)[0]
    for degree in range(2, step._max_degree + 1):
        if terms := terms_of(degree, degree):
            factors = np.array([(slot_of[term[:-1]], slots[term[-1]]) for term in terms])
            slot_of |= zip(terms, builder.apply("multiply", *factors.T, precision=precision), strict=True)
    terms = terms_of(step._min_degree, step._max_degree, step.include_bias)
    results = np.array([slot_of[term] for term in terms])
    sources = matrix.take([term[0] if term else 0 for term in terms])
    # A product that underflows is stored all the same.
    return replace(
        sources.with_values(results, ColumnType(precision)), stores_zeros=matrix.sparse == "always"
    )
