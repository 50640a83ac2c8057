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

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.sklearn.ledger import Ledger
from flatwood.frontends.sklearn.matrix import ColumnType, Matrix

# From here on, neighbouring integers are the same float64.
EXACT_INTEGERS = 1 << 53


@dataclass(frozen=True)
class Table:
    """One output column: the position of its input, a value for some keys (NaN too), and one for the rest."""

    position: int
    entries: Iterable[tuple[float, float]]
    default: float


def keys_of(ledger: Ledger, slot: int, column: int, categories: Iterable[Any]) -> list[float]:
    """The number that a slot holds for each category: the category itself, or its vocabulary code."""
    values = [
        value.item() if isinstance(value, np.bool_ | np.number | np.str_) else value for value in categories
    ]
    for value in values:
        if not isinstance(value, str | int | float | None):
            raise UnsupportedModelError(
                f"categories of type {type(value).__name__} are not supported; use text or numbers"
            )
    if None in values:
        ledger.learn_none(column)
    labels = [value for value in values if value == value]
    are_numbers = all(
        isinstance(v, float) or (isinstance(v, int) and abs(v) < EXACT_INTEGERS) for v in labels
    )
    if are_numbers and not ledger.holds_codes(slot, column):
        return [float(value) for value in values]
    codes = iter(ledger.codes(slot, column, labels))
    return [next(codes) if value == value else math.nan for value in values]


def ordinal(encoder: Any, matrix: Matrix) -> Matrix:
    unknown = encoder.unknown_value if encoder.handle_unknown == "use_encoded_value" else 0
    tables = []
    for position, keys in enumerate(_read(encoder, matrix)):
        codes = _groups(encoder, position).astype(np.float64)
        if position in encoder._missing_indices:
            codes[encoder._missing_indices[position]] = encoder.encoded_missing_value
        *results, default = np.append(codes, unknown).astype(encoder.dtype).tolist()
        tables.append(Table(position, zip(keys, results, strict=True), default))
    return _look_up(matrix, tables, encoder.dtype)


def one_hot(encoder: Any, matrix: Matrix) -> Matrix:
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
        _look_up(matrix, tables, encoder.dtype), sparse="always" if encoder.sparse_output else "never"
    )


def target(encoder: Any, matrix: Matrix) -> Matrix:
    keys, means = _read(encoder, matrix), np.atleast_1d(encoder.target_mean_)
    tables = []
    for index, encoding in enumerate(encoder.encodings_):
        position, target_class = divmod(index, len(means))
        tables.append(Table(position, zip(keys[position], encoding, strict=True), means[target_class]))
    return _look_up(matrix, tables, np.float64)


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
    ledger, builder = matrix.ledger, matrix.builder
    matrix.dense_only()
    keys = []
    for slot, column, categories in zip(
        matrix.slots.tolist(), matrix.columns.tolist(), encoder.categories_, strict=True
    ):
        if column in ledger.hashed:
            raise ledger.refusal_of_change(column)
        keys.append(keys_of(ledger, slot, column, categories))
        if categories.dtype.hasobject and ledger.is_input(slot, column):
            # The encoder fails on an unknown value in a column of any other type.
            ledger.wants_objects.add(column)
        if not ledger.holds_codes(slot, column):
            known = tuple(value for value in categories.tolist() if value == value)
            ledger.declare_numbers(slot, column, known)
    ledger.want_integers("float64")
    # Arrays of objects are not searched for infinities.
    matrix.take([categories.dtype.kind in "biuf" for categories in encoder.categories_]).check(nan="allow")
    if getattr(encoder, "handle_unknown", None) == "error":
        tables = [Table(position, [(key, 0.0) for key in own], math.nan) for position, own in enumerate(keys)]
        marks = _look_up(matrix, tables, np.float64).slots
        builder.require(
            marks, ledger.inputs(matrix.columns), allow_nan=False, limit=math.inf, unknown_category=True
        )
    return keys


def _look_up(matrix: Matrix, tables: Sequence[Table], dtype: DTypeLike) -> Matrix:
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
    matrix.ledger.bound(slots, np.array(largest), np.array(has_nan, bool))
    return replace(sources.with_values(slots, ColumnType.of(dtype)), sparse="never", stores_zeros=False)
