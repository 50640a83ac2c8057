"""Puts a user's rows in a form that the source library takes.

It takes fewer containers than a compiled file, and tells None from NaN. `objects` is always the oracle's
`object_columns`.
"""

import math
from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np

from flatwood.errors import DataError
from flatwood.frontends.imported import ObjectColumns
from flatwood.ir import Schema
from flatwood_runtime.categories import is_missing, non_positions
from flatwood_runtime.dates import ISO
from flatwood_runtime.headers import match_header, spelled_as_stored
from flatwood_runtime.records import as_records, index_keys
from flatwood_runtime.texts import as_list


def in_common_container(schema: Schema, objects: ObjectColumns, X: Any) -> Any:
    """X, or the same values in a container that the library takes as the compiled file does."""
    if schema.text:
        return np.fromiter(as_list(X), object)
    if schema.records:
        return np.fromiter(as_records(X), object)
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if isinstance(X, Mapping):
        return _frame(schema, X)
    if hasattr(X, "column_names"):
        if not (schema.names or schema.categories or schema.texts or schema.ignored or objects):
            return np.array([np.asarray(column) for column in X.columns], np.float64).T.copy()
        return _frame(schema, dict(zip(X.column_names, X.columns, strict=True)))
    if hasattr(X, "null_count"):
        has_null_labels = any(c.null_count() and (schema.categories or not c.dtype.is_numeric()) for c in X)
        if has_null_labels or objects or schema.names not in (None, tuple(X.columns)):
            return _frame(schema, X.to_dict())
    return _common_rows(schema, X) if isinstance(X, list | tuple | np.ndarray) else X


def for_source(schema: Schema, objects: ObjectColumns, X: Any) -> Any:
    """A copy with just the model's columns in its order, and each missing value spelled as it learned it."""
    if schema.text:
        return np.array([math.nan if is_missing(text) else text for text in X], object)
    if schema.records:  # the source refuses some types even under a key that it never saw
        keys = index_keys(schema)
        return [{k: math.nan if is_missing(v) else v for k, v in row.items() if str(k) in keys} for row in X]
    if hasattr(X, "iloc"):
        places, header = _places(schema, list(X.columns))
        frame = X.iloc[:, places].copy().set_axis(header, axis=1)
        for column in set(range(schema.n_inputs)).difference(schema.ignored):
            frame.isetitem(column, _for_source(schema, objects, column, frame.iloc[:, column]))
        return frame
    if isinstance(X, list | tuple | np.ndarray) and (objects or _holds_objects(X)):
        cells = np.array(X, object)
        for column in range(schema.n_inputs):
            cells[:, column] = _respelled(schema, objects, column, cells[:, column])
        # With NaN for None, a list of numbers is one of floats.
        is_numbers = not (isinstance(X, np.ndarray) or objects or _holds_text(cells))
        return cells.tolist() if is_numbers else cells
    return X


def without_misplaced(schema: Schema, X: Any) -> Any:
    """Made-up rows, with NaN for each stray code in an array that the runtime would refuse as a category."""
    for column, rule in schema.categories.items():
        if rule.kind == "coded" and isinstance(X, np.ndarray):
            X[np.isin(X[:, column], list(non_positions(rule.values))), column] = np.nan
    return X


def _common_rows(schema: Schema, X: Any) -> Any:
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _frame(schema, {name: X[name] for name in X.dtype.names})
    if isinstance(X[0], Mapping) or (schema.names and hasattr(X[0], "iloc")):
        return _frame(schema, {name: [row.get(name) for row in X] for name in dict(X[0])})
    if np.ma.isMaskedArray(X):
        X = X.filled(np.nan) if X.dtype.kind == "f" and not _has_labels(schema) else X.tolist()
    # Where categories are coded, rows without their texts hold codes, which a table cannot.
    coded = [column for column, rule in schema.categories.items() if rule.kind == "coded"]
    if not _holds_objects(X) and (coded or not _has_labels(schema)):
        return X
    cells = np.array(X, object)
    needs_table = _holds_text(cells[:, coded]) if coded else schema.names
    return _pandas().DataFrame(cells, dtype=object) if needs_table else X


def _places(schema: Schema, header: list[Any]) -> tuple[list[int], list[Any]]:
    """Where each of the model's columns is, and its name: the table's own, if that is what matched."""
    places, spelled = list(match_header(schema, header)), spelled_as_stored(schema, header)
    if schema.names is None:
        return places, places
    named = zip(places, schema.names, strict=True)
    return places, [header[place] if spelled[place] == name else name for place, name in named]


def _for_source(schema: Schema, objects: ObjectColumns, column: int, series: Any) -> Any:
    pandas, rule = _pandas(), schema.categories.get(column)
    if column in schema.dates:
        is_parsed = series.dtype.kind == "M" or schema.dates[column].format is not None
        return series if is_parsed else pandas.to_datetime(series.astype(object), format=ISO)
    if rule and rule.kind == "coded":
        if isinstance(series.dtype, pandas.CategoricalDtype) and series.notna().any():
            return series
        labels = pandas.Series(_objects(series), dtype=object)
        return pandas.Categorical(labels, list(dict.fromkeys(labels.dropna()) or rule.values))
    is_typed, wants_objects = not isinstance(series.dtype, np.dtype), column in objects
    if not (wants_objects or series.dtype == object or (is_typed and series.hasnans)):
        return series
    values = _respelled(schema, objects, column, _objects(series))
    is_label = column in schema.texts or (rule is not None and rule.kind != "numeric")
    return pandas.Series(values, series.index, object if wants_objects or is_label else float)


def _respelled(schema: Schema, objects: ObjectColumns, column: int, values: Any) -> Any:
    """Each missing value becomes None where the model learned it as that, and else NaN."""
    knows_none = column in schema.categories and schema.categories[column].knows_none

    def spell(value: Any) -> Any:
        if not is_missing(value):
            return value
        is_none = objects.get(column, math.nan) is None or (knows_none and not isinstance(value, Number))
        return None if is_none else math.nan

    return np.fromiter(map(spell, values), object, len(values))


def _frame(schema: Schema, columns: Mapping[Any, Any]) -> Any:
    def series(values: Any) -> Any:
        if hasattr(values, "to_pylist") and hasattr(values.type, "index_type"):
            values = values.to_pylist()
        array: Any = np.asanyarray(values)
        is_numbers = type(array) is np.ndarray and array.dtype.kind in "fiub"
        # Beside labels, NaN may have been a null, and the floats around it integers.
        if is_numbers and not (_has_labels(schema) and np.isnan(array).any()):
            return array
        # Left to itself, pandas would turn a None among texts into a null of its own.
        return _pandas().Series(_objects(values), dtype=object)

    return _pandas().DataFrame({name: series(values) for name, values in columns.items()})


def _objects(values: Any) -> Any:
    """A column's Python values, with its nulls as the compiled file reads them."""
    if hasattr(values, "isna"):
        values = values.astype(object)
    listed = values.to_pylist() if hasattr(values, "to_pylist") else values
    return np.fromiter((None if value is np.ma.masked else value for value in listed), object, len(values))


def _holds_objects(X: Any) -> bool:
    return np.asarray(X).dtype.kind not in "fiub"


def _holds_text(cells: Any) -> bool:
    return any(isinstance(value, str) for value in cells.flat)


def _has_labels(schema: Schema) -> bool:
    return bool(schema.dates) or any(rule.kind != "numeric" for rule in schema.categories.values())


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise DataError(
            "the model's library takes such rows as a DataFrame; run: pip install pandas"
        ) from None
    return pandas
