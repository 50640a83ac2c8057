"""A whole model: a schema, three stages, and the answers that it offers."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Slots, ensure
from flatwood.ir.blocks import Block
from flatwood.ir.forest import Forest
from flatwood.ir.linear import Linear
from flatwood.ir.precision import MAX_PRECISION_GROUPS, Precision, groups_in
from flatwood.ir.projection import Project
from flatwood.ir.sparse import SparseScorer
from flatwood.ir.steps import Apply, Step
from flatwood_runtime.schema import Group, Schema

Scorer: TypeAlias = Forest | Linear | SparseScorer

MAX_INPUTS = 1 << 26

# The answers that a model can offer. A position here is the answer's number in the C API.
OUTPUT_NAMES = ("raw_scores", "predict", "predict_proba", "decision_function", "score_samples")


@dataclass(frozen=True)
class Source:
    """Where a model came from, such as ("LightGBM", "4.7.0", "LGBMRanker")."""

    library: str
    version: str
    estimator: str


@dataclass(frozen=True, eq=False)
class Output:
    """One answer, in the source library's shape and type.

    slots: (k,).
    flat: the shape is (rows,), not (rows, 1).
    precision: when it means float32, that replaces `dtype`.
    labels: the values are positions in the model's classes, and the answer is those classes.
    split: the answer is a list of arrays of these widths.
    """

    slots: Slots
    flat: bool
    dtype: Literal["float32", "float64", "int32", "int64"] = "float64"
    precision: Precision = None
    labels: bool = False
    split: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        ensure(len(self.slots) == 1 if self.flat else len(self.slots), "an output has the wrong width")
        ensure(self.split is None or sum(self.split) == len(self.slots), "an output's parts do not add up")


@dataclass(frozen=True, eq=False)
class Model:
    """A model's input, its three stages and its answers.

    columns: steps from the inputs to the features.
    scorers: from features to scores.
    head: steps from the scores to the outputs.
    outputs: by name in OUTPUT_NAMES; always "raw_scores" and "predict".
    classes: the source's `classes_`: an array, or one array for each target.
    encoded: for a model that is given nothing but a text, the features that a caller may pass in its place.
    """

    source: Source
    schema: Schema
    columns: tuple[Step, ...]
    scorers: tuple[Scorer, ...]
    head: tuple[Step, ...]
    outputs: Mapping[str, Output]
    classes: NDArray[Any] | tuple[NDArray[Any], ...] | None = None
    encoded: Slots | None = None

    def __post_init__(self) -> None:
        self._check_schema()
        ensure(self.scorers, "it has no trees and no weights")
        ensure({"raw_scores", "predict"} <= set(self.outputs) <= set(OUTPUT_NAMES), "unexpected outputs")
        ensure(self.classes is not None or not any(o.labels for o in self.outputs.values()), "no classes")
        ensure(len(self.precision_groups) <= MAX_PRECISION_GROUPS, "it has too many precision groups")
        self._check_dataflow()

    def _check_schema(self) -> None:
        count, names = self.schema.n_inputs, self.schema.names
        ensure_inputs(count)
        if names is not None:
            ensure(len(names) == count, f"expected {count} column names, got {len(names)}")
        ensure(all(0 <= at < count for at in self.schema.categories), "a category column is out of range")

    def _check_dataflow(self) -> None:
        unwritten, feature, score = range(3)
        stage = np.full(self.n_slots, unwritten, np.int8)
        stage[: self.schema.n_inputs] = feature

        def check_reads(slots: Slots, expected: int) -> None:
            in_range = ((slots >= 0) & (slots < len(stage))).all()
            ensure(in_range and (stage[slots] == expected).all(), "a step reads a slot that its stage lacks")

        flow = (self.columns, feature, feature), (self.scorers, feature, score), (self.head, score, score)
        for parts, reads, writes in flow:
            for part in parts:
                check_reads(part.reads, reads)
                ensure((stage[part.results] == unwritten).all(), "a slot is written twice")
                stage[part.results] = writes
        for output in self.outputs.values():
            check_reads(output.slots, score)

    @cached_property
    def n_slots(self) -> int:
        """One more than the highest slot. Passes may leave some below it unused."""
        return max(self.schema.n_inputs, *(int(part.results.max(initial=0)) + 1 for part in self._parts()))

    @property
    def forests(self) -> list[Forest]:
        """The scorers that are trees."""
        return [scorer for scorer in self.scorers if isinstance(scorer, Forest)]

    @cached_property
    def precision_groups(self) -> tuple[Group, ...]:
        """The groups of input columns whose common type matters. Group i is bit i of a mask."""
        return groups_of([*self._parts(), *self.outputs.values()])

    def _parts(self) -> Iterator[Step | Scorer]:
        yield from self.columns
        yield from self.scorers
        yield from self.head


def ensure_inputs(count: int) -> None:
    """Refuse a model with no input columns, or too many."""
    ensure(0 < count <= MAX_INPUTS, f"expected 1 to {MAX_INPUTS:,} input columns, got {count:,}")


def groups_of(parts: Iterable[Step | Scorer | Output]) -> tuple[Group, ...]:
    """The precision groups that any of the parts depends on, in order."""
    return groups_in(part.precision for part in parts if isinstance(part, Apply | Project | Block | Output))
