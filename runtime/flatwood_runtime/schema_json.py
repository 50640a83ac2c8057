"""Reads the `Schema` that is the `input` of a file's description. `flatwood.codegen.schema_json` writes it.

A field is stored under its own name, and those of `casts`, `tables` and `svmlight` beside the rest. A key
that a file lacks gives the field's default. Sets of columns are [start, stop] pairs. Besides, there are:

columns: runs {column, count, missing[, categories][, dates][, ignored]} that cover the inputs in order.
    Only unnamed columns without categories, dates or texts share a run.
derived: the fields of `Derived`, whose `columns` are each [column, method, sources, arguments].
precision_groups, precision_tests, precision_details: for each `Group`, its columns, its [test, beside],
    and those of its other fields that are set.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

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


def read_schema(description: Mapping[str, Any]) -> Schema:
    """The schema in a description of any format version."""
    stored = description["input"]
    runs = stored["columns"]

    def columns_of(chosen: Iterable[dict[str, Any]]) -> Sequence[int]:
        return _read_runs([[run["column"], run["column"] + run["count"]] for run in chosen])

    steps = _read(StepRules, stored)._replace(
        refuses_missing=columns_of(run for run in runs if run["missing"] == "refused"),
        precision_groups=[_read(Group, group) for group in list_groups(stored)],
    )
    if description["format"] == 1 and description["build"]["trees"]:
        steps = steps._replace(refuses_repeats=True)
    schema: Schema = _read(Schema, stored)
    return schema._replace(
        categories={run["column"]: _read_categories(run) for run in runs if "categories" in run},
        dates={run["column"]: Dates(**run["dates"]) for run in runs if "dates" in run},
        ignored=columns_of(run for run in runs if "ignored" in run),
        casts=_read(Casts, stored),
        tables=_read(TableRules, stored),
        svmlight=_read(SvmlightRules, stored),
        steps=steps,
    )


def list_groups(stored: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The groups of a stored schema, each gathered from the three keys that hold its fields."""
    groups, tests = stored["precision_groups"], stored["precision_tests"]
    details = stored.get("precision_details", [{}] * len(groups))
    return [
        {"columns": runs, "test": test, "beside": beside, **more}
        for runs, (test, beside), more in zip(groups, tests, details, strict=True)
    ]


def read_values(stored: list[Any]) -> list[Any]:
    """Labels or categories. Those that JSON has no notation for are stored as {type: text}."""

    def unwrap(wrapped: dict[str, str]) -> float | bytes:
        return float(wrapped["float"]) if "float" in wrapped else bytes.fromhex(wrapped["bytes"])

    return [unwrap(value) if isinstance(value, dict) else value for value in stored]


def _read_categories(run: dict[str, Any]) -> Categories:
    known: Categories = _read(Categories, run["categories"])
    is_hashed, stored = known.kind == "hashed", run["categories"]["none"]
    # Some stored files refuse None, or give it the code of an unknown value, although they never learned it.
    knows_none = isinstance(stored, float) and (is_hashed or None in known.values)
    imputed = is_hashed and run["missing"] == "accepted"
    return known._replace(none=stored if knows_none else math.nan, imputed=imputed)


def _read_runs(runs: list[list[int]]) -> Sequence[int]:
    """One run stays a range, since it may cover millions of columns."""
    return range(*runs[0]) if len(runs) == 1 else tuple(i for run in runs for i in range(*run))


def _read_code(stored: float | str) -> float | None:
    return None if stored == "refused" else math.nan if stored == "missing" else float(stored)


def _read_derived(stored: Mapping[str, Any]) -> Derived:
    steps = {
        at: Derivation(method, tuple(sources), tuple(rest)) for at, method, sources, rest in stored["columns"]
    }
    return Derived(stored["start"], steps, stored["is_series"])


# How to read each field that JSON does not hold as it stands.
_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("absent", "unknown", "none"), _read_code),
    **dict.fromkeys(("columns", "pool", "unwrapped", "takes_own_codes", "compared"), _read_runs),
    "names": lambda names: names and tuple(names),
    "values": lambda values: tuple(read_values(values)),
    "cleanings": lambda steps: tuple(Cleaning(start, method, tuple(rest)) for start, method, rest in steps),
    "texts": lambda texts: {column: tuple(decoding) for column, *decoding in texts},
    "records": lambda records: _read(Records, records),
    "derived": _read_derived,
    "parsings": lambda rules: tuple(Parsing(*rule) for rule in rules),
    "weighted": lambda blocks: tuple(_read(Weighted, block) for block in blocks),
    "parts": lambda groups: tuple(_read(Group, group) for group in groups),
}


def _read(kind: Any, stored: Mapping[str, Any]) -> Any:
    fields = ((name, stored[name]) for name in kind._fields if name in stored)
    return kind(**{name: _READERS[name](value) if name in _READERS else value for name, value in fields})
