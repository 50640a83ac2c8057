"""What is known about a value, and how a constant or a label becomes a column."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing.trace import current, stop, unsupported
from flatwood.ir import Precision, Slots
from flatwood_runtime.categories import is_missing

Value: TypeAlias = Any

FLOAT64 = ColumnType(None)
# The least integer that float32 cannot hold.
_NOT_FLOAT32 = 2.0**24 + 1


def slot_of(column: Columns) -> int:
    """Return the one slot of a column."""
    return int(column.slots[0])


def key_of(value: Value) -> Any:
    """Return what only equal values share."""
    return (slot_of(value), value.types[0]) if isinstance(value, Columns) else repr(value)


def is_given(value: Value) -> bool:
    """Return whether it is an input column that no step has changed."""
    return isinstance(value, Columns) and slot_of(value) == value.origins[0]


def has_labels(value: Value) -> bool:
    """Return whether it is known to hold labels, as opposed to numbers."""
    if isinstance(value, Columns):
        return value.categories.holds_codes(slot_of(value), int(value.origins[0]))
    return not isinstance(value, int | float | np.number | np.bool_ | np.ndarray) and not is_missing(value)


def is_text(value: Value) -> bool:
    """Return whether it holds labels. An input column is taken for numbers until a later step objects."""
    if is_given(value) and not has_labels(value):
        return bool(value.categories.guess_text(slot_of(value)))
    return has_labels(value)


def may_be_text(*row: Value) -> bool:
    """Return the same of any of them, where a wrong guess matters only if a step reads the column."""
    unknown = [each for each in row if is_given(each) and not has_labels(each)]
    for each in unknown:
        each.categories.guess_text(slot_of(each), is_binding=False)
    if any(map(has_labels, row)):  # whatever the others hold
        return True
    for each in unknown:
        each.categories.if_needed(slot_of(each), lambda value=each: is_text(value) or value)
    return False


def levels_of(value: Value) -> Sequence[Any] | None:
    """Return all that a column can hold but NaN, if that is known."""
    if not isinstance(value, Columns):
        return [] if is_missing(value) else [value.item() if isinstance(value, np.ndarray) else value]
    return [False, True] if arithmetic.is_boolean(value) else value.categories.levels.get(slot_of(value))


def with_levels(column: Columns, levels: Iterable[Any]) -> Columns:
    """Note all that a column can hold but NaN."""
    column.categories.levels[slot_of(column)] = list(levels)
    return column


def category_levels(value: Value) -> Sequence[Any] | None:
    """Return the categories of a column in pandas' category type, if they do not depend on the batch."""
    return value.categories.typed.get(slot_of(value)) if isinstance(value, Columns) else None


def likely_dtype(value: Value) -> np.dtype[Any]:
    """Return its type, with float64 for the user's own numbers."""
    if is_text(value):
        return np.dtype(object)
    if isinstance(value, Columns) and dates.is_time(value):
        return np.dtype("m8[us]" if dates.holds_spans(value) else "M8[us]")
    if not isinstance(value, Columns):
        return np.asarray(value).dtype
    kind = value.common_type
    return np.dtype(np.float64 if kind.inputs or kind.floats != frozenset() else kind.fixed)


def split(matrix: Columns) -> list[Columns]:
    """Return each of the columns by itself."""
    plain = replace(matrix, names=None, is_flat=False)
    return [plain.take(slice(at, at + 1)) for at in range(len(matrix.slots))]


def as_column(value: Value, like: Columns | None = None) -> Columns:
    """Return a constant as a column, whose errors name the input column behind `like`."""
    if isinstance(value, Columns):
        return value
    if like is None:
        given = current().given
        like = given.take([given.schema.is_used[given.origins].argmax()])
    if isinstance(value, str):
        return made(like, like.builder.apply("copy", code_of(None, value)), [value])
    number = np.ravel(math.nan if is_missing(value) else value)[0]
    return derived(like, like.builder.apply("copy", float(number)), ColumnType.of(number.dtype))


def as_number(value: Value) -> Value:
    """Return the value for a step that computes with it."""
    if category_levels(value):
        stop("pandas does not compute with a category column; call astype(float) first")
    return value


def rounded_to(value: Value, kind: ColumnType) -> Value:
    """Return it in a type that may depend on the input."""
    column = as_column(value)
    return derived(column, column.builder.apply("copy", column.numbers(), precision=kind.precision), kind)


def is_float32(like: Columns, precision: Precision) -> Columns:
    """Return 1 in the calls in which a precision means float32, and else 0."""
    if precision not in (results := current().results):
        rounded = like.builder.apply("copy", _NOT_FLOAT32, precision=precision)
        slots = like.builder.apply("greater", _NOT_FLOAT32, rounded)
        results[precision] = derived(like, slots, arithmetic.BOOLEAN)
    return cast(Columns, results[precision])


def derived(like: Columns, slots: Slots, kind: ColumnType) -> Columns:
    """Return new values, whose errors name the input column behind `like`."""
    return like.with_values(slots, kind)


def made(like: Columns, slots: Slots, levels: Sequence[Any]) -> Columns:
    """Return a column of labels that the code has computed."""
    like.categories.make_labels(int(slots[0]), levels)
    return derived(like, slots, FLOAT64)


def code_of(like: Columns | None, label: Any) -> float:
    """Return a label's code in the vocabulary of a column, or among those that steps compute."""
    label = label.item() if isinstance(label, np.generic | np.ndarray) else label
    if is_missing(label):
        return math.nan
    if like is None:
        return current().given.categories.made_code(label)
    return like.categories.codes(slot_of(like), int(like.origins[0]), [label])[0]


def codes_like(like: Columns | None, value: Value) -> Any:
    """Return the slots or the constant that stand for a value's labels, as `code_of` numbers them."""
    if not isinstance(value, Columns):
        return code_of(like, value)
    categories, slot = value.categories, slot_of(value)
    if like is None and categories.is_made(slot):
        return value.slots
    if (levels := levels_of(value)) is not None:
        return value.map({each: code_of(like, each) for each in levels}).slots
    categories.codes(slot, int(value.origins[0]), [])
    if like is None or _vocabulary_key(like) != _vocabulary_key(value):
        unsupported("mixing two columns that may each hold any text")
    return value.slots


def _vocabulary_key(column: Columns) -> Any:
    categories, slot = column.categories, slot_of(column)
    return categories.is_made(slot) or (int(column.origins[0]), categories.n_cleanings.get(slot, 0))
