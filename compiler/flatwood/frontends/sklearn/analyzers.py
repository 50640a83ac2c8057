"""Runs the stages of a vectorizer that are the user's own functions, in a derived column.

Where those make the words, the column has them with a mark between, and the compiled vectorizer cuts there.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import derived
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.sklearn.token_patterns import read_token_pattern
from flatwood.ir.text import Words

_BETWEEN, _EMPTY = "\x01", "\x02"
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


def respelled(step: Any, vocabulary: Mapping[str, int]) -> dict[str, int]:
    """Return the vocabulary with a mark for the empty word."""
    if any(_BETWEEN in term or _EMPTY in term for term in vocabulary):
        raise UnsupportedModelError("the vocabulary holds the control character 1 or 2; remove that term")
    return {term or _EMPTY: column for term, column in vocabulary.items()}


def prepared(step: Any, matrix: Matrix) -> Matrix:
    """Return a derived column with the texts that the compiled vectorizer is to read."""
    if not (stage := own_stage(step)):
        return derived.derive([matrix], "copy", "for a vectorizer")
    # As the tracer is, since it calls the converters in turn.
    program_of = import_module("flatwood.frontends.tracing.text_functions").program_of
    accents = {"unicode": _without_accents, "ascii": _as_ascii}.get(step.strip_accents, step.strip_accents)
    usual = partial(_folded, lowercase=bool(step.lowercase), accents=accents)
    stages: dict[str, Any] = {"decoded": partial(_decoded, encoding=step.encoding, errors=step.decode_error)}
    if stage != "analyzer":
        stages["prepared"] = step.preprocessor or usual
    if stage != "preprocessor":
        stages["cut"] = (
            step.analyzer if stage == "analyzer" else step.tokenizer or re.compile(step.token_pattern).findall
        )
        is_single = stage == "analyzer" or tuple(step.ngram_range) == (1, 1)
        takes_empty = is_single and hasattr(step, "vocabulary_") and "" not in (step.get_stop_words() or ())
        stages["marked"] = partial(_marked, takes_empty=takes_empty)
    call = "".join(f"{name}(" for name in reversed(stages)) + "text" + ")" * len(stages)
    return derived.derive([matrix], "python", program_of(call, **stages), False)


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


def _marked(words: Iterable[str], takes_empty: bool) -> str:
    words = list(words)
    text = _BETWEEN.join(words)
    if _EMPTY in text or text.count(_BETWEEN) >= max(len(words), 1) or ("" in words and not takes_empty):
        raise ValueError("one of its words is empty, or holds the control character 1 or 2")
    return _BETWEEN.join([word or _EMPTY for word in words]) if "" in words else text
