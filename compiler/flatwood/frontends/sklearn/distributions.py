"""PowerTransformer and QuantileTransformer, with their own formulas, since trees split on the results."""

import math
from functools import partial
from typing import Any

import numpy as np
from scipy import special, stats
from sklearn.preprocessing._data import BOUNDS_THRESHOLD

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.scalars import is_weak, precision_beside
from flatwood.ir import Builder, Precision, Slots


@register(
    "sklearn.preprocessing.PowerTransformer",
    kind="Numeric steps",
    reads="lambdas_ method standardize _scaler",
    ignores="copy",
)
def power(step: Any, matrix: Matrix) -> Matrix:
    """Apply Box and Cox's or Yeo and Johnson's function, and perhaps standardize."""
    result = powered(step, matrix)
    return dispatch.convert_step(step._scaler, result) if step.standardize else result


def powered(step: Any, matrix: Matrix, widens: bool = False) -> Matrix:
    """Apply the function alone. If it `widens`, the results of float32 values stay in float64."""
    matrix = matrix.dense_only()
    builder, slots, precision = matrix.builder, matrix.numbers(), None if widens else matrix.precision
    matrix.check(nan="allow")
    if step.method == "box-cox":
        matrix.refuse_between(-math.inf, 0.0)
        rounds = is_weak(step.lambdas_[0])
        slots = builder.apply("box_cox", slots, step.lambdas_, precision=precision, round_constants=rounds)
    else:
        slots = builder.apply(
            "multiply", *_yeo_johnson(step, builder, slots, matrix.precision), precision=precision
        )
    return matrix.with_values(slots, ColumnType(precision))


@register(
    "sklearn.preprocessing.QuantileTransformer",
    kind="Numeric steps",
    reads="output_distribution quantiles_ references_",
    ignores="copy ignore_implicit_zeros n_quantiles n_quantiles_ subsample",
)
def quantile(step: Any, matrix: Matrix) -> Matrix:
    """Interpolate each value's rank from both sides, and perhaps take the normal quantile of that."""
    knots, shares = step.quantiles_.T, np.tile(step.references_, (len(matrix.slots), 1))
    _require_plain_quantiles(knots, matrix)
    matrix = matrix.dense_only()
    builder, slots, precision = matrix.builder, matrix.numbers(), matrix.precision
    matrix.check(nan="allow")
    apply, is_normal = builder.apply, step.output_distribution == "normal"
    rising = builder.interpolate(slots, knots, shares)
    falling = builder.interpolate(apply("multiply", slots, -1.0), -knots[:, ::-1], -shares[:, ::-1])
    ranks = apply("multiply", apply("subtract", rising, falling), 0.5, precision=precision)

    compare = partial(apply, precision=precision_beside(knots[0, 0], precision), round_constants=True)
    if is_normal:
        shift = partial(apply, "add", slots, precision=precision, round_constants=True)
        is_last = compare("greater", shift(BOUNDS_THRESHOLD), knots[:, -1])
        is_first = compare("greater", knots[:, 0], shift(-BOUNDS_THRESHOLD))
    else:
        is_last, is_first = compare("equal", slots, knots[:, -1]), compare("equal", slots, knots[:, 0])
    slots = apply("select", is_first, 0.0, apply("select", is_last, 1.0, ranks))
    if is_normal:
        least = BOUNDS_THRESHOLD - np.spacing(1)
        slots = apply("at_least", apply("normal_quantile", slots), special.ndtri(least))
        slots = apply("at_most", slots, special.ndtri(1 - least), precision=precision)
    matrix.ranges.bound(slots, 6.0, matrix.ranges.of(matrix.slots)["dense"])
    return matrix.with_values(slots, ColumnType(precision))


def _require_plain_quantiles(knots: Any, matrix: Matrix) -> None:
    if matrix.sparse == "always":
        raise UnsupportedModelError(
            "QuantileTransformer is given a sparse matrix; put it before the step that makes one, "
            "or set sparse_threshold=0 or sparse_output=False there (sparse=False in a DictVectorizer)"
        )
    for column in matrix.origins[~(np.diff(knots, append=np.inf) >= 0).all(axis=1)]:
        raise UnsupportedModelError(
            f"QuantileTransformer has no ascending quantiles for column {matrix.schema.title(column)}, "
            "which may have been empty; drop or impute that column first"
        )


def _yeo_johnson(step: Any, builder: Builder, slots: Slots, precision: Precision) -> tuple[Slots, Slots]:
    """The magnitudes and the signs. Both halves are one function, with the powers λ and 2 - λ."""
    lambdas = step.lambdas_
    narrow = partial(builder.apply, precision=precision, round_constants=True)
    beside = partial(builder.apply, precision=precision_beside(lambdas[0], precision), round_constants=True)
    is_upper, size = builder.apply("greater_equal", slots, 0.0), builder.apply("absolute", slots)
    lower_lambdas = np.array([2 - each for each in lambdas], np.float64)
    powers = beside("select", is_upper, lambdas, lower_lambdas)
    if hasattr(step, "_yeo_johnson_transform") or not _scipy_uses_expm1():
        grown = beside("subtract", beside("power", narrow("add", size, 1.0), powers), 1.0)
    else:
        grown = beside("expm1", beside("multiply", narrow("log1p", size), powers))
    result = beside("divide", grown, powers)
    is_log = [np.abs(each) < np.spacing(1.0) for each in (lambdas, lower_lambdas)]
    if np.any(is_log):
        takes_log = builder.apply("select", is_upper, *np.array(is_log, np.float64))
        result = builder.apply("select", takes_log, narrow("log1p", size), result)
    return result, builder.apply("select", is_upper, 1.0, -1.0)


def _scipy_uses_expm1() -> bool:
    """Its older formula, `((x + 1) ** λ - 1) / λ`, loses a value this small."""
    return bool(stats.yeojohnson(np.array([1e-30]), 0.5)[0])
