"""The splits of a forest, as the kernels name them: by feature position, cut on a scale, and set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flatwood.errors import ModelError
from flatwood.ir import Forest
from flatwood.ir.arrays import Floats, Ints, offsets_of, round_down, run_of_each
from flatwood.lowering.steps.columns import Columns
from flatwood.lowering.unit import Unit
from flatwood.passes.number_categories import FIRST_MEMBER_CLASS

MAX_CUTS = 254  # so that a byte holds every rank, and NaN
BUCKET = 16
MAX_SET_BITS = 4_000_000_000  # so that a position fits 32 bits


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

    def lower(self) -> Unit:
        n_cuts = np.diff(self.offsets)
        starts = offsets_of(BUCKET + (n_cuts // BUCKET + 1) * BUCKET)
        scale = run_of_each(self.offsets)
        cut = np.arange(len(self.cuts)) - self.offsets[scale]
        is_pivot = cut % BUCKET == BUCKET - 1
        exact = np.full(starts[-1], np.inf)
        exact[starts[scale] + BUCKET + cut] = self.cuts
        exact[(starts[scale] + cut // BUCKET)[is_pivot]] = self.cuts[is_pivot]
        headers = np.stack([self.feature, n_cuts, starts[:-1]], axis=1).astype(np.int32)
        tables = {"scale_table": headers, "scale_cuts": round_down(exact)}
        compares_doubles = self.cuts.dtype == np.float64
        if compares_doubles:
            exact[starts[:-1] + BUCKET - 1] = np.nan
            tables["exact_cuts"] = exact
        return Unit({"N_SCALES": len(self.feature), "COMPARES_DOUBLES": compares_doubles}, tables)


class Splits:
    """A forest's splits by kind. Set tests must have been through `number_categories`."""

    def __init__(self, forest: Forest, columns: Columns) -> None:
        self.forest = forest
        self.n_features = columns.n_features
        # (nodes,) the position of each split's feature.
        self.feature = columns.position[forest.feature]
        self.numeric_splits = np.flatnonzero(forest.is_split & (forest.set_index < 0))
        self.set_splits = np.flatnonzero(forest.set_index >= 0)
        # The positions of the features that hold classes, and which of them each set split reads.
        self.set_features, self.set_feature = np.unique(self.feature[self.set_splits], return_inverse=True)

    @cached_property
    def scales(self) -> Scales:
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
        sets, widest = self.forest.sets, int(self.class_counts.max())
        is_single = np.diff(sets.offsets) == 1
        offsets = 2 * widest + offsets_of(self.class_counts[self.feature_of_set] * ~is_single)[:-1]
        offsets[is_single] = widest - sets.members[sets.offsets[:-1][is_single]].astype(int)
        return offsets

    def lower_sets(self) -> Unit:
        unit = Unit({"N_SET_FEATURES": len(self.set_features)})
        if len(self.set_features):
            sets = self.forest.sets
            n_bits = int((self.set_offsets + self.class_counts[self.feature_of_set]).max())
            if n_bits > MAX_SET_BITS:
                raise ModelError(
                    f"the model's category sets take over {MAX_SET_BITS // 8:,} bytes, which is the limit"
                )
            bits = self.set_offsets[run_of_each(sets.offsets)] + sets.members.astype(int)
            words = np.zeros(n_bits // 32 + 1, np.uint32)
            np.bitwise_or.at(words, bits // 32, (1 << bits % 32).astype(np.uint32))
            unit.tables["set_bits"] = words
            unit.tables["set_features"] = self.set_features.astype(np.int32)
            unit.tables["class_counts"] = self.class_counts.astype(np.int32)
        return unit
