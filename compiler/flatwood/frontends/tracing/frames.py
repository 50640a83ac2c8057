"""The stand-in for a pandas DataFrame."""

import ast
import dis
import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from flatwood.frontends import dates
from flatwood.frontends.conversion.guesses import OTHER_COLUMNS
from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.along_rows import REDUCTIONS, across_rows, place_of_extreme, reduce_row
from flatwood.frontends.tracing.arrays import in_common_type, masks_in
from flatwood.frontends.tracing.branches import Scalar, follow
from flatwood.frontends.tracing.series import (
    _NO_VALUE,
    COPIES_ON_WRITE,
    COUNTED,
    GIVEN,
    Index,
    Labelled,
    Series,
    assign_rows,
)
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, StandIn, is_all
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, is_users, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value

_COLUMNS = (1, "columns")


@dataclass(frozen=True)
class Dummies:
    """The name of a column that stands for all those which `get_dummies` makes of it, whatever they are."""

    prefix: str
    dtype: Any


class Frame(Labelled):
    """Stands for a pandas DataFrame. Its methods are those of pandas."""

    __class__ = pd.DataFrame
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

    def _find(self, names: Iterable[Any], discovers: bool = True) -> list[Any]:
        """Return the names that it lacks. An input whose columns are not known is taken to have them all."""
        lacking = [name for name in names if name not in self._names]
        for name in lacking if current().made_dummies else ():
            self._make_dummy(name)
        lacking = [name for name in lacking if name not in self._names]
        if lacking and discovers and OTHER_COLUMNS in self._names:
            current().given.conversion.guesses.discover(lacking)
        return lacking

    def _consider(self, names: Iterable[Any]) -> None:
        """Note names that the code looks for, and that the columns which are not known may have."""
        for name in names if OTHER_COLUMNS in self._names else ():
            if type(name) is str and name not in self._names:
                current().given.conversion.guesses.consider(name)

    def _make_dummy(self, name: Any) -> None:
        pairs = zip(self._names, self._values, strict=True)
        found = [
            (key, own) for key, own in pairs if type(key) is Dummies and str(name).startswith(key.prefix)
        ]
        for key, own in sorted(found, key=lambda each: -len(each[0].prefix))[:1]:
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
        if isinstance(operand, pd.DataFrame) and type(operand) is not Frame:
            stop(f"a fitted table as an operand {MIXES_ROWS}")
        if type(operand) is Frame or type(operand) is pd.Series:
            names = operand._names if type(operand) is Frame else list(operand.index)
            self._find(names)
            if names != self._names:  # pandas would sort the results by name
                if OTHER_COLUMNS not in self._names:
                    unsupported("an operand whose columns are others, or in another order,")
                current().given.conversion.guesses.settle(names)
        return super()._spread(operand)

    def _by_column(self, argument: Any, default: Any = _NO_VALUE) -> list[Any]:
        if not (isinstance(argument, Mapping) or type(argument) is pd.Series):
            return self._spread(argument)
        self._find(argument.keys())
        own = [argument.get(name, default) for name in self._names]
        return [self._series(0)._spread(each)[0] if isinstance(each, StandIn) else each for each in own]

    def _on_axis(self, operand: Any, axis: Any) -> Any:
        if isinstance(operand, StandIn) and operand.ndim == 1 and axis in (0, "index"):
            return self._like(self._series(0)._spread(operand) * len(self._cells))
        return operand

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, StandIn):
            return self.where(key) if key.ndim == 2 else self._masked(masks_in(key))
        if isinstance(key, slice):
            masks_in(key)
        return self.loc[:, key]

    def __setitem__(self, key: Any, new: Any) -> None:
        if isinstance(key, StandIn) and key.ndim == 2:
            self.mask(key, new, inplace=True)
        elif isinstance(key, StandIn | slice):
            assign_rows(self, key, new)
        elif not pd.api.types.is_list_like(key):
            self._set(key, new)
        else:
            if is_table := isinstance(new, StandIn):
                if new.ndim != 2 or len(new._cells) != len(key):
                    raise ValueError(f"expected {len(key)} columns")
                new = new.copy()
            for at, name in enumerate(key):
                if type(new) is Frame:
                    self._set(name, new._series(at))
                else:
                    self._set(name, new[:, at] if is_table else np.broadcast_to(new, len(key))[at])

    def __delitem__(self, name: Any) -> None:
        self.drop(columns=name, inplace=True)

    def __contains__(self, name: Any) -> bool:
        is_there, trace = not self._find([name]), current()
        if (
            is_there
            and trace.given.conversion.guesses.is_inferred
            and ops.is_given(own := self[name]._values[0])
        ):
            trace.taken_as_present[name] = own
        return is_there

    def __len__(self) -> int:
        # `list(X)` asks only as a hint, and goes on after this error.
        raise TypeError(f"the number of rows {MIXES_ROWS}")

    def __iter__(self) -> Iterator[Any]:
        current().lists_columns |= OTHER_COLUMNS in self._names
        return iter([_OtherName(self) if name == OTHER_COLUMNS else name for name in self._names])

    def __getattr__(self, name: str) -> Any:
        if not (name.startswith("_") or hasattr(pd.DataFrame, name)):
            # `hasattr(X, "toarray")` names no column.
            caller = sys._getframe(1)
            is_written_out = dis.opname[caller.f_code.co_code[caller.f_lasti]].startswith("LOAD_")
            if not self._find([name], discovers=is_written_out and not hasattr(pd.Series, name)):
                return self[name]
        return super().__getattr__(name)

    def __setattr__(self, name: str, new: Any) -> None:
        if name == "columns":
            if len(new := list(new)) != len(self._names):
                raise ValueError(f"expected {len(self._names)} names, got {len(new)}")
            self._names = new
        elif name == "index" and type(new) is not Index:
            self.index._refuse()
        elif name != "index" and not name.startswith("_") and name in self:
            self._set(name, new)
        else:
            self.__dict__[name] = new

    @property
    def columns(self) -> Any:
        """As in pandas."""
        return _OpenColumns.of(self) if OTHER_COLUMNS in self._names else pd.Index(self._names)

    @property
    def dtypes(self) -> Any:
        """The likeliest types. The check finds out if others would give other results."""
        return pd.Series([series.dtype for _, series in self.items()], self._names, object)

    @property
    def loc(self) -> "Locator":
        """As in pandas."""
        return Locator(self, self._positions)

    @property
    def iloc(self) -> "Locator":
        """As in pandas."""
        self._require_names()
        return Locator(self, lambda key: np.arange(len(self._names))[key])

    def keys(self) -> Any:
        """As in pandas."""
        return self.columns

    def items(self) -> Iterator[tuple[Any, Series]]:
        """As in pandas."""
        return iter([(name, self._series(at)) for at, name in enumerate(self._names)])

    def get(self, key: Any, default: Any = None) -> Any:
        """As in pandas."""
        return default if self._find([key]) else self[key]

    def assign(self, **columns: Any) -> Self:
        """As in pandas."""
        result = self._copy()
        for name, new in columns.items():
            result[name] = new(result) if callable(new) else new
        return result

    def insert(self, loc: int, column: Any, value: Any) -> None:
        """As in pandas."""
        self._set(column, value, loc)

    def pop(self, item: Any) -> Any:
        """As in pandas."""
        series = self[item]
        del self[item]
        return series

    def drop(
        self,
        labels: Any = None,
        axis: Any = 0,
        *,
        columns: Any = None,
        inplace: bool = False,
        errors: str = "raise",
    ) -> Self | None:
        """As in pandas."""
        if columns is None and axis not in _COLUMNS:
            stop(f"dropping rows {MIXES_ROWS}")
        names = labels if columns is None else columns
        names = list(names) if pd.api.types.is_list_like(names) else [names]
        for name in names:
            current().taken_as_present.pop(name, None)
        if errors == "raise":
            self._places(names)
        else:
            self._consider(names)
        return self._become(
            self._take(at for at, name in enumerate(self._names) if name not in names), inplace
        )

    def rename(self, mapper: Any = None, *, columns: Any = None, axis: Any = 0, inplace: bool = False) -> Any:
        """As in pandas."""
        if columns is None and axis not in _COLUMNS:
            self.index._refuse()
        mapper = mapper if columns is None else columns
        if not callable(mapper):
            self._find(mapper.keys())
        names = [mapper(name) if callable(mapper) else mapper.get(name, name) for name in self._names]
        return self._become(self.set_axis(names, axis=1), inplace)

    def set_axis(self, labels: Any, *, axis: Any = 0) -> Self:
        """As in pandas."""
        result = self._copy()
        setattr(result, "columns" if axis in _COLUMNS else "index", labels)
        return result

    def add_prefix(self, prefix: str) -> Any:
        """As in pandas."""
        return self.rename(columns=lambda name: f"{prefix}{name}")

    def add_suffix(self, suffix: str) -> Any:
        """As in pandas."""
        return self.rename(columns=lambda name: f"{name}{suffix}")

    def filter(self, items: Any = None, like: Any = None, regex: Any = None, axis: Any = 1) -> Any:
        """As in pandas."""
        if axis not in _COLUMNS:
            self.index._refuse()
        if items is not None:
            return self[[name for name in items if name in self]]
        self._require_names()
        return self[[name for name in self._names if re.search(regex or re.escape(like), str(name))]]

    def reindex(
        self, labels: Any = None, *, columns: Any = None, axis: Any = 0, fill_value: Any = math.nan
    ) -> Any:
        """As in pandas."""
        if columns is None and axis not in _COLUMNS:
            self.index._refuse()
        names = list(labels if columns is None else columns)
        result = self._copy()
        result[result._find(names)] = fill_value
        return result[names]

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> Any:
        """As in pandas."""
        empty = pd.DataFrame({at: pd.Series(dtype=dtype) for at, dtype in enumerate(self.dtypes)})
        kept = set(empty.select_dtypes(include, exclude))
        if "datetime" in str(include) and not kept and current().given.conversion.guesses.data is None:
            stop("the model does not say which columns hold dates; pass some of its rows as data=")
        # A compiled model takes float32 for numbers, even where the code forgets that type.
        floats = pd.DataFrame({each: pd.Series(dtype=each) for each in ("float32", "float64")})
        current().varies_in_float32 |= floats.select_dtypes(include, exclude).shape[1] == 1
        chosen = self._take(at for at, name in enumerate(self._names) if at in kept or name == OTHER_COLUMNS)
        if OTHER_COLUMNS in self._names:
            current().given.conversion.guesses.sifts.append(chosen)
        return chosen

    def squeeze(self, axis: Any = None) -> Any:
        """As in pandas, for a batch."""
        return self._series(0) if len(self._cells) == 1 else self

    def to_dict(self, orient: str = "dict") -> Self:
        """Return itself for "records", which a DictVectorizer takes by name."""
        return self._copy() if orient == "records" else unsupported(f"to_dict({orient!r})")

    def join(self, other: Any, on: Any = None, how: str = "left") -> Any:
        """As in pandas."""
        if on is None:
            return FUNCTIONS["pandas.concat"](
                [self, *(other if isinstance(other, list) else [other])], axis=1
            )
        return self._looked_up(pd.DataFrame(other), on, how, ("", ""))

    def merge(self, right: Any, how: str = "inner", on: Any = None, **options: Any) -> Any:
        """As in pandas, for a left join with a fitted table that has one row for each key."""
        if isinstance(right, StandIn):
            stop(f"merging the batch with itself {MIXES_ROWS}")
        right, suffixes = pd.DataFrame(right), options.pop("suffixes", ("_x", "_y"))
        left_on, right_on = options.pop("left_on", on), options.pop("right_on", on)
        if options.pop("right_index", False):
            return self._looked_up(right, left_on, how, suffixes)
        if set(options) - {"validate", "sort"} or options.get("sort"):
            unsupported(f"merge with {min(options)}=")
        if left_on is None:
            left_on = right_on = [name for name in right.columns if name in self._names]
        if right_on not in right.index.names if np.ndim(right_on) == 0 else right_on != right.index.names:
            right = right.set_index(right_on, drop=left_on == right_on)
        return self._looked_up(right, left_on, how, suffixes).reset_index(drop=True)

    def _looked_up(self, table: Any, on: Any, how: str, suffixes: Sequence[str]) -> Any:
        if how != "left" or not table.index.is_unique:
            stop(f"a join that can drop or repeat rows {MIXES_ROWS}; use how='left' and unique keys")
        keys = self[list(on) if pd.api.types.is_list_like(on) else [on]]._values
        key, labels = ops.combined_key(keys, [each if len(keys) > 1 else (each,) for each in table.index])
        result = self.rename(columns=lambda name: f"{name}{suffixes[0]}" if name in table else name)
        for name, column in table.items():
            found = ops.look_up(key, dict(zip(labels, column, strict=True)))
            result[f"{name}{suffixes[1]}" if name in self._names else name] = self._series(0)._like([found])
        return result

    def apply(self, func: Any, axis: Any = 0, args: Sequence[Any] = (), **options: Any) -> Any:
        """As in pandas."""
        if axis in _COLUMNS and type(glue := getattr(func, "__self__", None)) is str and func == glue.join:
            return self._joined(glue)
        func = current().rebind(func)
        if axis in _COLUMNS and not isinstance(func, np.ufunc):
            result = follow(lambda: func(Row(self), *args, **options))
            return Series(Cell(result), None, self.index, self._rows)
        results = [func(series, *args, **options) for _, series in self.items()]
        if not any(isinstance(each, StandIn) for each in results):
            return pd.Series(results, self._names)
        return self._like(self._series(0)._combine(lambda x: x, each)._values[0] for each in results)

    def _joined(self, separator: str) -> Any:
        self._require_names()
        first, *others = (series for _, series in self.items())
        return first.str.cat(others, separator).rename(None)

    def agg(self, func: Any, axis: Any = 0) -> Any:
        """As in pandas, along a row."""
        names = func if isinstance(func, list) else [func]
        if axis not in _COLUMNS:
            stop(f"`agg` {MIXES_ROWS}, or pass axis=1")
        if callable(func):
            return self.apply(func, axis)
        if not all(isinstance(name, str) and name in REDUCTIONS for name in names):
            unsupported(f"`agg` of anything but the names {', '.join(REDUCTIONS)}")
        results = {name: self._reduce(name, axis, _as_series=func is names) for name in names}
        return FUNCTIONS["pandas.DataFrame"](results) if isinstance(func, list) else results[func]

    def map(self, func: Any, na_action: Any = None) -> Self:
        """As in pandas."""
        return self._map_values(func, na_action)

    def eval(self, expr: str, *, inplace: bool = False) -> Any:
        """As in pandas, for arithmetic and single comparisons on the columns' names."""
        result = self._copy()
        for line in ast.parse("\n".join(map(str.strip, expr.splitlines()))).body:
            if not isinstance(line, ast.Assign | ast.Expr):
                unsupported("this expression")
            value = result._evaluated(line.value)
            if isinstance(line, ast.Expr):
                return value
            result[ast.unparse(line.targets[0])] = value
        return self._become(result, inplace)

    def _evaluated(self, node: ast.expr) -> Any:
        match node:
            case ast.Name(name):
                return self[name]
            case ast.Constant(value):
                return value
            case ast.UnaryOp(ast.USub(), operand):
                return -self._evaluated(operand)
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if type(sign) in _SIGNS:
                return _SIGNS[type(sign)](self._evaluated(left), self._evaluated(right))
        return unsupported(f"`{ast.unparse(node)}` in eval")

    def dot(self, other: Any) -> Any:
        """As in pandas."""
        scores = FUNCTIONS["dot"](self, other)
        if scores.ndim == 1:
            return Series(scores._cells[0], None, self.index, self._rows)
        return type(self)(getattr(other, "columns", range(len(scores._cells))), scores._cells, self.index)

    def idxmax(self, axis: Any = 0, _extreme: str = "max") -> Series:
        """As in pandas. A row of nothing but gaps is refused."""
        across_rows(self, "idxmax", axis)
        self._require_names()
        row = in_common_type(self._values)
        best = reduce_row(_extreme, row, skips_nan=True)
        ops.refuse_gaps(best)
        place = place_of_extreme("greater", [ops.ufunc("equal", each, best) for each in row])
        return Series(Cell(ops.look_up(place, dict(enumerate(self._names)))), None, self.index, self._rows)

    def idxmin(self, axis: Any = 0) -> Series:
        """As in pandas."""
        return self.idxmax(axis, "min")

    def count(self, axis: Any = 0) -> Any:
        """As in pandas."""
        return self.notna()._reduce("sum", axis)

    def _reduce(
        self,
        name: str,
        axis: Any = 0,
        skipna: bool = True,
        ddof: int = 1,
        numeric_only: bool = False,
        _as_series: bool = False,
    ) -> Any:
        if (found := across_rows(self, name, axis)) is not None:
            return found
        table = self.select_dtypes(["number", bool]) if numeric_only else self
        if OTHER_COLUMNS in self._names:
            current().given.conversion.guesses.merge(table)
        row = in_common_type(table._values)
        result = reduce_row(name, row, skipna, ddof, in_table=True, as_series=_as_series)
        return Series(Cell(result), None, self.index, self._rows)

    def _require_names(self) -> None:
        """Refuse what depends on the columns that are not known, or on the order of the others."""
        if OTHER_COLUMNS in self._names:
            _give_up()

    applymap, __matmul__ = map, dot


for _name in REDUCTIONS:
    setattr(Frame, _name, partialmethod(recorded(Frame._reduce), _name))

_SIGNS = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Mod: np.remainder,
    ast.FloorDiv: np.floor_divide,
}


def _give_up(*_: Any, **__: Any) -> NoReturn:
    current().given.conversion.guesses.give_up()


class _OtherName(str):
    """The name of the columns that are not known. What code would choose by their spelling cannot be told."""

    startswith = endswith = lower = upper = split = rsplit = partition = rpartition = _give_up
    find = rfind = index = count = isdigit = isupper = islower = __getitem__ = _give_up
    _frame: Frame

    def __new__(cls, frame: Frame) -> Self:
        name = super().__new__(cls, OTHER_COLUMNS)
        name._frame = frame
        return name

    def __eq__(self, other: object) -> bool:
        if is_users(sys._getframe(1)):
            self._frame._consider([other])
        return super().__eq__(other)

    __hash__ = str.__hash__

    def sought_among(self, names: Iterable[Any]) -> None:
        """Note that the code looks it up in a set or a dict with these keys."""
        self._frame._consider(names)

    def __str__(self) -> str:
        return self if is_users(sys._getframe(1)) else OTHER_COLUMNS

    def __contains__(self, part: Any) -> bool:
        return _give_up() if is_users(sys._getframe(1)) else super().__contains__(part)


class _OpenColumns(pd.Index):  # type: ignore[misc]
    """The names of a table whose columns are not all known yet."""

    @classmethod
    def of(cls, frame: Frame) -> Any:
        names = cls._simple_new(np.array([*iter(frame)], object))
        names._frame = frame
        return names

    @property
    def _constructor(self) -> Any:
        return pd.Index

    str = property(_give_up)

    def __getitem__(self, key: Any) -> Any:
        return _give_up() if is_users(sys._getframe(1)) and np.ndim(key) == 0 else super().__getitem__(key)

    def __contains__(self, name: Any) -> bool:
        return name in self._frame if "_frame" in vars(self) else bool(super().__contains__(name))


class Locator:
    """Stands for `loc` and `iloc`.

    positions: gives the place or places of a key for columns.
    """

    def __init__(self, frame: Frame, positions: Callable[[Any], Any]) -> None:
        self._frame, self._positions = frame, positions

    def _parts(self, key: Any) -> tuple[Any, Any]:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        rows, columns = (each(self._frame) if callable(each) else each for each in (rows, columns))
        return slice(None) if rows is self._frame.index else rows, columns

    @recorded
    def __getitem__(self, key: Any) -> Any:
        rows, columns = self._parts(key)
        places = self._positions(columns)
        part = self._frame._take(places) if np.ndim(places) else self._frame._series(places)
        return part if is_all(rows) else part._masked(masks_in(rows))

    @recorded
    def __setitem__(self, key: Any, new: Any) -> None:
        (rows, columns), frame = self._parts(key), self._frame
        if isinstance(columns, str) and frame._find([columns], discovers=not is_all(rows)):
            frame[columns] = math.nan
        places = self._positions(columns)
        cells = [frame._cells[at] for at in np.ravel(places)]
        if np.ndim(places):
            assign_rows(Frame([frame._names[at] for at in places], cells, frame.index), rows, new)
        else:
            assign_rows(Series(cells[0], None, frame.index), rows, new)


class Row:
    """Stands for the row that `apply(axis=1)` gives a function."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame

    def __getitem__(self, name: Any) -> Scalar:
        if not isinstance(name, str):
            unsupported("taking anything from a row but one value by its name")
        # Beside texts, a row's numbers are Python's.
        (place,), row = self._frame._places([name]), self._frame._values
        if (is_python := any(map(ops.has_labels, row))) or any(map(dates.is_time, row)):
            return Scalar(ops.astype(row[place], object), is_python)
        # Before NumPy 2, a float32 scalar widens beside a Python number.
        current().varies_in_float32 |= np.__version__.startswith("1.")
        return Scalar(in_common_type(row)[place], is_python=False)

    def __contains__(self, name: Any) -> bool:
        return name in self._frame

    def get(self, name: Any, default: Any = None) -> Any:
        """As in pandas."""
        return default if self._frame._find([name]) else self[name]

    def __getattr__(self, name: str) -> Scalar:
        if name.startswith("_") or hasattr(pd.Series, name):
            unsupported(f"`{name}` of a row")
        return self[name]
