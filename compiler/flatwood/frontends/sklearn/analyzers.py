"""Runs the stages of a vectorizer that are the user's own functions, in a derived column.

Where those make the words, the column has them with a mark between, and the compiled vectorizer cuts there.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import derived
from flatwood.frontends.derived import AnyMatrix
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.sklearn.token_patterns import read_token_pattern
from flatwood.ir.text import Words

BETWEEN, _EMPTY = "\x01", "\x02"
WORDS = Words(r"[^\x01]", shortest=1)


def own_stage(step: Any) -> str | None:
    """Return the last stage that C cannot run, if any: "preprocessor", "tokenizer" or "analyzer"."""
    if callable(step.analyzer):
        return "analyzer"
    if step.analyzer == "word":
        try:
            if step.tokenizer is None:
                read_token_pattern(step.token_pattern, "")
        except UnsupportedModelError:
            return "tokenizer"
        if step.tokenizer is not None:
            return "tokenizer"
    return "preprocessor" if step.preprocessor is not None or callable(step.strip_accents) else None


def respelled(term: str) -> str:
    """Return a word or an n-gram with a mark for each empty word, which C would skip."""
    return " ".join([part or _EMPTY for part in term.split(" ")])


def prepared(step: Any, matrix: Matrix) -> Matrix:
    """Return a derived column with the texts that the compiled vectorizer is to read."""
    if not (stage := own_stage(step)):
        return derived.derive([matrix], "copy", "for a vectorizer")
    accents = {"unicode": _without_accents, "ascii": _as_ascii}.get(step.strip_accents, step.strip_accents)
    usual = partial(_folded, lowercase=bool(step.lowercase), accents=accents)
    stages: dict[str, Any] = {"decoded": partial(_decoded, encoding=step.encoding, errors=step.decode_error)}
    if stage != "analyzer":
        stages["prepared"] = step.preprocessor or usual
    if stage != "preprocessor":
        stages["cut"] = (
            step.analyzer if stage == "analyzer" else step.tokenizer or re.compile(step.token_pattern).findall
        )
        stages["marked"] = partial(_marked, is_respelled=hasattr(step, "vocabulary_"))
    call = "".join(f"{name}(" for name in reversed(stages)) + "text" + ")" * len(stages)
    return derived.run(matrix, call, **stages)


def tokens(column: AnyMatrix, prefix: str, is_list: bool) -> AnyMatrix:
    """Return a derived column in which each text, or each of a list, is one word."""
    call = "marked(text, False)" if is_list else "marked([prefix + text], False)"
    return derived.run(column, call, marked=_marked, prefix=prefix)


# These become a part of the program.


def _decoded(text: Any, encoding: str, errors: str) -> Any:
    if isinstance(text, float) and text != text:
        raise ValueError("it is missing")
    return text.decode(encoding, errors) if isinstance(text, bytes) else text


def _folded(text: str, lowercase: bool, accents: Callable[[str], str] | None) -> str:
    text = text.lower() if lowercase else text
    return accents(text) if accents else text


def _without_accents(text: str) -> str:
    return "".join([each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each)])


def _as_ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def _marked(words: Iterable[str], is_respelled: bool) -> str:
    """is_respelled: the terms are those of `respelled`. A hash needs them as they are."""
    words = list(words)
    text = BETWEEN.join(words)
    if _EMPTY in text or text.count(BETWEEN) >= max(len(words), 1) or ("" in words and not is_respelled):
        raise ValueError("one of its words is empty, or holds the control character 1 or 2")
    return BETWEEN.join(map(respelled, words)) if is_respelled and (" " in text or "" in words) else text
