"""Pipelines that start with a vectorizer. Their leading steps become the model's `Vectoriser`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.estimators import convert_whole
from flatwood.frontends.imported import Imported, on_one_thread
from flatwood.frontends.sklearn import pipelines
from flatwood.frontends.sklearn.vectorizers import STEPS, VECTORIZERS
from flatwood.frontends.subclasses import library_class
from flatwood.ir import ALWAYS_FLOAT32, Builder, Model
from flatwood.ir.steps import Require
from flatwood.ir.text import Vectoriser

# Above any count or weight of a term, and within what every model accepts.
LARGEST_INPUT = 1e15


def import_text_model(estimator: Any) -> Imported | None:
    """None unless the estimator starts with a vectorizer."""
    steps = list(_flatten(estimator, ""))
    if len(steps) < 2 or _base_name(steps[0][1]) not in VECTORIZERS:
        return None
    text, n_leading = _read_leading(steps, estimator)
    leading, rest = [step for _, step in steps[:n_leading]], steps[n_leading:]
    if not rest:
        raise UnsupportedModelError("the Pipeline does not end in a model; add one as its last step")
    # The places of the leading steps stay, so that a refusal counts the steps as the user does.
    tail = Pipeline([(name, "passthrough") for name, _ in steps[:n_leading]] + rest)

    builder = Builder(text.n_features, text)
    dtype = text.dtype if text.projection is None else text.projection.dtype
    precision = ALWAYS_FLOAT32 if dtype == "float32" else None
    types = np.full(text.n_features, ColumnType(precision))
    imported = convert_whole(
        tail, builder, types=types, sparse="input" if text.projection is None else "never"
    )
    converted, oracle = imported.model, imported.oracle
    assert oracle
    if converted.schema.categories:
        raise UnsupportedModelError(
            "a step reads the vectorizer's columns as categories; treat them as numbers"
        )
    if converted.schema.absent is None and text.projection is None:
        raise UnsupportedModelError(
            "the model's parts take no sparse matrix, or disagree on what its absent entries are; "
            "put a TruncatedSVD after the vectorizer, or compile the parts one by one"
        )
    answers = {
        name: partial(on_one_thread, getattr(estimator, name, estimator.predict))
        for name in converted.outputs
    }
    answers["raw_scores"] = partial(
        on_one_thread, partial(pipelines.after, leading, oracle.answers["raw_scores"])
    )
    source = replace(converted.source, estimator=type(estimator).__name__)
    model = replace(converted, source=source, schema=replace(converted.schema, names=None, wider_rows=False))
    return Imported(_with_one_screen(model), replace(oracle, answers=answers, source=estimator))


def _base_name(estimator: Any) -> str:
    return getattr(library_class(estimator), "__name__", "")


def _flatten(estimator: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The named steps of nested pipelines, searches and frozen estimators."""
    convert = dispatch.converter_of(estimator)
    if convert is pipelines.pipeline:
        dispatch.admit(estimator, "model")
        for name, step in estimator.steps:
            yield from _flatten(step, name) if not pipelines.is_passthrough(step) else ()
    elif convert is pipelines.wrapped_model and (inner := _fitted_inner(estimator)) is not None:
        dispatch.admit(estimator, "model")
        yield from _flatten(inner, name)
    else:
        yield name, estimator


def _fitted_inner(wrapper: Any) -> Any:
    try:
        return pipelines.inner_of(wrapper)
    except (AttributeError, ModelError):
        return None  # converting the wrapper then says what is wrong


def _read_leading(steps: list[tuple[str, Any]], whole: Any) -> tuple[Vectoriser, int]:
    """The vectoriser, and how many of the steps it stands for."""

    def read(number: int, reader: Callable[..., Any], *arguments: Any) -> Any:
        name, step = steps[number]
        with dispatch.position(f"step {number + 1} ({name!r})", whole):
            dispatch.admit(step, "step")
            return reader(step, *arguments)

    text: Vectoriser = read(0, VECTORIZERS[_base_name(steps[0][1])])
    count = 1
    while count < len(steps) and text.projection is None:
        reader = STEPS.get(_base_name(steps[count][1]))
        if not (longer := reader and read(count, reader, text)):
            break
        text, count = longer, count + 1
    return text, count


def _with_one_screen(model: Model) -> Model:
    """No text gives a value that a step refuses, so one check of the stored entries replaces the steps' own.

    It is for callers who pass the C API rows that they vectorised themselves.
    """
    inputs, absent = np.arange(model.schema.n_inputs), model.schema.absent
    screen = Require(inputs[:0], inputs, inputs, absent is not None and math.isnan(absent), LARGEST_INPUT)
    others = (s for s in model.columns if not isinstance(s, Require) or (s.sources >= len(inputs)).any())
    return replace(model, columns=(screen, *others))
