"""Lowers a game to the tables of shap.h."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir import Model
from flatwood.ir.arrays import Floats, Ints, ensure, offsets_of
from flatwood.lowering import Lowered
from flatwood.lowering.forest.leaves import Leaves
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.shap.ensemble import Game
from flatwood.lowering.shap.quadrature import gauss_legendre
from flatwood.lowering.steps.columns import lower_columns
from flatwood.lowering.unit import Kernel, Unit, narrowest
from flatwood.passes.drop_unused import drop_unused
from flatwood.passes.number_categories import number_categories

# The most points in one vector of the kernel.
GROUP = 4
MAX_BLOCK_ROWS = 32
# A block's rows share the work that depends on the tree alone. What each keeps should stay in cache.
BLOCK_BYTES = 300_000
# For one split, at one group of points.
GROUP_CYCLES = 10


def add_explainer(lowered: Lowered, model: Model, optimised: Model) -> tuple[Lowered, list[float]]:
    """`lowered` with one more kernel, which explains `model`; and the expected value.

    optimised: `model` after the passes, from which `lowered` was made.
    """
    game = Game.of(model)
    kernel = _lower_game(game, _prepared(game.model, optimised))
    constants = {
        "N_SHAP_VALUES": optimised.schema.n_inputs * len(game.expected_value),
        "SHAP_ROW_CYCLES": 1 + int(kernel.row_cycles),
        "SHAP_CHUNK_ROWS": kernel.chunk_rows,
    }
    api = lowered.api | Unit(constants, {"expected_value": game.expected_value})
    return replace(lowered, kernels=[*lowered.kernels, kernel], api=api), game.expected_value.tolist()


def _prepared(model: Model, optimised: Model) -> Model:
    """The model after the passes that leave its nodes in place."""
    # A call's `float32_groups` numbers the groups of the file's description, so the same must be here.
    raw = replace(model.outputs["raw_scores"], precision=frozenset(optimised.precision_groups))
    model = drop_unused(number_categories(replace(model, outputs={**model.outputs, "raw_scores": raw})))
    ensure(model.precision_groups == optimised.precision_groups, "the passes changed its precision groups")
    return model


def _lower_game(game: Game, model: Model) -> Kernel:
    forest = model.forests[0]
    columns = lower_columns(model, forest.reads, forest.threshold.dtype, refuses=True, spare_inputs=True)
    kinds = Splits(forest, columns)

    # Tree by tree, level by level: so the children of a tree's k-th split are its nodes 2k + 1 and 2k + 2.
    order = np.argsort(forest.tree, kind="stable")
    number = np.empty(forest.n_nodes, np.int64)
    number[order] = np.arange(forest.n_nodes) - offsets_of(np.bincount(forest.tree))[forest.tree[order]]
    splits, leaves = order[forest.is_split[order]], order[~forest.is_split[order]]
    n_splits = np.bincount(forest.tree[splits], minlength=forest.n_trees)

    earlier = _earlier_branches(game)
    n_points = (_most_players(game, earlier).clip(min=1) + 1) // 2
    explained, target = np.unique(game.column[splits], return_inverse=True)

    tables = _rules(n_points) | {
        "first_splits": offsets_of(n_splits).astype(np.int32),
        "split_nodes": narrowest(number[splits]),
        "split_features": narrowest(kinds.feature[splits]),
        "split_targets": narrowest(target),
        "thresholds": forest.threshold[splits],
        "nan_goes_right": forest.nan_right[splits].astype(np.uint8),
        "right_shares": game.share[forest.left[splits] + 1],
        "earlier_branches": narrowest(np.where(earlier < 0, 0, number[earlier])[splits]),
        "earlier_shares": _earlier_shares(game, earlier)[splits],
        "leaf_nodes": narrowest(number[leaves]),
        "target_columns": explained.astype(np.int32),
    }
    sets = kinds.lower_sets()
    if len(kinds.set_splits):
        tables["split_sets"] = narrowest(np.append(kinds.set_offsets, 0)[forest.set_index[splits]])

    row_bytes = 8 * (GROUP * len(explained) * len(forest.base) + 2 * columns.n_features)
    block_rows = 1 << min(max(BLOCK_BYTES // row_bytes, 1), MAX_BLOCK_ROWS).bit_length() - 1
    constants = {
        "N_TARGETS": len(explained),
        "MAX_SPLITS": int(n_splits.max()),
        "GROUP": GROUP,
        "N_SCORES": model.schema.n_inputs * len(forest.base),
        "FIRST_SCORE": 0,
    }
    placed = Leaves(offsets_of(n_splits + 1)[:-1], number, leaves)
    unit = columns.unit | sets | placed.lower(forest, columns) | Unit(constants, tables)
    row_cycles = GROUP_CYCLES * forest.width * int(n_splits @ np.ceil(n_points / GROUP))
    return Kernel("shap/shap", "shap", unit, row_cycles, block_rows)


def _rules(n_points: Ints) -> dict[str, NDArray[Any]]:
    """Each tree's quadrature rule. Points of no weight fill a rule's last group."""
    counts, rule = np.unique(n_points, return_inverse=True)
    starts = offsets_of(-(-counts // GROUP) * GROUP)
    points, weights = np.full(starts[-1], 0.5), np.zeros(starts[-1])
    for start, count in zip(starts[:-1], counts.tolist(), strict=True):
        points[start : start + count], weights[start : start + count] = gauss_legendre(count)
    trees = {"first_points": starts[rule].astype(np.int32), "point_counts": n_points.astype(np.int32)}
    return trees | {"rule_points": points, "rule_weights": weights}


def _earlier_branches(game: Game) -> Ints:
    """(nodes,) for a split, the child, on its path, of the nearest split above of the same player; or -1."""
    earlier = np.full(game.forest.n_nodes, -1)
    splits = at = np.flatnonzero(game.forest.is_split)
    while len(splits):
        above = game.parent[at]
        found = (above >= 0) & (game.player[above] == game.player[splits])
        earlier[splits[found]] = at[found]
        searching = (above >= 0) & ~found
        splits, at = splits[searching], above[searching]
    return earlier


def _earlier_shares(game: Game, earlier: Ints) -> Floats:
    """(nodes,) for a split, the product of the shares of all its player's earlier branches."""
    shares = np.ones(game.forest.n_nodes)
    for level in game.forest.levels:
        splits = level.start + np.flatnonzero(earlier[level] >= 0)
        shares[splits] = game.share[earlier[splits]] * shares[game.parent[earlier[splits]]]
    return shares


def _most_players(game: Game, earlier: Ints) -> Ints:
    """(trees,) the most distinct players on a path."""
    forest, most = game.forest, np.zeros(game.forest.n_trees, np.int64)
    np.maximum.at(most, forest.tree, forest.hand_down(most, gain=earlier[game.parent] < 0))
    return most
