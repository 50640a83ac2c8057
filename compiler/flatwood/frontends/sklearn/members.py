"""What the models that hold other models share: converting those, and reading their answers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import precision_of
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.ir import Output

KIND = "Ensembles of any supported models"


def count_inputs(estimator: Any) -> int | None:
    """Ask each of `estimators_` in turn, for a model that hands them its input as it comes."""
    return next(filter(None, map(dispatch.count_inputs, estimator.estimators_)), None)


def convert_each(estimator: Any, matrix: Matrix, features: Sequence[Any] | None = None) -> list[Head]:
    """Convert `estimators_`, each on all the columns or on its own `features`."""
    return [
        convert_one(estimator, index, matrix if features is None else matrix.take(features[index]))
        for index in range(len(estimator.estimators_))
    ]


def convert_one(estimator: Any, index: int, matrix: Matrix) -> Head:
    """Convert one of `estimators_`."""
    with dispatch.position(f"member {index + 1}", estimator):
        return dispatch.convert_model(estimator.estimators_[index], matrix)


def output_of(member: Head, method: str) -> Output:
    """Return an answer that another model reads."""
    if method not in member.outputs:
        raise UnsupportedModelError(
            f"a member's `{method}` is not supported; refit with one of "
            f"{', '.join(repr(name) for name in member.outputs if name != 'raw_scores')} as the method"
        )
    return member.outputs[method]


def columns_of(member: Head, method: str, matrix: Columns) -> Columns:
    """Return an answer as columns to compute with. Labels, which must be numbers, stand for themselves."""
    output = output_of(member, method)
    slots = output.slots
    if output.labels and not np.array_equal(member.classes, np.arange(len(member.classes))):
        slots = matrix.builder.lookup(slots, [dict(enumerate(member.classes.astype(float)))], 0.0, 0.0)
    return matrix.with_answer(replace(output, slots=slots))


def side_by_side(outputs: Sequence[Output]) -> Output:
    """Return the outputs as the columns of one array of floats."""
    return Output(np.concatenate([each.slots for each in outputs]), False, precision=precision_of(outputs))


def call_each(calls: Sequence[Callable[[Any], Any]]) -> Callable[[Any], Any]:
    """Return the library's call for `side_by_side`, given its call for each output."""
    return partial(_call_each, calls)


def _call_each(calls: Sequence[Callable[[Any], Any]], rows: Any) -> Any:
    return np.column_stack([call(rows) for call in calls])
