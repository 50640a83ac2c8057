"""Turns whatever a user passes into rows for the compiled model, by choosing the reader for its type.

Each reader is imported when it is first needed, since an importable file compiles it from source then.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from flatwood_runtime.arrays import ArrayReader
from flatwood_runtime.containers import header_of, is_masked, is_named_row, is_stream, library_of
from flatwood_runtime.errors import InputError
from flatwood_runtime.native import Array, Library, Rows
from flatwood_runtime.schema import Schema


class Inputs:
    """The conversions for one model.

    auditing: a category that the model does not know is marked, and not refused.
    given: the schema of what the user passes.
    """

    def __init__(self, schema: Schema, library: Library, auditing: bool = False) -> None:
        self.schema, self.arrays = schema, ArrayReader(schema, library, auditing)
        self._library, self.given = library, schema
        self._takes_positions = not (schema.records or schema.tables.needs_names)
        if schema.records:
            from flatwood_runtime.records import RecordReader

            self.records = RecordReader(schema, library)
        self._readers: dict[type, Callable[[Any], Rows]] = {}

    def convert(self, X: Any) -> Rows:
        """A batch in any container. Raises InputError for a value that the schema rules out."""
        return (self._readers.get(type(X)) or self._new_reader(type(X)))(X)

    def convert_one(self, row: Any) -> Rows:
        """One row, or a batch of one."""
        if type(row) is list or self.schema.text:
            return self.convert([row])
        if type(row) is np.ndarray and row.ndim == 1 and self._takes_positions:
            return self.arrays.read(row[None])
        if isinstance(row, (list, tuple, Mapping)):
            return self.convert([row])
        if is_named_row(self.schema, row):
            # Its values are objects, whatever their columns were.
            heeds_objects = self.schema.derived or self.schema.tables.tested
            return self.convert([dict(row)] if heeds_objects else row.to_frame().T)
        if len(getattr(row, "shape", ())) == 1:
            row = row.reshape(1, -1) if hasattr(row, "tocsr") else np.asanyarray(row)[None]
        rows = self.convert(row)
        if rows.shape[0] != 1:
            raise ValueError(f"expected one row, got {rows.shape[0]}; pass batches to predict")
        return rows

    def convert_encoded(self, X: Any, float32_groups: int, texts: Any = None) -> Rows:
        """Floats, dense or sparse, whose categories are codes already, and whose texts are numbered."""
        if self.schema.texts and texts is None:
            raise ValueError(
                "score_encoded takes no texts among the rows; pass texts=, or call the method itself"
            )
        if library_of(type(X)) == "scipy":
            from flatwood_runtime.from_sparse import read_csr

            return read_csr(self.arrays, X.tocsr(), float32_groups)
        X = np.asarray(X)
        self.schema.check_shape(X.shape)
        rows = Rows(self.arrays.to_floats(X[:, : self.schema.n_inputs]), float32_groups)
        if self.schema.texts:
            from flatwood_runtime.texts import pack

            rows.texts = pack(list(texts))
        return rows

    def in_order_of(self, X: Any, values: Array) -> Array:
        """Values for the model's columns, on axis 1, moved to those of X if it is a table. Others get 0."""
        header = header_of(self.schema, X)
        if (
            header is None
            or self.schema.records
            or (places := self.arrays.tables.match(header)) == range(len(header))
        ):
            return values
        read = [column for column in range(len(places)) if column not in self.arrays.tables.ignored]
        moved = np.zeros((len(values), len(header), *values.shape[2:]), values.dtype)
        moved[:, [places[column] for column in read]] = values[:, read]
        return moved

    def _new_reader(self, kind: type) -> Callable[[Any], Rows]:
        reader = self._reader_of(kind)
        # Every table has a header, and `match_header` judges it.
        is_table = is_stream(kind) or hasattr(kind, "columns")
        if self.schema.tables.needs_names and not is_table:
            reader = partial(self._if_named, reader)
        if self.schema.tables.tested and library_of(kind) == "pandas" and is_table:
            reader = partial(self._if_typed, reader)
        return self._readers.setdefault(kind, reader)

    def _if_typed(self, reader: Callable[[Any], Rows], frame: Any) -> Rows:
        """See `TableRules.tested`."""
        rows = reader(frame)
        for column in self.schema.tables.tested:
            if not (is_gap := np.isnan(rows.values[:, column])).any():
                continue
            dtype = frame.dtypes.iloc[self.arrays.tables.match(frame.columns)[column]]
            if dtype == np.dtype(object) or not isinstance(getattr(dtype, "na_value", np.nan), float):
                problem = "pandas' tests of a missing text depend on its column's type; make that str"
                raise InputError(problem, int(is_gap.argmax()), column, self.schema.name_of(column))
        return rows

    def _if_named(self, reader: Callable[[Any], Rows], X: Any) -> Rows:
        from flatwood_runtime.headers import refuse_unnamed

        if isinstance(X, list | tuple):
            is_named = all(isinstance(row, Mapping) or is_named_row(self.schema, row) for row in X)
        else:
            is_named = isinstance(X, Mapping) or bool(isinstance(X, np.ndarray) and X.dtype.names)
        return reader(X) if is_named else refuse_unnamed()

    def _reader_of(self, kind: type) -> Callable[[Any], Rows]:
        library, arrays = library_of(kind), self.arrays
        if is_stream(kind):
            from flatwood_runtime.from_streams import refuse

            return refuse
        if self.schema.text:
            from flatwood_runtime.texts import read_texts

            return partial(read_texts, self.schema)
        if self.schema.records:
            return self.records.read
        if kind is np.ndarray:
            return arrays.read
        if library == "scipy":
            from flatwood_runtime.from_sparse import read_sparse

            return partial(read_sparse, arrays)
        if library == "pandas" and hasattr(kind, "columns"):
            from flatwood_runtime.from_pandas import FrameReader

            return FrameReader(arrays, self._library).read
        if library == "polars" and hasattr(kind, "get_columns"):
            from flatwood_runtime.from_polars import read_polars

            return partial(read_polars, arrays.tables)
        if library == "pyarrow" and hasattr(kind, "column_names"):
            from flatwood_runtime.from_arrow import read_arrow

            return partial(read_arrow, arrays.tables)
        if issubclass(kind, Mapping):
            from flatwood_runtime.from_dicts import read_columns

            return partial(read_columns, arrays.tables)
        if issubclass(kind, list | tuple):
            from flatwood_runtime.from_lists import ListReader

            return ListReader(arrays).read
        return arrays.read_masked if is_masked(kind) else arrays.read_array_like
