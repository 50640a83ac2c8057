"""Works out from the first lines of a CSV file its delimiter, its header, and where its rows start."""

import csv
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TypeAlias

from flatwood.data.files import DataFile
from flatwood.data.tables.csv_cells import is_number
from flatwood.data.tables.fields import Field, listing, names_of
from flatwood.data.tables.names import LABEL_NAMES, QUERY_NAMES, normalise
from flatwood.errors import DataError, Place

DELIMITERS = "\t;|, "
# A header is looked for this far down, below titles, comments and a spreadsheet's `sep=;`.
MAX_LINES_ABOVE_HEADER = 100
# Whether a line is a header is decided on this many of its numeric columns.
MAX_CELLS_TRIED = 200


@dataclass(frozen=True)
class Layout:
    """How a CSV file is laid out.

    n_columns: of every line.
    header: its cells, or None if there is none.
    first_line: of the table, from 1.
    n_skipped: the lines before the first row.
    is_padded: the header shows that a space follows each delimiter, and the model's names do not.
    """

    delimiter: str
    n_columns: int
    header: list[str] | None
    first_line: int
    n_skipped: int
    is_padded: bool = False


@dataclass(frozen=True)
class Record:
    """The cells of lines `first_line` to `last_line`, which count from 1, if `delimiter` parts them."""

    delimiter: str
    cells: list[str]
    first_line: int
    last_line: int


# A file's first records under each delimiter that gives it any.
Parses: TypeAlias = dict[str, list[Record]]


def find_layout(text: str, fields: Sequence[Field], data: DataFile, file_name: str) -> Layout:
    """Work out the layout from a file's first lines, or refuse one that could be read in two ways.

    fields: the model's, if there is one.
    """
    parses = _parses(text)
    names = [field.name for field in fields if field.name is not None]
    header = None
    if data.header is not False:
        wanted = [*names, *(name for name in data.non_features if not name.isdecimal())]
        header = _header_naming(wanted, parses) or _header_below_titles(parses)
    first = header or _first_record(parses, file_name, len(fields))
    cells, place = first.cells, Place(file_name, first.first_line)
    has_header = bool(header) or (_reads_as_header(cells, fields) if data.header is None else data.header)
    if names and not header and has_header is not False:
        raise DataError.at(
            place,
            f"expected a header with {listing(names_of(fields))}, got {listing(cells)}. "
            "If the file has no header, and the model's columns in order, pass --no-header",
        )
    if has_header is None:
        raise DataError.at(
            place, f"{listing(cells)} could be a header or a row; pass --header or --no-header"
        )
    if not has_header:
        return Layout(first.delimiter, len(cells), None, first.first_line, first.first_line - 1)

    above = [record for record in parses[first.delimiter] if record.first_line < first.first_line]
    if row := next((record for record in above if _could_be_a_row(record.cells, len(cells))), None):
        place = Place(file_name, row.first_line)
        raise DataError(
            f"{place} looks like a row, but line {first.first_line} like the header; "
            "remove the lines above the header, or pass --no-header if there is none",
            place,
        )
    if above:
        data.note(f"{file_name}: skipped the lines above the header on line {first.first_line}")
    spaced = {cell.startswith(" ") for cell in cells[1:]} == {True}
    is_padded = spaced and not any(name.startswith((" ", "_")) for name in names)
    return Layout(first.delimiter, len(cells), cells, first.first_line, first.last_line, is_padded)


def shows_a_header(text: str) -> bool:
    """Whether a text of unknown kind leaves no doubt that it is a table with a header."""
    parses = _parses(text)
    header = _header_naming([], parses) or _header_below_titles(parses, or_first=True)
    if header is None or header.delimiter == " ":
        return False
    # The last record may be cut short.
    below = [record for record in parses[header.delimiter] if record.first_line > header.first_line]
    return all(len(record.cells) == len(header.cells) for record in below[:-1])


def _header_naming(wanted: Sequence[str], parses: Parses) -> Record | None:
    """The line that holds the most of these names. Of equals, one that is as wide as the next line."""
    names = set(map(normalise, wanted))

    def count(record: Record) -> int:
        cells = set(map(normalise, record.cells))
        roles = [cells.intersection(usual) for usual in (LABEL_NAMES, QUERY_NAMES)]
        # Either of the usual names alone could be a value, as "y" is.
        return len(cells & names) + 2 * all(roles)

    candidates = [
        (record, below is None or len(below.cells) == len(record.cells))
        for records in parses.values()
        for record, below in zip(records, [*records[1:], None], strict=False)
    ]
    # Spaces part the words of any title.
    found = [(record, fits) for record, fits in candidates if fits or record.delimiter != " "]
    found.sort(key=lambda pair: (-count(pair[0]), not pair[1], _preference(pair[0])))
    return found[0][0] if found and count(found[0][0]) else None


def _header_below_titles(parses: Parses, or_first: bool = False) -> Record | None:
    """A line of words that is as wide as the table, with shorter lines above it and a number below."""
    for delimiter, records in parses.items():
        width = Counter(len(record.cells) for record in reversed(records)).most_common(1)[0][0]
        for record, below in pairwise(records) if width > 1 and delimiter != " " else ():
            if len(record.cells) == width and all(map(str.strip, record.cells[1:])):
                is_header = not _has_a_number(record.cells) and _has_a_number(below.cells)
                return record if is_header and (or_first or record is not records[0]) else None
            if _could_be_a_row(record.cells, width):
                break
    return None


def _could_be_a_row(cells: Sequence[str], width: int) -> bool:
    """A spreadsheet pads a title to the table's width, but it starts with a word and is mostly empty."""
    filled = [cell for cell in cells if cell.strip()]
    is_full = len(filled) > max(2, width / 2)
    is_lone = len(filled) == 1 < width
    return len(cells) == width and not is_lone and _has_a_number(filled if is_full else filled[:1])


def _has_a_number(cells: Sequence[str]) -> bool:
    return any(map(is_number, cells[:MAX_CELLS_TRIED]))


def _first_record(parses: Parses, file_name: str, n_columns: int) -> Record:
    """The first line that is not blank, under the delimiter that gives it `n_columns` cells, or the most."""
    firsts = [records[0] for records in parses.values()]
    if not firsts:
        raise DataError(f"{file_name} does not start with a line of a table, so it has no rows")
    parted = [record for record in firsts if len(record.cells) > 1]
    parted = [record for record in parted if record.delimiter != " "] or parted
    best = max(parted, key=lambda record: (len(record.cells) == n_columns, len(record.cells)), default=None)
    return best or min(firsts, key=_preference)


def _preference(record: Record) -> tuple[int, bool]:
    """Earlier lines come first, and the comma where a line has one cell under any delimiter."""
    return record.first_line, record.delimiter != ","


def _parses(text: str) -> Parses:
    return {delimiter: records for delimiter in DELIMITERS if (records := _first_records(text, delimiter))}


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
    # pandas writes its index as a first column whose name is empty.
    has_index = len(cells) > max(len(fields), 1) and not cells[0] and cells[1]
    if has_index and _reads_as_header(cells[1:], fields):
        return True
    fields = fields or [Field(None)] * len(cells)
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
