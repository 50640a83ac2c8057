"""The input of a model that starts with a vectorizer: one text for each row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from flatwood_runtime.errors import InputError
from flatwood_runtime.inputs import Inputs
from flatwood_runtime.native import INT64, Rows


class TextInputs(Inputs):
    def convert(self, X: Any) -> Rows:
        texts = as_list(X)
        try:
            joined = "".join(texts)
        except TypeError:
            texts = decoded(texts, *(self.schema.text or {})["decoding"])
            joined = "".join(texts)
        offsets = np.zeros(len(texts) + 1, INT64)
        np.cumsum(np.fromiter(map(len, texts), INT64, len(texts)), out=offsets[1:])
        values = np.frombuffer(joined.encode("utf-8", "surrogatepass"), np.uint8)
        if len(values) > len(joined):
            # The offsets count characters. Each character has one byte that does not continue another.
            continuations = np.flatnonzero(values & 0xC0 == 0x80)
            offsets += np.searchsorted(continuations - np.arange(len(continuations)), offsets, "right")
        return Rows(values, 0, (len(texts), 1), offsets)

    def convert_one(self, row: Any) -> Rows:
        return self.convert([row])


def decoded(texts: list[Any], encoding: str, errors: str) -> list[str]:
    """The texts, with bytes decoded as the vectorizer was told to."""

    def decode(row: int, text: Any) -> str:
        if not isinstance(text, bytes):
            raise InputError(f"expected a text, got {text!r:.60}; pass '' for a missing one", row)
        try:
            return text.decode(encoding, errors)
        except UnicodeDecodeError as error:
            raise InputError(f"{error}; decode the bytes yourself", row) from None

    return [text if isinstance(text, str) else decode(row, text) for row, text in enumerate(texts)]


def as_list(X: Any) -> list[Any]:
    """The items of a sequence, an array, a series, or a table of one column."""
    if type(X) is list:
        return X
    if isinstance(X, str | bytes):
        raise ValueError("expected a list of texts, got one text; pass it to predict_one, or as [text]")
    shape = getattr(X, "shape", None)
    if hasattr(X, "tocsr") or (shape is not None and (not shape or shape[1:] not in ((), (1,)))):
        raise ValueError(f"expected one text for each row, got shape {shape}; pass the column of texts")
    if shape is not None or hasattr(X, "to_pylist"):
        items = np.asanyarray(X.column(0) if hasattr(X, "column_names") else X).ravel()
        return list(items.tolist())
    if isinstance(X, Mapping) or not isinstance(X, Iterable):
        raise TypeError(f"expected a list, array or series of texts, got {type(X).__name__}")
    return list(X)
