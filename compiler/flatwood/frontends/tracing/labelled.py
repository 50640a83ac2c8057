"""What the stand-ins for a pandas Series and a DataFrame share: an index, and element-wise methods."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, partialmethod
from operator import methodcaller
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd

from flatwood.frontends import arithmetic
from flatwood.frontends.columns import Columns
from flatwood.frontends.tracing import values as ops
from flatwood.frontends.tracing.arrays import Array, as_array, broadcast, masks_in
from flatwood.frontends.tracing.branches import Scalar, follow
from flatwood.frontends.tracing.standin import ROWS, StandIn, is_all, is_real
from flatwood.frontends.tracing.text_calls import applied, is_text_function, replaced_in
from flatwood.frontends.tracing.text_functions import original
from flatwood.frontends.tracing.text_numbers import with_words
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, only_where, recorded, stop, unsupported
from flatwood.frontends.tracing.values import Value

# Before that, a table's column is a view of it.
COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3 or pd.options.mode.copy_on_write is True
_OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "subtract": np.subtract,
    "mul": np.multiply,
    "multiply": np.multiply,
    "div": np.divide,
    "divide": np.divide,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "power")
NO_VALUE: Any = object()


class Index:
    """Stands for the labels of the rows, which can only be handed on."""

    shape = (ROWS,)

    def copy(self) -> Self:
        """Return itself."""
        return self

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        stop("it reads the rows' index, which a compiled model is not given")

    def __getattr__(self, name: str) -> Any:
        return self._refuse() if not name.startswith("_") else object.__getattribute__(self, name)

    __array__ = __iter__ = __len__ = __getitem__ = _refuse


class Keys(Index):
    """Stands for the index that `set_index` makes of some columns, by which a row can be looked up."""

    def __init__(self, columns: Sequence[Value]) -> None:
        self._columns = columns

    def map(self, mapper: Any) -> Array:
        """As in pandas, with a dict or a series."""
        keys, found = zip(*mapper.items(), strict=True)
        key, labels = ops.combined_key(
            self._columns, [each if type(each) is tuple else (each,) for each in keys]
        )
        return Array._of([ops.look_up(key, dict(zip(labels, found, strict=True)))], 1)


# The user's own index, and 0, 1, 2 and so on.
GIVEN, COUNTED = Index(), Index()


class Labelled(StandIn):
    """What has an index. Its methods are those of pandas, with the arguments that can be recorded."""

    index: Index

    def _spread(self, operand: Any) -> list[Value]:
        if isinstance(operand, Labelled):
            self._require_aligned(operand)
        return broadcast(operand, self)

    def _require_aligned(self, other: "Labelled") -> None:
        if other.index is not self.index:
            stop("pandas would align a new index with the rows' own, which mixes rows; pass index=X.index")

    def _require_counted(self) -> None:
        if self.index is not COUNTED:
            stop("it takes a row's number for its label in the index; use `iloc`, or reset_index(drop=True)")

    def _ufunc(self, name: str, *operands: Value) -> Value:
        if name.startswith(("less", "greater")) or name.endswith("equal"):
            current().given.schema.compared |= ops.nullable_behind(operands)
        if name not in _ARITHMETIC:
            return ops.ufunc(name, *operands)
        # In arithmetic, pandas takes a NumPy scalar for a Python one.
        return ops.ufunc(
            name,
            *(
                each.item() if isinstance(each, np.generic) and each.dtype.kind not in "mM" else each
                for each in operands
            ),
        )

    def _finish(self, result: Self, inplace: bool) -> Self | None:
        return self._store(result) if inplace else result

    def _by_column(self, argument: Any, default: Any = NO_VALUE) -> list[Any]:
        """Return an argument's value for each column, which a dict gives by name."""
        return self._spread(argument)

    def _on_axis(self, operand: Any, axis: Any) -> Any:
        return operand

    def _each(
        self, function: Callable[..., Value], *columns: Sequence[Any], may_refuse: bool = False
    ) -> Self:
        """Call a function on each column, with its own arguments."""
        arguments, is_optional = iter(zip(*columns, strict=True)), self.ndim == 2 and not may_refuse

        def call(value: Value) -> Value:
            # A whole table is often filled or rounded, though later steps drop some of its columns.
            operation = partial(function, value, *next(arguments))
            if is_optional and isinstance(value, Columns):
                return value.categories.if_needed(int(value.origins[0]), operation)
            return operation()

        return self._map(call)

    @property
    def values(self) -> Array:
        """As in pandas."""
        array: Array = as_array(self)
        return array

    @property
    def empty(self) -> bool:
        """A batch has rows."""
        return self.shape[0] is not ROWS or not self._cells

    def _to_numpy(self, dtype: Any = None, copy: bool = False, na_value: Any = NO_VALUE) -> Array:
        array = (self if na_value is NO_VALUE else self._fillna(na_value)).values  # type: ignore[union-attr]
        array = array if dtype is None else array.astype(dtype, copy=False)
        return array.copy() if copy else array

    def _copy(self, deep: bool = True) -> Self:
        if not (deep or COPIES_ON_WRITE):
            unsupported("a shallow copy")
        return self._like(self._values)

    def _pipe(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return function(self, *arguments, **options)

    def _astype(self, dtype: Any, copy: Any = None) -> Self:
        dtypes = self._by_column(dtype) if isinstance(dtype, Mapping) else [dtype] * len(self._cells)
        return self._each(
            lambda each, to: each if to is NO_VALUE else ops.astype(each, to), dtypes, may_refuse=True
        )

    def _isna(self) -> Self:
        return self._map(ops.isna)

    def _notna(self) -> Self:
        return self._map(lambda each: ops.negate(ops.isna(each)))

    def _isin(self, values: Iterable[Any]) -> Self:
        if isinstance(values, Mapping | StandIn) and self.ndim == 2:
            unsupported("isin with values for each column")
        members = list(values)
        return self._map(lambda each: ops.isin(each, members))

    def _fillna(self, value: Any, *, inplace: bool = False) -> Self | None:
        def fill(column: Value, own: Value) -> Value:
            return column if own is NO_VALUE else ops.fillna(*ops.held_by_pandas(column, own))

        value = dict(value.items()) if is_real(value, pd.Series) else value
        return self._finish(self._each(fill, self._by_column(value)), inplace)

    def _where(self, cond: Any, other: Any = math.nan, *, inplace: bool = False, axis: Any = None) -> Any:
        def choose(column: Value, mask: Value, own: Value) -> Value:
            return ops.select(ops.as_mask(mask), *ops.held_by_pandas(column, own))

        cond, other = (each(self) if callable(each) else each for each in (cond, other))
        return self._finish(self._map(choose, self._on_axis(cond, 0), self._on_axis(other, axis)), inplace)

    def _mask(self, cond: Any, other: Any = math.nan, **options: Any) -> Any:
        return self._where(~(cond(self) if callable(cond) else cond), other, **options)

    def _clip(self, lower: Any = None, upper: Any = None, *, axis: Any = None, inplace: bool = False) -> Any:
        def clip(column: Value, low: Value, high: Value) -> Value:
            if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
                low, high = high, low
            for operation, end in ("at_least", low), ("at_most", high):
                if end is not None and end is not NO_VALUE:
                    column = ops.ufunc(operation, *ops.held_by_pandas(column, end))
            return column

        ends = (self._by_column(self._on_axis(each, axis)) for each in (lower, upper))
        return self._finish(self._each(clip, *ends), inplace)

    def _round(self, decimals: Any = 0) -> Self:
        def round_(each: Value, own: Any) -> Value:
            return each if own is NO_VALUE or ops.is_text(each) else ops.ufunc("round", each, own)

        return self._each(round_, self._by_column(decimals))

    def _replace(
        self, to_replace: Any, value: Any = NO_VALUE, *, inplace: bool = False, regex: bool = False
    ) -> Any:
        def put(column: Value, mapping: Mapping[Any, Any]) -> Value:
            if regex:
                is_text = self.ndim == 1 or len(self._cells) == 1 or is_named or ops.is_text(column)
                return replaced_in(column, mapping) if is_text and mapping else column
            # A table's columns of numbers hold no texts, and its texts no numbers.
            if self.ndim == 2 and len(self._cells) > 1 and not is_named:
                is_text = ops.is_text(column)
                if not ops.is_half_replaced(column):  # which may hold both
                    column = column if is_text else with_words(column, mapping)
                    mapping = {
                        k: v for k, v in mapping.items() if pd.isna(k) or isinstance(k, str) == is_text
                    }
            return ops.replace_values(column, mapping) if mapping else column

        is_nested = isinstance(to_replace, Mapping) and any(
            isinstance(v, Mapping) for v in to_replace.values()
        )
        is_named = is_nested or (isinstance(to_replace, Mapping) and value is not NO_VALUE)
        olds = self._by_column(to_replace, {}) if is_named else [to_replace] * len(self._cells)
        return self._finish(self._each(put, [_pairs(old, value) for old in olds]), inplace)

    def _reset_index(self, *, drop: bool = False, inplace: bool = False) -> Self | None:
        if not drop or self._rows:
            self.index._refuse()
        result = self if inplace else self._copy()
        result.index = COUNTED
        return None if inplace else result

    def _map_values(self, function: Any, na_action: Any = None) -> Self:
        return self._each(lambda value, own: map_value(own, na_action, value), [function] * len(self._cells))

    def _operate(self, ufunc: Any, other: Any, axis: Any = "columns", fill_value: Any = None) -> Any:
        left, right = self, self._on_axis(other, axis)
        if fill_value is not None:
            if not isinstance(right, Labelled):
                return ufunc(self._fillna(fill_value), right)
            is_known = self._notna() | right._notna()
            return ufunc(left._fillna(fill_value), right._fillna(fill_value)).where(is_known)
        return ufunc(left, right)

    def _reflect(self, ufunc: np.ufunc, *arguments: Any, **options: Any) -> Any:
        return self._operate(lambda own, other: ufunc(other, own), *arguments, **options)

    def _same(self, *_: Any, **__: Any) -> Self:
        return self._copy()

    to_numpy, copy, pipe, astype, isin, fillna = _to_numpy, _copy, _pipe, _astype, _isin, _fillna
    where, mask, clip, round, replace, reset_index = _where, _mask, _clip, _round, _replace, _reset_index
    isna = isnull = _isna
    notna = notnull = _notna
    infer_objects, abs, __round__ = _same, StandIn.__abs__, _round


for _name, _ufunc in _OPERATORS.items():
    setattr(Labelled, _name, partialmethod(recorded(Labelled._operate), _ufunc))
    if hasattr(pd.Series, f"r{_name}"):
        setattr(Labelled, f"r{_name}", partialmethod(recorded(Labelled._reflect), _ufunc))


def assign_rows(target: Labelled, rows: Any, new: Any) -> None:
    """Write into all the rows of a series, or into those of a mask."""
    mask = True if is_all(rows) else masks_in(rows)[0]
    if isinstance(rows, Labelled):
        target._require_aligned(rows)
    # pandas takes the rows that it needs from a whole series.
    is_whole = is_all(rows) or (isinstance(new, Labelled) and not new._rows)
    news = (target if is_whole else target._masked([mask]))._combine(lambda each: each, new)._values
    for cell, value in zip(target._cells, news, strict=True):
        old, value = ops.held_by_pandas(cell.value, value)
        cell.write(ops.select(mask, value, old))


def map_value(function: Any, na_action: Any, value: Value) -> Value:
    """Return a column's values, each looked up in a mapping or given to a function."""
    if isinstance(function, Mapping | pd.Series):
        if isinstance(function, StandIn):
            stop(f"looking values up in the batch itself {MIXES_ROWS}")
        default = getattr(function, "default_factory", None)
        default = (
            default() if default else function[object()] if hasattr(function, "__missing__") else math.nan
        )
        result = ops.look_up(value, dict(function.items()), default)
    elif is_text_function(function, value):
        return applied(function, value, skips_missing=na_action is not None)
    else:
        owner, _, name = getattr(original(function), "__qualname__", "").partition(".")
        is_method = name and owner in ("str", "date", "datetime", "Timestamp", "_Timestamp")
        function = methodcaller(name) if is_method else function
        widened = ops.astype(value, object) if not arithmetic.is_boolean(value) else value
        with only_where(*[ops.negate(ops.isna(value))] * (na_action is not None)):
            result = follow(lambda: current().rebind(function)(Scalar(widened)))
    return result if na_action is None else ops.select(ops.isna(value), math.nan, result)


def _pairs(old: Any, new: Any) -> dict[Any, Any]:
    """Return what `replace` puts for what, from any form of its arguments."""
    if isinstance(old, Mapping | pd.Series):
        return dict(old.items())
    if new is NO_VALUE or isinstance(new, Mapping | StandIn):
        unsupported("this form of `replace`")
    olds = list(old) if pd.api.types.is_list_like(old) else [old]
    return dict(zip(olds, new if pd.api.types.is_list_like(new) else [new] * len(olds), strict=True))
