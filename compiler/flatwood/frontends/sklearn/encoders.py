"""OrdinalEncoder, OneHotEncoder and TargetEncoder, as look-up tables."""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.preprocessing import OneHotEncoder

from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.dispatch import AnyMatrix
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register

_GROUPING = "categories_ _default_to_infrequent_mappings _infrequent_enabled _infrequent_indices"


@dataclass(frozen=True)
class Table:
    """One output column: the position of its input, a value for some keys (NaN too), and one for the rest."""

    position: int
    entries: Iterable[tuple[float, float]]
    default: float


@register(
    "sklearn.preprocessing.OrdinalEncoder",
    kind="Category steps",
    reads=f"{_GROUPING} dtype encoded_missing_value handle_unknown unknown_value _missing_indices",
    ignores="categories max_categories min_frequency",
)
def ordinal(encoder: Any, matrix: Matrix) -> Matrix:
    """Look up each category's code."""
    unknown = encoder.unknown_value if encoder.handle_unknown == "use_encoded_value" else 0
    tables = []
    for position, keys in enumerate(_read(encoder, matrix)):
        codes = _groups(encoder, position).astype(np.float64)
        if position in encoder._missing_indices:
            codes[encoder._missing_indices[position]] = encoder.encoded_missing_value
        *results, default = np.append(codes, unknown).astype(encoder.dtype).tolist()
        tables.append(Table(position, zip(keys, results, strict=True), default))
    return look_up(matrix, tables, encoder.dtype)


@register(
    "sklearn.preprocessing.OneHotEncoder",
    kind="Category steps",
    reads=f"{_GROUPING} dtype handle_unknown sparse_output _drop_idx_after_grouping",
    ignores="""categories drop drop_idx_ feature_name_combiner max_categories min_frequency
    _n_features_outs""",
)
def one_hot(encoder: Any, matrix: Matrix) -> Matrix:
    """Give each category, or group of infrequent ones, a column of 1 and 0."""
    tables = []
    for position, keys in enumerate(_read(encoder, matrix)):
        groups = _groups(encoder, position).tolist()
        members: list[list[tuple[float, float]]] = [[] for _ in range(max(groups) + 1)]
        for key, group in zip(keys, groups, strict=True):
            members[group].append((key, 1.0))
        columns = [Table(position, entries, 0.0) for entries in members]
        has_infrequent = encoder._infrequent_enabled and encoder._infrequent_indices[position] is not None
        if has_infrequent and _takes_unknown_as_infrequent(encoder.handle_unknown):
            is_last = [float(group == len(members) - 1) for group in groups]
            columns[-1] = Table(position, zip(keys, is_last, strict=True), 1.0)
        dropped = encoder._drop_idx_after_grouping
        if dropped is not None and dropped[position] is not None:
            del columns[dropped[position]]
        tables += columns
    return replace(
        look_up(matrix, tables, encoder.dtype), sparse="always" if encoder.sparse_output else "never"
    )


@register(
    "sklearn.preprocessing.TargetEncoder",
    kind="Category steps",
    reads=f"{_GROUPING} encodings_ target_mean_",
    ignores="categories classes_ cv shuffle smooth target_type target_type_",
)
def target(encoder: Any, matrix: Matrix) -> Matrix:
    """Look up each category's mean target."""
    keys, means = _read(encoder, matrix), np.atleast_1d(encoder.target_mean_)
    tables = []
    for index, encoding in enumerate(encoder.encodings_):
        position, target_class = divmod(index, len(means))
        tables.append(Table(position, zip(keys[position], encoding, strict=True), means[target_class]))
    return look_up(matrix, tables, np.float64)


@cache
def _takes_unknown_as_infrequent(handle_unknown: str) -> bool:
    """Asks the installed release, since in the first ones to offer it "warn" acts as "ignore"."""
    if handle_unknown == "error":
        return False
    encoder = OneHotEncoder(handle_unknown=handle_unknown, min_frequency=2, sparse_output=False)
    with warnings.catch_warnings(action="ignore"):
        return bool(np.any(np.asarray(encoder.fit([[0], [0], [1]]).transform([[2]]))))


def _groups(encoder: Any, position: int) -> Any:
    """Each category's code, once the infrequent ones share the last."""
    codes = np.arange(len(encoder.categories_[position]))
    mapping = encoder._default_to_infrequent_mappings[position] if encoder._infrequent_enabled else None
    if mapping is not None:
        codes[: len(mapping)] = mapping
    return codes


def _read(encoder: Any, matrix: Matrix) -> list[list[float]]:
    """Each column's keys. Also refuses the values that the encoder does."""
    matrix.dense_only()
    matrix.schema.use(matrix.origins)
    keys = []
    for slot, column, categories in zip(
        matrix.slots.tolist(), matrix.origins.tolist(), encoder.categories_, strict=True
    ):
        matrix.categories.refuse_hashed(column)
        keys.append(matrix.categories.keys_of(slot, column, categories))
        if categories.dtype.hasobject and slot == column:
            # The encoder fails on an unknown value in a column of any other type.
            matrix.schema.object_columns.setdefault(column, np.nan)
        if not matrix.categories.holds_codes(slot, column):
            known = tuple(value for value in categories.tolist() if value == value)
            matrix.categories.declare_numbers(slot, column, known)
    matrix.schema.want_integers("float64")
    # Arrays of objects are not searched for infinities.
    matrix.take([categories.dtype.kind in "biuf" for categories in encoder.categories_]).check(nan="allow")
    if getattr(encoder, "handle_unknown", None) == "error":
        tables = [Table(position, [(key, 0.0) for key in own], math.nan) for position, own in enumerate(keys)]
        marks = look_up(matrix, tables, np.float64).slots
        matrix.builder.require(marks, matrix.origins, allow_nan=False, limit=math.inf, unknown_category=True)
    return keys


def look_up(matrix: AnyMatrix, tables: Sequence[Table], dtype: DTypeLike) -> AnyMatrix:
    """Return an array with a column for each table."""
    sources = matrix.take([table.position for table in tables])
    entries, missing, largest, has_nan = [], [], [], []
    for table in tables:
        pairs = list(table.entries)
        entries.append({key: value for key, value in pairs if key == key})
        missing.append(next((value for key, value in pairs if key != key), table.default))
        results = [table.default, *(value for _, value in pairs)]
        largest.append(max((abs(value) for value in results if value == value), default=0.0))
        has_nan.append(any(value != value for value in results))
    slots = matrix.builder.lookup(sources.slots, entries, [table.default for table in tables], missing)
    matrix.ranges.bound(slots, np.array(largest), np.array(has_nan, bool))
    return replace(sources.with_values(slots, ColumnType.of(dtype)), sparse="never", stores_zeros=False)
