"""Chooses the encoder of each column whose values are not numbers yet."""

from __future__ import annotations

from flatwood_runtime.categories import Encoder, HashEncoder, LabelEncoder
from flatwood_runtime.native import Library
from flatwood_runtime.schema import Schema


def make_encoders(schema: Schema, library: Library, auditing: bool) -> dict[int, Encoder]:
    """The encoders by column. When auditing, an unknown label is REFUSED and a missing value is NaN."""
    encoders: dict[int, Encoder] = {}
    for column, known in schema.categories.items():
        if known.cleanings:
            from flatwood_runtime.spellings import CleaningEncoder

            encoders[column] = CleaningEncoder(column, library, known, auditing)
        elif known.kind != "numeric":
            kind = HashEncoder if known.kind == "hashed" else LabelEncoder
            encoders[column] = kind(column, library, known, auditing)
    for column, rule in schema.dates.items():
        from flatwood_runtime.dates import DateEncoder

        encoders[column] = DateEncoder(column, library, rule)
    return encoders
