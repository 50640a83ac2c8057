"""Moves the thresholds of trees, bins and comparisons back through the functions of one value before them.

A threshold often equals a transformed training value, so a `log` whose last bit differs from NumPy's would
send that value the wrong way. The pass finds, with the source's own functions, each value at which a reader's
outcome changes. A `Staircase` on those edges then gives the reader a result that it treats alike.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from flatwood.ir import Forest, Model, Slots
from flatwood.ir.arrays import Bools, Floats, group_positions, to_float32
from flatwood.ir.stairs import Staircase, Stairs
from flatwood.ir.steps import Apply, Interpolate, Lookup, Require, Step, is_slots
from flatwood.passes.chains import Chain, ChainFinder, Condition
from flatwood.passes.drop_unused import steps_needed

# The search takes up to 25 µs for each threshold. Features beyond this many keep their functions.
MAX_THRESHOLDS = 100_000


class _Moved(NamedTuple):
    """A slot, the numbers that it is asked to exceed, and its stairs in each of its chain's variants."""

    slot: int
    chain: Chain
    cuts: Floats
    tables: list[Stairs]


def move_thresholds(model: Model) -> Model:
    """The model with staircases in place of the costly functions before its thresholds."""
    finder = ChainFinder(model)
    if not finder.is_costly.any() or not (cuts := _cuts(model, finder.is_costly)):
        return model
    # A check on a value that is computed anyway stays where it is.
    computed = _computed_without(model, list(cuts))
    for step in model.columns:
        if isinstance(step, Require):
            for slot in step.sources[finder.is_costly[step.sources]].tolist():
                if slot in cuts or not computed[slot]:
                    cuts[slot] += [step.limit, math.nextafter(-step.limit, -math.inf)]

    found, budget = [], MAX_THRESHOLDS
    for slot in sorted(cuts, key=lambda slot: len(cuts[slot])):
        distinct = np.unique(cuts[slot])
        budget -= len(distinct)
        if budget >= 0 and (chain := finder.chain_to(slot)):
            variants = product((False, True), repeat=len(chain.conditions))
            tables = [chain.stairs(distinct, variant) for variant in variants]
            if all(tables):
                found.append(_Moved(slot, chain, distinct, list(filter(None, tables))))
    return _Rewriter(model).rewrite(found)


def _cuts(model: Model, is_costly: Bools) -> dict[int, list[float]]:
    """For each costly slot that is compared with constants, the numbers that it is asked to exceed."""
    cuts: dict[int, list[float]] = defaultdict(list)
    is_fit = is_costly.copy()
    for forest in model.forests:
        is_fit[forest.feature[forest.set_index >= 0]] = False
        if forest.linear is not None:
            is_fit[forest.linear.features] = False
    for forest in model.forests:
        nodes = np.flatnonzero(forest.is_split & is_fit[forest.feature])
        for group in group_positions(forest.feature[nodes]) if len(nodes) else ():
            thresholds = np.unique(forest.threshold[nodes[group]])
            cuts[int(forest.feature[nodes[group[0]]])] += _as_float64(thresholds).tolist()
    for step in model.columns:
        for slot, jumps in zip(
            step.reads.tolist(), _jumps(step) if is_fit[step.reads].any() else (), strict=False
        ):
            if is_fit[slot] and len(jumps):
                cuts[slot] += [*jumps, *np.nextafter(jumps, -np.inf)]
    return cuts


def _jumps(step: Step) -> Iterator[Floats]:
    """For each slot that the step reads, the constants at which its result jumps."""
    if isinstance(step, Staircase):
        yield from (step.table(index).edges[1:] for index in range(len(step.sources)))
    elif isinstance(step, Lookup):
        yield from np.split(step.keys, step.offsets[1:-1])
    elif isinstance(step, Interpolate):
        yield from (np.unique(knots[1:][np.diff(knots) == 0]) for knots in step.knots)
    elif (
        isinstance(step, Apply) and step.operation in ("greater", "greater_equal", "equal") and not step.only
    ):
        for constants in (each for each in step.operands if not is_slots(each)):
            # All libraries agree on signs.
            yield from (np.array([c, to_float32(c)] if c else [], np.float64) for c in constants)


def _as_float64(thresholds: Floats) -> Floats:
    """The greatest float64 that does not exceed each threshold once it is cast to their type."""
    if thresholds.dtype == np.float64:
        return thresholds
    with np.errstate(over="ignore"):
        ends = np.array([thresholds, np.nextafter(thresholds, np.float32(np.inf))], np.float64)
        middle: Floats = ends.clip(-(2.0**128), 2.0**128).mean(axis=0)
        return np.where(middle.astype(np.float32) > thresholds, np.nextafter(middle, -np.inf), middle)


def _computed_without(model: Model, slots: list[int]) -> Bools:
    """(n_slots,) what must still be computed if no trees, bins or checks read these slots."""
    readers = *model.scorers, *model.head
    wanted = [np.setdiff1d(p.reads, slots) if isinstance(p, Forest) else p.reads for p in readers]
    steps = [
        step.keep(~np.isin(step.sources, slots)) if isinstance(step, Staircase) else step
        for step in model.columns
        if not isinstance(step, Require)
    ]
    is_computed = np.zeros(model.n_slots, bool)
    for step in steps_needed(steps, np.concatenate([model.answers, *wanted]), model.n_slots):
        is_computed[step.results] = True
    return is_computed


class _Rewriter:
    """Puts each staircase right after the step whose results it stands for, and redirects their readers."""

    def __init__(self, model: Model) -> None:
        self._model, self._n_slots = model, model.n_slots
        self._columns: list[Step] = []
        self._moved = np.arange(model.n_slots)
        self._choices: dict[tuple[Condition, ...], Slots] = {}

    def rewrite(self, found: Sequence[_Moved]) -> Model:
        by_slot, moved = {each.slot: each for each in found}, self._moved
        for step in self._model.columns:
            self._columns.append(self._redirected(step, by_slot))
            own = [by_slot[slot] for slot in step.results.tolist() if slot in by_slot]
            for group in _by_conditions(own):
                moved[[each.slot for each in group]] = self._staircase(group, [each.tables for each in group])
        scorers = (
            replace(each, feature=np.where(each.is_split, moved[each.feature], 0))
            if isinstance(each, Forest)
            else each
            for each in self._model.scorers
        )
        return replace(self._model, columns=tuple(self._columns), scorers=tuple(scorers))

    def _redirected(self, step: Step, by_slot: dict[int, _Moved]) -> Step:
        if (self._moved[step.reads] == step.reads).all():
            return step
        if isinstance(step, Require | Staircase | Lookup):
            return replace(step, sources=self._moved[step.sources])
        if not (has_jumps := [len(jumps) > 0 for jumps in _jumps(step)]):
            return step
        slots = np.where(has_jumps, self._moved[step.reads], step.reads)
        if isinstance(step, Apply):
            return replace(step, operands=tuple(slots if is_slots(each) else each for each in step.operands))
        # A curve needs the value too. So that is computed, and then moved to the right side of each jump.
        for group in _by_conditions([by_slot[slot] for slot in np.unique(step.reads[slots != step.reads])]):
            values = computed = np.array([each.slot for each in group])
            for side, operation in enumerate(("at_least", "at_most")):
                limits = [[_limits(table, each.cuts)[side] for table in each.tables] for each in group]
                values = self._apply(operation, values, self._staircase(group, limits))
            for slot, value in zip(computed, values, strict=True):
                slots[(step.reads == slot) & has_jumps] = value
        return replace(step, sources=slots)  # type: ignore[call-arg]

    def _staircase(self, group: Sequence[_Moved], tables: Sequence[Sequence[Stairs]]) -> Slots:
        conditions, roots = group[0].chain.conditions, np.array([each.chain.root for each in group])
        choice = np.repeat(self._variant(conditions), len(group)) if conditions else None
        flat = [table for variants in tables for table in variants]
        self._columns.append(Staircase.of(self._new(len(group)), roots, flat, choice))
        return self._columns[-1].results

    def _variant(self, conditions: tuple[Condition, ...]) -> Slots:
        """The slot that holds the number of the call's variant, with a bit for each condition."""
        if conditions not in self._choices:
            apply = self._apply
            number = apply("copy", 0.0)
            for condition in conditions:
                if condition == "sparse":
                    holds = apply("add", apply("copy", 0.0), 1.0, only="sparse")
                else:  # the constant rounds to 0 in float32
                    holds = apply("equal", apply("copy", 1e-300, precision=condition), 0.0)
                number = apply("multiply_add", number, 2.0, holds)
            self._choices[conditions] = number
        return self._choices[conditions]

    def _apply(self, operation: str, *operands: Any, **options: Any) -> Slots:
        arrays = tuple(map(np.atleast_1d, operands))
        self._columns.append(Apply(self._new(len(arrays[0])), operation, arrays, **options))
        return self._columns[-1].results

    def _new(self, count: int) -> Slots:
        self._n_slots += count
        return np.arange(self._n_slots - count, self._n_slots)


def _by_conditions(found: Sequence[_Moved]) -> list[list[_Moved]]:
    groups = defaultdict(list)
    for each in found:
        groups[each.chain.conditions].append(each)
    return list(groups.values())


def _limits(table: Stairs, cuts: Floats) -> tuple[Stairs, Stairs]:
    """The stairs of the least and of the greatest numbers that exceed the same cuts as the table's values."""
    places = np.searchsorted(cuts, np.append(table.values, table.missing))
    ends = np.append(-np.inf, np.nextafter(cuts, np.inf)), np.append(cuts, np.inf)
    low, high = (Stairs(table.edges, each[places[:-1]], each[places[-1]]) for each in ends)
    return low, high
