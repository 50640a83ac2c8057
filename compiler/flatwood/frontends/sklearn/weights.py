"""A ColumnTransformer's `transformer_weights`, which multiply each block in its own type."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.sklearn.scalers import carry_bounds
from flatwood_runtime.schema import Weighted


def weigh(matrix: Matrix, weight: Any) -> Matrix:
    """Multiply a block by its weight, in the type that NumPy or pandas would choose."""
    # Before NumPy 2, a scalar's type cannot widen an array of its own kind.
    is_weak = isinstance(weight, np.integer | np.float64) and np.lib.NumpyVersion(np.__version__).major < 2
    if is_weak or (isinstance(weight, np.generic) and matrix.container == "pandas"):
        weight = weight.item()
    _check_codes(matrix, weight)
    _note_inputs(matrix, weight)
    kind = _type_of_product(matrix, weight)
    slots = matrix.builder.apply(
        "multiply", matrix.numbers(use=False), weight, precision=kind.precision, round_constants=True
    )
    carry_bounds(matrix, slots, [("multiply", weight)])
    return matrix.with_values(slots, kind)


def _type_of_product(matrix: Matrix, weight: Any) -> ColumnType:
    kind = matrix.common_type
    # Unlike a Python number, a NumPy one takes part in type promotion.
    if isinstance(weight, np.generic):
        return replace(kind, fixed=np.result_type(kind.fixed, weight).name)
    # Polars widens every product with a Python number, and NumPy that of a boolean.
    if kind.floats is None or matrix.container == "polars" or (kind.fixed == "bool" and not kind.inputs):
        return ColumnType(None)
    if matrix.container == "given":
        kind = kind.provided("not polars", kind.fixed)
    return kind.provided("not boolean", kind.fixed) if isinstance(weight, int) else ColumnType(kind.precision)


def _check_codes(matrix: Matrix, weight: Any) -> None:
    """Refuse an encoder's integers if their product could wrap around."""
    for kind in set(matrix.types):
        dtype = np.result_type(kind.fixed, weight)
        largest = matrix.ranges.of(matrix.slots[matrix.types == kind])["largest"].max()
        if not kind.inputs and dtype.kind in "iu" and largest * abs(float(weight)) > np.iinfo(dtype).max:
            raise UnsupportedModelError(
                f"the weight {weight} can overflow codes of type {dtype}; refit with {float(weight)}"
            )


def _note_inputs(matrix: Matrix, weight: Any) -> None:
    """The types of the user's columns are known only in a call, which must then check them."""
    columns = matrix.common_type.inputs
    factor = int(weight) if isinstance(weight, Integral) else None
    if factor and not np.array_equal(matrix.slots, matrix.origins):
        # An inner ColumnTransformer may have weighted them already.
        inner = (block.factor or 1 for block in matrix.schema.weighted if columns.intersection(block.columns))
        factor *= max(inner, key=abs, default=1)
    by_column = matrix.container != "array"
    if columns and (factor or by_column):
        weight_type = weight.dtype.name if isinstance(weight, np.generic) else None
        matrix.schema.weighted.append(Weighted(tuple(sorted(columns)), factor, weight_type, by_column))
