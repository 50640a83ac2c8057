"""Pipeline, ColumnTransformer, and the steps and wrappers that only route columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils._set_output import _get_output_config

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.sklearn import dispatch, weights
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.frontends.sklearn.release import RELEASE


def steps_of(pipeline: Any) -> list[tuple[str, Any]]:
    """The steps that do something, each with its position in words."""
    numbered = enumerate(pipeline.steps, start=1)
    return [(f"step {n} ({name!r})", step) for n, (name, step) in numbered if not is_passthrough(step)]


def pipeline(estimator: Any, matrix: Matrix) -> Head:
    if not estimator.steps or is_passthrough(estimator.steps[-1][1]):
        raise UnsupportedModelError("the Pipeline does not end in a model; add one as its last step")
    *steps, (where, model) = steps_of(estimator)
    matrix = _through(estimator, steps, matrix)
    with dispatch.position(where, estimator):
        head = dispatch.predict(model, matrix)
    return replace(head, raw=partial(after, [step for _, step in steps], head.raw))


def transforming_pipeline(estimator: Any, matrix: Matrix) -> Matrix:
    return _through(estimator, steps_of(estimator), matrix)


def column_transformer(estimator: Any, matrix: Matrix) -> Matrix:
    blocks, matrix = [], matrix.with_lists_boxed()
    for number, (name, transformer, _) in enumerate(estimator.transformers_, start=1):
        positions = np.asarray(estimator._transformer_to_input_indices[name], np.int64)
        if len(positions) and not (isinstance(transformer, str) and transformer == "drop"):
            with dispatch.position(f"transformer {number} ({name!r})", estimator):
                block = dispatch.transform(transformer, matrix.take(positions))
                weight = (estimator.transformer_weights or {}).get(name)
                blocks.append(block if weight is None else weights.weigh(block, weight))
    if not blocks:
        raise ModelError("the ColumnTransformer drops every column")
    for block in blocks:
        block.want_absent(0.0)
    # Making a dense block sparse drops its zeros.
    blocks = [replace(b, stores_zeros=b.stores_zeros and b.sparse == "always") for b in blocks]
    if not (estimator.sparse_output_ or table_kind(estimator)):
        blocks = [block.as_plain_array() for block in blocks]
    table = replace(blocks[0].beside(blocks[1:]), sparse="always" if estimator.sparse_output_ else "never")
    return table if table_kind(estimator) else table.as_array()


def selector(estimator: Any, matrix: Matrix) -> Matrix:
    keeps_table = table_kind(estimator) is not None
    refuses_nan = not get_tags(estimator).input_tags.allow_nan and (RELEASE >= (1, 10) or not keeps_table)
    if refuses_nan:
        matrix.check()
    # The columns that it drops are ignored where they may be texts: if a Pipeline ranked them, or in a table.
    is_ranked_by_pipeline = isinstance(getattr(estimator, "estimator_", None), Pipeline)
    if not is_ranked_by_pipeline and (refuses_nan or not matrix.ledger.has_names):
        matrix.ledger.use(matrix.columns)
    return (matrix.as_pandas_or_array() if keeps_table else matrix.as_array()).take(estimator.get_support())


def identity(estimator: Any, matrix: Matrix) -> Matrix:
    """A FunctionTransformer without a function, which is what "passthrough" becomes when fitted."""
    if estimator.func is not None or estimator.validate:
        raise UnsupportedModelError(
            "FunctionTransformer is supported only without `func` and `validate`; "
            "apply the function to the rows before you score them"
        )
    return matrix.as_pandas_or_array() if table_kind(estimator) == "pandas" else matrix


def inner_of(wrapper: Any) -> Any:
    """The estimator that a FrozenEstimator or a fitted search stands for."""
    if not hasattr(type(wrapper), "_run_search"):
        return wrapper.estimator
    if not wrapper.refit:
        raise ModelError(f"{type(wrapper).__name__} kept no model; fit it with refit=True")
    if np.isnan(getattr(wrapper, "best_score_", 0)):
        raise ModelError(
            f"every candidate of this {type(wrapper).__name__} scored NaN, so its best is only its first; "
            "fit it with error_score='raise' to see why, or compile its best_estimator_"
        )
    return wrapper.best_estimator_


def wrapped_model(wrapper: Any, matrix: Matrix) -> Head:
    return dispatch.predict(inner_of(wrapper), matrix)


def wrapped_step(wrapper: Any, matrix: Matrix) -> Matrix:
    return dispatch.transform(inner_of(wrapper), matrix)


def table_kind(step: Any) -> Literal["pandas", "polars"] | None:
    """The DataFrame that `set_output` asked for, whose columns keep their own types."""
    kind: Literal["default", "pandas", "polars"] = _get_output_config("transform", step)["dense"]
    # A FunctionTransformer that cannot name its columns returns what it is given.
    return kind if kind != "default" and hasattr(step, "get_feature_names_out") else None


def _through(estimator: Any, steps: Sequence[tuple[str, Any]], matrix: Matrix) -> Matrix:
    for where, step in steps:
        with dispatch.position(where, estimator):
            matrix = dispatch.transform(step, matrix)
    return matrix


def after(steps: Sequence[Any], call: Callable[[Any], Any], rows: Any) -> Any:
    for step in steps:
        rows = step.transform(rows)
    return call(rows)


def is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")
