"""Chooses among values, row by row."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing.trace import current, unsupported
from flatwood.frontends.tracing.values.kinds import (
    FLOAT64,
    Value,
    as_column,
    as_number,
    codes_like,
    derived,
    has_labels,
    key_of,
    levels_of,
    made,
    slot_of,
)
from flatwood.frontends.tracing.values.lookups import isin, isna, look_up
from flatwood.frontends.tracing.values.masks import all_of, compute, negate
from flatwood_runtime.categories import is_missing


def select(mask: Value, yes: Value, no: Value) -> Value:
    """Return `yes` where the mask holds, and `no` elsewhere."""
    if not isinstance(mask, Columns):
        return yes if mask else no
    if dates.is_time(yes) or dates.is_time(no):
        return dates.operate("where", [yes, no], mask)
    if not (has_labels(yes) or has_labels(no)):
        yes, no = (math.nan if each is None else as_number(each) for each in (yes, no))
        chosen = arithmetic.apply("select", mask, yes, no)
    else:
        yes, no = _equally_cleaned(mask, yes, no)
        # An open vocabulary cannot be translated, so the result shares it.
        like = next((each for each in (yes, no) if levels_of(each) is None), None)
        slots = mask.builder.apply("select", mask.numbers(), codes_like(like, yes), codes_like(like, no))
        if like is None:
            chosen = made(mask, slots, [])
        else:
            like.schema.use(like.origins)
            like.categories.pass_codes(slots, like.slots)
            chosen = derived(like, slots, FLOAT64)
    if (one := levels_of(yes)) is not None and (other := levels_of(no)) is not None:
        chosen.categories.levels[slot_of(chosen)] = list(dict.fromkeys([*one, *other]))
    return chosen


def _equally_cleaned(mask: Columns, yes: Value, no: Value) -> tuple[Value, Value]:
    """Return the two sides of a choice. A text's code does not keep the spelling that cleaning removed."""
    if any(levels_of(each) is not None for each in (yes, no)):
        return yes, no
    surplus = mask.categories.n_cleanings.get(slot_of(yes), 0) - mask.categories.n_cleanings.get(
        slot_of(no), 0
    )
    if surplus and key_of(mask) != key_of(negate(isna(no)) if surplus > 0 else isna(yes)):
        unsupported("choosing between a text as it is and as it is cleaned")
    return math.nan if surplus < 0 else yes, math.nan if surplus > 0 else no


def require_finite(value: Value, limit: float) -> None:
    """Refuse the rows on which it is NaN, or larger than the limit."""
    as_column(select(all_of(current().guards), value, 0)).check(limit)


def tabulate(function: Callable[..., Any], *operands: Value) -> Value:
    """Call a function on every combination of the values that some columns can hold, and look it up."""
    at = next((at for at, each in enumerate(operands) if isinstance(each, Columns)), None)
    if at is None:
        return function(*operands) if not any(map(is_missing, operands)) else math.nan
    if (levels := levels_of(column := operands[at])) is None:
        column.categories.doubt_text(int(column.origins[0]))
        unsupported("such an operation on texts, which may be any,")
    found = {each: tabulate(function, *operands[:at], each, *operands[at + 1 :]) for each in levels}
    if not any(isinstance(each, Columns) for each in found.values()):
        return look_up(column, found)
    return reduce(lambda rest, each: select(isin(column, [each]), found[each], rest), found, math.nan)


def combined_key(parts: Sequence[Value], keys: Sequence[tuple[Any, ...]]) -> tuple[Value, list[Any]]:
    """Return one column that tells these combinations of values apart, and what it holds for each."""
    if len(parts) == 1:
        return parts[0], [key[0] for key in keys]
    column, numbers = 0, [0] * len(keys)
    for at, part in enumerate(parts):
        codes = {label: code for code, label in enumerate(dict.fromkeys(key[at] for key in keys))}
        column = compute("add", compute("multiply", column, len(codes)), look_up(part, codes))
        numbers = [number * len(codes) + codes[key[at]] for number, key in zip(numbers, keys, strict=True)]
    if max(numbers, default=0) >= 2**53:
        unsupported("a key with so many combinations")
    return column, numbers
