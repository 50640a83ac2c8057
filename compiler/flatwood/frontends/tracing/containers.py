"""Copies of the user's dicts, sets and lists, in which traced code can look a row's value up."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.branches import Scalar, value_in
from flatwood.frontends.tracing.trace import current


class Table(dict[Any, Any]):
    """A copy of one of the user's dicts, in which a `Scalar` can be looked up, or a tuple with some."""

    def __contains__(self, key: Any) -> bool:
        if not is_key_of_row(key):
            _note_search(key, self)
            return super().__contains__(key)
        key, table = self._by_one_key(key)
        return bool(key._map(lambda each: values.isin(each, table)))

    def __getitem__(self, key: Any) -> Any:
        if not is_key_of_row(key):
            return (
                current().rebind(super().__getitem__(key)) if current().decide else super().__getitem__(key)
            )
        if key not in self:
            raise KeyError("a row's value")
        return self.get(key)

    def get(self, key: Any, default: Any = None) -> Any:
        """As for a dict."""
        if not is_key_of_row(key):
            return super().get(key, default)
        if type(default) is Scalar:
            return self.get(key) if key in self else default
        key, table = self._by_one_key(key)
        if not all(isinstance(each, str | int | float | np.generic | None) for each in table.values()):
            return next((each for known, each in table.items() if key == known), default)
        return key._map(lambda each: values.look_up(each, table, default))

    def _by_one_key(self, key: Any) -> tuple[Scalar, dict[Any, Any]]:
        if type(key) is Scalar:
            return key, self
        known = [each for each in self if type(each) is tuple and len(each) == len(key)]
        column, numbers = values.combined_key([*map(value_in, key)], known)
        return Scalar(column), {number: self[each] for number, each in zip(numbers, known, strict=True)}


class TableWithDefault(Table):
    """A copy of a `defaultdict` or a `Counter`."""

    def __init__(self, items: Mapping[Any, Any], default_factory: Callable[[], Any]) -> None:
        super().__init__(items)
        self.default_factory = default_factory

    def __getitem__(self, key: Any) -> Any:
        if is_key_of_row(key):
            return self.get(key, self.default_factory())
        return super().__getitem__(key) if key in self else self.setdefault(key, self.default_factory())


class Members(set[Any]):
    """A copy of one of the user's sets, in which a `Scalar` can be looked for."""

    def __contains__(self, key: Any) -> bool:
        _note_search(key, self)
        return key in Table.fromkeys(self) if is_key_of_row(key) else super().__contains__(key)


class Listed(list[Any]):
    """A copy of many labels, in which a `Scalar` is looked for without a branch for each."""

    def __contains__(self, key: Any) -> bool:
        return key in Table.fromkeys(self) if is_key_of_row(key) else super().__contains__(key)


def is_key_of_row(key: Any) -> bool:
    """Return whether it is a `Scalar`, or a tuple with one."""
    return Scalar in map(type, key if type(key) is tuple else [key])


def _note_search(key: Any, keys: Iterable[Any]) -> None:
    """The name that stands for a table's unknown columns may be any of the keys."""
    if hasattr(type(key), "sought_among"):
        key.sought_among(keys)
