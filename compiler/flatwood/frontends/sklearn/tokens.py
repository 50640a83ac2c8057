"""Converts the steps that take a few texts from each row: FeatureHasher and MultiLabelBinarizer."""

from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import arithmetic, derived
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import analyzers
from flatwood.ir.text import Folding, Vectorizer
from flatwood.passes.split_texts import LARGEST_FEATURE


@register(
    "sklearn.feature_extraction.FeatureHasher",
    kind="Text",
    reads="alternate_sign dtype input_type n_features",
)
def feature_hasher(step: Any, X: Columns) -> Columns:
    """Count texts in the columns of their hashes: those of a row, of its one list, or of its dict."""
    derived.require_deriving(X)
    if not X.conversion.knows_width:
        X.conversion.guesses.doubt_input()
    is_known = step.input_type == "string" or (step.input_type == "dict" and X.names is not None)
    if not is_known or X.is_in_place or np.dtype(step.dtype).name not in ("float32", "float64"):
        raise UnsupportedModelError(
            "FeatureHasher is supported only with a float `dtype`, after a step of your own that gives it "
            "lists of texts or a table's to_dict('records') of texts"
        )
    keys = [f"{name}=" for name in X.names] if step.input_type == "dict" else [""] * len(X.slots)  # type: ignore[union-attr]
    texts = [analyzers.tokens(X.take([at]), key, is_list=X.is_flat) for at, key in enumerate(keys)]
    columns = np.concatenate([each.slots for each in texts])
    for column in columns.tolist():
        X.schema.read_texts(column, ("utf-8", "strict"))
    glue = ("", *[analyzers.BETWEEN] * (len(columns) - 1), "")
    vectorizer = Vectorizer(
        Folding(False, None), "word", analyzers.WORDS, frozenset(), (1, 1), None, int(step.n_features)
    )
    vectorizer, kind = (
        replace(vectorizer, signed=bool(step.alternate_sign), glue=glue),
        ColumnType.of(step.dtype),
    )
    slots = X.builder.vectorize(columns, vectorizer, [], kind.precision)
    X.ranges.bound(slots, LARGEST_FEATURE, has_nan=False)
    return replace(texts[0].take(np.zeros(len(slots), int)).with_values(slots, kind), sparse="always")


@register(
    "sklearn.preprocessing.MultiLabelBinarizer",
    kind="Text",
    reads="classes_ sparse_output",
    ignores="classes _cached_dict",
)
def multi_label_binarizer(step: Any, X: Columns) -> Columns:
    """Mark the classes in each row's list of texts."""
    derived.require_deriving(X)
    if not (X.is_flat and all(isinstance(label, str) for label in step.classes_)):
        raise UnsupportedModelError(
            "MultiLabelBinarizer is supported only on the lists that `str.split` makes"
        )
    marks = [derived.derive([X], "holds", str(label), kind=bool) for label in step.classes_]
    result = arithmetic.join(marks).astype(np.int64).as_array()
    return replace(result, sparse="always" if step.sparse_output else "never")
