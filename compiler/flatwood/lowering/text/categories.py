"""Lowers the names of categories to the hash tables that categories.c searches."""

import math
from collections.abc import Iterator

import numpy as np

from flatwood.errors import ModelError
from flatwood.ir.arrays import offsets_of
from flatwood.ir.schema import Categories, Schema
from flatwood.lowering.unit import Unit

MAX_TEXT_BYTES = (1 << 31) - 1

_MULTIPLIER = 0x9E3779B97F4A7C15


def lower_vocabulary(schema: Schema) -> Unit:
    """
    vocabulary_columns: (n,) the columns that take text, ascending.
    vocabulary_unknown: (n,) the code of a text outside the column's table.
    vocabulary_starts: (n + 1,) each column's buckets: a power of two, or none if it is hashed.
    vocabulary_buckets: (buckets,) 1 + the number of an entry, or 0. Collisions move to the next bucket.
    vocabulary_codes: (entries,).
    vocabulary_offsets: (entries + 1,) where each entry lies in vocabulary_text.
    """
    columns = {i: known for i, known in sorted(schema.categories.items()) if known.kind != "numeric"}
    hashes = any(known.kind == "hashed" for known in columns.values())
    constants: dict[str, int | float | str] = {"N_VOCABULARIES": len(columns), "HAS_HASHED_TEXT": int(hashes)}
    if not columns:
        return Unit(constants)
    entries: list[tuple[bytes, int]] = []
    tables: list[list[int]] = []
    for known in columns.values():
        texts = {} if known.kind == "hashed" else dict(_texts(known))
        tables.append([] if known.kind == "hashed" else _buckets(list(texts), len(entries)))
        entries += texts.items()
    # C has no empty arrays, so one unused entry and bucket close the tables.
    entries.append((b"\0", 0))
    offsets = offsets_of([len(text) for text, _ in entries])
    if offsets[-1] > MAX_TEXT_BYTES:
        raise ModelError(f"the names of the model's categories take more than {MAX_TEXT_BYTES:,} bytes")
    unknown = [-math.inf if known.unknown is None else known.unknown for known in columns.values()]
    return Unit(
        constants,
        {
            "vocabulary_columns": np.array(list(columns), np.int32),
            "vocabulary_unknown": np.array(unknown, np.float64),
            "vocabulary_starts": offsets_of([len(table) for table in tables]),
            "vocabulary_buckets": np.array([*(bucket for table in tables for bucket in table), 0], np.uint32),
            "vocabulary_codes": np.array([code for _, code in entries], np.int32),
            "vocabulary_offsets": offsets.astype(np.uint32),
            "vocabulary_text": np.frombuffer(b"".join(text for text, _ in entries), np.uint8),
        },
    )


def _texts(known: Categories) -> Iterator[tuple[bytes, int]]:
    """Each category's text and code. Numbers go by their usual text, and come first so that texts win."""
    for code, value in enumerate(known.values):
        if isinstance(value, float) and value.is_integer():
            yield str(int(value)).encode(), code
        if isinstance(value, int | float) and value == value:
            yield str(value).encode(), code
    for code, value in enumerate(known.values):
        if isinstance(value, str):
            yield value.encode(errors="surrogatepass"), code


def _buckets(texts: list[bytes], first_entry: int) -> list[int]:
    """A table at most a quarter full, so that most searches end at their first bucket."""
    buckets = [0] * (4 << len(texts).bit_length())
    for entry, text in enumerate(texts, first_entry + 1):
        place = _hash(text) % len(buckets)
        while buckets[place]:
            place = (place + 1) % len(buckets)
        buckets[place] = entry
    return buckets


def _hash(text: bytes) -> int:
    """The twin of `hash_text` in categories.c."""
    state = len(text)
    for start in [*range(0, len(text) - 8, 8), max(len(text) - 8, 0)]:
        state = (state ^ int.from_bytes(text[start : start + 8], "little")) * _MULTIPLIER % (1 << 64)
        state ^= state >> 32
    return state
