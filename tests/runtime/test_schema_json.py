"""A schema comes back from a file's description as it went in."""

import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flatwood.codegen.schema_json import write_schema
from flatwood_runtime.schema import (
    Casts,
    Categories,
    Cleaning,
    Dates,
    Derivation,
    Derived,
    Group,
    Parsing,
    Records,
    Schema,
    StepRules,
    SvmlightRules,
    TableRules,
    Weighted,
)
from flatwood_runtime.schema_json import read_schema

WIDTH = 6
columns = st.sets(st.integers(0, WIDTH - 1)).map(sorted)
some_columns = columns.filter(len)
floats = st.sampled_from(["float32", "float64"])
codes = st.sampled_from([None, math.nan, 0.0, -1.0, math.inf])
values = st.lists(st.text(max_size=2) | st.integers() | st.floats() | st.booleans() | st.binary(max_size=2))
kinds = st.sampled_from(["numeric", "labelled", "coded"])
learned_none = Categories("labelled", ("a", None), -1.0, none=1.0)
cleanings = st.sampled_from([(), (Cleaning(0, "lower"), Cleaning(1, "slice", (None, 2, None)))])
categories = st.builds(
    Categories, kinds, values, codes, st.just(math.nan), st.just(False), cleanings
) | st.just(learned_none)
tests = st.sampled_from(["float32", "integer"])
plain_groups = st.builds(Group, some_columns, tests, floats, columns, st.booleans(), columns, st.just(()))
groups = plain_groups | st.builds(
    lambda parts: Group((0,), parts=parts), st.tuples(plain_groups, plain_groups)
)
weighted = st.builds(Weighted, some_columns, st.none() | st.integers(), st.none() | floats, st.booleans())
integer_steps = st.sampled_from([(), [["add", {"column": 0}, 1], ["square", {"step": 0}]]])
parsings = st.sampled_from([(), (Parsing(4, {"none": None, "few": 3.0}, True),)])
derived = st.sampled_from([None, Derived(5, {5: Derivation("slice", (4,), (None, 2, None))})])
schemas = st.builds(
    Schema,
    st.just(WIDTH),
    st.sampled_from([None, tuple("abcdef")]),
    st.dictionaries(st.integers(0, 3), categories),
    columns,
    st.booleans(),
    codes,
    st.sampled_from([{}, {4: ("utf-8", "strict")}]),
    st.sampled_from([None, {"terms": 3}]),
    st.builds(
        Casts, floats, floats, st.booleans(), st.lists(weighted, max_size=2), integer_steps, parsings, columns
    ),
    st.builds(TableRules, st.booleans(), columns, compared=columns, tested=columns),
    st.builds(SvmlightRules, st.sampled_from([None, 0, 1]), st.sampled_from([None, "zero", "missing"])),
    st.builds(StepRules, columns, st.lists(groups, max_size=3), st.booleans(), st.just(False)),
    st.dictionaries(st.just(5), st.builds(Dates)),
    st.none() | st.builds(Records),
    derived,
)


def plain(value):
    """Lists for every kind of sequence, and texts for the rest, so that NaN equals itself."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return list(map(plain, value)) if isinstance(value, tuple | list | range) else repr(value)


def stored(schema):
    return json.loads(json.dumps(write_schema(schema), allow_nan=False))


@given(schemas)
def test_a_schema_is_read_as_it_was_written(schema):
    assert plain(read_schema({"format": 2, "input": stored(schema)})) == plain(schema)


def test_keys_that_older_runtimes_take_for_a_yes_are_left_out():
    assert not {"absent_feature", "precision_details", "text", "texts", "weighted"} & set(stored(Schema(1)))


@pytest.mark.parametrize("none", [-2.0, "refused"])
def test_a_stored_code_for_a_none_that_was_never_learned_is_dropped(none):
    old = stored(Schema(1, categories={0: Categories("labelled", ("a",))}))
    old["columns"][0]["categories"]["none"] = none
    assert not read_schema({"format": 2, "input": old}).categories[0].knows_none


def test_a_million_columns_are_not_spelled_out():
    wide = Schema(10**6, tables=TableRules(takes_own_codes=range(10**6)))
    assert read_schema({"format": 2, "input": stored(wide)}).tables.takes_own_codes == range(10**6)
