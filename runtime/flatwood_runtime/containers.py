"""Tells what kind of container a user passed, without importing its library."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from flatwood_runtime.schema import Schema


def library_of(kind: type) -> str | None:
    """The library that a container comes from, if it is one that we read."""
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "scipy")), None)


def is_stream(kind: type) -> bool:
    """Whether it is a Polars LazyFrame, or an Arrow reader, dataset or scanner."""
    marks = {"polars": ("collect",), "pyarrow": ("read_next_batch", "count_rows")}
    return any(hasattr(kind, name) for name in marks.get(library_of(kind) or "", ()))


def is_masked(kind: type) -> bool:
    """Whether it is a masked array. Asking np.ma would import it."""
    return issubclass(kind, np.ndarray) and hasattr(kind, "mask")


def is_named_row(schema: Schema, row: Any) -> bool:
    """Whether it is a pandas Series, whose index is to be matched with the model's names."""
    return bool(schema.names) and hasattr(row, "to_frame") and library_of(type(row)) == "pandas"


def header_of(schema: Schema, X: Any) -> list[Any] | None:
    """The column names of a table, or of rows that have names. None for any other input."""
    if isinstance(X, np.ndarray):
        return list(X.dtype.names) if X.dtype.names else None
    if isinstance(X, Mapping):
        return list(X)
    if isinstance(X, list | tuple) and len(X):
        if isinstance(X[0], Mapping):
            return list({name: None for record in X for name in record})
        return list(X[0].index) if is_named_row(schema, X[0]) else None
    library = library_of(type(X))
    if library in ("pandas", "polars", "pyarrow"):
        return list(X.column_names if library == "pyarrow" else X.columns)
    return None
