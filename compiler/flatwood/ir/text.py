"""How a text is cut into terms, and how those are counted. The C twin is text/vectorizer.h."""

import re
import struct
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from flatwood.ir.arrays import ensure, offsets_of
from flatwood.ir.sparse import Csr, as_csr

_SPACES = re.compile(r"\s\s+")
_32_BITS = 2**32 - 1


def utf8(text: str) -> bytes:
    """The bytes that C reads for a text, lone surrogates included."""
    return text.encode("utf-8", "surrogatepass")


@cache
def all_characters() -> str:
    """Every code point, in order."""
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


def murmur_hash(term: str) -> int:
    """The signed 32-bit MurmurHash3 of a term's UTF-8."""
    data, state = utf8(term), 0
    n_whole = len(data) // 4
    for block in struct.unpack_from(f"<{n_whole}I", data):
        state = _rotated(state ^ _scrambled(block), 13) * 5 + 0xE6546B64 & _32_BITS
    state ^= _scrambled(int.from_bytes(data[4 * n_whole :], "little")) ^ len(data) & _32_BITS
    state = (state ^ state >> 16) * 0x85EBCA6B & _32_BITS
    state = (state ^ state >> 13) * 0xC2B2AE35 & _32_BITS
    return (state ^ state >> 16) - (state >> 31 << 32)


def _scrambled(block: int) -> int:
    return _rotated(block * 0xCC9E2D51 & _32_BITS, 15) * 0x1B873593 & _32_BITS


def _rotated(word: int, bits: int) -> int:
    return (word << bits | word >> 32 - bits) & _32_BITS


@dataclass(frozen=True)
class Folding:
    """What is done to a text before it is cut into words.

    strip_accents: after NFKD, "unicode" drops the combining characters, and "ascii" all but ASCII.
    """

    lowercase: bool
    strip_accents: Literal["unicode", "ascii"] | None

    def __call__(self, text: str) -> str:
        """The text in the case and with the accents that count."""
        text = text.lower() if self.lowercase else text
        if not self.strip_accents:
            return text
        parts = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return parts.encode("ascii", "ignore").decode()
        return "".join(part for part in parts if not unicodedata.combining(part))


@dataclass(frozen=True)
class Words:
    """Which runs of characters are words.

    letter: a regular expression for one of their characters.
    shortest, longest: their number of characters. A word that is too long is dropped.
    is_bounded: a run next to another word character is dropped. Every letter must then be one.
    """

    letter: str = r"\w"
    shortest: int = 2
    longest: int | None = None
    is_bounded: bool = False

    def __call__(self, text: str) -> list[str]:
        """The text's words, in order."""
        runs = re.findall(rf"\b{self.letter}+\b" if self.is_bounded else f"{self.letter}+", text)
        return [run for run in runs if self.shortest <= len(run) <= (self.longest or len(run))]


@dataclass(frozen=True, eq=False)
class Vectorizer:
    """Counts the terms of a text. A term is an n-gram: some units in a row.

    unit: "word", and a term joins them by spaces; "char", where a run of white space is one space;
        or "char_wb", the characters of each run of others with a space at each end.
    words, stop_words: for the unit "word", what they are, and which are dropped before terms are made.
    ngrams: the fewest and the most units in a term. With "char_wb", a run that is too short is one term.
    vocabulary: each known term's column. If None, a term's column is |murmur_hash| % n_columns.
    signed: a term with a negative hash counts as -1.
    glue: what stands before, between and after the texts of a row, to make one text of them.
    refuses_special_case: the compiled file refuses a text with a dotted capital I or a capital sigma that
        ends a word. pandas lower-cases those in one way if Arrow holds the column, and in another if not.
    """

    folding: Folding
    unit: Literal["word", "char", "char_wb"]
    words: Words | None
    stop_words: frozenset[str]
    ngrams: tuple[int, int]
    vocabulary: Mapping[str, int] | None
    n_columns: int
    signed: bool = False
    glue: tuple[str, ...] = ("", "")
    refuses_special_case: bool = False

    def __post_init__(self) -> None:
        ensure(1 <= self.ngrams[0] <= self.ngrams[1] < 2**31, f"{self.ngrams} is no range of n-grams")
        ensure((self.unit == "word") == bool(self.words), "expected a rule for words with that unit alone")
        if self.vocabulary is not None:
            columns = np.sort(np.fromiter(self.vocabulary.values(), np.int64))
            ensure(np.array_equal(columns, np.arange(self.n_columns)), "its vocabulary skips a column")

    def terms(self, text: str) -> list[str]:
        """Every n-gram of the text, known or not."""
        text, (fewest, most) = self.folding(text), self.ngrams
        if self.words:
            words = [word for word in self.words(text) if word not in self.stop_words]
            return [" ".join(words[part]) for part in _ngrams(len(words), fewest, most)]
        if self.unit == "char":
            text = _SPACES.sub(" ", text)
            return [text[part] for part in _ngrams(len(text), fewest, most)]
        runs = (f" {run} " for run in text.split())
        return [run[part] for run in runs for part in _ngrams(len(run), min(fewest, len(run)), most)]

    def count(self, rows: Iterable[Sequence[str]]) -> Csr:
        """(rows, n_columns) float64. A count that cancels out stays, as a stored 0."""
        texts = ("".join(map(str.__add__, self.glue, [*row, ""])) for row in rows)
        counts = [self._count(self.terms(text)) for text in texts]
        entries = np.array([entry for row in counts for entry in row], np.int64).reshape(-1, 2)
        parts = entries[:, 1].astype(np.float64), entries[:, 0], offsets_of(list(map(len, counts)))
        return as_csr(parts, shape=(len(counts), self.n_columns))

    def _count(self, terms: Sequence[str]) -> list[tuple[int, int]]:
        """Columns, ascending, with their counts."""
        if self.vocabulary is not None:
            return sorted(Counter(self.vocabulary[t] for t in terms if t in self.vocabulary).items())
        counts: Counter[int] = Counter()
        for hashed in map(murmur_hash, terms):
            counts[abs(hashed) % self.n_columns] += -1 if self.signed and hashed < 0 else 1
        return sorted(counts.items())


def _ngrams(count: int, fewest: int, most: int) -> Iterator[slice]:
    return (slice(i, i + n) for n in range(fewest, min(most, count) + 1) for i in range(count - n + 1))
