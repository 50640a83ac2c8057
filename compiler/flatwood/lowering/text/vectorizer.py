"""Lowers a vectorizer to the tables of text/vectorizer.h and words.h."""

from collections.abc import Mapping

import numpy as np

from flatwood.ir.arrays import offsets_of
from flatwood.ir.text import Vectorizer, Words, murmur_hash, utf8
from flatwood.lowering.parameters import UNUSED, Parameters, Table
from flatwood.lowering.text.characters import CharacterParameters, lower_characters


class WordParameters(Parameters, header="text/words.h"):
    """The words that are dropped."""

    min_letters: int
    max_letters: int
    bounded_words: bool
    stop_shift: int
    stop_entries: Table
    stop_spellings: Table


class VectorizerParameters(Parameters, header="text/vectorizer.h"):
    """How a text becomes counts of terms."""

    folding: CharacterParameters
    words: WordParameters
    n_columns: int
    of_characters: bool
    within_words: bool
    min_units: int
    max_units: int
    signed: bool
    refuses_special_case: bool
    term_shift: int
    term_entries: Table
    term_spellings: Table


def lower_vectorizer(text: Vectorizer) -> VectorizerParameters:
    """The tables hold what this interpreter computes, so that C need not imitate it."""
    shift, entries, spellings = _lexicon(dict.fromkeys(sorted(text.stop_words), 0) or None)
    rule = text.words or Words()
    words = WordParameters(
        min_letters=rule.shortest,
        max_letters=rule.longest or 0,
        bounded_words=rule.is_bounded,
        stop_shift=shift,
        stop_entries=entries,
        stop_spellings=spellings,
    )
    shift, entries, spellings = _lexicon(text.vocabulary)
    return VectorizerParameters(
        folding=lower_characters(text.folding, text.words),
        words=words,
        n_columns=text.n_columns,
        of_characters=text.unit != "word",
        within_words=text.unit == "char_wb",
        min_units=text.ngrams[0],
        max_units=text.ngrams[1],
        signed=text.signed,
        refuses_special_case=text.refuses_special_case,
        term_shift=shift,
        term_entries=entries,
        term_spellings=spellings,
    )


def _lexicon(numbers: Mapping[str, int] | None) -> tuple[int, Table, Table]:
    """The shift, entries and spellings that `look_up` searches."""
    if numbers is None:
        return 0, UNUSED, UNUSED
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
    return 32 - bits, entries, np.frombuffer(b"".join(spellings), np.uint8)
