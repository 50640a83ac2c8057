"""Turns rows of numbers back into input as users pass it, for a library to score."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import Floats
from flatwood.ir.schema import Category


def decoder(schema: Schema, texts: Mapping[float, Category] | None = None) -> Callable[[Floats], Any]:
    """Return a function that makes a DataFrame of rows, if the schema has names or labels.

    texts: a text for each hash that a "hashed" column should be able to show.
    """
    return partial(_decode, schema, texts or {})


def _decode(schema: Schema, texts: Mapping[float, Category], rows: Floats) -> Any:
    encoded = {column: c for column, c in schema.categories.items() if c.kind != "numeric"}
    objects = {
        column: _numbers(rows[:, column], column in schema.wants_none) for column in schema.wants_objects
    }
    objects |= {column: _labels(categories, texts, rows[:, column]) for column, categories in encoded.items()}
    if schema.names is None and not objects:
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
        elif column in schema.wants_objects or _needs_objects(known):
            frame.isetitem(column, pd.Series(values, dtype=object))
        else:
            frame.isetitem(column, pd.Series(values).infer_objects())
    return frame


def _needs_objects(known: Sequence[Category]) -> bool:
    """Texts do, and so do integers that a NaN beside them would round to floats."""
    is_huge = any(isinstance(value, int) and value != float(value) for value in known)
    return is_huge or all(isinstance(value, str | None) for value in known)


def _numbers(numbers: Floats, with_none: bool) -> Any:
    """(rows,) objects."""
    return np.array([None if with_none and math.isnan(each) else each for each in numbers.tolist()], object)


def _labels(categories: Categories, texts: Mapping[float, Category], codes: Floats) -> Any:
    """(rows,) objects. A code that stands for no known value becomes an unseen or a missing one."""
    if categories.kind == "hashed":
        return np.array([texts.get(c, f"unseen {c}") if c == c else c for c in codes.tolist()], object)
    count = len(categories.values)
    unseen = math.nan if categories.kind == "coded" else _unseen(categories)
    choices = np.array([*categories.values, unseen, math.nan], object)
    known = (codes >= 0) & (codes < count) & (codes == np.trunc(codes))
    return choices[np.where(known, codes, count + np.isnan(codes)).astype(np.intp)]


def _unseen(categories: Categories) -> str | float:
    """A value of the column's own type that it does not know."""
    if any(isinstance(value, str) for value in categories.values):
        return max((value for value in categories.values if isinstance(value, str)), key=len) + "?"
    return max((int(value) for value in categories.values if value is not None), default=0) + 1
