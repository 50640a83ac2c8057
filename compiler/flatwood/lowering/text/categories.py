"""Lowers the names of categories to the hash tables that text/categories.h searches."""

import math
import struct
from collections.abc import Iterator

import numpy as np

from flatwood.errors import ModelError
from flatwood.ir import Categories, Schema
from flatwood.ir.arrays import offsets_of
from flatwood.lowering.parameters import Parameters, Table
from flatwood_runtime.spellings import Vocabulary

MAX_TEXT_BYTES = (1 << 31) - 1

_FACTORS = 0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93
# The words of a `text_head`.
_HEAD = struct.Struct("<3Q")
# A head is read whole. With no byte beyond that, GCC would warn of the comparison of longer texts.
_PADDING = bytes(_HEAD.size + 1)


class CategoryParameters(Parameters, header="text/categories.h"):
    """A vocabulary for each column that takes text."""

    n_vocabularies: int
    has_hashed_text: bool
    vocabulary_columns: Table
    vocabulary_unknown: Table
    vocabulary_starts: Table
    vocabulary_buckets: Table
    vocabulary_codes: Table
    vocabulary_offsets: Table
    vocabulary_text: Table


def lower_categories(schema: Schema) -> CategoryParameters:
    """A hashed column has an empty vocabulary, since its codes are computed."""
    columns = {i: known for i, known in sorted(schema.categories.items()) if known.kind != "numeric"}
    entries: list[tuple[bytes, int]] = []
    tables: list[list[int]] = []
    for known in columns.values():
        texts = {} if known.kind == "hashed" else dict(_texts(known))
        tables.append([] if known.kind == "hashed" else _buckets(list(texts), len(entries)))
        entries += texts.items()
    offsets = offsets_of([len(text) for text, _ in entries])
    if offsets[-1] > MAX_TEXT_BYTES:
        raise ModelError(f"the names of the model's categories take more than {MAX_TEXT_BYTES:,} bytes")
    # C cleans no texts, so it cannot tell an unknown category from another spelling of a known one.
    unknown = [-math.inf if c.unknown is None or c.cleanings else c.unknown for c in columns.values()]
    return CategoryParameters(
        n_vocabularies=len(columns),
        has_hashed_text=any(known.kind == "hashed" for known in columns.values()),
        vocabulary_columns=np.array(list(columns), np.int32),
        vocabulary_unknown=np.array(unknown, np.float64),
        vocabulary_starts=offsets_of([len(table) for table in tables]),
        vocabulary_buckets=np.array([bucket for table in tables for bucket in table], np.uint32),
        vocabulary_codes=np.array([code for _, code in entries], np.int32),
        vocabulary_offsets=offsets.astype(np.uint32),
        vocabulary_text=np.frombuffer(b"".join(text for text, _ in entries) + _PADDING, np.uint8),
    )


def _texts(known: Categories) -> Iterator[tuple[bytes, int]]:
    """Each category's text and code. Numbers go by their usual text, and come first so that texts win."""
    if known.cleanings:
        find = Vocabulary(known).find
        found = ((text, find(text)) for text in known.values if isinstance(text, str))
        yield from (
            (text.encode(errors="surrogatepass"), int(at)) for text, at in found if at is not None and at >= 0
        )
        return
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
        place = (_hash(text) >> 32) * len(buckets) >> 32
        while buckets[place]:
            place = (place + 1) % len(buckets)
        buckets[place] = entry
    return buckets


def _hash(text: bytes) -> int:
    """The twin of `hash_text` in text/categories.h."""
    first, second, third = _HEAD.unpack_from(text.ljust(_HEAD.size, b"\0"))
    words = _folded(first) + len(text), _folded(second), third
    state = sum(word * factor for word, factor in zip(words, _FACTORS, strict=True)) % (1 << 64)
    for start in range(_HEAD.size, len(text), 8):
        (word,) = struct.unpack_from("<Q", text, min(start, len(text) - 8))
        state = (_folded(state) ^ word) * _FACTORS[0] % (1 << 64)
    return state


def _folded(word: int) -> int:
    return word ^ word >> 32
