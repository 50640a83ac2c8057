"""Turns rows of numbers back into input as users pass it, for a library to score."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from flatwood.frontends.imported import ObjectColumns
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import Floats
from flatwood_runtime.schema import Category


def decoder(
    schema: Schema, texts: Mapping[float, Category] | None = None, objects: ObjectColumns | None = None
) -> Callable[[Floats], Any]:
    """Return a function that makes a DataFrame of rows, if the schema has names or labels.

    texts: a text for each hash that a "hashed" column should be able to show.
    objects: the oracle's `object_columns`.
    """
    return partial(_decode, schema, texts or {}, objects or {})


def _decode(schema: Schema, texts: Mapping[float, Category], wanted: ObjectColumns, rows: Floats) -> Any:
    encoded = {column: c for column, c in schema.categories.items() if c.kind != "numeric"}
    objects = {column: _numbers(rows[:, column], missing) for column, missing in wanted.items()}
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
        elif column in wanted or _needs_objects(known):
            frame.isetitem(column, pd.Series(values, dtype=object))
        else:
            frame.isetitem(column, pd.Series(values).infer_objects())
    return frame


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
    choices = np.array([*categories.values, unseen, math.nan], object)
    known = (codes >= 0) & (codes < count) & (codes == np.trunc(codes))
    return choices[np.where(known, codes, count + np.isnan(codes)).astype(np.intp)]


def _unseen(categories: Categories) -> str | float:
    """A value of the column's own type that it does not know."""
    if any(isinstance(value, str) for value in categories.values):
        return max((value for value in categories.values if isinstance(value, str)), key=len) + "?"
    return max((int(value) for value in categories.values if value is not None), default=0) + 1
