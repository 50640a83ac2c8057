"""The values worth trying in each input column, apart from the edges of its thresholds."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from flatwood.ir import Categories, Linear
from flatwood.ir.arrays import Bools, Floats, Ints, offsets_of, run_of_each
from flatwood.ir.lineage import Lineage
from flatwood.ir.stairs import Staircase
from flatwood.ir.steps import Apply, Interpolate, Lookup, Step, is_slots

FLOAT32_MAX = float(np.finfo(np.float32).max)
MODEST = np.array([np.nan, 0.0, -0.0, 1e-40, -1e-40])
EXTREME = np.array([np.inf, -np.inf, FLOAT32_MAX, -FLOAT32_MAX, 1e300, -1e300])
ODD_CATEGORIES = np.array([-1.0, -0.5, 0.5, 2.0**24, 2.0**31, 2.0**32])

# The operations whose constants are places where a feature changes course.
COMPARISONS = frozenset({"equal", "greater", "greater_equal", "replace_between", "at_least", "at_most"})


@dataclass(frozen=True, eq=False)
class Pool:
    """Values for each input column: column i has values[offsets[i]:offsets[i + 1]]."""

    offsets: Ints
    values: Floats

    @classmethod
    def of(cls, n_columns: int, columns: Ints, values: Floats) -> Self:
        """The pool of these values, each for the matching column."""
        counts = np.bincount(columns, minlength=n_columns)
        return cls(offsets_of(counts), values[np.argsort(columns, kind="stable")].astype(np.float64))

    def __add__(self, other: Self) -> Self:
        columns = np.concatenate([self.columns, other.columns])
        return self.of(len(self.offsets) - 1, columns, np.concatenate([self.values, other.values]))

    @property
    def columns(self) -> Ints:
        """(values,) the column that each value is for."""
        return run_of_each(self.offsets)

    def where(self, wanted: Bools) -> Self:
        """The pool of the `wanted` values alone."""
        return self.of(len(self.offsets) - 1, self.columns[wanted], self.values[wanted])

    def count(self, columns: Ints) -> Ints:
        """How many values each of these columns has."""
        return self.offsets[columns + 1] - self.offsets[columns]

    def pick(self, columns: Ints, positions: Ints) -> Floats:
        """Each column's value at a position, which wraps around. No column may be empty."""
        return self.values[self.offsets[columns] + positions % self.count(columns)]


class ColumnValues:
    """The values worth trying in each input column of one model.

    by_label: the library is shown "coded" columns as labels, so they hold nothing but codes and NaN.
    is_category: (n_inputs,) the column is one of categories.
    is_closed: (n_inputs,) it can hold nothing but the values listed here.
    known: the known categories.
    odd: what the model accepts of NaN, zero, extremes, the steps' constants, and unseen, negative
        and fractional categories. Only category columns and `focus` have any.
    """

    def __init__(self, lineage: Lineage, focus: Ints, by_label: bool) -> None:
        self._lineage = lineage
        model = lineage.model
        self.is_category = np.zeros(model.schema.n_inputs, bool)
        self.is_closed = np.zeros(model.schema.n_inputs, bool)
        closed_kinds = ("labelled", "hashed", "coded") if by_label else ("labelled", "hashed")
        for column, categories in model.schema.categories.items():
            self.is_closed[column] = categories.kind in closed_kinds

        known = self._known_categories()
        self.is_category[list(known)] = True
        self.known = self._pool([(np.full(len(codes), column), codes) for column, codes in known.items()])

        numeric = np.union1d(focus, np.flatnonzero(self.is_category))
        numeric = numeric[~self.is_closed[numeric]]
        # A sum whose order is free has no one right answer once it overflows.
        may_overflow = any(isinstance(scorer, Linear) and not scorer.ordered for scorer in model.scorers)
        shared = MODEST if may_overflow else np.concatenate([MODEST, EXTREME])
        odd = [(np.repeat(numeric, len(shared)), np.tile(shared, len(numeric))), *self._constants(numeric)]
        for column, codes in known.items():
            values = self._odd_categories(column, codes)
            odd.append((np.full(len(values), column), values))
        pool = self._pool(odd)
        self.odd = pool.where(~lineage.refuses(pool.columns, pool.values))

    def _pool(self, pairs: list[tuple[Ints, Floats]]) -> Pool:
        columns = np.concatenate([np.zeros(0, np.int64), *(columns for columns, _ in pairs)])
        with np.errstate(over="ignore"):
            values = np.concatenate([[], *(values for _, values in pairs)]).astype(self._lineage.dtype)
        return Pool.of(len(self.is_closed), columns, values)

    def _known_categories(self) -> dict[int, Floats]:
        """The schema's categories, and those that only the look-ups and the set tests reveal."""
        model, column_of = self._lineage.model, self._lineage.column
        parts: dict[int, list[Any]] = defaultdict(list)
        # The number of a bin is no value of its column.
        binned = [slot for step in model.columns if isinstance(step, Staircase) for slot in step.results]
        for step in model.columns:
            if isinstance(step, Lookup):
                columns = np.where(np.isin(step.sources, binned), -1, column_of[step.sources])
                for column, keys in zip(columns, np.split(step.keys, step.offsets[1:-1]), strict=True):
                    parts[int(column)].append(keys)
        for forest in model.forests:
            nodes = np.flatnonzero(forest.set_index >= 0) if len(forest.sets) else np.zeros(0, np.int64)
            columns = np.full(len(forest.sets), -1)
            columns[forest.set_index[nodes]] = column_of[forest.feature[nodes]]
            of_member = columns[run_of_each(forest.sets.offsets)]
            for column in np.unique(columns).tolist():
                parts[column].append(forest.sets.members[of_member == column])
        for column, categories in model.schema.categories.items():
            if categories.values or self.is_closed[column] or column not in parts:
                parts[column] = [_codes_of(categories)]
        return {column: np.unique(np.concatenate(arrays)) for column, arrays in parts.items() if column >= 0}

    def _odd_categories(self, column: int, known: Floats) -> Floats:
        if self.is_closed[column]:
            categories = self._lineage.model.schema.categories[column]
            if categories.kind == "hashed":
                return np.append(np.setdiff1d([1.0, -2.0], known), [np.nan] * categories.imputed)
            return np.array([np.nan] if categories.unknown is None else [np.nan, categories.unknown])
        top = known[np.isfinite(known)].max(initial=0)
        gaps = np.setdiff1d(np.arange(min(top, 64)), known)
        return np.concatenate([ODD_CATEGORIES, [top + 1, top + 0.75, top + 32], gaps])

    def _constants(self, numeric: Ints) -> Iterator[tuple[Ints, Floats]]:
        """The constants that steps compare with, and their neighbours, as if they were inputs."""
        dtype = self._lineage.dtype
        for step in self._lineage.model.columns:
            for slots, constants in _compared(step):
                columns = self._lineage.column[slots]
                usable = np.isin(columns, numeric[~self.is_category[numeric]]) & (
                    np.abs(constants) < FLOAT32_MAX
                )
                centre = constants[usable].astype(dtype)
                for values in centre, *(np.nextafter(centre, dtype.type(to)) for to in (np.inf, -np.inf)):
                    yield columns[usable], values


def _compared(step: Step) -> list[tuple[Ints, Floats]]:
    """Pairs of a step's results and the constants at which they change course."""
    if isinstance(step, Apply) and step.operation in COMPARISONS:
        return [(step.results, operand.astype(float)) for operand in step.operands if not is_slots(operand)]
    if isinstance(step, Staircase):
        return [(step.results[run_of_each(step.offsets) // step.missing.shape[1]], step.edges)]
    if isinstance(step, Interpolate):
        return [(np.repeat(step.results, step.knots.shape[1]), step.knots.ravel())]
    return []


def _codes_of(categories: Categories) -> Floats:
    if categories.kind in ("labelled", "coded"):
        return np.arange(len(categories.values), dtype=np.float64)
    numbers = np.array([value for value in categories.values if value is not None], np.float64)
    return numbers[~np.isnan(numbers)]
