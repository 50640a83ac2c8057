"""Files of texts: one on each line, or one column of a table."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from flatwood.data.fields import Field, listing
from flatwood.data.streams import FilePath, line_blocks, name_of
from flatwood.data.tables import column_names, format_of, read_table
from flatwood.errors import DataError, UsageError

# Some texts, and where each of them is in the file.
TextBlock: TypeAlias = tuple[list[str], Callable[[int], str]]

TABLE_NAME = re.compile(r"\.(csv|tsv)(\.(gz|bz2|xz))?\Z", re.IGNORECASE)
MAX_COLUMN_NUMBER = 100_000


def read_texts(
    path: FilePath, column: str | None, header: bool | None, note: Callable[[str], None]
) -> Iterator[TextBlock]:
    """column: its name in the table's header, or its number from 1. An empty cell is an empty text."""
    if column is not None:
        return _read_column(path, column, header, note)
    if TABLE_NAME.search(os.fspath(path)) or format_of(path) == "parquet":
        raise UsageError(
            f"{name_of(path)} is a table that starts with {listing(column_names(path))}; "
            "say which column holds the texts, with --column NAME or --column NUMBER"
        )
    return _read_lines(path, bool(header), note)


def _read_lines(path: FilePath, has_header: bool, note: Callable[[str], None]) -> Iterator[TextBlock]:
    first_line, n_blank = 1, 0
    for block in line_blocks(path):
        lines = bytes(block).splitlines()
        if has_header and first_line == 1:
            lines, first_line = lines[1:], 2
        place, texts = partial(_place_of_line, name_of(path), first_line), []
        for line in lines:
            try:
                texts.append(line.decode())
            except UnicodeDecodeError:
                raise DataError(f"{place(len(texts))} is not UTF-8; save the file as UTF-8") from None
        first_line += len(lines)
        n_blank += sum(not text.strip() for text in texts)
        if texts:
            yield texts, place
    if n_blank:
        note(f"{name_of(path)}: {n_blank:,} of its lines are blank; each gets the answer for an empty text")


def _read_column(
    path: FilePath, column: str, header: bool | None, note: Callable[[str], None]
) -> Iterator[TextBlock]:
    fields = [Field(column, "verbatim")]
    if column.isdecimal():
        if not 0 < int(column) <= MAX_COLUMN_NUMBER:
            raise UsageError(f"expected a column number from 1 to {MAX_COLUMN_NUMBER:,}, got {column}")
        if header is None and format_of(path) != "parquet":
            raise UsageError("any text could be a header; with a column number, pass --header or --no-header")
        fields = [Field(None, "ignored")] * (int(column) - 1) + [Field(None, "verbatim")]
    for block in read_table(path, fields, header=header, decimal=".", wider_rows=True, note=note):
        texts = ["" if text is None else text for text in block.table.column(len(fields) - 1).to_pylist()]
        if texts and not all(isinstance(text, str) for text in texts):
            raise DataError(f"{name_of(path)}: column {column} does not hold texts; choose another")
        yield texts, block.place


def _place_of_line(file_name: str, first_line: int, row: int) -> str:
    return f"{file_name}, line {first_line + row}"
