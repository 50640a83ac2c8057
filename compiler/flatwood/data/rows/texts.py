"""Files of texts: one on each line, or one column of a table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from flatwood.data.files import DataFile
from flatwood.data.streams import Stream
from flatwood.data.tables import is_plainly_a_table, open_table
from flatwood.data.tables.fields import Field, listing
from flatwood.errors import DataError, Place, UsageError

# Some texts, where each of them is in the file, and the columns that are kept.
TextBlock: TypeAlias = tuple[list[str], Callable[[int], Place], Mapping[str, Any]]


def read_texts(stream: Stream, data: DataFile, fill: str | None = None) -> Iterator[TextBlock]:
    """Blocks of a text model's input.

    fill: what the model puts for a missing text. Without one, an empty cell of a CSV file is an empty text.
    """
    if data.column is not None:
        return _read_column(stream, data, data.column, fill)
    if is_plainly_a_table(stream, data):
        names = open_table(stream, replace(data, header=True)).names
        raise UsageError(
            f"{stream.name} is a table that starts with {listing(names)}; "
            "say which column holds the texts, with --column NAME or --column NUMBER. If each line is "
            "a text, name the file .txt and pass --no-header"
        )
    stream.refuse_keeping()
    return _read_lines(stream, bool(data.header), data.note)


def _read_lines(stream: Stream, has_header: bool, note: Callable[[str], None]) -> Iterator[TextBlock]:
    first_line, n_blank = 1, 0
    for block in stream.blocks():
        lines = bytes(block).splitlines()
        if has_header and first_line == 1:
            lines, first_line = lines[1:], 2
        place, texts = partial(_place_of_line, stream.name, first_line), []
        for line in lines:
            try:
                texts.append(line.decode())
            except UnicodeDecodeError:
                line_place = place(len(texts))
                raise DataError(f"{line_place} is not UTF-8; save the file as UTF-8", line_place) from None
        first_line += len(lines)
        n_blank += sum(not text.strip() for text in texts)
        if texts:
            yield texts, place, {}
    if n_blank:
        note(f"{stream.name}: {n_blank:,} of its lines are blank; each gets the answer for an empty text")


def _read_column(stream: Stream, data: DataFile, column: str, fill: str | None) -> Iterator[TextBlock]:
    is_csv = stream.format in ("csv", "svmlight")
    fill = "" if fill is None and is_csv else fill
    if column.isdecimal():
        if data.header is None and is_csv:
            raise UsageError("any text could be a header; with a column number, pass --header or --no-header")
        table = open_table(stream, data)
        position = table.position_of_number(column)
    else:
        table = open_table(stream, data, [Field(column, "verbatim")])
        position = table.position_of(column)
    for block in table.read([Field(column, "verbatim")], [position]):
        texts: list[Any] = [fill if text is None else text for text in block.table.column(0).to_pylist()]
        if None in texts:
            raise DataError.at(block.place(texts.index(None)), "expected a text, got a null; fill it in")
        if not all(isinstance(text, str) for text in texts):
            raise DataError(f"{stream.name}: column {column} does not hold texts; choose another")
        yield texts, block.place, block.kept


def _place_of_line(file_name: str, first_line: int, row: int) -> Place:
    return Place(file_name, first_line + row)
