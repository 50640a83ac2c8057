"""The state of one traced call, and how an operation that cannot be recorded stops it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from types import FrameType
from typing import Any, NoReturn, TypeVar, cast

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.columns import Columns

Function = TypeVar("Function", bound=Callable[..., Any])

MIXES_ROWS = "mixes rows, so that a row alone would score differently; learn such values in `fit`"
# Their frames are not the user's line.
_NOT_USERS = frozenset({"flatwood", "numpy", "pandas", "scipy", "sklearn", *sys.stdlib_module_names}) - {
    "__main__"
}


class Stop(BaseException):
    """Ends a trace. It is no `Exception`, so that the traced code does not take it for its own error."""


class RowError(ValueError):
    """What Python itself raises for some single values, and the traced code may catch."""


@dataclass(eq=False)
class Turn:
    """One pass through the body of a loop over the rows.

    made: by the key of each mask that the code has branched on, the side that it took.
    masks: those that hold in its rows.
    written: by cell, what it has put there for its row.
    left: the plain values in the code's variables at its end.
    """

    made: dict[Any, bool] = field(default_factory=dict)
    masks: list[Any] = field(default_factory=list)
    written: dict[Any, Any] = field(default_factory=dict)
    left: dict[str, Any] = field(default_factory=dict)

    @property
    def choices(self) -> tuple[bool, ...]:
        """Its path so far."""
        return tuple(self.made.values())


@dataclass(eq=False)
class Trace:
    """One call of a user's function with stand-ins.

    given: what it is called on.
    rebind: gives what the traced code is to see in the place of an object.
    refusal: why it first stopped, and where. This stands even if the code catches everything and goes on.
    results: those of earlier operations, so that a mask that is written twice is one mask.
    guards: masks of the rows that the code now at work applies to.
    replaced: by slot, a text column and the numbers that `replace` has put for some of its labels.
    unfilled: by slot, a text and the result of a test of it, which is NaN or False for a missing text.
    filled: by slot, the text behind such a result after `fillna(False)`, which may leave it as objects.
    decide: chooses a branch, while a function of single values is followed.
    loops, turn: this run's loops over the rows, and the turn that one of them is in.
    dead_ends: by a loop's number, the paths on which the code raises an error.
    gather: makes columns of the lists that loops have filled.
    single_texts, tests_none: the texts that a function got one by one, and whether it asks `is None`.
    gaps: the keys of the masks that only say where values are missing.
    assumed: the masks that this run takes to hold in some row, as (key, is among `gaps`, place).
    errors: the keys of the masks whose rows the code refuses, by raising an error if the batch has any.
    taken_as_present: by name, the input columns that only a guess says are there, when the code asks.
    lists_columns: the code has listed the columns of an input whose names are not all known.
    made_dummies: the separator with which `get_dummies` named columns, if it did.
    dummies_of_others: it was also given the columns that are not known.
    awaits_dummies: and none of its columns is yet known to hold categories.
    dummy_names: the dummies that the code has named, each with its prefix. They are there in the next run.
    measured: by their ids, the containers whose length the code has asked for.
    varies_in_float32: how pandas rounds float32 depends on the batch or the table's layout.
    refuses_gaps: as in `CustomStep`.
    """

    given: Columns
    rebind: Callable[[Any], Any] = lambda each: each
    refusal: tuple[str, str] | None = None
    results: dict[Any, Any] = field(default_factory=dict)
    guards: list[Any] = field(default_factory=list)
    replaced: dict[int, tuple[Columns, dict[Any, Any]]] = field(default_factory=dict)
    unfilled: dict[int, tuple[Columns, Columns]] = field(default_factory=dict)
    filled: dict[int, Columns] = field(default_factory=dict)
    decide: Callable[[Any], bool] | None = None
    loops: list[Any] = field(default_factory=list)
    turn: Turn | None = None
    dead_ends: set[tuple[int, tuple[bool, ...]]] = field(default_factory=set)
    gather: Callable[[Any], Any] = lambda each: each
    single_texts: dict[int, Columns] = field(default_factory=dict)
    tests_none: bool = False
    gaps: set[Any] = field(default_factory=set)
    assumed: list[tuple[Any, bool, str]] = field(default_factory=list)
    errors: set[Any] = field(default_factory=set)
    taken_as_present: dict[Any, Any] = field(default_factory=dict)
    lists_columns: bool = False
    made_dummies: str | None = None
    dummies_of_others: bool = False
    awaits_dummies: bool = False
    dummy_names: dict[str, str] = field(default_factory=dict)
    measured: dict[int, Any] = field(default_factory=dict)
    varies_in_float32: bool = False
    refuses_gaps: bool = False


_CURRENT: ContextVar[Trace] = ContextVar("trace")
current = _CURRENT.get


@contextmanager
def tracing(given: Columns) -> Iterator[Trace]:
    """Make a new trace this thread's current one."""
    token = _CURRENT.set(trace := Trace(given))
    try:
        yield trace
    finally:
        _CURRENT.reset(token)


@contextmanager
def only_where(*masks: Any) -> Iterator[None]:
    """Around operations that the source runs on some rows alone, and that so refuse no others."""
    trace = current()
    outer, trace.guards = trace.guards, [*trace.guards, *masks]
    try:
        yield
    finally:
        trace.guards = outer


def stop(reason: str) -> NoReturn:
    """Refuse the code at the line that is running."""
    trace = current()
    trace.refusal = trace.refusal or (place(), reason)
    raise Stop(reason)


def place() -> str:
    """Return the user's line that is running, if the traced code has one."""
    return place_of(frame, frame.f_lineno) if (frame := users_frame()) else ""


def users_frame() -> FrameType | None:
    """Return the frame of that line."""
    frame: FrameType | None = sys._getframe()
    while frame and not is_users(frame) and frame.f_code.co_name != "call_traced":
        frame = frame.f_back
    return frame if frame and is_users(frame) else None


def unsupported(what: str) -> NoReturn:
    """Refuse an operation that the stand-ins do not know."""
    stop(f"{what} is not supported")


def recorded(function: Function) -> Function:
    """Make a stand-in's own failure stop the trace, but for errors that the real thing raises too."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            gather = current().gather
            return function(*map(gather, arguments), **{key: gather(each) for key, each in options.items()})
        except (KeyError, IndexError, ZeroDivisionError, RowError):
            raise
        except UnsupportedModelError as error:
            stop(str(error).partition("; docs/")[0])
        except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
            name = getattr(function, "func", function).__name__
            stop(f"this use of `{name.strip('_')}` is not supported ({error})")

    return cast(Function, call)


def is_users(frame: FrameType) -> bool:
    """Return whether the frame runs code that is neither flatwood's nor that of a library that it knows."""
    return str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_USERS


def place_of(frame: FrameType, line: int) -> str:
    """Return a file and a line, as they stand in a message."""
    return f" ({frame.f_code.co_filename}, line {line})"
