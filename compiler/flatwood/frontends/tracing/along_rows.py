"""Sums, extremes and quantiles along a row, as NumPy and pandas make them, and tests over a whole batch."""

import math
from collections.abc import Callable, Sequence
from functools import partial, partialmethod, reduce
from itertools import accumulate, pairwise
from typing import Any, NoReturn, Self

import numpy as np

from flatwood.frontends import arithmetic
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.standin import StandIn
from flatwood.frontends.tracing.trace import MIXES_ROWS, current, place, stop
from flatwood.frontends.tracing.values import Value, ufunc

REDUCTIONS = ("sum", "prod", "mean", "var", "std", "min", "max", "median", "any", "all")
# From here on, NumPy's order of adding depends on the layout of the batch.
_PAIRWISE_TERMS = 8
_FLOAT64, _INT64 = np.dtype(np.float64), np.dtype(np.int64)


class Anywhere:
    """Stands for whether a mask holds in some row of the batch, or for how often. `call_traced` chooses.

    is_negated: it stands for the opposite.
    """

    def __init__(self, mask: Value, is_negated: bool = False) -> None:
        self._mask, self._is_negated = mask, is_negated

    def __bool__(self) -> bool:
        trace = current()
        if trace.decide or trace.guards:
            self._refuse()
        key = values.key_of(self._mask)
        if key in trace.errors:
            values.require(values.negate(self._mask))
        else:
            trace.assumed.append((key, key in trace.gaps, place()))
        return (key in trace.errors) == self._is_negated

    def _self(self, *_: Any, **__: Any) -> Self:
        return self._refuse() if self._is_negated else self

    def all(self, *_: Any) -> Self:
        """Stand for that of each column's `all`."""
        return self if self._is_negated else self._refuse()

    def __gt__(self, other: Any) -> Self:
        return self._self() if type(other) is int and other == 0 else self._refuse()

    def __eq__(self, other: object) -> Any:
        return Anywhere((self > other)._mask, is_negated=True)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        stop(f"a count or a test over the whole batch {MIXES_ROWS}")

    def __getattr__(self, name: str) -> Any:
        return self._refuse() if not name.startswith("_") else object.__getattribute__(self, name)

    any = sum = _self
    __ne__ = __gt__  # type: ignore[assignment]
    __array__ = __iter__ = __getitem__ = __int__ = __float__ = __truediv__ = __rtruediv__ = __add__ = _refuse
    __hash__ = None  # type: ignore[assignment]


class Extreme:
    """Stands for the least or the greatest value of a batch, which can only be tested against a limit."""

    def __init__(self, rows: StandIn, name: str) -> None:
        self._all, self._name = rows, name

    def _compare(self, comparison: str, limit: Any) -> Anywhere:
        if type(limit) not in (int, float):
            self._refuse()
        row, is_any = self._all._values, comparison.startswith("less") == (self._name == "min")
        masks = [ufunc(comparison, each, limit) for each in row]
        if is_any:
            return Anywhere(values.any_of(masks))
        if hasattr(type(self._all), "isna"):  # pandas passes over gaps
            masks = [values.any_of([mask, values.isna(each)]) for mask, each in zip(masks, row, strict=True)]
        return Anywhere(values.negate(values.all_of(masks)), is_negated=True)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        stop(f"`{self._name}` {MIXES_ROWS}" + ", or pass axis=1" * (self._all.ndim == 2))

    def __getattr__(self, name: str) -> Any:
        return self._refuse() if not name.startswith("_") else object.__getattribute__(self, name)

    __lt__, __le__ = partialmethod(_compare, "less"), partialmethod(_compare, "less_equal")
    __gt__, __ge__ = partialmethod(_compare, "greater"), partialmethod(_compare, "greater_equal")
    __array__ = __bool__ = __float__ = __int__ = __getitem__ = __eq__ = __neg__ = __abs__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse
    __hash__ = None  # type: ignore[assignment]


def across_rows(stand_in: StandIn, name: str, axis: Any) -> Anywhere | Extreme | None:
    """Return None for a reduction along each row. Of the others, only tests can be followed."""
    if stand_in.ndim == 2 and axis in (1, -1, "columns"):
        return None
    if name in ("min", "max") and not stand_in._rows:
        return Extreme(stand_in, name)
    masks = stand_in._values
    if name not in ("any", "all", "sum") or stand_in._rows or not all(map(arithmetic.is_boolean, masks)):
        stop(f"`{name}` {MIXES_ROWS}" + (", or pass axis=1" if stand_in.ndim == 2 else ""))
    mask = values.any_of(map(values.negate, masks) if name == "all" else masks)
    gaps = current().gaps
    if name != "all" and all(values.key_of(each) in gaps for each in masks):
        gaps.add(values.key_of(mask))
    return Anywhere(mask, is_negated=name == "all")


def reduce_row(
    name: str,
    row: Sequence[Value],
    skips_nan: bool = False,
    ddof: int = 0,
    in_table: bool = False,
    as_series: bool = False,
) -> Value:
    """Return one of REDUCTIONS of values that have one type. `as_series`: pandas takes the row by itself."""
    row = [values.as_column(each) for each in row]
    if name in ("min", "max"):
        return reduce(partial(ufunc, f"f{name}" if skips_nan else f"{name}imum"), row)
    if name in ("any", "all", "sum", "prod"):
        row = [values.fillna(each, int(name in ("all", "prod"))) for each in row] if skips_nan else row
        if name in ("any", "all"):
            return (values.any_of if name == "any" else values.all_of)(map(values.truth, row))
        return add_up(row, in_table) if name == "sum" else reduce(partial(ufunc, "multiply"), row, 1)

    kind = ColumnType(row[0].common_type.precision)
    if name == "median":
        return values.rounded_to(_of_sorted(_middle, row, skips_nan), kind)
    count = add_up([values.negate(values.isna(each)) for each in row]) if skips_nan else len(row)
    if name == "mean":
        return values.rounded_to(ufunc("divide", reduce_row("sum", row, skips_nan, 0, in_table), count), kind)
    # pandas computes a variance in float64.
    widen = partial(values.astype, dtype=_FLOAT64) if in_table else values.as_column
    mean = reduce_row("mean", [*map(widen, row)], skips_nan, 0, in_table)
    if as_series and np.__version__.startswith("1."):  # where a scalar takes the type of the array beside it
        mean = values.rounded_to(mean, kind)
    squares = [widen(ufunc("square", ufunc("subtract", each, mean))) for each in row]
    if skips_nan:
        squares = [values.select(values.isna(each), 0, own) for each, own in zip(row, squares, strict=True)]
        count = values.select(ufunc("greater", count, ddof), count, math.nan)
    variance = values.rounded_to(ufunc("divide", add_up(squares), ufunc("subtract", count, ddof)), kind)
    return variance if name == "var" else ufunc("sqrt", variance)


def place_of_extreme(comparison: str, row: Sequence[Value]) -> Value:
    """Return the position of the first greatest or least value, or of the first NaN, as NumPy does."""
    best: Value = row[0]
    place: Value = 0
    for at, each in enumerate(row[1:], start=1):
        is_better = values.any_of([ufunc(comparison, each, best), values.isna(each)])
        is_better = values.all_of([is_better, values.negate(values.isna(best))])
        best, place = values.select(is_better, each, best), values.select(is_better, at, place)
    return values.with_levels(place, range(len(row))) if len(row) > 1 else place


def running(name: str, row: Sequence[Value], skips_nan: bool = False) -> list[Value]:
    """Return the results so far of a ufunc along a row. With `skips_nan`, a gap only stays one."""
    row = [values.astype(each, _INT64) if arithmetic.is_boolean(each) else each for each in row]
    if not skips_nan:
        return list(accumulate(row, partial(ufunc, name)))
    totals = running(name, [values.fillna(each, int(name == "multiply")) for each in row])
    return [values.select(values.isna(each), each, total) for each, total in zip(row, totals, strict=True)]


def in_order(row: Sequence[Value]) -> list[Value]:
    """Return the values in ascending order, with the gaps last."""
    ordered, count = _sorted(row)
    return [values.select(ufunc("greater", count, at), each, math.nan) for at, each in enumerate(ordered)]


def quantile(share: float, row: Sequence[Value], skips_nan: bool = False) -> Value:
    """Return NumPy's linear quantile. Whether it keeps float32 depends on the release."""
    current().varies_in_float32 = True

    def between(ordered: Sequence[Value]) -> Value:
        below, weight = divmod((len(ordered) - 1) * float(share), 1)
        low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
        start, weight = (low, weight) if weight < 0.5 else (high, -(1 - weight))
        return ufunc("add", start, ufunc("multiply", ufunc("subtract", high, low), weight))

    return _of_sorted(between, row, skips_nan)


def count_distinct(row: Sequence[Value]) -> Value:
    """Return how many different values there are, but for gaps."""
    ordered = in_order(row)
    is_new = [ufunc("less", *pair) for pair in pairwise(ordered)]
    return add_up([values.negate(values.isna(ordered[0])), *is_new])


def _middle(ordered: Sequence[Value]) -> Value:
    middle, is_odd = divmod(len(ordered), 2)
    return ordered[middle] if is_odd else ufunc("divide", ufunc("add", *ordered[middle - 1 : middle + 1]), 2)


def _sorted(row: Sequence[Value]) -> tuple[list[Value], Value]:
    """Return the values in order, with infinity for each gap, and how many are no gaps."""
    filled = arithmetic.join([values.as_column(values.fillna(each, math.inf)) for each in row])
    kind = values.as_column(row[0]).common_type
    ordered = values.split(filled.with_values(filled.builder.sort(filled.numbers()), kind))
    return ordered, add_up([values.negate(values.isna(each)) for each in row])


def _of_sorted(function: Callable[[Sequence[Value]], Value], row: Sequence[Value], skips_nan: bool) -> Value:
    """Call a function on the sorted values that are no gaps, for each number of them that a row may have."""
    (ordered, count), result = _sorted(row), math.nan
    for known in range(1 if skips_nan else len(row), len(row) + 1):
        result = values.select(ufunc("equal", count, known), function(ordered[:known]), result)
    return result


def add_up(terms: Sequence[Value], in_table: bool = False) -> Value:
    """Return the sum of values of one type. pandas may first add a table's columns of each type."""
    if are_flags := all(map(arithmetic.is_boolean, terms)):
        terms = [values.astype(each, _INT64) for each in terms]
    if are_flags or len(terms) < (3 if in_table else _PAIRWISE_TERMS):
        return reduce(partial(ufunc, "add"), terms)
    current().varies_in_float32 |= in_table
    return add_in_any_order(terms)


def add_in_any_order(terms: Sequence[Value]) -> Value:
    """Return a sum that the check holds to a bound, and not to its last bit."""
    row = arithmetic.join([values.as_column(each) for each in terms])
    ones, kind = np.ones((len(terms), 1), np.float32), row.common_type
    return row.take([0]).with_values(row.builder.project(row.numbers(), ones, kind.precision), kind)
