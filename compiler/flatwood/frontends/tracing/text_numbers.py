"""Makes numbers of texts, in columns that may as well hold numbers: see `schema.Parsing`."""

import math
from collections.abc import Mapping
from typing import Any

from flatwood.frontends.columns import Columns
from flatwood.frontends.derived import derive, is_derivable
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.trace import current, stop
from flatwood.frontends.tracing.values import Value
from flatwood.ir import Categories
from flatwood_runtime.categories import as_number as spelled_number
from flatwood_runtime.categories import is_missing
from flatwood_runtime.schema import Parsing


def as_number(value: Value, errors: str) -> Value:
    """Return what `pd.to_numeric` does."""
    if values.levels_of(value) is None and errors == "coerce" and values.slot_of(value) in current().replaced:
        value.conversion.guesses.wants_derived = True
        if is_derivable(current().replaced[values.slot_of(value)][0]):
            texts, words = current().replaced.pop(values.slot_of(value))
            value = derive([texts], "swap", _words_in(words))
    if not values.has_labels(value):
        return _parsed(value, {}, errors == "coerce")
    return (
        derive([value], "number", errors, kind=float) if is_derivable(value) else values.astype(value, float)
    )


def with_words(value: Value, mapping: Mapping[Any, Any]) -> Value:
    """Return a column that is taken for numbers, after a `replace` of texts that it may hold after all."""
    words = _words_in(mapping)
    if not (values.is_given(value) or _is_parsed(value) or _is_filled(value)):
        return value
    swapped = value.schema.swapped.setdefault(int(value.origins[0]), set())
    if not swapped.isdisjoint(words) and value.conversion.guesses.data is None:
        stop("the model does not say which columns hold texts; pass some of its rows as data= or --data")
    swapped.update(each for pair in mapping.items() if {*map(type, pair)} == {str} for each in pair)
    if not words or (_is_filled(value) and None in words.values()):
        return value
    if any(
        spelled_number(word) not in (None, number) for word, number in words.items() if word[-1:].isdigit()
    ):
        # The runtime would parse such a word, so the column takes no texts.
        value.categories.declare(values.slot_of(value), int(value.origins[0]), Categories("numeric", ()))
        return value
    # The result is no input any more, which a later step may need, so it waits for the second conversion.
    value.conversion.guesses.wants_derived = True
    return _parsed(value, words, False) if value.conversion.guesses.derives else value


def _words_in(mapping: Mapping[Any, Any]) -> dict[str, float | None]:
    return {
        str(word): None if is_missing(number) else float(number)
        for word, number in mapping.items()
        if isinstance(word, str)
        and (is_missing(number) or (not isinstance(number, str) and math.isfinite(number)))
    }


def _is_parsed(value: Value) -> bool:
    return values.levels_of(value) is None and values.slot_of(value) in value.schema.parsed.values()


def _is_filled(value: Value) -> bool:
    return isinstance(value, Columns) and values.slot_of(value) in value.schema.filled


def _parsed(value: Value, words: dict[str, float | None], coerces: bool) -> Value:
    is_input = values.is_given(value) or _is_parsed(value) or (_is_filled(value) and not coerces)
    if not (words or coerces) or not is_input:
        return values.ufunc("positive", value)
    column, schema = int(value.origins[0]), value.schema
    number = values.ufunc("positive", value) if values.is_given(value) else value
    if column not in schema.parsed or number is value:
        old = schema.parsings.get(column, Parsing(column, {}))
        words = old.words if old.coerces else {**words, **old.words}
        schema.parsings[column] = Parsing(column, words, coerces or old.coerces)
        schema.parsed[column] = values.slot_of(number)
    elif schema.parsings[column] != (column, words, coerces):  # it is read in two ways
        schema.parsings[column], schema.parsed[column] = Parsing(column, {}), -1
    return number
