"""A whole file of judged rows, as dense arrays."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from flatwood.data.dense import DenseRows
from flatwood.data.fields import Field, TableBlock, find_columns, listing, loosely
from flatwood.data.queries import Labels, check_grades, ids_of
from flatwood.data.streams import STANDARD_INPUT, FilePath, line_blocks, name_of
from flatwood.data.svmlight import read_blocks
from flatwood.data.tables import column_names, format_of, read_table
from flatwood.errors import DataError, UsageError

# Public ranking sets have at most 700 features.
MAX_DENSE_FEATURES = 100_000
LABEL_NAMES = ("label", "grade", "relevance", "target", "y")
QUERY_NAMES = ("qid", "query", "query_id")


class Judged(NamedTuple):
    """X: (rows, features). y: (rows,) float64 grades. qid: (rows,) integers, or text."""

    X: NDArray[Any]
    y: NDArray[np.float64]
    qid: NDArray[Any]


@dataclass(frozen=True)
class Columns:
    """The role of each column of a table."""

    label: str
    query: str
    features: list[str]


def read_ranking(
    path: FilePath,
    n_features: int | None = None,
    *,
    first_feature: int = 1,
    label: str | None = None,
    query: str | None = None,
    features: Sequence[str] | None = None,
    decimal: str | None = None,
    dtype: DTypeLike = np.float64,
) -> Judged:
    """Read `X, y, qid`, in the file's order, from svmlight or LETOR text, or a CSV, TSV or Parquet table.

    n_features: the width of X, such as the training file's. By default, what this file needs.
    first_feature: in svmlight, the number of the feature in column 0. An absent feature is 0.
    label, query, features: in a table, the names of those columns; see `columns_of`. An empty cell is NaN.
    decimal: a CSV file's decimal mark, if it could be either.
    dtype: of X; float32 halves the memory.
    """
    rows = DenseRows(dtype, name_of(path))
    if not is_table(path):
        labels, limit = Labels(path), max(MAX_DENSE_FEATURES, n_features or 0)
        for block in read_blocks(path, n_features, first_feature, max_feature=limit):
            labels.add(block)
            rows.add(block.X)
        return Judged(rows.finish(), *labels.finish())
    columns = columns_of(path, label, query)
    features = columns.features if features is None else features
    if not features or n_features not in (None, len(features)):
        raise DataError(f"expected {n_features or 'some'} feature columns in {path}, got {len(features)}")
    y, qid = read_table_judgements(path, columns, decimal)
    try:
        for table in read_table(path, [Field(name) for name in features], decimal=decimal):
            rows.add(np.column_stack([_numbers(table, column) for column in range(len(features))]))
    except DataError as error:
        if "expected a number" not in str(error):
            raise
        raise DataError(f"{error}. If it is no feature, pass --ignore (in Python, features=)") from None
    return Judged(rows.finish(), y, qid)


def is_table(path: FilePath) -> bool:
    """A table is read twice, so a pipe is never one. Nor is svmlight with a faulty first line."""
    if os.fspath(path) == STANDARD_INPUT or not Path(path).is_file():
        return False
    if (kind := format_of(path)) != "csv":
        return kind == "parquet"
    head = next((bytes(block[:4096]) for block in line_blocks(path)), b"")
    return bool(re.search(rb"[,;|\t]", head)) and not re.search(rb"\sqid:|\s\d+:\S+\s+\d+:", head)


def columns_of(
    path: FilePath, label: str | None = None, query: str | None = None, ignore: Sequence[str] = ()
) -> Columns:
    """The label and the query default to the one column with a usual name. The rest are features."""
    # A column without a name is the index that pandas writes.
    header = [name for name in column_names(path) if name.strip()]
    label = find_role(header, label, "label", LABEL_NAMES, name_of(path))
    query = find_role(header, query, "query", QUERY_NAMES, name_of(path))
    if label == query:
        raise UsageError(f"{label!r} cannot be both the label and the query")
    ignored = find_columns(header, list(dict.fromkeys(ignore)), name_of(path))
    taken = {label, query, *(header[position] for position in ignored)}
    return Columns(label, query, [name for name in header if name not in taken])


def find_role(header: list[str], name: str | None, role: str, usual: Sequence[str], place: str) -> str:
    """The column called `name`, or else the only one with a usual name."""
    if name is not None:
        return header[find_columns(header, [name], place)[0]]
    found = [cell for cell in header if loosely(cell) in usual]
    if len(found) != 1:
        raise DataError(
            f"{place}: name the {role} column with --{role} (in Python, {role}=); "
            f"it could be {listing(found or header)}. The header must be the first line"
        )
    return found[0]


def read_svmlight_judgements(path: FilePath) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Each row's grade and query, however the features are numbered."""
    labels = Labels(path)
    for block in read_blocks(path, first_feature=0):
        labels.add(block)
    return labels.finish()


def read_table_judgements(
    path: FilePath, columns: Columns, decimal: str | None
) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Each row's grade and query."""
    grades, queries = [], []
    for block in read_table(path, [Field(columns.label), Field(columns.query, "verbatim")], decimal=decimal):
        grades.append(_numbers(block, 0))
        check_grades(grades[-1], block.place)
        cells = block.table[1].to_pylist()
        ids = [b"" if cell is None or cell != cell else str(cell).strip().encode() for cell in cells]
        if not all(ids):
            raise DataError(f"{block.place(ids.index(b''))}: expected a query in {columns.query!r}")
        queries += ids
    if not queries:
        raise DataError(f"{path} has no rows")
    return np.concatenate(grades), ids_of(queries)


def _numbers(block: TableBlock, column: int) -> NDArray[np.float64]:
    import pyarrow as pa

    try:
        numbers: NDArray[np.float64] = block.table[column].cast(pa.float64(), safe=False).to_numpy()
    except pa.ArrowException as error:
        name = block.table.column_names[column]
        raise DataError(f"{block.place(0)} or below: expected a number in {name!r}: {error}") from None
    return numbers
