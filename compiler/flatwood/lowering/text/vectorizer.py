"""Lowers a vectoriser to the tables of text.h and words.h."""

from collections.abc import Mapping

import numpy as np

from flatwood.ir.arrays import offsets_of
from flatwood.ir.text import Vectoriser, murmur_hash, utf8
from flatwood.lowering.text.characters import lower_characters
from flatwood.lowering.unit import Unit

# About what a title costs, to judge when threads pay.
TEXT_CYCLES = 600
# And each byte of a long text, for each length of n-gram.
BYTE_CYCLES = 10
LOGGED_COUNTS = 4096


def lower_text(text: Vectoriser | None) -> Unit:
    if text is None:
        return Unit({"TAKES_TEXT": False})
    constants = {
        "TAKES_TEXT": True,
        "N_COLUMNS": text.n_columns,
        "MIN_WORDS": text.ngrams[0],
        "MAX_WORDS": text.ngrams[1],
        "SIGNED": text.signed,
        "PROJECTS": text.projection is not None,
    }
    unit = Unit(constants, types={"term_t": text.dtype}) | lower_characters(text.folding) | _weighings(text)
    if text.vocabulary is not None:
        unit |= _lexicon("term", text.vocabulary)
    if text.stop_words:
        unit |= _lexicon("stop", dict.fromkeys(sorted(text.stop_words), 0))
    if text.projection is not None:
        unit |= Unit(tables={"projection": text.projection}, types={"projection_t": text.projection.dtype})
    return unit


def _weighings(text: Vectoriser) -> Unit:
    unit, calls = Unit(), []
    for number, weighing in enumerate(text.weighings):
        table, arguments = f"weighing_{number}", ""
        if weighing.factors is not None:
            unit.tables[table], arguments = weighing.factors.astype(np.float64), f", {table}"
        elif weighing.operation == "log":
            unit.tables[table] = np.log(np.arange(1, LOGGED_COUNTS + 1, dtype=text.dtype)) + 1
            arguments = f", {table}, {LOGGED_COUNTS}"
        calls.append(f"weigh_{weighing.operation}(row{arguments})")
    unit.constants["WEIGHINGS"] = ", ".join(calls) or "(void)0"
    return unit


def _lexicon(name: str, numbers: Mapping[str, int]) -> Unit:
    """The tables that `look_up` searches."""
    terms = list(filter(None, numbers))  # no text has an empty term, and its entry would look free
    spellings = list(map(utf8, terms))
    offsets = offsets_of(list(map(len, spellings)))
    hashes = np.array(list(map(murmur_hash, terms)), np.int64) % 2**32
    bits = max(1, (3 * len(terms) // 2).bit_length())
    order, count = np.argsort(hashes, kind="stable"), np.arange(len(terms))
    # Each term takes its home, or the entry after the term before it, whichever is later.
    place = np.maximum.accumulate((hashes[order] >> 32 - bits) - count) + count
    entries = np.zeros((max(1 << bits, place.max(initial=0) + 2), 4), np.uint32)
    fields = hashes, [numbers[term] for term in terms], np.diff(offsets), offsets[:-1]
    entries[place] = np.stack(fields, axis=1)[order]
    tables = {f"{name}_entries": entries, f"{name}_spellings": np.frombuffer(b"".join(spellings), np.uint8)}
    return Unit({f"{name.upper()}_SHIFT": 32 - bits}, tables)
