"""Writes a model's raw scores as a weighted sum of forests' scores and of features of one column each."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from flatwood.errors import UnsupportedModelError
from flatwood.ir import Evaluation, Forest, Linear, Model, Slots
from flatwood.ir.arrays import Floats, Ints
from flatwood.ir.lineage import CONSTANT, MIXED, Lineage
from flatwood.ir.model import Scorer
from flatwood.ir.projection import Project
from flatwood.ir.sparse import SparseLinear
from flatwood.ir.steps import Apply, Reduce, Require, Step, is_slots


@dataclass(frozen=True, eq=False)
class WeightedSum:
    """The raw scores, but for rounding.

    weights: (slots, outputs) how much each raw score grows with each slot.
    features: those of the slots, other than forests' scores, that the sum is over.
    base: (outputs,) the raw scores where the features are 0, and each forest gives its own base.
    """

    weights: sparse.csr_array
    features: Slots
    base: Floats

    @classmethod
    def of(cls, model: Model) -> "WeightedSum":
        """Follow the raw scores back through all that is linear, and refuse anything else on the way."""
        raw, column, n_slots = model.outputs["raw_scores"].slots, columns_of(model), model.n_slots
        weights = sparse.csr_array((np.ones(len(raw)), (raw, np.arange(len(raw)))), shape=(n_slots, len(raw)))
        linear_parts: list[Any] = []
        for part in reversed(model.parts):
            is_open = (column[part.results] == MIXED) & (np.diff(weights.indptr)[part.results] > 0)
            if is_open.any() and not isinstance(part, Forest):
                part = part.keep(is_open) if isinstance(part, Step) else part
                weights = weights + _factors(part, model) @ weights[part.results]
                linear_parts.insert(
                    0, replace(part, precision=None) if isinstance(part, Apply | Project) else part
                )

        at_zero = Evaluation(model, np.zeros((1, model.schema.n_inputs)))
        if (column == CONSTANT).any():
            at_zero.run(step for step in model.columns if not isinstance(step, Require))
            at_zero.values[:, column != CONSTANT] = 0
        for forest in model.forests:
            at_zero.values[:, forest.results] = forest.base
        features = np.flatnonzero((column >= 0) & (np.diff(weights.indptr) > 0))
        return cls(weights, features, at_zero.run(linear_parts).read(raw)[0])


def columns_of(model: Model) -> Ints:
    """(slots,) as `Lineage.column`. The parts of a date belong to its column."""
    plain = replace(model, schema=model.schema._replace(dates={}))
    return Lineage(plain, np.dtype(np.float64), sparse=False).column


def refuse(reason: str) -> NoReturn:
    """Stop a build with SHAP values. `reason` ends in a remedy."""
    raise UnsupportedModelError(f"the model cannot be explained: {reason}, or compile it without --explain")


def _factors(part: Step | Scorer, model: Model) -> sparse.csr_array:
    """(slots, results) how much each of the part's results grows with each slot."""
    if isinstance(part, Linear | Project) or (isinstance(part, SparseLinear) and not part.gate):
        entries = sparse.coo_array(part.weights)
        factors, sources, results = entries.data, part.reads[entries.row], entries.col
    elif terms := _linear_terms(part):
        sources = np.concatenate([slots for slots, _ in terms])
        factors = np.concatenate([np.broadcast_to(factor, slots.shape) for slots, factor in terms])
        results = np.tile(np.arange(len(part.results)), len(terms))
    elif isinstance(part, Step) and not model.depth_of(part):
        refuse(
            "it weighs a feature that is made from several columns, such as a product or a ratio; "
            "compile the last step alone"
        )
    else:
        refuse(
            "its raw score is not a sum of leaves and weighted features, but goes through a vote, a median, "
            "a link or a hidden layer; compile its members one by one"
        )
    return sparse.csr_array(
        (factors, (sources, results)), shape=(model.n_slots, len(part.results)), dtype=float
    )


def _linear_terms(step: Step | Scorer) -> list[tuple[Slots, Floats | float]]:
    """The slots that a step adds up, each (results,), with their factors. Empty if it does anything else."""
    if isinstance(step, Reduce) and step.operation == "sum":
        return [(sources, 1.0) for sources in step.sources.T]
    if isinstance(step, Apply) and step.only is None:
        slots = [operand.astype(np.int64) for operand in step.operands if is_slots(operand)]
        constants = [operand.astype(np.float64) for operand in step.operands if not is_slots(operand)]
        if step.operation in ("copy", "add"):
            return [(sources, 1.0) for sources in slots]
        if step.operation == "subtract":
            signed = zip(step.operands, (1.0, -1.0), strict=True)
            return [(operand.astype(np.int64), sign) for operand, sign in signed if is_slots(operand)]
        if step.operation == "multiply" and constants:
            return [(slots[0], constants[0])]
        if step.operation == "multiply_add" and len(slots) == 1 and is_slots(step.operands[0]):
            return [(slots[0], constants[0])]
        if step.operation == "divide" and not is_slots(step.operands[1]) and constants[0].all():
            return [(slots[0], 1 / constants[0])]
    return []
