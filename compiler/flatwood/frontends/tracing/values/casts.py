"""Changes a value's type, as `astype` does, or as storing it in an array or a table does."""

import math
import re
from dataclasses import replace
from typing import Any, cast

import numpy as np

from flatwood.frontends import arithmetic, dates
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.derived import derive, is_derivable
from flatwood.frontends.tracing.trace import current, only_where, unsupported
from flatwood.frontends.tracing.values.choices import require_finite, select, tabulate
from flatwood.frontends.tracing.values.kinds import (
    FLOAT64,
    Value,
    as_column,
    derived,
    has_labels,
    levels_of,
    rounded_to,
    with_levels,
)
from flatwood.frontends.tracing.values.labels import cleaned
from flatwood.frontends.tracing.values.lookups import as_category, isna, without_category_type
from flatwood.frontends.tracing.values.masks import negate, refuse_gaps, require
from flatwood.frontends.tracing.values.replacing import fillna
from flatwood.frontends.tracing.values.ufuncs import holds_integers, truth, ufunc
from flatwood_runtime.categories import is_missing


def astype(value: Value, dtype: Any) -> Value:
    """Return it in another type. Rows that an integer cannot hold are refused."""
    if str(dtype) == "category":
        if getattr(dtype, "categories", None) is not None:
            return as_category(value, dtype.categories.tolist())
        return value
    value = without_category_type(value)
    if dtype is str or str(dtype) in ("str", "string", "U"):
        return as_text(value, dtype)
    if str(dtype).startswith("datetime64") and "," not in str(dtype):
        unit, parsed = np.datetime_data(dtype)[0], dates.parse(value)
        return parsed if unit in ("ns", "us") else dates.floored(parsed, np.timedelta64(1, cast(Any, unit)))
    if re.fullmatch(r"(Int|Float)\d+|boolean", str(dtype)):
        return _as_nullable(value, np.dtype(str(dtype).lower().removesuffix("ean")))
    dtype = np.dtype(dtype)
    if dtype.kind == "O":
        return value if not isinstance(value, Columns) else replace(value, types=np.array([FLOAT64], object))
    if not isinstance(value, Columns):
        return np.asarray(value).astype(dtype).ravel()[0]
    if dtype.kind == "b":
        return truth(value)
    if is_derivable(value) and has_labels(value):
        value = derive([value], "number", "int" if dtype.kind in "iu" else "float", kind=float)
    value = tabulate(float, value) if has_labels(value) else value
    if dtype.kind not in "iu":
        return value.astype(dtype)
    if not arithmetic.is_boolean(value):
        require_finite(value, min(np.iinfo(dtype).max, 2.0**62))
        if dtype.kind == "u":
            require(ufunc("greater", value, -1))
    whole = derived(value, value.builder.apply("truncate", value.numbers()), ColumnType.of(dtype))
    levels = levels_of(value)
    return whole if levels is None else with_levels(whole, dict.fromkeys(map(int, levels)))


def _as_nullable(value: Value, dtype: np.dtype[Any]) -> Value:
    """Return it with NaN for pandas' NA. The check finds out if later code tells the two apart."""
    if arithmetic.is_boolean(value) or dtype.kind == "f":
        return astype(value, dtype)
    if dtype.kind == "b":
        unsupported("astype('boolean') of anything but a comparison")
    number, levels = astype(value, float), levels_of(value)
    with only_where(negate(isna(number))):
        require(ufunc("equal", astype(number, dtype), number))
    return number if levels is None else with_levels(number, dict.fromkeys(map(int, levels)))


def as_text(value: Value, dtype: Any) -> Value:
    """Return it as `astype(str)` does."""
    import pandas as pd

    if isinstance(value, Columns) and any(type(each) is int for each in levels_of(value) or ()):
        refuse_gaps(value)  # beside one, 3 is "3.0"
    printed, gap = cleaned(value, "str"), pd.Series([math.nan], dtype=object).astype(dtype)[0]
    return printed if is_missing(gap) else fillna(printed, gap)


def stored_in(old: Value, new: Value) -> Value:
    """Return what a NumPy array holds of `new`, where it held `old`. An array of integers truncates."""
    if has_labels(old) or has_labels(new) or old is None:
        return new
    if not isinstance(old, Columns):
        return astype(new, np.asarray(old).dtype)
    kind, column = old.common_type, as_column(new, old)
    if not kind.inputs and np.dtype(kind.fixed).kind in "biu":
        return astype(column, kind.fixed)
    stored = rounded_to(column, kind)
    is_whole = np.dtype(column.common_type.fixed).kind in "biu" and column.common_type.inputs <= kind.inputs
    if is_whole or (truncates := holds_integers(old)) is False:
        return stored
    with only_where(truncates):
        require_finite(stored, 2.0**62)
    return derived(column, select(truncates, ufunc("trunc", stored), stored).slots, kind)


def held_by_pandas(column: Value, other: Value) -> tuple[Value, Value]:
    """Return both as pandas has them when it puts `other` in a column, which it widens to hold it exactly."""
    other = other[0] if isinstance(other, np.ndarray) else other
    with np.errstate(over="ignore"):
        is_lost = isinstance(other, float) and np.float32(other) != other and other == other
    if is_lost and isinstance(column, Columns) and column.common_type.precision is not None:
        current().varies_in_float32 = True
        column = replace(column, types=np.array([FLOAT64], object))
    return column, other.item() if isinstance(other, np.generic) else other
