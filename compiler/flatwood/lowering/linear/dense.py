"""Lowers a linear scorer to the tables of linear/dense.h."""

import math
import sys

import numpy as np

from flatwood.ir import Linear, Model
from flatwood.lowering.kernel import Kernel
from flatwood.lowering.parameters import UNUSED, Parameters, Table, Typedef
from flatwood.lowering.steps.columns import Placement, lower_columns

SHORTEST_RUN = 32
# Column-major rows are read this many at a time, which hardware needs to foresee the reads.
COLUMN_ROWS = 4000
# A chunk has about this many scores at most, so that they are still in cache for what reads them.
CACHED_SCORES = 1 << 15
LOADED_ROWS = 32  # as in dense.h


class TermParameters(Parameters, header="linear/dot.h"):
    """The weights, term by term."""

    n_terms: int
    run: int
    weight_stride: int
    weight_t: Typedef
    weights: Table
    intercepts: Table


class DenseParameters(Parameters, header="linear/dense.h"):
    """A linear scorer that reads every feature of a row."""

    terms: TermParameters
    ordered: bool
    screen_by_score: bool
    term_features: Table


def lower_linear(model: Model, linear: Linear, placement: Placement) -> Kernel:
    """Unless the sum is ordered, the weights are laid out by feature, so that a row is read as it lies."""
    wanted = np.unique(linear.features)
    columns, position = lower_columns(
        model, wanted, np.float64, placement, spare_inputs=linear.ordered, by_row=True
    )
    positions = position[linear.features]
    weights = linear.weights if linear.ordered else linear.weights_over(positions, columns.n_features)
    n_outputs = len(linear.results)
    padding = (0, 0 if linear.ordered else _stride(n_outputs) - n_outputs)
    terms = TermParameters(
        n_terms=len(weights),
        # Runs of about the square root make the rounding error grow the slowest.
        run=max(SHORTEST_RUN, math.isqrt(len(weights)) // 2),
        weight_t=weights.dtype,
        weight_stride=n_outputs + padding[1],
        weights=np.pad(weights, [(0, 0), padding]),
        intercepts=np.pad(linear.intercept.astype(weights.dtype), padding),
    )
    sums_inputs = columns.n_read == model.schema.n_inputs and not columns.dense_steps and not linear.ordered
    parameters = DenseParameters(
        terms=terms,
        ordered=linear.ordered,
        screen_by_score=sums_inputs and columns.screen.dense_limit >= sys.float_info.max,
        term_features=positions if linear.ordered else UNUSED,
    )
    return Kernel(
        columns,
        parameters,
        "linear",
        row_cycles=10 + weights.size / 2,
        chunk_rows=min(COLUMN_ROWS if n_outputs == 1 else 1024, _cached_rows(placement.n_scores)),
        sums_repeats=columns.stored_terms_only and not linear.ordered,
        choices={"weights": f"{len(weights):,} by {len(linear.results):,}, {weights.dtype}"},
    )


def _stride(n_outputs: int) -> int:
    """Whole vectors of every instruction set, but no multiple of 64, whose rows would share cache sets."""
    if n_outputs <= 4:
        return 1 << (n_outputs - 1).bit_length()
    stride = n_outputs + -n_outputs % 8
    return stride if stride % 64 else stride + 8


def _cached_rows(n_scores: int) -> int:
    return max(CACHED_SCORES // n_scores // LOADED_ROWS, 1) * LOADED_ROWS
