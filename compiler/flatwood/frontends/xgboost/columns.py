"""The input of an XGBoost model: its columns and categories, and what counts as missing."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.contract import Features
from flatwood.frontends.native import given_names, integers, within
from flatwood.frontends.present import presenter
from flatwood.frontends.xgboost.document import Document
from flatwood.ir import ALWAYS_FLOAT32, Builder, Categories, Schema, Slots
from flatwood.ir.arrays import Floats, ensure, ensure_runs, offsets_of, to_float32

# The greatest float64 that is still finite as a float32.
_FLOAT32_LIMIT = math.nextafter(2.0**128 - 2.0**103, 0)
# XGBoost's numbers for the integer types. It stores an unsigned value in the signed type of that size.
_INTEGER_TYPES = {9: "i1", 10: "u1", 11: "i2", 12: "u2", 13: "i4", 14: "u4", 15: "i8", 16: "u8"}


def schema_of(document: Document) -> Schema:
    categories = {
        column: Categories("numeric", ()) for column, kind in enumerate(document.types) if kind == "c"
    }
    for column, labels in enumerate(_labels(document)):
        if labels:
            ensure(len(set(labels)) == len(labels), "a list of categories repeats a value")
            categories[column] = Categories("coded", tuple(labels), unknown=None)
    return Schema(
        document.n_inputs,
        given_names(document.names),
        categories,
        integer_arrays="float32",
        integer_columns="float32",
        absent=math.nan,
        takes_own_codes=range(document.n_inputs),
    )


def present(document: Document, schema: Schema, rows: Floats) -> Any:
    """An `Oracle.present`. XGBoost takes integer categories only in the type that it was trained on."""
    table = presenter(schema)(rows)
    for column, entry in enumerate(document.model.get("cats", {}).get("enc", ())):
        if "type" in entry and column in schema.categories and hasattr(table, "isetitem"):
            typed = np.array(schema.categories[column].values, _INTEGER_TYPES[entry["type"]])
            table.isetitem(column, table.iloc[:, column].cat.rename_categories(typed))
    return table


def mark_missing(builder: Builder, features: Features, missing: float, in_place: bool) -> Slots:
    """The features, with NaN wherever XGBoost sees no value."""
    values, missing = features.slots, float(to_float32(missing))
    if not in_place and not math.isinf(missing):  # a DMatrix refuses infinities
        builder.require(values, features.inputs, allow_nan=True, limit=_FLOAT32_LIMIT)
    if features.sparse == "always":
        values = builder.apply("replace_between", values, 0.0, 0.0, math.nan)
    if not math.isnan(missing):
        rounded = builder.apply("copy", values, precision=ALWAYS_FLOAT32)
        values = builder.apply("replace_between", rounded, missing, missing, math.nan)
    return values


def _labels(document: Document) -> list[list[Any]]:
    """Each column's categories in code order. XGBoost has saved them since 3.1, if it was given a table."""
    saved = document.model.get("cats")
    if saved is None or not saved["enc"]:
        return []
    ensure(len(saved["enc"]) == document.n_inputs, "it does not list the categories of each column")
    labels = [_column_labels(entry, document, column) for column, entry in enumerate(saved["enc"])]
    offsets = offsets_of([len(each) for each in labels])
    order = integers(saved["sorted_idx"], "sorted_idx")
    ascending = [place for each in labels for place in sorted(range(len(each)), key=each.__getitem__)]
    segments = integers(saved["feature_segments"], "feature_segments")
    ensure(
        order.tolist() == ascending and np.array_equal(segments, offsets),
        "its categories and their index disagree",
    )
    return labels


def _column_labels(entry: Mapping[str, Any], document: Document, column: int) -> list[Any]:
    values = integers(entry["values"], "categories")
    if "offsets" not in entry:
        return list(values.astype(_INTEGER_TYPES[entry["type"]]).tolist())
    offsets = integers(entry["offsets"], "category offsets")
    if not len(offsets):
        return []
    if not within(values, 0, 128):
        name = document.names[column] if document.names else column
        raise UnsupportedModelError(
            f"column {name!r} has categories that are not ASCII, whose names XGBoost stores cut short and "
            "then confuses; refit with ASCII names or integers, or with an OrdinalEncoder in front"
        )
    ensure_runs(offsets, len(offsets) - 1, len(values), "category name")
    ensure(values.all(), "the name of a category holds a zero byte")
    text = values.astype(np.uint8).tobytes().decode()
    return [text[start:end] for start, end in pairwise(offsets)]
