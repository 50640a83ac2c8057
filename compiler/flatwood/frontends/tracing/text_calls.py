"""Derives columns by calling a user's function on each text, and finds the type of its results by trial."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dates, derived, examples
from flatwood.frontends.tracing.standin import FUNCTIONS
from flatwood.frontends.tracing.text_functions import SERIES_MARK, program_of
from flatwood.frontends.tracing.text_signs import as_function_of_dict, reads_texts
from flatwood.frontends.tracing.trace import current, unsupported
from flatwood.frontends.tracing.values import Value
from flatwood_runtime.categories import is_missing
from flatwood_runtime.schema import Derivation


def replaced_in(value: Value, mapping: Mapping[Any, Any]) -> Value:
    """Return the texts after `replace(..., regex=True)`, which tries each pattern on them as they came."""
    if not (derived.is_derivable(value) and all(isinstance(each, str | re.Pattern) for each in mapping)):
        unsupported("this form of `replace`")
    if not all(isinstance(each, str) or is_missing(each) for each in mapping.values()):
        unsupported("`replace` of a pattern with a number")
    rules = [(re.compile(old), None if is_missing(new) else new) for old, new in mapping.items()]
    return derived.run(value, "replace(text, rules)", replace=_replace, rules=rules)


def _replace(text: Any, rules: Any) -> Any:
    """This becomes a part of the program."""
    for pattern, new in [rule for rule in rules if isinstance(text, str) and rule[0].search(text)]:
        if isinstance(text, str):
            text = pattern.sub(new, text) if new is not None else math.nan if pattern.search(text) else text
    return text


def is_text_function(function: Any, value: Value) -> bool:
    """Return whether a function of each value is one to derive a column with."""
    return (
        derived.is_derivable(value)
        and not (dates.is_time(value) or value.categories.holds_numbers(int(value.origins[0])))
        and reads_texts(function)
    )


def applied(function: Any, value: Value, skips_missing: bool = False) -> Value:
    """Return the one column that a function makes of each text."""
    call = "text if is_gap(text) else function(text)" if skips_missing else "function(text)"
    found = results_of(call, value, function=function, is_gap=is_missing)
    return found.whole if isinstance(found, Several) else found


def applied_to(series: Any, function: Any, args: Any, options: Any) -> Any:
    """Return what `Series.apply` does."""
    call = "function(text, *args, **options)" if args or options else "function(text)"
    return _as_pandas(
        series, results_of(call, *series._values, function=function, args=args, options=options)
    )


def applied_to_rows(frame: Any, function: Any, expands: bool) -> Any:
    """Return what `apply` does with `axis=1`, or None unless the function is one that loops over texts."""
    if not (current().given.conversion.guesses.derives and (found := as_function_of_dict(function))):
        return None
    function, names = found
    columns = [frame[name] for name in names]
    if not all(is_text_function(function, *each._values) for each in columns):
        return None
    call, value = "function(dict(zip(names, text)))", packed([each._values[0] for each in columns])
    results = results_of(call, value, function=function, names=names, dict=dict, zip=zip)
    return _as_pandas(columns[0].rename(None), results, expands)


def packed(columns: Sequence[Value]) -> Value:
    """Return one column that holds a tuple of each row's texts."""
    first = derived.derive(columns[:1], "pack")
    return reduce(lambda some, more: derived.derive([some, more], "append"), columns[1:], first)


def _as_pandas(like: Any, found: Any, expands: bool = False) -> Any:
    if isinstance(found, Several) and (found.is_series or expands):
        return FUNCTIONS["pandas.DataFrame"]({key: like._like([each]) for key, each in found.items()})
    return like._like([found.whole if isinstance(found, Several) else found])


def results_of(call: str, value: Value, **names: Any) -> Any:
    """Return the column that a Python expression makes of each `text`, with the objects that it names.

    If its results are lists, dicts or series of one shape, that is a `Several`.
    """
    value.conversion.guesses.has_met_texts = True
    source = program_of(call, **names)
    results = _tried(value, Derivation("python", (derived.column_of(value, True),), (source, False)))
    column = _typed(value, source, results)
    shapes = {tuple(each) if isinstance(each, dict) else _positions(each) for each in results}
    if len(shapes) > 1 or not (keys := shapes.pop()):
        return column
    several = Several(
        {
            key: _typed(column, program_of("text[key]", key=key), [each[key] for each in results])
            for key in keys
            if key != SERIES_MARK
        }
    )
    several.whole, several.is_series = column, SERIES_MARK in keys
    several.are_named = isinstance(results[0], dict)
    return several


class Several(dict[Any, Value]):
    """The columns of a function's results, by key or position. `whole` holds the results themselves."""

    whole: Value
    is_series: bool
    are_named: bool


def _positions(result: Any) -> tuple[int, ...]:
    return tuple(range(len(result))) if isinstance(result, list | tuple) else ()


def _tried(value: Value, step: Derivation) -> list[Any]:
    """Return a step's results for some texts, which show their type."""
    steps, guesses = value.schema.derived, value.conversion.guesses
    lineage = list(steps.lineage(step.sources[0]))
    own = {**{column: steps.steps[column] for column in sorted(lineage) if column in steps.steps}, -1: step}
    made_up = examples.texts_for(own.values())
    given = {
        column: [
            *examples.own_values(guesses.data, value.schema.names and value.schema.names[column]),
            *made_up,
        ]
        for column in lineage
        if column not in own
    }
    results = examples.evaluate(own, given)[-1]
    if found := [each for each in results if each is not examples.FAILED and not is_missing(each)]:
        return found
    raise UnsupportedModelError(
        "the function of one text gives no result for any that was tried; pass some rows as data= or --data"
    )


def _typed(value: Value, source: str, results: Sequence[Any]) -> Value:
    kinds: dict[type, Any] = {bool: bool | np.bool_, int: Integral | np.bool_, float: Real | np.bool_}
    known = [each for each in results if not is_missing(each)]
    kind = next((kind for kind, types in kinds.items() if all(isinstance(x, types) for x in known)), str)
    return derived.derive([value], "python", source, kind is bool, kind=kind)
