"""A model as one sum of trees and of weighted features, which is the form that SHAP explains."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from flatwood.ir import ALWAYS_FLOAT32, Forest, Model, Output, Slots, Tree
from flatwood.ir.arrays import Floats, Ints, group_positions
from flatwood.ir.steps import Apply, HashLookup, is_slots
from flatwood.ir.trees import assemble
from flatwood.lowering.shap.weights import WeightedSum, columns_of, refuse
from flatwood.passes.drop_unused import steps_needed
from flatwood.passes.merge_scorers import merge_scorers

# Of one row. A row's values are dense, however few of its features are not 0.
MAX_VALUES = 1 << 26
# Front ends use these to show one feature to different splits in different ways.
VIEWS = frozenset({"copy", "replace_between", "truncate"})


@dataclass(frozen=True, eq=False)
class LinearTerms:
    """The weighted features that a model adds to its trees, if it has any.

    features: (n,) slots.
    weights: (n, outputs).
    column: (n,) the input column that each is made from.
    """

    features: Slots
    weights: Floats
    column: Ints


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """A forest whose splits follow the row at known features, and the training cover at unknown ones.

    model: has one forest and no head. Its sums and the `linear` terms make the raw scores, but for rounding.
    source_feature: (nodes,) the same number at all splits on one feature of the source's trees.
    column: (nodes,) the input column that each split's feature is made from.
    """

    model: Model
    source_feature: Ints
    column: Ints
    linear: LinearTerms

    @classmethod
    def of(cls, model: Model) -> "TreeEnsemble":
        """`model` must not have been through the passes, which merge encoded columns into one feature."""
        if model.schema.n_inputs * len(model.outputs["raw_scores"].slots) > MAX_VALUES:
            refuse(f"a row would have more than {MAX_VALUES:,} values; retrain it on fewer columns")
        _check_forests(model)
        whole = WeightedSum.of(model)
        summed = merge_scorers(_compare_alike(_fold_weights(model, whole)))
        forest, column = summed.forests[0], columns_of(summed)
        steps = steps_needed(summed.columns, forest.reads, summed.n_slots)
        if any(isinstance(step, HashLookup) for step in steps):
            refuse("its trees test counter features; retrain it with a larger one_hot_max_size")
        if (column[forest.reads] < 0).any():
            refuse("its trees test a feature made from several columns; compile the last step alone")
        source = np.arange(summed.n_slots)
        for step in steps:
            if isinstance(step, Apply) and step.operation in VIEWS and is_slots(step.operands[0]):
                source[step.results] = source[step.reads[: len(step.results)]]
        linear = LinearTerms(whole.features, whole.weights[whole.features].toarray(), column[whole.features])
        return cls(_as_one_sum(summed), source[forest.feature], column[forest.feature], linear)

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


def _check_forests(model: Model) -> None:
    for forest in model.forests:
        if model.depth_of(forest):
            refuse(
                "its trees test scores, as in a stack, a chain or after a projection; "
                "compile its last model alone"
            )
        if forest.linear:
            refuse("its leaves are linear models; retrain it with linear_tree=False")
        if not np.isfinite(forest.value).all():
            refuse("a leaf is infinite or NaN; retrain it")
        if not (np.isfinite(forest.cover) & (forest.cover >= 0)).all():
            refuse("a node's training weight is negative or not finite; retrain it with positive weights")
        if forest.is_split.any() and not forest.cover[forest.n_trees :].any():
            refuse("it does not record the training weight of each node; use a format that keeps them")


def _fold_weights(model: Model, whole: WeightedSum) -> Model:
    """The model whose forests each have one sum for every raw score, and add up to their part of those."""
    weights, base = whole.weights, whole.base
    if not np.isfinite(base).all():
        refuse(
            "a raw score is infinite, as for a class that training never saw; retrain it without that class"
        )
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
    if len(whole.features) or not forests:
        # A lone leaf holds the base if no forest does, and makes the kernel keep its features in float64.
        none, results = np.full(1, -1), model.n_slots + len(forests) * len(base) + np.arange(len(base))
        leaf = Tree(
            none, none, none, np.zeros(1), np.zeros(1, bool), np.zeros((1, 1 if narrow else len(base)))
        )
        forests.append(assemble([leaf], np.arange(1), results, base * (not forests), np.float64))
    return _with_forests(model, forests)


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
