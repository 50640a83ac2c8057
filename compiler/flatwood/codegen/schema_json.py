"""Writes a `Schema` as JSON. `flatwood_runtime.schema_json` defines the format, and reads it back."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood_runtime.schema import Group, Schema

# Runtimes take the mere presence of these keys for a yes, so they are left out when they are empty.
_OPTIONAL_KEYS = (
    "absent_feature",
    "compared",
    "derived",
    "dummies",
    "integer_steps",
    "needs_names",
    "parsings",
    "precision_details",
    "printed",
    "records",
    "tested",
    "text",
    "texts",
    "weighted",
)
_GROUP_KEYS = "columns", "test", "beside"


def write_schema(schema: Schema) -> dict[str, Any]:
    """JSON values for a schema whose `steps` are filled in."""
    groups = list(map(write_group, schema.steps.precision_groups))
    details = [{key: value for key, value in group.items() if key not in _GROUP_KEYS} for group in groups]
    stored = {
        **_write(schema, "categories", "dates", "ignored", "casts", "tables", "svmlight", "steps"),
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


def write_group(group: Group) -> dict[str, Any]:
    """A group as a predictor's `info` gives it."""
    return {key: value for key, value in _write(group).items() if value or key in _GROUP_KEYS}


def write_values(values: Iterable[Any]) -> list[Any]:
    """Labels or categories, as {type: text} where JSON has no notation."""

    def wrap(value: Any) -> Any:
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        raise UnsupportedModelError(
            f"the label or category {value!r} is a {type(value).__name__}; "
            "train on texts, numbers or booleans"
        )

    return [wrap(value.item() if isinstance(value, np.generic) else value) for value in values]


def _write_columns(schema: Schema) -> list[dict[str, Any]]:
    alone, refused, ignored = np.zeros((3, schema.n_inputs), bool)
    is_plain = schema.names is None and not schema.derived
    alone[[*schema.categories, *schema.dates, *schema.texts] if is_plain else ...] = True
    refused[list(schema.steps.refuses_missing)] = ignored[list(schema.ignored)] = True
    starts = [0, *(np.flatnonzero(alone[1:] | alone[:-1] | np.diff(refused) | np.diff(ignored)) + 1).tolist()]
    runs: list[dict[str, Any]] = []
    for start, stop in zip(starts, [*starts[1:], schema.n_inputs], strict=True):
        missing = "refused" if refused[start] else "accepted"
        runs.append({"column": start, "count": stop - start, "missing": missing})
        if ignored[start]:
            runs[-1]["ignored"] = True
        if known := schema.categories.get(start):
            runs[-1]["categories"] = _write(known, "imputed", "" if known.cleanings else "cleanings")
        if start in schema.dates:
            runs[-1]["dates"] = _write(schema.dates[start])
    return runs


def _write_runs(columns: Sequence[int]) -> list[list[int]]:
    ascending = np.unique(columns)
    runs = np.split(ascending, np.flatnonzero(np.diff(ascending) > 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs if len(run)]


def _write_code(number: float | None) -> float | str:
    if number is None or math.isnan(number):
        return "refused" if number is None else "missing"
    return float(number) if math.isfinite(number) else repr(float(number))


# How to write each field that JSON does not hold as it stands.
_WRITERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("absent", "unknown", "none"), _write_code),
    **dict.fromkeys(("columns", "pool", "unwrapped", "takes_own_codes", "compared"), _write_runs),
    "values": write_values,
    "texts": lambda texts: [[column, *decoding] for column, decoding in texts.items()],
    "records": lambda records: records and _write(records),
    "derived": lambda derived: (
        derived and derived._replace(columns=[[at, *step] for at, step in derived.columns.items()])._asdict()
    ),
    "weighted": lambda blocks: list(map(_write, blocks)),
    "parts": lambda groups: list(map(write_group, groups)),
}


def _write(record: Any, *omitted: str) -> dict[str, Any]:
    fields = ((name, value) for name, value in record._asdict().items() if name not in omitted)
    return {name: _WRITERS[name](value) if name in _WRITERS else value for name, value in fields}
