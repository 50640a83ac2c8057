"""Labelled files, read just as a compiled model would read them, for `flatwood shrink`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from flatwood.cli.compiled import CompiledFile, DataFile
from flatwood.data import judged
from flatwood.data.dense import DenseRows
from flatwood.data.fields import Field, find_columns, listing, loosely
from flatwood.data.queries import side_file_of
from flatwood.data.svmlight import read_blocks
from flatwood.data.tables import column_names, read_table
from flatwood.errors import DataError, UsageError
from flatwood.shrinking import Examples, Teacher


class LabelledFiles:
    """The first file settles the columns' roles, the numbering of features, and whether rows are ranked.

    It also tells the teacher how it spells the names and numbers of features, for the result to keep.
    """

    def __init__(
        self, teacher: Teacher, first: DataFile, label: str | None, query: str | None, ignore: Sequence[str]
    ) -> None:
        self._teacher, self._first, self._is_table = teacher, first, judged.is_table(first.path)
        self._label = ""
        self._query: str | None = None
        self._features: list[str] | None = None  # a table's columns, for a model that has no names
        schema = teacher.model.schema
        if self._is_table:
            self._find_roles(label, query, ignore)
            self.has_queries = self._query is not None
            return
        if label or query or ignore:
            raise UsageError(f"{first.path} is not a table; leave out --label, --query and --ignore")
        number = schema.first_feature if first.first_feature is None else first.first_feature
        block = next(read_blocks(first.path, schema.n_inputs, number, wider_rows=schema.wider_rows), None)
        if block is None:
            raise DataError(f"{first.path} has no rows")
        teacher.first_feature = block.first_feature
        self.has_queries = teacher.classes is None and bool(block.queries[0] or side_file_of(first.path))

    def read(self, file: CompiledFile, path: Path) -> Examples:
        if judged.is_table(path) != self._is_table:
            raise DataError(f"expected {path} and {self._first.path} to be both tables or both svmlight")
        y, qid = self._labels(path)
        file.names = file.names or self._features
        rows, absent_is_nan = DenseRows(np.float64, str(path)), False
        for block in file.read(
            replace(self._first, path=str(path), first_feature=self._teacher.first_feature)
        ):
            X = file.for_predictor(block.X)
            with block.located_errors():
                file.predictor.predict(X, n_jobs=-1)  # refuses what the model refuses
            if not issparse(X):
                X = file.predictor.encode(X).values
            elif file.absent == "missing" and X.nnz < X.shape[0] * X.shape[1]:
                X, absent_is_nan = file.dense(X), True
            rows.add(X)
        if len(X := rows.finish()) != len(y):
            raise DataError(f"{path} has {len(y):,} labels for {len(X):,} rows; give every row a label")
        return Examples(X, y, qid, absent_is_nan)

    def _find_roles(self, label: str | None, query: str | None, ignore: Sequence[str]) -> None:
        path, teacher, schema = self._first.path, self._teacher, self._teacher.model.schema
        # A column without a name is the index that pandas writes.
        header = [name for name in column_names(path) if name.strip()]
        ignored = {header[position] for position in find_columns(header, list(dict.fromkeys(ignore)), path)}
        read = {loosely(name) for i, name in enumerate(schema.names or ()) if i not in schema.ignored}
        spare = [name for name in header if loosely(name) not in read and name not in ignored]
        if label is None and len(spare) == 1:
            label = spare[0]
        self._label = judged.find_role(header if label else spare, label, "label", judged.LABEL_NAMES, path)
        if loosely(self._label) in read:
            raise UsageError(f"{self._label!r} is one of the model's features, so it cannot be the label")
        if query or any(loosely(name) in judged.QUERY_NAMES for name in spare):
            query = judged.find_role(header if query else spare, query, "query", judged.QUERY_NAMES, path)
        if query == self._label:
            raise UsageError(f"{query!r} cannot be both the label and the query")
        self._query = query if teacher.classes is None else None
        if schema.names is None:
            self._features = [name for name in spare if name not in (self._label, query)]
            if len(self._features) != schema.n_inputs:
                raise DataError(
                    f"the model takes {schema.n_inputs} columns by position, but {path} has "
                    f"{len(self._features)} besides the label; leave out any others with --ignore"
                )
        elif schema.spaces_as_underscores:
            spelled = {name.replace(" ", "_"): name for name in header}
            teacher.names = tuple(spelled.get(name, name) for name in schema.names)

    def _labels(self, path: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
        if self._query:
            columns = judged.Columns(self._label, self._query, [])
            return judged.read_table_judgements(path, columns, self._first.decimal)
        if self.has_queries:
            return judged.read_svmlight_judgements(path)
        classes = self._teacher.classes
        if self._is_table:
            field = Field(
                self._label, "number" if classes is None or classes.dtype.kind in "iuf" else "verbatim"
            )
            tables = read_table(path, [field], decimal=self._first.decimal)
            blocks: Any = ((table.table[0].to_pylist(), table.place) for table in tables)
        else:
            blocks = (
                (block.labels.tolist(), lambda row, lines=block.lines: f"{path}, line {lines[row]}")
                for block in read_blocks(path, first_feature=0)
            )
        y = []
        positions = None if classes is None else _positions_of(classes)
        for cells, place in blocks:
            values = [_number(cell) if positions is None else _find(cell, positions) for cell in cells]
            if None in values:
                wanted = "a number" if classes is None else f"a class, {listing(list(map(str, classes)))},"
                row = values.index(None)
                raise DataError(f"{place(row)}: expected {wanted} as the label, got {cells[row]!r:.60}")
            y += values
        if not y:
            raise DataError(f"{path} has no rows")
        return np.array(y), None


def _number(cell: Any) -> float | None:
    return float(cell) if isinstance(cell, int | float) and np.isfinite(float(cell)) else None


def _positions_of(classes: NDArray[Any]) -> dict[Any, int]:
    """Each class under its value, and under the texts that files have for it."""
    values = classes.tolist()
    texts = {str(value).strip(): position for position, value in enumerate(values)}
    if classes.dtype == bool:
        texts |= {
            text: i for i, v in enumerate(values) for text in (str(v).lower(), str(v).upper(), f"{v:d}")
        }
    return texts | {value: position for position, value in enumerate(values)}


def _find(cell: Any, positions: dict[Any, int]) -> int | None:
    if isinstance(cell, list | dict):  # Parquet may hold anything
        return None
    return positions.get(cell, positions.get(str(cell).strip()))
