"""The stand-in for a pandas DataFrame."""

import ast
import dis
import math
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial, partialmethod
from itertools import accumulate
from typing import Any, Self

import numpy as np
import pandas as pd

from flatwood.frontends.conversion.guesses import OTHER_COLUMNS
from flatwood.frontends.tracing import joins
from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.along_rows import (
    REDUCTIONS,
    across_rows,
    count_distinct,
    place_of_extreme,
    quantile,
    reduce_row,
    running,
)
from flatwood.frontends.tracing.arrays import in_common_type, masks_in
from flatwood.frontends.tracing.branches import follow, unpacked, value_in
from flatwood.frontends.tracing.derived_texts import Expanded
from flatwood.frontends.tracing.expressions import evaluate, parse
from flatwood.frontends.tracing.indexers import Locator
from flatwood.frontends.tracing.labelled import (
    Index,
    Keys,
    assign_rows,
)
from flatwood.frontends.tracing.loops import each_row
from flatwood.frontends.tracing.named_columns import NamedColumns
from flatwood.frontends.tracing.open_names import give_up
from flatwood.frontends.tracing.rows import Row
from flatwood.frontends.tracing.series import Series, by_name
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, StandIn
from flatwood.frontends.tracing.text_calls import applied_to_rows
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value

_COLUMNS = (1, "columns")


class Frame(NamedColumns):
    """Stands for a pandas DataFrame. Its methods are those of pandas."""

    __class__ = pd.DataFrame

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
            new = new.first(len(key)) if type(new) is Expanded else new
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

    def __len__(self) -> int:
        # `list(X)` asks only as a hint, and goes on after this error.
        raise TypeError(f"the number of rows {MIXES_ROWS}")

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
        return Locator(self, lambda key: np.arange(len(self._names))[key], by_position=True)

    at, iat = loc, iloc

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

    def set_index(self, keys: Any, *, drop: bool = True) -> Any:
        """As in pandas."""
        names = keys if isinstance(keys, list) else [keys]
        rest: Any = self.drop(columns=names if drop else [])
        return type(self)(rest._names, rest._cells, Keys(self[names]._values), self._rows)

    def sort_index(self, *, axis: Any = 0) -> Any:
        """As in pandas, for the columns."""
        if axis not in _COLUMNS:
            self.index._refuse()
        return self[sorted(self._names)]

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
        return self._sifted(bool(re.search(regex or re.escape(like), str(name))) for name in self._names)

    def reindex(
        self, labels: Any = None, *, columns: Any = None, axis: Any = 0, fill_value: Any = math.nan
    ) -> Any:
        """As in pandas."""
        if columns is None and axis not in _COLUMNS:
            self.index._refuse()
        names = list(labels if columns is None else columns)
        result = self._copy()
        for name in result._find(names):
            result[name] = Series(Cell(fill_value), name, self.index, self._rows)
        return result[names]

    def align(self, other: Any, join: str = "outer", axis: Any = None, fill_value: Any = math.nan) -> Any:
        """As in pandas, with the columns of a fitted table."""
        if axis not in _COLUMNS or join != "right" or isinstance(other, StandIn):
            unsupported("`align` with anything but a fitted table, join='right' and axis=1")
        return self.reindex(columns=other.columns, fill_value=fill_value), other

    def select_dtypes(self, include: Any = None, exclude: Any = None) -> Any:
        """As in pandas."""
        empty = pd.DataFrame({at: pd.Series(dtype=dtype) for at, dtype in enumerate(self.dtypes)})
        current().given.conversion.guesses.asks_types = True
        kept = set(empty.select_dtypes(include, exclude))
        if "datetime" in str(include) and not kept and current().given.conversion.guesses.data is None:
            stop("the model does not say which columns hold dates; pass some of its rows as data=")
        # A compiled model takes float32 for numbers, even where the code forgets that type.
        floats = pd.DataFrame({each: pd.Series(dtype=each) for each in ("float32", "float64")})
        current().varies_in_float32 |= floats.select_dtypes(include, exclude).shape[1] == 1
        return self._sifted(at in kept for at in range(len(self._names)))

    def _get_numeric_data(self) -> Any:
        return self.select_dtypes(["number", bool])

    def _sifted(self, are_kept: Iterable[bool]) -> Any:
        """Return some columns, and those that are not known, since any of them may be among them."""
        pairs = enumerate(zip(self._names, are_kept, strict=True))
        chosen = self._take(at for at, (name, is_kept) in pairs if is_kept or name == OTHER_COLUMNS)
        if OTHER_COLUMNS in self._names:
            current().given.conversion.guesses.sifts.append(chosen)
        return chosen

    def update(self, other: Any) -> None:
        """As in pandas, with other columns of the same rows."""
        for name, column in FUNCTIONS["pandas.concat"]([other], axis=1).items():
            if name in self:
                self[name] = self[name].mask(column.notna(), column)

    def squeeze(self, axis: Any = None) -> Any:
        """As in pandas, for a batch."""
        return self._series(0) if len(self._cells) == 1 else self

    def to_dict(self, orient: str = "dict") -> Any:
        """As in pandas, for "records"."""
        if orient != "records":
            unsupported(f"to_dict({orient!r})")
        return _Records(self._names, map(Cell, self._values), self.index, self._rows)

    def apply(
        self, func: Any, axis: Any = 0, args: Sequence[Any] = (), result_type: Any = None, **options: Any
    ) -> Any:
        """As in pandas."""
        if axis in _COLUMNS and type(glue := getattr(func, "__self__", None)) is str and func == glue.join:
            return self._joined(glue)
        if axis in _COLUMNS and not isinstance(func, np.ufunc):
            if (
                not (args or options)
                and (found := applied_to_rows(self, func, result_type == "expand")) is not None
            ):
                return found
            return self._for_each_row(lambda row: current().rebind(func)(row, *args, **options), result_type)
        func = current().rebind(by_name(func))
        results = [func(series, *args, **options) for _, series in self.items()]
        if not any(isinstance(each, StandIn) for each in results):
            return pd.Series(results, self._names)
        return self._like(self._series(0)._combine(lambda x: x, each)._values[0] for each in results)

    def _for_each_row(self, function: Callable[[Row], Any], result_type: Any) -> Any:
        def unpack(result: Any) -> Any:
            is_expanded = result_type == "expand" or type(result) is Row or isinstance(result, pd.Series)
            return unpacked(result) if is_expanded else value_in(result)

        found = follow(lambda: function(Row(self)), unpack)
        found = dict(enumerate(found)) if type(found) is list else found
        if type(found) is dict:
            return type(self)(found, map(Cell, found.values()), self.index, self._rows)
        return Series(Cell(found), None, self.index, self._rows)

    def iterrows(self) -> Iterator[Any]:
        """As in pandas."""
        return ((Index(), row) for row in each_row(partial(Row, self.copy())))

    def itertuples(self, index: bool = True, name: Any = None) -> Iterator[Any]:
        """As in pandas. Beside the index, its values can only be taken by their names."""
        rows = each_row(partial(Row, self.copy(), keeps_types=True))
        return map(_Named, rows) if index else rows

    def transform(self, func: Any) -> Any:
        """As in pandas, with one function for every column."""
        return self.apply(func)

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
        if all(map(callable, names)):
            return FUNCTIONS["pandas.DataFrame"]({each.__name__: self.apply(each, axis) for each in names})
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
        for line in parse(expr):
            if not isinstance(line, ast.Assign | ast.Expr):
                unsupported("this expression")
            value = evaluate(result, line.value)
            if isinstance(line, ast.Expr):
                return value
            result[ast.unparse(line.targets[0])] = value
        return self._become(result, inplace)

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

    def _along(self, name: str, axis: Any, function: Callable[[list[Value]], Any]) -> Any:
        """Call a function on each row. It gives a value, or a list with one for each column."""
        if axis not in _COLUMNS:
            stop(f"`{name}` {MIXES_ROWS}, or pass axis=1")
        self._require_names()
        result = function(in_common_type(self._values))
        return (
            self._like(result) if type(result) is list else Series(Cell(result), None, self.index, self._rows)
        )

    def cumsum(self, axis: Any = 0) -> Any:
        """As in pandas."""
        return self._along("cumsum", axis, partial(running, "add", skips_nan=True))

    def diff(self, axis: Any = 0) -> Any:
        """As in pandas."""
        return self - self._along("diff", axis, lambda _: [math.nan, *self._values[:-1]])

    def ffill(self, axis: Any = 0) -> Any:
        """As in pandas."""
        return self._along("ffill", axis, lambda row: [*accumulate(row, lambda last, x: ops.fillna(x, last))])

    def bfill(self, axis: Any = 0) -> Any:
        """As in pandas."""
        return self.iloc[:, ::-1].ffill(axis).iloc[:, ::-1]

    def nunique(self, axis: Any = 0) -> Any:
        """As in pandas."""
        return self._along("nunique", axis, count_distinct)

    def quantile(self, q: float = 0.5, axis: Any = 0) -> Any:
        """As in pandas."""
        return self._along("quantile", axis, partial(quantile, q, skips_nan=True)).rename(q)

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

    applymap, __matmul__, join, merge = map, dot, joins.join, joins.merge


class Nameless(Frame):
    """Stands for a table whose names are not known, so that code may take its columns only by position."""

    columns = dtypes = property(give_up)
    __iter__ = _set = _sifted = items = rename = sort_index = give_up

    def _find(self, names: Collection[Any], discovers: bool = True) -> list[Any]:
        return super()._find(names, discovers) and give_up()


class _Records(Frame):
    """Stands for a list of dicts, which a DictVectorizer takes as a table."""

    def __iter__(self) -> Iterator[Any]:
        return self.itertuples(index=False)


class _Named:
    """Stands for a tuple that begins with the row's index."""

    def __init__(self, row: Row) -> None:
        self._row = row

    def __getattr__(self, name: str) -> Any:
        return Index() if name == "Index" else self._row[name]


for _name in REDUCTIONS:
    setattr(Frame, _name, partialmethod(recorded(Frame._reduce), _name))
