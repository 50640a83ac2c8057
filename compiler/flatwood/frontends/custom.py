"""Runs the converters of users and plug-ins, and turns their mistakes into errors that say where."""

import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.head import Head
from flatwood.frontends.imported import CustomStep
from flatwood.frontends.matrix import Matrix
from flatwood.ir import Output
from flatwood.ir.model import PREDICTIONS

# The first of these that a model offers is its "raw_scores".
_RAW_SCORES = ("decision_function", "predict_proba", "predict")


def convert_custom_step(convert: Callable[[Any, Any], Any], step: Any, matrix: Matrix) -> Any:
    """Convert a step, and record it for the check against its own `transform`."""
    with _running(step, matrix):
        if matrix.sparse == "always":
            raise UnsupportedModelError(
                "it is given a sparse matrix; make that dense, with sparse_output=False or sparse_threshold=0"
            )
        result = convert(step, matrix.dense_only())
        if not isinstance(result, Matrix):
            raise ModelError(f"expected it to return Columns, as a step's does, got {type(result).__name__}")
        if len(result.slots) != len(matrix.slots):
            matrix.conversion.require_width()
    matrix.conversion.custom_steps.append(CustomStep(step, matrix, result, matrix.is_table))
    return result


def convert_custom_model(convert: Callable[[Any, Any], Any], model: Any, matrix: Matrix) -> Head:
    """Convert a model, which takes a sparse matrix only from an earlier step."""
    with _running(model, matrix):
        answers = convert(model, matrix if matrix.sparse == "always" else matrix.dense_only())
        return answers if isinstance(answers, Head) else head_of(model, answers)


def head_of(model: Any, answers: Any) -> Head:
    """Make a model's outputs from its converter's Columns, which are by the name of each method."""
    if not (isinstance(answers, Mapping) and "predict" in answers and set(answers) <= set(PREDICTIONS)):
        raise ModelError(
            "expected it to return a dict, as a model's does, with Columns for 'predict' and any of "
            f"{', '.join(map(repr, PREDICTIONS[2:]))}, got {answers!r:.200}"
        )
    classes = getattr(model, "classes_", None)
    classes = None if classes is None else np.asarray(classes)
    offered = (
        name for name in answers if name == "predict" or (name != "raw_scores" and hasattr(model, name))
    )
    outputs = {name: _output(name, answers[name], classes) for name in offered}
    raw = next(name for name in _RAW_SCORES if name in outputs)
    if outputs[raw].labels:
        raise ModelError("expected 'decision_function' or 'predict_proba' beside a classifier's 'predict'")
    return Head({"raw_scores": outputs[raw], **outputs}, getattr(model, raw), classes)


def _output(name: str, answer: Any, classes: Any) -> Output:
    if not isinstance(answer, Matrix):
        raise ModelError(f"expected Columns for {name!r}, got {type(answer).__name__}")
    kind, is_flat = answer.common_type, len(answer.slots) == 1
    is_whole = np.dtype(kind.fixed).kind in "biu" and not kind.inputs
    output = Output(answer.slots, is_flat, "int64" if is_whole else "float64", kind.precision)
    if name != "predict" or classes is None:
        return output
    if not (is_whole and is_flat):
        raise ModelError(
            "expected 'predict' to be a place in `classes_`, such as scores.argmax() or scores > 0"
        )
    # The compiled file looks the place up, whatever the converter made of it.
    apply = answer.builder.apply
    place = apply(
        "at_most", apply("at_least", apply("replace_nan", answer.slots, 0.0), 0.0), len(classes) - 1.0
    )
    return replace(output, slots=place, labels=True)


@contextmanager
def _running(estimator: Any, matrix: Matrix) -> Iterator[None]:
    """Name the class, and the line of its converter, in any error."""
    name = type(estimator).__name__
    matrix.conversion.custom_classes.append(name)
    try:
        yield
    except Exception as error:
        own_frames = traceback.walk_tb(error.__traceback__)
        frames = ((frame, line) for frame, line in own_frames if frame.f_globals is not globals())
        place = next((f" ({frame.f_code.co_filename}, line {line})" for frame, line in frames), "")
        if isinstance(error, ModelError):
            raise type(error)(f"in the converter of {name}{place}: {error}") from error.__cause__
        hint = "; is it fitted?" if isinstance(error, AttributeError) and error.obj is estimator else ""
        raise ModelError(
            f"in the converter of {name}{place}: {type(error).__name__}: {error}{hint}"
        ) from error
