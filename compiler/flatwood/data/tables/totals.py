"""Refuses the row of sums or means that a spreadsheet adds to a table.

A caption such as "Total" proves nothing, since it can be a query or a brand. The numbers must bear it out,
and within a long table, where many rows are tried, one number that fits is chance.
The first such row of a table covers all the rows above it, even if it is a subtotal.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flatwood.data.tables.fields import Field, TableBlock, numbers_of
from flatwood.data.tables.names import TOTAL
from flatwood.errors import DataError, Place

# A spreadsheet saves the digits that it shows.
ROUNDING = 0.005
MAX_DECIMALS = 6
# Without a caption, a sum of fewer terms could be met by chance.
FEWEST_TERMS = 5


@dataclass(frozen=True, eq=False)
class _Summary:
    """The sums and ranges of some rows. Each field is (columns,), and missing values are left out."""

    total: Any = 0.0
    n_values: Any = 0
    n_terms: Any = 0
    low: Any = np.inf
    high: Any = -np.inf

    @np.errstate(all="ignore")
    def including(self, rows: NDArray[np.float64]) -> "_Summary":
        total, n_missing = rows.sum(axis=0), np.zeros(rows.shape[1], int)
        for at in np.flatnonzero(np.isnan(total)):
            is_missing = np.isnan(rows[:, at])
            total[at] = np.where(is_missing, 0, rows[:, at]).sum()
            n_missing[at] = np.count_nonzero(is_missing)
        n_nonzero = np.array(list(map(np.count_nonzero, (rows != 0).T)))
        return _Summary(
            self.total + total,
            self.n_values + len(rows) - n_missing,
            self.n_terms + n_nonzero - n_missing,
            np.fmin(self.low, np.fmin.reduce(rows, axis=0, initial=np.inf)),
            np.fmax(self.high, np.fmax.reduce(rows, axis=0, initial=-np.inf)),
        )

    @np.errstate(all="ignore")
    def is_in(self, row: NDArray[np.float64], has_caption: bool, is_at_end: bool) -> bool:
        """Whether most of a row's numbers are these rows' sums, or under a caption, their means.

        is_at_end: the row is the first or the last, and no other has its caption.
        """
        telling = np.isfinite(row) & (self.n_terms >= (2 if has_caption else FEWEST_TERMS))
        agrees = telling & (abs(row - self.total) < ROUNDING * abs(self.total))
        stands_out = (self.n_terms >= FEWEST_TERMS) & (abs(row) > 1.25 * np.maximum(-self.low, self.high))
        if has_caption:
            rounding = np.minimum(_last_place(row), ROUNDING * (self.high - self.low))
            agrees |= telling & (row != 0) & (abs(row - self.total / self.n_values) < rounding)
        if not has_caption:
            is_plain = agrees.sum() > 1 and (agrees & stands_out).any()
        elif not is_at_end:
            is_plain = agrees.sum() > 1 or (agrees & stands_out).any()
        else:
            # The sums may be stale, or include rows that a filter hid.
            agrees |= stands_out
            is_plain = agrees.any() or np.isnan(row).all()
        return bool(is_plain and 2 * agrees.sum() >= telling.sum())


def refuse_totals(blocks: Iterable[TableBlock], fields: Sequence[Field]) -> Iterator[TableBlock]:
    """The same blocks. Of each, the first and last rows with a caption are tried, and the very last."""
    above, top = _Summary(), None
    for number, block in enumerate(blocks):
        pairs = list(zip(block.table.columns, fields, strict=True))
        numeric = [numbers_of(column) for column, field in pairs if field.is_numeric and _is_number(column)]
        if not numeric:
            yield block
            continue
        X, captions, start = np.array(numeric).T, _captions(pairs), 0
        counts, last = Counter(captions.values()), len(X) - 1
        ends = [row for row in (0, last) if row in captions and counts[captions[row]] == 1]
        if not number and 0 in captions and last:
            top, start = (X[0].copy(), 0 in ends, block.place(0)), 1
        tried = sorted(row for row in captions if row >= start)
        for row in sorted({*tried[:1], *tried[-1:], last}):
            above, start = above.including(X[start:row]), row
            if above.is_in(X[row], row in captions, row == last and row in ends):
                raise _refusal(block.place(row))
        above = above.including(X[start:])
        yield block
    if top and above.is_in(top[0], True, top[1]):
        raise _refusal(top[2])


def _last_place(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """The unit of each number's last digit: 0.01 for 2.75, and 1 for a whole number."""
    n_decimals = sum(np.round(numbers, digits) != numbers for digits in range(MAX_DECIMALS))
    return np.asarray(10.0**-n_decimals)


def _is_number(column: Any) -> bool:
    return bool(pa.types.is_floating(column.type) or pa.types.is_integer(column.type))


def _captions(columns: Sequence[tuple[Any, Field]]) -> dict[int, str]:
    """By row. Rows that follow each other under one are a query, and what a model knows is a category."""
    found: dict[int, str] = {}
    for column, field in columns:
        if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
            continue
        # Categories repeat, and matching a text takes several times as long as hashing it.
        texts = column.unique() if field.known else column
        captions = texts.filter(pc.match_substring_regex(texts, TOTAL)).unique().to_pylist()
        if captions := [text for text in captions if not any(text in each.known for _, each in columns)]:
            rows = pc.indices_nonzero(pc.is_in(column, pa.array(captions, column.type)))
            cells = dict(zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True))
            for row, cell in cells.items():
                if cell not in (cells.get(row - 1), cells.get(row + 1)):
                    found[row] = cell
    return found


def _refusal(place: Place) -> DataError:
    return DataError.at(place, "this row holds the total or the mean of the others; remove it")
