"""SplineTransformer, by de Boor's recurrence with SciPy's roundings."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn.scalars import precision_beside
from flatwood.ir import Builder, Precision, Slots
from flatwood.ir.arrays import Floats

_EXTENDING = ("constant", "linear")


@register(
    "sklearn.preprocessing.SplineTransformer",
    kind="Numeric steps",
    reads="bsplines_ degree extrapolation handle_missing include_bias sparse_output _unique_knot_mask",
    ignores="knots n_features_out_ n_knots order",
)
def splines(step: Any, matrix: Matrix) -> Matrix:
    """Give each column's B-splines. Slots here are (splines, columns), or (columns,), and broadcast."""
    zeroes_nan = getattr(step, "handle_missing", "error") == "zeros"
    _refuse_faulty_options(step, zeroes_nan)
    matrix = matrix.dense_only()
    builder, x, precision = matrix.builder, matrix.numbers(), matrix.precision
    matrix.check(nan="allow" if zeroes_nan else "refuse")
    apply, knots = partial(_apply, builder), np.array([spline.t for spline in step.bsplines_]).T
    first, last = knots[step.degree], knots[-step.degree - 1]
    is_level = getattr(step, "_unique_knot_mask", np.zeros(len(x), bool))
    beside = precision_beside(first[0], precision)

    if step.extrapolation == "periodic":
        basis = _periodic(step, builder, x, knots, beside)
    elif step.extrapolation in _EXTENDING:
        basis = _extended(step, builder, x, knots, beside)
    else:
        basis = _basis(builder, x, knots, step.degree)
    if step.extrapolation == "error" or (step.sparse_output and step.extrapolation in _EXTENDING):
        inner = x
        if step.extrapolation != "error":
            # The source swaps a value beyond the knots for the first knot, and fails if that rounds down.
            exceeds = partial(apply, "greater", precision=beside, round_constants=True)
            is_beyond = apply("add", exceeds(first, x), exceeds(x, last))
            inner = apply("select", is_beyond, apply("copy", first, precision=precision), x)
        for ends, far in (first, -math.inf), (last, math.inf):
            near = np.where(is_level, far, np.nextafter(ends, far))
            replace(matrix, slots=inner).refuse_between(np.minimum(near, far), np.maximum(near, far))
    if zeroes_nan:
        basis = apply("select", apply("equal", x, x), basis, 0.0)
    if is_level.any():
        basis = apply("select", is_level * 1.0, 0.0, basis)
    precision = None if step.sparse_output else precision
    basis = apply("copy", basis if step.include_bias else basis[:-1], precision=precision)
    result = matrix.take(np.arange(len(x)).repeat(len(basis))).with_values(
        basis.T.ravel(), ColumnType(precision)
    )
    if step.extrapolation == "continue":
        result.check()  # where one overflows, SciPy makes NaN of all
    return replace(
        result, sparse="always" if step.sparse_output else "never", stores_zeros=step.sparse_output
    )


def _refuse_faulty_options(step: Any, zeroes_nan: bool) -> None:
    """With these, scikit-learn fails on some rows, or reads the wrong knots."""
    if step.degree < {"constant": 1, "linear": 2 if len(step.bsplines_) > 1 else 1}.get(
        step.extrapolation, 0
    ):
        raise UnsupportedModelError(
            f"SplineTransformer with degree={step.degree} and extrapolation={step.extrapolation!r} is not "
            "supported; use extrapolation='continue'"
        )
    if zeroes_nan and step.sparse_output and step.extrapolation not in _EXTENDING:
        raise UnsupportedModelError(
            f"SplineTransformer with handle_missing='zeros' and extrapolation={step.extrapolation!r} is "
            "supported only with sparse_output=False"
        )


def _apply(builder: Builder, operation: str, *operands: Any, **options: Any) -> Slots:
    arrays = np.broadcast_arrays(*operands)
    return builder.apply(operation, *(each.ravel() for each in arrays), **options).reshape(arrays[0].shape)


def _basis(builder: Builder, x: Slots, knots: Floats, degree: int) -> Slots:
    """All the splines. Those that SciPy skips come to 0, and the outer pieces go on beyond the knots."""
    apply, zeros = partial(_apply, builder), _apply(builder, "copy", np.zeros((1, len(x))))
    n_splines = len(knots) - degree - 1
    has_passed = apply("greater_equal", x, knots[degree + 1 : n_splines])
    has_passed = np.vstack([apply("copy", np.ones(len(x))), has_passed, zeros])
    basis, offsets = apply("subtract", has_passed[:-1], has_passed[1:]), apply("subtract", x, knots)
    for order in range(1, degree + 1):
        starts, ends = slice(degree - order + 1, n_splines), slice(degree + 1, n_splines + order)
        widths = knots[ends] - knots[starts]
        shares = apply("divide", basis, np.where(widths == 0, np.inf, widths))
        rising, rest = apply("multiply", shares, offsets[starts]), apply("subtract", knots[ends], x)
        basis = np.vstack([apply("multiply_add", shares, rest, np.vstack([zeros, rising[:-1]])), rising[-1]])
    return basis


def _periodic(step: Any, builder: Builder, x: Slots, knots: Floats, beside: Precision) -> Slots:
    """Some releases wrap the value themselves, before SciPy does or in its place."""
    apply, degree = partial(_apply, builder), step.degree
    first, span = knots[degree], knots[-degree - 1] - knots[degree]
    wraps = [beside] * (not hasattr(step, "_unique_knot_mask"))
    for precision in wraps + [None] * (step.bsplines_[0].extrapolate == "periodic"):
        rounded = partial(apply, precision=precision, round_constants=True)
        x = rounded("add", rounded("remainder", rounded("subtract", x, first), span), first)
    basis = _basis(builder, x if span.all() else apply("select", span, x, 0.0), knots, degree)
    n_distinct = len(basis) - degree
    return np.vstack([apply("add", basis[:degree], basis[n_distinct:]), basis[degree:n_distinct]])


def _extended(step: Any, builder: Builder, x: Slots, knots: Floats, beside: Precision) -> Slots:
    """Beyond the knots, the outermost splines go on level or straight, and the others are 0."""
    apply = partial(_apply, builder)
    rounded = partial(apply, precision=beside, round_constants=True)
    first, last = knots[step.degree], knots[-step.degree - 1]
    basis, is_linear = _basis(builder, x, knots, step.degree), step.extrapolation == "linear"
    if beside is not None:  # a value can then pass for a knot that it is beyond, and SciPy gives NaN
        basis = apply("select", apply("greater", x, last), math.nan, basis)
        basis = apply("select", apply("greater", first, x), math.nan, basis)
    is_outer = np.arange(len(basis))[:, None] < max(step.degree, 2 * is_linear)
    sides = (
        (first, rounded("greater", first, x), is_outer),
        (last, rounded("greater", x, last), is_outer[::-1]),
    )
    for ends, is_beyond, is_kept in sides:
        level, slope = (
            np.array([spline(end, nu) for spline, end in zip(step.bsplines_, ends, strict=True)]).T * is_kept
            for nu in (0, 1)
        )
        beyond: Any = level
        if is_linear:
            beyond = rounded("add", rounded("multiply", rounded("subtract", x, ends), slope), level)
        basis = apply("select", is_beyond, beyond, basis)
    return basis
