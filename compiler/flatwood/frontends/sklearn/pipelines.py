"""Pipeline, ColumnTransformer, and the steps and wrappers that only route columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.dispatch import AnyMatrix
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import Role, names_in, register
from flatwood.frontends.sklearn import weights
from flatwood.frontends.sklearn.release import RELEASE

# The fields of all the feature selectors.
SELECTOR_READS = """alpha estimator estimator_ importance_getter k max_features max_features_ mode
    norm_order param percentile prefit pvalues_ scores_ support_ threshold variances_"""
SELECTOR_IGNORES = """cv cv_results_ direction min_features_to_select n_features_ n_features_to_select
    n_features_to_select_ ranking_ score_func scoring step step_n_features_ step_ranking_
    step_scores_ step_support_ tol"""


def steps_of(pipeline: Any) -> list[tuple[str, Any]]:
    """Return the steps that do something, each with its position in words."""
    numbered = enumerate(pipeline.steps, start=1)
    return [(f"step {n} ({name!r})", step) for n, (name, step) in numbered if not is_passthrough(step)]


def pipeline(estimator: Any, matrix: Matrix) -> Head:
    """Convert the steps in turn, and then the model."""
    if not estimator.steps or is_passthrough(estimator.steps[-1][1]):
        raise UnsupportedModelError("the Pipeline does not end in a model; add one as its last step")
    *steps, (where, model) = steps_of(estimator)
    matrix = _through(estimator, steps, matrix)
    with dispatch.position(where, estimator):
        head = dispatch.convert_model(model, matrix)
    return replace(head, raw=partial(after, [step for _, step in steps], head.raw))


def transforming_pipeline(estimator: Any, matrix: Matrix) -> Matrix:
    """Convert a Pipeline of steps alone."""
    return _through(estimator, steps_of(estimator), matrix)


@register(
    "sklearn.compose.ColumnTransformer",
    kind="Composition",
    reads="sparse_output_ transformer_weights transformers_ _transformer_to_input_indices",
    ignores="""force_int_remainder_cols output_indices_ remainder sparse_threshold transformers
    verbose_feature_names_out _columns _remainder _transformers_feature_names_out""",
)
def column_transformer(estimator: Any, matrix: Matrix) -> Matrix:
    """Convert each transformer on its own columns, and join the results."""
    blocks, matrix = [], matrix.with_lists_boxed()
    for number, (name, transformer, key) in enumerate(estimator.transformers_, start=1):
        positions = np.asarray(estimator._transformer_to_input_indices[name], np.int64)
        if len(positions) and not (isinstance(transformer, str) and transformer == "drop"):
            with dispatch.position(f"transformer {number} ({name!r})", estimator):
                columns = replace(matrix.take(positions), is_flat=np.isscalar(key))
                block = dispatch.convert_step(transformer, columns)
                weight = (estimator.transformer_weights or {}).get(name)
                blocks.append(block if weight is None else weights.weigh(block, weight))
    if not blocks:
        raise ModelError("the ColumnTransformer drops every column")
    return stack(blocks, estimator.sparse_output_, bool(dispatch.table_kind(estimator)))


def stack(blocks: Sequence[AnyMatrix], is_sparse: bool, is_table: bool) -> AnyMatrix:
    """Join the results of several steps, as a sparse matrix, a table or else an array."""
    for block in blocks:
        block.want_absent(0.0)
    # Making a dense block sparse drops its zeros.
    blocks = [b if b.sparse == "always" else _without_stored_zeros(b) for b in blocks]
    if not (is_sparse or is_table):
        blocks = [block.as_plain_array() for block in blocks]
    table = replace(blocks[0].beside(blocks[1:]), sparse="always" if is_sparse else "never")
    return table if is_table else table.as_array()


@register(
    names_in(
        "sklearn.feature_selection",
        """VarianceThreshold SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe
    GenericUnivariateSelect SelectFromModel RFE RFECV SequentialFeatureSelector""",
    ),
    role="step",
    kind="Feature selectors",
    reads=SELECTOR_READS,
    ignores=SELECTOR_IGNORES,
)
def selector(estimator: Any, matrix: Matrix) -> Matrix:
    """Keep the columns that the selector's own `get_support` names."""
    keeps_table = dispatch.table_kind(estimator) is not None
    refuses_nan = not get_tags(estimator).input_tags.allow_nan and (RELEASE >= (1, 10) or not keeps_table)
    if refuses_nan:
        matrix.check()
    # The columns that it drops are ignored where they may be texts: if a Pipeline ranked them, or in a table.
    is_ranked_by_pipeline = isinstance(getattr(estimator, "estimator_", None), Pipeline)
    if not is_ranked_by_pipeline and (refuses_nan or matrix.schema.names is None):
        matrix.schema.use(matrix.origins)
    return (matrix.as_pandas_or_array() if keeps_table else matrix.as_array()).take(estimator.get_support())


def inner_of(wrapper: Any) -> Any:
    """Return the estimator that a FrozenEstimator or a fitted search stands for."""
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
    """Convert the model that a search or a FrozenEstimator stands for."""
    return dispatch.convert_model(inner_of(wrapper), matrix)


def wrapped_step(wrapper: Any, matrix: Matrix) -> Matrix:
    """Convert the step that a search or a FrozenEstimator stands for."""
    return dispatch.convert_step(inner_of(wrapper), matrix)


def _without_stored_zeros(matrix: AnyMatrix) -> AnyMatrix:
    slots, in_blocks = matrix.slots.copy(), matrix.builder.blocks.find(matrix.slots) >= 0
    slots[in_blocks] = matrix.builder.apply("copy", slots[in_blocks])
    return replace(matrix, slots=slots, stores_zeros=False)


def _through(estimator: Any, steps: Sequence[tuple[str, Any]], matrix: Matrix) -> Matrix:
    for where, step in steps:
        with dispatch.position(where, estimator):
            matrix = dispatch.convert_step(step, matrix)
    return matrix


def after(steps: Sequence[Any], call: Callable[[Any], Any], rows: Any) -> Any:
    """Call a model's method on rows that have been through the steps."""
    for step in steps:
        rows = step.transform(rows)
    return call(rows)


def is_passthrough(step: Any) -> bool:
    """Return whether a Pipeline skips the step. imbalanced-learn's samplers act only on the training rows."""
    is_sampler = hasattr(step, "fit_resample") and not hasattr(step, "transform")
    return is_sampler or step is None or (isinstance(step, str) and step == "passthrough")


def _count_inputs(role: Role, pipeline: Any) -> int | None:
    """Ask each step in turn. One that does not tell is taken to keep the width, which converting tests."""
    steps = [step for _, step in steps_of(pipeline)]
    counts = (dispatch.count_inputs(step, role if step is steps[-1] else "step") for step in steps)
    return next(filter(None, counts), None)


def register_pipeline(name: str) -> None:
    """Register a class of Pipeline, which is a model or a step as its last step is."""
    options: dict[str, Any] = {"kind": "Composition", "reads": "steps", "ignores": "memory transform_input"}
    register(name, pipeline, role="model", count_inputs=partial(_count_inputs, "model"), **options)
    register(name, transforming_pipeline, role="step", count_inputs=partial(_count_inputs, "step"), **options)


def _register_wrappers(role: Role, convert: Callable[..., Any]) -> None:
    """Register the classes that are a model or a step, as their contents are."""
    wrapper = partial(
        register,
        role=role,
        kind="Wrappers",
        count_inputs=lambda each: dispatch.count_inputs(inner_of(each), role),
    )
    wrapper("sklearn.frozen.FrozenEstimator", convert, reads="estimator")
    wrapper(
        names_in(
            "sklearn.model_selection",
            "GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV",
        ),
        convert,
        reads="best_estimator_ best_score_ refit",
        ignores="""aggressive_elimination all_cv_results_ best_index_ best_params_ cv cv_results_
        error_score estimator factor max_resources max_resources_ min_resources min_resources_
        multimetric_ n_candidates n_candidates_ n_iter n_iterations_ n_possible_iterations_
        n_remaining_candidates_ n_required_iterations_ n_resources_ n_splits_
        param_distributions param_grid pre_dispatch refit_time_ resource return_train_score
        scorer_ scoring _checked_cv_orig _n_samples_orig""",
    )


register_pipeline("sklearn.pipeline.Pipeline")
_register_wrappers("model", wrapped_model)
_register_wrappers("step", wrapped_step)
