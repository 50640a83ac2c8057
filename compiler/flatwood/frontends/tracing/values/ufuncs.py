"""Applies NumPy's ufuncs to numbers, labels, dates and flags."""

from collections.abc import Sequence

import numpy as np

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import integers
from flatwood.frontends.tracing.trace import current, stop
from flatwood.frontends.tracing.values.kinds import (
    Value,
    as_number,
    category_levels,
    has_labels,
    is_float32,
    is_given,
    is_text,
    key_of,
    slot_of,
)
from flatwood.frontends.tracing.values.labels import on_labels
from flatwood.frontends.tracing.values.lookups import isin, isna, look_up
from flatwood.frontends.tracing.values.masks import compute, negate, on_numbers, refuse_gaps, require


def ufunc(name: str, *operands: Value) -> Value:
    """Apply a NumPy ufunc, or one of `arithmetic.FUNCTIONS`."""
    result = compute(name, *operands, by=_ufunc)
    if isinstance(result, Columns) and (columns := nullable_behind(operands)):
        result.schema.keeps_na[key_of(result)] = columns
    return result


def nullable_behind(operands: Sequence[Value]) -> set[int]:
    """Return the input columns whose `pd.NA` the operands would hold, if those had a nullable type."""
    found: set[int] = set()
    for each in (each for each in operands if isinstance(each, Columns)):
        is_input = is_given(each) and each.types[0].is_given
        found |= {slot_of(each)} if is_input else each.schema.keeps_na.get(key_of(each), set())
    return found


def _ufunc(name: str, operands: Sequence[Value]) -> Value:
    if name in ("invert", "add"):  # which take booleans for integers, among objects
        for slot in current().filled.keys() & {
            slot_of(each) for each in operands if isinstance(each, Columns)
        }:
            refuse_gaps(current().filled[slot])
    if any(map(dates.is_time, operands)):
        return dates.operate(name, operands)
    if name.startswith(("less", "greater")) and any(map(dates.is_iso_text, operands)):
        stop("a column of texts would be ordered otherwise than one of dates; compare with a pd.Timestamp")
    if name.startswith(("less", "greater")) and (
        order := next(filter(None, map(category_levels, operands)), None)
    ):
        ranks = {level: rank for rank, level in enumerate(order)}
        return ufunc(name, *(look_up(each, ranks) for each in operands))
    if name == "isnan" and not has_labels(operands[0]):
        operands[0].numbers()
        return isna(operands[0])
    are_compared = name in ("equal", "not_equal") and all(map(is_given, operands))
    if any(map(is_text if are_compared else has_labels, operands)):
        return on_labels(name, operands)
    if name in ("at_least", "at_most"):
        clipped = arithmetic.apply(name, *map(as_number, operands))
        integers.note_step({"at_least": "maximum", "at_most": "minimum"}[name], operands, clipped)
        return clipped
    if name == "invert" or name.startswith("bitwise"):
        for each in operands:
            _expect_flags(each, refuses_integers=name == "invert")
    if name in arithmetic.FUNCTIONS:
        return arithmetic.call_function(name, [*map(as_number, operands)], {})
    return on_numbers(name, operands)


def truth(value: Value) -> Value:
    """Return whether Python counts it as true."""
    if not isinstance(value, Columns):
        return np.bool_(value)
    return (
        value if arithmetic.is_boolean(value) else ufunc("not_equal", value, "" if has_labels(value) else 0)
    )


def as_mask(value: Value) -> Value:
    """Return a value that selects rows, which a number would do by their position."""
    _expect_flags(value, refuses_integers=True)
    if not (arithmetic.is_boolean(value) or isinstance(value, bool | np.bool_)):
        stop("expected a comparison to select rows by; for a column of flags, write `column == 1`")
    return value


def as_flags(column: Columns) -> Columns:
    """Return an input column that the code takes for booleans as a mask, and any other as it is."""
    if not is_given(column) or column.schema.title(slot_of(column)) not in column.conversion.guesses.flags:
        return column
    column.categories.codes(slot_of(column), slot_of(column), [False, True])
    require(isin(column, [False, True]), unknown_category=True)
    mask: Columns = isin(column, [True])
    current().results["flags", slot_of(mask)] = column
    return mask


def _expect_flags(value: Value, refuses_integers: bool) -> None:
    """Note that only booleans will do. Integers would give other results than True and False."""
    if is_given(value) and value.schema.names and not has_labels(value):
        guesses, title = value.conversion.guesses, value.schema.title(slot_of(value))
        if title not in guesses.flags:
            guesses.flags.add(title)
            guesses.revise()
    source = current().results.get(("flags", slot_of(value))) if isinstance(value, Columns) else None
    if refuses_integers and source is not None:
        require(negate(holds_integers(source)), unknown_category=True)


def holds_integers(value: Value) -> Value:
    """Return whether its type is an integer, which the input's types may decide in each call."""
    if not isinstance(value, Columns):
        return np.asarray(value).dtype.kind in "biu"
    kind = value.common_type
    if (integers := kind.is_integer("integer")) is None:
        return not kind.inputs and np.dtype(kind.fixed).kind in "biu"
    # An array of float32 passes every test.
    return ufunc("greater", is_float32(value, integers), is_float32(value, kind.precision))
