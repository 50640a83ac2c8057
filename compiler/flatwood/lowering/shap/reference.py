"""SHAP values in plain NumPy, one leaf at a time. The kernel gets them another way, by whole subtrees.

On the path to a leaf, let feature j have the share z[j] of the cover, and let o[j] be 1 if the row
follows all of its splits, else 0. The leaf then gives feature i

    value * (o[i] - z[i]) * integral from 0 to 1 of the product over j != i of (z[j] * (1 - t) + o[j] * t).
"""

import numpy as np

from flatwood.ir import Evaluation
from flatwood.ir.arrays import Bools, Floats, Ints
from flatwood.lowering.shap.ensemble import TreeEnsemble
from flatwood.lowering.shap.quadrature import gauss_legendre

# The most factors that are held at once.
MAX_FACTORS = 1 << 20


def reference_values(ensemble: TreeEnsemble, rows: Floats, sparse: bool = False) -> Floats:
    """(rows, inputs, outputs), for rows as `Evaluation` takes them. Linear terms are measured from 0."""
    model, forest = ensemble.model, ensemble.forest
    features = Evaluation(model, rows, sparse).run(model.columns).values
    splits = np.flatnonzero(forest.is_split)
    # (rows, nodes) whether a row that came to the node's parent would go on to the node.
    taken = np.zeros((len(rows), forest.n_nodes), bool)
    for row, values in enumerate(features):
        taken[row, forest.left[splits] + forest.goes_right(splits, values[forest.feature[splits]])] = True

    result = np.zeros((len(rows), model.schema.n_inputs, len(forest.base)))
    linear = ensemble.linear
    terms = features[:, linear.features, None] * linear.weights
    np.add.at(result.swapaxes(0, 1), linear.column, terms.swapaxes(0, 1))
    for depth, level in enumerate(forest.levels[1:], 1):
        leaves = level.start + np.flatnonzero(~forest.is_split[level])
        size = MAX_FACTORS // depth**2 + 1
        for start in range(0, len(leaves), size):
            _add_leaves(ensemble, leaves[start : start + size], depth, taken, result)
    return result


def reference_cost(ensemble: TreeEnsemble) -> float:
    """About how many factors `reference_values` computes for a row."""
    forest = ensemble.forest
    return sum((~forest.is_split[level]).sum() * depth**2 / 2 for depth, level in enumerate(forest.levels))


def _add_leaves(ensemble: TreeEnsemble, leaves: Ints, depth: int, taken: Bools, result: Floats) -> None:
    forest, steps = ensemble.forest, [leaves]
    while len(steps) < depth:
        steps.append(ensemble.parent[steps[-1]])
    paths = np.stack(steps, axis=1)
    paths = np.take_along_axis(paths, np.argsort(ensemble.source_feature[ensemble.parent[paths]], axis=1), 1)
    # A term is one feature on one path, and holds the nodes from its start up to the next term's.
    is_start = np.diff(ensemble.source_feature[ensemble.parent[paths]], axis=1, prepend=-1) != 0
    starts, nodes = np.flatnonzero(is_start), paths.ravel()
    path, first_terms = starts // depth, np.flatnonzero(starts % depth == 0)

    t, weights = gauss_legendre((depth + 1) // 2)
    z = np.multiply.reduceat(ensemble.share[nodes], starts)
    columns = ensemble.column[ensemble.parent[nodes[starts]], None]
    outputs = forest.tree_output[forest.tree[leaves[path]], None] + np.arange(forest.width)
    for row_taken, row_result in zip(taken, result, strict=True):
        o = np.logical_and.reduceat(row_taken[nodes], starts)
        factors = z[:, None] * (1 - t) + o[:, None] * t
        products = np.multiply.reduceat(factors, first_terms)[path]
        others = np.divide(products, factors, out=np.zeros_like(factors), where=factors > 0)
        gains = (o - z) * (others @ weights)
        np.add.at(row_result, (columns, outputs), gains[:, None] * forest.value[leaves[path]])
