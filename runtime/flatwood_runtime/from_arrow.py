"""Reads Arrow tables and record batches, and the Arrow columns inside DataFrames."""

from __future__ import annotations

from typing import Any

import numpy as np

from flatwood_runtime.categories import ARROW_TEXTS, Encoder
from flatwood_runtime.native import FLOAT64, INT64, Array, Rows
from flatwood_runtime.tables import OBJECT, TableReader

# By Arrow's own type numbers, which spare a DataFrame without Arrow columns the import.
_NUMBERS = range(1, 13)
_DATES = range(16, 19)
_DICTIONARY = 29
# From here on, finding the distinct texts first is quicker than making a Python string for every row.
_MANY_TEXTS = 200


def read_arrow(tables: TableReader, table: Any) -> Rows:
    """A table or a record batch."""
    columns = [table.column(place) for place in tables.match(table.column_names)]
    groups = tables.groups.of_table(columns, _type_of, "arrow")
    return tables.assemble(columns, table.num_rows, fill_arrow, None, groups)


def _type_of(values: Any) -> np.dtype[Any]:
    if values.type.id not in _NUMBERS:
        return OBJECT
    dtype: np.dtype[Any] = np.dtype(values.type.to_pandas_dtype())
    return FLOAT64 if values.null_count and dtype.kind != "f" else dtype


def fill_arrow(tables: TableReader, column: int, values: Any, out: Array, null: Any = None) -> None:
    """From an array, chunked or not. A null category counts as the Python value `null`."""
    kind, encoder = values.type.id, tables.encoders.get(column)
    if encoder is not None and encoder.takes_arrow(values.type):
        encoder.of_arrow(values, null, out)
        tables.check_codes(column, out, lambda row: values[row].as_py())
    elif kind in _NUMBERS and values.null_count:
        filled = values.fill_null(False if kind == _NUMBERS.start else 0)
        tables.fill(column, np.asarray(filled), out, np.asarray(values.is_null()), null)
    elif kind in _NUMBERS:
        tables.fill(column, np.asarray(values), out)
    elif kind in _DATES and column in tables.schema.dates:
        wall, utc = values, None
        if getattr(values.type, "tz", None):
            from pyarrow.compute import local_timestamp

            wall, utc = local_timestamp(values), np.asarray(values)
        tables.fill_dates(column, np.asarray(wall), utc, out, lambda row: values[row].as_py())
    elif kind in ARROW_TEXTS and encoder is not None and len(values) >= _MANY_TEXTS:
        fill_arrow(tables, column, values.dictionary_encode(), out, null)
    elif kind == _DICTIONARY and encoder is not None and encoder.takes_arrow(values.type.value_type):
        start = 0
        for chunk in getattr(values, "chunks", (values,)):
            _encode_dictionary(encoder, chunk, null, out[start : start + len(chunk)])
            start += len(chunk)
        tables.check_codes(column, out, lambda row: values[row].as_py())
    elif kind == _DICTIONARY:
        tables.fill_levels(column, tables.levels(column, *_unify(values), null), out)
    else:
        objects = (null if value is None else value for value in values.to_pylist())
        tables.fill(column, np.fromiter(objects, object, len(values)), out)


def _encode_dictionary(encoder: Encoder, chunk: Any, null: Any, out: Array) -> None:
    """Look up the rows or the levels, whichever are fewer."""
    if len(chunk) < len(chunk.dictionary):
        encoder.of_arrow(chunk.dictionary_decode(), null, out)
        return
    codes = np.full(len(chunk.dictionary) + 1, encoder[null])
    encoder.of_arrow(chunk.dictionary, null, codes[:-1])
    out[:] = codes.take(_places(chunk))


def _places(chunk: Any) -> Array:
    places = chunk.indices.cast("int64")
    return np.asarray(places.fill_null(-1) if places.null_count else places)


def _unify(values: Any) -> tuple[list[Any], Array]:
    """The levels of a dictionary column, and each row's place among them, or -1 for a null.

    Arrow cannot join chunks whose dictionaries hold a null, or outgrow their index type together.
    """
    known: dict[Any, int] = {}
    parts, dictionary, places = [np.empty(0, INT64)], None, np.empty(0, INT64)
    for chunk in getattr(values, "chunks", (values,)):
        if dictionary is None or not chunk.dictionary.equals(dictionary):
            dictionary = chunk.dictionary
            found = (-1 if v is None else known.setdefault(v, len(known)) for v in dictionary.to_pylist())
            places = np.array([*found, -1], INT64)
        parts.append(places.take(_places(chunk)))
    return list(known), np.concatenate(parts)
