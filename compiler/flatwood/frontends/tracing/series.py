"""The stand-in for a pandas Series."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.accessors import Texts, Times
from flatwood.frontends.tracing.along_rows import REDUCTIONS, across_rows
from flatwood.frontends.tracing.arrays import Array, masks_in
from flatwood.frontends.tracing.labelled import GIVEN, NO_VALUE, Index, Labelled, assign_rows
from flatwood.frontends.tracing.standin import FUNCTIONS, Cell, is_all, row_number_in
from flatwood.frontends.tracing.text_calls import applied_to, is_text_function
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, stop, unsupported
from flatwood.frontends.tracing.values import Value

TEXT_DTYPE = pd.Series(["a"]).dtype


class Series(Labelled):
    """Stands for a pandas Series. Its methods are those of pandas."""

    __class__ = pd.Series
    _rank, ndim = 2, 1

    def __init__(
        self, cell: Cell, name: Any = None, index: Index = GIVEN, rows: Sequence[Value] = ()
    ) -> None:
        self._cells, self.name, self.index, self._rows = [cell], name, index, rows

    def _like(self, new: Iterable[Value]) -> Self:
        return type(self)(Cell(*new), self.name, self.index, self._rows)

    def _combine(self, function: Callable[..., Value], *operands: Any) -> Self:
        result = super()._combine(function, *operands)
        if any(type(each) is Series and each.name != self.name for each in operands):
            result.name = None
        return result

    def _by_column(self, argument: Any, default: Any = NO_VALUE) -> list[Any]:
        if isinstance(argument, Mapping):
            stop(f"a value for each label of the index {MIXES_ROWS}")
        return self._spread(argument)

    def __getitem__(self, key: Any) -> Any:
        if (number := row_number_in(key)) is not None:
            self._require_counted()
            return number.read(self, key)
        return self._copy() if is_all(key) else self._masked(masks_in(key))

    def __setitem__(self, key: Any, new: Any) -> None:
        assign_rows(self, key, new)

    @property
    def loc(self) -> Self:
        """Itself, which takes the same masks."""
        return self

    @property
    def iloc(self) -> "_Places":
        """As in pandas, for a row's number."""
        return _Places(self)

    @property
    def dtype(self) -> Any:
        """The likeliest type. The check finds out if another would give other results."""
        (value,) = self._values
        if levels := ops.category_levels(value):
            return pd.CategoricalDtype(levels)
        return TEXT_DTYPE if (dtype := ops.likely_dtype(value)).hasobject else dtype

    @property
    def dt(self) -> Times:
        """As in pandas."""
        return Times(self)

    @property
    def cat(self) -> "Categories":
        """As in pandas."""
        return Categories(self)

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Any:
        """As in pandas."""
        above = self >= left if inclusive in ("both", "left") else self > left
        return above & (self <= right if inclusive in ("both", "right") else self < right)

    def map(self, arg: Any, na_action: Any = None) -> Self:
        """As in pandas."""
        return self._map_values(arg, na_action)

    def apply(self, func: Callable[..., Any], args: Sequence[Any] = (), **options: Any) -> Any:
        """As in pandas."""
        if isinstance(func := by_name(func), np.ufunc):
            return func(self, *args, **options)
        if is_text_function(func, self._values[0]):
            return applied_to(self, func, args, options)
        if args or options:
            return self._map_values(lambda each: current().rebind(func)(each, *args, **options))
        return self._map_values(func)

    def transform(self, func: Callable[..., Any]) -> Any:
        """As in pandas, which first tries the function on each value."""
        return self.apply(func)

    def case_when(self, caselist: Sequence[tuple[Any, Any]]) -> Any:
        """As in pandas."""
        result = self
        for pair in reversed(caselist):
            result = result.mask(*(each(self) if callable(each) else each for each in pair))
        return result

    def combine_first(self, other: Self) -> Any:
        """As in pandas."""
        return self._fillna(other)

    def rename(self, name: Any) -> Self:
        """As in pandas, for the series' own name."""
        if callable(name) or isinstance(name, Mapping):
            self.index._refuse()
        return type(self)(Cell(*self._values), name, self.index, self._rows)

    def to_frame(self, name: Any = None) -> Any:
        """As in pandas."""
        return FUNCTIONS["pandas.concat"]([self if name is None else self.rename(name)], axis=1)

    def tolist(self) -> Array:
        """Return what a vectorizer or a model takes as it does a list."""
        return self.values.tolist()

    def squeeze(self, axis: Any = None) -> Self:
        """As in pandas, for a batch."""
        return self

    def ravel(self) -> Array:
        """As in pandas 2."""
        return self.values.copy()

    to_list, iat = tolist, iloc
    str = property(Texts)


for _name in REDUCTIONS:
    setattr(Series, _name, lambda self, *_, name=_name, **__: across_rows(self, name, None))


class _Places:
    def __init__(self, series: Series) -> None:
        self._series = series

    def __getitem__(self, key: Any) -> Any:
        return (self._series if row_number_in(key) is None else self._series.values)[key]


def by_name(function: Any) -> Any:
    """Return the function that pandas takes a name such as "log" for, and any other as it is."""
    if not isinstance(function, str):
        return function
    found = getattr(np, function, None)
    return found if isinstance(found, np.ufunc) else unsupported(f"the function {function!r}, by its name,")


class Categories:
    """Stands for `Series.cat`, and for a `pd.Categorical`."""

    def __init__(self, series: Series) -> None:
        self._series = series

    @property
    def categories(self) -> Any:
        """As in pandas."""
        if not (levels := ops.category_levels(self._series._values[0])):
            stop(f"numbering the categories that a batch holds {MIXES_ROWS}")
        return pd.Index(levels)

    @property
    def codes(self) -> Series:
        """As in pandas."""
        codes = {level: code for code, level in enumerate(self.categories)}
        return self._series._map(lambda each: ops.astype(ops.look_up(each, codes, -1), np.int16))

    def set_categories(self, categories: Iterable[Any], ordered: Any = None) -> Series:
        """As in pandas."""
        return self._series._map(lambda each: ops.as_category(each, list(categories)))

    def add_categories(self, more: Any) -> Series:
        """As in pandas."""
        if not ops.category_levels(column := self._series._values[0]):
            # pandas raises an error if the batch has one of them already.
            ops.require(ops.negate(ops.isin(column, np.ravel(more).tolist())), unknown_category=True)
            return self._series
        return self.set_categories([*self.categories, *np.ravel(more).tolist()])

    def __getattr__(self, name: str) -> NoReturn:
        unsupported(f"cat.{name}")
