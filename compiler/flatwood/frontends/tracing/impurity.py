"""What would give the same row another answer in another call: chance, the clock, files, and memory."""

import inspect
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import CellType
from typing import Any, NoReturn

import numpy as np

from flatwood.frontends.subclasses import package_of
from flatwood.frontends.tracing.trace import current, stop

# Their code is never traced.
OPAQUE = frozenset({"flatwood", "flatwood_runtime", "numpy", "pandas", "scipy", *sys.stdlib_module_names}) - {
    "__main__"
}
NOW = ("now", "today", "utcnow")
CLOCK, _RANDOM = "reads the clock", "draws random numbers"
_SURROUNDINGS = "reads a file or the environment, which belongs in `fit`"
# By how the dotted name of a function, or of an object's class, begins.
_REASONS = {
    _RANDOM: "numpy.random. random. _random. secrets. uuid. posix.urandom posix.getrandom",
    CLOCK: "time. timeit. posix.times",
    _SURROUNDINGS: """posix. os.getenv os._Environ genericpath.exists genericpath.is genericpath.get pathlib.
    platform. socket. getpass. subprocess. sqlite3. _sqlite3. urllib.request. requests. pandas.read_
    pandas.io.parsers. numpy.load numpy.genfromtxt joblib.numpy_pickle.load json.load( _pickle.load(""",
}


class Refused:
    """Takes the place of such a function or object, and stops the trace when it is used."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __call__(self, *_: Any, **__: Any) -> NoReturn:
        """Stop the trace."""
        stop(f"it {self._reason}, so the same row would not always get the same answer")

    def __getattr__(self, name: str) -> Any:
        return self

    __getitem__ = __contains__ = __iter__ = __next__ = __truediv__ = __fspath__ = __call__


class Memory:
    """Finds out whether traced code changes a value that its next call would read. It may add to a log."""

    def __init__(self) -> None:
        self._watched: list[tuple[str, Any, list[Any]]] = []
        self._read: dict[tuple[int, str], Mapping[str, Any]] = {}

    def watch(self, what: str, holder: Any) -> None:
        """Note what a container, or a closure's cell, holds now."""
        self._watched.append((what, holder, _items(holder)))

    def note_read(self, assigned: Mapping[str, Any], name: str) -> None:
        """Note that the code reads a global name, which it has not yet assigned."""
        self._read[id(assigned), name] = assigned

    def require_unchanged(self) -> None:
        """Refuse the code if it has."""
        for (_, name), assigned in self._read.items():
            if name in assigned:
                refuse_memory(f"`{name}`")
        for what, holder, before in self._watched:
            after = _items(holder)
            is_log = len(after) > len(before) and id(holder) not in current().measured
            if not (len(after) == len(before) or is_log) or not all(map(_is_same, before, after)):
                refuse_memory(what)


def _items(holder: Any) -> list[Any]:
    if isinstance(holder, np.ndarray):
        return [holder.tobytes()]
    if isinstance(holder, set):
        return [None] * len(holder)
    if type(holder) is CellType:
        return [holder.cell_contents]
    return list(holder.values() if isinstance(holder, dict) else holder)


def _is_same(before: Any, after: Any) -> bool:
    return before is after or (type(before) is type(after) in (int, float, str, bytes) and before == after)


def impurity(value: Any) -> str | None:
    """Return why traced code may not use a function or an object, if so."""
    owner = getattr(value, "__self__", None) if inspect.isroutine(value) else None
    if isinstance(owner, type) and value.__name__ in NOW:
        return CLOCK if package_of(owner) in OPAQUE else None
    if any(isinstance(each, Iterator) and not hasattr(each, "write") for each in (value, owner)):
        return "advances an iterator"
    holders = [type(value), type(owner), *[value] * callable(value)]
    names = [f"{getattr(each, '__module__', '')}.{getattr(each, '__name__', '')}(" for each in holders]
    found = (
        why for why, starts in _REASONS.items() if any(name.startswith((*starts.split(),)) for name in names)
    )
    return next(found, None)


def open_to_write(file: str | os.PathLike[str], mode: str = "r", *arguments: Any, **options: Any) -> Any:
    """Stand for `open`, with which code may keep a log."""
    if "r" in mode or "+" in mode:
        Refused(_SURROUNDINGS)()
    return Path(os.devnull).open(mode, *arguments, **options)


def refuse_clock(*arguments: Any) -> None:
    """Refuse a date that is spelled "now" or "today"."""
    if any(type(each) is str and each in NOW for each in arguments):
        Refused(CLOCK)()


def refuse_memory(what: str) -> NoReturn:
    """Refuse code that keeps a value from one call to the next."""
    stop(f"it reads and then changes {what}, so it depends on earlier calls; do that in `fit`")
