"""The stand-ins for `Series.str` and `Series.dt`, and for the same methods of a single text or date."""

import calendar
import dataclasses
import operator
import re
from collections.abc import Callable
from functools import partial, partialmethod, reduce
from typing import Any

import numpy as np

from flatwood.frontends import dates, spellings
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.tracing import values
from flatwood.frontends.tracing.derived_texts import DerivedTexts, is_matched_by_arrow, require_common_syntax
from flatwood.frontends.tracing.standin import FUNCTIONS, StandIn
from flatwood.frontends.tracing.trace import RowError, current, recorded, unsupported
from flatwood.frontends.tracing.values import Value
from flatwood_runtime.text_methods import CLASSES

# They take the same arguments in pandas as in Python.
PLAIN_METHODS = "capitalize casefold lower lstrip removeprefix removesuffix rstrip strip swapcase title upper"
_YEARS = range(1678, 2262)
# For `strftime`: the part that each format shows, and its text for each value.
_FORMATS: dict[str, tuple[str, dict[int, str]]] = {
    "%A": ("weekday", dict(enumerate(calendar.day_name))),
    "%a": ("weekday", dict(enumerate(calendar.day_abbr))),
    "%w": ("weekday", {each: str((each + 1) % 7) for each in range(7)}),
    "%B": ("month", dict(enumerate(calendar.month_name[1:], 1))),
    "%b": ("month", dict(enumerate(calendar.month_abbr[1:], 1))),
    "%m": ("month", {each: f"{each:02}" for each in range(1, 13)}),
    "%d": ("day", {each: f"{each:02}" for each in range(1, 32)}),
    "%j": ("dayofyear", {each: f"{each:03}" for each in range(1, 367)}),
    "%H": ("hour", {each: f"{each:02}" for each in range(24)}),
    "%M": ("minute", {each: f"{each:02}" for each in range(60)}),
    "%Y": ("year", {each: str(each) for each in _YEARS}),
    "%y": ("year", {each: str(each)[2:] for each in _YEARS}),
    "%q": ("quarter", {each: str(each) for each in range(1, 5)}),
}
_PERIODS = {"D": "%Y-%m-%d", "M": "%Y-%m", "Q": "%YQ%q", "Y": "%Y"}


class Texts:
    """Stands for `Series.str`, or for one text. Its methods are those of pandas."""

    def __new__(cls, rows: StandIn) -> Any:
        """Give the stand-in that suits the conversion. This one has only what needs no derived column."""
        return DerivedTexts(rows) if current().given.conversion.guesses.derives else super().__new__(cls)

    def __init__(self, rows: StandIn) -> None:
        self._rows = rows

    @recorded
    def _clean(self, method: str, *arguments: Any) -> Any:
        return self._rows._map(lambda each: values.cleaned(each, method, *arguments))

    def _test(self, method: str, *arguments: Any, na: Any = None) -> Any:
        if isinstance(arguments[0], tuple):
            return reduce(operator.or_, (self._test(method, each, na=na) for each in arguments[0]))

        def test(value: Value) -> Value:
            if values.levels_of(value) is None:
                found = spellings.passes(value, method, *arguments)
            else:
                found = values.isin(values.cleaned(value, method, *arguments), [True])
            if not isinstance(na, bool):  # the result then depends on the column's type
                return values.until_filled(value, found)
            return values.any_of([found, values.isna(value)]) if na is True else found

        return recorded(self._rows._map)(test)

    def replace(
        self, pat: Any, repl: str, n: int = -1, case: Any = None, flags: int = 0, regex: bool = False
    ) -> Any:
        """As in pandas."""
        if not (regex or flags or case is False):
            return self._clean("replace", pat, repl, n)
        pattern, flags = _pattern(pat, case is not False, flags, regex)
        return self._clean("sub", pattern, repl, max(n, 0), flags)

    def contains(
        self, pat: Any, case: bool = True, flags: int = 0, na: Any = None, regex: bool = True
    ) -> Any:
        """As in pandas."""
        return self._test("search", *_pattern(pat, case, flags, regex), na=na)

    def extract(self, pat: Any, flags: int = 0, expand: bool = True) -> Any:
        """As in pandas, for a pattern with one group."""
        if (compiled := re.compile(pat, flags)).groups != 1:
            unsupported("str.extract with several groups")
        found = self._clean("extract", compiled.pattern, int(compiled.flags))
        return found.to_frame(next(iter(compiled.groupindex), 0)) if expand else found

    def split(self, pat: Any = None, n: int = -1, *, expand: bool = False) -> "Parts":
        """As in pandas, if one part is then taken."""
        is_pattern = pat is not None and len(pat) > 1 and re.escape(pat) != pat.replace(" ", r"\ ")
        if self._rows.ndim and (expand or is_pattern):
            unsupported("str.split with expand or a pattern; write str.split(text).str[position], since that")
        return Parts(partial(self._item, "split", pat, n or -1))

    def slice(self, start: Any = None, stop: Any = None, step: Any = None) -> Any:
        """As in pandas."""
        return self._clean("slice", start, stop, step)

    def __getitem__(self, key: Any) -> Any:
        return self.slice(key.start, key.stop, key.step) if isinstance(key, slice) else self._item("get", key)

    def _item(self, *call: Any) -> Any:
        item = self._clean(*call)
        # No text that the check could make up need have that item.
        is_sure = call[0] == "split" and call[1] is not None and call[-1] in (0, -1)
        current().given.conversion.guesses.wants_derived |= not (item.ndim or is_sure)
        if not item.ndim and item._map(values.isna):
            raise IndexError
        return item

    def __getattr__(self, name: str) -> Any:
        if name not in [*PLAIN_METHODS.split(), "zfill"]:
            unsupported(f"`{name}` of texts")
        return partial(self._clean, name)

    get, cat = __getitem__, vars(DerivedTexts)["cat"]
    startswith, endswith = partialmethod(_test, "startswith"), partialmethod(_test, "endswith")


class Parts:
    """Stands for the lists that `split` makes, of which one item can be taken."""

    def __init__(self, item: Callable[[int], Any]) -> None:
        self.get, self.str = item, self

    def __getitem__(self, position: int) -> Any:
        return self.get(position)


class Times:
    """Stands for `Series.dt`, or for one date or span. Its members are those of pandas."""

    def __init__(self, rows: StandIn) -> None:
        self._rows = rows

    @recorded
    def _map(self, function: Callable[..., Value], *arguments: Any) -> Any:
        return self._rows._map(lambda each: function(each, *arguments))

    def __getattr__(self, name: str) -> Any:
        if name in ("weekday", "toordinal") and not self._rows.ndim:
            return partial(self._map, _part, name)
        return self._map(_part, name)

    @property
    def date(self) -> Any:
        """As in pandas."""
        day = self._map(dates.day_of)
        return day if day.ndim else lambda: day

    def isocalendar(self) -> Any:
        """As in pandas."""
        parts = {name: self._map(_part, f"iso_{name}") for name in ("year", "week", "day")}
        if not self._rows.ndim:
            return tuple(parts.values())
        unsigned = np.full(1, ColumnType.of(np.uint32))
        return FUNCTIONS["pandas.DataFrame"](parts)._map(partial(dataclasses.replace, types=unsigned))

    def _rounded(self, how: str, freq: str) -> Any:
        import pandas as pd

        return self._map(dates.floored, pd.Timedelta(pd.tseries.frequencies.to_offset(freq).nanos), how)

    def timestamp(self) -> Any:
        """As for one of pandas' dates."""
        return self._map(dates.seconds_since_1970)

    def strftime(self, date_format: str) -> Any:
        """As in pandas."""
        if "%q" in date_format or not set(re.findall("%.?", date_format)) <= _FORMATS.keys():
            unsupported(f"strftime with any field but {', '.join([*_FORMATS][:-1])}")
        return self._map(_printed, date_format)

    def to_period(self, freq: str) -> "Periods":
        """As in pandas, if the periods then become texts."""
        if freq not in _PERIODS:
            unsupported(f"to_period with any frequency but {', '.join(_PERIODS)}")
        return Periods(self, _PERIODS[freq])

    def total_seconds(self) -> Any:
        """As in pandas."""
        return self._map(_part, "total_seconds" if self._rows.ndim else "seconds_of_one")

    def tz_localize(self, tz: Any) -> Any:
        """As in pandas."""
        return self._map(dates.localized, tz)

    def tz_convert(self, tz: Any) -> Any:
        """As in pandas."""
        return self._map(dates.converted, tz)

    floor, ceil = partialmethod(_rounded, "floor"), partialmethod(_rounded, "ceil")
    round, normalize = partialmethod(_rounded, "rint"), partialmethod(_rounded, "floor", "D")
    day_name, month_name = partialmethod(strftime, "%A"), partialmethod(strftime, "%B")


class Periods:
    """Stands for a series of periods."""

    def __init__(self, times: Times, form: str) -> None:
        self._times, self._form = times, form

    def astype(self, dtype: Any) -> Any:
        """As in pandas, for `str`."""
        if not (dtype is str or dtype in ("str", "string")):
            self.__getattr__("astype")
        if not values.has_own_text_type():  # a missing one would be "NaT"
            self._times._map(values.refuse_gaps)
        return self._times._map(_printed, self._form)

    def __getattr__(self, name: str) -> Any:
        unsupported("any use of periods but astype(str)")


def member_of(scalar: StandIn, name: str) -> Any:
    """Return an attribute of a single text or date."""
    if hasattr(str, name):
        if scalar._map(values.isna):
            # Inside an operator, an AttributeError would stop the trace.
            raise (RowError if name.startswith("_") else AttributeError)(f"a missing value has no {name}")
        return getattr(Texts(scalar), name)
    if not (name in dates.DATE_PARTS or name in dates.SPAN_PARTS or hasattr(Times, name)):
        unsupported(f"`{name}` of a single value")
    if name in ("toordinal", "timestamp") and scalar._map(values.isna):
        raise RowError(f"a missing date has no {name}")
    return getattr(Times(scalar), name)


def to_datetime(
    arg: Any,
    errors: str = "raise",
    dayfirst: bool = False,
    yearfirst: bool = False,
    utc: Any = False,
    format: str | None = None,
    unit: str | None = None,
    cache: bool = True,
    infer_datetime_format: bool = False,
) -> Any:
    """Stands for pandas' own."""
    if arg.ndim == 2:
        unsupported("pd.to_datetime of a table")
    arg = arg._map(lambda each: dates.from_numbers(each, unit)) if unit else arg
    return arg._map(lambda each: dates.parse(each, format, bool(utc), errors == "coerce", dayfirst))


def _part(value: Value, name: str) -> Value:
    results, key = current().results, (name, values.slot_of(value))
    if key not in results:
        results[key] = dates.part(value, name)
        if name in _RANGES:
            values.with_levels(results[key], _RANGES[name])
    return results[key]


def _printed(value: Value, form: str) -> Value:
    """Return dates as texts, in a format of `strftime`."""
    parts: list[Value] = []
    for piece in filter(None, re.split("(%.)", form)):
        if piece in _FORMATS:
            name, texts = _FORMATS[piece]
            piece = _named(_part(value, name), texts)
        parts.append(piece)
    return parts[0] if len(parts) == 1 else values.crossed(*parts)


def _named(part: Value, texts: dict[int, str]) -> Value:
    named = values.look_up(part, texts)
    if _YEARS[0] in texts:
        values.require(
            values.any_of([values.isna(part), values.negate(values.isna(named))]), unknown_category=True
        )
    return named


def _pattern(pat: Any, case: bool, flags: int, regex: bool) -> tuple[str, int]:
    compiled = re.compile(pat if regex else re.escape(pat), flags | re.IGNORECASE * (not case))
    require_common_syntax(compiled.pattern)
    # Which letters such a class holds then depends on the column's type.
    if CLASSES.search(compiled.pattern) and is_matched_by_arrow(
        r"\w", lambda texts, probe: texts.contains(probe)
    ):
        current().given.conversion.guesses.wants_derived = True
    return compiled.pattern, int(compiled.flags)


# What some parts can be, so that they can become labels, as `astype(str)` makes them.
_RANGES = {
    **dict.fromkeys(("weekday", "dayofweek", "day_of_week"), range(7)),
    "month": range(1, 13),
    "quarter": range(1, 5),
    "day": range(1, 32),
    "hour": range(24),
}
FUNCTIONS["pandas.to_datetime"] = to_datetime
FUNCTIONS["pandas.DatetimeIndex"] = lambda data: Times(to_datetime(FUNCTIONS["numpy.asarray"](data)))
