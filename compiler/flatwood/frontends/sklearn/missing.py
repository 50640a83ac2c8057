"""MissingIndicator, and the imputers that read a row's other columns: KNNImputer and IterativeImputer."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._missing import is_pandas_na, is_scalar_nan

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.ir import Slots
from flatwood.ir.arrays import Bools
from flatwood.ir.imputing import FillByRegression, FillFromNeighbours

# How many of the donors' values the search for ties may read.
_PROBED_VALUES = 30_000_000
# The regressors whose `predict` is `X @ coef_ + intercept_`, with those that derive from them.
_LINEAR_PREDICTS = (
    "LinearModel",
    "BayesianRidge",
    "ARDRegression",
    "BaseSGDRegressor",
    "ElasticNet",
    "Ridge",
)


@register(
    "sklearn.impute.MissingIndicator",
    kind="Numeric steps",
    reads="error_on_new features features_ missing_values sparse",
    ignores="_n_features _precomputed",
)
def indicator(step: Any, matrix: Matrix) -> Matrix:
    """Mark the missing values, and perhaps refuse any in a column that had none."""
    if step.missing_values == 0:
        matrix = matrix.dense_only()
    matrix.want_absent(0.0)
    matrix.schema.use(matrix.origins)
    for slot in matrix.slots.tolist():
        matrix.categories.read_anything(slot)
    marked = _with_nan(step, matrix)
    if step.error_on_new:
        marked.take(np.setdiff1d(np.arange(len(matrix.slots)), step.features_)).check(math.inf)
    sparse = matrix.sparse if step.sparse == "auto" else "always" if step.sparse else "never"
    return replace(_flags(step, marked, ColumnType.of(bool)), sparse=sparse, stores_zeros=False)


@register(
    "sklearn.impute.KNNImputer",
    kind="Numeric steps",
    reads="""add_indicator indicator_ keep_empty_features metric missing_values n_neighbors weights
    _fit_X _mask_fit_X _valid_mask""",
    ignores="copy",
)
def neighbours(step: Any, matrix: Matrix) -> Matrix:
    """Fill in each missing value from the nearest training rows, which the compiled file then holds."""
    if step.metric != "nan_euclidean" or callable(step.weights):
        raise UnsupportedModelError(
            "KNNImputer is supported only with metric='nan_euclidean' and weights='uniform' or 'distance'"
        )
    marked, is_kept = _numbers(step, matrix), step._valid_mask
    donors = np.where(step._mask_fit_X, np.nan, step._fit_X)
    columns = np.ma.array(step._fit_X, mask=step._mask_fit_X).T
    means = np.array([np.ma.filled(column.mean(), 0) for column in columns], np.float64)
    # Beyond this the source's squares overflow, and it fills in nonsense.
    marked.check(math.sqrt(np.finfo(donors.dtype).max / (4 * len(is_kept))), nan="allow")
    fields = donors, means, min(int(step.n_neighbors), len(donors)), step.weights == "distance"
    _refuse_ties(FillFromNeighbours(marked.slots, marked.slots, *fields), is_kept, matrix)
    # An empty column needs no search, but its values do add to the source's rounding errors.
    builder, slots = matrix.builder, marked.slots.copy()
    slots[~is_kept] = builder.apply("replace_nan", slots[~is_kept], 0.0)
    filled = np.where(is_kept, builder.fill(FillFromNeighbours, slots, *fields), builder.apply("copy", 0.0))
    # Among equally near rows, the source's choice follows its CPU and its batch, so none would match it.
    builder.require(filled, marked.origins, allow_nan=False, limit=math.inf)
    return _finish(step, marked, filled, is_kept | step.keep_empty_features)


@register(
    "sklearn.impute.IterativeImputer",
    kind="Numeric steps",
    reads="""add_indicator imputation_sequence_ indicator_ initial_imputer_ keep_empty_features missing_values
    sample_posterior _is_empty_feature _max_value _min_value""",
    ignores="""estimator fill_value imputation_order initial_strategy max_iter max_value min_value
    n_features_with_missing_ n_iter_ n_nearest_features random_state_ skip_complete tol _estimator""",
)
def iterative(step: Any, matrix: Matrix) -> Matrix:
    """Start from the simple imputer's values, and replay each linear regression of the fit."""
    turns = step.imputation_sequence_
    if step.sample_posterior:
        raise UnsupportedModelError("IterativeImputer draws random numbers; fit with sample_posterior=False")
    marked, is_kept = _numbers(step, matrix), ~step._is_empty_feature | step.keep_empty_features
    initial = np.asarray(step.initial_imputer_.statistics_[is_kept], np.float64)
    weights, intercepts = np.zeros((len(turns), len(initial))), np.zeros(len(turns))
    for number, turn in enumerate(turns):
        weights[number, turn.neighbor_feat_idx], intercepts[number] = _linear_terms(turn.estimator)
    targets = np.array([turn.feat_idx for turn in turns], np.int64)
    is_used = ~step._is_empty_feature[is_kept][targets]
    limits = (
        np.full(len(initial), getattr(step, name, 0), np.float64) for name in ("_min_value", "_max_value")
    )
    fields = initial, targets[is_used], weights[is_used], intercepts[is_used], *limits
    filled = marked.slots.copy()
    filled[is_kept] = matrix.builder.fill(FillByRegression, marked.slots[is_kept], *fields)
    return _finish(step, marked, filled, is_kept)


def _refuse_ties(search: FillFromNeighbours, is_kept: Bools, matrix: Matrix) -> None:
    """Refuse a model that would refuse some of its own training rows, and so many new ones."""
    rows = np.where(is_kept, search.donors, 0).astype(np.float64)
    rows = rows[np.isnan(rows).any(axis=1)]
    count = min(max(_PROBED_VALUES // search.donors.size, 16), 512)
    filled = search.evaluate(lambda _: rows[:: len(rows) // count + 1])
    for column in matrix.origins[np.isnan(filled).any(axis=0)]:
        raise UnsupportedModelError(
            f"KNNImputer fills column {matrix.schema.title(column)} from rows that tie for nearest, among "
            "which scikit-learn's choice varies by CPU; use IterativeImputer or SimpleImputer"
        )


def _linear_terms(regressor: Any) -> tuple[Any, float]:
    owner = type(regressor).predict
    if owner.__module__.startswith("sklearn.") and owner.__qualname__.split(".")[0] in _LINEAR_PREDICTS:
        dispatch.admit(regressor, "model")
        return np.ravel(regressor.coef_), np.ravel(regressor.intercept_)[0]
    raise UnsupportedModelError(
        f"IterativeImputer is supported only with a linear regressor, and not {type(regressor).__name__}; "
        "use its default, or KNNImputer"
    )


def _with_nan(step: Any, matrix: Matrix) -> Matrix:
    """Refuse what the step does, and make NaN of its missing values."""
    marker = step.missing_values
    if is_scalar_nan(marker) or is_pandas_na(marker):
        matrix.check(nan="allow")
        return matrix
    if not isinstance(marker, int | float | np.number):
        raise UnsupportedModelError(
            f"{type(step).__name__} is supported only with NaN or a number as missing_values, "
            f"not {marker!r}; use SimpleImputer(add_indicator=True)"
        )
    matrix.check()
    slots, precision, marker = matrix.numbers(), matrix.as_array().precision, float(marker)
    marked = matrix.builder.apply(
        "replace_between", slots, marker, marker, math.nan, precision=precision, round_constants=True
    )
    return replace(matrix, slots=marked)


def _numbers(step: Any, matrix: Matrix) -> Matrix:
    matrix.numbers()
    return _with_nan(step, matrix.dense_only())


def _flags(indicator: Any, marked: Matrix, kind: ColumnType) -> Matrix:
    columns = marked.take(indicator.features_)
    flags = marked.builder.lookup(columns.slots, [{}] * len(columns.slots), default=0.0, missing=1.0)
    marked.ranges.bound(flags, 1.0, has_nan=False)
    return columns.with_values(flags, kind)


def _finish(step: Any, marked: Matrix, filled: Slots, is_kept: Bools) -> Matrix:
    """Round to the input's type, drop the empty columns, and perhaps add the marks."""
    kind = ColumnType(marked.precision)
    result = marked.with_values(marked.builder.apply("copy", filled, precision=marked.precision), kind)
    marks = [_flags(step.indicator_, marked, kind)] if step.add_indicator else []
    return result.take(is_kept).beside(marks)
