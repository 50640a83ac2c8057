"""Reads a list or a tuple of rows: sequences, dicts or pandas Series."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from flatwood_runtime.arrays import ArrayReader
from flatwood_runtime.containers import is_masked, is_named_row
from flatwood_runtime.native import FLOAT64, Rows


class ListReader:
    """Makes an array of the rows, unless they have names."""

    def __init__(self, arrays: ArrayReader) -> None:
        self._arrays, self._width = arrays, arrays.schema.n_inputs
        # An array of NumPy's own strings would give each value the room of the longest text.
        self._dtype = object if arrays.schema.texts else None

    def read(self, X: Sequence[Any]) -> Rows:
        """The first row decides what kind they all are."""
        arrays, schema = self._arrays, self._arrays.schema
        if not len(X):
            return Rows(np.empty((0, self._width), FLOAT64))
        if type(X[0]) is not list and isinstance(X[0], Mapping):
            return self._read_records(X)
        if type(X[0]) is not list and is_named_row(schema, X[0]):
            if arrays.encoders:
                return self._read_records(list(map(dict, X)))
            match = arrays.tables.match
            X = [row.to_numpy()[list(match(row.index))] if is_named_row(schema, row) else row for row in X]
        try:
            array = np.asarray(X, self._dtype)
        except ValueError:
            for number, row in enumerate(X):
                if np.shape(row) != (self._width,):
                    found = f"shape {np.shape(row)}"
                    raise ValueError(f"expected {self._width} values in row {number}, got {found}") from None
            raise
        if any(kind is not list and is_masked(kind) for kind in set(map(type, X))):
            return arrays.read_masked(np.ma.array(X), "list")
        # NumPy has made all the values one type, which would change categories.
        if array.dtype.kind not in "fiubO" or arrays.encoded_columns:
            array = np.array(X, object)
        return arrays.read(array, "list")

    @cached_property
    def _read_records(self) -> Callable[[Sequence[Any]], Rows]:
        """Kept, since an `import` in every call would show in the time for one row."""
        from flatwood_runtime.from_dicts import read_records

        return partial(read_records, self._arrays.tables)
