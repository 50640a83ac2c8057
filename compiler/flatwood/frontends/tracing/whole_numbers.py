"""Where arithmetic on integers differs from that on the floats which hold them: overflow, and -0."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.trace import stop
from flatwood.frontends.tracing.values import Value
from flatwood.ir import Builder
from flatwood.ir.steps import INEXACT_OPERATIONS, Apply, is_slots

_PRODUCTS = ("multiply", "square", "power")
_SUMS = ("add", "subtract", "negative")
_MAKE_MINUS_ZERO = ("multiply", "truncate", "floor_divide", "remainder")


def as_integers_do(ufunc: Callable[..., Value], name: str, *operands: Value) -> Value:
    """Call `ufunc(name, *operands)`. Rows on which a type that the code chose would overflow are refused."""
    if name in ("divide", "floor_divide"):
        operands = operands[0], _without_minus_zero(operands[1])
    if name in (*INEXACT_OPERATIONS, "sqrt") and name != "power" and all(map(_is_one_byte, operands)):
        stop(f"np.{name} of booleans or int8 is computed in float16; call astype(float) first")
    result = ufunc(name, *operands)
    if name in (*_PRODUCTS, *_SUMS) and isinstance(result, Columns) and _is_fixed_integer(result):
        ends = np.iinfo(result.common_type.fixed)
        if ends.dtype == np.uint32 and name in _SUMS:  # as in `isocalendar().week - 26`, on half of all rows
            return replace(values.ufunc("remainder", result, 2.0**32), types=result.types)
        if ends.bits < 64 or name in _PRODUCTS:
            values.require_finite(result, min(ends.max, 2.0**53))
        if not ends.min:
            values.require(values.ufunc("greater_equal", result, 0))
    return result


def _is_fixed_integer(column: Columns) -> bool:
    return not column.common_type.inputs and values.likely_dtype(column).kind in "iu"


def _is_one_byte(value: Value) -> bool:
    is_fixed = isinstance(value, Columns) and not value.common_type.inputs
    return is_fixed and values.likely_dtype(value).itemsize == 1


def _without_minus_zero(divisor: Value) -> Value:
    """Return a divisor whose zeros are positive if it holds integers, so that infinity has the right sign."""
    if not isinstance(divisor, Columns) or not _may_be_minus_zero(divisor.builder, values.slot_of(divisor)):
        return divisor
    if (is_whole := values.holds_integers(divisor)) is False:
        return divisor
    return values.select(values.all_of([is_whole, values.ufunc("equal", divisor, 0)]), 0, divisor)


def _may_be_minus_zero(builder: Builder, slot: int) -> bool:
    pending, seen = [slot], {slot}
    while pending:
        if not isinstance(step := builder.writer_of(pending.pop()), Apply):
            continue
        constants = [each for each in step.operands if not is_slots(each)]
        if step.operation in ("add", "subtract") and any(each.all() for each in constants):
            continue
        is_scaling = step.operation == "multiply" and any((each > 0).all() for each in constants)
        if step.operation in _MAKE_MINUS_ZERO and not is_scaling:
            return True
        new = set(step.reads.tolist()) - seen
        seen |= new
        pending += new
    return False
