"""Operations on the value of one column, which every stand-in is made of.

A value is Columns of width 1, or a constant: a number, a label or None. A column of labels holds their codes
in the vocabulary of the input column that it comes from.
"""

from flatwood.frontends.tracing.values.casts import astype, held_by_pandas, stored_in
from flatwood.frontends.tracing.values.choices import combined_key, require_finite, select, tabulate
from flatwood.frontends.tracing.values.kinds import (
    FLOAT64,
    Value,
    as_column,
    category_levels,
    has_labels,
    is_float32,
    is_given,
    is_text,
    key_of,
    levels_of,
    likely_dtype,
    may_be_text,
    rounded_to,
    slot_of,
    split,
    with_levels,
)
from flatwood.frontends.tracing.values.labels import (
    cleaned,
    crossed,
    has_own_text_type,
    require_filled,
    until_filled,
)
from flatwood.frontends.tracing.values.lookups import (
    as_category,
    is_spelled,
    isin,
    isna,
    look_up,
    without_category_type,
)
from flatwood.frontends.tracing.values.masks import all_of, any_of, negate, refuse_gaps, require
from flatwood.frontends.tracing.values.replacing import (
    fillna,
    is_half_replaced,
    replace_values,
    require_replaced,
)
from flatwood.frontends.tracing.values.ufuncs import (
    as_flags,
    as_mask,
    holds_integers,
    nullable_behind,
    truth,
    ufunc,
)

__all__ = [
    "FLOAT64",
    "Value",
    "all_of",
    "any_of",
    "as_category",
    "as_column",
    "as_flags",
    "as_mask",
    "astype",
    "category_levels",
    "cleaned",
    "combined_key",
    "crossed",
    "fillna",
    "has_labels",
    "has_own_text_type",
    "held_by_pandas",
    "holds_integers",
    "is_float32",
    "is_given",
    "is_half_replaced",
    "is_spelled",
    "is_text",
    "isin",
    "isna",
    "key_of",
    "levels_of",
    "likely_dtype",
    "look_up",
    "may_be_text",
    "negate",
    "nullable_behind",
    "refuse_gaps",
    "replace_values",
    "require",
    "require_filled",
    "require_finite",
    "require_replaced",
    "rounded_to",
    "select",
    "slot_of",
    "split",
    "stored_in",
    "tabulate",
    "truth",
    "ufunc",
    "until_filled",
    "with_levels",
    "without_category_type",
]
