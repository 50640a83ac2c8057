"""Turns rows of numbers back into input as users pass it, for a library to score."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends.imported import ObjectColumns
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import Floats
from flatwood_runtime.derived import as_given
from flatwood_runtime.schema import Category, Dates
from flatwood_runtime.spellings import Vocabulary


def decoder(
    schema: Schema, texts: Mapping[float, Category] | None = None, objects: ObjectColumns | None = None
) -> Callable[[Floats], Any]:
    """Return a function that makes a DataFrame of rows, if the schema has names or labels.

    texts: a text for each hash that a "hashed" column should be able to show.
    objects: the oracle's `object_columns`.
    """
    if schema.records:
        return partial(_dicts, schema)
    decode = partial(_decode, as_given(schema), texts or {}, objects or {})
    return (lambda rows: decode(rows[:, : schema.n_given])) if schema.derived else decode


def _decode(schema: Schema, texts: Mapping[float, Category], wanted: ObjectColumns, rows: Floats) -> Any:
    encoded = {column: c for column, c in schema.categories.items() if c.kind != "numeric"}
    objects = {
        column: _numbers(rows[:, column], missing)
        for column, missing in wanted.items()
        if column < schema.n_inputs
    }
    objects |= {column: _labels(categories, texts, rows[:, column]) for column, categories in encoded.items()}
    if schema.names is None and not (objects or schema.dates):
        return rows
    try:
        import pandas as pd
    except ImportError:
        table = rows.astype(object) if objects else rows
        for column, values in objects.items():
            table[:, column] = values
        return table

    frame = pd.DataFrame(rows[:, : schema.n_inputs], columns=schema.names)
    for column, values in objects.items():
        known = encoded[column].values if column in encoded else ()
        if column in encoded and encoded[column].kind == "coded":
            frame.isetitem(column, pd.Categorical(values, categories=list(known)))
        elif column in schema.tables.tested:
            frame.isetitem(column, pd.Series(values, dtype="str"))
        elif column in wanted or _needs_objects(known):
            frame.isetitem(column, pd.Series(values, dtype=object))
        else:
            frame.isetitem(column, pd.Series(values).infer_objects())
    for column, rule in schema.dates.items():
        frame.isetitem(column, decode_dates(rule, rows[:, column]))
    return frame


def decode_dates(rule: Dates, microseconds: Floats) -> Any:
    """Return a pandas Series of the dates."""
    import pandas as pd

    counts = np.where(np.isnan(microseconds), np.iinfo(np.int64).min, microseconds.astype(np.float64))
    dates = pd.Series(counts.astype(np.int64).view("M8[us]"))
    return dates.dt.tz_localize("UTC") if rule.needs_zone else dates


def spellings_of(categories: Categories) -> list[Category]:
    """Return, for each category of a column that is cleaned, an untidy text that becomes it if any does."""
    find, spellings = Vocabulary(categories).find, []
    # A label that is a part of a text may be found in a row of its copies.
    gaps = ["", *(each.arguments[0] or " " for each in categories.cleanings if each.method == "split")]
    # One that tells which tests a text passes may be found among the texts that they look for.
    tests = [test for each in categories.cleanings if each.method == "test" for test in each.arguments]
    sought = tuple(text for test in tests for text in re.findall(r"[\w -]+", str(test[1]).replace("\\", "")))
    for code, label in enumerate(categories.values):
        forms = (label.upper(), label.lower(), label) if isinstance(label, str) else sought
        repeats = (gap.join([form] * 8) for form in forms for gap in gaps)
        tried = [*(f" {form} " for form in forms), *forms, *repeats]
        spellings.append(next((text for text in tried if find(text) == code), label and str(label)))
    return [each if each is None else str(each) for each in spellings]


def _dicts(schema: Schema, rows: Floats) -> Any:
    """(rows,) dicts whose keys are the inputs' own names, without the values that count as absent."""
    names, is_stored = np.array(schema.names, object), rows != 0 if schema.absent == 0 else ~np.isnan(rows)
    pairs = (zip(names[at], row[at].tolist(), strict=True) for row, at in zip(rows, is_stored, strict=True))
    return np.array(list(map(dict, pairs)), object)


def _needs_objects(known: Sequence[Category]) -> bool:
    """Texts do, and so do integers that a NaN beside them would round to floats."""
    is_huge = any(isinstance(value, int) and value != float(value) for value in known)
    return is_huge or all(isinstance(value, str | None) for value in known)


def _numbers(numbers: Floats, missing: float | None) -> Any:
    """(rows,) objects."""
    return np.array([missing if math.isnan(each) else each for each in numbers.tolist()], object)


def _labels(categories: Categories, texts: Mapping[float, Category], codes: Floats) -> Any:
    """(rows,) objects. A code that stands for no known value becomes an unseen or a missing one."""
    if categories.kind == "hashed":
        return np.array([texts.get(c, f"unseen {c}") if c == c else c for c in codes.tolist()], object)
    count = len(categories.values)
    unseen = math.nan if categories.kind == "coded" else _unseen(categories)
    values = spellings_of(categories) if categories.cleanings else categories.values
    choices = np.array([*values, unseen, math.nan], object)
    known = (codes >= 0) & (codes < count) & (codes == np.trunc(codes))
    return choices[np.where(known, codes, count + np.isnan(codes)).astype(np.intp)]


def _unseen(categories: Categories) -> str | float:
    """A value of the column's own type that it does not know."""
    texts = [value for value in categories.values if isinstance(value, str)]
    if texts or categories.cleanings:
        return "?" + max(texts, key=len, default="") + "?"
    return max((int(value) for value in categories.values if value is not None), default=0) + 1
