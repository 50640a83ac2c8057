"""Lowers an ensemble to the tables of shap/shap.h."""

from dataclasses import replace

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.ir import Forest, Model, Output
from flatwood.ir.arrays import Floats, Ints, ensure, offsets_of
from flatwood.ir.precision import ALWAYS_FLOAT32, only_if
from flatwood.lowering import ExplainerParameters, Lowered
from flatwood.lowering.forest.leaves import LeafParameters, Leaves
from flatwood.lowering.forest.splits import SplitParameters, Splits
from flatwood.lowering.kernel import Kernel
from flatwood.lowering.parameters import UNUSED, Parameters, Table, narrowest
from flatwood.lowering.shap.ensemble import TreeEnsemble
from flatwood.lowering.shap.quadrature import gauss_legendre
from flatwood.lowering.shap.weights import WeightedSum
from flatwood.lowering.steps.columns import Placement, lower_columns
from flatwood.passes.drop_unused import drop_unused
from flatwood.passes.move_thresholds import move_thresholds
from flatwood.passes.number_categories import number_categories
from flatwood.passes.split_texts import as_called

# The most points in one vector of the kernel.
GROUP = 4
MAX_BLOCK_ROWS = 32
# A block's rows share the work that depends on the tree alone. What each keeps should stay in cache.
BLOCK_BYTES = 300_000
# For one split, at one group of points.
GROUP_CYCLES = 10


class ShapParameters(Parameters, header="shap/shap.h"):
    """The trees in level order, with each split's share of the cover and each tree's quadrature rule."""

    splits: SplitParameters
    leaves: LeafParameters
    n_targets: int
    max_splits: int
    group: int = GROUP
    target_columns: Table
    first_splits: Table
    first_points: Table
    point_counts: Table
    rule_points: Table
    rule_weights: Table
    leaf_nodes: Table
    split_nodes: Table
    split_features: Table
    split_targets: Table
    split_sets: Table
    thresholds: Table
    nan_goes_right: Table
    right_shares: Table
    earlier_branches: Table
    earlier_shares: Table
    n_terms: int
    term_features: Table
    term_columns: Table
    term_weights: Table
    mean_terms: Table


def add_explainer(
    lowered: Lowered, model: Model, optimised: Model, means: Floats | None = None
) -> tuple[Lowered, list[float]]:
    """`lowered` with one more kernel, which explains `model`; and the expected value.

    optimised: `model` after the passes, from which `lowered` was made.
    means: (inputs, outputs) what each column's linear terms are measured from, if not from 0.
    """
    model, optimised = as_called(model), as_called(optimised)
    if model.schema.texts or model.schema.derived:
        raise UnsupportedModelError(
            "SHAP values cannot be given for a text column, which stands for many features; compile without "
            "--explain, or compile the model after the ColumnTransformer, whose columns are the terms"
        )
    ensemble = TreeEnsemble.of(model)
    means = np.zeros((model.schema.n_inputs, len(ensemble.forest.base))) if means is None else means
    kernel = _lower_ensemble(ensemble, _prepared(ensemble, optimised), means)
    expected_value = ensemble.expected_value + means.sum(axis=0)
    explainer = ExplainerParameters(
        n_shap_values=kernel.columns.placement.n_scores,
        shap_row_cycles=1 + int(kernel.row_cycles),
        shap_chunk_rows=kernel.chunk_rows,
        expected_value=expected_value,
    )
    api = replace(lowered.api, explainer=explainer)
    return replace(lowered, kernels=[*lowered.kernels, kernel], api=api), expected_value.tolist()


def linear_part(model: Model) -> Model | None:
    """The model with nothing in its leaves, or None if it is explained by its trees alone."""
    if model.schema.texts and model.encoded is None:
        return None
    if not len(WeightedSum.of(as_called(model)).features):
        return None
    emptied = (replace(s, value=s.value * 0) if isinstance(s, Forest) else s for s in model.scorers)
    return replace(model, scorers=tuple(emptied))


def _prepared(ensemble: TreeEnsemble, optimised: Model) -> Model:
    """The model after the passes that leave its nodes and its weighted features in place."""
    model = ensemble.model
    kept = Output(np.append(ensemble.forest.results, ensemble.linear.features), False)
    # A call's `float32_groups` numbers the groups of the file's description, so the same must be here.
    raw = replace(model.outputs["raw_scores"], precision=only_if(ALWAYS_FLOAT32, *optimised.precision_groups))
    model = move_thresholds(replace(model, outputs={"predict": kept, "raw_scores": raw}))
    model = drop_unused(number_categories(model))
    ensure(model.precision_groups == optimised.precision_groups, "the passes changed its precision groups")
    return model


def _lower_ensemble(ensemble: TreeEnsemble, model: Model, means: Floats) -> Kernel:
    forest, linear = model.forests[0], ensemble.linear
    n_outputs = len(forest.base)
    placement = Placement(n_outputs=n_outputs, n_scores=model.schema.n_inputs * n_outputs, first_score=0)
    columns, position = lower_columns(
        model, np.union1d(forest.reads, linear.features), forest.threshold.dtype, placement, spare_inputs=True
    )
    kinds = Splits(forest, position, columns.n_features)

    # Tree by tree, level by level: so the children of a tree's k-th split are its nodes 2k + 1 and 2k + 2.
    order = np.argsort(forest.tree, kind="stable")
    number = np.empty(forest.n_nodes, np.int64)
    number[order] = np.arange(forest.n_nodes) - offsets_of(np.bincount(forest.tree))[forest.tree[order]]
    splits, leaves = order[forest.is_split[order]], order[~forest.is_split[order]]
    n_splits = np.bincount(forest.tree[splits], minlength=forest.n_trees)

    earlier = _earlier_branches(ensemble)
    n_points = (_most_features(ensemble, earlier).clip(min=1) + 1) // 2
    explained, target = np.unique(ensemble.column[splits], return_inverse=True)

    first_points, points, weights = _rules(n_points)
    set_offsets = np.append(kinds.set_offsets, 0)
    parameters = ShapParameters(
        splits=kinds.lower(),
        leaves=Leaves(offsets_of(n_splits + 1)[:-1], number, leaves).lower(forest, position),
        n_targets=len(explained),
        max_splits=int(n_splits.max()),
        target_columns=explained.astype(np.int32),
        first_splits=offsets_of(n_splits).astype(np.int32),
        first_points=first_points.astype(np.int32),
        point_counts=n_points.astype(np.int32),
        rule_points=points,
        rule_weights=weights,
        leaf_nodes=narrowest(number[leaves]),
        split_nodes=narrowest(number[splits]),
        split_features=narrowest(kinds.feature[splits]),
        split_targets=narrowest(target),
        split_sets=narrowest(set_offsets[forest.set_index[splits]]) if len(kinds.set_splits) else UNUSED,
        thresholds=forest.threshold[splits],
        nan_goes_right=forest.nan_right[splits].astype(np.uint8),
        right_shares=ensemble.share[forest.left[splits] + 1],
        earlier_branches=narrowest(np.where(earlier < 0, 0, number[earlier])[splits]),
        earlier_shares=_earlier_shares(ensemble, earlier)[splits],
        n_terms=len(linear.features),
        term_features=position[linear.features].astype(np.int32),
        term_columns=linear.column.astype(np.int32),
        term_weights=linear.weights.ravel(),
        mean_terms=means.ravel() if len(linear.features) else UNUSED,
    )
    row_bytes = 8 * (GROUP * len(explained) * n_outputs + 2 * columns.n_features)
    block_rows = 1 << min(max(BLOCK_BYTES // row_bytes, 1), MAX_BLOCK_ROWS).bit_length() - 1
    row_cycles = GROUP_CYCLES * forest.width * int(n_splits @ np.ceil(n_points / GROUP)) + linear.weights.size
    return Kernel(columns, parameters, "shap", row_cycles, block_rows)


def _rules(n_points: Ints) -> tuple[Ints, Floats, Floats]:
    """Where each tree's quadrature rule starts, and all points and weights. Weight 0 fills a last group."""
    counts, rule = np.unique(n_points, return_inverse=True)
    starts = offsets_of(-(-counts // GROUP) * GROUP)
    points, weights = np.full(starts[-1], 0.5), np.zeros(starts[-1])
    for start, count in zip(starts[:-1], counts.tolist(), strict=True):
        points[start : start + count], weights[start : start + count] = gauss_legendre(count)
    return starts[rule], points, weights


def _earlier_branches(ensemble: TreeEnsemble) -> Ints:
    """(nodes,) for a split, the child, on its path, of the nearest split above of the same feature; or -1."""
    earlier = np.full(ensemble.forest.n_nodes, -1)
    splits = at = np.flatnonzero(ensemble.forest.is_split)
    while len(splits):
        above = ensemble.parent[at]
        found = (above >= 0) & (ensemble.source_feature[above] == ensemble.source_feature[splits])
        earlier[splits[found]] = at[found]
        searching = (above >= 0) & ~found
        splits, at = splits[searching], above[searching]
    return earlier


def _earlier_shares(ensemble: TreeEnsemble, earlier: Ints) -> Floats:
    """(nodes,) for a split, the product of the shares of all its feature's earlier branches."""
    shares = np.ones(ensemble.forest.n_nodes)
    for level in ensemble.forest.levels:
        splits = level.start + np.flatnonzero(earlier[level] >= 0)
        shares[splits] = ensemble.share[earlier[splits]] * shares[ensemble.parent[earlier[splits]]]
    return shares


def _most_features(ensemble: TreeEnsemble, earlier: Ints) -> Ints:
    """(trees,) the most distinct features on a path."""
    forest, most = ensemble.forest, np.zeros(ensemble.forest.n_trees, np.int64)
    np.maximum.at(most, forest.tree, forest.hand_down(most, gain=earlier[ensemble.parent] < 0))
    return most
