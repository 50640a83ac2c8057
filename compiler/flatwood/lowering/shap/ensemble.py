"""A model as one sum of trees over the source's own features, which is the form that SHAP explains."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from scipy import sparse

from flatwood.errors import UnsupportedModelError
from flatwood.ir import ALWAYS_FLOAT32, Evaluation, Forest, Model, Output, Slots
from flatwood.ir.arrays import Floats, Ints, group_positions
from flatwood.ir.lineage import Lineage
from flatwood.ir.steps import Apply, HashLookup, Reduce, Step, is_slots
from flatwood.passes.drop_unused import steps_needed
from flatwood.passes.merge_scorers import merge_scorers

# Front ends use these to show one feature to different splits in different ways.
VIEWS = frozenset({"copy", "replace_between", "truncate"})


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """A forest whose splits follow the row at known features, and the training cover at unknown ones.

    model: has one forest and no head. Its sums are the source's raw scores, but for rounding.
    source_feature: (nodes,) the same number at all splits on one feature of the source's trees.
    column: (nodes,) the input column that each split's feature is made from.
    """

    model: Model
    source_feature: Ints
    column: Ints

    @classmethod
    def of(cls, model: Model) -> "TreeEnsemble":
        """`model` must not have been through the passes, which merge encoded columns into one feature."""
        _check_scorers(model)
        summed = merge_scorers(_compare_alike(_fold_head(model)))
        forest = summed.forests[0]
        steps = steps_needed(summed.columns, forest.reads, summed.n_slots)
        column = Lineage(summed, np.dtype(np.float64), sparse=False).column
        if any(isinstance(step, HashLookup) for step in steps):
            _refuse("its trees test counter features; retrain it with a larger one_hot_max_size")
        if (column[forest.reads] < 0).any():
            _refuse("its trees test a feature made from several columns; compile the last step alone")
        source = np.arange(summed.n_slots)
        for step in steps:
            if isinstance(step, Apply) and step.operation in VIEWS and is_slots(step.operands[0]):
                source[step.results] = source[step.reads[: len(step.results)]]
        return cls(_as_one_sum(summed), source[forest.feature], column[forest.feature])

    @property
    def forest(self) -> Forest:
        """The model's one scorer."""
        return self.model.forests[0]

    @cached_property
    def parent(self) -> Ints:
        """(nodes,) -1 at the roots."""
        return np.append(np.full(self.forest.n_trees, -1), np.repeat(np.flatnonzero(self.forest.is_split), 2))

    @cached_property
    def share(self) -> Floats:
        """(nodes,) the part of its parent's cover that each node has. Two empty children have half each."""
        pairs = self.forest.cover[self.forest.n_trees :].reshape(-1, 2)
        total = pairs.sum(axis=1, keepdims=True)
        shares = np.divide(pairs, total, out=np.full(pairs.shape, 0.5), where=total > 0)
        return np.append(np.ones(self.forest.n_trees), shares)

    @cached_property
    def expected_value(self) -> Floats:
        """(outputs,) the mean raw score by cover, which is the prediction when no feature is known."""
        forest, means = self.forest, self.forest.value.copy()
        for splits, children in reversed(forest.families()):
            weighted = means[children] * self.share[children, None]
            means[splits] = weighted[::2] + weighted[1::2]
        expected = forest.base.copy()
        np.add.at(expected, forest.tree_output[:, None] + np.arange(forest.width), means[: forest.n_trees])
        return expected


def _refuse(reason: str) -> NoReturn:
    raise UnsupportedModelError(f"the model cannot be explained: {reason}, or compile it without --explain")


def _check_scorers(model: Model) -> None:
    raw = model.outputs["raw_scores"].slots
    reads = np.concatenate([raw, *(step.reads for step in steps_needed(model.head, raw, model.n_slots))])
    if model.depths.max() > 1:
        _refuse("it is a stack, a chain or a model of projected features; compile its last model alone")
    if not model.depths[reads].all():
        _refuse("its raw score is computed from the features themselves; use a model of trees")
    if len(model.forests) < len(model.scorers):
        _refuse(
            "a linear model does not record the means of its features, which SHAP values are measured from; "
            "compute coef_ * (X - mean) with your own means"
        )
    for forest in model.forests:
        if forest.linear:
            _refuse("its leaves are linear models; retrain it with linear_tree=False")
        if not np.isfinite(forest.value).all():
            _refuse("a leaf is infinite or NaN; retrain it")
        if not (np.isfinite(forest.cover) & (forest.cover >= 0)).all():
            _refuse("a node's training weight is negative or not finite; retrain it with positive weights")
        if forest.is_split.any() and not forest.cover[forest.n_trees :].any():
            _refuse("it does not record the training weight of each node; use a format that keeps them")


def _fold_head(model: Model) -> Model:
    """The model whose forests each have one sum for every raw score, and add up to those."""
    raw = model.outputs["raw_scores"]
    head = steps_needed(model.head, raw.slots, model.n_slots)
    at_bases = Evaluation(model, np.zeros((1, model.schema.n_inputs)))
    for forest in model.forests:
        at_bases.values[:, forest.results] = forest.base
    unrounded = [replace(step, precision=None) if isinstance(step, Apply) else step for step in head]
    base = at_bases.run(unrounded).read(raw.slots)[0]
    if not np.isfinite(base).all():
        _refuse(
            "a raw score is infinite, as for a class that training never saw; retrain it without that class"
        )

    weights = _head_weights(head, raw.slots, model.n_slots)
    blocks = [weights[forest.results].toarray() for forest in model.forests]
    # Boosters give each class trees of its own, and those stay one value wide.
    narrow = all(f.width == 1 for f in model.forests) and all((b != 0).sum(axis=1).max() <= 1 for b in blocks)

    forests = []
    for index, (forest, block) in enumerate(zip(model.forests, blocks, strict=True)):
        first = forest.tree_output[forest.tree]
        if narrow:
            value = forest.value * block.sum(axis=1)[first, None]
            tree_output = np.abs(block).argmax(axis=1)[forest.tree_output]
        else:
            value, tree_output = np.zeros((forest.n_nodes, len(base))), np.zeros_like(forest.tree_output)
            for nodes in group_positions(first):
                # A sparse product adds in one order on every machine.
                value[nodes] = (
                    forest.value[nodes] @ weights[forest.results[first[nodes[0]] :][: forest.width]]
                )
        results = model.n_slots + index * len(base) + np.arange(len(base))
        sums = base if index == 0 else np.zeros(len(base))
        forests.append(replace(forest, results=results, base=sums, tree_output=tree_output, value=value))
    return _with_forests(model, forests)


def _head_weights(head: tuple[Step, ...], raw: Slots, n_slots: int) -> sparse.csr_array:
    """(slots, outputs) how much each raw score grows with each slot."""
    count = len(raw)
    weights = sparse.csr_array((np.ones(count), (raw, np.arange(count))), shape=(n_slots, count))
    for step in reversed(head):
        for sources, factors in _linear_terms(step):
            entries = np.broadcast_to(factors, sources.shape), (sources, step.results)
            weights = weights + sparse.csr_array(entries, shape=(n_slots, n_slots)) @ weights
    return weights


def _linear_terms(step: Step) -> list[tuple[Slots, Floats | float]]:
    """The slots that a step adds up, each (results,), with their factors."""
    if isinstance(step, Reduce) and step.operation == "sum":
        return [(sources, 1.0) for sources in step.sources.T]
    if isinstance(step, Apply) and step.only is None:
        slots = [operand.astype(np.int64) for operand in step.operands if is_slots(operand)]
        constants = [operand.astype(np.float64) for operand in step.operands if not is_slots(operand)]
        if step.operation in ("copy", "add"):
            return [(sources, 1.0) for sources in slots]
        if step.operation == "multiply" and constants:
            return [(slots[0], constants[0])]
        if step.operation == "multiply_add" and len(slots) == 1 and is_slots(step.operands[0]):
            return [(slots[0], constants[0])]
        if step.operation == "divide" and not is_slots(step.operands[1]) and constants[0].all():
            return [(slots[0], 1 / constants[0])]
    _refuse(
        "its raw score is not a sum of leaves, but goes through a vote, a median or a link; "
        "compile its members one by one"
    )


def _compare_alike(model: Model) -> Model:
    """If forests compare in different types, all do in float64, and a step rounds for those that did not."""
    narrow = [forest for forest in model.forests if forest.threshold.dtype == np.float32]
    if len(narrow) in (0, len(model.forests)):
        return model
    sources = np.unique(np.concatenate([forest.reads for forest in narrow]))
    rounding = Apply(model.n_slots + np.arange(len(sources)), "copy", (sources,), ALWAYS_FLOAT32)

    def widened(forest: Forest) -> Forest:
        rounded = model.n_slots + np.searchsorted(sources, forest.feature)
        feature = np.where(forest.is_split & (forest.set_index < 0), rounded, forest.feature)
        return replace(forest, feature=feature, threshold=forest.threshold.astype(np.float64))

    forests = tuple(widened(forest) if forest in narrow else forest for forest in model.forests)
    return replace(model, columns=(*model.columns, rounding), scorers=forests)


def _as_one_sum(model: Model) -> Model:
    """Lets the members of a merged forest add to the first member's sums."""
    forest, count = model.forests[0], len(model.outputs["raw_scores"].slots)
    results, base, outputs = forest.results[:count], forest.base[:count], forest.tree_output % count
    return _with_forests(model, [replace(forest, results=results, base=base, tree_output=outputs)])


def _with_forests(model: Model, forests: list[Forest]) -> Model:
    output = Output(forests[0].results, model.outputs["raw_scores"].flat)
    return replace(model, scorers=tuple(forests), head=(), outputs={"raw_scores": output, "predict": output})
