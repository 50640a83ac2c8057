"""pandas' module-level functions and constructors on stand-ins. Each takes the arguments of pandas' own."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from flatwood.frontends.conversion.guesses import OTHER_COLUMNS
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.arrays import Array, maybe_view
from flatwood.frontends.tracing.branches import value_in
from flatwood.frontends.tracing.dummies import Dummies
from flatwood.frontends.tracing.frames import Frame
from flatwood.frontends.tracing.labelled import COPIES_ON_WRITE, COUNTED, Index, Labelled
from flatwood.frontends.tracing.numpy_calls import bin_of
from flatwood.frontends.tracing.rows import Row
from flatwood.frontends.tracing.series import Categories, Series
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, StandIn
from flatwood.frontends.tracing.text_numbers import as_number
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, stop, unsupported
from flatwood.frontends.tracing.values import Value


def _data_frame(
    data: Any = None, index: Any = None, columns: Any = None, dtype: Any = None, copy: Any = None
) -> Any:
    guesses = current().given.conversion.guesses
    if type(data) is Frame and data._names == guesses.names == [OTHER_COLUMNS] and _are_names(columns):
        guesses.is_ordered = True
        guesses.settle(list(columns))
    parts = list(data.values()) if isinstance(data, Mapping) else [data]
    frame = Frame([], [], _index_of(parts, index))
    if type(data) is Array:
        frame = Frame(range(len(data._cells)), map(Cell, data._values), frame.index, data._rows)
        frame = frame if columns is None else frame.set_axis(columns, axis=1)
    else:
        named = {0 if data.name is None else data.name: data} if type(data) is Series else data
        if not (isinstance(named, Mapping | None) or type(named) is Frame):
            unsupported(f"a DataFrame made of a {type(data).__name__}")
        for name, column in () if named is None else named.items():
            frame[name] = column
        frame = frame if columns is None else frame.reindex(columns=columns)
    if isinstance(data, StandIn) and not (copy or COPIES_ON_WRITE) and len(data._cells) == len(frame._cells):
        # It shares the memory, but not the list of columns.
        frame = maybe_view(data, frame)
    return frame if dtype is None else frame.astype(dtype)


def _are_names(columns: Any) -> bool:
    return columns is not None and all(
        isinstance(each, str) and OTHER_COLUMNS not in each for each in columns
    )


def _series(data: Any = math.nan, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    if current().decide:  # of one row's values
        names = data.keys() if isinstance(data, Mapping) else range(len(data)) if index is None else index
        return Row(
            Frame(
                names,
                (Cell(value_in(each)) for each in (data.values() if isinstance(data, Mapping) else data)),
            )
        )
    name = data.name if name is None and type(data) is Series else name
    series = Series(Cell(0), name, _index_of([data], index))._combine(lambda each: each, data).rename(name)
    return series if dtype is None else series.astype(dtype)


def _index_of(parts: Sequence[Any], index: Any) -> Index:
    if index is None:
        return next((each.index for each in parts if isinstance(each, Labelled)), COUNTED)
    return index if type(index) is Index else COUNTED._refuse()


def _concat(
    objs: Any, *, axis: Any = 0, ignore_index: bool = False, keys: Any = None, sort: bool = False
) -> Frame:
    if axis not in (1, "columns"):
        stop(f"joining tables end to end {MIXES_ROWS}")
    keys, parts = (list(objs), list(objs.values())) if isinstance(objs, Mapping) else (keys, list(objs))
    parts = [each for each in parts if each is not None and (type(each) is not Frame or each._cells)]
    if not all(isinstance(each, Labelled) and not each._rows for each in parts):
        unsupported("joining the rows to anything but other columns of the same rows")
    if keys is not None and any(each.ndim == 2 for each in parts):
        unsupported("a table with several levels of names")
    names, unnamed = list[Any](), iter(range(len(parts)))
    for each in parts:
        parts[0]._require_aligned(each)
        names += each._names if each.ndim == 2 else [next(unnamed) if each.name is None else each.name]
    cells = [Cell(value) for each in parts for value in each._values]
    return Frame(
        range(len(names)) if ignore_index else names if keys is None else keys, cells, parts[0].index
    )


def _cut(x: Any, bins: Any, right: bool = True, labels: Any = None, **options: Any) -> Any:
    if np.ndim(bins) == 0:
        stop(f"pd.cut with a number of bins {MIXES_ROWS}")
    if isinstance(bins, pd.IntervalIndex) or options.get("retbins"):
        unsupported("pd.cut with intervals or retbins")
    edges = pd.unique(np.asarray(bins, float))
    levels = pd.cut(np.zeros(1), bins, right, None if labels is False else labels, **options).categories
    labels = labels if labels is False else list(levels if labels is None else labels)

    def cut(value: Value) -> Value:
        place = bin_of(value, edges, "greater" if right else "greater_equal")
        if options.get("include_lowest"):
            place = values.select(values.ufunc("equal", value, edges[:1]), 1, place)
        found = values.look_up(place, dict(enumerate(labels or range(len(levels)), start=1)))
        return found if labels is False else values.as_category(found, levels.tolist())

    return x._map(cut)


def _get_dummies(
    data: Any,
    prefix: Any = None,
    prefix_sep: str = "_",
    dummy_na: bool = False,
    columns: Any = None,
    drop_first: bool = False,
    dtype: Any = bool,
) -> Any:
    current().made_dummies = prefix_sep
    if type(data) is not Frame:
        rest, chosen, prefixes = Frame([], [], _index_of([data], None)), data._values, [prefix]
    else:
        if columns is None:
            columns = [each for each in data.select_dtypes(exclude=["number", bool]) if each != OTHER_COLUMNS]
            if OTHER_COLUMNS in data._names:
                current().dummies_of_others, current().awaits_dummies = True, not columns
        rest, chosen = data[[name for name in data if name not in list(columns)]], data[list(columns)]._values
        prefixes = [prefix[name] for name in columns] if isinstance(prefix, Mapping) else prefix or columns
        prefixes = [prefix] * len(chosen) if isinstance(prefix, str) else prefixes
    for own, value in zip(prefixes, chosen, strict=True):
        start = "" if own is None else f"{own}{prefix_sep}"
        if levels := values.category_levels(value):
            flags = {f"{start}{each}" if start else each: values.isin(value, [each]) for each in levels}
        elif drop_first:
            stop(f"dropping the first category that a batch holds {MIXES_ROWS}")
        else:
            flags = {}
            rest._names.append(Dummies(start, dtype))
            rest._cells.append(Cell(value))
        flags |= {f"{start}nan": values.isna(value)} if dummy_na else {}
        for name, flag in list(flags.items())[drop_first:]:
            rest[name] = Series(Cell(values.astype(flag, dtype)), name, rest.index)
    rest._find(current().dummy_names, discovers=False)
    return rest


class _Categorical(Array):
    """Stands for a `pd.Categorical`, which has no index."""

    @property
    def codes(self) -> Any:
        return Categories(Series(self._cells[0])).codes.values


def _categorical(data: Any, categories: Any = None, ordered: Any = None, dtype: Any = None) -> Any:
    dtype = dtype or pd.CategoricalDtype(categories)
    return _Categorical([Cell(values.astype(data._values[0], dtype))], 1)


def _to_numeric(arg: Any, errors: str = "raise") -> Any:
    return arg._map(lambda each: as_number(each, errors))


def _has_dtype(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda data: test(data.dtype)


def _isna(obj: Any) -> Any:
    return obj._map(values.isna)


def _notna(obj: Any) -> Any:
    return ~_isna(obj)


_BY_NAME: dict[str, Callable[..., Any]] = {
    "DataFrame": _data_frame,
    "Series": _series,
    "Categorical": _categorical,
    "concat": _concat,
    "cut": _cut,
    "get_dummies": _get_dummies,
    "isna": _isna,
    "notna": _notna,
    "merge": lambda left, *arguments, **options: left.merge(*arguments, **options),
    "to_numeric": _to_numeric,
    **{name: _has_dtype(test) for name, test in vars(pd.api.types).items() if name.endswith("_dtype")},
}
FUNCTIONS.update((f"pandas.{name}", function) for name, function in _BY_NAME.items())
