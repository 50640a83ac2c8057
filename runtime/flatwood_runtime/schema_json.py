"""Writes a `Schema` as the `input` of a file's description, and reads it back.

A field is stored under its own name, and those of `casts`, `tables` and `svmlight` beside the rest. A key
that a file lacks gives the field's default. Sets of columns are [start, stop] pairs. Besides, there are:

columns: runs {column, count, missing[, categories][, ignored]} that cover the inputs in order.
    Only unnamed columns without categories or texts share a run.
precision_groups, precision_tests, precision_details: for each `Group`, its columns, its [test, beside],
    and those of its other fields that are set.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from flatwood_runtime.schema import (
    Casts,
    Categories,
    Group,
    Schema,
    StepRules,
    SvmlightRules,
    TableRules,
    Weighted,
)

# Runtimes take the mere presence of these keys for a yes, so they are left out when they are empty.
_OPTIONAL_KEYS = "absent_feature", "precision_details", "text", "texts", "weighted"
_GROUP_KEYS = "columns", "test", "beside"


def write_schema(schema: Schema) -> dict[str, Any]:
    """JSON values for a schema whose `steps` are filled in. Raises TypeError as `write_values` does."""
    groups = list(map(write_group, schema.steps.precision_groups))
    details = [{key: value for key, value in group.items() if key not in _GROUP_KEYS} for group in groups]
    stored = {
        **_write(schema, "categories", "ignored", "casts", "tables", "svmlight", "steps"),
        **_write(schema.casts),
        **_write(schema.tables),
        **_write(schema.svmlight),
        "columns": _write_columns(schema),
        "precision_groups": [group["columns"] for group in groups],
        "precision_tests": [[group["test"], group["beside"]] for group in groups],
        "precision_details": any(details) and details,
        "scales_in_input_type": schema.steps.scales_in_input_type,
    }
    return {key: value for key, value in stored.items() if value or key not in _OPTIONAL_KEYS}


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
        ignored=columns_of(run for run in runs if "ignored" in run),
        casts=_read(Casts, stored),
        tables=_read(TableRules, stored),
        svmlight=_read(SvmlightRules, stored),
        steps=steps,
    )


def write_group(group: Group) -> dict[str, Any]:
    """A group as `list_groups` and a predictor's `info` give it."""
    return {key: value for key, value in _write(group).items() if value or key in _GROUP_KEYS}


def list_groups(stored: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The groups of a stored schema, each gathered from the three keys that hold its fields."""
    groups, tests = stored["precision_groups"], stored["precision_tests"]
    details = stored.get("precision_details", [{}] * len(groups))
    return [
        {"columns": runs, "test": test, "beside": beside, **more}
        for runs, (test, beside), more in zip(groups, tests, details, strict=True)
    ]


def write_values(values: Iterable[Any]) -> list[Any]:
    """Labels or categories, as {type: text} where JSON has no notation. Raises TypeError for other types."""

    def wrap(value: Any) -> Any:
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        raise TypeError(f"the label or category {value!r} is a {type(value).__name__}")

    return [wrap(value.item() if isinstance(value, np.generic) else value) for value in values]


def read_values(stored: list[Any]) -> list[Any]:
    """The reverse of `write_values`."""

    def unwrap(wrapped: dict[str, str]) -> float | bytes:
        return float(wrapped["float"]) if "float" in wrapped else bytes.fromhex(wrapped["bytes"])

    return [unwrap(value) if isinstance(value, dict) else value for value in stored]


def _write_columns(schema: Schema) -> list[dict[str, Any]]:
    alone, refused, ignored = np.zeros((3, schema.n_inputs), bool)
    alone[[*schema.categories, *schema.texts] if schema.names is None else ...] = True
    refused[list(schema.steps.refuses_missing)] = ignored[list(schema.ignored)] = True
    starts = [0, *(np.flatnonzero(alone[1:] | alone[:-1] | np.diff(refused) | np.diff(ignored)) + 1).tolist()]
    runs: list[dict[str, Any]] = []
    for start, stop in zip(starts, [*starts[1:], schema.n_inputs], strict=True):
        missing = "refused" if refused[start] else "accepted"
        runs.append({"column": start, "count": stop - start, "missing": missing})
        if ignored[start]:
            runs[-1]["ignored"] = True
        if start in schema.categories:
            runs[-1]["categories"] = _write(schema.categories[start], "imputed")
    return runs


def _read_categories(run: dict[str, Any]) -> Categories:
    known: Categories = _read(Categories, run["categories"])
    is_hashed, stored = known.kind == "hashed", run["categories"]["none"]
    # Some stored files refuse None, or give it the code of an unknown value, although they never learned it.
    knows_none = isinstance(stored, float) and (is_hashed or None in known.values)
    imputed = is_hashed and run["missing"] == "accepted"
    return known._replace(none=stored if knows_none else math.nan, imputed=imputed)


def _write_runs(columns: Sequence[int]) -> list[list[int]]:
    ascending = np.unique(columns)
    runs = np.split(ascending, np.flatnonzero(np.diff(ascending) > 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs if len(run)]


def _read_runs(runs: list[list[int]]) -> Sequence[int]:
    """One run stays a range, since it may cover millions of columns."""
    return range(*runs[0]) if len(runs) == 1 else tuple(i for run in runs for i in range(*run))


def _write_code(number: float | None) -> float | str:
    if number is None or math.isnan(number):
        return "refused" if number is None else "missing"
    return float(number) if math.isfinite(number) else repr(float(number))


def _read_code(stored: float | str) -> float | None:
    return None if stored == "refused" else math.nan if stored == "missing" else float(stored)


# How to write and to read each field that JSON does not hold as it stands.
_CODECS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    **dict.fromkeys(("absent", "unknown", "none"), (_write_code, _read_code)),
    **dict.fromkeys(("columns", "pool", "unwrapped", "takes_own_codes"), (_write_runs, _read_runs)),
    "names": (lambda names: names, lambda names: names and tuple(names)),
    "values": (write_values, lambda stored: tuple(read_values(stored))),
    "texts": (
        lambda texts: [[column, *decoding] for column, decoding in texts.items()],
        lambda stored: {column: tuple(decoding) for column, *decoding in stored},
    ),
    "weighted": (lambda each: list(map(_write, each)), lambda each: tuple(_read(Weighted, w) for w in each)),
    "parts": (lambda each: list(map(write_group, each)), lambda each: tuple(_read(Group, g) for g in each)),
}


def _write(record: Any, *omitted: str) -> dict[str, Any]:
    fields = ((name, value) for name, value in record._asdict().items() if name not in omitted)
    return {name: _CODECS[name][0](value) if name in _CODECS else value for name, value in fields}


def _read(kind: Any, stored: Mapping[str, Any]) -> Any:
    fields = ((name, stored[name]) for name in kind._fields if name in stored)
    return kind(**{name: _CODECS[name][1](value) if name in _CODECS else value for name, value in fields})
