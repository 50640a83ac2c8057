"""Binarizer and KBinsDiscretizer."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import FLOAT32_LIMIT, FLOAT64_LIMIT, Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.scalars import is_weak
from flatwood.ir import ALWAYS_FLOAT32
from flatwood.ir.stairs import Stairs


@register("sklearn.preprocessing.Binarizer", kind="Numeric steps", reads="threshold", ignores="copy")
def binarizer(step: Any, matrix: Matrix) -> Matrix:
    """Give 1 above the threshold and 0 elsewhere, in the type of the input."""
    matrix = (matrix.dense_only() if step.threshold < 0 else matrix).as_array()
    slots, precision = matrix.numbers(), matrix.precision
    matrix.check()
    rounds = is_weak(step.threshold)
    slots = matrix.builder.apply(
        "greater", slots, step.threshold, precision=precision, round_constants=rounds
    )
    matrix.ranges.bound(slots, 1.0, has_nan=False)
    return replace(matrix, slots=slots, stores_zeros=False)


@register(
    "sklearn.preprocessing.KBinsDiscretizer",
    kind="Numeric steps",
    reads="bin_edges_ dtype encode n_bins_",
    ignores="n_bins quantile_method strategy subsample _encoder",
)
def discretizer(step: Any, matrix: Matrix) -> Matrix:
    """Number each value's bin, and perhaps one-hot encode that."""
    matrix = matrix.dense_only()
    is_narrow = step.dtype == np.float32
    kind = ColumnType(matrix.precision) if step.dtype is None else ColumnType.of(step.dtype)
    slots = matrix.numbers("float32" if is_narrow else "float64")
    matrix.check(FLOAT32_LIMIT if is_narrow else FLOAT64_LIMIT)
    if is_narrow:
        slots = matrix.builder.apply("copy", slots, precision=ALWAYS_FLOAT32)
    starts = [np.append([-np.inf], edges[1:-1]) for edges in step.bin_edges_]
    tables = [Stairs(each, np.arange(float(len(each)))) for each in starts]
    bins = matrix.with_values(matrix.builder.staircase(slots, tables), kind)
    matrix.ranges.bound(bins.slots, step.n_bins_, has_nan=False)
    if step.encode == "ordinal":
        return bins
    columns = bins.take(np.arange(len(slots)).repeat(step.n_bins_))
    keys = [{float(number): 1.0} for count in step.n_bins_ for number in range(count)]
    flags = matrix.builder.lookup(columns.slots, keys, default=0.0, missing=0.0)
    matrix.ranges.bound(flags, 1.0, has_nan=False)
    return replace(columns, slots=flags, sparse="always" if step.encode == "onehot" else "never")
