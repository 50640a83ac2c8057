"""The input of an XGBoost model: its columns and categories, and what counts as missing."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.decoding import decoder
from flatwood.frontends.matrix import FLOAT32_LIMIT, Matrix
from flatwood.frontends.parsing import given_names, integers, within
from flatwood.frontends.xgboost.document import Document, refuse_unknown
from flatwood.ir import ALWAYS_FLOAT32, Categories, Schema, Slots
from flatwood.ir.arrays import Floats, Ints, ensure, ensure_runs, offsets_of, to_float32
from flatwood_runtime.schema import Casts, TableRules

# XGBoost's numbers for the integer types. It stores an unsigned value in the signed type of that size.
_INTEGER_TYPES = {9: "i1", 10: "u1", 11: "i2", 12: "u2", 13: "i4", 14: "u4", 15: "i8", 16: "u8"}


def schema_of(document: Document) -> Schema:
    """Return the model's input, in which absent entries are missing and integers are float32."""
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
        casts=Casts(integer_arrays="float32", integer_columns="float32"),
        absent=math.nan,
        tables=TableRules(takes_own_codes=range(document.n_inputs)),
    )


def note_lost_categories(schema: Schema) -> tuple[str, ...]:
    """A model that has names was most likely fitted on a table, whose users think in values."""
    lost = [column for column, categories in schema.categories.items() if categories.kind == "numeric"]
    if not lost or schema.names is None:
        return ()
    return (
        f"XGBoost did not save the values of this model's categories, so columns such as "
        f"{schema.names[lost[0]]!r} take the training codes; XGBoost saves them from 3.1 on, "
        "but a slice of a Booster may drop them, which flatwood.frontends.xgboost.first_rounds does not",
    )


def has_text_outside_ascii(document: Document) -> bool:
    """Return whether a category's name has such a character, which early releases cut short."""
    return not all(_bytes_of(entry).isascii() for entry in document.category_lists if "offsets" in entry)


def decode(document: Document, schema: Schema, rows: Floats) -> Any:
    """Make a table of rows. XGBoost takes integer categories only in the type that it was trained on."""
    table = decoder(schema)(rows)
    for column, entry in enumerate(document.category_lists):
        if "type" in entry and column in schema.categories and hasattr(table, "isetitem"):
            typed = np.array(schema.categories[column].values, _INTEGER_TYPES[entry["type"]])
            table.isetitem(column, table.iloc[:, column].cat.rename_categories(typed))
    return table


def mark_missing(matrix: Matrix, missing: float, in_place: bool) -> Slots:
    """Return the features, with NaN wherever XGBoost sees no value."""
    builder, values, missing = matrix.builder, matrix.slots, float(to_float32(missing))
    if not in_place and not math.isinf(missing):  # a DMatrix refuses infinities
        builder.require(values, matrix.origins, allow_nan=True, limit=FLOAT32_LIMIT)
    if matrix.sparse == "always":
        values = builder.absent_as_missing(values)
    if not math.isnan(missing):
        rounded = builder.apply("copy", values, precision=ALWAYS_FLOAT32)
        values = builder.apply("replace_between", rounded, missing, missing, math.nan)
    return values


def _labels(document: Document) -> list[list[Any]]:
    """Each column's categories in code order."""
    if not document.category_lists:
        return []
    saved = document.model["cats"]
    refuse_unknown(saved, ("enc", "feature_segments", "sorted_idx"))
    ensure(len(saved["enc"]) == document.n_inputs, "it does not list the categories of each column")
    labels = [_column_labels(entry, document, column) for column, entry in enumerate(saved["enc"])]
    segments = integers(saved["feature_segments"], "feature_segments")
    agreed = np.array_equal(segments, offsets_of([len(each) for each in labels]))
    orders = np.split(integers(saved["sorted_idx"], "sorted_idx"), segments[1:-1])
    ensure(agreed and all(map(_sorts, orders, labels)), "its categories and their index disagree")
    return labels


def _sorts(order: Ints, labels: list[Any]) -> bool:
    """Texts sort by their bytes, which count as signed in some builds of XGBoost."""
    keys = [labels]
    if labels and isinstance(labels[0], str):
        keys.append([np.frombuffer(label.encode(), np.int8).tolist() for label in labels])
    return any(order.tolist() == sorted(range(len(key)), key=key.__getitem__) for key in keys)


def _column_labels(entry: Mapping[str, Any], document: Document, column: int) -> list[Any]:
    refuse_unknown(entry, ("type", "values", "offsets", "utf8_bytes"))
    if "offsets" not in entry:
        return list(integers(entry["values"], "categories").astype(_INTEGER_TYPES[entry["type"]]).tolist())
    offsets, text = integers(entry["offsets"], "category offsets"), _bytes_of(entry)
    if not len(offsets):
        return []
    if document.version < (3, 4) and not text.isascii():
        name = document.names[column] if document.names else column
        raise UnsupportedModelError(
            f"column {name!r} has categories that are not ASCII, whose names XGBoost before 3.4 stores cut "
            "short and then confuses; refit with 3.4 or later, with ASCII names, or after an OrdinalEncoder"
        )
    ensure_runs(offsets, len(offsets) - 1, len(text), "category name")
    ensure(0 not in text, "the name of a category holds a zero byte")
    return [text[start:end].decode() for start, end in pairwise(offsets)]


def _bytes_of(entry: Mapping[str, Any]) -> bytes:
    """The names of a column's categories, end to end. XGBoost 3.5 renamed the field and dropped the sign."""
    values = integers(entry["utf8_bytes" if "utf8_bytes" in entry else "values"], "categories")
    ensure(within(values, -128, 256), "the name of a category is not text")
    return values.astype(np.uint8).tobytes()
