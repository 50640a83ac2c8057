"""The character tables of text/words.h, found by asking this interpreter about every code point."""

import re
import sys
import unicodedata
from collections.abc import Callable
from functools import cache

import numpy as np

from flatwood.ir.arrays import Bools
from flatwood.ir.text import Folding, Words, all_characters, utf8
from flatwood.lowering.parameters import Parameters, Table, narrowest

CASED, CASE_IGNORABLE, WHITE_SPACE, FLAG_BITS = 1, 2, 4, 3
# What a character becomes, unless that is a place in the table of foldings, as the last two are.
BECOMES_GAP, STAYS, VANISHES, SPOILS = range(4)
# Bytes that UTF-8 never has. One parts words, and a word that holds the other is dropped.
MARKS = {BECOMES_GAP: b"\xff", SPOILS: b"\xfe"}
PAGE = 128
SIGMA, FINAL_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"


class CharacterParameters(Parameters, header="text/words.h"):
    """What each character folds to."""

    fold_growth: int
    folds_sigma: bool
    character_pages: Table
    characters: Table
    foldings: Table
    ascii_foldings: Table


@cache
def lower_characters(folding: Folding, words: Words | None) -> CharacterParameters:
    """Each character folds by itself, but for a capital sigma. NFKD reorders only what is then dropped.

    words: says which folded characters become marks. If None, none does.
    """
    roles = np.full(sys.maxunicode + 1, STAYS, np.uint32)
    if words:
        roles[:] = np.where(_matches(r"\w") & words.is_bounded, SPOILS, BECOMES_GAP)
        roles[_matches(words.letter)] = STAYS

    def spell(folded: str) -> bytes:
        return b"".join(MARKS.get(roles.item(ord(each))) or utf8(each) for each in folded)

    becomes = roles.copy() if folding(chr(sys.maxunicode)) else np.full_like(roles, VANISHES)
    becomes[:128] = roles[:128]
    foldings, growth = bytearray(VANISHES) + b"\0\1" + MARKS[SPOILS], 1
    places = {MARKS[BECOMES_GAP]: BECOMES_GAP, b"": VANISHES, MARKS[SPOILS]: SPOILS}
    for character, folded in zip(_assigned(), _of_each(folding, "", ""), strict=True):
        if folded != character:
            spelling = spell(folded)
            if spelling not in places:
                places[spelling] = len(foldings)
                foldings += bytes([len(spelling)]) + spelling
            becomes[ord(character)] = places[spelling]
            growth = max(growth, -(-len(spelling) // len(utf8(character))))

    entries = becomes << FLAG_BITS | _flags()
    numbers: dict[bytes, int] = {}
    pages = [numbers.setdefault(page.tobytes(), len(numbers)) for page in entries.reshape(-1, PAGE)]
    return CharacterParameters(
        fold_growth=growth,
        folds_sigma=folding(SIGMA * 2).endswith(FINAL_SIGMA),
        character_pages=narrowest(np.array(pages)),
        characters=narrowest(np.frombuffer(b"".join(numbers), np.uint32)),
        foldings=np.frombuffer(foldings, np.uint8),
        ascii_foldings=np.array([ord(spell(folding(chr(code)))) for code in range(128)], np.uint8),
    )


@cache
def _assigned() -> str:
    """The characters but NUL. Other code points have no case and no decomposition."""
    known = (each for each in all_characters()[1:] if unicodedata.category(each) not in ("Cn", "Co", "Cs"))
    return "".join(known)


def _of_each(change: Callable[[str], str], before: str, after: str) -> list[str]:
    """What becomes of each assigned character between two texts. One call for all is much the quickest."""
    return change(before + f"{after}\0{before}".join(_assigned()) + after).split("\0")


def _matches(letter: str) -> Bools:
    """By code point, whether the regular expression for one character takes it."""
    found = np.zeros(sys.maxunicode + 1, bool)
    for run in re.finditer(f"{letter}+", all_characters()):
        found[slice(*run.span())] = True
    return found


@cache
def _flags() -> Table:
    """Python shows case only through a sigma, which is final after a cased character and ignorable ones."""
    flags = _matches(r"\s") * np.uint32(WHITE_SPACE)
    codes = np.fromiter(map(ord, _assigned()), np.int64)
    alone, after_a = (
        np.array([text[-1] == FINAL_SIGMA for text in _of_each(str.lower, before, SIGMA)])
        for before in ("", "A")
    )
    flags[codes[alone]] |= CASED
    flags[codes[after_a & ~alone]] |= CASE_IGNORABLE
    return flags
