"""The columns of a table's stand-in: how they are found by name, set, and lined up with an operand."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from flatwood.frontends.conversion.guesses import OTHER_COLUMNS
from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.dummies import Dummies, inputs_among, source_of
from flatwood.frontends.tracing.labelled import (
    COPIES_ON_WRITE,
    COUNTED,
    GIVEN,
    NO_VALUE,
    Index,
    Labelled,
)
from flatwood.frontends.tracing.open_names import OpenColumns, OtherName, give_up
from flatwood.frontends.tracing.series import Series
from flatwood.frontends.tracing.standin import Cell, StandIn, is_all, is_real
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, stop, unsupported
from flatwood.frontends.tracing.values import Value


class NamedColumns(Labelled):
    """What a `Frame` is made of, without the methods of pandas."""

    _rank, ndim = 3, 2

    def __init__(
        self, names: Iterable[Any], cells: Iterable[Cell], index: Index = GIVEN, rows: Sequence[Value] = ()
    ) -> None:
        self._names, self._cells, self._rows = list(names), list(cells), rows
        self.__dict__["index"] = index

    def _like(self, new: Iterable[Value]) -> Self:
        return type(self)(self._names, map(Cell, new), self.index, self._rows)

    def _take(self, places: Iterable[int]) -> Self:
        places = list(places)
        cells = (Cell(self._cells[at].value) for at in places)
        return type(self)([self._names[at] for at in places], cells, self.index, self._rows)

    def _series(self, place: int) -> Series:
        cell = self._cells[place]
        return Series(
            Cell(cell.value) if COPIES_ON_WRITE else cell, self._names[place], self.index, self._rows
        )

    def _become(self, other: Self, inplace: bool) -> Self | None:
        if not inplace:
            return other
        self._names, self._cells = other._names, other._cells
        return None

    def _find(self, names: Collection[Any], discovers: bool = True) -> list[Any]:
        """Return the names that it lacks. An input whose columns are not known is taken to have them all."""
        lacking = [name for name in names if name not in self._names]
        for name in lacking if current().made_dummies else ():
            self._make_dummy(name)
        lacking = [name for name in lacking if name not in self._names]
        if discovers and current().dummy_names and OTHER_COLUMNS in self._names:
            current().given.conversion.guesses.discover(inputs_among(names))
        if lacking and discovers and OTHER_COLUMNS in self._names:
            # Once a column is known, its dummies are too, in whatever style.
            inputs = {*map(source_of, lacking)} - {*lacking} if current().dummies_of_others else ()
            current().given.conversion.guesses.discover(sorted(inputs))
            current().given.conversion.guesses.discover(lacking)
        return lacking

    def _consider(self, names: Iterable[Any]) -> None:
        """Note names that the code looks for, and that the columns which are not known may have."""
        for name in names if OTHER_COLUMNS in self._names else ():
            if type(name) is str and name not in self._names:
                current().given.conversion.guesses.consider(name)

    def _supply(self, name: str) -> None:
        """Note a column that is given a constant, perhaps only since the code found it missing."""
        trace, is_there = current(), name in self._names
        if not (is_there or self._find([name], discovers=False)):
            return  # a dummy
        if trace.lists_columns and OTHER_COLUMNS in self._names:
            is_input = is_there and ops.is_given(self._cells[self._names.index(name)].value)
            if is_input or not is_there:
                source = source_of(name) if trace.dummies_of_others else name
                trace.given.conversion.guesses.supply(source, is_input)

    def _make_dummy(self, name: Any) -> None:
        pairs = zip(self._names, self._values, strict=True)
        found = [
            (key, own) for key, own in pairs if type(key) is Dummies and str(name).startswith(key.prefix)
        ]
        for key, own in sorted(found, key=lambda each: -len(each[0].prefix))[:1]:
            current().dummy_names[name] = key.prefix
            self._names.append(name)
            self._cells.append(
                Cell(ops.astype(ops.is_spelled(own, name.removeprefix(key.prefix)), key.dtype))
            )
        for key, own in () if found else zip(self._names, self._values, strict=True):
            if ops.is_given(own) and str(name).startswith(f"{key}{current().made_dummies}"):
                own.categories.doubt(ops.slot_of(own))

    def _places(self, names: Iterable[Any]) -> list[int]:
        if lacking := self._find(names := list(names)):
            raise KeyError(f"there is no column {lacking[0]!r}")
        if any(self._names.count(name) > 1 for name in names):
            unsupported("selecting a name that several columns have")
        return [self._names.index(name) for name in names]

    def _positions(self, key: Any) -> Any:
        """Return the place or places that a key of `loc` stands for."""
        if isinstance(key, slice):
            if not is_all(key):
                self._require_names()
            return range(len(self._names))[self.columns.slice_indexer(key.start, key.stop, key.step)]
        if not pd.api.types.is_list_like(key):
            return self._places([key])[0]
        key = list(key)
        return np.flatnonzero(key) if key and isinstance(key[0], bool | np.bool_) else self._places(key)

    def _set(self, name: Any, new: Any, place: int | None = None) -> None:
        if isinstance(name, str) and not isinstance(new, StandIn):
            self._supply(name)
        if isinstance(new, StandIn) and new.ndim == 2 and len(new._cells) == 1:
            new = new.squeeze(1)
        if not self._cells and isinstance(new, Labelled) and self.index is COUNTED:
            self.index = new.index
        if isinstance(new, Series) and new._rows and not self._rows:
            new = Series(Cell(ops.select(new._rows[0], new._values[0], math.nan)), name, new.index)
        cell = Series(Cell(0), name, self.index, self._rows)._combine(lambda each: each, new)._cells[0]
        if name in self._names:
            self._cells[self._names.index(name)] = cell
        else:
            self._names.insert(place := len(self._names) if place is None else place, name)
            self._cells.insert(place, cell)

    def _spread(self, operand: Any) -> list[Value]:
        operand = pd.Series(operand) if isinstance(operand, dict) else operand
        if isinstance(operand, pd.DataFrame) and not isinstance(operand, NamedColumns):
            stop(f"a fitted table as an operand {MIXES_ROWS}")
        if isinstance(operand, NamedColumns) or is_real(operand, pd.Series):
            names = operand._names if isinstance(operand, NamedColumns) else list(operand.index)
            self._find(names)
            if names != self._names:  # pandas would sort the results by name
                if OTHER_COLUMNS not in self._names:
                    unsupported("an operand whose columns are others, or in another order,")
                current().given.conversion.guesses.settle(names)
        return super()._spread(operand)

    def _each(self, function: Callable[..., Value], *columns: Sequence[Any], **options: Any) -> Self:
        """The columns that are not known stay as they are, since they may hold numbers as well as texts."""
        others = [own for name, own in zip(self._names, self._values, strict=True) if name == OTHER_COLUMNS]

        def call(value: Value, *own: Any) -> Value:
            return value if any(value is each for each in others) else function(value, *own)

        return super()._each(call, *columns, **options)

    def _by_column(self, argument: Any, default: Any = NO_VALUE) -> list[Any]:
        if not (isinstance(argument, Mapping) or is_real(argument, pd.Series)):
            return self._spread(argument)
        self._find(argument.keys())
        own = [argument.get(name, default) for name in self._names]
        return [self._series(0)._spread(each)[0] if isinstance(each, StandIn) else each for each in own]

    def _on_axis(self, operand: Any, axis: Any) -> Any:
        if isinstance(operand, StandIn) and operand.ndim == 1 and axis in (0, "index"):
            return self._like(self._series(0)._spread(operand) * len(self._cells))
        return operand

    def _require_names(self) -> None:
        """Refuse what depends on the columns that are not known, or on the order of the others."""
        if OTHER_COLUMNS in self._names:
            give_up()

    @property
    def columns(self) -> Any:
        """As in pandas."""
        return OpenColumns.of(self) if OTHER_COLUMNS in self._names else pd.Index(self._names)

    def __iter__(self) -> Iterator[Any]:
        current().lists_columns |= OTHER_COLUMNS in self._names
        return iter([OtherName(self) if name == OTHER_COLUMNS else name for name in self._names])

    def __contains__(self, name: Any) -> bool:
        is_there, trace = not self._find([name]), current()
        if (
            is_there
            and trace.given.conversion.guesses.is_inferred
            and ops.is_given(own := self._cells[self._places([name])[0]].value)
        ):
            trace.taken_as_present[name] = own
        return is_there
