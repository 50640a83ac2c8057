"""The steps of feature-engine. Its encoders are tabulated, and the rest are traced as a user's own are."""

import math
from functools import partial
from typing import Any

from flatwood.frontends.columns import Columns
from flatwood.frontends.registry import names_in, register
from flatwood.frontends.sklearn.pipelines import register_pipeline
from flatwood.frontends.tabulation import tabulate
from flatwood.frontends.tracing import trace_step
from flatwood.frontends.tracing.boundary import columns_in
from flatwood.frontends.tracing.standin import FUNCTIONS

_ENCODERS = """CountFrequencyEncoder DecisionTreeEncoder MeanEncoder OneHotEncoder OrdinalEncoder
    RareLabelEncoder WoEEncoder"""

# By the library's own modules. Those that drop rows, draw at random or look at other rows are not here.
_TRACED = {
    "creation": "CyclicalFeatures DecisionTreeFeatures GeoDistanceFeatures MathFeatures RelativeFeatures",
    "datetime": "DatetimeFeatures DatetimeSubtraction",
    "discretisation": """DecisionTreeDiscretiser EqualFrequencyDiscretiser EqualWidthDiscretiser
        GeometricWidthDiscretiser""",
    "imputation": "AddMissingIndicator ArbitraryNumberImputer EndTailImputer MeanMedianImputer",
    "outliers": "ArbitraryOutlierCapper Winsorizer",
    "preprocessing": "MatchCategories MatchVariables",
    "scaling": "MeanNormalizationScaler",
    "selection": """DropConstantFeatures DropCorrelatedFeatures DropDuplicateFeatures DropFeatures
        DropHighPSIFeatures MRMR ProbeFeatureSelection RecursiveFeatureAddition RecursiveFeatureElimination
        SelectByInformationValue SelectByShuffling SelectBySingleFeaturePerformance
        SelectByTargetMeanPerformance SmartCorrelatedSelection""",
    "transformation": """ArcSinhTransformer ArcsinTransformer BoxCoxTransformer LogCpTransformer
        LogTransformer PowerTransformer ReciprocalTransformer YeoJohnsonTransformer""",
    "wrappers": "SklearnTransformerWrapper",
}

for _module, _classes in _TRACED.items():
    register(names_in(f"feature_engine.{_module}", _classes), trace_step, role="step", kind="Other steps")
register_pipeline("feature_engine.pipeline.Pipeline")


@register(
    names_in("feature_engine.encoding", _ENCODERS),
    kind="Category steps",
    role="step",
    reads="encoder_dict_",
    # None of these makes a result depend on more than whether a value is known.
    ignores="""cv drop_last drop_last_binary encoding_method fill_value ignore_format max_n_categories
    missing_values n_categories param_grid precision regression replace_with scoring smoothing tol
    top_categories unseen variables variables_ variables_binary_ _unseen""",
)
def encode(encoder: Any, X: Columns) -> Columns:
    """Look up each category's results."""
    return tabulate(X, list(encoder.feature_names_in_), encoder.encoder_dict_, encoder.transform)


@register("feature_engine.discretisation.ArbitraryDiscretiser", kind="Other steps", role="step")
def own_bins(step: Any, X: Columns) -> Columns:
    """Trace its base class. Its own `transform` only adds a warning or an error for values in no bin."""
    base: Any = object.__new__(
        next(each for each in type(step).__mro__ if each.__name__ == "BaseDiscretiser")
    )
    vars(base).update(vars(step))
    result = trace_step(base, X)
    if step.errors == "raise":
        result[step.variables_].check(math.inf)
    return result


@register("feature_engine.imputation.CategoricalImputer", kind="Other steps", role="step")
def fill_categories(step: Any, X: Columns) -> Columns:
    """Trace it. It hands pandas' category type on, which a booster after it may insist on."""
    result = trace_step(step, X)
    for name, fill in step.imputer_dict_.items():
        for column in X.take([list(step.feature_names_in_).index(name)]).given_columns.tolist():
            X.schema.as_categories[column] = partial(_as_category, fill, step.imputation_method == "frequent")
    return result


def _as_category(fill: Any, is_frequent: bool, series: Any) -> Any:
    """The step needs the most frequent value among the categories, and adds any other filling itself."""
    others = series.astype(object).mask(series.isin([fill])).astype("category")
    return others.cat.add_categories([fill]) if is_frequent else others


def _check_x(X: Any) -> Any:
    """Stand for the library's own, which makes a new table of its input."""
    names = None if hasattr(X, "iloc") else [f"x{at}" for at in range(X.shape[1])]
    return X.copy() if names is None else FUNCTIONS["pandas.DataFrame"](X.copy(), columns=names)


def _find_zeros(step: Any, X: Any, name: str) -> tuple[Any, Any]:
    """Stand for the method of RelativeFeatures. Filling in no rows does no harm, so it need not ask."""
    is_zero = X[name] == 0
    return is_zero, is_zero.any() if step.fill_value is None else True


def _refuse_unmatched(step: Any, X: Any) -> None:
    """Stand for the method of MatchCategories, which counts the gaps of a whole batch."""
    if step.missing_values == "raise":
        columns_in(X[step.variables_]).check(math.inf)


FUNCTIONS.update(
    {
        "feature_engine.check_X": _check_x,
        "feature_engine._find_zeroes_in_reference": _find_zeros,
        "feature_engine._check_nas_in_result": _refuse_unmatched,
    }
)
