"""Gives a library a user's rows. It takes fewer containers than a compiled file, and tells None from NaN."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from flatwood.errors import DataError
from flatwood.ir import Schema


def in_common_container(schema: Schema, X: Any) -> Any:
    """X, or a DataFrame of its values if a library would not take it as the compiled file does."""
    if hasattr(X, "tocsr"):
        return X.tocsr()
    if isinstance(X, Mapping):
        return _frame(X)
    if isinstance(X, list | tuple) and isinstance(X[0], Mapping):
        return _frame({name: [row.get(name) for row in X] for name in X[0]})
    if hasattr(X, "column_names"):
        return _frame(dict(zip(X.column_names, X.columns, strict=True)))
    if isinstance(X, np.ndarray) and X.dtype.names:
        return _frame({name: X[name] for name in X.dtype.names})
    if hasattr(X, "null_count"):
        has_null_labels = any(column.null_count() and not column.dtype.is_numeric() for column in X)
        if has_null_labels or schema.names not in (None, tuple(X.columns)):
            return _frame(X.to_dict())
    return X


def for_source(schema: Schema, X: Any) -> Any:
    """A copy with just the model's columns in its order, and each missing value spelled as it learned it."""
    if hasattr(X, "iloc"):
        places = _places(schema, list(map(str, X.columns)))
        frame = X.iloc[:, list(places.values())].copy()
        for position, column in enumerate(places):
            frame.isetitem(position, _for_source(schema, column, frame.iloc[:, position]))
        return frame
    if isinstance(X, list | tuple | np.ndarray) and np.asarray(X).dtype == object:
        X = np.array(X, object)
        for column in range(schema.n_inputs):
            X[:, column] = _respelled(schema, column, X[:, column])
    return X


def _places(schema: Schema, header: list[str]) -> dict[int, int]:
    """Where each of the model's columns is. One that it ignores may be absent."""
    place = {
        name.replace(" ", "_") if schema.spaces_as_underscores else name: i for i, name in enumerate(header)
    }
    by_name = {column: place[name] for column, name in enumerate(schema.names or ()) if name in place}
    return by_name or {column: column for column in range(schema.n_inputs)}


def _for_source(schema: Schema, column: int, series: Any) -> Any:
    kind = schema.categories[column].kind if column in schema.categories else None
    if kind == "coded":
        return series.astype("category")
    is_typed = not isinstance(series.dtype, np.dtype)
    if not (series.hasnans and (series.dtype == object or (is_typed and kind in ("labelled", "hashed")))):
        return series
    values = series.to_numpy(object, na_value=_pandas().NA) if is_typed else series.to_numpy()
    respelled = _pandas().Series(_respelled(schema, column, values), series.index, object)
    return respelled if kind in ("labelled", "hashed") else respelled.infer_objects()


def _respelled(schema: Schema, column: int, values: Any) -> Any:
    """None and pandas' nulls become None where the model learned that, and else NaN."""
    rule = schema.categories.get(column)
    none, null = (
        math.nan if rule is None or math.isnan(getattr(rule, n)) else None for n in ("none", "null")
    )
    spellings = {"NoneType": none, "NAType": null, "NaTType": null}
    return np.fromiter((spellings.get(type(value).__name__, value) for value in values), object, len(values))


def _frame(columns: Mapping[Any, Any]) -> Any:
    def series(values: Any) -> Any:
        if (array := np.asarray(values)).dtype.kind in "fiub":
            return array
        # Left to itself, pandas would turn a None among texts into a null of its own.
        return _pandas().Series(
            values.to_pylist() if hasattr(values, "to_pylist") else list(values), dtype=object
        )

    return _pandas().DataFrame({name: series(values) for name, values in columns.items()})


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise DataError(
            "the model's library takes such rows as a DataFrame; run: pip install pandas"
        ) from None
    return pandas
