"""What a user's table shows of which columns hold categories."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from flatwood.ir.arrays import Floats

# Gives a table's columns by their names, or by position if those are None; or no columns at all.
Glance: TypeAlias = Callable[[Sequence[str | None]], Sequence[Any]]

_ROWS = 10_000
_OFFERED: ContextVar[Glance | None] = ContextVar("offered", default=None)


@contextmanager
def offering(glance: Glance) -> Iterator[None]:
    """Offer a table to any LightGBM model that is imported meanwhile, however deep in a file or pipeline."""
    token = _OFFERED.set(glance)
    try:
        yield
    finally:
        _OFFERED.reset(token)


def offered(names: Sequence[str | None]) -> Sequence[Any]:
    glance = _OFFERED.get()
    return glance(names) if glance else ()


def votes(lists: Sequence[Sequence[Any]], column: Any, low: float, high: float) -> Floats:
    """(lists,) above 0 if the column holds that list's values, below if the numbers that LightGBM saw."""
    if str(getattr(column, "dtype", "")) == "category":
        return np.array([0.5 + 0.5 * (set(labels) == set(column.dtype.categories)) for labels in lists])
    values = {*map(plain, np.asarray(column[:_ROWS], object).tolist())}
    n_numbers = sum(isinstance(value, float) and low <= value <= high for value in values)
    return np.sign([len(values.intersection(map(plain, labels))) - n_numbers for labels in lists])


def plain(value: Any) -> float | str:
    """A number if it spells one, as it does in a CSV file."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return str(value)
