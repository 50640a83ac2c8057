"""Decides whether `007` in a CSV file is a number or a text, where a model's categories leave a doubt.

CatBoost takes the integer 7 for the text "7", and stores only hashes. Trained on what pandas read, it knows
"7"; trained on texts, it knows "007". So the hashes that it knows say how a column was read in training.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flatwood.data.dense import differs
from flatwood.data.tables.csv_cells import TRUTH_VALUES
from flatwood.data.tables.fields import Field, TableBlock, names_of
from flatwood.data.tables.names import MISSING
from flatwood.errors import DataError, Place

# Three zeros after a mark could be a group of digits.
WHOLE_NUMBER = r"^\s*(?:\+|(-))?0*(\d+)(?:[.,]0{0,2})?\s*$"
# What `astype(str)` makes of the whole numbers and booleans that pandas has read.
PRINTED_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.0)?|True|False")

# A cell's place and text.
_Cell: TypeAlias = tuple[Place, str]


@dataclass(eq=False)
class HashedColumn:
    """One column of one file, and what its cells have shown so far.

    known: the hashes that the model lists.
    """

    predictor: Any
    column: int
    field: Field
    known: list[int]
    learned_texts: bool = False
    has_texts: bool = False
    first_respelled: _Cell | None = None

    def read(self, block: TableBlock) -> Any:
        """The block's table, with this column's cells as the model would have learned them."""
        table = block.table
        if self.learned_texts:
            return table
        cells = table.column(self.column)
        plain = _as_integers(cells)
        is_text = np.asarray(pc.and_(cells.is_valid(), plain.is_null()))
        is_odd = np.asarray(pc.not_equal(cells, plain).fill_null(False))
        if not (is_text | is_odd).any():
            return table
        self.learned_texts = bool((self._knows(table) & (is_text | is_odd)).any())
        self.has_texts |= bool(is_text.any())
        if is_odd.any() and not self.learned_texts:
            as_written = table
            table = table.set_column(self.column, table.column_names[self.column], pc.coalesce(plain, cells))
            is_known = self._knows(table)
            if not self.first_respelled and (changed := is_odd & is_known).any():
                self.first_respelled = _first_marked(block, self.column, self.field, changed)
            # A category that the model counts only together with others is not listed.
            if (unlisted := is_odd & ~is_known).any():
                unlisted &= differs(*map(self.predictor.raw_scores, (as_written, table)))
                if unlisted.any():
                    _refuse(
                        _first_marked(block, self.column, self.field, unlisted),
                        "the model does not show which it learned",
                    )
        if self.first_respelled and (self.has_texts or self.learned_texts):
            _refuse(self.first_respelled, "the model knows the number, but the column also holds texts")
        return table

    def _knows(self, table: Any) -> NDArray[np.bool_]:
        return np.isin(self.predictor.encode(table).values[:, self.column], self.known)


def with_learned_words(fields: Sequence[Field], hashed: Sequence[HashedColumn]) -> list[Field]:
    """The same fields, knowing which spellings of a missing value the model has learned as categories."""
    fields, listed = list(fields), {each.column for each in hashed if each.known}
    for word in MISSING if listed else ():
        cells = [pa.array([word]) if at in listed else pa.nulls(1, pa.float64()) for at in range(len(fields))]
        doubtful = hashed[0].predictor.audit(pa.table(cells, names=names_of(fields)))
        for at in listed:
            if at not in doubtful and fields[at].name not in doubtful:
                fields[at] = replace(fields[at], known=fields[at].known | {word})
    return fields


def holds_printed_numbers(field: Field) -> bool:
    """Whether a column's categories are texts that may all have been numbers in the training file."""
    known = field.known - MISSING
    return bool(known) and all(map(PRINTED_NUMBER.fullmatch, known))


def refuse_other_spellings(block: TableBlock, column: int, field: Field) -> None:
    """Refuse a cell such as `007`, which could be the category "7" or one that the model has never seen."""
    cells, known = block.table.column(column), pa.array(sorted(field.known), pa.string())
    is_alike = pc.is_in(_as_integers(cells), _as_integers(known).drop_null())
    if (doubtful := np.asarray(pc.and_not(is_alike, pc.is_in(cells, known)))).any():
        _refuse(
            _first_marked(block, column, field, doubtful), "the model knows a text that spells it otherwise"
        )


def _first_marked(block: TableBlock, column: int, field: Field, marked: NDArray[np.bool_]) -> _Cell:
    row = int(marked.argmax())
    return block.place(row).in_column(field.label(column)), block.table.column(column)[row].as_py()


def _as_integers(cells: Any) -> Any:
    """The plain text of the integer that pandas would read in each cell, or null. True counts as 1."""
    digits = pc.replace_substring_regex(cells, WHOLE_NUMBER, r"\1\2")
    numbers = pc.if_else(pc.match_substring_regex(cells, WHOLE_NUMBER), digits, pa.scalar(None, pa.string()))
    truth = pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(TRUTH_VALUES))
    return pc.coalesce(pc.replace_substring_regex(numbers, "^-0$", "0"), truth.cast(pa.string()))


def _refuse(cell: _Cell, reason: str) -> NoReturn:
    place, text = cell
    raise DataError.at(
        place,
        f"{text!r:.60} could be a number or a text, and {reason}; spell it as the model learned it, "
        "such as 7 for 007, or save the table as Parquet, which keeps each column's type",
    )
