"""What the stand-ins for arrays, series and tables share: their cells, and element-wise operations."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.trace import (
    MIXES_ROWS,
    Turn,
    current,
    is_users,
    only_where,
    recorded,
    stop,
    unsupported,
)
from flatwood.frontends.tracing.values import Value
from flatwood.frontends.tracing.whole_numbers import as_integers_do

_ROW_MIXERS = """agg aggregate argsort bfill corr count cummax cummin cumprod cumsum describe diff
drop_duplicates dropna duplicated ewm expanding factorize ffill groupby head interpolate mode nunique
pct_change qcut quantile query rank rolling sample shift sort_index sort_values tail unique
value_counts"""
_SHARED = object()

# By name, what stands for each of NumPy's functions.
FUNCTIONS: dict[str, Callable[..., Any]] = {}


@dataclass(eq=False)
class Cell:
    """The memory of one column. Stand-ins that are views of each other hold the same cell.

    twins: the cells that may be the same memory, depending on the input's types.
    turn: that of the loop over the rows in which it was made, if any.
    """

    _value: Value
    twins: list["Cell"] = field(default_factory=list)
    turn: Turn | None = field(default_factory=lambda: current().turn)

    @property
    def value(self) -> Value:
        """What it holds now."""
        if self._value is _SHARED:
            stop("these values were changed through what may be a view of them or a copy; call copy() first")
        return self._value

    def write(self, value: Value) -> None:
        """Change it in place."""
        if current().turn not in (None, self.turn):
            stop(f"writing into all the rows from within a loop over them {MIXES_ROWS}")
        for twin in self.twins:
            twin._value = _SHARED
        self._value = value

    def twin(self, value: Value) -> "Cell":
        """Return a cell that may be a view of this one."""
        self.twins = self.twins or [self]
        self.twins.append(cell := Cell(value, self.twins))
        return cell


class RowCount:
    """Stands for the number of rows, which can give a new array its size, and is not zero."""

    def _compare(self, other: Any, if_same: bool, if_none: bool, least: int = 0) -> bool:
        if isinstance(other, RowCount):
            return if_same
        return if_none if isinstance(other, int) and other <= least else self._refuse()

    def __eq__(self, other: object) -> bool:
        return self._compare(other, True, False)

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, False, True)

    def __lt__(self, other: Any) -> bool:
        return self._compare(other, False, False, least=1)

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __hash__(self) -> int:
        return 0

    def __repr__(self) -> str:
        return "rows"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        stop(f"the number of rows {MIXES_ROWS}")

    __index__ = __int__ = __float__ = __array__ = __neg__ = __pow__ = __rpow__ = __mod__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rfloordiv__ = _refuse


ROWS = RowCount()


class Position:
    """Stands for the numbers of rows, which can only index them."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        stop(f"computing with the rows' positions {MIXES_ROWS}")

    __array__ = __bool__ = __float__ = __index__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __radd__ = __rsub__ = _refuse
    __rmul__ = __hash__ = _refuse


def row_number_in(key: Any) -> Any:
    """Return the `RowNumber` that an index begins with, if any."""
    first = key[0] if type(key) is tuple and key else key
    return first if type(first).__name__ == "RowNumber" else None


class StandIn(NDArrayOperatorsMixin):
    """Takes the place of a batch of rows, and records what is done to it.

    _cells: one for each column.
    _rows: if it holds only some of the rows, their mask: one, or one for each column.
    _rank: of the operands of an operation, the one with the highest gives the result its form.
    """

    __pandas_priority__ = 5000
    _rank: ClassVar[int]
    _cells: list[Cell]
    _rows: Sequence[Value] = ()
    ndim: int

    def __init_subclass__(cls) -> None:
        for name, method in vars(cls).items():
            is_public = not name.startswith("_") or name.endswith("item__")
            if is_public and isinstance(method, FunctionType):
                setattr(cls, name, recorded(method))

    @property
    def _values(self) -> list[Value]:
        return [cell.value for cell in self._cells]

    def _like(self, new: Iterable[Value]) -> Self:
        """Return a stand-in of the same form with other values."""
        raise NotImplementedError

    def _spread(self, operand: Any) -> list[Value]:
        """Return an operand's value for each of the columns."""
        raise NotImplementedError

    def _map(self, function: Callable[..., Value], *operands: Any) -> Self:
        """Call a function of values for each column."""
        return self._combine(function, self, *operands)

    def _combine(self, function: Callable[..., Value], *operands: Any) -> Self:
        for each in operands:
            if isinstance(each, RowCount | Position):
                each._refuse()
            if type(each) in (int, float):
                current().given.conversion.guesses.note_operand(each)
            if isinstance(each, StandIn) and not self._has_rows_of(each):
                stop("a selection of rows can only be combined with the same selection, and assigned to it")
        with only_where(*self._rows[: len(self._rows) == 1]):
            return self._like([function(*each) for each in zip(*map(self._spread, operands), strict=True)])

    def _require_names(self) -> None:
        """Refuse a table whose columns are not all known."""

    def _has_rows_of(self, other: "StandIn") -> bool:
        return [*map(values.key_of, self._rows)] == [*map(values.key_of, other._rows)]

    def _masked(self, masks: Sequence[Value]) -> Self:
        """Return the rows for which the masks hold."""
        if self._rows:
            unsupported("selecting rows twice")
        chosen = self._like(self._values)
        chosen._rows = masks
        return chosen

    def _store(self, new: "StandIn") -> None:
        """Take other values in place."""
        for cell, value in zip(self._cells, new._values, strict=True):
            cell.write(value)

    def _ufunc(self, name: str, *operands: Value) -> Value:
        result = values.ufunc(name, *operands)
        if name not in ("floor_divide", "remainder"):
            return result
        # Unlike pandas, NumPy gives 0 for an integer that is divided by 0.
        is_zero = values.ufunc("equal", operands[1], 0)
        if not isinstance(is_zero, Columns) and not is_zero:
            return result
        return values.select(values.all_of([is_zero, values.holds_integers(result)]), 0, result)

    @property
    def shape(self) -> tuple[Any, ...]:
        """Its number of rows is no number."""
        if self._rows:
            stop(f"counting rows {MIXES_ROWS}")
        return (ROWS, len(self._cells))[: self.ndim]

    @recorded
    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if any(hasattr(type(each), "_entries") for each in operands):  # a whole row
            return NotImplemented
        name, (out,), where = ufunc.__name__, options.pop("out", [None]), options.pop("where", True)
        if method != "__call__" or options or (out is None and where is not True):
            unsupported(f"np.{name}.{method}" if not options else f"np.{name} with {min(options)}=")
        if name == "divmod" and not hasattr(type(self), "columns"):  # a table has a formula of its own
            return np.floor_divide(*operands), np.remainder(*operands)
        if name == "matmul":
            return FUNCTIONS["dot"](*operands)
        result = elementwise(partial(as_integers_do, leader(*operands)._ufunc, name), *operands)
        if out is None:
            return result
        if not isinstance(out, StandIn):
            unsupported("writing into an array that was made before the rows were known")
        out._store(result if where is True else FUNCTIONS["where"](where, result, out))
        return out

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if (name := function.__name__) not in FUNCTIONS:
            refuse(f"np.{name}")
        return recorded(FUNCTIONS[name])(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        refuse(f"{self.__class__.__name__}.{name}")

    def __bool__(self) -> bool:
        stop("it branches on the rows' values; use np.where, or apply a function to each value")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        stop("it hands the rows to a function that needs their values, and that flatwood does not know")

    def __iter__(self) -> Any:
        if not is_users(sys._getframe(1)):
            self.__array__()
        return recorded(FUNCTIONS["builtins.iter"])(self)

    def __len__(self) -> int:
        stop(f"the number of rows {MIXES_ROWS}")

    def __copy__(self) -> Self:
        return self._like(self._values)

    def __deepcopy__(self, _: Any) -> Self:
        return self._like(self._values)

    def __repr__(self) -> str:
        return f"<stand-in for {self.__class__.__name__}>"

    __float__ = __int__ = __index__ = __complex__ = __array__
    __hash__ = None  # type: ignore[assignment]


def refuse(name: str) -> NoReturn:
    """Refuse a function or a method, by its dotted name."""
    if name.rpartition(".")[2] in _ROW_MIXERS.split():
        stop(f"{name} {MIXES_ROWS}")
    unsupported(name)


def leader(*operands: Any) -> StandIn:
    """Return the operand whose form the result has."""
    stand_ins = (each for each in operands if isinstance(each, StandIn))
    return max(stand_ins, key=lambda each: (each.ndim, each._rank, len(each._cells)))


def elementwise(function: Callable[..., Value], *operands: Any) -> Any:
    """Call a function of values on operands that broadcast."""
    return leader(*operands)._combine(function, *operands)


def is_all(key: Any) -> bool:
    """Return whether an index takes every row."""
    return key is Ellipsis or (isinstance(key, slice) and key == slice(None))


def is_real(value: Any, cls: type) -> bool:
    """Return whether it is of that class, and no stand-in that says so."""
    return issubclass(type(value), cls)
