"""Compares, joins and cleans columns of labels."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from flatwood.frontends import arithmetic, dates, spellings, texts
from flatwood.frontends.columns import Columns
from flatwood.frontends.conversion.categories import UNKNOWN
from flatwood.frontends.derived import derive, is_derivable
from flatwood.frontends.tracing.trace import current, stop, unsupported
from flatwood.frontends.tracing.values.choices import combined_key, select, tabulate
from flatwood.frontends.tracing.values.kinds import (
    Value,
    codes_like,
    derived,
    has_labels,
    is_given,
    key_of,
    levels_of,
    slot_of,
)
from flatwood.frontends.tracing.values.lookups import (
    isin,
    isna,
    look_up,
)
from flatwood.frontends.tracing.values.masks import (
    any_of,
    copied_mask,
    negate,
    refuse_gaps,
)
from flatwood.ir.steps import Apply
from flatwood_runtime.categories import is_missing
from flatwood_runtime.spellings import CASINGS, METHODS

_KEEP_GAPS = frozenset({*CASINGS, "strip", "lstrip", "rstrip"})


def on_labels(name: str, operands: Sequence[Value]) -> Value:
    """Apply a ufunc to operands of which some hold labels."""
    if name in ("equal", "not_equal"):
        column, other = sorted(operands, key=lambda each: levels_of(each) is not None)
        column, other = (column, other) if isinstance(column, Columns) else (other, column)
        if isinstance(other, Columns):
            same = _equal(column, other)
        else:
            same = isin(column, [] if is_missing(other) else [other])
        return same if name == "equal" else negate(same)
    is_open = name == "add" and any(levels_of(each) is None for each in operands)
    if is_open and all(isinstance(each, Columns | str) for each in operands):
        if all(isinstance(each, str) or is_derivable(each) for each in operands):
            glue = (each if isinstance(each, str) else "" for each in operands)
            return derive([each for each in operands if isinstance(each, Columns)], "concatenate", *glue)
        for each in filter(is_given, operands):
            each.categories.codes(slot_of(each), slot_of(each), [])
        columns = [int(each.origins[0]) for each in operands if isinstance(each, Columns)]
        is_crossed = current().given.categories.are_crossed(columns)
        joined = None if is_crossed else texts.concatenate(*operands)
        return crossed(*operands) if joined is None else joined
    return tabulate(lambda *each: getattr(np, name)(*each, dtype=object), *operands)


def _equal(column: Columns, other: Columns) -> Value:
    if is_derivable(column) and is_derivable(other):
        return derive([column, other], "equal", kind=bool)
    if levels_of(other) is None:  # two unknown texts have one code
        unsupported("comparing two columns that may each hold any text")
    same = column.builder.apply("equal", codes_like(column, column), codes_like(column, other))
    return derived(column, same, arithmetic.BOOLEAN)


def crossed(*operands: Value) -> Columns:
    """Return the labels of some columns and texts, end to end.

    The runtime builds no such text. Each label that the model knows is split into those of the columns.
    """
    results = current().results
    parts = [part for each in operands for part in results.get(("parts", key_of(each)), [each])]
    columns = [each for each in parts if isinstance(each, Columns)]
    categories = columns[0].categories
    for each in columns:
        categories.codes(slot_of(each), int(each.origins[0]), [])
    codes = {
        pieces: categories.made_code(label)
        for label in columns[0].conversion.guesses.labels_to_cross()
        for pieces in _splits(label, parts)
    }
    key, keys = combined_key(columns, [*codes])
    found = look_up(key, dict(zip(keys, codes.values(), strict=True)), UNKNOWN)
    result: Columns = select(any_of(map(isna, columns)), math.nan, found)
    categories.make_labels(slot_of(result), None)
    results["parts", key_of(result)] = parts
    return result


def _splits(label: str, parts: Sequence[Value]) -> Iterator[tuple[str, ...]]:
    """Yield each way for the columns among the parts to spell a label."""
    first, *rest = parts
    for end in range(len(label) + 1) if rest else [len(label)]:
        if isinstance(first, Columns) or first == label[:end]:
            for others in _splits(label[end:], rest) if rest else [()]:
                yield (label[:end], *others) if isinstance(first, Columns) else others


def cleaned(value: Value, method: str, *arguments: Any) -> Value:
    """Return a column's texts after one of METHODS."""
    if not all(isinstance(each, str | int | None) for each in arguments):
        unsupported(f"`{method}` with anything but a fixed text or number")
    if not isinstance(value, Columns) or levels_of(value) is not None:
        return tabulate(lambda text: METHODS[method](text, *arguments), value)
    if value.categories.is_made(slot_of(value)):
        if method == "str":  # they are texts already
            return value
        unsupported(f"`{method}` of labels that are joined, or computed and then imputed,")
    if method == "str" and _holds_integers(value):
        return _printed_integers(value)
    if method == "str" and _is_computed(value):
        stop('a computed number is printed as "3" or as "3.0", by its type; call astype(int) first')
    if value.conversion.guesses.derives:
        return derive([value], method, *(() if method == "str" else (None, *arguments)))
    results, key = current().results, (method, slot_of(value), arguments)
    if key not in results:
        results[key] = spellings.clean(value, method, *arguments)
    return results[key]


def _holds_integers(column: Columns) -> bool:
    kind = column.common_type
    return not (kind.inputs or has_labels(column)) and np.dtype(kind.fixed).kind in "iu"


def _is_computed(column: Columns) -> bool:
    """What is only filled or chosen may still turn out to hold texts."""
    step = column.builder.writer_of(slot_of(column))
    is_arithmetic = isinstance(step, Apply) and step.operation not in ("copy", "replace_nan", "select")
    return is_arithmetic and not (has_labels(column) or dates.is_time(column))


def _printed_integers(column: Columns) -> Columns:
    """Return computed integers as texts. As in `crossed`, only the labels that the model knows are made."""
    refuse_gaps(column)  # beside one, 3 is "3.0"
    labels, categories = column.conversion.guesses.labels_to_cross(), column.categories
    codes = {
        int(each): categories.made_code(each) for each in labels if re.fullmatch("0|-?[1-9][0-9]{0,14}", each)
    }
    printed = column.map(codes, UNKNOWN)
    categories.make_labels(slot_of(printed), None)
    return printed


def until_filled(text: Value, found: Value) -> Value:
    """Return the result of a test. A missing text is refused, unless only `fillna(False)` reads that."""
    if current().guards or current().decide or not isinstance(found, Columns):
        _settle_missing(text)
        return found
    if (key := ("unfilled", slot_of(found))) not in (results := current().results):
        results[key] = copied_mask(found)
        current().unfilled[slot_of(results[key])] = text, found
    return results[key]


def require_filled(result: Columns) -> None:
    """Refuse the missing texts whose tests were read as they are."""
    for slot, (text, _) in current().unfilled.items():
        if slot in result.slots or result.builder.is_read(slot):
            _settle_missing(text)


def _settle_missing(text: Value) -> None:
    """Let a missing text fail a test if pandas' usual type does so. The runtime refuses one among objects."""
    made = texts.text_in(text) if isinstance(text, Columns) and levels_of(text) is None else None
    is_given_gap = made and made.fills == (None,) and not made.is_joined and made.methods <= _KEEP_GAPS
    if is_given_gap and has_own_text_type() and not (current().decide or text.conversion.guesses.is_series):
        text.schema.tested.add(int(text.origins[0]))
    else:
        refuse_gaps(text)


def has_own_text_type() -> bool:
    """Return whether pandas keeps texts in another type than objects, as it does from version 3."""
    import pandas as pd

    return bool(pd.Series([""]).dtype != object)
