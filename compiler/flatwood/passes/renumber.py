"""Makes a model of some parts of another, with slots of its own."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from flatwood.ir import Forest, Model, Schema, Slots
from flatwood.ir.model import Scorer
from flatwood.ir.steps import Step, is_slots


def renumber(
    model: Model, schema: Schema, inputs: Slots, columns: Sequence[Step], scorers: Sequence[Scorer]
) -> Model:
    """The model's head and outputs after these parts, with the slots `inputs` as its input columns."""
    stages = columns, scorers, model.head
    written = np.concatenate([inputs, *(part.results for stage in stages for part in stage)])
    number = np.zeros(model.n_slots, np.int64)
    number[written] = np.arange(len(written))
    steps, moved, head = (tuple(_renumbered(part, number) for part in stage) for stage in stages)
    outputs = {name: replace(output, slots=number[output.slots]) for name, output in model.outputs.items()}
    return Model(model.source, schema, steps, moved, head, outputs, model.classes)


def _renumbered(part: Any, number: Slots) -> Any:
    names = {field.name for field in fields(part)} & {"results", "sources", "features"}
    changed: dict[str, Any] = {name: number[getattr(part, name)] for name in names}
    if hasattr(part, "operands"):
        changed["operands"] = tuple(number[each] if is_slots(each) else each for each in part.operands)
    if isinstance(part, Forest):
        changed["feature"] = np.where(part.is_split, number[part.feature], 0).astype(part.feature.dtype)
        changed["linear"] = part.linear and _renumbered(part.linear, number)
    return replace(part, **changed)
