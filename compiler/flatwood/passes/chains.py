"""Finds the steps that make a slot from one other, and where that function crosses given values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from flatwood.ir import ALWAYS_FLOAT32, Model, Precision
from flatwood.ir.arrays import Bools, Floats, Ints, to_float32
from flatwood.ir.lineage import float_at, rank_of
from flatwood.ir.precision import depends_on_input
from flatwood.ir.stairs import Stairs
from flatwood.ir.steps import INEXACT_OPERATIONS, OPERATIONS, Apply, Interpolate, is_slots

# What a function can vary with: whether a precision means float32, and whether the input is sparse.
Condition: TypeAlias = Precision | Literal["sparse"]

MAX_STEPS, MAX_CONDITIONS = 48, 3
# A search tries about this many values at a time, and at last this many on each side of an edge.
BATCH, NEIGHBOURS = 1024, 16

# Each other operation moves one way with an operand, as long as that keeps its sign.
_WAVY = ("sin", "cos", "tan", "remainder")
_COMPARING = ("greater", "greater_equal", "equal", "replace_between")
_FLOAT64 = np.dtype(np.float64)


@dataclass(frozen=True, eq=False)
class Chain:
    """A function of the slot `root`: steps of one result each, of which the last gives its value."""

    root: int
    steps: Sequence[Apply | Interpolate]

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """What the function varies with. A variant says which of them hold."""
        steps = [step for step in self.steps if isinstance(step, Apply)]
        precisions = dict.fromkeys(step.precision for step in steps if depends_on_input(step.precision))
        layout: list[Condition] = ["sparse"] if any(step.only for step in steps) else []
        return *precisions, *layout

    def stairs(self, cuts: Floats, variant: Sequence[bool]) -> Stairs | None:
        """Stairs whose values exceed the same `cuts` as the function's. None if it may not be monotone."""
        holds = dict(zip(self.conditions, variant, strict=True)) | {ALWAYS_FLOAT32: True}

        def run(ranks: Ints) -> dict[int, Floats]:
            return self._run(float_at(ranks, _FLOAT64), holds)

        def function(x: Floats) -> Floats:
            return self._run(x, holds)[int(self.steps[-1].results[0])]

        def classify(x: Floats) -> Any:
            values = function(x)
            return np.where(np.isnan(values), -1, np.searchsorted(cuts, values))[None]

        # First the pieces on which every step keeps its course, and then the crossings within them.
        points = rank_of(np.array([-np.inf, 0, np.inf]))
        points = _bisect(points, lambda x: self._courses(self._run(x, holds)))
        if not self._is_monotone(run(points), np.diff(points) > 1):
            return None
        points = _bisect(points, classify)
        # A function that is off by a last place can cross a value several times in a row.
        edges = float_at(points[1:][np.diff(points) == 1], _FLOAT64)
        for dtype in (np.dtype(np.float32), _FLOAT64) if any(variant) or not variant else (_FLOAT64,):
            with np.errstate(over="ignore"):
                near = rank_of(edges.astype(dtype))[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS + 1)
            top = rank_of(np.array([np.inf], dtype))
            points = np.append(
                points, rank_of(float_at(near.clip(-top, top).ravel(), dtype).astype(_FLOAT64))
            )
        x = float_at(_bisect(_distinct(points), classify), _FLOAT64)
        x = x[np.diff(classify(x)[0], prepend=-2) != 0]
        if np.ptp(classify(np.array([-0.0, 0.0]))):
            return None
        return Stairs(x, function(x), function(np.array([np.nan]))[0])

    def _run(self, x: Floats, holds: dict[Condition, bool]) -> dict[int, Floats]:
        """The values of all its slots, as the source library computes them."""
        values = {self.root: x}
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, Interpolate):
                    result = step.evaluate(lambda slots: values[slots[0]][:, None])[:, 0]
                elif step.only and holds["sparse"] != (step.only == "sparse"):
                    result = values[step.reads[0]]
                else:
                    result = _as_numpy_does(step, values, holds.get(step.precision, False))
                values[int(step.results[0])] = result if result.ndim else np.full(len(x), result)
        return values

    def _courses(self, values: dict[int, Floats]) -> Any:
        """(tests, points) the sign of each value, and its side of each constant that it is compared with."""
        tested = list(values.values())
        for step in self.steps:
            if isinstance(step, Apply) and step.operation in _COMPARING:
                constants = [each[0] for each in step.operands if not is_slots(each)]
                limits = np.unique([*constants, *to_float32(np.array(constants))])
                tested += [
                    np.subtract(values[s] > c, values[s] < c, dtype=float) for s in step.reads for c in limits
                ]
        stacked = np.array(tested)
        return (stacked > 0) + 2 * (stacked < 0).view(np.int8) + 4 * (~np.isfinite(stacked)).view(np.int8)

    def _is_monotone(self, values: dict[int, Floats], is_wide: Bools) -> bool:
        """Whether, between these points, no step has operands that pull it both ways."""
        for step in self.steps:
            if isinstance(step, Interpolate) or step.operation in ("select", "replace_nan"):
                continue
            ends = np.array([values[slot] for slot in step.reads]).reshape(-1, len(is_wide) + 1)
            moves = np.subtract(ends[:, 1:] > ends[:, :-1], ends[:, 1:] < ends[:, :-1], dtype=int)[:, is_wide]
            is_unsure = np.count_nonzero(moves, axis=0) > 1
            if len(moves) == 2 and step.operation in ("add", "subtract"):
                is_unsure &= (moves[0] == moves[1]) != (step.operation == "add")
            elif step.operation in ("multiply", "equal") and len(set(step.reads)) == 1:
                continue
            elif step.operation == "power" and is_slots(step.operands[1]):  # of a negative base, it has gaps
                base = ends[0, 1:][is_wide] if len(moves) == 2 else step.operands[0]
                is_unsure |= (base < 0) & (moves[-1] != 0)
            if is_unsure.any():
                return False
        return True


class ChainFinder:
    """Follows a model's column steps back from their results.

    is_costly: (n_slots,) what element-wise steps make of the result of an inexact function or a curve.
    """

    def __init__(self, model: Model) -> None:
        self._steps: Any = model.columns
        self.is_costly = np.zeros(model.n_slots, bool)
        if not any(map(_is_costly, model.columns)):
            return
        self._writer, self._position = np.full((2, model.n_slots), -1)
        for index, step in enumerate(model.columns):
            if _has_a_course(step):
                count = len(step.results)
                self._writer[step.results], self._position[step.results] = index, np.arange(count)
                is_after = self.is_costly[step.reads].reshape(-1, count).any(axis=0)
                self.is_costly[step.results] = _is_costly(step) | is_after

    def chain_to(self, slot: int) -> Chain | None:
        """The shortest chain to the slot among those with the most costly steps, if any has one."""
        unknown, steps, best, has_gained = {slot}, list[Any](), None, False
        while unknown and len(steps) < MAX_STEPS:
            latest = max(unknown, key=self._writer.__getitem__)
            if self._writer[latest] < 0:
                break
            steps.append(self._steps[self._writer[latest]].keep(self._position[[latest]]))
            unknown = unknown - {latest} | set(steps[-1].reads.tolist())
            has_gained |= _is_costly(steps[-1])
            if has_gained and len(unknown) == 1:
                chain, has_gained = Chain(min(unknown), steps[::-1]), False
                best = chain if len(chain.conditions) <= MAX_CONDITIONS else best
        return best


def _is_costly(step: Any) -> bool:
    return isinstance(step, Interpolate) or (isinstance(step, Apply) and step.operation in INEXACT_OPERATIONS)


def _has_a_course(step: Any) -> bool:
    """Whether it is element-wise, and monotone but for a few turns."""
    if isinstance(step, Interpolate):
        return bool((np.diff(step.values) >= 0).all())
    return isinstance(step, Apply) and step.operation not in _WAVY and len(step.results) > 0


def _as_numpy_does(step: Apply, values: dict[int, Floats], float32: bool) -> Any:
    """Unlike the interpreter, this calls NumPy's own float32 functions, which round in their own way."""
    rounded = to_float32 if float32 and step.round_constants else np.asarray
    operands: Any = [values[each[0]] if is_slots(each) else rounded(each)[0] for each in step.operands]
    function = OPERATIONS[step.operation_in(float32)][1]
    is_narrow = step.round_constants or all(map(is_slots, step.operands))
    if float32 and is_narrow and isinstance(function, np.ufunc) and _is_costly(step):
        operands = [each.astype(np.float32) for each in operands]
    return np.asarray(function(*operands), np.float32 if float32 else _FLOAT64).astype(_FLOAT64, copy=False)


def _distinct(ranks: Ints) -> Ints:
    """As `np.unique`, whose hash table takes many times longer than the whole search."""
    ranks = np.sort(ranks)
    is_new: Bools = np.append(True, ranks[1:] != ranks[:-1])
    return ranks[is_new]


def _bisect(points: Ints, classify: Callable[[Floats], Any]) -> Ints:
    """Add to the ascending ranks of floats, until any two in a row are of one class or are neighbours.

    classify: from values to (tests, values). Of the added points, only the ends of such pairs are kept.
    """
    found = [points]
    grid, classes = points[None], classify(float_at(points, _FLOAT64))[:, None]
    while True:
        row, at = np.nonzero((classes[..., 1:] != classes[..., :-1]).any(axis=0))
        low, high = grid[row, at], grid[row, at + 1]
        is_open = high - low > 1
        found += [low[~is_open], high[~is_open]]
        if not is_open.any():
            return _distinct(np.concatenate(found))
        row, at, low, high = row[is_open], at[is_open], low[is_open, None], high[is_open, None]
        ways = min(max(BATCH // len(row), 2), 256)
        inner = np.minimum(low + np.maximum((high - low) // ways, 1) * np.arange(1, ways), high)
        between = classify(float_at(inner.ravel(), _FLOAT64)).reshape(len(classes), *inner.shape)
        grid = np.hstack([low, inner, high])
        classes = np.concatenate([classes[:, row, at, None], between, classes[:, row, at + 1, None]], axis=2)
