"""The four scalers, each with the roundings of its own `transform`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import FLOAT32_LIMIT, Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.release import release_of

# An operation, and its constant for each column or for all.
Operation: TypeAlias = tuple[str, Any]


@register(
    "sklearn.preprocessing.StandardScaler",
    kind="Numeric steps",
    reads="mean_ scale_ with_mean with_std",
    ignores="copy n_samples_seen_ var_",
)
def standard(scaler: Any, matrix: Matrix) -> Matrix:
    """Subtract the mean and divide by the deviation. A sparse matrix is multiplied by the inverse."""
    dense = [("subtract", scaler.mean_)] * scaler.with_mean + [("divide", scaler.scale_)] * scaler.with_std
    sparse = [] if scaler.scale_ is None else [("multiply", 1 / scaler.scale_)]
    casts_constants = release_of(scaler) >= (1, 8)
    return _scale(matrix.dense_only() if scaler.with_mean else matrix, dense, sparse, casts_constants)


@register(
    "sklearn.preprocessing.MinMaxScaler",
    kind="Numeric steps",
    reads="clip feature_range min_ scale_",
    ignores="copy data_max_ data_min_ data_range_ n_samples_seen_",
)
def min_max(scaler: Any, matrix: Matrix) -> Matrix:
    """Multiply, add, and perhaps clip."""
    dense = [("multiply", scaler.scale_), ("add", scaler.min_)]
    return _scale(matrix.dense_only(), dense + _clip(scaler, *scaler.feature_range), [])


@register(
    "sklearn.preprocessing.MaxAbsScaler",
    kind="Numeric steps",
    reads="clip scale_",
    ignores="copy max_abs_ n_samples_seen_",
)
def max_abs(scaler: Any, matrix: Matrix) -> Matrix:
    """Divide by the greatest magnitude, and perhaps clip."""
    clip = _clip(scaler, -1.0, 1.0)
    return _scale(matrix, [("divide", scaler.scale_), *clip], [("multiply", 1.0 / scaler.scale_), *clip])


@register(
    "sklearn.preprocessing.RobustScaler",
    kind="Numeric steps",
    reads="center_ scale_ with_centering with_scaling",
    ignores="copy quantile_range unit_variance",
)
def robust(scaler: Any, matrix: Matrix) -> Matrix:
    """Subtract the median and divide by the spread."""
    dense = [("subtract", scaler.center_)] * scaler.with_centering
    dense += [("divide", scaler.scale_)] * scaler.with_scaling
    return _scale(matrix, dense, [("multiply", 1.0 / scaler.scale_)] if scaler.with_scaling else [])


def _clip(scaler: Any, low: float, high: float) -> list[Operation]:
    return [("at_least", low), ("at_most", high)] if getattr(scaler, "clip", False) else []


def _scale(
    matrix: Matrix, dense: Sequence[Operation], sparse: Sequence[Operation], casts_constants: bool = False
) -> Matrix:
    slots, precision = matrix.numbers(), matrix.precision
    matrix.check(nan="allow")
    for layout, only in matrix.layouts.items():
        casts = casts_constants and layout == "dense"
        apply = partial(matrix.builder.apply, precision=precision, round_constants=casts, only=only)
        for operation, constants in dense if layout == "dense" else sparse:
            slots = apply(operation, slots, np.asarray(constants, np.float64))
    carry_bounds(matrix, slots, dense)
    return matrix.with_values(slots, ColumnType(precision))


def carry_bounds(matrix: Matrix, results: Any, operations: Sequence[Operation]) -> None:
    """Note that small values, such as one-hot columns, stay small, and so need no check before the model."""
    known = matrix.ranges.of(matrix.slots)
    largest, is_sound = known["largest"], np.ones(len(results), bool)
    with np.errstate(all="ignore"):
        for operation, constants in operations:
            size = np.abs(np.asarray(constants, np.float64))
            growth = {"multiply": size, "divide": 1 / size}.get(operation)
            # Doubling covers every rounding.
            largest = 2 * (largest + size if growth is None else largest * growth)
            is_sound &= (largest < FLOAT32_LIMIT) & (size < FLOAT32_LIMIT)
    has_nan = known["dense"] | known["sparse"] | ~is_sound
    matrix.ranges.bound(results, np.where(is_sound, largest, np.inf), has_nan)
