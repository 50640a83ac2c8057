"""The stand-in of an object that makes sparse rows dense itself, and says so by `densifies = True`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from scipy.sparse import issparse

from flatwood.frontends.contract import Features, FrontEnd
from flatwood.frontends.imported import Imported
from flatwood.ir import Builder


def import_densified(front_end: FrontEnd, estimator: Any) -> Imported:
    """The model takes sparse rows as it does dense ones, though the estimator alone may refuse them."""
    builder = Builder(front_end.count_inputs(estimator))
    converted = front_end.convert(builder, estimator, replace(Features.raw(builder), sparse="never"))
    answers = converted.answers and {name: partial(_on_dense, f) for name, f in converted.answers.items()}
    return replace(converted, answers=answers).finish(builder)


def _on_dense(method: Callable[[Any], Any], rows: Any) -> Any:
    return method(rows.toarray() if issparse(rows) else rows)
