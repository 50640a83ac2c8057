"""DictVectorizer, whose features are a key with numbers, or a key with one of its texts."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import AS_GIVEN, ColumnType
from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import register
from flatwood_runtime.schema import Records


@register(
    "sklearn.feature_extraction.DictVectorizer",
    kind="Text",
    reads="dtype feature_names_ separator sparse vocabulary_",
    ignores="sort",
    count_inputs=lambda step: len(step.vocabulary_),
)
def dict_vectorizer(step: Any, X: Columns) -> Columns:
    """Give its features, in its own type."""
    names, dtype = sorted(step.vocabulary_, key=step.vocabulary_.get), np.dtype(step.dtype)
    if dtype.name not in ("float32", "float64"):
        raise UnsupportedModelError(f"DictVectorizer(dtype={dtype}) is not supported; use float32 or float64")
    if odd := [name for name in names if not isinstance(name, str)]:
        raise UnsupportedModelError(
            f"DictVectorizer knows the key {odd[0]!r}; refit it on keys that are texts"
        )
    is_table = X.names is not None and not X.schema.records
    result = (_of_table if is_table else _of_input)(step, X, names).astype(dtype).as_array()
    if step.sparse:
        return result
    result.want_absent(0.0)
    result, table = replace(result, sparse="never", stores_zeros=False), dispatch.table_kind(step)
    return replace(result, container=table).named(names) if table else result


def _of_input(step: Any, X: Columns, names: list[str]) -> Columns:
    """The features become the model's inputs, and the runtime makes sparse rows of the dicts."""
    records, schema = Records(str(step.separator), not step.sparse), X.schema
    is_first = X.is_in_place and len(X.slots) == len(names) and X.types[0] is AS_GIVEN
    if not is_first or (schema.names and (schema.records, list(schema.names)) != (records, names)):
        raise UnsupportedModelError(
            "DictVectorizer is supported only on the model's own input, which all its parts must read alike, "
            "and after a table's to_dict('records'); make one DictVectorizer the first step of the whole"
        )
    schema.records, X.conversion.knows_width = records, True
    return X.named(names)


def _of_table(step: Any, X: Columns, names: list[str]) -> Columns:
    """The dicts are the rows of a table, as a user's step has made them."""
    builder, keys = X.builder, {str(key): at for at, key in enumerate(() if X.names is None else X.names)}
    sources, texts = np.empty(len(names), np.int64), defaultdict[int, dict[str, int]](dict)
    for feature, name in enumerate(names):
        owners = [key for key in keys if name == key or name.startswith(key + step.separator)]
        if not owners:
            raise UnsupportedModelError(f"no column gives the DictVectorizer's feature {name!r}; refit it")
        sources[feature] = keys[key := max(owners, key=len)]
        if name != key:
            texts[keys[key]][name[len(key + step.separator) :]] = feature
    result = X.dense_only().take(sources)
    slots, is_number = result.slots.copy(), ~np.isin(sources, list(texts))
    for column, features in texts.items():
        found, own = X.take([column]).map({**features, math.nan: math.nan}, -1).slots, [*features.values()]
        slots[own] = builder.apply("equal", found, np.array(own, float))
        X.ranges.bound(slots[own], 1.0, has_nan=False)
        # Among texts, only a missing value is a number.
        gaps = np.setdiff1d(np.flatnonzero(sources == column), own)
        slots[gaps] = builder.lookup(found.repeat(len(gaps)), [{}] * len(gaps), 0.0, math.nan)
    result.take(is_number).numbers()
    return replace(
        result.with_values(slots, ColumnType(None)), sparse="always", stores_zeros=bool(is_number.any())
    )
