"""How an estimator of any library is converted inside a Builder, alone or as part of another."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from flatwood.errors import ModelError
from flatwood.frontends.imported import Imported, Oracle
from flatwood.frontends.present import presenter
from flatwood.ir import Builder, Group, Output, Precision, Schema, Slots, Source
from flatwood.ir.arrays import Floats, Ints
from flatwood.ir.linear import Sparsity


@dataclass(frozen=True, eq=False)
class Features:
    """The matrix that an estimator is given.

    slots: (n,) one for each column. Read them as your own schema says: a category column holds its
        code, and an entry that sparse *input* lacks holds `schema.absent`. An estimator that wraps
        yours makes that true, or refuses.
    inputs: (n,) the raw input column behind each, for error messages.
    precision: when the matrix is float32.
    sparse: when the matrix is sparse. "input" means whenever the user's input is, so steps use
        `only=`. "always" means that an earlier step made it sparse: a slot that holds 0 is then an
        entry that the matrix does not store.
    is_raw: the matrix is the user's input itself.
    """

    slots: Slots
    inputs: Ints
    precision: Precision
    sparse: Sparsity
    is_raw: bool = False

    @classmethod
    def raw(cls, builder: Builder) -> Self:
        every_column = frozenset({Group(tuple(range(len(builder.inputs))))})
        return cls(builder.inputs, np.arange(len(builder.inputs)), every_column, "input", is_raw=True)

    def expect(self, count: int, name: str) -> None:
        """Refuse an estimator that was fitted on another number of columns than it is given."""
        if count != len(self.slots):
            raise ModelError(f"{name} was fitted on {count} columns but is given {len(self.slots)}; refit it")


@dataclass(frozen=True, eq=False)
class Converted:
    """An estimator whose steps and scorers are now in a Builder.

    schema: the one that it would have on its own.
    outputs: their slots hold the library's values, already rounded where those are float32.
    answers: the library's own call for each output, or None if the library cannot be the oracle.
    classes: as in `Model`.
    present: as in `Oracle`, where `presenter(schema)` will not do.
    notes: as in `Imported`.
    """

    source: Source
    schema: Schema
    outputs: Mapping[str, Output]
    answers: Mapping[str, Callable[[Any], Any]] | None
    classes: Any = None
    present: Callable[[Floats], Any] | None = None
    notes: tuple[str, ...] = ()

    def finish(self, builder: Builder) -> Imported:
        """The whole model, for an estimator that was given `Features.raw(builder)`."""
        model = builder.finish(self.source, self.schema, self.outputs, self.classes)
        if self.answers is None:
            return Imported(model, notes=self.notes)
        name = f"{self.source.library} {self.source.version}"
        return Imported(model, Oracle(name, self.answers, self.present or presenter(self.schema)), self.notes)


class FrontEnd(Protocol):
    """What the module of a library with Python objects offers."""

    def count_inputs(self, estimator: Any) -> int:
        """The number of columns that the estimator takes. Refuses one that is unfitted or unknown."""

    def convert(self, builder: Builder, estimator: Any, features: Features) -> Converted:
        """Add the estimator's steps and scorers to the builder. It must not change the estimator."""
