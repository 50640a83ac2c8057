"""Lowers a linear scorer to the tables of linear.h."""

import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.ir import Linear, Model
from flatwood.lowering.steps.columns import lower_columns
from flatwood.lowering.unit import Kernel, Unit

SHORTEST_RUN = 32
# Column-major rows are read this many at a time, which hardware needs to foresee the reads.
COLUMN_ROWS = 4000


def lower_linear(model: Model, linear: Linear, refuses: bool) -> Kernel:
    wanted = np.unique(linear.features)
    columns = lower_columns(model, wanted, np.float64, refuses=refuses, spare_inputs=linear.ordered)
    positions = columns.position[linear.features]
    weights = linear.weights if linear.ordered else linear.weights_over(positions, columns.n_features)

    facts = columns.unit.constants
    sums_every_input = (
        facts["N_READ"] == facts["N_INPUTS"] and not facts["DENSE_STEPS"] and not linear.ordered
    )
    constants = {
        "N_TERMS": len(weights),
        "N_OUTPUTS": len(linear.results),
        "ORDERED": linear.ordered,
        # Runs of about the square root make the rounding error grow the slowest.
        "RUN": max(SHORTEST_RUN, math.isqrt(len(weights)) // 2),
        "STORED_TERMS_ONLY": model.schema.absent == 0 and not facts["SPARSE_STEPS"] and not linear.ordered,
        "SCREEN_BY_SCORE": sums_every_input and facts["DENSE_LIMIT"] >= sys.float_info.max,
    }
    tables: dict[str, NDArray[Any]] = {
        "weights": weights,
        "intercepts": linear.intercept.astype(weights.dtype),
    }
    if linear.ordered:
        tables["term_features"] = positions
    unit = columns.unit | Unit(constants, tables, {"weight_t": weights.dtype})
    chunk_rows = COLUMN_ROWS if len(linear.results) == 1 else 1024
    return Kernel("linear/dense", "linear", unit, row_cycles=10 + weights.size / 2, chunk_rows=chunk_rows)
