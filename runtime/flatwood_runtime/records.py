"""Makes sparse rows of dicts, as scikit-learn's DictVectorizer does.

The model's inputs are that vectorizer's features: a key whose values are numbers, or a key with one text.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from flatwood_runtime.categories import is_missing
from flatwood_runtime.containers import library_of
from flatwood_runtime.errors import InputError
from flatwood_runtime.native import FLOAT64, INT64, Library, Rows
from flatwood_runtime.schema import Schema

# What a key can mean: the column of its numbers, or -1, and that of each of its texts.
Meaning = tuple[int, dict[str, int]]


def index_keys(schema: Schema) -> dict[str, Meaning]:
    """Every key that a feature can come from. A key may itself hold the separator."""
    assert schema.records
    separator, names = schema.records.separator, schema.names or ()
    keys: dict[str, Meaning] = {name: (column, {}) for column, name in enumerate(names)}
    for column, name in enumerate(names):
        at = -1
        while (at := name.find(separator, at + 1)) >= 0:
            keys.setdefault(name[:at], (-1, {}))[1][name[at + len(separator) :]] = column
    return keys


def as_records(X: Any) -> list[Any]:
    """The rows of a table, the items of a sequence, or one dict alone."""
    if type(X) is list:
        return X
    if isinstance(X, Mapping):
        return [X]
    library = library_of(type(X))
    if library == "pandas" and hasattr(X, "columns"):
        return list(X.to_dict("records"))
    if method := getattr(X, "to_dicts", None) or getattr(X, "to_pylist", None):
        return list(method())
    if isinstance(X, str | bytes) or not isinstance(X, Iterable) or len(getattr(X, "shape", "1")) != 1:
        raise TypeError(f"expected a list of dicts or a table, got {type(X).__name__}")
    return list(X)


class RecordReader:
    """Reads the input of a model whose schema has `records`.

    keys: as `index_keys` gives them.
    """

    def __init__(self, schema: Schema, library: Library) -> None:
        self.keys, self._width, self._pack = index_keys(schema), schema.n_inputs, library.pack_records
        self._adds_repeats = bool(schema.records and schema.records.adds_repeats)

    def read(self, X: Any) -> Rows:
        """CSR rows, each in the order of its columns. A key or a text that no feature has is passed over."""
        records = as_records(X)
        values, columns, starts = self._pack(records, self.keys) or self._pack_any(records)
        return Rows(values, 0, (len(records), self._width), starts, columns)

    def _pack_any(self, records: list[Any]) -> tuple[Any, Any, Any]:
        entries: list[tuple[int, float]] = []
        starts = [0]
        for row, record in enumerate(records):
            if type(record) is not dict and not hasattr(record, "items"):
                raise InputError(f"expected a dict, got {record!r:.60}", row)
            own = []
            for key, value in record.items():
                if meaning := self.keys.get(key):
                    if type(value) is str:
                        if (column := meaning[1].get(value, -1)) >= 0:
                            own.append((column, 1.0))
                    elif type(value) in (float, int) and meaning[0] >= 0:
                        own.append((meaning[0], value))
                    else:
                        own += _entries(meaning, value, row, key)
                elif type(key) is not str and (meaning := self.keys.get(str(key))):
                    own += _entries((-1, meaning[1]), value, row, key)
            own.sort()
            entries += _added(own) if self._adds_repeats and len(dict(own)) < len(own) else own
            starts.append(len(entries))
        columns, values = zip(*entries, strict=True) if entries else ((), ())
        return np.array(values, FLOAT64), np.array(columns, INT64), np.array(starts, INT64)


def _entries(meaning: Meaning, value: Any, row: int, key: Any) -> Iterator[tuple[int, float]]:
    """The columns and values that one value of any type gives."""
    column, texts = meaning
    if isinstance(value, Real | np.bool_) or is_missing(value) or type(value).__name__ == "Decimal":
        yield from [(column, math.nan if is_missing(value) else float(value))] * (column >= 0)
        return
    is_several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    for text in value if is_several else [value]:
        if not isinstance(text, str):
            raise InputError(f"expected a number, a text or texts for {key!r}, got {value!r:.60}", row)
        if text in texts:
            yield texts[text], 1.0


def _added(entries: list[tuple[int, float]]) -> Iterable[tuple[int, float]]:
    totals: dict[int, float] = {}
    for column, value in entries:
        totals[column] = totals.get(column, 0.0) + value
    return totals.items()
