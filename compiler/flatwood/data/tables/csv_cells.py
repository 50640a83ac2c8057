"""Turns the cells of a CSV file, as PyArrow arrays of text, into values."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from flatwood.data.tables.fields import Field
from flatwood.data.tables.names import MISSING, is_total

MISSING_NUMBERS = sorted({text.lower() for text in MISSING} | {"?", "\\n"})
TRUTH_VALUES = ["false", "true"]
# The usual missing values among numbers. One that starts like a number would slow down every cell.
PLAIN_NULLS = ["", "NA", "N/A", "#N/A", "NULL", "null", "None", "?"]


class CellError(ValueError):
    """A cell cannot be read. The arguments are its row and what is wrong with it."""


def read_cells(cells: Any, field: Field, decimal: str, is_padded: bool) -> Any:
    """One column's values, with nulls for missing ones. Raises CellError for a cell that is no number."""
    if cells.type == pa.float64():  # as plain numbers are once they are split
        return cells
    if not field.is_numeric:
        if is_padded:
            is_known = pc.is_in(cells, pa.array(sorted(field.known), pa.string()))
            cells = pc.if_else(is_known, cells, pc.replace_substring_regex(cells, "^ ", ""))
        missing = MISSING if field.kind in ("text", "ignored") else {""}
        return _without(cells, sorted(missing - field.known))
    if field.kind == "number" and decimal == "." and (numbers := _cast(cells, pa.float64())) is not None:
        return numbers
    plain = _plain_numbers(cells, decimal)
    if field.kind == "integer" and pc.all(pc.match_substring_regex(plain, r"^-?\d+$")).as_py():
        for kind in pa.int64(), pa.uint64():
            if (integers := _cast(plain, kind)) is not None:
                return integers
    if (numbers := _cast(plain, pa.float64())) is not None:
        return numbers
    low, high = 0, len(plain)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if _cast(plain[low:middle], pa.float64()) is None else (middle, high)
    raise CellError(low, _not_a_number(cells[low].as_py(), decimal))


def are_plain_numbers(cells: Any) -> bool:
    """Whether PyArrow's CSV reader can convert these cells by itself."""
    return cells.type == pa.float64() or _cast(_without(cells, PLAIN_NULLS), pa.float64()) is not None


def is_number(cell: str) -> bool | None:
    """Whether a cell is a number, with either decimal mark. None if it is a missing value."""
    plain = _plain_numbers(pa.array([cell.replace(",", ".")]), ".")
    return None if plain.null_count else _cast(plain, pa.float64()) is not None


def decimal_mark(columns: Iterable[Any], delimiter: str) -> str | None:
    """The decimal mark that these cells prove: "" if they need none, and None if they read in two ways.

    "1,5" and "0.25" prove their mark. "1,500" and "1.500" do not, since both are also written for 1500.
    """
    if delimiter == ",":
        return "."
    texts = (column for column in columns if column.type == pa.string())
    cells = pa.chunked_array([chunk for column in texts for chunk in column.chunks], pa.string())
    grouped = pc.match_substring_regex(cells, r"^\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*$")
    for mark in ".,":
        proof = rf"^\s*[-+]?\d*[{mark}]\d+([eE][-+]?\d+)?\s*$"
        if pc.any(pc.and_not(pc.match_substring_regex(cells, proof), grouped)).as_py():
            return mark
    # Spreadsheets save semicolons where the comma is the decimal mark, and there a point groups digits.
    if not pc.any(grouped).as_py():
        return ""
    return None if delimiter == ";" else "."


def _plain_numbers(cells: Any, decimal: str) -> Any:
    plain = _without(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), MISSING_NUMBERS)
    truth = pc.index_in(plain, pa.array(TRUTH_VALUES))
    plain = pc.coalesce(pc.cast(truth, pa.string()), plain)
    if decimal == ",":
        # A point must not pass for a decimal mark, too.
        return pc.replace_substring(pc.replace_substring(plain, ".", "'"), ",", ".")
    return plain


def _without(cells: Any, texts: list[str]) -> Any:
    is_listed = pc.is_in(cells, pa.array(texts, pa.string()))
    return pc.if_else(is_listed, pa.scalar(None, pa.string()), cells) if pc.any(is_listed).as_py() else cells


def _cast(cells: Any, kind: Any) -> Any:
    try:
        return pc.cast(cells, kind)
    except pa.ArrowInvalid:
        return None


def _not_a_number(cell: str, decimal: str) -> str:
    other = "," if decimal == "." else "."
    problem = f"expected a number, got {cell[:60]!r}"
    if is_total(cell):
        return f"{problem}; if this row sums up the others, remove it"
    if other in cell and is_number(cell):
        return (
            f"{problem}; pass --decimal {other} if that is the decimal mark, or save without digit grouping"
        )
    return f"{problem}; write a plain number, or leave the cell empty if it is missing"
