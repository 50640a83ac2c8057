"""Works out from the first lines of a CSV file its delimiter, and which column is which."""

import csv
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from flatwood.data.cells import is_number
from flatwood.data.fields import (
    Field,
    fields_by_position,
    find_fields,
    first_columns,
    listing,
    loosely,
    names_of,
)
from flatwood.errors import DataError

DELIMITERS = "\t;|, "
# A header is looked for this far down, below titles, comments and a spreadsheet's `sep=;`.
MAX_LINES_ABOVE_HEADER = 20
# Whether a line is a header is decided on this many of its numeric columns.
MAX_CELLS_TRIED = 200


@dataclass(frozen=True)
class Layout:
    """
    n_columns: of every line.
    positions: the column of each field, or None if it is ignored.
    n_skipped: the lines before the first row.
    is_padded: the header shows that a space follows each delimiter, and the model's names do not.
    """

    delimiter: str
    n_columns: int
    positions: list[int | None]
    n_skipped: int
    is_padded: bool = False


@dataclass(frozen=True)
class Record:
    """The cells of lines `first_line` to `last_line`, which count from 1, if `delimiter` parts them."""

    delimiter: str
    cells: list[str]
    first_line: int
    last_line: int


def find_layout(
    text: str,
    fields: Sequence[Field],
    header: bool | None,
    wider_rows: bool,
    file_name: str,
    note: Callable[[str], None],
) -> Layout:
    """`header` says whether the file has one. If it is None, the first line must leave no doubt."""
    readings = [_first_records(text, delimiter) for delimiter in DELIMITERS]
    is_named = fields[0].name is not None
    if is_named and header is not False:
        wanted = set(map(loosely, names_of(fields)))
        records = sorted((record for reading in readings for record in reading), key=_preference)
        best = max(records, key=lambda r: len(wanted.intersection(map(loosely, r.cells))), default=None)
        if best and wanted.intersection(map(loosely, best.cells)):
            positions = find_fields(best.cells, fields, f"{file_name}, line {best.first_line}")
            if best is not readings[DELIMITERS.index(best.delimiter)][0]:
                note(f"{file_name}: skipped the lines above the header on line {best.first_line}")
            spaced = {cell.startswith(" ") for cell in best.cells[1:]} == {True}
            is_padded = spaced and not any(name.startswith((" ", "_")) for name in names_of(fields))
            return Layout(best.delimiter, len(best.cells), positions, best.last_line, is_padded)

    first = first_record(text, file_name, len(fields))
    cells, place = first.cells, f"{file_name}, line {first.first_line}"
    # pandas writes its index as a first column whose name is empty.
    may_have_index = len(cells) > len(fields) and not cells[0] and header is not False
    has_index = may_have_index and bool(header or _reads_as_header(cells[1:], fields))
    if header is None:
        header = has_index or _reads_as_header(cells, fields)
    if is_named and header is not False:
        raise DataError(
            f"{place}: expected a header with {listing(names_of(fields))}, got {listing(cells)}. "
            "If the file has no header, and the model's columns in order, pass --no-header"
        )
    taken = first_columns(len(cells) - has_index, len(fields), wider_rows, place, note)
    if header is None:
        raise DataError(f"{place}: {listing(cells)} could be a header or a row; pass --header or --no-header")
    if header or is_named:
        reason = "the model has no column names" if header else "there is no header"
        note(f"{file_name}: {reason}, so columns are taken by position")
    n_skipped = first.last_line if header else first.first_line - 1
    positions = fields_by_position([position + has_index for position in taken], fields)
    return Layout(first.delimiter, len(cells), positions, n_skipped)


def first_record(text: str, file_name: str, n_columns: int | None = None) -> Record:
    """The first line that is not blank, under the delimiter that gives it `n_columns` cells, or the most."""
    firsts = [record for delimiter in DELIMITERS for record in _first_records(text, delimiter)[:1]]
    if not firsts:
        raise DataError(f"{file_name} does not start with a line of a table")
    parted = [record for record in firsts if len(record.cells) > 1]
    parted = [record for record in parted if record.delimiter != " "] or parted
    best = max(parted, key=lambda record: (len(record.cells) == n_columns, len(record.cells)), default=None)
    return best or min(firsts, key=_preference)


def _preference(record: Record) -> tuple[int, bool]:
    """Earlier lines come first, and the comma where a line has one cell under any delimiter."""
    return record.first_line, record.delimiter != ","


def _first_records(text: str, delimiter: str) -> list[Record]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    records, line = [], 0
    try:
        for cells in islice(
            reader, MAX_LINES_ABOVE_HEADER + text[: len(text) - len(text.lstrip())].count("\n")
        ):
            if "".join(cells).strip() or (len(cells) > 1 and delimiter != " "):
                records.append(Record(delimiter, cells, line + 1, reader.line_num))
            line = reader.line_num
    except csv.Error:
        pass  # a cell past the module's size limit, which the right delimiter does not give
    return records


def _reads_as_header(cells: Sequence[str], fields: Sequence[Field]) -> bool | None:
    """True if no cell can be a value, False if all can, and None if that leaves a doubt."""
    if len(cells) > 1 and list(cells) == [str(position) for position in range(len(cells))]:
        # This is what pandas calls columns that have no names, but a short row can hold the same.
        return True if len(cells) > 3 else None
    pairs = list(zip(cells, fields, strict=False))
    numeric = [cell for cell, field in pairs if field.is_numeric][:MAX_CELLS_TRIED]
    verdicts = set(map(is_number, numeric))
    if any(cell in field.known for cell, field in pairs):
        verdicts.add(True)
    if verdicts == {False}:
        return True
    return False if False not in verdicts and verdicts else None
