"""Refuses input that a ColumnTransformer's weights would not multiply as the compiled model does.

The source multiplies in each column's own type, and a row of floats cannot say what those were.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from flatwood_runtime.errors import InputError
from flatwood_runtime.native import FLOAT32, FLOAT64, Array
from flatwood_runtime.schema import Weighted

_REMEDY = "convert the columns that have `transformer_weights` to float64"


def check_array(blocks: Sequence[Weighted], X: Any) -> None:
    """Refuse integers, dense or sparse, that a weight would make overflow."""
    for block in blocks:
        dtype = np.result_type(X.dtype, block.weight_type or bool)
        if not block.factor or dtype.kind not in "iu":
            continue
        for column in block.columns:
            values = X.tocsr()[:, [column]].toarray() if hasattr(X, "tocsr") else X[:, column]
            _check_integers(values.ravel(), dtype, block.factor, column)


def check_table(blocks: Sequence[Weighted], columns: Sequence[Any], type_of: Callable[[Any], Any]) -> None:
    """Refuse such integers in a table, and columns whose products would have several types."""
    for block in blocks:
        types = set()
        for column in block.columns:
            values = columns[column]
            # The nullable types of pandas wrap around, too.
            dtype = getattr(getattr(values, "dtype", None), "numpy_dtype", type_of(values))
            if block.factor and dtype.kind in "iu":
                _check_integers(np.asarray(values, FLOAT64), dtype, block.factor, column)
            types.add(dtype)
        if block.by_column and _is_ambiguous(types, block.weight_type):
            names = " and ".join(sorted(map(str, types)))
            raise ValueError(f"cannot weight a table's {names} columns as the source would; {_REMEDY}")


def _is_ambiguous(types: set[np.dtype[Any]], weight_type: str | None) -> bool:
    """Whether a table's products could have other types than an array's, and one of them be float32."""
    if weight_type is None:
        return FLOAT32 in types and len(types) > 1
    # Only pandas takes a NumPy weight for a Python number.
    narrow = {dtype for dtype in types if np.result_type(dtype, FLOAT32) == FLOAT32}
    return FLOAT32 in narrow or (bool(narrow) and weight_type != "float64")


def _check_integers(values: Array, dtype: np.dtype[Any], factor: int, column: int) -> None:
    products, limits = values * float(factor), np.iinfo(dtype)
    for row in np.flatnonzero((products < limits.min) | (products > limits.max))[:1]:
        raise InputError(
            f"{values[row]:.0f} times the weight {factor} overflows {dtype}, "
            f"and the source would wrap around; {_REMEDY}",
            int(row),
            column,
        )
