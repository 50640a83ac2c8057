"""What the converter of a model returns."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from flatwood.frontends.imported import Answers
from flatwood.frontends.matrix import Matrix
from flatwood.ir import Builder, Output, Schema, Slots
from flatwood.ir.arrays import Floats


@dataclass(frozen=True, eq=False)
class Standalone:
    """How a model with input rules of its own, such as a booster, behaves when nothing wraps it.

    Its converter reads the matrix as `schema` says: a category column holds its code, and an entry that
    sparse input lacks holds `schema.absent`. Inside another model, `nesting` makes that true, or refuses.

    answers, decode, for_timing: as in `Oracle`. `decode` is needed only if `decoder(schema)` will not do.
    notes: as in `Imported`.
    hash_of: gives a text's hash, if the schema has hashed categories.
    """

    schema: Schema
    answers: Answers
    decode: Callable[[Floats], Any] | None = None
    notes: tuple[str, ...] = ()
    hash_of: Callable[[str], float] | None = None
    for_timing: Callable[[], AbstractContextManager[None]] = nullcontext


@dataclass(frozen=True, eq=False)
class Head:
    """The answers of a model whose steps and scorers are now in the builder.

    outputs: their slots hold the library's values, already rounded where those are float32.
    raw: the library's call for "raw_scores". Every other output is the method of that name.
    classes: as in `Model`.
    transform: converts the model's `transform`, which only the outermost one needs. It may give None.
    takes_one_type: its `predict` raises on a float type that it was not fitted on, and `raw` stands in.
    """

    outputs: dict[str, Output]
    raw: Callable[[Any], Any]
    classes: Any = None
    standalone: Standalone | None = None
    transform: Callable[[], Matrix | None] | None = None
    takes_one_type: bool = False

    def predicts(self, builder: Builder, labels: Any) -> Slots:
        """Return, for each of the labels, 1 if it is the predicted one and else 0."""
        predicted = self.outputs["predict"]
        if predicted.labels:
            position = {label: place for place, label in enumerate(self.classes.tolist())}
            labels = [position.get(label, -1) for label in labels.tolist()]
        return builder.apply("equal", predicted.slots, np.asarray(labels, np.float64))
