"""MissingIndicator, and the imputers that read a row's other columns: KNNImputer and IterativeImputer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._missing import is_pandas_na, is_scalar_nan

from flatwood.errors import UnsupportedModelError
from flatwood.frontends import dispatch
from flatwood.frontends.column_types import ColumnType
from flatwood.frontends.matrix import Matrix
from flatwood.frontends.registry import register
from flatwood.frontends.sklearn import linear
from flatwood.ir import Slots
from flatwood.ir.arrays import Bools, Floats
from flatwood.ir.imputing import FillByRegression, FillFromNeighbours

# How many of the donors' values the search for ties may read.
_PROBED_VALUES = 30_000_000
# Each regressor that is not linear adds a kernel to the build.
_MOST_MODELS = 64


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
    """Start from the simple imputer's values, and replay each regression of the fit."""
    if step.sample_posterior:
        raise UnsupportedModelError("IterativeImputer draws random numbers; fit with sample_posterior=False")
    marked, is_kept = _numbers(step, matrix), ~step._is_empty_feature | step.keep_empty_features
    initial = np.asarray(step.initial_imputer_.statistics_[is_kept], np.float64)
    is_empty = step._is_empty_feature[is_kept]
    turns = [turn for turn in step.imputation_sequence_ if not is_empty[turn.feat_idx]]
    low, high = (
        np.full(len(initial), getattr(step, name, 0), np.float64) for name in ("_min_value", "_max_value")
    )
    replay = _by_sums if all(_is_linear(turn.estimator) for turn in turns) else _by_models
    filled = marked.slots.copy()
    filled[is_kept] = replay(turns, marked.take(is_kept), initial, low, high)
    return _finish(step, marked, filled, is_kept)


def _by_sums(turns: Sequence[Any], X: Matrix, initial: Floats, low: Floats, high: Floats) -> Slots:
    """Replay linear regressions in one step, which costs a row without gaps nothing."""
    weights, intercepts = np.zeros((len(turns), len(initial))), np.zeros(len(turns))
    for number, (_, sources, regressor) in enumerate(turns):
        dispatch.admit(regressor, "model")
        weights[number, sources] = np.ravel(regressor.coef_)
        intercepts[number] = np.ravel(regressor.intercept_)[0]
    targets = np.array([turn.feat_idx for turn in turns], np.int64)
    return X.builder.fill(FillByRegression, X.slots, initial, targets, weights, intercepts, low, high)


def _by_models(turns: Sequence[Any], X: Matrix, initial: Floats, low: Floats, high: Floats) -> Slots:
    """Replay any regressors. Each becomes a kernel, which scores every row."""
    if len(turns) > _MOST_MODELS:
        raise UnsupportedModelError(
            f"IterativeImputer replays {len(turns)} non-linear models, and the limit is {_MOST_MODELS}; "
            "fit it with skip_complete=True or a lower max_iter, or with its default estimator"
        )
    builder, kind = X.builder, ColumnType(X.precision)
    filled = builder.apply("replace_nan", X.slots, initial, precision=kind.precision)
    for target, sources, regressor in turns:
        answer = dispatch.convert_model(regressor, X.with_values(filled, kind).take(sources)).outputs[
            "predict"
        ]
        guess = builder.apply("at_most", builder.apply("at_least", answer.slots, low[target]), high[target])
        filled = filled.copy()
        filled[[target]] = builder.apply("replace_nan", X.slots[[target]], guess, precision=kind.precision)
    return filled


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


def _is_linear(regressor: Any) -> bool:
    return dispatch.converter_of(regressor) in (linear.regressor, linear.sgd_regressor)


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
