"""Reads the JSON in which a compiled file describes itself. `flatwood.codegen.description` writes it."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from flatwood_runtime.native import Array

Description: TypeAlias = dict[str, Any]


def read_values(stored: list[Any]) -> list[Any]:
    """Labels or categories. Those that JSON has no notation for are stored as {type: text}."""

    def unwrap(wrapped: dict[str, str]) -> float | bytes:
        return float(wrapped["float"]) if "float" in wrapped else bytes.fromhex(wrapped["bytes"])

    return [unwrap(value) if isinstance(value, dict) else value for value in stored]


def read_rule(stored: float | str) -> float | None:
    """The number that a kind of value becomes, or None if it is refused."""
    return None if stored == "refused" else math.nan if stored == "missing" else float(stored)


def read_classes(stored: Any) -> Array | list[Array]:
    """The source's `classes_`: an array, or a list with one for each target."""
    if isinstance(stored, list):
        return [np.array(read_values(target["values"]), target["dtype"]) for target in stored]
    return np.array(read_values(stored["values"]), stored["dtype"])


def read_runs(runs: Iterable[list[int]]) -> tuple[int, ...]:
    """Columns that are stored as [start, stop] pairs."""
    return tuple(column for start, stop in runs for column in range(start, stop))


def read_schema(description: Description) -> dict[str, Any]:
    """The input, with `refuses_repeats` set if the file would lose a repeated sparse entry and not say so."""
    schema: dict[str, Any] = description["input"]
    is_blind = description["format"] == 1 and description["build"]["trees"]
    return schema | {"refuses_repeats": True} if is_blind else schema


def list_groups(schema: dict[str, Any]) -> list[dict[str, Any]]:
    """The precision groups, each with its columns as [start, stop] pairs."""
    groups, tests = schema["precision_groups"], schema["precision_tests"]
    details = schema.get("precision_details", [{}] * len(groups))
    return [
        {"columns": runs, "test": test, "beside": beside, **more}
        for runs, (test, beside), more in zip(groups, tests, details, strict=True)
    ]


def summarise(description: Description) -> dict[str, Any]:
    """A predictor's `info`, but for the instruction set in use."""
    schema, classes = description["input"], description["classes"]
    if classes is not None:
        labels = read_classes(classes)
        classes = [target.tolist() for target in labels] if isinstance(labels, list) else labels.tolist()
    return {
        **description["build"],
        "format": description["format"],
        "source": description["source"],
        "n_features": schema["n_inputs"],
        "columns": [_summarise_run(run, schema["names"]) for run in schema["columns"]],
        "precision_groups": list_groups(schema),
        **({"text": schema["text"]} if "text" in schema else {}),
        **({"dense": False} if "refuses_dense" in schema else {}),
        "sparse": schema["absent"] != "refused",
        "outputs": {name: output["width"] for name, output in description["outputs"].items()},
        "classes": classes,
    }


def _summarise_run(run: dict[str, Any], names: list[str] | None) -> dict[str, Any]:
    summary = {
        "column": run["column"],
        "count": run["count"],
        "name": names[run["column"]] if names else None,
        "type": "category" if "categories" in run else "ignored" if "ignored" in run else "number",
        "missing": run["missing"],
    }
    if categories := run.get("categories"):
        # A model that hashes its categories does not know their names.
        summary["categories"] = None if categories["kind"] == "hashed" else read_values(categories["values"])
        summary["encoding"] = categories["kind"]
        summary["unknown"] = "refused" if categories["unknown"] == "refused" else "accepted"
    return summary
