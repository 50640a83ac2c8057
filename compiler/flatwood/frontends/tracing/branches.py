"""Follows a function of single values, such as one given to `apply`, by running each of its branches."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any, NoReturn, Self

import numpy as np

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.accessors import Texts, member_of
from flatwood.frontends.tracing.standin import Cell, Position, StandIn, is_real
from flatwood.frontends.tracing.trace import (
    MIXES_ROWS,
    Turn,
    current,
    is_users,
    only_where,
    stop,
    unsupported,
)
from flatwood.frontends.tracing.values import Value

MAX_RUNS, MAX_DEPTH = 500, 64
TOO_MANY_BRANCHES = "it has too many branches, or a loop that depends on a value"
# Up to here, a power of ten has at most half the bits of a float.
_MAX_DIGITS = 11
_DIVISIONS = ("divide", "floor_divide", "remainder")
_ARITHMETIC = ("add", "subtract", "multiply", "negative", "power", *_DIVISIONS)


class Scalar(StandIn):
    """Stands for the value of one row.

    _is_python: it is a Python number, whose division by zero is an error, and not a NumPy one.
    """

    _rank, ndim = 0, 0

    def __init__(self, value: Value, is_python: bool = True) -> None:
        self._cells, self._is_python, self._turn = [Cell(value)], is_python, current().turn
        # Before NumPy 2, a float32 scalar widens beside a Python number.
        current().varies_in_float32 |= not is_python and np.__version__.startswith("1.")
        if values.is_given(value):
            current().single_texts[values.slot_of(value)] = value

    @property
    def _values(self) -> list[Value]:
        require_turn(self._turn)
        return super()._values

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        # Only the user's own question, and not Python's or NumPy's, makes a branch.
        frame: Any = sys._getframe(1)
        frame = frame.f_back if frame.f_code.co_name == "__instancecheck__" else frame  # of a rebound class
        if "isinstance" not in frame.f_code.co_names or not is_users(frame):
            return Scalar
        return self._python_type()

    def _python_type(self) -> type:
        """Return `str` or `float`. The check finds out if integers would give other results."""
        if values.is_text(value := self._values[0]):
            return float if self._map(values.isna) else str
        if values.is_given(value):
            value.conversion.guesses.wants_derived = True
            value.numbers()  # so that texts are refused, even if nothing else reads the column
        return float

    def __iter__(self) -> Any:
        unsupported("a loop over a single value")

    def _like(self, new: Iterable[Value]) -> Self:
        (value,) = new
        return type(self)(value, self._is_python)

    def _spread(self, operand: Any) -> list[Value]:
        return [value_in(operand)]

    def _store(self, new: StandIn) -> None:
        unsupported("writing into a single value")

    def _ufunc(self, name: str, *operands: Value) -> Value:
        if not self._is_python:
            return super()._ufunc(name, *operands)
        if name in _ARITHMETIC:
            operands = tuple(values.astype(x, int) if arithmetic.is_boolean(x) else x for x in operands)
            if name in _DIVISIONS and Scalar(values.ufunc("equal", operands[1], 0)):
                raise ZeroDivisionError
        return values.ufunc(name, *operands)

    def __bool__(self) -> bool:
        mask, decide = values.truth(self._values[0]), current().decide
        if not isinstance(mask, Columns):
            return bool(mask)
        return decide(mask) if decide else StandIn.__bool__(self)

    def __hash__(self) -> int:  # type: ignore[override]
        """Branch on each key of a dict that is written out in the function. Any other is a `Table`."""
        code = sys._getframe(1).f_code
        is_plain = set(code.co_names) <= {"get", "np", "nan"} and code.co_argcount == 1
        if not is_plain or code.co_freevars or any(isinstance(each, CodeType) for each in code.co_consts):
            unsupported("looking a value up in this container; use Series.map with a dict, since that")
        is_text = values.is_text(self._values[0]) or any(
            isinstance(key, str) for key in _keys(code.co_consts)
        )
        keys = (key for key in _keys(code.co_consts) if isinstance(key, str) == is_text)
        return next((hash(key) for key in dict.fromkeys(keys) if self == key), -2)

    def __round__(self, digits: Any = None) -> Self:
        if digits and self._is_python:
            return self._map(lambda each: _round_as_python(each, digits))
        rounded = self.round(digits or 0)
        return rounded if digits is not None else rounded._map(lambda each: values.astype(each, int))

    def round(self, decimals: int = 0) -> Self:
        """As in NumPy."""
        return self._map(lambda each: values.ufunc("round", each, decimals))

    def clip(self, lower: Any, upper: Any) -> Self:
        """As in NumPy."""
        return self._map(lambda *each: values.ufunc("clip", *each), lower, upper)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in ("left", "mid", "right") and (bins := values.levels_of(self._values[0])):
            if self._map(values.isna):
                raise AttributeError(f"a missing value has no {name}")
            return self._map(lambda each: values.look_up(each, {one: getattr(one, name) for one in bins}))
        return member_of(self, name)

    def __getitem__(self, key: Any) -> Any:
        return member_of(self, "__getitem__")(key)

    def __contains__(self, text: Any) -> bool:
        if self._map(values.isna):
            raise KeyError  # Python's TypeError would stop the trace
        return bool(Texts(self).contains(text, na=False, regex=False))

    def __repr__(self) -> NoReturn:
        unsupported("making a text of a value")


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or"):
    setattr(Scalar, f"__i{_name}__", getattr(Scalar, f"__{_name}__"))  # numbers do not change in place


def _round_as_python(value: Value, digits: int) -> Value:
    """Round the exact product with a power of ten, where NumPy rounds one that is rounded already."""
    if not 0 < digits <= _MAX_DIGITS:
        unsupported(f"Python's round to {digits} digits, unlike np.round,")
    x: Any = Scalar(values.astype(value, float), is_python=False)
    scale = 10.0**digits
    # Dekker's method: each half of the digits has an exact product.
    product, spread = x * scale, x * (2.0**27 + 1)
    high = spread - (spread - x)
    error = (high * scale - product) + (x - high) * scale
    is_false_tie = (abs(product - np.rint(product)) == 0.5) & (error != 0)
    nearest = is_false_tie._map(values.select, np.rint(product + np.sign(error) / 4), np.rint(product))
    return (abs(product) < 2.0**53)._map(values.select, nearest / scale, x)._values[0]


def value_in(result: Any) -> Value:
    """Return the value behind a `Scalar` or a constant."""
    if type(result) is Scalar:
        return result._values[0]
    if isinstance(result, Position):
        result._refuse()
    if is_real(result, np.ndarray) and not result.ndim:
        return result[()]
    if not (isinstance(result, str | int | float | np.generic | None) or dates.is_time(result)):
        unsupported(f"a {type(result).__name__} in the place of a single value")
    return result


def unpacked(result: Any) -> Any:
    """Return the value behind a single one, or a list or a dict of those behind several."""
    result = result._entries() if hasattr(type(result), "_entries") else result
    if hasattr(type(result), "keys") and not isinstance(result, StandIn):
        return {name: value_in(result[name]) for name in result.keys()}  # noqa: SIM118 (it may be a series)
    is_several = isinstance(result, list | tuple) or (is_real(result, np.ndarray) and result.ndim == 1)
    return [*map(value_in, result)] if is_several else value_in(result)


def chosen(mask: Value, yes: Any, no: Any) -> Any:
    """Return `yes` where the mask holds and `no` elsewhere, of what `unpacked` gives."""
    if type(yes) is type(no) is list and len(yes) == len(no):
        return [values.select(mask, *pair) for pair in zip(yes, no, strict=True)]
    if type(yes) is type(no) is dict and [*yes] == [*no]:
        return {name: values.select(mask, yes[name], no[name]) for name in yes}
    if {type(yes), type(no)} & {list, dict}:
        unsupported("giving other columns for some rows than for others")
    return values.select(mask, yes, no)


def require_turn(turn: Turn | None) -> None:
    """Refuse what one turn of a loop has left for another, or for the code after it."""
    if turn is not current().turn:
        stop(f"keeping a value from one row for another {MIXES_ROWS}")


def follow(call: Callable[[], Any], unpack: Callable[[Any], Any] = value_in) -> Any:
    """Return the value of a call that may branch on `Scalar`s. Rows that make it fail are refused."""
    trace, runs, errors = current(), [0], list[Exception]()

    def explore(taken: tuple[bool, ...]) -> Value:
        """Run with these choices, and at the first other branch start again for each of its sides."""
        new: list[Columns] = []
        # Choices go by their order, since each run may compute a mask anew. Within a run, one mask has one.
        made: dict[Any, bool] = {}

        def decide(mask: Columns) -> bool:
            if (key := values.key_of(mask)) not in made and len(made) < len(taken):
                made[key] = taken[len(made)]
            if key in made and not new:
                return made[key]
            new.append(mask)
            raise _Undecided

        runs[0] += 1
        if runs[0] > MAX_RUNS or len(taken) > MAX_DEPTH:
            stop(TOO_MANY_BRANCHES)
        trace.decide, result = decide, _FAILS
        try:
            result = call()
        except _Undecided:  # which a bare `except` may also have caught
            pass
        except Exception as error:
            errors.append(error)
        if not new:
            if result is not _FAILS:
                return unpack(result)
            values.require(np.False_, unknown_category=True)
            return _FAILS
        with only_where(mask := new[0]):
            yes = explore((*taken, True))
        with only_where(values.negate(mask)):
            no = explore((*taken, False))
        return no if yes is _FAILS else yes if no is _FAILS else chosen(mask, yes, no)

    outer = trace.decide
    try:
        if (result := explore(())) is _FAILS:
            raise errors[0]
    finally:
        trace.decide = outer
    return math.nan if result is None else result


class _Undecided(BaseException):
    """The function has come to a new branch."""


_FAILS = object()


def _keys(constants: Iterable[Any]) -> Iterator[Any]:
    for each in constants:
        if isinstance(each, tuple | frozenset):
            yield from _keys(each)
        elif isinstance(each, str | int | float):
            yield each
