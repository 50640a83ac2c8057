"""Reads a dict of columns, and dicts that hold one row each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from flatwood_runtime.containers import is_masked, library_of
from flatwood_runtime.errors import InputError, column_label
from flatwood_runtime.native import Array, Rows
from flatwood_runtime.tables import TableReader


def read_columns(tables: TableReader, table: Mapping[Any, Any]) -> Rows:
    """A dict whose values are lists, arrays or any library's series."""
    columns = [_as_column(values, i in tables.encoders) for i, values in enumerate(_pick(tables, table))]
    read = [column for column in range(len(columns)) if column not in tables.ignored]
    for column in read:
        values = columns[column]
        if values.ndim != 1 or values.shape != columns[read[0]].shape:
            label = column_label(column, tables.schema.name_of(column))
            raise ValueError(
                f"expected columns of one length, got shape {values.shape} for {label}; "
                "pass a dict that holds one row to predict_one"
            )
    groups = tables.groups.of_table(columns, _inferred_type)
    return tables.assemble(columns, len(columns[read[0]]), groups=groups)


def read_records(tables: TableReader, records: Sequence[Mapping[Any, Any]]) -> Rows:
    """Dicts of single values, whose keys may differ in order."""
    cells = np.empty((len(records), tables.schema.n_inputs), object)
    for row, record in enumerate(records):
        if not hasattr(record, "values"):
            raise InputError(f"expected a dict, as the first row is, got {type(record).__name__}", row)
        try:
            cells[row] = np.fromiter(_pick(tables, record), object)
        except ValueError as error:
            raise InputError(str(error), row) from None
    groups = tables.groups.of_table(list(cells.T), _inferred_type)
    for column in tables.ignored - tables.unseen:
        cells[:, column] = 0.0
    return tables.from_objects(cells, groups)


def _pick(tables: TableReader, table: Mapping[Any, Any]) -> list[Any]:
    if tables.schema.names is None:
        raise ValueError("this model knows no column names, so it takes no dict; pass a list or an array")
    values = list(table.values())
    picked = [values[place] for place in tables.match(list(table))]
    for column in tables.unseen:
        picked[column] = 0.0
    return picked


def _inferred_type(values: Array) -> np.dtype[Any]:
    """The type that pandas would give the column."""
    dtype: np.dtype[Any] = values.dtype
    kinds = set(map(type, values)) if dtype.hasobject else ()
    are_numbers = kinds and all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds)
    return np.result_type(*kinds) if are_numbers else dtype


def _as_column(values: Any, is_encoded: bool) -> Array:
    """One of a dict's columns. NumPy's own conversion would make NaN of a null, and floats of the rest."""
    if type(values) is list:
        return np.fromiter(values, object, len(values))
    library = None if type(values) is np.ndarray else library_of(type(values))
    if library == "pandas" and is_encoded and not isinstance(values.dtype, np.dtype):
        values = values.astype(object)
    elif library == "pyarrow" and (is_encoded or hasattr(values.type, "index_type")):
        values = values.to_pylist()
    elif library == "polars" and is_encoded and getattr(values.dtype, "time_zone", "") is not None:
        # Python's datetime would drop the nanoseconds.
        is_fine = getattr(values.dtype, "time_unit", None) == "ns" and (values.dt.nanosecond() % 1000).sum()
        values = (values.dt.to_string("%+") if is_fine else values).to_list()
    if isinstance(values, list | tuple):
        return np.fromiter(values, object, len(values))
    if is_masked(type(values)) and values.ndim == 1 and np.ma.is_masked(values):
        return np.fromiter(values.tolist(), object, len(values))
    return np.asarray(values)
