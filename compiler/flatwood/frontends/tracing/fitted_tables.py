"""The user's own series, tables and indexes as traced code sees them. It can look the rows' values up."""

import math
import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.arrays import as_array
from flatwood.frontends.tracing.containers import Table, is_key_of_row
from flatwood.frontends.tracing.frames import Frame
from flatwood.frontends.tracing.labelled import Index
from flatwood.frontends.tracing.series import Series
from flatwood.frontends.tracing.standin import Cell, StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, is_users, stop


class _Locator:
    """Stands for `loc` and `at`."""

    def __init__(self, fitted: Any, real: Any) -> None:
        self._fitted, self._real = fitted, real

    def __getitem__(self, key: Any) -> Any:
        fitted, is_pair = self._fitted, type(key) is tuple and self._fitted.ndim == 2
        if not (is_key_of_row(rows := key[0] if is_pair else key) or isinstance(rows, StandIn)):
            return self._real[key]
        fitted = self._real.obj.loc[:, key[1]] if is_pair else fitted
        if is_key_of_row(rows):
            return _as_table(fitted)[rows]
        values.require(values.isin(rows._values[0], fitted.index), unknown_category=True)
        return fitted.reindex(rows)

    def __call__(self, axis: Any) -> Any:
        return self._real(axis)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def __setitem__(self, key: Any, new: Any) -> None:
        self._real[key] = new


class _Fitted:
    """What a fitted series and a fitted table share. Its methods are those of pandas."""

    _constructor_sliced = property(lambda _: FittedSeries)
    _constructor_expanddim = property(lambda _: FittedFrame)

    @property
    def loc(self: Any) -> _Locator:
        return _Locator(self, super().loc)  # type: ignore[misc]

    at = loc

    @property
    def index(self: Any) -> Any:
        index = super().index  # type: ignore[misc]
        return current().rebind(index) if is_users(sys._getframe(1)) else index

    @index.setter
    def index(self: Any, labels: Any) -> None:
        (pd.Series if self.ndim == 1 else pd.DataFrame).index.__set__(self, labels)

    def reindex(self: Any, *labels: Any, **options: Any) -> Any:
        keys = labels[0] if labels else options.get("index")
        if not isinstance(keys, StandIn):
            return super().reindex(*labels, **options)  # type: ignore[misc]
        if not self.index.is_unique or keys.ndim != 1 or options.keys() - {"index", "fill_value"}:
            stop(f"this look-up {MIXES_ROWS}; use unique keys, and `map`")
        default, columns = options.get("fill_value", math.nan), pd.DataFrame(self).items()
        cells = [Cell(values.look_up(keys._values[0], dict(each.items()), default)) for _, each in columns]
        # Their index is the keys, and not the rows' own.
        if self.ndim == 1:
            return Series(cells[0], self.name, Index(), keys._rows)
        return Frame(self.columns, cells, Index(), keys._rows)


class FittedSeries(_Fitted, pd.Series):  # type: ignore[misc]
    """Its methods are those of pandas."""

    _constructor = property(lambda _: FittedSeries)

    def __getitem__(self, key: Any) -> Any:
        return self.loc[key] if isinstance(key, StandIn) or is_key_of_row(key) else super().__getitem__(key)

    def __contains__(self, key: Any) -> bool:
        return key in _as_table(self) if is_key_of_row(key) else bool(super().__contains__(key))

    def get(self, key: Any, default: Any = None) -> Any:
        """As in pandas."""
        return _as_table(self).get(key, default) if is_key_of_row(key) else super().get(key, default)


class FittedFrame(_Fitted, pd.DataFrame):  # type: ignore[misc]
    """Its methods are those of pandas."""

    _constructor = property(lambda _: FittedFrame)


def as_fitted(value: Any) -> Any:
    """Return a copy of one of pandas' containers that knows the stand-ins, and anything else as it is."""
    if type(value) in (pd.Series, pd.DataFrame):
        return (FittedSeries if value.ndim == 1 else FittedFrame)(value.copy())
    if not isinstance(value, pd.Index):
        return value
    copy = value.copy()
    copy.get_indexer = partial(_get_indexer, value)
    return copy


def _get_indexer(index: Any, target: Any, *arguments: Any, **options: Any) -> Any:
    if not isinstance(target, StandIn) or arguments or options:
        return index.get_indexer(target, *arguments, **options)
    places = {label: at for at, label in enumerate(index)}
    return as_array(target)._map(lambda each: values.look_up(each, places, -1)).astype(np.intp)


def _as_table(fitted: Any) -> Table:
    return Table(fitted.items() if fitted.ndim == 1 else fitted.iterrows())
