"""Which column each list of pandas categories belongs to.

LightGBM saves the lists in column order, but not their columns: it takes those from each table that it is
given. By default they are the columns that it splits as categories. But it splits an ordered category as a
number, and `categorical_feature` can name any columns, which leaves the same traces as the default does.
So each placement is scored in log-odds, by the codes that LightGBM saw, and the best must win by a margin.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.lightgbm.text import Saved
from flatwood.ir.arrays import Bools, Floats, Ints

# The most pairs of a list and a column that are weighed against each other.
_MAX_PAIRS = 1 << 23
_TABLE_ROWS = 10_000
# What a column gains by having been split as a category, and by holding a list's values in a table.
_DEFAULT, _IN_TABLE = 2.0, 1000.0
# So the default wins between two columns that fit alike, but not where a mistake would be silent.
_MARGIN, _SILENT_MARGIN = _DEFAULT - 0.1, _DEFAULT + 1.0
_REMEDY = (
    "compile it with a table of training rows (--data FILE, or data= in Python), or name the columns of type "
    "category, as in booster.category_columns = ['city', 'size'] (a wrapper's booster is model.booster_)"
)


def place_lists(saved: Saved, stated: Sequence[str | int] | None, table: Sequence[Any]) -> list[int]:
    """Return the column of each list.

    stated: those columns by name or position, if the user has said.
    table: the values of each column in some rows, if there are any.
    """
    lists, (lowest, highest) = saved.labels or [], _codes_seen(saved)
    sizes = np.array([len(labels) for labels in lists])
    if stated is not None:
        return _checked(stated, saved.names, highest, sizes)
    columns = np.flatnonzero(highest < sizes.max())
    if len(lists) * len(columns) > _MAX_PAIRS:
        raise _refusal("there are too many to tell")
    is_category = np.isin(columns, list(saved.category_codes))
    spans = highest[columns] - lowest[columns] + 1
    if is_category.sum() == len(lists):
        # A table that was filtered by a category leaves that column unused. Few would name a constant one.
        spans = np.where(is_category & (spans == 0), sizes[:, None], spans)
    fits = highest[columns] < sizes[:, None]
    odds: Floats = np.where(fits, _odds(sizes[:, None], spans) + _DEFAULT * is_category, -np.inf)
    for place, column in enumerate(columns.tolist() if table else ()):
        # An unused column is most often a flag that was seldom set.
        seen = lowest[column], highest[column] if highest[column] >= 0 else 1
        odds[:, place] += _IN_TABLE * _votes(lists, table[column], *seen)

    is_rival = _rivals(odds, [[*map(_plain, labels)] for labels in lists], is_category)
    for labels, rivals in zip(lists, is_rival, strict=True):
        if rivals.sum() > 1:
            first, second, *_ = (saved.names[column] for column in columns[rivals])
            raise _refusal(f"{labels!r:.60} fits both {first!r} and {second!r}")
    return [int(column) for column in columns[is_rival.argmax(axis=1)]]


def _votes(lists: Sequence[Sequence[Any]], column: Any, low: float, high: float) -> Floats:
    """(lists,) above 0 if the column holds that list's values, below if the numbers that LightGBM saw."""
    if str(getattr(column, "dtype", "")) == "category":
        return np.array([0.5 + 0.5 * (set(labels) == set(column.dtype.categories)) for labels in lists])
    values = {*map(_plain, np.asarray(column[:_TABLE_ROWS], object).tolist())}
    n_numbers = sum(isinstance(value, float) and low <= value <= high for value in values)
    return np.sign([len(values.intersection(map(_plain, labels))) - n_numbers for labels in lists])


def _plain(value: Any) -> float | str:
    """A number if it spells one, as it does in a CSV file."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return str(value)


def _odds(sizes: Ints, spans: Floats) -> Floats:
    """(lists, columns) how much likelier a column's range is as the codes of a list than as plain numbers.

    About 1 / k**2 of plain columns span k values. A list of n mostly shows all its codes, and else k of
    them with a chance of about k**2 / n**3, since rare and unused categories leave no trace.
    """
    spans, sizes = np.maximum(spans, 1), np.maximum(sizes, 1)
    return np.where(spans == sizes, 2 * np.log(sizes), 4 * np.log(spans) - 3 * np.log(sizes))


def _rivals(odds: Floats, lists: list[list[float | str]], is_category: Bools) -> Bools:
    """(lists, columns) where a list is in the best placement, or in one that comes too close."""
    totals = _best_totals(odds)
    best = totals.max(initial=-np.inf)
    if best == -np.inf:
        raise _refusal("the values that it saw fit none")
    is_rival: Bools = totals > best - _MARGIN
    # A mistake is silent unless it leaves words in a column of numbers, or moves only 0, 1, 2 and so on.
    are_words = np.array([all(isinstance(label, str) for label in labels) for labels in lists])
    are_codes = np.array([labels == [*range(len(labels))] for labels in lists])
    silent = _best_totals(np.where(are_words[:, None] & ~is_rival.any(axis=0), -np.inf, odds))
    is_rival |= (silent > best - _SILENT_MARGIN) & ~are_codes[:, None]
    # Only a table can overrule the default, so a model that was fitted by it is never misread.
    if is_category.sum() == len(lists) and odds[:, is_category].trace() > best - _IN_TABLE / 4:
        is_rival[np.arange(len(lists)), np.flatnonzero(is_category)] = True
    return is_rival


def _best_totals(odds: Floats) -> Floats:
    """(lists, columns) the greatest sum over ascending columns, one for each list, with that list there."""

    def before(scores: Floats) -> Floats:
        sums = np.zeros_like(scores)
        for (previous, row), own in zip(pairwise(sums), scores, strict=False):
            row[:] = np.concatenate([[-np.inf], np.maximum.accumulate(previous + own)])[:-1]
        return sums

    return before(odds) + odds + before(odds[::-1, ::-1])[::-1, ::-1]


def _codes_seen(saved: Saved) -> tuple[Floats, Floats]:
    """(columns,) the lowest and the highest. That is -1 in an unused column, and inf in one of no codes."""
    lowest, highest = np.zeros(len(saved.ranges)), np.empty(len(saved.ranges))
    for column, text in enumerate(saved.ranges):
        if text.startswith("["):
            low, high = map(float, text.strip("[]").split(":"))
            are_codes = low >= 0 and low.is_integer() and high.is_integer()
            lowest[column], highest[column] = low, high if are_codes else np.inf
        else:
            highest[column] = max(saved.category_codes.get(column, ()), default=-1)
    # A threshold lies midway between two values, so those between codes are multiples of a half.
    doubled = 2 * np.clip(saved.trees.threshold, -1, 2**31)
    highest[saved.trees.feature[np.abs(doubled - np.rint(doubled)) > 1e-3]] = np.inf
    return lowest, highest


def _checked(stated: Sequence[str | int], names: list[str], highest: Floats, sizes: Ints) -> list[int]:
    places = {key: column for column, name in enumerate(names) for key in (name, column)}
    found = {places.get(key.replace(" ", "_") if isinstance(key, str) else key, -1) for key in stated}
    columns = sorted(found)
    if -1 in found or len(columns) != len(sizes) or (highest[columns] >= sizes).any():
        raise ModelError(
            f"expected category_columns to name the {len(sizes)} columns that had the type category "
            f"in training, got {list(stated)!r:.200}"
        )
    return columns


def _refusal(reason: str) -> ModelError:
    return UnsupportedModelError(
        f"LightGBM did not record which columns its pandas categories belong to, and {reason}; {_REMEDY}"
    )
