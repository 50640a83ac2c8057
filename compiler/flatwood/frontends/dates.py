"""Dates, and spans of time, as arithmetic on their microseconds.

Each function takes one column. A slot that holds dates or spans is listed in `schema.date_slots`, and no
other step can read it. All the numbers are whole and exact, so every result is too.
"""

import datetime
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.ir.steps import Apply, is_slots
from flatwood_runtime.dates import ISO

SECOND = 1e6
DAY = 86400 * SECOND
_UNITS = {"D": DAY, "h": 3600 * SECOND, "m": 60 * SECOND, "s": SECOND, "ms": 1e3, "us": 1.0}
_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
# pandas' nanoseconds reach this far from 1970, so every release takes such a date.
_FURTHEST = 9e9 * SECOND
_MONTH_LENGTHS = dict(enumerate([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31], 1))


def _floor(x: Any, divisor: float) -> Any:
    return arithmetic.apply("floor", x / divisor)


def _modulo(x: Any, divisor: float) -> Any:
    return x - _floor(x, divisor) * divisor


def _ratio(span: Any, other: Any) -> Any:
    """Divide as pandas does in its usual unit. Before version 3 that is nanoseconds, which a float rounds."""
    scale = 1000.0 if _has_nanoseconds() else 1.0
    return arithmetic.apply("divide", *(each * scale if scale > 1 else each for each in (span, other)))


def _has_nanoseconds() -> bool:
    import pandas as pd

    return int(pd.__version__.split(".")[0]) < 3


def _new_year(year: Any) -> Any:
    """Return the days from 1970 to the first of January."""
    past = year - 1
    return 365 * past + _floor(past, 4) - _floor(past, 100) + _floor(past, 400) - 719162


@dataclass(frozen=True, eq=False)
class Time:
    """What a slot holds. Its properties are the calendar, which is computed once for all who ask.

    value: the microseconds as a plain number: Columns, or a float for a constant.
    kind: a span, or a date in the zone that the user gave it, in UTC, or in none.
    is_day: it is Python's `date`.
    """

    value: Any
    kind: Literal["span", "given", "utc", "naive"]
    is_day: bool = False

    @cached_property
    def days(self) -> Any:
        """The whole days, since 1970 for a date."""
        return _floor(self.value, DAY)

    @cached_property
    def second_of_day(self) -> Any:
        """The whole seconds beyond those days."""
        return _floor(self.value - self.days * DAY, SECOND)

    @cached_property
    def _from_march(self) -> tuple[Any, Any, Any]:
        """The year, month and day from 0, where a year starts in March and so ends with its leap day."""
        day = self.days + 719468
        century = _floor(4 * day + 3, 146097)
        day = day - _floor(146097 * century, 4)
        year = _floor(4 * day + 3, 1461)
        day = day - _floor(1461 * year, 4)
        month = _floor(5 * day + 2, 153)
        return 100 * century + year, month, day - _floor(153 * month + 2, 5)

    @cached_property
    def year(self) -> Any:
        """In the Gregorian calendar."""
        return self._from_march[0] + _floor(self._from_march[1], 10)

    @cached_property
    def month(self) -> Any:
        """From 1."""
        return _modulo(self._from_march[1] + 2, 12) + 1

    @cached_property
    def day(self) -> Any:
        """Of the month, from 1."""
        return self._from_march[2] + 1

    @cached_property
    def weekday(self) -> Any:
        """Monday is 0."""
        return _modulo(self.days + 3, 7)

    @cached_property
    def day_of_year(self) -> Any:
        """From 1."""
        return self.days - _new_year(self.year) + 1

    @cached_property
    def is_leap_year(self) -> Any:
        """False for a missing date."""
        return _new_year(self.year + 1) - _new_year(self.year) == 366

    @cached_property
    def days_in_month(self) -> Any:
        """From 28 to 31."""
        return self.month.map(_MONTH_LENGTHS) + ((self.month == 2) & self.is_leap_year)

    @cached_property
    def thursday(self) -> "Time":
        """That of the same week, whose year is the week's in ISO 8601."""
        return Time((self.days - self.weekday + 3) * DAY, "naive")


# By pandas' names, but for those that start with "iso_".
DATE_PARTS: dict[str, Callable[[Time], Any]] = {
    **{name: operator.attrgetter(name) for name in ("year", "month", "day", "is_leap_year")},
    **dict.fromkeys(("weekday", "dayofweek", "day_of_week"), operator.attrgetter("weekday")),
    **dict.fromkeys(("dayofyear", "day_of_year"), operator.attrgetter("day_of_year")),
    **dict.fromkeys(("daysinmonth", "days_in_month"), operator.attrgetter("days_in_month")),
    "hour": lambda t: _floor(t.second_of_day, 3600),
    "minute": lambda t: _modulo(_floor(t.second_of_day, 60), 60),
    "second": lambda t: _modulo(t.second_of_day, 60),
    "quarter": lambda t: _floor(t.month + 2, 3),
    "is_month_start": lambda t: t.day == 1,
    "is_month_end": lambda t: t.day == t.days_in_month,
    "is_quarter_start": lambda t: (t.day == 1) & (_modulo(t.month, 3) == 1),
    "is_quarter_end": lambda t: (t.day == t.days_in_month) & (_modulo(t.month, 3) == 0),
    "is_year_start": lambda t: (t.day == 1) & (t.month == 1),
    "is_year_end": lambda t: (t.day == 31) & (t.month == 12),
    "toordinal": lambda t: t.days + 719163,
    "iso_year": lambda t: t.thursday.year,
    "iso_week": lambda t: _floor(t.thursday.day_of_year + 6, 7),
    "iso_day": lambda t: t.weekday + 1,
}
SPAN_PARTS: dict[str, Callable[[Time], Any]] = {
    "days": operator.attrgetter("days"),
    "seconds": operator.attrgetter("second_of_day"),
    "total_seconds": lambda t: _ratio(t.value, SECOND),
    # As one Timedelta computes it.
    "seconds_of_one": lambda t: _floor(t.value, SECOND) + _modulo(t.value, SECOND) / SECOND,
}


def part(X: Any, name: str) -> Any:
    """Return a part of each date or span, in the type that pandas gives it."""
    time = _time_of(X, is_span=name in SPAN_PARTS)
    if name not in (parts := SPAN_PARTS if time.kind == "span" else DATE_PARTS):
        known = ", ".join(each for each in parts if each != "seconds_of_one")
        raise UnsupportedModelError(f"`dt.{name}` is not supported here; there are {known}")
    _note(time, reads_wall=True)
    result = parts[name](time)
    if arithmetic.is_boolean(result) or name in ("total_seconds", "seconds_of_one"):
        return result
    return replace(result, types=np.full(1, ColumnType.of(np.int64)))


def parse(
    X: Any, form: str | None = None, utc: bool = False, coerce: bool = False, dayfirst: bool = False
) -> Any:
    """Return what `pd.to_datetime` does, for dates or for texts in that format."""
    column, time = int(X.origins[0]), _time_of(X)
    if X.slots[0] == column:
        rule = X.schema.dates[column]
        # With "mixed", pandas tries other orders of day and month before it gives up.
        coerces = coerce and form != "mixed" and (rule.coerces or rule.format is None)
        infers = form in (None, "mixed") and (rule.infers or rule.format is None)
        if dayfirst and form in (None, "mixed"):  # pandas falls back on the month, so no such text is junk
            form, coerces = "%d/%m/%Y", False
        if rule.format not in (None, form := ISO if form in (None, "mixed") else form):
            raise UnsupportedModelError(f"column {X.schema.title(column)} is parsed in two formats; use one")
        X.schema.dates[column] = rule._replace(format=form, coerces=coerces, infers=infers)
    if coerce:
        X = _column_of(time := _coerced(time))
    return _in_utc(time) if utc else X


def from_numbers(X: Any, unit: str) -> Any:
    """Return what `pd.to_datetime` does, for numbers of that unit since 1970."""
    if unit not in ("D", "s", "ms"):
        raise UnsupportedModelError(f"pd.to_datetime(unit={unit!r}) is not supported; use 'D', 's' or 'ms'")
    X, size = _plain(replace(X, slots=X.numbers())), _UNITS[unit]
    X.check(_FURTHEST / size, nan="allow")
    whole = arithmetic.apply("truncate", X)
    nanoseconds = arithmetic.apply("rint", (X - whole) * (size * 1000))
    return _column_of(Time(whole * size + _floor(nanoseconds, 1000), "naive"))


def localized(X: Any, zone: Any) -> Any:
    """Return what `dt.tz_localize` does, for None or UTC."""
    _note(time := _time_of(X), reads_wall=True)
    return _column_of(replace(time, kind=_kind_of_zone(zone)))


def converted(X: Any, zone: Any) -> Any:
    """Return what `dt.tz_convert` does, for None or UTC."""
    _note(time := _time_of(X), reads_instant=True, needs_zone=True)
    return _column_of(replace(time, kind=_kind_of_zone(zone)))


def floored(X: Any, step: Any, how: str = "floor") -> Any:
    """Return the dates rounded to a multiple of a timedelta, as by "floor", "ceil" or "rint"."""
    _note(time := _time_of(X), reads_wall=True)
    size = _constant(step).value
    _note(time, reads_fractions=bool(size % SECOND) or how != "floor")
    count = _floor(time.value, size)
    if how != "floor":
        rest = time.value - count * size
        is_up = rest > 0 if how == "ceil" else 2 * rest + _modulo(count, 2) > size
        count = count + is_up
    return _column_of(replace(time, value=count * size))


def seconds_since_1970(X: Any) -> Any:
    """Return what `Timestamp.timestamp` does, which takes a date without a zone for one in UTC."""
    _note(time := _time_of(X), reads_instant=True, reads_fractions=True)
    return time.value / SECOND


def as_keys(X: Any, members: Sequence[Any]) -> tuple[Any, list[float]]:
    """Return a column of dates or spans, and some fixed ones, as numbers that are equal where those are."""
    if any(isinstance(each, str) for each in members):
        raise UnsupportedModelError(
            "pandas does not always find a date among texts; pass pd.to_datetime(...)"
        )
    fixed = [*map(_constant, members)]
    time = _time_of(X, any(each.kind == "span" for each in fixed))
    # A `date` equals only another, such as `dt.date` gives.
    if len({type(each) is datetime.date for each in members} | {time.is_day}) > 1:
        raise UnsupportedModelError("a `date` never equals a Timestamp; give both sides one of those types")
    _align([each for each in (time, *fixed) if each.kind != "span"])
    return time.value, [each.value for each in fixed]


def day_of(X: Any) -> Any:
    """Return what `dt.date` does."""
    _note(time := _time_of(X), reads_wall=True)
    return _column_of(Time(time.days * DAY, "naive", is_day=True))


def is_time(operand: Any) -> bool:
    """Return whether it is a date or a span, or has a column of them."""
    if isinstance(operand, Matrix):
        return not operand.schema.date_slots.keys().isdisjoint(operand.slots.tolist())
    return isinstance(operand, datetime.date | datetime.timedelta | np.datetime64 | np.timedelta64)


def is_iso_text(operand: Any) -> bool:
    """Return whether it is a text that starts as a date does."""
    return isinstance(operand, str) and bool(re.match(r"\d{4}-\d\d-\d\d", operand))


def holds_spans(X: Any) -> bool:
    """Return whether a column that `is_time` holds spans, and not dates."""
    return _time_of(X).kind == "span"


def has_zone(X: Any) -> bool:
    """Return whether a column that `is_time` must have a time zone."""
    kind = _time_of(X).kind
    return kind == "utc" or (kind == "given" and X.schema.dates[int(X.origins[0])].needs_zone)


def operate(name: str, operands: Sequence[Any], mask: Any = None) -> Any:
    """Record the ufunc of that name, or "where" with its mask, where some operand `is_time`."""
    name = {"at_least": "maximum", "at_most": "minimum"}.get(name, name)
    columns = [each for each in operands if isinstance(each, Matrix)]
    if any(len(each.slots) != 1 for each in columns):
        raise UnsupportedModelError("dates are supported one column at a time")
    # A column that is not known yet holds spans if it is divided by, or compared with, a span.
    known = (_time_of(each) for each in operands if is_time(each))
    are_spans = name not in ("add", "subtract") and any(each.kind == "span" for each in known)
    times = [_time_of(each, are_spans) for each in operands]
    values, spans = [each.value for each in times], [each.kind == "span" for each in times]
    if name in ("isnan", "isnat"):
        return np.isnan(*values)
    _align([each for each in times if each.kind != "span"])
    if name in _COMPARISONS and len(set(spans)) == 1:
        return getattr(np, name)(*values)
    if name in ("divide", "floor_divide") and all(spans):
        return _ratio(*values) if name == "divide" else arithmetic.apply(name, *values)
    if name == "subtract" and not any(spans):
        return _column_of(Time(values[0] - values[1], "span"))
    shifts = (name == "add" and any(spans)) or (name == "subtract" and spans[1])
    chooses = name in ("where", "minimum", "maximum") and len(set(spans)) == 1
    if shifts or chooses or (name in ("absolute", "negative") and all(spans)):
        value = arithmetic.apply("select", mask, *values) if name == "where" else getattr(np, name)(*values)
        for each in times if len(columns) > 1 else ():  # a part of the result may come from either
            _note(each, reads_wall=True)
        like = min(times, key=lambda each: (each.kind == "span", not isinstance(each.value, Matrix)))
        return _column_of(Time(value, like.kind))
    raise UnsupportedModelError(
        f"np.{name} is not supported on these dates; take a part first, such as `dt.year` or `dt.days`"
    )


def _time_of(X: Any, is_span: bool = False) -> Time:
    """Return what a column or a constant holds. A column that is the user's own is taken for dates."""
    if not isinstance(X, Matrix):
        return _constant(X)
    slot, column, schema = int(X.slots[0]), int(X.origins[0]), X.schema
    if slot == column and not is_span:
        schema.read_dates(column)
    elif slot not in schema.date_slots and is_span and _is_difference(X):
        # That shows only now that its operands are dates, and the second conversion knows it in time.
        schema.date_slots[slot] = Time(_plain(X), "span")
    elif slot not in schema.date_slots:
        raise UnsupportedModelError(
            f"column {schema.title(column)} is read as {'spans of time' if is_span else 'dates'}, which "
            "must come from the input's columns of dates, unchanged by other steps; read the dates first"
        )
    if schema.date_slots[slot] is None:
        schema.date_slots[slot] = Time(_plain(X), "given")
    time: Time = schema.date_slots[slot]
    return time


def _is_difference(X: Any) -> bool:
    """Return whether it was made of the input's columns by subtraction alone, and take them for dates."""
    slot, is_difference = int(X.slots[0]), False
    while slot >= X.schema.n_inputs:
        step = X.builder.writer_of(slot)
        if not (isinstance(step, Apply) and step.operation in ("subtract", "absolute", "copy")):
            return False
        at = int(np.argmax(step.results == slot))
        slot, *others = (int(each[at]) if is_slots(each) else -1 for each in step.operands)
        if slot < 0 or not all(0 <= other < X.schema.n_inputs for other in others):
            return False
        is_difference |= bool(others)
        for other in others:
            X.schema.read_dates(other)
    if is_difference:
        X.schema.read_dates(slot)
    return is_difference


def _constant(value: Any) -> Time:
    import pandas as pd

    if not (is_time(value) or isinstance(value, str) or pd.isna(value)):
        raise UnsupportedModelError(f"expected a date or a timedelta beside dates, got {value!r:.80}")
    is_span = isinstance(value, datetime.timedelta | np.timedelta64)
    fixed = pd.Timedelta(value) if is_span else pd.Timestamp(value)
    if fixed is pd.NaT:
        return Time(math.nan, "span" if is_span else "naive")
    count = int(fixed.as_unit("us").to_numpy().astype(np.int64))
    if fixed.as_unit("us") != fixed or count != float(count):
        raise UnsupportedModelError(f"{value!r} is not exact as a float; round it to microseconds or seconds")
    return Time(float(count), "span" if is_span else "naive" if fixed.tz is None else "utc")


def _align(times: Sequence[Time]) -> None:
    """Note what it asks of these dates that they are shifted, compared or subtracted."""
    kinds = {each.kind for each in times}
    for time in times:
        _note(time, reads_instant=True, reads_wall="naive" in kinds, needs_zone="utc" in kinds)
        if isinstance(time.value, Matrix) and time.value.origins[0] in time.value.schema.dates:
            time.value.schema.read_dates(int(time.value.origins[0]), reads_fractions=True)


def _note(time: Time, **fields: Any) -> None:
    """Set fields of `Dates`, if the dates are still in the zone that the user gave them."""
    if time.kind == "given":
        time.value.schema.read_dates(int(time.value.origins[0]), **fields)


def _coerced(time: Time) -> Time:
    """Return the dates with NaN for the texts that were none: see `Dates.coerces`."""
    value = arithmetic.apply("select", time.value == math.inf, math.nan, time.value)
    if _has_nanoseconds():  # it keeps a further date or not, by the type of its column
        value.check(_FURTHEST, nan="allow")
    return replace(time, value=value)


def _in_utc(time: Time) -> Any:
    _note(time, reads_instant=True)
    return _column_of(replace(time, kind="utc"))


def _kind_of_zone(zone: Any) -> Literal["naive", "utc"]:
    if zone is not None and str(zone).upper() != "UTC":
        raise UnsupportedModelError(
            f"the time zone {zone} is not supported, since its rules can change; convert the column to it "
            "before the model, whose parts of a date follow the column's own zone"
        )
    return "naive" if zone is None else "utc"


def _plain(X: Any) -> Any:
    return replace(X, slots=X.builder.apply("copy", X.slots), types=np.full(1, ColumnType.of(np.float64)))


def _column_of(time: Time) -> Any:
    X = _plain(time.value)
    X.schema.date_slots[int(X.slots[0])] = time
    return X
