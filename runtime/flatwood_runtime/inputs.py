"""Turns whatever a user passes into rows for the compiled model."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from flatwood_runtime.errors import InputError
from flatwood_runtime.native import FLOAT32, FLOAT64, INT32, INT64, Array, Library, Rows

if TYPE_CHECKING:
    from flatwood_runtime.categories import Encoder
    from flatwood_runtime.precision import PrecisionGroups
    from flatwood_runtime.tables import TableReader

# The libraries add such entries, take the first or take the last, by the matrix's format and type.
STORED_TWICE = "it is stored twice; call X.sum_duplicates()"
_BY_POSITION = (
    "in a list or an array a number means a position among the categories; "
    "to give them by value, pass a table or a dict"
)
# Up to here, looking at each number is quicker than asking NumPy to sift them.
_FEW_NUMBERS = 100


class Inputs:
    """The conversions for one model. The code for tables and categories is imported on first use."""

    def __init__(self, schema: dict[str, Any], library: Library, auditing: bool = False) -> None:
        self.schema, self.auditing, self._library = schema, auditing, library
        self.width: int = schema["n_inputs"]
        self.names: list[str] | None = schema["names"]
        runs = (run for run in schema["columns"] if "ignored" in run)
        self.ignored = [i for run in runs for i in range(run["column"], run["column"] + run["count"])]
        self.numeric_categories = {
            run["column"] for run in schema["columns"] if run.get("categories", {}).get("kind") == "numeric"
        }
        self.encoders: dict[int, Encoder] = {}
        if any("categories" in run for run in schema["columns"]):
            from flatwood_runtime.categories import make_encoders

            self.encoders = make_encoders(schema, library, auditing)
        # The columns in which even a numeric array needs encoding.
        self.encoded_columns = [i for i, encoder in self.encoders.items() if not encoder.takes_positions]
        # Where a numeric array must not hold the categories themselves. An audit counts them as unknown.
        self.misplaced = {i: e.misplaced for i, e in self.encoders.items() if e.misplaced and not auditing}

    def convert(self, X: Any) -> Rows:
        if type(X) is np.ndarray:
            return self._from_array(X)
        reader = _readers.get(type(X)) or _readers.setdefault(type(X), _choose_reader(type(X)))
        return reader(self, X)

    def convert_one(self, row: Any) -> Rows:
        if type(row) is np.ndarray and row.ndim == 1:
            return self._from_array(row[None])
        if isinstance(row, (list, tuple)):
            return self._from_sequence((row,))
        if isinstance(row, Mapping):
            return self.tables.from_records((row,))
        if self._is_named_row(row):
            return self.convert(row.to_frame().T)
        if len(getattr(row, "shape", ())) == 1:
            row = row.reshape(1, -1) if hasattr(row, "tocsr") else np.asanyarray(row)[None]
        rows = self.convert(row)
        if rows.shape[0] != 1:
            raise ValueError(f"expected one row, got {rows.shape[0]}; pass batches to predict")
        return rows

    def convert_encoded(self, X: Any, float32_groups: int) -> Rows:
        """Floats, dense or sparse, whose categories are codes already."""
        if library_of(type(X)) == "scipy":
            return self._from_csr(X.tocsr(), float32_groups)
        X = np.asarray(X)
        self.check_shape(X.shape)
        return Rows(self._to_floats(X[:, : self.width]), float32_groups)

    def header_of(self, X: Any) -> list[Any] | None:
        """The column names of a table, or of rows that have names. None for any other input."""
        if isinstance(X, np.ndarray):
            return list(X.dtype.names) if X.dtype.names else None
        if isinstance(X, Mapping):
            return list(X)
        if isinstance(X, list | tuple) and len(X):
            if isinstance(X[0], Mapping):
                return list({name: None for record in X for name in record})
            return list(X[0].index) if self._is_named_row(X[0]) else None
        library = library_of(type(X))
        if library in ("pandas", "polars", "pyarrow"):
            return list(X.column_names if library == "pyarrow" else X.columns)
        return None

    def label(self, column: int) -> str:
        """A column, as errors name it."""
        return f"column {column}" + (f" ({self.names[column]!r})" if self.names else "")

    def error(self, problem: str, row: int | None, column: int) -> InputError:
        return InputError(problem, row, column, self.names[column] if self.names else None)

    def check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 2:
            remedy = "; pass one row to predict_one, or as X.reshape(1, -1)" if len(shape) == 1 else ""
            raise ValueError(f"expected 2-D input of shape (rows, {self.width}), got shape {shape}{remedy}")
        wider = self.schema["wider_rows"]
        if shape[1] < self.width or (shape[1] > self.width and not wider):
            raise ValueError(
                f"expected {'at least ' * wider}{self.width} columns, got {shape[1]}; "
                "pass the columns that the model was trained on"
            )

    @cached_property
    def precision_groups(self) -> PrecisionGroups:
        from flatwood_runtime.precision import PrecisionGroups

        return PrecisionGroups(self.schema)

    @cached_property
    def tables(self) -> TableReader:
        from flatwood_runtime.tables import TableReader

        # A cycle would keep a dropped model loaded until the next garbage collection.
        return TableReader(weakref.proxy(self), self._library)

    def _is_named_row(self, row: Any) -> bool:
        """Whether it is a pandas Series, whose index is to be matched."""
        return bool(self.names) and hasattr(row, "to_frame") and library_of(type(row)) == "pandas"

    def _in_order(self, row: Any) -> Any:
        return row.to_numpy()[list(self.tables.match(row.index))] if self._is_named_row(row) else row

    def _from_array(self, X: Array, container: str = "array") -> Rows:
        """container: what the array was made from. See `PrecisionGroups.of_array`."""
        if X.ndim != 2 or X.shape[1] != self.width:
            if X.dtype.names and X.ndim == 1:
                return self.tables.from_mapping({name: X[name] for name in X.dtype.names})
            self.check_shape(X.shape)
            X = X[:, : self.width]
        if X.dtype.kind not in "fiub":
            return self._from_objects(X, container == "list")
        if self.misplaced:
            self._check_positions(X)
        if (
            container != "array"
            and X.itemsize < 8
            and X.dtype.kind == "f"
            and self.schema["precision_groups"]
        ):
            # Rows of float32 would pass every group.
            values, groups = X.astype(FLOAT64), self.precision_groups.of_array(X.dtype, container)
        else:
            values, groups = self._to_floats(X), self._groups_of(X, container)
        if not self.encoded_columns:
            return Rows(values, groups)
        # Codes need more bits than float32 has.
        groups = Rows(values, groups).float32_groups
        values = values.astype(FLOAT64, order="F")
        for column in self.encoded_columns:
            self.tables.fill(column, X[:, column], values[:, column])
        return Rows(values, groups)

    def _from_objects(self, X: Array, was_list: bool) -> Rows:
        if self.ignored and X.dtype.kind in "OSUT":
            X = X.astype(object)
            X[:, self.ignored] = 0.0
        if self.encoded_columns or X.dtype.kind in "cmMV":
            return self.tables.from_objects(X)
        if not any(isinstance(value, str) for column in self.encoders for value in X[:, column].tolist()):
            # The source takes this as a numeric array. In a list, None is NaN, which makes it float64.
            numbers = self.tables.numbers_in(X)
            self._check_positions(numbers)
            return Rows(numbers if self.schema["keeps_objects"] or was_list else self._round(numbers))
        for column, encoder in self.encoders.items():
            if encoder.ambiguous:
                raise ValueError(f"the categories of {self.label(column)} are numbers, and {_BY_POSITION}")
        return self.tables.from_objects(X)

    def _from_masked(self, X: Any, container: str = "array") -> Rows:
        if X.dtype.names and X.ndim == 1:
            return self.tables.from_mapping({name: X[name] for name in X.dtype.names})
        data = np.asarray(X.data)
        if X.dtype.names or not np.ma.is_masked(X):
            return self._from_array(data, container)
        numeric = data.dtype.kind in "fiub" and not self.encoded_columns
        filled = np.array(self._to_floats(data)) if numeric else data.astype(object)
        filled[X.mask] = None
        return self._from_array(filled, container)

    def _from_sequence(self, X: Any) -> Rows:
        if not len(X):
            return Rows(np.empty((0, self.width), FLOAT64))
        if type(X[0]) is not list and isinstance(X[0], Mapping):
            return self.tables.from_records(X)
        if type(X[0]) is not list and self._is_named_row(X[0]):
            if self.encoders:
                return self.tables.from_records(list(map(dict, X)))
            X = [self._in_order(row) for row in X]
        try:
            array = np.asarray(X)
        except ValueError:
            for number, row in enumerate(X):
                if np.shape(row) != (self.width,):
                    found = f"shape {np.shape(row)}"
                    raise ValueError(f"expected {self.width} values in row {number}, got {found}") from None
            raise
        if any(kind is not list and is_masked(kind) for kind in set(map(type, X))):
            return self._from_masked(np.ma.array(X), "list")
        # NumPy has made all the values one type, which would change categories.
        if array.dtype.kind not in "fiubO" or self.encoded_columns:
            array = np.array(X, object)
        return self._from_array(array, "list")

    def _from_other(self, X: Any) -> Rows:
        array = np.asarray(X)
        if not array.ndim:
            raise TypeError(f"expected an array, rows, a sparse matrix or a table, got {type(X).__name__}")
        return self._from_array(array, "array" if hasattr(getattr(X, "dtype", None), "kind") else "buffer")

    def _from_sparse(self, X: Any) -> Rows:
        if self.schema["absent"] == "refused" or self.encoded_columns:
            raise ValueError("this model takes no sparse input, like its source; pass X.toarray()")
        rows = self._from_csr(X.tocsr() if X.ndim == 2 else X, self._groups_of(X))
        for column in self.misplaced:
            self._check_column(column, rows.values[rows.column_indices == column])
        return rows

    def _check_positions(self, X: Array) -> None:
        for column in self.misplaced:
            self._check_column(column, X[:, column])

    def _check_column(self, column: int, numbers: Array) -> None:
        """The source would take such a category for a position that it has never seen."""
        misplaced = self.misplaced[column]
        if len(numbers) > _FEW_NUMBERS:
            numbers = numbers[(numbers >= min(misplaced)) & (numbers <= max(misplaced))]
        if found := misplaced.intersection(numbers.tolist()):
            raise ValueError(f"{self.label(column)} holds the category {min(found):.15g}, but {_BY_POSITION}")

    def _from_csr(self, X: Any, float32_groups: int) -> Rows:
        self.check_shape(X.shape)
        if len(X.indptr) != X.shape[0] + 1 or len(X.indices) != len(X.data):
            raise ValueError("the sparse matrix is malformed: the lengths of its arrays do not match")
        index_type = INT32 if X.indptr.dtype == X.indices.dtype == INT32 else INT64
        starts, indices = _packed(X.indptr, index_type), _packed(X.indices, index_type)
        if self.schema.get("refuses_repeats"):
            _check_repeats(starts, indices)
        return Rows(np.ascontiguousarray(self._to_floats(X.data)), float32_groups, X.shape, starts, indices)

    def _groups_of(self, X: Any, container: str = "array") -> int:
        """The precision groups that a numeric array passes. `Rows` sees to those of floats."""
        if X.dtype.kind in "iu" and "weighted" in self.schema:
            from flatwood_runtime.weighted import check_array

            self.check_shape(X.shape)
            check_array(self.schema["weighted"], X)
        if X.dtype.kind == "f" or not self.schema["precision_groups"]:
            return 0
        return self.precision_groups.of_array(X.dtype, container)

    def _to_floats(self, numbers: Array) -> Array:
        """The array itself if C can read it, and else a copy in the type that the source library uses."""
        dtype = numbers.dtype
        if dtype in (FLOAT64, FLOAT32) and numbers.flags.aligned:
            return numbers
        if dtype.kind == "f" and dtype.itemsize <= 8:
            if dtype.itemsize == 2:
                self.precision_groups.check_float16()
            return numbers.astype(FLOAT32 if dtype.itemsize <= 4 else FLOAT64)
        if dtype.kind not in "fiub":
            raise ValueError(f"expected real numbers, got values of type {dtype}")
        return self._round(numbers)

    def _round(self, numbers: Array) -> Array:
        """The libraries convert every type but their own floats as they do integers."""
        with np.errstate(over="ignore"):
            rounded = numbers.astype(self.schema["integer_arrays"])
        return rounded.astype(FLOAT64, copy=False) if self.schema["precision_groups"] else rounded


def _packed(indices: Array, dtype: np.dtype[Any]) -> Array:
    """Contiguous and aligned. `np.require` would take longer than a small model."""
    indices = np.ascontiguousarray(indices, dtype)
    return indices if indices.flags.aligned else indices.copy()


def _check_repeats(starts: Array, indices: Array) -> None:
    """For a stored file whose own code does not check."""
    falls = np.flatnonzero(indices[1:] <= indices[:-1]) + 1
    if (starts.take(starts.searchsorted(falls), mode="clip") == falls).all():
        return
    rows = starts.searchsorted(np.arange(len(indices)), "right") - 1
    keys = np.sort((rows << 32) + indices)
    for key in keys[1:][keys[1:] == keys[:-1]][:1].tolist():
        raise InputError(STORED_TWICE, key >> 32, key % 2**32)


def library_of(kind: type) -> str | None:
    """The library that a container comes from, found without importing any."""
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((name for name in packages if name in ("pandas", "polars", "pyarrow", "scipy")), None)


def is_masked(kind: type) -> bool:
    """Asking np.ma would import it."""
    return issubclass(kind, np.ndarray) and hasattr(kind, "mask")


_readers: dict[type, Callable[[Inputs, Any], Rows]] = {}


def _choose_reader(kind: type) -> Callable[[Inputs, Any], Rows]:
    library = library_of(kind)
    if library == "scipy":
        return Inputs._from_sparse
    if library == "pandas" and hasattr(kind, "columns"):
        from flatwood_runtime.from_pandas import read_pandas

        return read_pandas
    if library == "polars" and hasattr(kind, "get_columns"):
        from flatwood_runtime.from_polars import read_polars

        return read_polars
    if library == "pyarrow" and hasattr(kind, "column_names"):
        from flatwood_runtime.from_arrow import read_arrow

        return read_arrow
    if issubclass(kind, Mapping):
        return lambda inputs, columns: inputs.tables.from_mapping(columns)
    if issubclass(kind, list | tuple):
        return Inputs._from_sequence
    return Inputs._from_masked if is_masked(kind) else Inputs._from_other
