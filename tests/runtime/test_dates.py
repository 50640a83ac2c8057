"""A date becomes the same number from every container, or is refused."""

import datetime as dt
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flatwood_runtime import InputError
from flatwood_runtime.inputs import Inputs
from flatwood_runtime.schema import Dates, Schema

CLOCK, ELAPSED = Dates(reads_wall=True), Dates(reads_instant=True, reads_fractions=True)
WHEN = pd.Series(pd.to_datetime(["2024-03-31 01:30:05", None, "1969-12-31 23:59:59", "2024-10-27 12:00:00"]))


def numbers(rule, X):
    library = SimpleNamespace(fill_plain=None, fill_blocks=None)
    return Inputs(Schema(1, ("when",), dates={0: rule}), library).convert(X).values[:, 0]


def microseconds(dates):
    return [np.nan if pd.isna(each) else each.as_unit("us").asm8.astype(np.int64) for each in dates]


def containers(dates):
    frame, objects = dates.to_frame("when"), [None if pd.isna(t) else t for t in dates]
    yield from (frame, pa.Table.from_pandas(frame), pl.from_pandas(frame), frame.astype(object))
    yield frame.convert_dtypes(dtype_backend="pyarrow")
    yield frame.astype("category")
    yield from ({"when": column} for column in (dates, objects, pa.array(dates), pl.from_pandas(dates)))
    yield [{"when": each} for each in objects]
    yield [[each and each.isoformat()] for each in objects]
    if dates.dt.tz is None:
        yield from (frame.to_numpy(), [[each] for each in dates.to_numpy()])


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_every_container_and_unit(unit):
    for X in containers(WHEN.dt.as_unit(unit)):
        np.testing.assert_array_equal(numbers(CLOCK, X), microseconds(WHEN))


def test_a_time_zone_gives_the_clock_or_the_instant_that_the_model_reads():
    local = WHEN.dt.tz_localize("Europe/Oslo")
    for X in containers(local):
        np.testing.assert_array_equal(numbers(CLOCK, X), microseconds(WHEN))
        np.testing.assert_array_equal(numbers(ELAPSED, X), microseconds(local))
        with pytest.raises(InputError, match=r"row 0.*convert the column to UTC"):
            numbers(ELAPSED._replace(reads_wall=True), X)
    for X in containers(WHEN):
        with pytest.raises(InputError, match="has no time zone"):
            numbers(ELAPSED._replace(needs_zone=True), X)


def test_equal_instants_in_two_zones_keep_their_clocks():
    noon = dt.datetime(2024, 6, 1, 12, tzinfo=dt.UTC)
    first, second = numbers(CLOCK, {"when": [noon, noon.astimezone(ZoneInfo("Asia/Tokyo"))]})
    assert second - first == 9 * 3600e6


def test_nanoseconds_are_dropped_only_where_they_cannot_matter():
    for X in containers(pd.Series(pd.to_datetime(["1969-12-31 23:59:59.999999999"]))):
        assert numbers(CLOCK, X) == [-1]
        with pytest.raises(InputError, match="not exact"):
            numbers(ELAPSED, X)


def test_nanoseconds_in_a_time_zone():
    for X in containers(
        pd.Series(pd.to_datetime(["1970-01-01 00:00:01.000000001"]).tz_localize("Asia/Tokyo"))
    ):
        assert numbers(CLOCK, X) == [1e6]
        with pytest.raises(InputError, match="not exact"):
            numbers(ELAPSED, X)


def test_days_and_far_dates():
    days = [dt.date(1, 1, 1), dt.date(9999, 12, 31)]
    for column in days, np.array(days, "M8[D]"), list(map(str, days)):
        for X in {"when": column}, pa.table({"when": column}), pl.DataFrame({"when": column}):
            assert numbers(ELAPSED, X).tolist() == [-62135596800e6, 253402214400e6]
    assert numbers(CLOCK, {"when": np.array([dt.datetime.max], "M8[us]")}) == [253402300799e6]


@given(
    st.lists(st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2100, 1, 1)), min_size=1, max_size=3),
    st.sampled_from(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H:%M", "%Y%m%d", "%b %d, %Y"]),
)
def test_texts_are_parsed_as_pandas_does_alone_and_in_bulk(dates, form):
    texts = [each.strftime(form) for each in dates]
    expected = microseconds(pd.to_datetime(texts, format=form))
    rule = CLOCK._replace(format="ISO8601" if "-" in form else form)
    for copies in 1, 40:
        assert numbers(rule, {"when": texts * copies}).tolist() == expected * copies


def test_a_year_first_text_may_have_slashes():
    texts = ["2024/03/01 10:30", "2024/12/02 00:00"] * 20
    assert numbers(CLOCK, {"when": texts}).tolist() == microseconds(pd.to_datetime(texts))


@pytest.mark.parametrize("value", ["01/02/2024", "2023-02-29", "2024-01-01x10:00:00", "today", 17, 1.5e15])
def test_what_is_no_date_is_refused_at_its_row(value):
    usual = "2024-01-01 10:00:00" if len(str(value)) > 10 else "2024-01-01"
    with pytest.raises(InputError, match=r"row 40, column 0 \('when'\).* is no date"):
        numbers(CLOCK, {"when": [usual] * 40 + [value]})
