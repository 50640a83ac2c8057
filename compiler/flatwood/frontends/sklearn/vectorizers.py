"""Converts the vectorizers, which make a sparse block of a text column, and TfidfTransformer."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import derived, dispatch
from flatwood.frontends.column_types import AS_GIVEN, ColumnType
from flatwood.frontends.conversion.texts import Text
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import analyzers
from flatwood.frontends.sklearn.token_patterns import read_token_pattern
from flatwood.frontends.texts import reading, text_in
from flatwood.ir.blocks import Weighing
from flatwood.ir.text import Folding, Vectorizer
from flatwood.passes.split_texts import LARGEST_FEATURE

_MODULE = "sklearn.feature_extraction.text"
_TOKENIZING = """analyzer binary decode_error dtype encoding input lowercase ngram_range preprocessor
    stop_words strip_accents token_pattern tokenizer"""
_COUNTING = "fixed_vocabulary_ max_df max_features min_df stop_words_ vocabulary _stop_words_id"

# Above any count of a term.
LARGEST_COUNT = 2.0**31


@register(
    f"{_MODULE}.CountVectorizer",
    reads=f"{_TOKENIZING} vocabulary_",
    ignores=_COUNTING,
    kind="Text",
    count_inputs=lambda _: 1,
)
def count_vectorizer(step: Any, matrix: Matrix) -> Matrix:
    """Count the terms of the vocabulary."""
    return _vectorize(step, matrix, _with_vocabulary(step, matrix), [], step.dtype)


@register(
    f"{_MODULE}.TfidfVectorizer",
    reads=f"{_TOKENIZING} vocabulary_ _tfidf",
    ignores=f"{_COUNTING} norm smooth_idf sublinear_tf use_idf",
    kind="Text",
    count_inputs=lambda _: 1,
)
def tfidf_vectorizer(step: Any, matrix: Matrix) -> Matrix:
    """Count the terms of the vocabulary, and weigh them as its inner TfidfTransformer does."""
    dispatch.admit(inner := _fitted(step, "_tfidf"), "step")
    return _vectorize(step, matrix, _with_vocabulary(step, matrix), _tfidf(inner), _floats_for(step.dtype))


@register(
    f"{_MODULE}.HashingVectorizer",
    reads=f"{_TOKENIZING} alternate_sign n_features norm",
    ignores=f"{_COUNTING} vocabulary_",
    kind="Text",
    count_inputs=lambda _: 1,
)
def hashing_vectorizer(step: Any, matrix: Matrix) -> Matrix:
    """Count terms in the columns of their hashes."""
    vectorizer = replace(_read(step, matrix, None, step.n_features), signed=bool(step.alternate_sign))
    dtype = _floats_for(step.dtype) if step.norm else step.dtype
    return _vectorize(step, matrix, vectorizer, [Weighing(step.norm)] if step.norm else [], dtype)


@register(
    f"{_MODULE}.TfidfTransformer", kind="Text", reads="idf_ norm sublinear_tf use_idf", ignores="smooth_idf"
)
def tfidf_transformer(step: Any, matrix: Matrix) -> Matrix:
    """Weigh the stored entries of vectorizers' columns."""
    builder, slots, precision = matrix.builder, matrix.slots, matrix.precision
    if not builder.blocks.form_a_row(slots) or (builder.blocks.find(slots) < 0).any():
        raise UnsupportedModelError(
            "TfidfTransformer is supported only on the columns of vectorizers of texts; put it right after "
            "each of those, or else use a Normalizer"
        )
    if step.sublinear_tf and not all(block.holds_counts for block, _ in builder.blocks.groups(slots)):
        raise UnsupportedModelError(
            "sublinear_tf needs plain counts; make them with norm=None and alternate_sign=False"
        )
    weighed = matrix.with_values(builder.weigh(slots, _tfidf(step), precision), ColumnType(precision))
    return replace(weighed, sparse="always")


def _vectorize(
    step: Any, matrix: Matrix, vectorizer: Vectorizer, weighings: list[Weighing], dtype: Any
) -> Matrix:
    text, guesses = text_in(matrix), matrix.conversion.guesses
    if not matrix.is_flat and not matrix.is_in_place:
        guesses.try_series()
    if len(matrix.slots) != 1 or text is None:
        raise UnsupportedModelError(
            f"{type(step).__name__} is supported only on one column of the input's texts, which steps may "
            "select, fill, clean or join; prepare the texts before you score them"
        )
    # A ColumnTransformer marks the type of a column that it picks, even if that is the only one.
    is_whole = matrix.is_in_place and matrix.types[0] is AS_GIVEN and matrix.names is None
    if guesses.derives:
        if is_whole and not guesses.is_series:
            guesses.is_series = True
            guesses.revise()
        matrix = analyzers.prepared(step, matrix)
        text = Text((int(matrix.slots[0]),), (None,))
    vectorizer = reading(text, vectorizer)
    for column, fill in zip(text.columns, text.fills, strict=True):
        matrix.schema.read_texts(
            column, (step.encoding, step.decode_error, *(() if fill is None else (fill,)))
        )
    if "str" in text.methods | text.part_methods:
        matrix.schema.printed.update(text.columns)
    if (guesses.is_series or is_whole) and not guesses.derives:
        decoding, matrix.conversion.knows_width = matrix.schema.texts[0], True
        terms = {"terms": vectorizer.n_columns, "hashed": vectorizer.vocabulary is None}
        settings = {
            **terms,
            "analyzer": vectorizer.unit,
            "ngrams": vectorizer.ngrams,
            **asdict(vectorizer.folding),
            "decoding": decoding,
        }
        matrix.schema.text, matrix.builder.has_encoded = matrix.schema.text or settings, True
    kind, weighings = ColumnType.of(dtype), [Weighing("binary")] * bool(step.binary) + weighings
    slots = matrix.builder.vectorize(np.array(text.columns), vectorizer, weighings, kind.precision)
    # A weight on integers is refused only if it could make them overflow.
    matrix.ranges.bound(
        slots, LARGEST_COUNT if np.dtype(dtype).kind == "i" else LARGEST_FEATURE, has_nan=False
    )
    return replace(matrix.take(np.zeros(len(slots), int)).with_values(slots, kind), sparse="always")


def _tfidf(step: Any) -> list[Weighing]:
    weighings = [Weighing("log")] if step.sublinear_tf else []
    weighings += [Weighing("scale", np.asarray(_fitted(step, "idf_")))] if step.use_idf else []
    return weighings + ([Weighing(step.norm)] if step.norm else [])


def _floats_for(dtype: Any) -> str:
    return "float32" if np.dtype(dtype) == np.float32 else "float64"


def _with_vocabulary(step: Any, matrix: Matrix) -> Vectorizer:
    vocabulary = _fitted(step, "vocabulary_")
    if not all(isinstance(term, str) for term in vocabulary):
        raise UnsupportedModelError("the vocabulary holds a term that is not text; remove it")
    return _read(step, matrix, vocabulary, len(vocabulary))


def _read(step: Any, matrix: Matrix, vocabulary: Any, n_columns: int) -> Vectorizer:
    name, dtype = type(step).__name__, np.dtype(step.dtype)
    if step.input != "content":
        raise UnsupportedModelError(
            f"{name}(input={step.input!r}) is not supported; refit it with input='content'"
        )
    if dtype.name not in ("int32", "int64", "float32", "float64"):
        raise UnsupportedModelError(f"{name}(dtype={dtype.name}) is not supported; use float32 or float64")
    folding, words = Folding(bool(step.lowercase), step.strip_accents or None), None
    if own := analyzers.own_stage(step):
        derived.require_deriving(matrix)
        folding = Folding(False, None)
    listed = (step.analyzer == "word" and step.get_stop_words()) or ()
    stop_words = {word for word in listed if isinstance(word, str)}
    if own in ("tokenizer", "analyzer"):
        words = analyzers.WORDS
        if vocabulary is not None:
            vocabulary = {analyzers.respelled(term): column for term, column in vocabulary.items()}
            stop_words = set(map(analyzers.respelled, stop_words))
    elif step.analyzer == "word":
        words = read_token_pattern(step.token_pattern, name)
    return Vectorizer(
        folding,
        "word" if words else step.analyzer,
        words,
        frozenset(stop_words),
        (1, 1) if own == "analyzer" else (int(step.ngram_range[0]), int(step.ngram_range[1])),
        vocabulary,
        int(n_columns),
    )


def _fitted(step: Any, attribute: str) -> Any:
    if not hasattr(step, attribute):
        raise ModelError(f"{type(step).__name__} is not fitted; call its `fit` first")
    return getattr(step, attribute)
