"""Moves the steps that follow a look-up into its table, where they cost nothing for each row."""

from dataclasses import replace

import numpy as np

from flatwood.ir import ALWAYS_FLOAT32, Model, Slots
from flatwood.ir.arrays import Floats, Ints, run_of_each
from flatwood.ir.steps import Apply, Lookup, Require, Step, is_slots


class LookupIndex:
    """For each slot, the look-up step and the table in it that write the slot."""

    def __init__(self, n_slots: int) -> None:
        self.lookups: list[Lookup] = []
        self.step = np.full(n_slots, -1, np.int32)
        self.table = np.zeros(n_slots, np.int32)

    def add(self, lookup: Lookup) -> None:
        """Note the slots that a look-up writes."""
        self.step[lookup.results] = len(self.lookups)
        self.table[lookup.results] = np.arange(len(lookup.results))
        self.lookups.append(lookup)

    def tables_of(self, slots: Slots) -> list[tuple[Ints, Lookup]]:
        """For each look-up behind some of the slots: their positions, and their tables in that order."""
        found = []
        for number in np.unique(self.step[slots]):
            if number >= 0:
                positions = np.flatnonzero(self.step[slots] == number)
                found.append((positions, self.lookups[number].keep(self.table[slots[positions]])))
        return found


def fuse_lookups(model: Model) -> Model:
    """The model with each look-up's later arithmetic and checks done once, on its table."""
    index = LookupIndex(model.n_slots)
    columns: list[Step] = []
    for step in model.columns:
        for part in _fuse(step, index):
            if isinstance(part, Lookup):
                index.add(part)
            if len(part.results) or len(part.reads):
                columns.append(part)
    return replace(model, columns=tuple(columns))


def _fuse(step: Step, index: LookupIndex) -> list[Step]:
    if isinstance(step, Require):
        return [_without_safe_sources(step, index)]
    if not isinstance(step, Apply) or step.only or step.precision not in (None, ALWAYS_FLOAT32):
        return [step]
    slots = [operand.astype(np.int64) for operand in step.operands if is_slots(operand)]
    if not slots or any((other != slots[0]).any() for other in slots):
        return [step]
    fused: list[Step] = [_apply_to_tables(step, *found) for found in index.tables_of(slots[0])]
    return [*fused, step.keep(index.step[slots[0]] < 0)]


def _apply_to_tables(step: Apply, positions: Ints, lookup: Lookup) -> Lookup:
    def applied(values: Floats, at: Ints) -> Floats:
        return step.keep(at).evaluate(lambda _: values, float32=step.precision is not None)

    return replace(
        lookup,
        results=step.results[positions],
        values=applied(lookup.values, positions[run_of_each(lookup.offsets)]),
        default=applied(lookup.default, positions),
        missing=applied(lookup.missing, positions),
    )


def _without_safe_sources(step: Require, index: LookupIndex) -> Require:
    def refuses(values: Floats) -> Ints:
        return np.flatnonzero(step.refuses(lambda _: values))

    can_fail = index.step[step.sources] < 0
    for positions, lookup in index.tables_of(step.sources):
        can_fail[positions[run_of_each(lookup.offsets)[refuses(lookup.values)]]] = True
        can_fail[positions[np.append(refuses(lookup.default), refuses(lookup.missing))]] = True
    return replace(step, sources=step.sources[can_fail], inputs=step.inputs[can_fail])
