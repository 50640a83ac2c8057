"""What a front end returns: the model, and whose answers a compiled file must match."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from flatwood.ir import Model
from flatwood.ir.arrays import Floats


@dataclass(frozen=True)
class Oracle:
    """The source library, on one thread wherever its answers depend on that.

    name: such as "scikit-learn 1.9.1".
    answers: for each of the model's outputs, the library's own call, on input as users pass it.
    present: turns rows of numbers, with categories encoded as the schema says, into such input.
        It keeps the rows' float type. It may replace a value that the library cannot be given.
    source: the library's own object, which is asked what its input looks like.
    """

    name: str
    answers: Mapping[str, Callable[[Any], Any]]
    present: Callable[[Floats], Any] = lambda rows: rows
    source: Any = None


@dataclass(frozen=True)
class Imported:
    """
    oracle: None if the library is absent or misreads this file; the reference interpreter stands in.
    notes: what the user may not expect of the source's own answers, a sentence each.
    """

    model: Model
    oracle: Oracle | None = None
    notes: tuple[str, ...] = ()
