"""A first look at a user's table, before there is a model to say how its columns are read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from flatwood.data.files import DataFile, as_file_or_rows
from flatwood.data.streams import Stream, is_file
from flatwood.data.tables import open_table
from flatwood.data.tables.fields import Field, find_columns, names_of
from flatwood.errors import Place


def first_columns(data: Any, names: Sequence[str | None]) -> list[Any]:
    """The named columns of a table, or of a file's first block. Names that are None go by position.

    Gives none for rows that are no table, or that can be read only once. A CSV file's cells stay texts.
    """
    fields = [Field(name, "verbatim") for name in names]
    data = as_file_or_rows(data)
    if isinstance(data, DataFile):
        return _from_file(data, fields)
    # PyArrow's `columns` are not their names.
    header = getattr(data, "column_names", None) or getattr(data, "columns", ())
    keys = list(data if isinstance(data, Mapping) else header)
    if keys and all(isinstance(name, str) for name in (*keys, *names)):
        keys = [keys[at] for at in find_columns(keys, names_of(fields), Place("in the data"))]
    return [data[key] for key in keys] if len(keys) == len(names) else []


def feature_names(data: Any) -> list[str] | None:
    """The header of a table's file, without its index and the columns that the user sets aside."""
    data = as_file_or_rows(data)
    if (
        not (isinstance(data, DataFile) and is_file(data.path))
        or (stream := Stream(data.path)).format == "svmlight"
    ):
        return None
    table = open_table(stream, replace(data, note=lambda text: None))
    aside = table.index | set(map(table.position_of, data.non_features))
    names = [name for at, name in enumerate(table.names) if at not in aside]
    return names if table.has_header else None


def _from_file(data: DataFile, fields: Sequence[Field]) -> list[Any]:
    if not is_file(data.path) or (stream := Stream(data.path)).format == "svmlight":
        return []
    table = open_table(stream, replace(data, note=lambda text: None), fields)
    block = next(table.read(fields, table.locate(fields)), None)
    return block.table.columns if block else []
