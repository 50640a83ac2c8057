"""The stand-ins for a table's `loc` and `iloc`, and for one of its rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from flatwood.frontends import dates
from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.arrays import in_common_type, masks_in
from flatwood.frontends.tracing.branches import Scalar
from flatwood.frontends.tracing.labelled import assign_rows
from flatwood.frontends.tracing.named_columns import NamedColumns
from flatwood.frontends.tracing.series import Series
from flatwood.frontends.tracing.standin import is_all
from flatwood.frontends.tracing.trace import current, recorded, unsupported


class Locator:
    """Stands for `loc` and `iloc`.

    positions: gives the place or places of a key for columns.
    """

    def __init__(self, frame: NamedColumns, positions: Callable[[Any], Any]) -> None:
        self._frame, self._positions = frame, positions

    def _parts(self, key: Any) -> tuple[Any, Any]:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        rows, columns = (each(self._frame) if callable(each) else each for each in (rows, columns))
        return slice(None) if rows is self._frame.index else rows, columns

    @recorded
    def __getitem__(self, key: Any) -> Any:
        rows, columns = self._parts(key)
        places = self._positions(columns)
        part = self._frame._take(places) if np.ndim(places) else self._frame._series(places)
        return part if is_all(rows) else part._masked(masks_in(rows))

    @recorded
    def __setitem__(self, key: Any, new: Any) -> None:
        (rows, columns), frame = self._parts(key), self._frame
        if isinstance(columns, str) and frame._find([columns], discovers=not is_all(rows)):
            frame._set(columns, math.nan)
        places = self._positions(columns)
        cells = [frame._cells[at] for at in np.ravel(places)]
        if np.ndim(places):
            assign_rows(type(frame)([frame._names[at] for at in places], cells, frame.index), rows, new)
        else:
            assign_rows(Series(cells[0], None, frame.index), rows, new)


class Row:
    """Stands for the row that `apply(axis=1)` gives a function."""

    def __init__(self, frame: NamedColumns) -> None:
        self._frame = frame

    def __getitem__(self, name: Any) -> Scalar:
        if not isinstance(name, str):
            unsupported("taking anything from a row but one value by its name")
        # Beside texts, a row's numbers are Python's.
        (place,), row = self._frame._places([name]), self._frame._values
        if (is_python := any(map(ops.has_labels, row))) or any(map(dates.is_time, row)):
            return Scalar(ops.astype(row[place], object), is_python)
        # Before NumPy 2, a float32 scalar widens beside a Python number.
        current().varies_in_float32 |= np.__version__.startswith("1.")
        return Scalar(in_common_type(row)[place], is_python=False)

    def __contains__(self, name: Any) -> bool:
        return name in self._frame

    def get(self, name: Any, default: Any = None) -> Any:
        """As in pandas."""
        return default if self._frame._find([name]) else self[name]

    def __getattr__(self, name: str) -> Scalar:
        if name.startswith("_") or hasattr(pd.Series, name):
            unsupported(f"`{name}` of a row")
        return self[name]
