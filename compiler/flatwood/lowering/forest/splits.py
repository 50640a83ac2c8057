"""The splits of a forest, as the kernels name them: by feature position, cut on a scale, and set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flatwood.errors import ModelError
from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints, offsets_of, round_down, run_of_each
from flatwood.lowering.parameters import UNUSED, Parameters, Table, Typedef
from flatwood.passes.number_categories import FIRST_MEMBER_CLASS

MAX_CUTS = 254  # so that a byte holds every rank, and NaN
BUCKET = 16
MAX_SET_BITS = 4_000_000_000  # so that a position fits 32 bits


class SplitParameters(Parameters, header="forest/splits.h"):
    """What the splits test."""

    threshold_t: Typedef
    any_nan_right: bool
    n_set_features: int
    set_features: Table
    class_counts: Table
    set_bits: Table


class RankParameters(Parameters, header="forest/ranks.h"):
    """The scales, laid out for searching."""

    n_scales: int
    compares_doubles: bool
    scale_table: Table
    scale_cuts: Table
    exact_cuts: Table


NO_RANKS = RankParameters(
    n_scales=0,
    compares_doubles=False,
    scale_table=np.zeros(0, np.int32),
    scale_cuts=np.zeros(0, np.float32),
    exact_cuts=UNUSED,
)


@dataclass(frozen=True)
class Scales:
    """The distinct thresholds, in order of feature and value, in scales of up to MAX_CUTS. See ranks.h.

    feature: (scales,) positions.
    offsets: (scales + 1,) scale i is cuts[offsets[i]:offsets[i + 1]].
    scale, cut: (numeric splits,) each one's scale, and the number of its threshold on that scale.
    """

    feature: Ints
    offsets: Ints
    cuts: Floats
    scale: Ints
    cut: Ints

    def lower(self) -> RankParameters:
        """Each scale becomes a bucket of pivots, and then its cuts in whole buckets."""
        n_cuts = np.diff(self.offsets)
        starts = offsets_of(BUCKET + (n_cuts // BUCKET + 1) * BUCKET)
        scale = run_of_each(self.offsets)
        cut = np.arange(len(self.cuts)) - self.offsets[scale]
        is_pivot = cut % BUCKET == BUCKET - 1
        exact = np.full(starts[-1], np.inf)
        exact[starts[scale] + BUCKET + cut] = self.cuts
        exact[(starts[scale] + cut // BUCKET)[is_pivot]] = self.cuts[is_pivot]
        rounded, compares_doubles = round_down(exact), self.cuts.dtype == np.float64
        exact[starts[:-1] + BUCKET - 1] = np.nan
        return RankParameters(
            n_scales=len(self.feature),
            compares_doubles=compares_doubles,
            scale_table=np.stack([self.feature, n_cuts, starts[:-1]], axis=1).astype(np.int32),
            scale_cuts=rounded,
            exact_cuts=exact if compares_doubles else UNUSED,
        )


class Splits:
    """A forest's splits by kind, and what several lowerings derive from them.

    Set tests must have been through `number_categories`.
    """

    def __init__(self, forest: Forest, position: Ints, n_features: int) -> None:
        """`position`, (slots,), says which of the `n_features` features holds each slot."""
        self.forest, self.position, self.n_features = forest, position, n_features
        # (nodes,) the position of each split's feature.
        self.feature = position[forest.feature]
        self.numeric_splits = np.flatnonzero(forest.is_split & (forest.set_index < 0))
        self.set_splits = np.flatnonzero(forest.set_index >= 0)
        # The positions of the features that hold classes, and which of them each set split reads.
        self.set_features, self.set_feature = np.unique(self.feature[self.set_splits], return_inverse=True)

    @cached_property
    def reach(self) -> Floats:
        """(nodes,) the share of rows that reach each node: as in training, or else evenly to each leaf."""
        forest = self.forest
        known = np.isfinite(forest.cover).all() and forest.cover.min() >= 0
        totals = forest.add_up(forest.cover * ~forest.is_split) if known else forest.n_leaves
        totals = totals if totals[: forest.n_trees].all() else forest.n_leaves
        reach: Floats = (totals / totals[: forest.n_trees][forest.tree]).astype(np.float32)
        return reach

    @cached_property
    def steps_by_depth(self) -> Floats:
        """(depth + 1,) the share of walks that take a step from each depth."""
        forest, moving = self.forest, self.reach * self.forest.is_split
        return np.array([moving[level].sum(dtype=np.float64) / forest.n_trees for level in forest.levels])

    @cached_property
    def scales(self) -> Scales:
        """The numeric splits' thresholds. Sorting them takes a while, so only kernels that rank ask."""
        features, thresholds = self.feature[self.numeric_splits], self.forest.threshold[self.numeric_splits]
        values, value = np.unique(thresholds, return_inverse=True)
        pairs, pair = np.unique(features.astype(np.int64) * len(values) + value, return_inverse=True)
        feature, value = np.divmod(pairs, max(1, len(values)))
        cut = (np.arange(len(pairs)) - np.searchsorted(feature, feature)) % MAX_CUTS
        firsts = np.flatnonzero(cut == 0)
        scale = np.cumsum(cut == 0) - 1
        return Scales(feature[firsts], np.append(firsts, len(pairs)), values[value], scale[pair], cut[pair])

    @cached_property
    def feature_of_set(self) -> Ints:
        """(sets,) which of the set features each set belongs to."""
        owner = np.zeros(len(self.forest.sets), np.int64)
        owner[self.forest.set_index[self.set_splits]] = self.set_feature
        return owner

    @cached_property
    def class_counts(self) -> Ints:
        """(set features,) how many classes each has."""
        sets = self.forest.sets
        counts = np.full(len(self.set_features), FIRST_MEMBER_CLASS)
        if len(counts):
            np.maximum.at(
                counts, self.feature_of_set[run_of_each(sets.offsets)], sets.members.astype(int) + 1
            )
        return counts

    @cached_property
    def set_offsets(self) -> Ints:
        """(sets,) where each set's run of bits starts.

        Sets of one member overlap in a long run with a single bit set, so that one-hot encoded
        columns take room in proportion to their categories. Bit 0 stays clear.
        """
        if not len(self.set_splits):
            return np.zeros(0, np.int64)
        sets, widest = self.forest.sets, int(self.class_counts.max())
        is_single = np.diff(sets.offsets) == 1
        offsets = 2 * widest + offsets_of(self.class_counts[self.feature_of_set] * ~is_single)[:-1]
        offsets[is_single] = widest - sets.members[sets.offsets[:-1][is_single]].astype(int)
        return offsets

    def lower(self) -> SplitParameters:
        """Without sets, their tables are empty."""
        return SplitParameters(
            threshold_t=self.forest.threshold.dtype,
            any_nan_right=bool(self.forest.nan_right.any()),
            n_set_features=len(self.set_features),
            set_features=self.set_features.astype(np.int32),
            class_counts=self.class_counts.astype(np.int32),
            set_bits=self._set_bits() if len(self.set_features) else np.zeros(0, np.uint32),
        )

    def _set_bits(self) -> Table:
        sets = self.forest.sets
        n_bits = int((self.set_offsets + self.class_counts[self.feature_of_set]).max())
        if n_bits > MAX_SET_BITS:
            raise ModelError(
                f"the model's category sets take over {MAX_SET_BITS // 8:,} bytes, which is the limit"
            )
        bits = self.set_offsets[run_of_each(sets.offsets)] + sets.members.astype(int)
        words = np.zeros(n_bits // 32 + 1, np.uint32)
        np.bitwise_or.at(words, bits // 32, (1 << bits % 32).astype(np.uint32))
        return words
