"""Models that answer through one other: by a threshold of their own, or on checked or chosen columns."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_array

from flatwood.errors import ModelError
from flatwood.frontends import dispatch
from flatwood.frontends.columns import Columns
from flatwood.frontends.head import Head
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn import heads, members, pipelines
from flatwood.frontends.sklearn.release import RELEASE


def _inner(wrapper: Any) -> Any:
    """A FixedThresholdClassifier around a fitted model needs no fitting itself."""
    return getattr(wrapper, "estimator_", wrapper.estimator)


@register(
    "sklearn.model_selection.FixedThresholdClassifier",
    kind="Wrappers",
    reads="estimator pos_label response_method threshold",
    ignores="estimator_",
    count_inputs=lambda wrapper: dispatch.count_inputs(_inner(wrapper)),
)
def fixed_threshold(estimator: Any, matrix: Columns) -> Head:
    """Convert a classifier whose threshold the user chose."""
    return _thresholded(estimator, matrix, estimator.threshold, estimator.pos_label)


@register(
    "sklearn.model_selection.TunedThresholdClassifierCV",
    kind="Wrappers",
    reads="best_threshold_ estimator_ response_method _curve_scorer",
    ignores="best_score_ cv cv_results_ estimator refit scoring store_cv_results thresholds",
    count_inputs=lambda wrapper: dispatch.count_inputs(wrapper.estimator_),
)
def tuned_threshold(estimator: Any, matrix: Columns) -> Head:
    """Convert a classifier whose threshold was chosen by cross-validation."""
    return _thresholded(
        estimator, matrix, estimator.best_threshold_, estimator._curve_scorer._get_pos_label()
    )


def _thresholded(estimator: Any, matrix: Columns, threshold: Any, positive: Any) -> Head:
    head, method = dispatch.convert_model(_inner(estimator), matrix), estimator.response_method
    if method == "auto":
        method = "predict_proba" if hasattr(_inner(estimator), "predict_proba") else "decision_function"
    if isinstance(threshold, str):
        threshold = 0.5 if method == "predict_proba" else 0.0
    classes = np.asarray(head.classes).tolist()
    if np.shape(classes) != (2,) or (positive is not None and positive not in classes):
        raise ModelError(
            f"{type(estimator).__name__} expects two classes, with any pos_label among them, "
            f"got {classes!r:.200} and pos_label={positive!r}; refit it"
        )
    place = 1 if positive is None else classes.index(positive)
    answer = members.columns_of(head, method, matrix)
    score = answer[:, place] if method == "predict_proba" else answer if place else -answer
    label = score >= threshold if place else ~(score >= threshold)
    return replace(head, outputs=head.outputs | {"predict": heads.labels(label.slots)})


@register(
    "sklearn.semi_supervised.SelfTrainingClassifier",
    kind="Wrappers",
    reads="estimator_",
    ignores="""base_estimator classes_ criterion estimator k_best labeled_iter_ max_iter n_iter_
    termination_condition_ threshold transduction_""",
)
@register(
    "sklearn.linear_model.RANSACRegressor",
    kind="Wrappers",
    reads="estimator_",
    ignores="""estimator inlier_mask_ is_data_valid is_model_valid loss max_skips max_trials min_samples
    n_skips_invalid_data_ n_skips_invalid_model_ n_skips_no_inliers_ n_trials_ residual_threshold
    stop_n_inliers stop_probability stop_score""",
)
def refitted(estimator: Any, matrix: Matrix) -> Head:
    """Convert a model that was fitted on rows of the wrapper's choice, and is given an array."""
    matrix.schema.use(matrix.origins)
    head = dispatch.convert_model(estimator.estimator_, matrix.as_array())
    as_array = partial(check_array, accept_sparse=True, ensure_all_finite=False)
    return replace(head, raw=partial(_after, as_array, head.raw))


@register(
    names_in("sklearn.feature_selection", "RFE RFECV"),
    role="model",
    kind="Wrappers",
    reads=pipelines.SELECTOR_READS,
    ignores=pipelines.SELECTOR_IGNORES,
)
def eliminated(estimator: Any, matrix: Matrix) -> Head:
    """Convert the model that a selector fitted last, on the columns that it kept."""
    keeps_table = RELEASE >= (1, 10) and matrix.container != "array"
    kept = dispatch.convert_step(estimator, matrix)
    head = dispatch.convert_model(
        estimator.estimator_, matrix.take(estimator.support_) if keeps_table else kept
    )
    select = estimator._transform_for_estimator if RELEASE >= (1, 10) else estimator.transform
    return replace(head, raw=partial(_after, select, head.raw))


def _after(prepare: Any, call: Any, rows: Any) -> Any:
    return call(prepare(rows))
