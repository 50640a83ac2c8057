"""Refuses the row of sums or means that a spreadsheet adds to a table.

A caption such as "Total" proves nothing, since it can be a query or a brand. The numbers must bear it out.
The first such row of a table covers all the rows above it, even if it is a subtotal.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flatwood.data.fields import Field, TableBlock, numbers_of
from flatwood.data.names import TOTAL
from flatwood.errors import DataError

# A spreadsheet saves the digits that it shows.
ROUNDING = 0.005
# Without a caption, a sum of fewer terms could be met by chance.
FEWEST_TERMS = 5


@dataclass(frozen=True, eq=False)
class Summary:
    """Of some rows. Each field is (columns,), and missing values are left out."""

    total: Any = 0.0
    n_values: Any = 0
    n_terms: Any = 0
    low: Any = np.inf
    high: Any = -np.inf

    @np.errstate(all="ignore")
    def including(self, rows: NDArray[np.float64]) -> "Summary":
        is_value = ~np.isnan(rows)
        return Summary(
            self.total + rows.sum(axis=0, where=is_value),
            self.n_values + is_value.sum(axis=0),
            self.n_terms + (is_value & (rows != 0)).sum(axis=0),
            np.fmin(self.low, np.fmin.reduce(rows, axis=0, initial=np.inf)),
            np.fmax(self.high, np.fmax.reduce(rows, axis=0, initial=-np.inf)),
        )

    @np.errstate(all="ignore")
    def is_in(self, row: NDArray[np.float64], has_caption: bool, is_last: bool = False) -> bool:
        """Whether most of a row's numbers are these rows' sums, or under a caption, their means."""
        telling = np.isfinite(row) & (self.n_terms >= (1 if has_caption else FEWEST_TERMS))
        agrees = telling & (abs(row - self.total) < ROUNDING * abs(self.total))
        stands_out = (self.n_terms >= FEWEST_TERMS) & (abs(row) > 1.25 * np.maximum(-self.low, self.high))
        if has_caption:
            agrees |= telling & (abs(row - self.total / self.n_values) < ROUNDING * (self.high - self.low))
            # The sums may be stale, or include rows that a filter hid.
            agrees |= is_last & stands_out
            is_plain = agrees.any() or np.isnan(row).all()
        else:
            is_plain = agrees.sum() > 1 and (agrees & stands_out).any()
        return bool(is_plain and 2 * agrees.sum() >= telling.sum())


def refuse_totals(blocks: Iterable[TableBlock], fields: Sequence[Field]) -> Iterator[TableBlock]:
    """The same blocks. Of each, the first and last rows with a caption are tried, and the very last."""
    above, top = Summary(), None
    for number, block in enumerate(blocks):
        pairs = list(zip(block.table.columns, fields, strict=True))
        numeric = [numbers_of(column) for column, field in pairs if field.is_numeric and _is_number(column)]
        if not numeric:
            yield block
            continue
        X, captioned, start = np.array(numeric).T, _rows_with_captions(pairs), 0
        if not number and captioned[:1] == [0] and len(X) > 1:
            top, start = (X[0], block.place(0)), 1
        below_top = captioned[start:]
        for row in sorted({*below_top[:1], *below_top[-1:], len(X) - 1}):
            above, start = above.including(X[start:row]), row
            if above.is_in(X[row], row in below_top, row == len(X) - 1):
                raise _refusal(block.place(row))
        above = above.including(X[start:])
        yield block
    if top and above.is_in(top[0], has_caption=True):
        raise _refusal(top[1])


def _is_number(column: Any) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _rows_with_captions(columns: Sequence[tuple[Any, Field]]) -> list[int]:
    """Rows that follow each other under one caption are a query, and what a model knows is a category."""
    found: set[int] = set()
    known = frozenset().union(*(field.known for _, field in columns))
    for column, _ in columns:
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            rows = pc.indices_nonzero(pc.match_substring_regex(column, TOTAL))
            cells = dict(zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True))
            alone = (
                row for row, cell in cells.items() if cell not in (cells.get(row - 1), cells.get(row + 1))
            )
            found.update(row for row in alone if cells[row] not in known)
    return sorted(found)


def _refusal(place: str) -> DataError:
    return DataError(f"{place}: this row holds the total or the mean of the others; remove it")
