"""A compiled file as the commands use it: loaded, and fed from a data file."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood.cli.console import note
from flatwood.data.fields import Field
from flatwood.data.streams import name_of
from flatwood.data.tables import format_of, read_table
from flatwood.data.texts import read_texts
from flatwood.errors import DataError, FlatwoodError, ModelError, UsageError
from flatwood_runtime import LoadError
from flatwood_runtime.description import read_values
from flatwood_runtime.files import check_image
from flatwood_runtime.loader import load_bytes

# A model that takes no sparse input gets an svmlight file in dense blocks of this many cells.
DENSE_BLOCK_CELLS = 1 << 21
# The hashes of "0" and "1", as which CatBoost knows booleans. A file spells them False and True.
BOOLEAN_HASHES = frozenset({-1438285038, 1121341681})


@dataclass(frozen=True)
class DataFile:
    """A file of rows, and the user's answers to what it leaves open."""

    path: str
    header: bool | None
    decimal: str | None
    first_feature: int | None
    column: str | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """X: a PyArrow table, a CSR matrix or an array. place: says where one of its rows is in the file."""

    X: Any
    place: Callable[[int], str]

    def in_parts(self, size: int) -> Iterator["Rows"]:
        for start in range(0, self.X.shape[0], size):
            yield Rows(self.X[start : start + size], partial(_shifted, self.place, start))

    @contextmanager
    def located_errors(self) -> Iterator[None]:
        """Restates the predictor's "row 7, column 3 ('age'): ..." with the row's place in the file."""
        try:
            yield
        except FlatwoodError:
            raise
        except ValueError as error:
            found = re.match(r"row (\d+), column (\d+)(?: \((.*?)\))?: (.*)", str(error), re.DOTALL)
            if not found:
                raise DataError(f"{self.place(0)} or below: {error}") from None
            row, column, name, problem = found.groups()
            raise DataError(f"{self.place(int(row))}, column {name or int(column) + 1}: {problem}") from None


@contextmanager
def load_errors() -> Iterator[None]:
    try:
        yield
    except LoadError as error:
        raise ModelError(str(error)) from None


class CompiledFile:
    """
    names: the model's column names, if it has any.
    encodings, categories: for each category column, its kind in `ir.Categories` and its known values.
    """

    def __init__(self, path: Path) -> None:
        image = path.read_bytes()
        with load_errors():
            self._schema = check_image(image, str(path))["input"]
            self.predictor = load_bytes(image, name=str(path))
        self.names: list[str] | None = self._schema["names"]
        self.takes_text = "text" in self._schema
        self.refuses_dense = "refuses_dense" in self._schema
        self.absent: float | str = self._schema["absent"]
        stored = {run["column"]: run["categories"] for run in self._schema["columns"] if "categories" in run}
        self.encodings: dict[int, str] = {column: entry["kind"] for column, entry in stored.items()}
        self.categories = {column: read_values(entry["values"]) for column, entry in stored.items()}
        runs = self._schema["columns"]
        self._ignored = {run["column"] + i for run in runs if "ignored" in run for i in range(run["count"])}
        self._imputed = {run["column"] for run in runs if run["missing"] == "accepted"}.intersection(stored)
        # scikit-learn tells None from NaN, and an empty cell was NaN to it unless it learned None.
        self._wants_nan = [
            column
            for column, entry in stored.items()
            if entry["none"] != "missing" and None not in self.categories[column]
        ]

    def read(self, data: DataFile) -> Iterator[Rows]:
        if self.takes_text:
            blocks_of_texts = read_texts(data.path, data.column, data.header, note)
            return (Rows(np.array(texts, object), place) for texts, place in blocks_of_texts)
        if data.column is not None:
            raise UsageError("--column is for models that take texts; leave it out")
        if format_of(data.path) == "svmlight":
            return self._read_svmlight(data)
        if self.refuses_dense:
            raise DataError(f"this model takes sparse rows only; convert {name_of(data.path)} to svmlight")
        fields = [self._field(column) for column in range(self.predictor.n_features_in_)]
        wider_rows = self._schema["wider_rows"]
        blocks = read_table(
            data.path, fields, header=data.header, decimal=data.decimal, wider_rows=wider_rows, note=note
        )
        return (Rows(block.table, block.place) for block in blocks)

    def first_feature(self, data: DataFile) -> int | None:
        """The number of column 0 in an svmlight file, if the user or the model says."""
        return self._schema["first_feature"] if data.first_feature is None else data.first_feature

    def for_predictor(self, X: Any) -> Any:
        """A block's rows, as they stand unless a null in them would be taken for Python's None."""
        if not hasattr(X, "column_names") or not any(X.column(i).null_count for i in self._wants_nan):
            return X
        columns = self.columns_of(X)
        return dict(zip(self.names, columns, strict=True)) if self.names else np.array(columns, object).T

    def dense(self, X: Any) -> NDArray[np.float64]:
        """Sparse rows as an array, with NaN where this model takes absent as missing."""
        entries = X.tocoo()
        dense = np.full(X.shape, np.nan if self.absent == "missing" else 0.0)
        dense[entries.row, entries.col] = entries.data
        return dense

    def columns_of(self, table: Any) -> list[NDArray[Any]]:
        """A PyArrow table's columns, with NaN where a value is missing."""
        columns = [np.asarray(column) for column in table.columns]
        for i, values in enumerate(columns):
            if (
                values.dtype == object
                and table.column(i).null_count
                and None not in self.categories.get(i, ())
            ):
                columns[i] = np.where(table.column(i).is_null(), np.nan, values)
        return columns

    def for_library(self, columns: list[NDArray[Any]], with_names: bool) -> Any:
        """The input that the source library expects: an array, or a DataFrame for names and labels."""
        if set(self.encodings.values()) <= {"numeric"} and not (with_names and self.names):
            return np.array(columns, np.float64).T.copy()
        if not find_spec("pandas"):
            raise DataError("this model's library takes its rows as a DataFrame; run: pip install pandas")
        import pandas as pd

        series: list[Any] = list(columns)
        for column in (column for column, encoding in self.encodings.items() if encoding == "coded"):
            known = pd.Index(self.categories[column])
            series[column] = pd.Categorical.from_codes(known.get_indexer(columns[column]), known)
        return pd.DataFrame(dict(zip(self.names or range(len(series)), series, strict=True)))

    def _field(self, column: int) -> Field:
        name = self.names[column] if self.names else None
        if column in self._ignored:
            return Field(name, "ignored")
        if self.encodings.get(column) == "hashed":
            if column in self._imputed:
                return Field(name, "text")  # the imputer was fitted on the missing values that pandas read
            hashes = set(self.categories[column])
            return Field(name, "integer" if hashes and hashes <= BOOLEAN_HASHES else "verbatim")
        known = [value for value in self.categories.get(column, ()) if value is not None and value == value]
        texts = frozenset(value for value in known if isinstance(value, str))
        if texts and len(texts) < len(known):
            raise DataError(
                f"the categories of column {name or column + 1} mix texts and numbers, which a file "
                "cannot tell apart; score a DataFrame from Python"
            )
        return Field(name, "text", texts) if texts else Field(name, "integer" if known else "number")

    def _read_svmlight(self, data: DataFile) -> Iterator[Rows]:
        from flatwood.data.svmlight import read_blocks

        width, name = self.predictor.n_features_in_, name_of(data.path)
        takes_sparse = self._schema["absent"] != "refused"
        must_explain = self._schema["absent"] == "missing"
        for block in read_blocks(
            data.path, width, self.first_feature(data), wider_rows=self._schema["wider_rows"]
        ):
            n_rows = block.X.shape[0]
            if must_explain and block.X.nnz < n_rows * width:
                note(f"{name}: as in its library, this model takes an absent feature as missing, not as 0")
                must_explain = False
            size = n_rows if takes_sparse else max(DENSE_BLOCK_CELLS // width, 1)
            for start in range(0, n_rows, size):
                X = block.X if takes_sparse else block.X[start : start + size].toarray()
                yield Rows(X, partial(_line_of, name, block.lines[start:]))


def _shifted(place: Callable[[int], str], start: int, row: int) -> str:
    return place(start + row)


def _line_of(file_name: str, lines: NDArray[Any], row: int) -> str:
    return f"{file_name}, line {lines[row]}"
