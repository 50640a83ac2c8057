"""How a predictor travels to another process."""

from __future__ import annotations

import importlib.util
import mmap
import operator
import pkgutil
from typing import Any


class _Named:
    """Unpickles as the object with this name, which this process need not import."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self._name,)

    def __deepcopy__(self, memo: object) -> Any:
        return pkgutil.resolve_name(self._name)


def by_value(descriptor: int, isa: str | None) -> tuple[Any, ...]:
    """Carry the bytes of the open file: its path may hold another model by now."""
    with mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ) as image:
        return operator.call, (_Named("flatwood_runtime.loader:load_bytes"), image[:], isa)


def imported(descriptor: int | None, module: str, description: bytes) -> tuple[Any, ...]:
    """An imported model goes by value if flatwood-runtime is there to load it, and else by name."""
    if descriptor is not None and importlib.util.find_spec("flatwood_runtime"):
        return by_value(descriptor, None)
    return operator.call, (_Named(f"{module}:_unpickle"), description)
