"""The names of a table whose columns are not all known, which note what code asks of them."""

import sys
from collections.abc import Iterable
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from flatwood.frontends.conversion.guesses import OTHER_COLUMNS
from flatwood.frontends.tracing.trace import current, is_users


def give_up(*_: Any, **__: Any) -> NoReturn:
    """Refuse what depends on the columns that are not known."""
    current().given.conversion.guesses.give_up()


class OtherName(str):
    """The name of the columns that are not known. What code would choose by their spelling cannot be told."""

    startswith = endswith = lower = upper = split = rsplit = partition = rpartition = give_up
    strip = lstrip = rstrip = replace = title = capitalize = removeprefix = removesuffix = give_up
    find = rfind = index = count = isdigit = isupper = islower = __getitem__ = give_up
    _frame: Any

    def __new__(cls, frame: Any) -> Self:
        """Return the name, for a table."""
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
        return give_up() if is_users(sys._getframe(1)) else super().__contains__(part)


class OpenColumns(pd.Index):  # type: ignore[misc]
    """The names of a table whose columns are not all known yet."""

    @classmethod
    def of(cls, frame: Any) -> Any:
        """Return the names of a table."""
        names = cls._simple_new(np.array([*iter(frame)], object))
        names._frame = frame
        return names

    @property
    def _constructor(self) -> Any:
        return pd.Index

    def drop(self, labels: Any, errors: Any = "raise") -> Any:
        """As in pandas."""
        return self._frame.drop(columns=labels, errors=errors).columns

    str = property(give_up)

    def __getitem__(self, key: Any) -> Any:
        return give_up() if is_users(sys._getframe(1)) and np.ndim(key) == 0 else super().__getitem__(key)

    def __contains__(self, name: Any) -> bool:
        return name in self._frame if "_frame" in vars(self) else bool(super().__contains__(name))
