"""Writes the JSON in which a compiled file describes itself. `flatwood_runtime.description` reads it.

Files outlive releases: a later version may add keys, but must raise the format version to change one.

format: the format version.
source: library, version and estimator.
build: what the compiler chose, and the user's tags.
input: the fields of `Schema`, and
    columns: runs {column, count, missing[, categories][, ignored]} that cover the inputs in order.
        Only unnamed columns without categories share a run.
    takes_own_codes: its columns as [start, stop] pairs.
    precision_groups: for each `Group`, its columns as [start, stop] pairs.
    precision_tests: for each, its [test, beside].
    precision_details: for each, those of its other fields that are set. Only if there are any.
    scales_in_input_type: some column step depends on a precision group.
    text: only if the model takes texts, whose vectorised form the rest then describes.
outputs: by method, the fields of `Output`. The type is float32 when all of `float32_groups` are.
    `apply` and `shap_values` add the `shape` of a row's answer, and the latter its `expected_value`.
classes: {dtype, values}, a list of them for several targets, or null.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flatwood import ir
from flatwood.errors import UnsupportedModelError
from flatwood.ir.arrays import Bools
from flatwood.ir.steps import Apply, Require
from flatwood.ir.text import Vectoriser
from flatwood_runtime.abi import FORMAT_VERSION
from flatwood_runtime.files import JSON_OFFSET, MARKER, UNSEALED

__all__ = ["JSON_OFFSET", "describe"]


def describe(model: ir.Model, build: Mapping[str, Any]) -> bytes:
    """The block to embed in the file. Its JSON starts at JSON_OFFSET and ends with a NUL.

    build: JSON values, among them "prefix"; "n_leaf_numbers" if the file offers `apply`; and
        "expected_value" if it offers `shap_values`.
    """
    facts = dict(build)
    outputs = {name: _output(model, output) for name, output in model.outputs.items()}
    if n_leaf_numbers := facts.pop("n_leaf_numbers", 0):
        shape = model.forests[0].leaf_shape
        outputs["apply"] = _array((n_leaf_numbers,) if shape is None else shape, "int32")
    if expected_value := facts.pop("expected_value", None):
        per_input = () if model.outputs["raw_scores"].flat else (len(expected_value),)
        outputs["shap_values"] = _array((model.schema.n_inputs, *per_input), "float64")
        outputs["shap_values"]["expected_value"] = expected_value
    classes = model.classes
    description = {
        "format": FORMAT_VERSION,
        "source": asdict(model.source),
        "build": facts,
        "input": _input(model),
        "outputs": outputs,
        "classes": list(map(_classes, classes)) if isinstance(classes, tuple) else _classes(classes),
    }
    text = json.dumps(description, allow_nan=False, separators=(",", ":"), sort_keys=True)
    return MARKER + UNSEALED + text.encode() + b"\0"


def _input(model: ir.Model) -> dict[str, Any]:
    schema = model.schema
    weighted = [asdict(block) | {"columns": _runs(block.columns)} for block in schema.weighted]
    details = list(map(_details, model.precision_groups))
    return {
        **({"precision_details": details} if any(details) else {}),
        **({"weighted": weighted} if weighted else {}),
        **({"text": _text(model.text)} if model.text else {}),
        **({"absent_feature": schema.absent_feature} if schema.absent_feature else {}),
        "n_inputs": schema.n_inputs,
        "names": schema.names,
        "spaces_as_underscores": schema.spaces_as_underscores,
        "wider_rows": schema.wider_rows,
        "first_feature": schema.first_feature,
        "integer_arrays": schema.integer_arrays,
        "integer_columns": schema.integer_columns,
        "keeps_objects": schema.keeps_objects,
        "takes_own_codes": _runs(schema.takes_own_codes),
        "absent": _rule(schema.absent),
        "columns": _columns(schema, _refuses_missing(model)),
        "precision_groups": [_runs(group.columns) for group in model.precision_groups],
        "precision_tests": [[group.test, group.beside] for group in model.precision_groups],
        "scales_in_input_type": any(
            isinstance(step, Apply) and step.precision and step.operation != "copy" for step in model.columns
        ),
    }


def _details(group: ir.Group) -> dict[str, Any]:
    parts = [
        {"columns": _runs(part.columns), "test": part.test, "beside": part.beside, **_details(part)}
        for part in group.parts
    ]
    runs = {"pool": _runs(group.pool), "unwrapped": _runs(group.unwrapped)}
    details = {**runs, "boxes_lists": group.boxes_lists, "parts": parts}
    return {name: value for name, value in details.items() if value}


def _text(text: Vectoriser) -> dict[str, Any]:
    terms = {"terms": text.n_columns, "hashed": text.vocabulary is None, "ngrams": text.ngrams}
    return {**terms, **asdict(text.folding), "decoding": text.decoding}


def _columns(schema: ir.Schema, refuses_missing: Bools) -> list[dict[str, Any]]:
    alone = np.full(schema.n_inputs, schema.names is not None)
    alone[list(schema.categories)] = True
    ignored = np.isin(np.arange(schema.n_inputs), schema.ignored)
    continues = ~(alone[1:] | alone[:-1] | np.diff(refuses_missing) | np.diff(ignored))
    starts = [0, *(np.flatnonzero(~continues) + 1).tolist()]
    columns = []
    for start, stop in zip(starts, [*starts[1:], schema.n_inputs], strict=True):
        missing = "refused" if refuses_missing[start] else "accepted"
        columns.append({"column": start, "count": stop - start, "missing": missing})
        if ignored[start]:
            columns[-1]["ignored"] = True
        if known := schema.categories.get(start):
            rules = {"unknown": _rule(known.unknown), "none": _rule(known.none)}
            columns[-1]["categories"] = {"kind": known.kind, "values": _values(known.values), **rules}
    return columns


def _refuses_missing(model: ir.Model) -> Bools:
    """(inputs,): found by sending a row of NaN through the column steps."""
    refused = np.zeros(model.schema.n_inputs, bool)
    refused[[i for i, c in model.schema.categories.items() if c.kind == "hashed" and not c.imputed]] = True
    evaluation = ir.Evaluation(model, np.full((1, model.schema.n_inputs), np.nan))
    for step in model.columns:
        if not isinstance(step, Require):
            evaluation.run([step])
        elif step.only != "sparse":
            refused[step.inputs[step.refuses(evaluation.read)[0]]] = True
    return refused


def _runs(columns: Sequence[int]) -> list[list[int]]:
    ascending = np.unique(columns)
    runs = np.split(ascending, np.flatnonzero(np.diff(ascending) > 1) + 1)
    return [[int(run[0]), int(run[-1]) + 1] for run in runs if len(run)]


def _output(model: ir.Model, output: ir.Output) -> dict[str, Any]:
    groups = None if output.precision is None else sorted(map(model.precision_groups.index, output.precision))
    return {
        "width": len(output.slots),
        "flat": bool(output.flat),
        "dtype": output.dtype,
        "float32_groups": groups,
        "labels": bool(output.labels),
        "split": output.split and list(map(int, output.split)),
    }


def _array(shape: tuple[int, ...], dtype: str) -> dict[str, Any]:
    """An output that is not made by the head."""
    plain = {"float32_groups": None, "labels": False, "split": None}
    return {"width": math.prod(shape), "shape": shape, "flat": not shape, "dtype": dtype, **plain}


def _classes(classes: NDArray[Any] | None) -> dict[str, Any] | None:
    if classes is None:
        return None
    values = classes.astype(np.int64) if classes.dtype.kind in "mM" else classes
    return {"dtype": classes.dtype.str, "values": _values(values.tolist())}


def _values(values: Sequence[Any]) -> list[Any]:
    return [_value(value.item() if isinstance(value, np.generic) else value) for value in values]


def _value(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    raise UnsupportedModelError(
        f"the label or category {value!r} is a {type(value).__name__}; train on texts, numbers or booleans"
    )


def _rule(number: float | None) -> float | str:
    if number is None:
        return "refused"
    return (
        "missing" if math.isnan(number) else float(number) if math.isfinite(number) else repr(float(number))
    )
