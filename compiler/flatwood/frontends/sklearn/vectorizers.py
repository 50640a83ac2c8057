"""The vectorizers, and the steps that may follow them directly, as a `Vectoriser`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.registry import register
from flatwood.ir.text import Folding, Vectoriser, Weighing

_TOKENISING = """analyzer binary decode_error dtype encoding input lowercase ngram_range preprocessor
    stop_words strip_accents token_pattern tokenizer"""
_COUNTING = "fixed_vocabulary_ max_df max_features min_df stop_words_ vocabulary _stop_words_id"

# The options that have one supported value.
FIXED_OPTIONS = {
    "input": "content",
    "analyzer": "word",
    "token_pattern": r"(?u)\b\w\w+\b",
    "tokenizer": None,
    "preprocessor": None,
}
PLACEMENT = "the model's outermost Pipeline must start with one vectorizer, and then any TfidfTransformer"


@register(
    "sklearn.feature_extraction.text.CountVectorizer",
    kind="Text",
    reads=f"{_TOKENISING} vocabulary_",
    ignores=_COUNTING,
)
@register(
    "sklearn.feature_extraction.text.TfidfVectorizer",
    kind="Text",
    reads=f"{_TOKENISING} vocabulary_ _tfidf",
    ignores=f"{_COUNTING} norm smooth_idf sublinear_tf use_idf",
)
@register(
    "sklearn.feature_extraction.text.HashingVectorizer",
    kind="Text",
    reads=f"{_TOKENISING} alternate_sign n_features norm",
    ignores=f"{_COUNTING} vocabulary_",
)
@register(
    "sklearn.feature_extraction.text.TfidfTransformer",
    kind="Text",
    reads="idf_ norm sublinear_tf use_idf",
    ignores="smooth_idf",
)
def misplaced(step: Any, matrix: Any) -> None:
    """Refuse a step on text anywhere but at the start of the model."""
    raise UnsupportedModelError(f"{type(step).__name__} is not supported here; {PLACEMENT}")


def count(vectorizer: Any) -> Vectoriser:
    vocabulary = _fitted(vectorizer, "vocabulary_")
    if not all(isinstance(term, str) for term in vocabulary):
        raise UnsupportedModelError("the vocabulary holds a term that is not text; remove it")
    return _weighed(_counting(vectorizer, vocabulary, len(vocabulary)), *["binary"] * vectorizer.binary)


def tfidf(vectorizer: Any) -> Vectoriser:
    dispatch.admit(step := _fitted(vectorizer, "_tfidf"), "step")
    return tfidf_step(step, count(vectorizer))


def hashing(vectorizer: Any) -> Vectoriser:
    text = replace(_counting(vectorizer, None, vectorizer.n_features), signed=bool(vectorizer.alternate_sign))
    return _weighed(text, *["binary"] * vectorizer.binary, vectorizer.norm)


def tfidf_step(step: Any, text: Vectoriser) -> Vectoriser:
    operations = [weighing.operation for weighing in text.weighings]
    if step.sublinear_tf and operations != ["binary"] and (operations or text.signed):
        raise UnsupportedModelError(
            "sublinear_tf needs plain counts; make them with norm=None and alternate_sign=False"
        )
    idf = Weighing("scale", np.asarray(_fitted(step, "idf_"))) if step.use_idf else None
    return _weighed(text, *["log"] * step.sublinear_tf, idf, step.norm)


def normalizer(step: Any, text: Vectoriser) -> Vectoriser | None:
    """None for the "max" norm, which then runs as an ordinary step."""
    return _weighed(text, step.norm) if step.norm in ("l1", "l2") else None


def scaler(step: Any, text: Vectoriser) -> Vectoriser | None:
    """None for a scaler that does more than scale, which then runs as an ordinary step."""
    if getattr(step, "clip", False) or getattr(step, "with_mean", False):
        return None
    scale = _fitted(step, "scale_")
    return _weighed(text, None if scale is None else Weighing("scale", 1 / scale))


def truncated_svd(step: Any, text: Vectoriser) -> Vectoriser:
    components = _fitted(step, "components_")
    return replace(
        text, projection=np.ascontiguousarray(components.T, np.result_type(components, text.dtype))
    )


VECTORIZERS: dict[str, Callable[[Any], Vectoriser]] = {
    "CountVectorizer": count,
    "TfidfVectorizer": tfidf,
    "HashingVectorizer": hashing,
}
STEPS: dict[str, Callable[[Any, Vectoriser], Vectoriser | None]] = {
    "TfidfTransformer": tfidf_step,
    "Normalizer": normalizer,
    "MaxAbsScaler": scaler,
    "StandardScaler": scaler,
    "TruncatedSVD": truncated_svd,
}


def _counting(vectorizer: Any, vocabulary: Any, n_columns: int) -> Vectoriser:
    name, dtype = type(vectorizer).__name__, np.dtype(vectorizer.dtype)
    for option, supported in FIXED_OPTIONS.items():
        if (value := getattr(vectorizer, option)) != supported:
            raise UnsupportedModelError(
                f"{name}({option}={_shown(value)}) is not supported; refit it with {option}={supported!r}"
            )
    if callable(vectorizer.strip_accents):
        raise UnsupportedModelError(
            f"{name}(strip_accents={_shown(vectorizer.strip_accents)}) is not supported; "
            "refit it with 'unicode' or 'ascii'"
        )
    if dtype.name not in ("int32", "int64", "float32", "float64"):
        raise UnsupportedModelError(f"{name}(dtype={dtype.name}) is not supported; use float32 or float64")
    return Vectoriser(
        Folding(bool(vectorizer.lowercase), vectorizer.strip_accents or None),
        frozenset(word for word in vectorizer.get_stop_words() or () if isinstance(word, str)),
        (int(vectorizer.ngram_range[0]), int(vectorizer.ngram_range[1])),
        vocabulary,
        int(n_columns),
        dtype="float32" if dtype == np.float32 else "float64",
        decoding=(vectorizer.encoding, vectorizer.decode_error),
    )


def _weighed(text: Vectoriser, *weighings: Any) -> Vectoriser:
    """Each of `weighings` is a Weighing, the operation of one, or None."""
    added = (Weighing(w) if isinstance(w, str) else w for w in weighings if w)  # type: ignore[arg-type]
    return replace(text, weighings=(*text.weighings, *added))


def _fitted(step: Any, attribute: str) -> Any:
    if not hasattr(step, attribute):
        raise ModelError(f"{type(step).__name__} is not fitted; call its `fit` first")
    return getattr(step, attribute)


def _shown(value: Any) -> str:
    return getattr(value, "__name__", repr(value))
