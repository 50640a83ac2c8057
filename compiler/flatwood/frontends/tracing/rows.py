"""The stand-in for one row of a table or an array, as `apply(axis=1)` or a loop gives it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.along_rows import REDUCTIONS
from flatwood.frontends.tracing.arrays import Array, as_array, in_common_type
from flatwood.frontends.tracing.branches import Scalar, follow, require_turn, unpacked
from flatwood.frontends.tracing.loops import each_row
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value

_ELEMENTWISE = "abs astype between clip copy fillna isin isna isnull notna notnull round to_numpy where"
_ALONG = (*REDUCTIONS, "argmax", "argmin", "count", "cumsum", "idxmax", "idxmin", "nunique")
_NUMPY_ALONG = (*_ALONG, "count_nonzero", "diff", "norm", "percentile", "ptp", "quantile", "sort")


class Row(NDArrayOperatorsMixin):
    """Does to all the rows what the code does to one.

    keeps_types: each value has its own column's type, as in a tuple or a dict.
    """

    __pandas_priority__ = 6000

    def __init__(self, rows: Any, keeps_types: bool = False) -> None:
        self._all, self._keeps_types, self._turn = rows.copy(), keeps_types, current().turn

    @property
    def _rows(self) -> Any:
        require_turn(self._turn)
        return self._all

    def _typed(self) -> tuple[list[Value], bool]:
        """Return its values in the row's type, and whether they are Python's, as numbers beside texts are."""
        row = self._rows._values
        is_python = self._keeps_types or values.may_be_text(*row)
        if is_python or any(map(dates.is_time, row)):
            return [values.astype(each, object) for each in row], is_python
        return in_common_type(row), False

    def _entries(self) -> Any:
        rows = self._rows
        row, is_python = self._typed()
        scalars = [Scalar(each, is_python) for each in row]
        return scalars if type(rows) is Array else dict(zip(rows._names, scalars, strict=True))

    @recorded
    def __getitem__(self, key: Any) -> Any:
        rows = self._rows
        if type(rows) is Array:
            return one_of(rows[:, *key] if type(key) is tuple else rows[:, key])
        if not isinstance(key, str | int):
            return Row(rows._like(self._typed()[0]).loc[:, key])
        if isinstance(key, int) and key not in rows._names:
            unsupported("taking a value from a table's row by its position")
        (place,), (row, is_python) = rows._places([key]), self._typed()
        return Scalar(row[place], is_python)

    @recorded
    def __setitem__(self, key: Any, new: Any) -> None:
        rows = self._rows
        if type(rows) is Array or not isinstance(key, str):
            unsupported("writing into a row by position")
        rows[key] = Array._of([unpacked(new)], 1)

    def __iter__(self) -> Iterator[Any]:
        self._rows._require_names()
        return iter(
            [self[at] for at in range(len(self))] if type(self._rows) is Array else self._entries().values()
        )

    def __len__(self) -> int:
        self._rows._require_names()
        return int(self._rows.shape[1])

    def __contains__(self, name: Any) -> bool:
        return name in (list(self) if type(self._rows) is Array else self._rows)

    def get(self, name: Any, default: Any = None) -> Any:
        """As in pandas."""
        return default if self._rows._find([name]) else self[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        rows = self._rows
        if name == "values":
            return Row(as_array(rows))
        if name in _ALONG or name in _ELEMENTWISE.split():
            options = {"axis": 1} if name in _ALONG else {}
            options |= {"_as_series": True} if name in REDUCTIONS and type(rows) is not Array else {}
            return partial(_lifted, partial(getattr(rows, name), **options))
        if type(rows) is Array or (hasattr(rows._series(0).__class__, name) and not self._keeps_types):
            unsupported(f"`{name}` of a row")
        return self[name]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            unsupported(f"this use of np.{ufunc.__name__} on a row")
        return _lifted(ufunc, *operands)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if (name := function.__name__.removeprefix("nan")) in _NUMPY_ALONG:
            options = {**options, "axis": 1}
        elif name not in ("clip", "dot", "round", "where", "_to_num"):
            unsupported(f"np.{function.__name__} of a row")
        return _lifted(function, *arguments, **options)

    def __array__(self, *_: Any, **__: Any) -> Any:
        unsupported("this use of a row")

    __bool__ = __array__


def _lifted(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function of all the rows in the place of one of a row."""
    like = next((each._rows for each in arguments if type(each) is Row), None)

    def lift(each: Any) -> Any:
        if type(each) is Scalar and like is not None:
            return like._like(each._values * len(like._cells))
        return each._rows if type(each) is Row else each

    return one_of(function(*map(lift, arguments), **options))


def one_of(rows: Any) -> Any:
    """Return what stands for one of the rows."""
    return Scalar(rows._values[0], is_python=False) if rows.ndim == 1 else Row(rows)


def _iterate(rows: StandIn) -> Iterator[Any]:
    """A series and a list give Python's numbers, and an array NumPy's."""
    if rows._rows:
        unsupported("a loop over a selection of rows")
    if rows.ndim > 1:
        return each_row(partial(Row, as_array(rows).copy()))
    (value,), is_python = rows._values, type(rows) is not Array or rows._is_list
    is_widened = is_python and not arithmetic.is_boolean(value)
    return each_row(partial(Scalar, values.astype(value, object) if is_widened else value, is_python))


def _apply_along_axis(func1d: Any, axis: int, arr: Any, *arguments: Any, **options: Any) -> Any:
    if arr.ndim != 2 or axis not in (1, -1):
        stop(f"np.apply_along_axis on this axis {MIXES_ROWS}")
    found = follow(lambda: current().rebind(func1d)(Row(as_array(arr)), *arguments, **options), unpacked)
    return Array._of(found) if type(found) is list else Array._of([found], 1)


FUNCTIONS.update({"builtins.iter": _iterate, "apply_along_axis": _apply_along_axis})
