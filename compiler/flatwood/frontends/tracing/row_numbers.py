"""The row's number in a loop, as `range(len(X))` and `enumerate` give it."""

from collections.abc import Iterator
from typing import Any

from flatwood.frontends.tracing.arrays import Array
from flatwood.frontends.tracing.branches import require_turn, unpacked
from flatwood.frontends.tracing.loops import each_row
from flatwood.frontends.tracing.rows import one_of
from flatwood.frontends.tracing.standin import FUNCTIONS, ROWS, Position, StandIn
from flatwood.frontends.tracing.trace import current, unsupported


class RowNumber(Position):
    """Stands for the number of one turn's row."""

    def __init__(self) -> None:
        self._turn = current().turn

    def read(self, indexed: Any, key: Any) -> Any:
        """Return `indexed[key]`."""
        return one_of(self._part(indexed, key))

    def write(self, owner: StandIn, indexed: Any, key: Any, new: Any) -> None:
        """Do `indexed[key] = new`, which changes the owner's cells."""
        part, found = self._part(indexed, key), unpacked(new)
        if type(found) is dict or part.ndim > 2:
            unsupported("this assignment to a row")
        trace, new = current(), Array._of(found if type(found) is list else [found], part.ndim)
        trace.loops[-1].watch(owner._cells)
        trace.turn = None  # the loop keeps it for this turn's rows alone
        try:
            indexed[_for_all_rows(key)] = new
        finally:
            trace.turn = self._turn

    def _part(self, indexed: Any, key: Any) -> Any:
        require_turn(self._turn)
        if (part := indexed[_for_all_rows(key)])._rows:
            unsupported("a loop over a selection of rows")
        return part


def _for_all_rows(key: Any) -> Any:
    return (slice(None), *key[1:]) if type(key) is tuple else slice(None)


class _RowNumbers:
    def __iter__(self) -> Iterator[RowNumber]:
        return each_row(RowNumber)


def _range(*ends: Any) -> Any:
    return _RowNumbers() if ends and ends[-1] is ROWS and ends[:-1] in ((), (0,)) else range(*ends)


def _enumerate(iterable: Any, start: int = 0) -> Iterator[tuple[Any, Any]]:
    is_rows = getattr(type(iterable), "__iter__", None) is StandIn.__iter__
    pairs = enumerate(FUNCTIONS["builtins.iter"](iterable) if is_rows else iterable, start)
    if start or current().turn:
        return pairs
    return ((RowNumber() if current().turn else at, item) for at, item in pairs)


FUNCTIONS.update({"builtins.range": _range, "builtins.enumerate": _enumerate})
