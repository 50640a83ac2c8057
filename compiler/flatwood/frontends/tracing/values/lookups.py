"""Looks a value up among fixed ones."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing.trace import current
from flatwood.frontends.tracing.values.kinds import (
    Value,
    as_column,
    category_levels,
    code_of,
    derived,
    has_labels,
    key_of,
    levels_of,
    made,
    slot_of,
)
from flatwood_runtime.categories import is_missing


def isna(value: Value) -> Value:
    """Return whether it is missing, which is known without knowing whether it holds labels."""
    if not isinstance(value, Columns):
        return np.bool_(is_missing(value))
    results, key = current().results, ("isna", slot_of(value))
    if key not in results:
        value.schema.use(value.origins)
        value.categories.read_anything(slot_of(value))
        value.schema.gap_tests[slot_of(value)] += 1
        is_known = value.builder.apply("equal", value.slots, value.slots)
        results[key] = derived(value, value.builder.apply("equal", is_known, 0.0), arithmetic.BOOLEAN)
        current().gaps.add(key_of(results[key]))
    return results[key]


def isin(value: Value, members: Iterable[Any]) -> Value:
    """Return whether it is among the members, of which NaN stands for a missing value."""
    members = list(members)
    if isinstance(value, Columns) and (dates.is_time(value) or any(map(dates.is_time, members))):
        value, members = dates.as_keys(value, members)
    results, key = current().results, ("isin", key_of(value), repr(members))
    if key not in results:
        results[key] = look_up(value, dict.fromkeys(members, True), False)
    return results[key]


def look_up(value: Value, mapping: Mapping[Any, Any], default: Any = math.nan) -> Value:
    """Return each value's entry, a number or a label. A key that is NaN or None is for missing values."""
    missing = next((each for key, each in mapping.items() if is_missing(key)), default)
    mapping = {key: each for key, each in mapping.items() if not is_missing(key)}
    if not isinstance(value, Columns):
        return missing if is_missing(value) else mapping.get(value, default)
    outcomes = [*mapping.values(), default, missing]
    levels = list(dict.fromkeys(each for each in outcomes if not is_missing(each)))
    are_labels = not all(isinstance(each, int | float | np.number | np.bool_) for each in levels)
    *numbers, default, missing = (
        math.nan if is_missing(each) else code_of(None, each) if are_labels else float(each)
        for each in outcomes
    )
    if not mapping:
        value.categories.read_anything(slot_of(value))
    found = value.map({**dict(zip(mapping, numbers, strict=True)), math.nan: missing}, default)
    if are_labels:
        return made(value, found.slots, levels)
    if all(isinstance(each, bool | np.bool_) for each in outcomes):
        return derived(value, found.slots, arithmetic.BOOLEAN)
    value.categories.levels[slot_of(found)] = levels
    return found


def is_spelled(value: Value, text: str) -> Value:
    """Return whether it is the label or the number that a name such as "size_3" ends in."""
    if (levels := levels_of(value)) is not None:
        return isin(value, [each for each in levels if str(each) == text])
    try:
        return isin(value, [text if has_labels(value) else float(text)])
    except ValueError:
        return isin(value, [text])


def as_category(value: Value, levels: Sequence[Any]) -> Value:
    """Return it in pandas' category type, in which any other value is missing."""
    result = as_column(look_up(value, {each: each for each in levels}))
    result.categories.typed[slot_of(result)] = list(levels)
    return result


def without_category_type(value: Value) -> Value:
    """Return the values of a category column as plain ones."""
    if levels := category_levels(value):
        return look_up(value, {each: each for each in levels})
    return value
