"""Which column each list of pandas categories belongs to.

LightGBM saves the lists in column order, but not their columns: it takes those from each table that it is
given. By default they are the columns that it splits as categories. But it splits an ordered category as a
number, and `categorical_feature` can name any columns. So the codes that it saw in each column must tell.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.lightgbm.text import Saved
from flatwood.ir.arrays import Bools, Floats, Ints

# The most pairs of a list and a column that are weighed against each other.
_MAX_PAIRS = 1 << 24
_REMEDY = (
    "name the columns of type category in the Booster, as in "
    "booster.category_columns = ['city', 'size'] (a wrapper's is model.booster_), and compile or pickle that"
)


def place_lists(saved: Saved, stated: Sequence[str | int] | None) -> list[int]:
    """The column of each list. `stated` has them by name or position, if the user has said."""
    lists, highest = saved.labels or [], _highest_codes(saved)
    last_codes = np.array([len(labels) - 1 for labels in lists])
    if stated is not None:
        return _checked(stated, saved.names, highest, last_codes)
    columns = np.flatnonzero(highest <= last_codes.max())
    if len(lists) * len(columns) > _MAX_PAIRS:
        raise _refusal("there are too many to tell")
    highest, is_category = highest[columns], np.isin(columns, list(saved.category_codes))
    fits = highest <= last_codes[:, None]

    # LightGBM's default goes first, and then the columns that account for most categories.
    likeliest = _best_match(np.where(fits, is_category * (last_codes + 2).sum() + highest, -np.inf))
    for row, labels, place in zip(fits, lists, likeliest, strict=True):
        row &= _rivals(labels, place, highest, is_category)
    leftmost = _best_match(np.where(fits, 0.0, -np.inf))
    mirrored = _best_match(np.where(fits[::-1, ::-1], 0.0, -np.inf))
    for labels, left, right in zip(lists, columns[leftmost], columns[::-1][mirrored[::-1]], strict=True):
        if left != right:
            raise _refusal(f"{labels!r:.60} fits both {saved.names[left]!r} and {saved.names[right]!r}")
    return [int(column) for column in columns[likeliest]]


def _rivals(labels: list[Any], place: int, highest: Floats, is_category: Bools) -> Bools:
    """The columns that have too good a claim on a list to be passed over for the one at `place`.

    Any column of small counts fits any longer list, so a claim takes more than that.
    """
    own, half, shows_last = float(highest[place]), len(labels) // 2, highest[place] == len(labels) - 1
    # Rare categories leave no trace, so a column that shows most of the codes may be the one.
    least = min(own, half)
    if not is_category[place]:
        return highest >= (least if shows_last else -1)
    # In the wrong column, words would leave theirs to refuse them, and 0, 1, 2... would change nothing.
    are_words = not any(map(_is_number, labels))
    if (are_words and len(labels) <= 2) or labels == list(range(len(labels))):
        least_of_numbers = np.inf
    elif are_words:
        least_of_numbers = own if own >= 0 else half
    else:
        least_of_numbers = own if shows_last else least
    return highest >= np.where(is_category, least, least_of_numbers)


def _is_number(label: Any) -> bool:
    try:
        float(label)
    except ValueError:
        return False
    return True


def _highest_codes(saved: Saved) -> Floats:
    """(columns,) the highest code that training saw: -1 in an unused column, inf in one of other numbers."""
    highest = np.full(len(saved.ranges), -1.0)
    for column, text in enumerate(saved.ranges):
        if text.startswith("["):
            low, high = map(float, text.strip("[]").split(":"))
            highest[column] = high if low >= 0 and low.is_integer() and high.is_integer() else np.inf
        else:
            highest[column] = max(saved.category_codes.get(column, ()), default=-1)
    # A threshold lies midway between two values, so those between codes are multiples of a half.
    for tree in saved.trees:
        doubled = 2 * np.clip(tree.threshold, -1, 2**31)
        highest[tree.feature[np.abs(doubled - np.rint(doubled)) > 1e-3]] = np.inf
    return highest


def _best_match(evidence: Floats) -> Ints:
    """The leftmost ascending columns, one for each row of `evidence`, with the greatest finite sum."""
    totals = evidence.copy()
    for previous, row in pairwise(totals):
        row += np.concatenate([[-np.inf], np.maximum.accumulate(previous)])[:-1]
    if totals[-1].max(initial=-np.inf) == -np.inf:
        raise _refusal("the values that it saw fit none")
    columns = [totals.shape[1]]
    for row in totals[::-1]:
        columns.append(int(row[: columns[-1]].argmax()))
    return np.array(columns[:0:-1])


def _checked(stated: Sequence[str | int], names: list[str], highest: Floats, last_codes: Ints) -> list[int]:
    places = {key: column for column, name in enumerate(names) for key in (name, column)}
    found = {places.get(key.replace(" ", "_") if isinstance(key, str) else key, -1) for key in stated}
    columns = sorted(found)
    if -1 in found or len(columns) != len(last_codes) or (highest[columns] > last_codes).any():
        raise ModelError(
            f"expected category_columns to name the {len(last_codes)} columns that had the type category "
            f"in training, got {list(stated)!r:.200}"
        )
    return columns


def _refusal(reason: str) -> ModelError:
    return UnsupportedModelError(
        f"LightGBM did not record which columns its pandas categories belong to, and {reason}; {_REMEDY}"
    )
