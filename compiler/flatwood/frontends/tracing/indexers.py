"""The stand-in for a table's `loc` and `iloc`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from flatwood.frontends.tracing.arrays import masks_in
from flatwood.frontends.tracing.labelled import assign_rows
from flatwood.frontends.tracing.named_columns import NamedColumns
from flatwood.frontends.tracing.series import Series
from flatwood.frontends.tracing.standin import is_all, row_number_in
from flatwood.frontends.tracing.trace import recorded


class Locator:
    """Stands for `loc` and `iloc`.

    positions: gives the place or places of a key for columns.
    """

    def __init__(
        self, frame: NamedColumns, positions: Callable[[Any], Any], by_position: bool = False
    ) -> None:
        self._frame, self._positions, self._by_position = frame, positions, by_position

    def _number_in(self, key: Any) -> Any:
        if (number := row_number_in(key)) is not None and not self._by_position:
            self._frame._require_counted()
        return number

    def _parts(self, key: Any) -> tuple[Any, Any]:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        rows, columns = (each(self._frame) if callable(each) else each for each in (rows, columns))
        return slice(None) if rows is self._frame.index else rows, columns

    @recorded
    def __getitem__(self, key: Any) -> Any:
        if (number := self._number_in(key)) is not None:
            return number.read(self, key)
        rows, columns = self._parts(key)
        places = self._positions(columns)
        part = self._frame._take(places) if np.ndim(places) else self._frame._series(places)
        return part if is_all(rows) else part._masked(masks_in(rows))

    @recorded
    def __setitem__(self, key: Any, new: Any) -> None:
        if (number := self._number_in(key)) is not None:
            number.write(self._frame, self, key, new)
            return
        (rows, columns), frame = self._parts(key), self._frame
        if isinstance(columns, str) and frame._find([columns], discovers=not is_all(rows)):
            frame._set(columns, math.nan)
        places = self._positions(columns)
        cells = [frame._cells[at] for at in np.ravel(places)]
        if np.ndim(places):
            assign_rows(type(frame)([frame._names[at] for at in places], cells, frame.index), rows, new)
        else:
            assign_rows(Series(cells[0], None, frame.index), rows, new)
