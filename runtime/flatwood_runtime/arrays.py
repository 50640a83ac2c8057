"""Reads NumPy arrays of every type, and so whatever the other readers can make one of."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from flatwood_runtime.errors import InputError, column_label
from flatwood_runtime.native import FLOAT32, FLOAT64, Array, Library, Rows
from flatwood_runtime.schema import Schema

if TYPE_CHECKING:
    from flatwood_runtime.categories import Encoder
    from flatwood_runtime.precision import Container, PrecisionGroups
    from flatwood_runtime.tables import TableReader

_BY_POSITION = (
    "in a list or an array a number means a position among the categories; "
    "to give them by value, pass a table or a dict"
)
# Up to here, looking at each number is quicker than asking NumPy to sift them.
_FEW_NUMBERS = 100


class ArrayReader:
    """Makes rows of arrays, with no copy where C can read them. The other readers build on it.

    encoders: by column, for the categories and dates that become numbers.
    encoded_columns: those in which even a numeric array needs encoding.
    misplaced: by column, the categories that a numeric array must not hold, as it holds positions.
    takes_floats: there are neither, so an array of floats needs no look at its values.
    """

    def __init__(self, schema: Schema, library: Library, auditing: bool) -> None:
        self.schema, self._library, self._auditing = schema, library, auditing
        self._width, self._has_groups = schema.n_inputs, bool(schema.steps.precision_groups)
        self._has_texts, self._weighted = bool(schema.texts), schema.casts.weighted
        self.encoders: dict[int, Encoder] = {}
        if schema.categories or schema.dates:
            from flatwood_runtime.encoders import make_encoders

            self.encoders = make_encoders(schema, library, auditing)
        self.encoded_columns = [i for i, encoder in self.encoders.items() if not encoder.takes_positions]
        # An audit counts them as unknown.
        self.misplaced = {i: e.misplaced for i, e in self.encoders.items() if e.misplaced and not auditing}
        self.takes_floats = not (self.encoded_columns or self.misplaced)

    @cached_property
    def tables(self) -> TableReader:
        """The reader of whatever goes column by column."""
        from flatwood_runtime.tables import TableReader

        return TableReader(self.schema, self._library, self.encoders, self._groups, self._auditing)

    def read(self, X: Array, container: Container = "array") -> Rows:
        """A plain array. `container` is what it was made from."""
        if X.ndim != 2 or X.shape[1] != self._width:
            if X.dtype.names and X.ndim == 1:
                return self._read_structured(X)
            self.schema.check_shape(X.shape)
            X = X[:, : self._width]
        if X.dtype.kind not in "fiub" or self._has_texts:
            return self._read_objects(X, container == "list")
        if self.misplaced:
            self._check_all_positions(X)
        if container != "array" and X.itemsize < 8 and X.dtype.kind == "f" and self._has_groups:
            # Rows of float32 would pass every group.
            values, groups = X.astype(FLOAT64), self._groups.of_array(X.dtype, container)
        else:
            values, groups = self.to_floats(X), self.groups_of(X, container)
        if not self.encoded_columns:
            return Rows(values, groups)
        # Codes need more bits than float32 has.
        groups = Rows(values, groups).float32_groups
        values = values.astype(FLOAT64, order="F")
        for column in self.encoded_columns:
            self.tables.fill(column, X[:, column], values[:, column])
        return Rows(values, groups)

    def read_masked(self, X: Any, container: Container = "array") -> Rows:
        """A masked array, whose masked values are missing."""
        if X.dtype.names and X.ndim == 1:
            return self._read_structured(X)
        data = np.asarray(X.data)
        if X.dtype.names or not np.ma.is_masked(X):
            return self.read(data, container)
        numeric = data.dtype.kind in "fiub" and not self.encoded_columns
        filled = np.array(self.to_floats(data)) if numeric else data.astype(object)
        filled[X.mask] = None
        return self.read(filled, container)

    def read_array_like(self, X: Any) -> Rows:
        """Anything else that NumPy can make an array of."""
        array = np.asarray(X)
        if not array.ndim:
            raise TypeError(f"expected an array, rows, a sparse matrix or a table, got {type(X).__name__}")
        if array.dtype.kind in "SU" and not hasattr(X, "dtype"):  # NumPy has made a text of each NaN
            array = np.array(X, object)
        return self.read(array, "array" if hasattr(getattr(X, "dtype", None), "kind") else "buffer")

    def to_floats(self, numbers: Array) -> Array:
        """The array itself if C can read it, and else a copy in the type that the source library uses."""
        dtype = numbers.dtype
        if dtype in (FLOAT64, FLOAT32) and numbers.flags.aligned:
            return numbers
        if dtype.kind == "f" and dtype.itemsize <= 8:
            if dtype.itemsize == 2:
                self._groups.check_float16()
            return numbers.astype(FLOAT32 if dtype.itemsize <= 4 else FLOAT64)
        if dtype.kind not in "fiub":
            raise ValueError(f"expected real numbers, got values of type {dtype}")
        return self._round(numbers)

    def groups_of(self, X: Any, container: Container = "array") -> int:
        """The `float32_groups` of numbers, dense or sparse. `Rows` sees to those of floats."""
        if self._weighted and X.dtype.kind in "iu":
            from flatwood_runtime.weighted import check_array

            self.schema.check_shape(X.shape)
            check_array(self._weighted, X)
        if self.schema.casts.integer_steps and X.dtype.kind != "f" and self._groups.integers:
            self._groups.integers.of_array(X)
        if X.dtype.kind == "f" or not self._has_groups:
            return 0
        return self._groups.of_array(X.dtype, container)

    def check_positions(self, column: int, numbers: Array) -> None:
        """Refuse a `misplaced` category, which the source would take for a position that it never saw."""
        misplaced = self.misplaced[column]
        if len(numbers) > _FEW_NUMBERS:
            numbers = numbers[(numbers >= min(misplaced)) & (numbers <= max(misplaced))]
        if found := misplaced.intersection(numbers.tolist()):
            problem = f"holds the category {min(found):.15g}, but {_BY_POSITION}"
            raise InputError(problem, None, column, self.schema.name_of(column))

    @cached_property
    def _groups(self) -> PrecisionGroups:
        from flatwood_runtime.precision import PrecisionGroups

        return PrecisionGroups(self.schema)

    def _read_structured(self, X: Array) -> Rows:
        from flatwood_runtime.from_dicts import read_columns

        return read_columns(self.tables, {name: X[name] for name in X.dtype.names})

    def _read_objects(self, X: Array, was_list: bool) -> Rows:
        if self.schema.ignored and X.dtype.kind in "OSUT":
            X = X.astype(object)
            X[:, self.schema.ignored] = 0.0
        if self.encoded_columns or self._has_texts or X.dtype.kind in "cmMV":
            return self.tables.from_objects(X)
        if not any(isinstance(value, str) for column in self.encoders for value in X[:, column].tolist()):
            # The source takes this as a numeric array. In a list, None is NaN, which makes it float64.
            numbers = self.tables.numbers_in(X)
            self._check_all_positions(numbers)
            return Rows(numbers if self.schema.casts.keeps_objects or was_list else self._round(numbers))
        for column, encoder in self.encoders.items():
            if encoder.ambiguous:
                label = column_label(column, self.schema.name_of(column))
                raise ValueError(f"the categories of {label} are numbers, and {_BY_POSITION}")
        return self.tables.from_objects(X)

    def _check_all_positions(self, X: Array) -> None:
        for column in self.misplaced:
            self.check_positions(column, X[:, column])

    def _round(self, numbers: Array) -> Array:
        """The libraries convert every type but their own floats as they do integers."""
        with np.errstate(over="ignore"):
            rounded = numbers.astype(self.schema.casts.integer_arrays)
        return rounded.astype(FLOAT64, copy=False) if self._has_groups else rounded
