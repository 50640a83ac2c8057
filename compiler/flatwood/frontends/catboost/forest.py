"""CatBoost's trees as a Forest, with the scale and bias that follow them."""

import numpy as np

from flatwood.frontends.catboost.counters import add_counters
from flatwood.frontends.catboost.saved import Nodes, Saved
from flatwood.frontends.parsing import within
from flatwood.ir import Builder, Slots, Tree
from flatwood.ir.arrays import ensure


def add_scores(builder: Builder, saved: Saved, inputs: Slots) -> Slots:
    """CatBoost's RawFormulaVal."""
    features = np.concatenate([inputs, add_counters(builder, saved, inputs)])
    # Runs of tests, in the order that trees count them: (feature, operands, NaN goes right, is one-hot).
    runs = [(number.column, number.borders, number.nan_is_high, False) for number in saved.numbers.values()]
    runs += [(saved.categories[c].column, hashes.astype(float), False, True) for c, hashes in saved.one_hots]
    runs += [(len(inputs) + i, counter.borders, False, False) for i, counter in enumerate(saved.counters)]
    # Leaves name test 0, which a model of single leaves would otherwise lack.
    runs.append((0, np.zeros(1), False, False))
    positions, operands, nan_sides, kinds = zip(*runs, strict=True)
    lengths, operand = [len(run) for run in operands], np.concatenate(operands)
    feature, nan_right, is_one_hot = (np.repeat(part, lengths) for part in (positions, nan_sides, kinds))

    def tree_of(nodes: Nodes) -> Tree:
        is_split = nodes.left >= 0
        known = within(nodes.test[is_split], 0, len(operand) - 1) and within(nodes.test, 0, len(operand))
        ensure(known, "a split names a test that is not there")
        test = nodes.test
        sets = {int(node): [operand[test[node]]] for node in np.flatnonzero(is_one_hot[test] & is_split)}
        splits = nodes.left, nodes.right, feature[test], operand[test], nan_right[test]
        return Tree(*splits, nodes.value, cover=nodes.cover, number=nodes.number, sets=sets)

    scores = builder.forest(features, [*map(tree_of, saved.trees)], np.zeros(len(saved.bias)), np.float32)
    if saved.scale != 1 and saved.bias.any():
        return builder.apply("multiply_add", scores, saved.scale, saved.bias)
    if saved.scale != 1:
        scores = builder.apply("multiply", scores, saved.scale)
    return builder.apply("add", scores, saved.bias) if saved.bias.any() else scores
