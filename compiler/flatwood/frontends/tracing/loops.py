"""Follows a loop over the rows, such as a list comprehension, by giving it a turn for each of its branches.

The list that the loop fills then holds one item for each turn. Its length tells which loop that was, and
when the code hands it on, the items are merged into one column. What a turn writes into its own row is
undone at its end, and merged at the end of the loop.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np

from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.arrays import Array
from flatwood.frontends.tracing.branches import MAX_DEPTH, MAX_RUNS, TOO_MANY_BRANCHES, chosen, unpacked
from flatwood.frontends.tracing.standin import Cell, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, Turn, current, stop, users_frame
from flatwood.frontends.tracing.values import Value

# Fewer would be the length of too many other lists.
_LEAST_TURNS = 7
_CARRIES = f"a loop that does more than give each row results of its own {MIXES_ROWS}"


class Loop:
    """One loop over the rows.

    turns: those so far. Each path through the loop's body has at least two, which must give the same.
    is_gathered: its results have become a column.
    """

    def __init__(self) -> None:
        trace = current()
        self.turns, self.is_gathered = list[Turn](), False
        self._number, self._outer = len(trace.loops), trace.guards
        self._pending: list[tuple[bool, ...]] = [()]
        self._planned: tuple[bool, ...] = ()
        self._n_paths = 0
        self._before: dict[Cell, Value] = {}

    def run(self) -> Iterator[None]:
        """Yield in each turn."""
        trace = current()
        least = max([_LEAST_TURNS, *(len(each.turns) + 1 for each in trace.loops)])
        trace.loops.append(self)
        trace.gather = _gathered
        while self._pending or len(self.turns) < max(least, 2 * self._n_paths):
            self._n_paths += bool(self._pending)
            self._planned = self._pending.pop() if self._pending else self.turns[-self._n_paths].choices
            self.turns.append(turn := Turn())
            trace.turn, trace.decide, trace.guards = turn, self._decide, list(self._outer)
            yield
            trace.turn, trace.decide, trace.guards = None, None, self._outer
            turn.left = _plain_values(frame.f_locals) if (frame := users_frame()) else {}
            for cell, value in self._before.items():
                turn.written[cell], cell._value = cell._value, value
        if self.turns[-1].left != self.turns[-1 - self._n_paths].left:  # as a counter does
            stop(_CARRIES)
        for cell, value in self._before.items():
            found = [turn.written.get(cell, value) for turn in self.turns]
            if any(each is not value for each in found):
                cell.write(stop(_CARRIES) if (merged := self._merged(found)) is None else merged)

    def watch(self, cells: Iterable[Cell]) -> None:
        """Note cells in which a turn is about to write its own row."""
        self._before = {cell: cell._value for cell in cells} | self._before

    def learn_of_error(self) -> bool:
        """Note that the rows of this turn make the code fail. Returns False if all rows do."""
        path, dead_ends = self.turns[-1].choices, current().dead_ends
        while path and (self._number, (*path[:-1], not path[-1])) in dead_ends:
            path = path[:-1]
        is_new = (self._number, path) not in dead_ends
        dead_ends.add((self._number, path))
        return bool(path) and is_new

    def _decide(self, mask: Columns) -> bool:
        trace, turn = current(), self.turns[-1]
        if (key := values.key_of(mask)) in turn.made:
            return turn.made[key]
        path = turn.choices
        if self._n_paths > MAX_RUNS or len(path) > MAX_DEPTH:
            stop(TOO_MANY_BRANCHES)
        sides = [each for each in (True, False) if (self._number, (*path, each)) not in trace.dead_ends]
        is_new = len(path) >= len(self._planned)
        choice = turn.made[key] = sides[0] if is_new else self._planned[len(path)]
        turn.masks.append(mask if choice else values.negate(mask))
        if is_new and len(sides) == 1:
            values.require(turn.masks[-1], unknown_category=True)
        elif is_new:
            if len(self.turns) > self._n_paths:  # the same rows have come to another branch
                stop(_CARRIES)
            self._pending.append((*path, False))
        trace.guards.append(turn.masks[-1])
        return choice

    def merge(self, items: Sequence[Any]) -> Any:
        """Return the values that the items stand for, or None if they are not one for each turn."""
        trace, found = current(), []
        for trace.turn, item in zip(self.turns, items, strict=True):
            found.append(unpacked(item))
        trace.turn = None
        return self._merged(found)

    def _merged(self, found: Sequence[Any]) -> Any:
        forms = [*map(_constants, found)]
        if forms[self._n_paths :] != forms[: -self._n_paths]:
            return None
        self.is_gathered = True
        paths = [
            (values.all_of(turn.masks), each)
            for turn, each in zip(self.turns, found[: self._n_paths], strict=False)
        ]
        return reduce(lambda rest, path: chosen(path[0], path[1], rest), paths[1:], found[0])


def each_row(item: Callable[[], Any]) -> Iterator[Any]:
    """Return an iterator of what `item` gives in each turn. Those that `zip` joins share one loop."""
    trace = current()
    if trace.decide:
        stop(f"a loop over the rows inside one of them {MIXES_ROWS}")
    number = len(trace.loops)

    def iterate() -> Iterator[Any]:
        if not trace.turn:
            yield from (item() for _ in Loop().run())
            return
        loop, count = trace.loops[-1], 0
        while trace.turn:
            if len(trace.loops) != number + 1 or len(loop.turns) != (count := count + 1):
                stop(_CARRIES)
            yield item()

    return iterate()


def require_gathered() -> None:
    """Refuse a loop that was left early, or whose results went anywhere but into a column."""
    for loop in current().loops:
        if current().turn or not loop.is_gathered:
            stop(_CARRIES)


def _gathered(value: Any, depth: int = 2) -> Any:
    """Return the value with an array, or a dict of them, for each list that a loop has filled."""
    if type(value) is dict and depth:
        return {key: _gathered(each, depth - 1) for key, each in value.items()}
    if type(value) not in (list, tuple) or current().turn:
        return value
    loop = next((each for each in current().loops if len(each.turns) == len(value)), None)
    if loop and all(map(_is_item, value)) and (merged := loop.merge(value)) is not None:
        if type(merged) is dict:
            return {name: Array._of([each], 1) for name, each in merged.items()}
        return Array._of(merged) if type(merged) is list else Array._of([merged], 1)
    return type(value)(_gathered(each, depth - 1) for each in value) if depth else value


def _plain_values(variables: Any) -> dict[str, Any]:
    """Return the numbers and texts among them, and the lengths that the code has asked for."""
    found: dict[str, Any] = {}
    for name, value in variables.items():
        if type(value) is dict:
            found[name] = [repr(each) for each in value.values() if type(each) in (int, float)]
        elif type(value) is list and id(value) in current().measured:
            found[name] = len(value)
        elif issubclass(type(value), int | float | str | np.generic):
            found[name] = repr(value)
    return found


def _is_item(value: Any) -> bool:
    return not isinstance(value, StandIn) or not value.ndim


def _constants(found: Any) -> Any:
    """Return what two turns on the same path must share."""
    if type(found) in (list, dict):
        return [*map(_constants, found.values() if type(found) is dict else found)]
    return None if isinstance(found, Columns) else repr(found)
