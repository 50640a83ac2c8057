"""Puts other values for missing ones, or for given ones."""

import math
from collections.abc import Mapping
from typing import Any

from flatwood.frontends import arithmetic, dates, texts
from flatwood.frontends.columns import Columns
from flatwood.frontends.derived import derive, is_derivable
from flatwood.frontends.tracing import integers
from flatwood.frontends.tracing.trace import current
from flatwood.frontends.tracing.values.choices import select
from flatwood.frontends.tracing.values.kinds import (
    FLOAT64,
    Value,
    category_levels,
    code_of,
    derived,
    has_labels,
    is_given,
    is_text,
    levels_of,
    slot_of,
)
from flatwood.frontends.tracing.values.lookups import as_category, isin, isna, look_up
from flatwood.frontends.tracing.values.masks import copied_mask, refuse_gaps, require
from flatwood.frontends.tracing.values.ufuncs import ufunc
from flatwood_runtime.categories import is_missing


def fillna(value: Value, fill: Value) -> Value:
    """Return the value with `fill` for a missing one."""
    if arithmetic.is_boolean(value):
        if fill is False and slot_of(value) in current().unfilled:
            text, found = current().unfilled[slot_of(value)]
            value = copied_mask(found)
            current().filled[slot_of(value)] = text
        return value
    if dates.is_time(value) or dates.is_time(fill):
        return select(isna(value), fill, value)
    if levels := category_levels(value):
        return as_category(look_up(value, {**{each: each for each in levels}, math.nan: fill}), levels)
    if isinstance(fill, str) and is_given(value) and not value.categories.takes_text(slot_of(value)):
        refuse_gaps(value)
        return value
    if is_derivable(value) and has_labels(value) and is_derivable(fill):
        return derive([value, fill], "fill")
    if is_derivable(value) and has_labels(value) and isinstance(fill, int | float) and math.isfinite(fill):
        return derive([value], "fill", fill)
    if not isinstance(value, Columns) or has_labels(fill) or is_text(value):
        if isinstance(value, Columns) and not isinstance(fill, Columns) and levels_of(value) is None:
            code = 0.0 if value.categories.is_joined(slot_of(value)) else code_of(value, fill)
            slots = value.builder.apply("replace_nan", value.slots, code)
            value.categories.pass_codes(slots, value.slots)
            texts.note_filled(value, slots.tolist(), [fill])
            return derived(value, slots, FLOAT64)
        return select(isna(value), fill, value)
    filled = arithmetic.apply("replace_nan", value, fill)
    integers.note_same(value, filled)
    if is_given(value):
        value.schema.filled.add(slot_of(filled))
    if (levels := levels_of(value)) is not None and not isinstance(fill, Columns):
        value.categories.levels[slot_of(filled)] = list(dict.fromkeys([*levels, fill]))
    return filled


def replace_values(value: Value, mapping: Mapping[Any, Any]) -> Value:
    """Return the value with the mapping's keys replaced, and all else as it is."""
    if (levels := levels_of(value)) is not None:
        return look_up(value, {**{each: each for each in levels}, **mapping})
    swaps = {key: None if is_missing(each) else each for key, each in mapping.items()}
    if is_derivable(value) and all(
        isinstance(k, str) and isinstance(v, str | None) for k, v in swaps.items()
    ):
        return derive([value], "swap", swaps)
    replaced = current().replaced
    if is_half_replaced(value) and any(isinstance(key, str) for key in mapping):
        value, earlier = replaced.pop(slot_of(value))
        mapping = {**mapping, **{key: mapping.get(each, each) for key, each in earlier.items()}}
    from_labels = has_labels(value) or any(isinstance(key, str) for key in mapping)
    puts = [each for key, each in mapping.items() if isinstance(key, str) and not is_missing(each)]
    are_numbers = puts and not any(isinstance(each, str) for each in mapping.values())
    if are_numbers and value.categories.becomes_numbers(int(value.origins[0])):
        # Only numbers are meant to be left. `require_replaced` refuses the labels that would be.
        numbers = look_up(value, mapping)
        del value.categories.levels[slot_of(numbers)]
        replaced[slot_of(numbers)] = value, dict(mapping)
        return numbers
    if from_labels or any(isinstance(each, str) for each in mapping.values()):
        value.categories.codes(slot_of(value), int(value.origins[0]), [])
    result = value
    for key, each in mapping.items():
        result = select(isna(value) if is_missing(key) else ufunc("equal", value, key), each, result)
    return result


def is_half_replaced(value: Value) -> bool:
    """Return whether `replace` has put numbers for some of its labels, and others may be left."""
    return isinstance(value, Columns) and slot_of(value) in current().replaced


def require_replaced() -> None:
    """Refuse the rows in which `replace` has left a label among numbers."""
    for column, mapping in current().replaced.values():
        require(isin(column, [math.nan, *mapping]), unknown_category=True)
