"""Converts the outermost object, which may be a model, a step that gives `transform`, or both."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.dispatch import convert_alone, convert_step
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import Role
from flatwood.ir import Output

# A sparse result comes back dense, at 8 bytes a column.
WIDEST_SPARSE_RESULT = 10_000


def role_of(estimator: Any) -> Role:
    """Return what an object that is compiled by itself counts as."""
    return "step" if hasattr(estimator, "transform") and not hasattr(estimator, "predict") else "model"


def convert_whole(estimator: Any, matrix: Matrix) -> Head:
    """Convert the outermost object. A step's raw scores are its `transform`."""
    head, guesses = _convert(estimator, matrix), matrix.conversion.guesses
    # A row is one text, and no list of one value, if a vectorizer says so, or only `len` reads it.
    is_read = matrix.builder.is_read(0) or any(0 in each.slots for each in head.outputs.values())
    is_texts = matrix.schema.text or (matrix.schema.n_inputs == 1 and not (is_read or matrix.schema.names))
    is_shared = any(step.is_traced and step.given.is_in_place for step in matrix.conversion.custom_steps)
    if is_texts and is_shared and not guesses.is_series:
        guesses.is_series = True
        guesses.revise()
    return head


def _convert(estimator: Any, matrix: Matrix) -> Head:
    if role_of(estimator) == "step":
        output = _output(convert_step(estimator, matrix))
        return Head({"raw_scores": output, "transform": output}, partial(_as_floats, estimator.transform))
    head = convert_alone(estimator, matrix)
    if head.transform and hasattr(estimator, "transform") and (result := head.transform()) is not None:
        return replace(head, outputs={**head.outputs, "transform": _output(result)})
    return head


def call_for(name: str, estimator: Any, head: Head) -> Callable[[Any], Any]:
    """Return the library's call whose answers an output must match."""
    if name == "raw_scores":
        return head.raw
    if name == "transform":
        return partial(_as_floats, estimator.transform)
    method: Callable[[Any], Any] = getattr(estimator, name)
    return partial(_or_else, method, head.raw) if head.takes_one_type else method


def _or_else(method: Callable[[Any], Any], stand_in: Callable[[Any], Any], rows: Any) -> Any:
    with suppress(ValueError):
        return method(deepcopy(rows))
    return stand_in(rows)


def _output(result: Matrix) -> Output:
    if result.sparse == "always" and len(result.slots) > WIDEST_SPARSE_RESULT:
        raise UnsupportedModelError(
            f"its `transform` gives a sparse matrix of {len(result.slots):,} columns, and a compiled one is "
            f"dense, with at most {WIDEST_SPARSE_RESULT:,}; compile it with the model that reads it, "
            "or end it in a TruncatedSVD"
        )
    if any(map(result.categories.holds_codes, result.slots.tolist(), result.origins.tolist())):
        raise UnsupportedModelError("its `transform` gives texts, and a compiled one numbers; add an encoder")
    if not result.builder.blocks.blocks:  # a vectorizer takes one text, and records no width
        result.conversion.require_width()
    result.want_absent(0.0)
    return Output(result.numbers(), flat=False, precision=result.as_plain_array().common_type.precision)


def _as_floats(transform: Callable[[Any], Any], rows: Any) -> Any:
    """Return the result as a dense array: of float32 if it has that type, and else of float64."""
    result = transform(rows)
    if hasattr(result, "iloc") and np.asarray(result).dtype == object:  # pandas' nullable types
        return result.to_numpy(np.float64, na_value=np.nan).reshape(len(result), -1)
    result = np.asarray(result.toarray() if hasattr(result, "toarray") else result)
    return result.astype(np.float32 if result.dtype == np.float32 else np.float64).reshape(len(result), -1)
