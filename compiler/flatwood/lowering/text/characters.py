"""The character tables of text/words.h, found by asking this interpreter about every code point."""

import re
import sys
import unicodedata
from functools import cache

import numpy as np

from flatwood.ir.text import Folding, utf8
from flatwood.lowering.parameters import Parameters, Table, narrowest

CASED, CASE_IGNORABLE, FLAG_BITS = 1, 2, 2
# VANISHES is the place of an empty folding.
BECOMES_SPACE, STAYS, VANISHES = range(3)
PAGE = 128

_NOT_IN_WORDS = re.compile(r"\W")


class CharacterParameters(Parameters, header="text/words.h"):
    """What each character folds to."""

    fold_growth: int
    folds_sigma: bool
    character_pages: Table
    characters: Table
    foldings: Table
    ascii_foldings: Table


@cache
def lower_characters(folding: Folding) -> CharacterParameters:
    """Each character folds by itself, but for a capital sigma. NFKD reorders only what is then dropped."""
    foldings, growth = bytearray(VANISHES + 1), 1
    unassigned = BECOMES_SPACE if folding(chr(sys.maxunicode)) else VANISHES
    entries = np.full(sys.maxunicode + 1, unassigned << FLAG_BITS, np.uint32)
    for code in _assigned_code_points():
        character = chr(code)
        folded = _fold(folding, character)
        becomes = {character: STAYS, " ": BECOMES_SPACE, "": VANISHES}.get(folded, len(foldings))
        if becomes > VANISHES:
            spelling = utf8(folded)
            foldings += bytes([len(spelling)]) + spelling
            growth = max(growth, -(-len(spelling) // len(utf8(character))))
        entries[code] = becomes << FLAG_BITS | _case_flags(character)

    numbers: dict[bytes, int] = {}
    pages = [numbers.setdefault(page.tobytes(), len(numbers)) for page in entries.reshape(-1, PAGE)]
    sigmas = folding("\N{GREEK CAPITAL LETTER SIGMA}" * 2)
    return CharacterParameters(
        fold_growth=growth,
        folds_sigma=sigmas.endswith("\N{GREEK SMALL LETTER FINAL SIGMA}"),
        character_pages=narrowest(np.array(pages)),
        characters=narrowest(np.frombuffer(b"".join(numbers), np.uint32)),
        foldings=np.frombuffer(foldings, np.uint8),
        ascii_foldings=np.array([ord(_fold(folding, chr(code))) for code in range(128)], np.uint8),
    )


def _assigned_code_points() -> list[int]:
    """The others have no case, no decomposition and no place in a word."""
    categories = map(unicodedata.category, map(chr, range(sys.maxunicode + 1)))
    return [code for code, category in enumerate(categories) if category not in ("Cn", "Co", "Cs")]


def _fold(folding: Folding, character: str) -> str:
    return _NOT_IN_WORDS.sub(" ", folding(character))


def _case_flags(character: str) -> int:
    """Python shows these only through a sigma, which is final after a cased character and ignorable ones."""

    def ends_word(before: str) -> bool:
        return f"{before}\N{GREEK CAPITAL LETTER SIGMA}".lower()[-1] == "\N{GREEK SMALL LETTER FINAL SIGMA}"

    return CASED if ends_word(character) else CASE_IGNORABLE if ends_word("A" + character) else 0
