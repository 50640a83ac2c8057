"""SimpleImputer, on numbers and on labels."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._missing import is_pandas_na, is_scalar_nan

from flatwood.frontends.sklearn.encoders import keys_of
from flatwood.frontends.sklearn.matrix import FLOAT32_LIMIT, ColumnType, Matrix
from flatwood.ir import Slots
from flatwood.ir.arrays import Floats


def simple(imputer: Any, matrix: Matrix) -> Matrix:
    ledger, marker = matrix.ledger, imputer.missing_values
    fills_nan = is_scalar_nan(marker) or is_pandas_na(marker)
    holds_objects = imputer._fit_dtype.kind == "O"
    if holds_objects or (not fills_nan and marker == 0):
        matrix = matrix.dense_only()
    matrix.want_absent(0.0)
    if not (holds_objects and fills_nan):
        matrix.check(
            math.inf if holds_objects else np.finfo(np.float64).max, "allow" if fills_nan else "refuse"
        )

    column_type = ColumnType(None) if holds_objects else matrix.common_type
    if imputer.strategy not in ("most_frequent", "constant") and not holds_objects:
        column_type = ColumnType(matrix.precision)
    is_kept = np.array([imputer.keep_empty_features or not is_scalar_nan(s) for s in imputer.statistics_])
    fills, markers, is_coded = _constants(imputer, matrix, is_kept)
    ledger.read_numbers(matrix.slots[~is_coded], matrix.columns[~is_coded])
    ledger.want_integers("float64")

    builder, precision = matrix.builder, column_type.precision
    slots = matrix.slots
    if fills_nan and is_coded.any() and is_pandas_na(marker):
        slots = builder.apply("replace_between", slots, markers, markers, math.nan)
    if fills_nan:
        filled = builder.apply("replace_nan", slots, fills, precision=precision)
    else:
        filled = builder.apply(
            "replace_between", slots, markers, markers, fills, precision=precision, round_constants=True
        )
    ledger.pass_codes(filled[is_coded])
    largest = np.maximum(
        ledger.ranges(matrix.slots)["largest"],
        np.where(np.abs(fills) < FLOAT32_LIMIT, 2 * np.abs(fills), np.inf),
    )
    ledger.bound(filled, largest, np.isnan(fills))

    result = matrix.with_values(filled, column_type).take(is_kept)
    if imputer.add_indicator:
        marked = imputer.indicator_.features_
        flags = _flags(matrix, slots[marked], None if fills_nan else markers[marked], precision)
        result = result.beside([matrix.take(marked).with_values(flags, column_type)])
    return replace(result, stores_zeros=result.stores_zeros or bool((fills[is_kept] == 0).any()))


def _constants(imputer: Any, matrix: Matrix, is_kept: Any) -> tuple[Floats, Floats, Any]:
    """For each column: its fill value, its marker besides NaN, and whether those are vocabulary codes."""
    statistics = np.where(is_kept, imputer.statistics_, 0).astype(
        getattr(imputer, "_fill_dtype", imputer.statistics_.dtype)
    )
    marker = imputer.missing_values
    fills, markers, is_coded = np.empty(len(is_kept)), np.empty(len(is_kept)), np.empty(len(is_kept), bool)
    for index, (slot, column) in enumerate(zip(matrix.slots.tolist(), matrix.columns.tolist(), strict=True)):
        # The fill value shows whether the column holds labels or numbers.
        fills[index] = keys_of(matrix.ledger, slot, column, [statistics[index]])[0]
        is_coded[index] = matrix.ledger.holds_codes(slot, column)
        if is_scalar_nan(marker):
            markers[index] = math.nan
        elif is_coded[index]:
            markers[index] = keys_of(matrix.ledger, slot, column, [None if is_pandas_na(marker) else marker])[
                0
            ]
        else:
            markers[index] = marker if isinstance(marker, int | float | np.number) else math.nan
    return fills, markers, is_coded


def _flags(matrix: Matrix, slots: Slots, markers: Floats | None, precision: Any) -> Slots:
    """1 where a value is missing, else 0."""
    if markers is None:
        flags = matrix.builder.lookup(slots, [{}] * len(slots), default=0.0, missing=1.0)
    else:
        flags = matrix.builder.apply("equal", slots, markers, precision=precision, round_constants=True)
    matrix.ledger.bound(flags, 1.0, has_nan=False)
    return flags
