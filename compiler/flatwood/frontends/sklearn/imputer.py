"""SimpleImputer, on numbers and on labels."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils._missing import is_pandas_na, is_scalar_nan

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.fields import Fields
from flatwood.frontends.matrix import FLOAT32_LIMIT, FLOAT64_LIMIT, Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.texts import note_filled
from flatwood.ir.arrays import Bools, Floats

# The other strategies convert their input to floats.
KEEPS_TYPE = ("most_frequent", "constant")
_INDICATOR = Fields("features_", "error_on_new features missing_values sparse _n_features _precomputed")


@register(
    "sklearn.impute.SimpleImputer",
    kind="Numeric steps",
    reads="""add_indicator indicator_ keep_empty_features missing_values statistics_ strategy
    _fill_dtype _fit_dtype""",
    ignores="copy fill_value",
)
def simple(imputer: Any, matrix: Matrix) -> Matrix:
    """Fill in missing values, and perhaps add columns that mark them."""
    builder, marker = matrix.builder, imputer.missing_values
    fills_nan = is_scalar_nan(marker) or is_pandas_na(marker)
    keeps_objects = imputer.strategy in KEEPS_TYPE and imputer._fit_dtype.kind == "O"
    fills_none = marker is None and keeps_objects and np.array_equal(matrix.slots, matrix.origins)
    matrix, column_type = _validate(imputer, matrix, fills_nan or fills_none)
    is_kept = np.array([imputer.keep_empty_features or not is_scalar_nan(s) for s in imputer.statistics_])
    fills, markers, is_coded = _constants(imputer, matrix, is_kept)
    matrix.take(~is_coded).numbers(use=False)

    apply = partial(builder.apply, precision=column_type.precision, round_constants=True)
    slots = matrix.slots
    if fills_none:
        # Among numbers, None arrives as NaN. Among labels it has a code, and NaN is refused.
        matrix.schema.object_columns |= dict.fromkeys(matrix.origins[~is_coded].tolist())
        matrix.take(is_coded).check(math.inf)
        fills_nan = True
    if (fills_none or is_pandas_na(marker)) and is_coded.any():
        # The code of None, which pandas counts as missing too.
        slots = apply("replace_between", slots, markers, markers, math.nan)
    if fills_nan:
        filled = apply("replace_nan", slots, fills)
    else:
        filled = apply("replace_between", slots, markers, markers, fills)
    matrix.categories.pass_codes(filled[is_coded], matrix.slots[is_coded])
    if fills_nan:
        note_filled(matrix, filled.tolist(), imputer.statistics_)
    if imputer.strategy in KEEPS_TYPE or imputer._fit_dtype.kind == "O":
        matrix.categories.pass_values(filled, matrix.slots, matrix.origins)
    fill_sizes = np.where(np.abs(fills) < FLOAT32_LIMIT, 2 * np.abs(fills), np.inf)
    matrix.ranges.bound(
        filled, np.maximum(matrix.ranges.of(matrix.slots)["largest"], fill_sizes), np.isnan(fills)
    )
    result = matrix.with_values(filled, column_type).take(is_kept)

    if imputer.add_indicator:
        _INDICATOR.check(imputer.indicator_)
        marked = imputer.indicator_.features_
        if fills_nan:
            flags = builder.lookup(slots[marked], [{}] * len(marked), default=0.0, missing=1.0)
        else:
            flags = apply("equal", slots[marked], markers[marked])
        matrix.ranges.bound(flags, 1.0, has_nan=False)
        result = result.beside([matrix.take(marked).with_values(flags, column_type)])
    return replace(result, stores_zeros=result.stores_zeros or bool((fills[is_kept] == 0).any()))


def _validate(imputer: Any, matrix: Matrix, fills_nan: bool) -> tuple[Matrix, ColumnType]:
    """Refuse what the imputer does. Returns the matrix as it then is, and the type that it works in."""
    holds_objects = imputer._fit_dtype.kind == "O"
    if holds_objects or (not fills_nan and imputer.missing_values == 0):
        matrix = matrix.dense_only()
    matrix.want_absent(0.0)
    # It makes a CSC matrix of sparse rows, in which XGBoost refuses what overflows float32.
    limit = FLOAT32_LIMIT if matrix.sparse == "always" else FLOAT64_LIMIT
    matrix.check(math.inf if holds_objects else limit, "allow" if fills_nan else "refuse")
    if holds_objects:
        return matrix, ColumnType(None)
    matrix.schema.use(matrix.origins)
    return matrix, matrix.common_type if imputer.strategy in KEEPS_TYPE else ColumnType(matrix.precision)


def _constants(imputer: Any, matrix: Matrix, is_kept: Bools) -> tuple[Floats, Floats, Bools]:
    """For each column: its fill value, its marker besides NaN, and whether those are vocabulary codes."""
    fill_dtype = getattr(imputer, "_fill_dtype", imputer.statistics_.dtype)
    statistics = np.where(is_kept, imputer.statistics_, 0).astype(fill_dtype)
    marker = imputer.missing_values
    as_number = float(marker) if isinstance(marker, int | float | np.number) else math.nan
    fills, markers, is_coded = [], [], []
    for slot, column, fill in zip(matrix.slots.tolist(), matrix.origins.tolist(), statistics, strict=True):
        # The fill value shows whether the column holds labels or numbers.
        fills += matrix.categories.keys_of(slot, column, [fill])
        is_coded.append(matrix.categories.holds_codes(slot, column))
        if not is_coded[-1] or is_scalar_nan(marker):
            markers.append(as_number)
        elif is_pandas_na(marker):
            # The code that None has if another step learned it.
            markers += matrix.categories.codes(slot, column, [None])
        else:
            markers += matrix.categories.keys_of(slot, column, [marker])
    return np.array(fills), np.array(markers), np.array(is_coded)
