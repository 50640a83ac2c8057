"""Traces features back to the input columns that they are made from."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flatwood.ir import Evaluation, Model
from flatwood.ir.arrays import Bools, Floats, Ints, Slots, offsets_of, take_runs
from flatwood.ir.blocks import Block
from flatwood.ir.stairs import Staircase
from flatwood.ir.steps import Apply, Interpolate, Lookup, Reduce, Require, Step, is_slots

# What stands in for the column of a slot that depends on no input column, or on several or a text.
CONSTANT, MIXED = -1, -2

# A search for an edge keeps clear of zero if it can, since models treat values near zero as special.
NEAR_ZERO = 1e-30


class Lineage:
    """Runs the column steps on single values, at a cost that does not depend on the width of a row.

    dtype, sparse: the float type and the layout of the input.
    column: (n_slots,) the one input column that each slot depends on, or CONSTANT or MIXED.
    """

    def __init__(self, model: Model, dtype: np.dtype[Any], sparse: bool) -> None:
        self.model, self.dtype, self.sparse = model, dtype, sparse
        self.column: Ints = np.full(model.n_slots, MIXED)
        self.column[: model.schema.n_inputs] = np.arange(model.schema.n_inputs)
        # Few numbers are dates that the source can be given, so nothing aims at such a column.
        self.column[list(model.schema.dates)] = MIXED
        self._writer = np.full(model.n_slots, -1)
        self._position = np.zeros(model.n_slots, np.int64)
        for index, step in enumerate(model.columns):
            if len(step.results) and not isinstance(step, Block):
                self.column[step.results] = _common_column(self.column[_sources_by_result(step)])
                self._writer[step.results] = index
                self._position[step.results] = np.arange(len(step.results))
        no_rows = Evaluation(model, np.zeros((0, model.schema.n_inputs), dtype), sparse)
        self._is_float32 = [isinstance(s, Apply) and no_rows.is_float32(s.precision) for s in model.columns]

    def values(self, slots: Slots, inputs: Floats) -> Floats:
        """(k,) the value of each of `slots`, (k,), when its column holds the matching one of `inputs`."""
        result = inputs.astype(np.float64)
        writers = self._writer[slots]
        for index in np.flatnonzero(np.bincount(writers + 1)[1:]):
            step, mine = self.model.columns[index], np.flatnonzero(writers == index)
            if isinstance(step, Apply):
                result[mine] = self._apply(step, self._is_float32[index], slots[mine], inputs[mine])
                continue
            mine = mine[np.argsort(slots[mine], kind="stable")]
            for same in np.split(mine, np.flatnonzero(np.diff(slots[mine])) + 1):
                single = step.keep(step.results == slots[same[0]])
                results = single.evaluate(partial(self._read_as_rows, inputs[same]))
                result[same] = results[:, np.argmax(single.results == slots[same[0]])]
        return result

    def refuses(self, columns: Ints, inputs: Floats) -> Bools:
        """(k,) whether the model refuses each of `inputs`, (k,), in the matching column."""
        refused = np.zeros(len(columns), bool)
        for step in self.model.columns:
            if isinstance(step, Require) and applies(step, self.sparse):
                sources = step.sources[self.column[step.sources] >= 0]
                sources = sources[np.argsort(self.column[sources], kind="stable")]
                by_column = offsets_of(
                    np.bincount(self.column[sources], minlength=self.model.schema.n_inputs)
                )
                offsets, taken = take_runs(by_column, columns)
                owner = np.repeat(np.arange(len(columns)), np.diff(offsets))
                paired = replace(step, sources=sources[taken])
                refused[owner[paired.refuses(partial(self.values, inputs=inputs[owner]))]] = True
        return refused

    def edges(
        self, slots: Slots, passes: Callable[[Ints, Floats], Bools], guesses: Floats
    ) -> tuple[Floats, Bools]:
        """For each of k tests, two neighbouring inputs of which only the second passes it.

        slots: (k,) the feature that each test reads.
        passes: takes the numbers of some tests and a value of the feature for each.
        guesses: (k,) inputs that are tried first. They are right when no step changes the value.
        Returns the inputs, (k, 2), and whether there are any, (k,).
        """

        def outcome(tests: Ints, ranks: Ints) -> Bools:
            return passes(tests, self.values(slots[tests], float_at(ranks, self.dtype)))

        largest = float(np.finfo(self.dtype).max)
        marks = rank_of(np.array([-np.inf, -largest, -NEAR_ZERO, NEAR_ZERO, largest], self.dtype))
        with np.errstate(over="ignore"):
            near = rank_of(guesses.astype(self.dtype)).clip(marks[1], marks[4])
        brackets = [(near - 1, near + 1), (marks[3], marks[4]), (marks[1], marks[2]), (marks[2], marks[3])]

        ends, found = np.zeros((len(slots), 2), np.int64), np.zeros(len(slots), bool)
        for bracket in brackets:
            tests = np.flatnonzero(~found)
            low, high = (np.broadcast_to(end, found.shape)[tests] for end in bracket)
            at_low, at_high = np.split(outcome(np.tile(tests, 2), np.concatenate([low, high])), 2)
            ends[tests] = np.stack([np.where(at_low, high, low), np.where(at_low, low, high)], axis=1)
            found[tests] = at_low != at_high

        tests = np.flatnonzero(found)
        while len(tests := tests[np.abs(ends[tests, 0] - ends[tests, 1]) > 1]):
            middle = ends[tests, 0] + (ends[tests, 1] - ends[tests, 0]) // 2
            ends[tests, outcome(tests, middle).astype(np.intp)] = middle
        return float_at(ends, self.dtype), found

    def _apply(self, step: Apply, float32: bool, slots: Slots, inputs: Floats) -> Floats:
        paired = replace(step, results=slots, operands=tuple(o[self._position[slots]] for o in step.operands))
        read = partial(self.values, inputs=inputs)
        return (
            paired.evaluate(read, float32) if applies(step, self.sparse) else read(paired.reads[: len(slots)])
        )

    def _read_as_rows(self, inputs: Floats, slots: Slots) -> Floats:
        values = self.values(np.tile(slots.ravel(), len(inputs)), np.repeat(inputs, slots.size))
        return values.reshape(len(inputs), *slots.shape)


def applies(step: Apply | Require, sparse: bool) -> bool:
    """Whether the step runs on input of this layout."""
    return step.only in (None, "sparse" if sparse else "dense")


def rank_of(values: Floats) -> Ints:
    """Each float's place among the floats of its type: 0 for zero, and 1 more for each step up."""
    magnitude = np.abs(values).view(f"i{values.itemsize}").astype(np.int64)
    return np.where(values < 0, -magnitude, magnitude)


def float_at(ranks: Ints, dtype: np.dtype[Any]) -> Floats:
    """The inverse of `rank_of`."""
    magnitude = np.abs(ranks).astype(f"i{dtype.itemsize}").view(dtype)
    return np.where(ranks < 0, -magnitude, magnitude)


def _sources_by_result(step: Step) -> Slots:
    """(n, k) the slots that each of the k results is made from, or (n, 1) if that is the same for all."""
    if isinstance(step, Apply):
        return step.reads.reshape(sum(map(is_slots, step.operands)), len(step.results))
    if isinstance(step, Interpolate | Staircase):
        return step.reads.reshape(-1, len(step.results))
    if isinstance(step, Lookup | Reduce):
        return step.sources.reshape(len(step.results), -1).T
    return step.reads[:, None]


def _common_column(columns: Ints) -> Ints:
    highest = columns.max(axis=0, initial=CONSTANT)
    return np.where(((columns == highest) | (columns == CONSTANT)).all(axis=0), highest, MIXED)
