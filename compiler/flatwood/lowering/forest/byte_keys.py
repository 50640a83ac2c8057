"""A forest's tests as comparisons of bytes. See byte_keys.h."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from flatwood.ir.arrays import Ints
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.parameters import Parameters, Table

NAN_KEY, LOWEST_KEY, HIGHEST_KEY = -128, -127, 127


class ByteKeyParameters(Parameters, header="forest/byte_keys.h"):
    """The sets that have a key, after those of the scales."""

    n_sets: int
    set_columns: Table
    set_offsets: Table


@dataclass(frozen=True)
class ByteTests:
    """Each array is (nodes + 1,). Leaves, and the entry after the last node, send every row left."""

    key: Ints
    threshold: NDArray[np.int8]
    floor: NDArray[np.int8]


def count_byte_keys(splits: Splits) -> int:
    """The bytes that a row becomes."""
    return len(splits.scales.feature) + len(_tested_sets(splits))


def byte_tests(splits: Splits) -> ByteTests:
    """A set's key is LOWEST_KEY for a row outside it, and one more for a member."""
    forest, scales = splits.forest, splits.scales
    key, threshold = np.zeros(forest.n_nodes + 1, np.int32), np.full(forest.n_nodes + 1, HIGHEST_KEY, np.int8)
    key[splits.numeric_splits], threshold[splits.numeric_splits] = scales.scale, LOWEST_KEY + scales.cut
    key[splits.set_splits] = len(scales.feature) + np.searchsorted(
        _tested_sets(splits), forest.set_index[splits.set_splits]
    )
    threshold[splits.set_splits] = LOWEST_KEY
    nan_right = np.append(forest.nan_right & forest.is_split, False)
    return ByteTests(key, threshold, np.where(nan_right, LOWEST_KEY, NAN_KEY).astype(np.int8))


def lower_byte_keys(splits: Splits) -> ByteKeyParameters:
    """Only the sets that some split tests get a key."""
    sets = _tested_sets(splits)
    return ByteKeyParameters(
        n_sets=len(sets),
        set_columns=splits.set_features[splits.feature_of_set[sets]].astype(np.int32),
        set_offsets=splits.set_offsets[sets].astype(np.uint32),
    )


def _tested_sets(splits: Splits) -> Ints:
    return np.unique(splits.forest.set_index[splits.set_splits])
