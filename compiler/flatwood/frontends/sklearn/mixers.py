"""The steps whose every result depends on the whole row: TruncatedSVD and Normalizer."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from flatwood.frontends.sklearn.heads import is_float64, pairwise_sum
from flatwood.frontends.sklearn.matrix import ColumnType, LooseSum, Matrix
from flatwood.ir import ALWAYS_FLOAT32, Builder, Precision, Slots

# A component this much weaker than the first, as past the data's rank, has fewer good bits than float32.
NOISE_RATIO = 1e-8
# A pairwise sum takes a few steps for each 128 terms, so a longer one goes in order.
MAX_PAIRWISE_TERMS = 1024


def truncated_svd(step: Any, matrix: Matrix) -> Matrix:
    weights, slots = step.components_.T, matrix.numbers()
    matrix.check()
    precision = matrix.common_type.times_float32().precision if weights.dtype == np.float32 else None
    results = matrix.builder.project(slots, weights, precision)
    has_noise = step.singular_values_.min() < NOISE_RATIO * step.singular_values_.max()
    matrix = _with_loose_sum(matrix, "TruncatedSVD", precision is not None or has_noise)
    # An error can name only one column for each result.
    projected = matrix.take(np.zeros(len(results), int)).with_values(results, ColumnType(precision))
    return replace(projected, sparse="never", stores_zeros=False)


def normalizer(step: Any, matrix: Matrix) -> Matrix:
    """Each norm has the library's own roundings, since boosters put thresholds on training values."""
    builder, slots, precision = matrix.builder, matrix.numbers(), matrix.as_array().precision
    matrix.check()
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
    if len(norms) > 1:
        norms = [builder.apply("replace_between", norms[0], 0.0, math.inf, norms[1], only="sparse")]
    results = builder.apply("divide", slots, norms[0], precision=precision)
    matrix.ledger.bound(results, 2.0, has_nan=False)  # 1, but for rounding
    if step.norm == "l1" and len(slots) > MAX_PAIRWISE_TERMS:
        matrix = _with_loose_sum(matrix, "Normalizer", precision is not None)
    return matrix.with_values(results, ColumnType(precision))


def guard_trees(matrix: Matrix, tests_float64_values: bool) -> None:
    """Refuse dense rows if trees would take other branches for a sum's last bits.

    tests_float64_values: the thresholds are training values, unrounded. Otherwise they lie between
        such values, or the features are rounded to float32, and only a coarse sum strays far enough.
    """
    for loose in matrix.loose_sums:
        if loose.is_coarse or tests_float64_values:
            matrix.ledger.refuse_dense(loose.step, loose.is_always)


def _with_loose_sum(matrix: Matrix, step: str, is_coarse: bool) -> Matrix:
    if "dense" not in matrix.layouts:
        return matrix
    loose = LooseSum(step, is_coarse, "sparse" not in matrix.layouts)
    return replace(matrix, loose_sums=(*matrix.loose_sums, loose))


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

    if not precision:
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
