"""Hands the user's rows to a model that is being imported."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

OFFERED: ContextVar[Any] = ContextVar("offered", default=None)


@contextmanager
def offering(reader: Any) -> Iterator[None]:
    """Offer the rows of a reader to any model that is imported meanwhile."""
    token = OFFERED.set(reader.args[0])
    try:
        yield
    finally:
        OFFERED.reset(token)
