"""Converts a step that maps each category column by itself, by asking the step for every answer.

Such a step can tell apart only the values that it knows, a missing one and any other. So its own
`transform` gives the whole table, whatever its options and its arithmetic.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.columns import Columns
from flatwood.frontends.sklearn.encoders import Table, look_up
from flatwood_runtime.categories import is_missing

# A column's name, and a value to try in it.
Cell: TypeAlias = tuple[Any, Any]


def tabulate(
    X: Columns, names: Sequence[Any], known: Mapping[Any, Iterable[Any]], transform: Callable[[Any], Any]
) -> Columns:
    """Return the table that `transform` makes. A value on which it raises an error is refused.

    names: what the step calls the columns of X.
    known: for each column that it encodes, all the values that it knows. The others pass through.
    transform: takes and gives a DataFrame.
    """
    X, places = X.dense_only(), {name: place for place, name in enumerate(names)}
    values = {name: _distinct(each) for name, each in known.items()}
    if empty := [name for name, each in values.items() if not each]:
        raise UnsupportedModelError(f"it knows no category of column {empty[0]!r}; drop that column")
    usual = dict.fromkeys(names, 0.0) | {name: each[0] for name, each in values.items()}
    first = _ask(transform, usual, [(names[0], usual[names[0]])])
    results = {at: X.take([places[name]]) for at, name in enumerate(first) if name in places.keys() - values}
    if values:
        _refuse_mixing(transform, usual, list(values))

    # Where one kind of value is refused in a column, it mostly is in all.
    groups = [[(name, value) for name, each in values.items() for value in each]]
    groups += [
        [(name, math.nan) for name in values],
        [(name, _unseen(each)) for name, each in values.items()],
    ]
    cells = [cell for group in groups for cell in group]
    answered = [each for group in groups for each in _answers(transform, usual, group, first.shape[1])]
    answers = np.concatenate([np.empty((0, first.shape[1]), object), *(each for each, _ in answered)])
    is_taken = np.concatenate([np.empty(0, bool), *(each for _, each in answered)])

    owners = np.array([places[name] for name, _ in cells])
    base = first.to_numpy(object)[0]
    varies = (answers != base) & ~(pd.isna(answers) & pd.isna(base)) & is_taken[:, None]
    outputs: dict[int, list[int]] = {places[name]: [] for name in values}
    for at in sorted(set(range(first.shape[1])) - results.keys()):
        if len(sources := set(owners[varies[:, at]].tolist())) > 1:
            raise UnsupportedModelError(f"its result {first.columns[at]!r} is made of several columns")
        outputs[min(sources or outputs)].append(at)
    for name, each in values.items():
        own, mine = owners == places[name], outputs[places[name]]
        encoded = _encode(X.take([places[name]]), each, answers[own][:, mine], is_taken[own])
        results |= {at: encoded.take([place]) for place, at in enumerate(mine)}
    columns = [results[at] for at in range(first.shape[1])]
    table = columns[0].beside(columns[1:])
    return replace(table, container="pandas", names=np.array(list(map(str, first)), object))


def _distinct(values: Iterable[Any]) -> list[Any]:
    plain = (each.item() if isinstance(each, np.bool_ | np.number) else each for each in values)
    return list(dict.fromkeys(each for each in plain if not is_missing(each)))


def _unseen(known: Sequence[Any]) -> Any:
    if all(isinstance(each, int | float) for each in known):
        return 2 * max((abs(each) for each in known if math.isfinite(each)), default=0) + 2
    return max(map(str, known), key=len) + "?"


def _ask(transform: Callable[[Any], Any], usual: Mapping[Any, Any], cells: Sequence[Cell]) -> Any:
    """Return the step's results for rows that are `usual` but for one cell each."""
    columns = {name: [value] * len(cells) for name, value in usual.items()}
    for row, (name, value) in enumerate(cells):
        columns[name][row] = value
    frame = pd.DataFrame(columns, dtype=object)
    with warnings.catch_warnings(action="ignore"):
        result = transform(frame)
    # `set_output` may have asked for a Polars table.
    return result if isinstance(result, pd.DataFrame) else pd.DataFrame(result.to_dict(as_series=False))


def _refuse_mixing(transform: Callable[[Any], Any], usual: Mapping[Any, Any], names: Sequence[Any]) -> None:
    """Refuse a step whose result for NaN changes when another row holds None, as in category_encoders 2.8."""
    gaps = [(name, gap) for gap in (math.nan, None) for name in names]
    try:
        alone, mixed = (_ask(transform, usual, cells)[: len(names)] for cells in (gaps[: len(names)], gaps))
    except ValueError:  # it takes no missing values
        return
    if ((alone != mixed) & (alone.notna() | mixed.notna())).any(axis=None):
        raise UnsupportedModelError(
            "its result for a missing value depends on whether another row holds None; upgrade its library, "
            "or fill the gaps in an earlier step"
        )


def _answers(
    transform: Callable[[Any], Any], usual: Mapping[Any, Any], cells: Sequence[Cell], width: int
) -> list[tuple[Any, Any]]:
    """Return the results for runs of the cells, (cells, width) objects, each with whether it took them."""
    try:
        return [(_ask(transform, usual, cells).to_numpy(object), np.ones(len(cells), bool))] if cells else []
    except ValueError:
        if len(cells) == 1:
            return [(np.full((1, width), math.nan, object), np.zeros(1, bool))]
    halves = cells[: len(cells) // 2], cells[len(cells) // 2 :]
    return [each for half in halves for each in _answers(transform, usual, half, width)]


def _encode(column: Columns, values: list[Any], answers: Any, is_taken: Any) -> Columns:
    """Return one column's results. The rows of `answers` are for its values, NaN and an unknown value."""
    slot, origin, categories = int(column.slots[0]), int(column.origins[0]), column.categories
    categories.refuse_hashed(origin)
    column.schema.use(column.origins)
    column.schema.want_integers("float64")
    keys = [*categories.keys_of(slot, origin, values), math.nan]
    if not categories.holds_codes(slot, origin):
        categories.declare_numbers(slot, origin, tuple(values))
    if not is_taken[-2]:
        column.check(math.inf)
    if not is_taken[[*range(len(values)), -1]].all():
        *marks, default = np.where(is_taken, 0.0, math.nan)
        marked = look_up(column, [Table(0, zip(keys, marks, strict=True), default)], np.float64).slots
        column.builder.require(marked, column.origins, allow_nan=False, limit=math.inf, unknown_category=True)

    tables, answers = [], np.where(pd.isna(answers), math.nan, answers)
    are_labels = any(isinstance(each, str) for each in answers.flat)
    if are_labels and slot == origin:  # pandas 3 cannot write a label into a column of numbers
        column.schema.object_columns.setdefault(origin, np.nan)
    for answer in answers.T:
        *numbers, default = (categories.made_code(x) if are_labels and x == x else float(x) for x in answer)
        entries = [(key, each) for key, each in zip(keys, numbers, strict=True) if each != default]
        tables.append(Table(0, entries, default))
    results = look_up(column, tables, np.float64)
    for result, answer in zip(results.slots.tolist(), answers.T, strict=True) if are_labels else ():
        categories.make_labels(result, _distinct(answer))
    return results
