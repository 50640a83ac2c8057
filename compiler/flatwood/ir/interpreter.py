"""The reference interpreter: what a model means, in plain NumPy."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from flatwood.ir.arrays import Floats, Ints, Slots
from flatwood.ir.blocks import Block
from flatwood.ir.model import Model, Output, Scorer
from flatwood.ir.precision import Precision, means_float32
from flatwood.ir.projection import Project
from flatwood.ir.steps import Apply, Require, Step
from flatwood_runtime.schema import Group


class Evaluation:
    """The values of a model's slots for some rows.

    rows: (rows, n_inputs) numbers, with categories already encoded, as the C API takes them.
    sparse: the rows came from a sparse matrix, and hold `schema.absent` where it stored nothing.
    passed: for float64 rows made from other types, the precision groups that pass their tests.
    texts: a text column holds the position of its text in these.
    """

    def __init__(
        self,
        model: Model,
        rows: Floats,
        sparse: bool = False,
        passed: Collection[Group] = (),
        texts: Sequence[str] = (),
    ) -> None:
        self.model, self._texts = model, texts
        self.values = np.zeros((len(rows), model.n_slots), order="F")
        self.values[:, : model.schema.n_inputs] = rows[:, : model.schema.n_inputs]
        # (rows,) an input column at which each row is refused, or -1.
        self.refused_at: Ints = np.full(len(rows), -1)
        self.layout = "sparse" if sparse else "dense"
        self._passed = None if rows.dtype == np.float32 else passed

    def read(self, slots: Slots) -> Floats:
        """(rows, *slots.shape) the values so far."""
        return self.values[:, slots]

    def is_float32(self, precision: Precision) -> bool:
        """Whether the precision means float32 for these rows."""
        return means_float32(precision, self._passed)

    def skips(self, part: Step | Scorer) -> bool:
        """Whether the step is for the other layout, and so does nothing to these rows."""
        return isinstance(part, Apply | Require) and part.only not in (None, self.layout)

    def run(self, parts: Iterable[Step | Scorer]) -> "Evaluation":
        """Evaluate the parts in order, and return this evaluation."""
        for part in parts:
            skipped = self.skips(part)
            if isinstance(part, Require):
                refused = part.refuses(self.read) & (not skipped)
                first_time = refused.any(axis=1) & (self.refused_at < 0)
                self.refused_at[first_time] = part.inputs[refused[first_time].argmax(axis=1)]
            elif isinstance(part, Apply) and skipped:
                self.values[:, part.results] = self.read(part.reads[: len(part.results)])
            elif isinstance(part, Block):
                float32 = self.is_float32(part.precision)
                self.values[:, part.results] = part.evaluate(self.read, float32, self._texts)
            elif isinstance(part, Apply | Project):
                self.values[:, part.results] = part.evaluate(self.read, self.is_float32(part.precision))
            else:
                self.values[:, part.results] = part.evaluate(self.read)
        return self

    def answer(self, output: Output) -> Any:
        """An output, with the source library's type, shape and labels."""
        with np.errstate(all="ignore"):
            values = self.read(output.slots).astype(
                "float32" if self.is_float32(output.precision) else output.dtype
            )
        classes = self.model.classes
        if output.labels and classes is not None:
            positions = values.astype(np.intp)
            if isinstance(classes, tuple):
                values = np.stack([labels[positions[:, k]] for k, labels in enumerate(classes)], axis=1)
            else:
                values = classes[positions]
        if output.split:
            return np.split(values, np.cumsum(output.split)[:-1], axis=1)
        return values[:, 0] if output.flat else values


def interpret(
    model: Model,
    rows: Floats,
    sparse: bool = False,
    passed: Collection[Group] = (),
    texts: Sequence[str] = (),
) -> dict[str, Any]:
    """Every output of the model, by name. The arguments are those of `Evaluation`."""
    evaluation = Evaluation(model, rows, sparse, passed, texts).run(model.parts)
    for row in np.flatnonzero(evaluation.refused_at >= 0)[:1]:
        column = evaluation.refused_at[row]
        raise ValueError(f"row {row}, column {column}: the model refuses {rows[row, column]}")
    return {name: evaluation.answer(output) for name, output in model.outputs.items()}
