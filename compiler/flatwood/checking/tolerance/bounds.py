"""How far a compiled file's answers may lie from the source library's.

Sums of leaves, and whatever exact arithmetic makes of them on the way to the raw scores, may not
differ at all. Three things open an interval, which is carried to the answers: a sum whose order is free,
in a linear model or a projection; the C library's `exp`, `log`, `log1p` and `pow`; and a product that
some builds of the source fuse with its sum, whose interval runs from one of the two results to the other.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import product
from typing import Any, TypeGuard

import numpy as np

from flatwood.checking.tolerance import drift
from flatwood.ir import Evaluation, Forest, Group, Linear, Model, fused
from flatwood.ir.arrays import Bools, Floats, Slots, to_float32
from flatwood.ir.lineage import applies
from flatwood.ir.model import Scorer
from flatwood.ir.projection import Project, projected_slots
from flatwood.ir.sparse import SparseLinear, SparseScorer
from flatwood.ir.steps import INEXACT_OPERATIONS, Apply, Reader, Reduce, Step, is_slots

LINEAR_EPS = 8
LINK_EPS = 64


def exact_slots(model: Model, bounded: Bools) -> Bools:
    """(n_slots,) the raw scores that must match bit for bit, given the model's `bounded_slots`."""
    inexact = _spread(model, projected_slots(model.columns, model.n_slots), _may_fuse) | bounded
    exact = np.zeros(model.n_slots, bool)
    exact[model.outputs["raw_scores"].slots] = True
    return exact & ~inexact


def bounded_slots(model: Model) -> Bools:
    """(n_slots,) the scores that are only ever promised to a bound."""

    def is_inexact(part: Step | Scorer) -> bool:
        return part.operation in INEXACT_OPERATIONS if isinstance(part, Apply) else _has_free_order(part)

    return _spread(model, np.zeros(model.n_slots, bool), is_inexact)


def _spread(model: Model, marked: Bools, is_marked: Callable[[Step | Scorer], bool]) -> Bools:
    """Marks the results of such scorers and head steps, and all that is made from a marked slot."""
    for part in (*model.scorers, *model.head):
        reads = marked[part.reads].reshape(-1, len(part.results) if isinstance(part, Apply) else 1)
        marked[part.results] = reads.any(axis=0) | is_marked(part)
    return marked


def link_allowance(name: str, expected: Floats) -> Floats:
    """What any value after the raw scores may differ by: absolute for probabilities, else relative."""
    scale = np.ones_like(expected) if name == "predict_proba" else np.abs(expected)
    return np.where(np.isfinite(scale), LINK_EPS * np.finfo(expected.dtype).eps * scale, 0)


class Intervals:
    """The least and the greatest value that each score can rightly take, for some rows.

    low, high: (rows, n_slots), like the evaluation's values.
    """

    def __init__(
        self,
        model: Model,
        rows: Floats,
        sparse: bool,
        passed: Collection[Group] = (),
        texts: Sequence[str] = (),
    ) -> None:
        evaluation = Evaluation(model, rows, sparse, passed, texts)
        evaluation.run(model.columns).run(model.scorers).run(model.head)
        self._evaluation, self._sparse = evaluation, sparse
        # Otherwise a link that is wrongly in float32 would be its own excuse.
        self._has_float32_scores = any(map(_may_be_float32, model.scorers))
        self.low, self.high = evaluation.values.copy(), evaluation.values.copy()
        is_projected = projected_slots(model.columns, model.n_slots)
        with np.errstate(all="ignore"):
            for step in model.columns:
                if isinstance(step, Project):
                    self._widen(step.results, drift.of_projection(step, self.low, self.high))
                elif is_projected[step.results].any():
                    self._carry(step)
            for scorer in model.scorers:
                if is_projected[scorer.reads].any():
                    self._widen(scorer.results, drift.of_scorer(scorer, self.low, self.high))
                if _has_free_order(scorer):
                    self._widen(scorer.results, self._linear_error(scorer))
                elif isinstance(scorer, Forest | Linear) and _may_fuse(scorer):
                    self._include(scorer.results, scorer.evaluate(evaluation.read, fusing=True))
            for step in model.head:
                self._carry(step)

    def radius(self, slots: Slots) -> Floats:
        """(rows, k) how far each value may stray. For a label, it is 0 unless there is a tie."""
        value, low, high = self._evaluation.read(slots), self.low[:, slots], self.high[:, slots]
        with np.errstate(invalid="ignore"):
            radius = np.nan_to_num(np.maximum(high - value, value - low), nan=np.inf, posinf=np.inf)
        return np.where(low < high, radius, 0)

    def _linear_error(self, linear: Linear | SparseLinear) -> Floats:
        """(rows, outputs) the bound on the difference between two orders of one sum.

        The library may have worked in float32 if all the factors are float32 values.
        """
        features = self._evaluation.read(linear.features)
        narrow = (to_float32(features) == features).all(axis=1)[:, None] & _may_be_float32(linear)
        eps, tiny, largest = (
            np.where(narrow, getattr(np.finfo(np.float32), name), getattr(np.finfo(np.float64), name))
            for name in ("eps", "tiny", "max")
        )
        n_terms = np.count_nonzero(features, axis=1)[:, None]
        total = np.where(n_terms > 0, np.abs(features) @ abs(linear.weights) + np.abs(linear.intercept), 0)
        # SciPy adds a sparse row's terms one by one, so its errors pile up like a random walk.
        # The kernel follows that order only in float64, and only for the input as it stands.
        sparsity = linear.sparse if isinstance(linear, Linear) else "always"
        is_sparse = sparsity == "always" or (sparsity == "input" and self._sparse)
        has_steps = any(len(step.results) for step in self._evaluation.model.columns)
        walk = np.where(is_sparse & (narrow | has_steps), 2 * np.sqrt(n_terms), 0)
        error = np.maximum(LINEAR_EPS, walk) * eps * total + tiny * eps * n_terms
        return np.where(total < largest, error, np.inf)

    def _widen(self, slots: Slots, error: Floats) -> None:
        self.low[:, slots] = np.where(np.isinf(error), -np.inf, self.low[:, slots] - error)
        self.high[:, slots] = np.where(np.isinf(error), np.inf, self.high[:, slots] + error)

    def _include(self, slots: Slots, values: Floats) -> None:
        self.low[:, slots] = np.fmin(self.low[:, slots], values)
        self.high[:, slots] = np.fmax(self.high[:, slots], values)

    def _carry(self, step: Step) -> None:
        if isinstance(step, Reduce) and step.operation == "argmax":
            contends = self.high[:, step.sources] >= self.low[:, step.sources].max(axis=2, keepdims=True)
            is_open = self.low[:, step.sources] < self.high[:, step.sources]
            tied = (contends.sum(axis=2) > 1) & (contends & is_open).any(axis=2)
            self._widen(step.results, np.where(tied, np.inf, 0))
            return
        # Every other step moves one way with each operand, between the places where it changes course.
        value = self._evaluation.read(step.results)
        if isinstance(step, Apply):
            outcomes = np.stack([value, *self._corners(step)])
        else:
            outcomes = np.stack([value, *(step.evaluate(partial(_read, e)) for e in (self.low, self.high))])
        undefined = np.isnan(outcomes).any(axis=0) & ~np.isnan(outcomes).all(axis=0)
        self.low[:, step.results] = np.where(undefined, -np.inf, outcomes.min(axis=0))
        self.high[:, step.results] = np.where(undefined, np.inf, outcomes.max(axis=0))
        if isinstance(step, Apply) and _may_fuse(step):
            operands: Any = step.operands
            x, factor, term = (self._evaluation.read(o) if is_slots(o) else o for o in operands)
            self._include(step.results, fused.multiply_add(x, factor, term, fusing=True))
        if isinstance(step, Apply) and step.operation in INEXACT_OPERATIONS:
            narrow = step.operation == "expf" or self._evaluation.is_float32(step.precision)
            limits = np.finfo(np.float32 if narrow and self._has_float32_scores else np.float64)
            error = LINK_EPS * float(limits.eps) * np.abs(value) + float(limits.tiny)
            self._widen(step.results, np.where(np.isfinite(value), error, 0))

    def _corners(self, step: Apply) -> Sequence[Floats]:
        """The step's results at every combination of the ends of its operands' intervals."""
        operands = step.reads.reshape(-1, len(step.results))
        choices = [[self.low[:, operand], self.high[:, operand]] for operand in operands]
        if not applies(step, self._sparse):
            return choices[0]
        if step.operation == "absolute":
            choices[0].append(np.clip(0, *choices[0]))
        if step.operation == "equal":
            # Two intervals that overlap share the greater of their lower ends.
            lows = [low for low, _ in choices] + [o for o in step.operands if not is_slots(o)]
            choices = [[low, high, np.clip(np.maximum(*lows), low, high)] for low, high in choices]
        float32 = self._evaluation.is_float32(step.precision)
        return [step.evaluate(_in_turn(corner), float32) for corner in product(*choices)]


def _may_fuse(part: Step | Scorer) -> bool:
    if isinstance(part, Forest):
        return part.linear is not None or part.excess is not None
    return part.ordered if isinstance(part, Linear) else getattr(part, "operation", "") == "multiply_add"


def _has_free_order(scorer: Step | Scorer) -> TypeGuard[Linear | SparseLinear]:
    """Some builds of SciPy fuse a sparse product's roundings. A gated scorer is our own, and exact."""
    if isinstance(scorer, SparseLinear):
        return scorer.gate is None
    return isinstance(scorer, Linear) and not scorer.ordered


def _may_be_float32(scorer: Scorer) -> bool:
    if isinstance(scorer, SparseScorer):
        return isinstance(scorer, SparseLinear) and not scorer.gate and scorer.weights.dtype == np.float32
    if isinstance(scorer, Linear):
        return bool((to_float32(scorer.weights) == scorer.weights).all())
    return scorer.base.dtype == np.float32


def _read(values: Floats, slots: Slots) -> Floats:
    return values[:, slots]


def _in_turn(operands: tuple[Any, ...]) -> Reader:
    """A reader that hands out the given values in order, whatever slots it is asked for."""
    remaining = iter(operands)
    return lambda _: next(remaining)
