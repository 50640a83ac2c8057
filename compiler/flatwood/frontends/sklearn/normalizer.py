"""Converts Normalizer, whose norms are added in NumPy's and SciPy's own orders."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.heads import is_float64, pairwise_sum
from flatwood.ir import ALWAYS_FLOAT32, Builder, Precision, Slots
from flatwood.ir.blocks import Weighing
from flatwood.ir.precision import depends_on_input

# A pairwise sum takes a few steps for each 128 terms, so a longer one goes in order.
MAX_PAIRWISE_TERMS = 1024


@register("sklearn.preprocessing.Normalizer", kind="Numeric steps", reads="norm", ignores="copy")
def normalizer(step: Any, matrix: Matrix) -> Matrix:
    """Divide by a norm that has the library's own roundings, since boosters split on training values."""
    builder, slots, precision = matrix.builder, matrix.numbers(), matrix.as_array().precision
    matrix.check()
    if matrix.sparse == "always" and step.norm != "max" and builder.can_weigh(slots):
        return matrix.with_values(
            builder.weigh(slots, [Weighing(step.norm)], precision), ColumnType(precision)
        )
    squares = step.norm == "l2"
    terms = (
        builder.apply("multiply", slots, slots, precision=precision)
        if squares
        else builder.apply("absolute", slots)
    )
    norms = [
        (_dense_norm if layout == "dense" else _sparse_norm)(builder, terms, step.norm, precision)
        for layout in matrix.layouts
    ]
    if len(norms) > 1:  # in this order, a sparse row needs nothing of the dense norm
        norms = [builder.apply("replace_between", norms[1], 0.0, math.inf, norms[0], only="dense")]
    results = builder.apply("divide", slots, norms[0], precision=precision)
    matrix.ranges.bound(results, 2.0, has_nan=False)  # 1, but for rounding
    return matrix.with_values(results, ColumnType(precision))


def _sparse_norm(builder: Builder, terms: Slots, kind: str, _: Precision) -> Slots:
    """In order, and in float64. A row of zeros has the norm 1."""
    total = builder.reduce("max", terms) if kind == "max" else _sums(builder, None, terms[None])
    norm = builder.apply("sqrt", total) if kind == "l2" else total
    return builder.apply("replace_between", norm, 0.0, 0.0, 1.0)


def _dense_norm(builder: Builder, terms: Slots, kind: str, precision: Precision) -> Slots:
    """As NumPy finds it for a C-ordered row on x86-64. A norm below 10 eps becomes 1."""

    def in_type(dtype: DTypeLike, precision: Precision) -> Slots:
        if kind == "l2":
            norm = builder.apply("sqrt", _einsum(builder, terms, precision), precision=precision)
        elif kind == "max":
            norm = builder.reduce("max", terms)
        elif len(terms) <= MAX_PAIRWISE_TERMS:
            norm = pairwise_sum(builder, terms, partial(_sums, builder, precision), precision)
        else:
            norm = _sums(builder, precision, terms[None])
        negligible = math.nextafter(10 * float(np.finfo(dtype).eps), 0)
        return builder.apply("replace_between", norm, 0.0, negligible, 1.0)

    if not depends_on_input(precision):
        return in_type(np.float64 if precision is None else np.float32, precision)
    wide, narrow = in_type(np.float64, None), in_type(np.float32, ALWAYS_FLOAT32)
    return builder.apply("select", is_float64(builder, wide, precision), wide, narrow)


def _einsum(builder: Builder, terms: Slots, precision: Precision) -> Slots:
    """The sum in `np.einsum`'s order: in the lanes of 16 bytes, and backwards within each four vectors."""
    n_lanes = 2 if precision is None else 4
    n_whole = len(terms) - len(terms) % (4 * n_lanes)
    terms = np.append(terms[:n_whole].reshape(-1, 4, n_lanes)[:, ::-1], terms[n_whole:])
    lanes = (terms[None, lane::n_lanes] for lane in range(min(n_lanes, len(terms))))
    sums = np.concatenate([_sums(builder, precision, lane) for lane in lanes])
    halves = [_sums(builder, precision, half[None]) for half in (sums[:2], sums[2:]) if len(half)]
    return _sums(builder, precision, np.concatenate(halves)[None])


def _sums(builder: Builder, precision: Precision, rows: Slots) -> Slots:
    """The sum of each of `rows`, (k, n). As a projection, because the order may be another elsewhere."""
    return builder.project(
        rows.ravel(), np.eye(len(rows), dtype=np.float32).repeat(rows.shape[1], 0), precision
    )
