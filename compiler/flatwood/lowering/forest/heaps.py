"""Each scale's cuts as a heap of keys, for a vector of rows to search. See rank_columns.h."""

import numpy as np

from flatwood.ir.arrays import offsets_of, round_down, run_of_each
from flatwood.lowering.forest.splits import Splits
from flatwood.lowering.parameters import Parameters, Table

KEY_BYTES = 4
SPARE_BYTES = 64  # a look-up reads a whole vector


class HeapParameters(Parameters, header="forest/rank_columns.h"):
    """The heaps, in slices, and the scales on which rows of NaN must be known."""

    heap_levels: int
    cut_heaps: Table
    heap_starts: Table
    sends_nan_right: Table


def lower_heaps(splits: Splits) -> HeapParameters:
    """A heap has the fewest whole levels that hold its cuts. The other nodes are infinite."""
    scales, nan_right = splits.scales, splits.forest.nan_right[splits.numeric_splits]
    n_cuts = np.diff(scales.offsets)
    n_nodes = 1 << np.frexp(n_cuts)[1].astype(np.int64)
    starts, scale = offsets_of(n_nodes), run_of_each(scales.offsets)
    # Counted from the left and from 1, a node's number has a trailing zero for each level below it.
    number = 1 + np.arange(len(scale)) - scales.offsets[scale]
    node = (n_nodes[scale] + number) // (2 * (number & -number))
    cuts = np.full(starts[-1], np.inf, np.float32)
    cuts[starts[scale] + node] = round_down(scales.cuts) + np.float32(0)  # so that 0 is not above -0

    bits = cuts.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF) ^ 0x808080).astype("<i4").view(np.uint8).reshape(-1, KEY_BYTES)
    slices = [heap.T.ravel() for heap in np.split(keys, starts[1:-1])]
    return HeapParameters(
        heap_levels=int(n_cuts.max(initial=0)).bit_length(),
        cut_heaps=np.concatenate([*slices, np.zeros(SPARE_BYTES, np.uint8)]),
        heap_starts=(KEY_BYTES * starts).astype(np.uint32),
        sends_nan_right=np.isin(np.arange(len(n_cuts)), scales.scale[nan_right]).astype(np.uint8),
    )
