"""Moves the thresholds of trees, bins and comparisons back through the functions of one value before them.

A threshold often equals a transformed training value, so a `log` whose last bit differs from NumPy's would
send that value the wrong way. The pass finds, with the source's own functions, each value at which a reader's
outcome changes. A `Staircase` on those edges then gives the reader a result that it treats alike.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from flatwood.ir import Forest, Model, Slots
from flatwood.ir.arrays import Floats, group_positions, to_float32
from flatwood.ir.stairs import Staircase, Stairs
from flatwood.ir.steps import Apply, Require, Step, is_slots
from flatwood.passes.chains import Chain, ChainFinder
from flatwood.passes.drop_unused import steps_needed

# The search takes tens of microseconds for each threshold. Features beyond this many keep their functions.
MAX_THRESHOLDS = 50_000


def move_thresholds(model: Model) -> Model:
    """The model with staircases in place of the costly functions before its thresholds."""
    finder = ChainFinder(model)
    if not finder.is_costly.any():
        return model
    cuts = _cuts(model, finder)
    if not cuts:
        return model
    # A check on a value that is computed anyway stays where it is.
    computed = _computed_without(model, list(cuts))
    for step in model.columns:
        if isinstance(step, Require):
            for slot in step.sources[finder.is_costly[step.sources]].tolist():
                if slot in cuts or not computed[slot]:
                    cuts[slot] += [step.limit, np.nextafter(-step.limit, -np.inf)]

    found: dict[Any, list[tuple[int, Chain, list[Stairs]]]] = defaultdict(list)
    budget = MAX_THRESHOLDS
    for slot in sorted(cuts, key=lambda slot: len(cuts[slot])):
        budget -= len(cuts[slot])
        if budget >= 0 and (chain := finder.chain_to(slot)):
            variants = product((False, True), repeat=len(chain.conditions))
            tables = [chain.stairs(np.unique(cuts[slot]), variant) for variant in variants]
            if all(tables):
                found[chain.conditions].append((slot, chain, list(filter(None, tables))))
    return _with_staircases(model, found)


def _cuts(model: Model, finder: ChainFinder) -> dict[int, list[float]]:
    """For each costly slot that is compared with constants, the numbers that it is asked to exceed."""
    cuts: dict[int, list[float]] = defaultdict(list)
    is_fit = finder.is_costly.copy()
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
        if isinstance(step, Staircase):
            for index in np.flatnonzero(is_fit[step.sources]).tolist():
                cuts[int(step.sources[index])] += np.nextafter(step.table(index).edges[1:], -np.inf).tolist()
        elif isinstance(step, Apply) and (constants := _constants_compared(step)) is not None:
            for index in np.flatnonzero(is_fit[step.reads] & np.isfinite(constants)):
                sides = np.array([constants[index], to_float32(constants[index])])
                cuts[int(step.reads[index])] += [*sides, *np.nextafter(sides, -np.inf)]
    return cuts


def _constants_compared(step: Apply) -> Floats | None:
    """(k,) for a comparison of slots with constants. It is NaN for 0, since all libraries agree on signs."""
    constants = [each for each in step.operands if not is_slots(each)]
    is_test = step.operation in ("greater", "greater_equal", "equal") and len(constants) == 1
    return np.where(constants[0] == 0, np.nan, constants[0]) if is_test and not step.only else None


def _reading(step: Step, moved: Slots) -> Step:
    """The step with staircases for its operands, if it only compares them with constants."""
    if isinstance(step, Require | Staircase):
        return replace(step, sources=moved[step.sources])
    if isinstance(step, Apply) and (constants := _constants_compared(step)) is not None:
        slots = np.where(np.isfinite(constants), moved[step.reads], step.reads)
        return replace(step, operands=tuple(slots if is_slots(each) else each for each in step.operands))
    return step


def _as_float64(thresholds: Floats) -> Floats:
    """The greatest float64 that does not exceed each threshold once it is cast to their type."""
    if thresholds.dtype == np.float64:
        return thresholds
    with np.errstate(over="ignore"):
        ends = np.array([thresholds, np.nextafter(thresholds, np.float32(np.inf))], np.float64)
        middle: Floats = ends.clip(-(2.0**128), 2.0**128).mean(axis=0)
        return np.where(middle.astype(np.float32) > thresholds, np.nextafter(middle, -np.inf), middle)


def _computed_without(model: Model, slots: list[int]) -> Any:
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


def _with_staircases(model: Model, found: dict[Any, list[tuple[int, Chain, list[Stairs]]]]) -> Model:
    """Each staircase comes right after the step whose results it stands for."""
    moved, n_slots = np.arange(model.n_slots), model.n_slots

    def new(count: int) -> Slots:
        nonlocal n_slots
        n_slots += count
        return np.arange(n_slots - count, n_slots)

    def apply(operation: str, *operands: Any, **options: Any) -> Slots:
        columns.append(Apply(new(1), operation, tuple(map(np.atleast_1d, operands)), **options))
        return columns[-1].results

    def variant_number(conditions: Any) -> Slots:
        number = apply("copy", 0.0)
        for condition in conditions:
            if condition == "sparse":
                holds = apply("add", apply("copy", 0.0), 1.0, only="sparse")
            else:  # the constant rounds to 0 in float32
                holds = apply("equal", apply("copy", 1e-300, precision=condition), 0.0)
            number = apply("multiply_add", number, 2.0, holds)
        return number

    columns: list[Step] = []
    choices = {conditions: variant_number(conditions) for conditions in found if conditions}
    for step in model.columns:
        columns.append(_reading(step, moved))
        written = set(step.results.tolist())
        for conditions, entries in found.items():
            if own := [entry for entry in entries if entry[0] in written]:
                slots, chains, tables = zip(*own, strict=True)
                moved[list(slots)] = results = new(len(own))
                choice = np.repeat(choices[conditions], len(own)) if conditions else None
                sources = np.array([chain.root for chain in chains])
                columns.append(Staircase.of(results, sources, [t for each in tables for t in each], choice))
    scorers = (
        replace(each, feature=np.where(each.is_split, moved[each.feature], 0))
        if isinstance(each, Forest)
        else each
        for each in model.scorers
    )
    return replace(model, columns=tuple(columns), scorers=tuple(scorers))
