"""Combines masks, and refuses the rows on which one fails."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import integers
from flatwood.frontends.tracing.trace import current
from flatwood.frontends.tracing.values.kinds import Value, as_column, as_number, derived, key_of
from flatwood.frontends.tracing.values.lookups import isna


def compute(name: str, *operands: Value, by: Callable[[str, Sequence[Value]], Value] | None = None) -> Value:
    """Apply a NumPy ufunc to numbers, or have `by` apply it. The same operands give the same column."""
    if not any(isinstance(each, Columns) for each in operands):
        operands = tuple(each[0] if isinstance(each, np.ndarray) else each for each in operands)
        with np.errstate(all="ignore"):
            return getattr(np, name)(*operands)
    key, results = (name, *map(key_of, operands)), current().results
    if key not in results:
        results[key] = (by or on_numbers)(name, operands)
        integers.note_step(name, operands, results[key])
    return results[key]


def on_numbers(name: str, operands: Sequence[Value]) -> Value:
    """Apply a ufunc to numbers, of which None is NaN."""
    return arithmetic.call_ufunc(name, [math.nan if each is None else as_number(each) for each in operands])


def negate(mask: Value) -> Value:
    """Return `not mask`."""
    return compute("logical_not", mask)


def all_of(masks: Iterable[Value]) -> Value:
    """Return whether every mask holds."""
    return reduce(partial(compute, "logical_and"), [*masks] or [np.True_])


def any_of(masks: Iterable[Value]) -> Value:
    """Return whether some mask holds."""
    return reduce(
        partial(compute, "logical_or"), [each for each in masks if each is not np.False_] or [np.False_]
    )


def copied_mask(mask: Columns) -> Columns:
    """Return the same mask in a slot of its own."""
    return derived(mask, mask.builder.apply("copy", mask.slots), arithmetic.BOOLEAN)


def require(mask: Value, unknown_category: bool = False) -> None:
    """Refuse the rows on which a mask fails, as the source does by raising an error."""
    mask = as_column(any_of([mask, *map(negate, current().guards)]))
    marks = mask.builder.apply("select", mask.slots, 0.0, math.nan)
    mask.builder.require(
        marks, mask.origins, allow_nan=False, limit=math.inf, unknown_category=unknown_category
    )


def refuse_gaps(value: Value) -> None:
    """Refuse the rows that lack it, where the source's results then depend on the batch or on its types."""
    current().refuses_gaps = True
    require(negate(isna(value)))
