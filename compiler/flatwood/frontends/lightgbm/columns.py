"""The input of a LightGBM model: its column names, and which columns hold which categories."""

from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.lightgbm.text import Saved
from flatwood.frontends.native import given_names
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import Floats, ensure

# The most pairs of a category list and a column that are weighed against each other.
_MAX_PAIRS = 1 << 23


def schema_of(saved: Saved) -> Schema:
    codes = {
        column: sorted(code for code in map(int, text.split(":")) if code >= 0)
        for column, text in enumerate(saved.ranges)
        if text != "none" and not text.startswith("[")
    }
    categories = {column: Categories("numeric", tuple(known)) for column, known in codes.items()}
    if saved.labels:
        for column, labels in zip(_labelled_columns(saved, codes), saved.labels, strict=True):
            categories[column] = Categories("coded", _checked(labels))
    names = given_names(saved.names, "Column_")
    return Schema(
        len(saved.names),
        names,
        categories,
        spaces_as_underscores=True,
        integer_arrays="float32",
        takes_own_codes=range(len(saved.names)),
    )


def _checked(labels: Any) -> tuple[Any, ...]:
    plain = isinstance(labels, list) and all(isinstance(label, str | int | float) for label in labels)
    ensure(plain and len(set(labels)) == len(labels), "a list of categories is not of distinct, plain values")
    return tuple(labels)


def _labelled_columns(saved: Saved, codes: dict[int, list[int]]) -> list[int]:
    """The column of each list of pandas categories.

    LightGBM saves the lists in column order, but not their columns. Usually those are the columns that
    it split as categories. But it splits an ordered category as a number, and can be told to split plain
    integers as categories. Then the range of values that it saw in each column has to tell.
    """
    sizes = np.array([len(labels) for labels in saved.labels or ()])
    n_inputs = len(saved.ranges)
    ensure(len(sizes) <= n_inputs, "it has more lists of categories than columns")
    highest = np.array([_highest_code(text, codes.get(column)) for column, text in enumerate(saved.ranges)])
    is_category = np.isin(np.arange(n_inputs), [*codes, *saved.declared_categories])
    if is_category.sum() == len(sizes) and (highest[is_category] < sizes).all():
        return [int(column) for column in np.flatnonzero(is_category)]

    if len(sizes) * n_inputs <= _MAX_PAIRS:
        spare = sizes[:, None] - 1 - highest
        evidence = np.where(spare < 0, -np.inf, 4.0 * is_category + (spare == 0) + (highest >= 0))
        first, mirrored = _best_match(evidence), _best_match(evidence[::-1, ::-1])
        if first and first == [n_inputs - 1 - column for column in reversed(mirrored)]:
            return first
    raise UnsupportedModelError(
        f"LightGBM did not record which columns its {len(sizes)} lists of pandas categories belong to, and "
        "several fit; refit with unordered categories and categorical_feature='auto', or with their codes"
    )


def _highest_code(text: str, codes: list[int] | None) -> float:
    """The highest code that a column can have held: -1 if it was unused, inf if its values are no codes."""
    if not text.startswith("["):
        return max(codes or (), default=-1)
    low, high = map(float, text.strip("[]").split(":"))
    return high if low >= 0 and low.is_integer() and high.is_integer() else np.inf


def _best_match(evidence: Floats) -> list[int]:
    """The leftmost ascending columns, one for each row of `evidence`, with the greatest sum; [] if none."""
    totals = evidence.copy()
    for previous, row in pairwise(totals):
        row += np.concatenate([[-np.inf], np.maximum.accumulate(previous)[:-1]])
    if totals[-1].max() == -np.inf:
        return []
    columns = [totals.shape[1]]
    for row in totals[::-1]:
        columns.append(int(row[: columns[-1]].argmax()))
    return columns[:0:-1]
