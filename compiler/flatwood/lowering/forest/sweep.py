"""Lowers a forest of small trees to the tables of sweep_steps.h and sweep_keys.h."""

import math
from dataclasses import dataclass

import numpy as np

from flatwood.ir import Forest
from flatwood.ir.arrays import Ints, offsets_of
from flatwood.lowering.forest.byte_keys import ByteKeyParameters, byte_tests, count_byte_keys, lower_byte_keys
from flatwood.lowering.forest.leaves import Leaves
from flatwood.lowering.forest.shapes import Shape, places_by_level
from flatwood.lowering.forest.splits import BUCKET, Splits
from flatwood.lowering.parameters import UNUSED, Parameters, Table, narrowest

WIDEST_VECTOR = 64  # so that one table serves every instruction set
BYTE_VALUES = 256
MAX_KEYS = 2048  # a look-up tries them all, so the walk is quicker long before this
MAX_STAGE_STEPS = 8


class SweepKeyParameters(Parameters, header="forest/sweep_keys.h"):
    """The scales' pivots again, with a scale in each lane."""

    byte_keys: ByteKeyParameters
    padded_scales: int
    n_pivots: int
    key_features: Table
    key_cuts: Table
    key_pivots: Table


class SweepParameters(Parameters, header="forest/sweep_steps.h"):
    """The splits of packs of trees, a tree in each byte."""

    keys: SweepKeyParameters
    pack_trees: int
    stage_steps: int
    sweep_table: Table
    sweep_floors: Table
    sweep_banks: Table
    sweep_starts: Table


@dataclass(frozen=True)
class Packs:
    """How a forest is swept. See sweep_steps.h.

    n_trees: in a pack.
    stage_steps: in a stage, if the trees are FREE.
    n_steps: (packs,).
    n_stages: of all packs.
    """

    n_trees: int
    stage_steps: int
    n_steps: Ints
    n_stages: int


def can_sweep(splits: Splits, shape: Shape) -> bool:
    """Whether a byte can name every leaf, and the keys are few enough."""
    forest = splits.forest
    n_codes = forest.n_leaves.max() if shape == Shape.FREE else 1 << forest.depth
    return bool(1 < n_codes <= BYTE_VALUES and count_byte_keys(splits) <= MAX_KEYS)


def plan_packs(splits: Splits, shape: Shape) -> Packs:
    """The packs and stages that take the least time."""
    forest, n_keys = splits.forest, count_byte_keys(splits)
    n_vectors = math.ceil(forest.n_trees / WIDEST_VECTOR)
    if shape != Shape.FREE:
        n_steps = forest.depth if shape == Shape.SYMMETRIC else (1 << forest.depth) - 1
        return Packs(WIDEST_VECTOR, 1, np.full(n_vectors, n_steps), n_vectors * forest.depth)

    # A stage waits for the one before, so two vectors run side by side, unless many lanes would be empty.
    n_trees = WIDEST_VECTOR * (2 if n_vectors % 2 == 0 or n_vectors > 8 else 1)
    # No split of depth d or more fits in the first d stages, and that is all that limits `_schedule`.
    depth = np.arange(forest.depth)
    by_depth = [np.bincount(forest.tree[nodes], minlength=forest.n_trees) for nodes, _ in forest.families()]
    deeper = np.cumsum(by_depth[::-1], axis=0)[::-1].T
    deeper = np.maximum.reduceat(deeper, np.arange(0, forest.n_trees, n_trees))

    def in_stages_of(steps: int) -> Packs:
        n_stages = np.where(deeper, depth + (deeper + steps - 1) // steps, 0).max(axis=1)
        return Packs(n_trees, steps, n_stages * steps, int(n_stages.sum()))

    def cost(packs: Packs) -> float:
        """In steps. Unless a stage is one step, its look-up must wait for the stage before."""
        look_up = n_keys / 96 + 0.25 * (packs.stage_steps > 1)
        return float(packs.n_steps.sum() + look_up * packs.n_stages)

    return min(map(in_stages_of, range(1, MAX_STAGE_STEPS + 1)), key=cost)


def lower_sweep(splits: Splits, leaves: Leaves, shape: Shape) -> SweepParameters:
    """Each tree's leftmost leaf must have code 0."""
    forest, tests, packs = splits.forest, byte_tests(splits), plan_packs(splits, shape)
    nodes, fields = np.flatnonzero(forest.is_split), [tests.key, tests.threshold]
    if shape == Shape.FREE:
        step = _schedule(forest, packs.stage_steps)[nodes]
        leftmost = _leftmost_codes(forest, leaves.code)
        fields += [np.pad(codes, (0, 1)) for codes in (leftmost, leftmost[forest.left + forest.is_split])]
    else:
        step = places_by_level(forest, shape, nodes) - (shape == Shape.FULL)
    starts = offsets_of(packs.n_steps)
    pack, lane = np.divmod(forest.tree[nodes], packs.n_trees)
    node = np.full((starts[-1], packs.n_trees), forest.n_nodes)
    node[starts[pack] + step, lane] = nodes
    banks = (tests.key // BYTE_VALUES).astype(np.uint8)
    return SweepParameters(
        keys=_lower_keys(splits),
        pack_trees=packs.n_trees,
        stage_steps=packs.stage_steps,
        sweep_table=np.stack([field.astype(np.uint8)[node] for field in fields], axis=1),
        sweep_floors=tests.floor[node] if forest.nan_right.any() else tests.floor[:0],
        sweep_banks=banks[node] if count_byte_keys(splits) > BYTE_VALUES else banks[:0],
        sweep_starts=starts.astype(np.uint32) if shape == Shape.FREE else UNUSED,
    )


def _lower_keys(splits: Splits) -> SweepKeyParameters:
    """The spare lanes read feature 0, and nothing reads their keys."""
    ranks, lanes = splits.scales.lower(), WIDEST_VECTOR // np.float32().itemsize
    n_lanes = max(1, math.ceil(ranks.n_scales / lanes)) * lanes
    feature, n_cuts, start = ranks.scale_table.T
    pivots = ranks.scale_cuts[start + np.arange(n_cuts.max(initial=0) // BUCKET)[:, None]]
    spare = (0, n_lanes - ranks.n_scales)
    return SweepKeyParameters(
        byte_keys=lower_byte_keys(splits),
        padded_scales=n_lanes,
        n_pivots=len(pivots),
        key_features=narrowest(np.pad(feature, spare)),
        key_cuts=np.pad(start + BUCKET, spare),
        key_pivots=np.pad(pivots, [(0, 0), spare]),
    )


def _schedule(forest: Forest, stage_steps: int) -> Ints:
    """(nodes,) each split's step in its tree.

    A stage takes the tallest subtrees whose parents are done, which needs the fewest stages (Hu, 1961).
    Its spare steps come first, so that they never override a split.
    """
    height = np.zeros(forest.n_nodes, np.int64)
    for splits, children in reversed(forest.families()):
        height[splits] = 1 + height[children].reshape(-1, 2).max(axis=1)
    priority = forest.tree.astype(np.int64) * BYTE_VALUES - height
    step, ready, last = np.zeros(forest.n_nodes, np.int64), np.flatnonzero(height[: forest.n_trees]), -1
    while len(ready):
        ready, last = ready[np.argsort(priority[ready], kind="stable")], last + stage_steps
        place = np.arange(len(ready)) - offsets_of(np.bincount(forest.tree[ready]))[forest.tree[ready]]
        taken = place < stage_steps
        step[ready[taken]] = last - place[taken]
        left = forest.left[ready[taken]]
        children = np.append(left, left + 1)
        ready = np.append(ready[~taken], children[forest.is_split[children]])
    return step


def _leftmost_codes(forest: Forest, code: Ints) -> Ints:
    """(nodes,) the code of the leftmost leaf below each node."""
    leftmost = code.copy()
    for splits, children in reversed(forest.families()):
        leftmost[splits] = leftmost[children][::2]
    return leftmost
