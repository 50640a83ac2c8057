"""Reads a vectorizer's `token_pattern`, if it asks for runs of one class of characters."""

import math
import re
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.ir.text import Words, all_characters

_LETTER = r"\\[wWsSdD]|\[\^?+\]?+(?:\\.|[^\]\\])*\]"
_REPEAT = r"[+*?]|\{\d{1,9}(?:,\d{0,9})?\}|"
_PATTERN = re.compile(
    rf"""(?:\(\?u\))? (?P<start>\\b)? (?P<group>\()?
    (?P<run> (?P<letter>{_LETTER}) (?:{_REPEAT}) (?: (?P=letter) (?:{_REPEAT}) )* )
    (?(group)\)) (?P<end>\\b)?""",
    re.VERBOSE,
)
_COUNTS = {"": "{1}", "+": "{1,}", "*": "{0,}", "?": "{0,1}"}


def read_token_pattern(pattern: Any, owner: str) -> Words:
    """Return the rule that finds the same words. `owner` is the vectorizer's class, for a refusal."""
    if isinstance(pattern, str) and (found := _PATTERN.fullmatch(pattern)):
        letter, n_bounds = found["letter"], bool(found["start"]) + bool(found["end"])
        shortest, longest = map(sum, zip(*map(_lengths, found["run"].split(letter)[1:]), strict=True))
        # Without both bounds, a long run would be cut into pieces.
        if shortest and (n_bounds == 2 or longest == math.inf):
            limit = None if longest == math.inf else int(longest)
            if not n_bounds or letter == r"\w":
                return Words(letter, int(shortest), limit)
            if n_bounds == 2 and not re.search(letter, re.sub(r"\w+", "", all_characters())):
                return Words(letter, int(shortest), limit, is_bounded=True)
    raise UnsupportedModelError(
        f"{owner}(token_pattern={pattern!r}) is not supported; refit it with a pattern that repeats one "
        r"class of characters, such as r'\S+', r'[\w-]{2,}' or r'\b[a-z]{3,15}\b'"
    )


def _lengths(repeat: str) -> tuple[float, float]:
    """The fewest and the most characters that a quantifier takes."""
    counts = _COUNTS.get(repeat, repeat)[1:-1].split(",")
    return int(counts[0]), float(counts[-1] or math.inf)
