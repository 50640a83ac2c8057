"""CSV, TSV and Parquet files, in blocks of rows and bounded memory."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, TypeAlias

from flatwood.data.fields import (
    Field,
    TableBlock,
    fields_by_position,
    find_columns,
    find_fields,
    first_columns,
    names_of,
)
from flatwood.data.streams import STANDARD_INPUT, FilePath, line_blocks, name_of
from flatwood.errors import DataError, UsageError

Format: TypeAlias = Literal["csv", "parquet", "svmlight"]

HEAD_BYTES = 1 << 16
PARQUET_BLOCK_CELLS = 1 << 20
SVMLIGHT_LINE = re.compile(
    rb"\A(?:\s*#.*|\s*[-+.\de]+[ \t]*\r?$)*+\s*(?:[-+.\deE]+[ \t]+)?(?:qid:\S|\d+:[-+.\w]+\s)", re.M
)


def format_of(path: FilePath) -> Format:
    """What a file holds, by its first bytes. A named pipe, whose bytes cannot be put back, counts as CSV."""
    if os.fspath(path) == STANDARD_INPUT:
        head = sys.stdin.buffer.peek(HEAD_BYTES) if hasattr(sys.stdin.buffer, "peek") else b""
    elif Path(path).is_fifo():
        return "csv"
    else:
        with Path(path).open("rb") as file:
            head = file.read(4)
        if head != b"PAR1":
            head = next((bytes(block[:HEAD_BYTES]) for block in line_blocks(path)), b"")
    if head.startswith(b"PAR1"):
        return "parquet"
    return "svmlight" if SVMLIGHT_LINE.match(head) else "csv"


def read_table(
    path: FilePath,
    fields: Sequence[Field],
    *,
    header: bool | None = None,
    decimal: str | None = None,
    wider_rows: bool = False,
    note: Callable[[str], None] = lambda text: None,
) -> Iterator[TableBlock]:
    """Read the given columns, by name if they have names. A CSV file may be compressed, or "-".

    header, decimal: whether a CSV file has a header, and its decimal mark. None leaves it to the file,
        which is refused if it can be read in two ways.
    wider_rows: columns that have no names may be followed by others.
    note: is told what was assumed about the file.
    """
    _require_pyarrow(path)
    if decimal not in (None, ".", ","):
        raise UsageError(f"the decimal mark is '.' or ',', not {decimal!r}")
    if format_of(path) == "parquet":
        return _read_parquet(path, fields, wider_rows, note)
    from flatwood.data.csv_rows import read_csv

    return read_csv(path, fields, header, decimal, wider_rows, note)


def column_names(path: FilePath) -> list[str]:
    """The names in a file's header, which in a CSV file must be the first line."""
    _require_pyarrow(path)
    if format_of(path) == "parquet":
        return _data_columns(_open_parquet(path))
    from flatwood.data.csv_header import first_record
    from flatwood.data.csv_rows import text_blocks

    return first_record(next(text_blocks(path)).text, name_of(path)).cells


def _require_pyarrow(path: FilePath) -> None:
    if not find_spec("pyarrow"):
        raise DataError(f"reading {name_of(path)} needs PyArrow; run: pip install 'flatwood[tables]'")


def _open_parquet(path: FilePath) -> Any:
    import pyarrow as pa
    import pyarrow.parquet

    if os.fspath(path) == STANDARD_INPUT:
        raise DataError("Parquet cannot be read from standard input; name the file")
    try:
        return pyarrow.parquet.ParquetFile(pa.OSFile(os.fspath(path)), buffer_size=1 << 16, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{name_of(path)} is damaged or cut short: {error}") from None


def _data_columns(file: Any) -> list[str]:
    """The columns of a Parquet file, without the index that pandas stores beside them."""
    index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    return [name for name in file.schema_arrow.names if name not in index]


def _read_parquet(
    path: FilePath, fields: Sequence[Field], wider_rows: bool, note: Callable[[str], None]
) -> Iterator[TableBlock]:
    import pyarrow as pa

    file, name = _open_parquet(path), name_of(path)
    if fields[0].name is None:
        stored = _data_columns(file)
        positions = fields_by_position(
            first_columns(len(stored), len(fields), wider_rows, name, note), fields
        )
        find_columns(stored, stored[: len(fields)], name)  # PyArrow picks columns by name, so none may repeat
        note(f"{name}: the model has no column names, so columns are taken by position")
    else:
        stored = file.schema_arrow.names
        positions = find_fields(stored, fields, name)
    wanted, n_rows = [stored[position] for position in positions if position is not None], 0
    try:
        for batch in file.iter_batches(max(PARQUET_BLOCK_CELLS // len(fields), 64), columns=wanted):
            columns = [
                pa.nulls(len(batch), pa.float64()) if at is None else batch[stored[at]] for at in positions
            ]
            table = pa.table(columns, names=names_of(fields))
            yield TableBlock(table, partial(_place_of_row, name, n_rows))
            n_rows += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{name} is damaged below row {n_rows:,}: {error}") from None


def _place_of_row(file_name: str, n_rows_above: int, row: int) -> str:
    return f"{file_name}, row {n_rows_above + row + 1}"
