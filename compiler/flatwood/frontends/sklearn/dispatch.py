"""The supported estimators and steps, by class name, and the refusal of all others."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from flatwood import frontends
from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends.sklearn import (
    bayes,
    boosting,
    calibration,
    decomposition,
    encoders,
    ensembles,
    imputer,
    linear,
    normalizer,
    pipelines,
    scalers,
    trees,
    vectorizers,
)
from flatwood.frontends.sklearn.fields import refuse_unknown_fields
from flatwood.frontends.sklearn.guests import guest
from flatwood.frontends.sklearn.heads import Head
from flatwood.frontends.sklearn.matrix import Matrix
from flatwood.frontends.sklearn.tree_categories import has_categories
from flatwood.frontends.subclasses import library_class, library_of, overridden, refuse_overrides

Converter = TypeVar("Converter")


def _by_name(groups: Mapping[Converter, str]) -> dict[str, Converter]:
    return {name: converter for converter, names in groups.items() for name in names.split()}


_WRAPPERS = "FrozenEstimator GridSearchCV RandomizedSearchCV HalvingGridSearchCV HalvingRandomSearchCV"

MODELS: dict[str, Callable[[Any, Matrix], Head]] = _by_name(
    {
        trees.decision_tree: """
            DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor""",
        trees.forest: "RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor",
        trees.isolation_forest: "IsolationForest",
        boosting.gradient_boosting: "GradientBoostingClassifier GradientBoostingRegressor",
        boosting.hist_gradient_boosting: "HistGradientBoostingClassifier HistGradientBoostingRegressor",
        linear.regressor: """
            LinearRegression Ridge RidgeCV Lasso LassoCV ElasticNet ElasticNetCV Lars LarsCV LassoLars
            LassoLarsCV LassoLarsIC MultiTaskLasso MultiTaskLassoCV MultiTaskElasticNet MultiTaskElasticNetCV
            OrthogonalMatchingPursuit OrthogonalMatchingPursuitCV BayesianRidge ARDRegression HuberRegressor
            QuantileRegressor TheilSenRegressor LinearSVR""",
        linear.sgd_regressor: "SGDRegressor PassiveAggressiveRegressor",
        linear.generalised: "PoissonRegressor GammaRegressor TweedieRegressor",
        linear.classifier: """
            LinearSVC RidgeClassifier RidgeClassifierCV Perceptron PassiveAggressiveClassifier""",
        linear.logistic_regression: "LogisticRegression LogisticRegressionCV",
        linear.sgd_classifier: "SGDClassifier",
        bayes.multinomial: "MultinomialNB",
        bayes.complement: "ComplementNB",
        ensembles.ada_boost_classifier: "AdaBoostClassifier",
        ensembles.ada_boost_regressor: "AdaBoostRegressor",
        ensembles.bagging: "BaggingClassifier BaggingRegressor",
        ensembles.voting: "VotingClassifier VotingRegressor",
        calibration.calibrated: "CalibratedClassifierCV",
        pipelines.pipeline: "Pipeline",
        pipelines.wrapped_model: _WRAPPERS,
    }
)
STEPS: dict[str, Callable[[Any, Matrix], Matrix]] = _by_name(
    {
        scalers.standard: "StandardScaler",
        scalers.min_max: "MinMaxScaler",
        scalers.max_abs: "MaxAbsScaler",
        scalers.robust: "RobustScaler",
        normalizer.normalizer: "Normalizer",
        decomposition.truncated_svd: "TruncatedSVD",
        imputer.simple: "SimpleImputer",
        encoders.ordinal: "OrdinalEncoder",
        encoders.one_hot: "OneHotEncoder",
        encoders.target: "TargetEncoder",
        pipelines.selector: """
            VarianceThreshold SelectKBest SelectPercentile SelectFpr SelectFdr SelectFwe
            GenericUnivariateSelect SelectFromModel RFE RFECV SequentialFeatureSelector""",
        pipelines.identity: "FunctionTransformer",
        pipelines.column_transformer: "ColumnTransformer",
        pipelines.transforming_pipeline: "Pipeline",
        pipelines.wrapped_step: _WRAPPERS,
    }
)

# The steps that can hand a column on unread. Each tells the ledger which ones it reads.
ROUTERS = (pipelines.column_transformer, pipelines.identity, pipelines.selector, imputer.simple)

# The estimators that hand their input on untouched, each with the first part that reads it.
FIRST_READERS: dict[str, Callable[[Any], Any]] = _by_name(
    {
        lambda pipeline: pipelines.steps_of(pipeline)[0][1]: "Pipeline",
        lambda voting: voting.estimators_[0]: "VotingClassifier VotingRegressor",
        lambda calibrated: calibrated.calibrated_classifiers_[0].estimator: "CalibratedClassifierCV",
        pipelines.inner_of: _WRAPPERS,
    }
)


def predict(estimator: Any, matrix: Matrix) -> Head:
    """Convert a model of any library, given the matrix that it scores."""
    inner = frontends.stand_in(estimator)
    if inner is not estimator and matrix.is_given:
        matrix.ledger.name_columns(getattr(estimator, "feature_names_in_", None))
    if library_of(inner) not in ("sklearn", None):
        head = guest(inner, matrix)
    else:
        head = _admit(inner, matrix, MODELS, "model")(inner, matrix)
    offered = {
        name: out for name, out in head.outputs.items() if name == "raw_scores" or hasattr(estimator, name)
    }
    return replace(head, outputs=offered)


def transform(step: Any, matrix: Matrix) -> Matrix:
    result = _admit(step, matrix, STEPS, "preprocessing step")(step, matrix)
    kind = None if base_name(step) in FIRST_READERS else pipelines.table_kind(step)
    result = result.unwrapped() if kind == "polars" else result
    return replace(result, container=kind) if kind else result


def count_inputs(estimator: Any) -> int:
    """For an estimator that cannot tell, any count will do: converting it then fails, and says why."""
    estimator = frontends.stand_in(estimator)
    if library_of(estimator) not in ("sklearn", None):
        return frontends.front_end_of(estimator).count_inputs(estimator)
    try:
        first_reader = FIRST_READERS.get(base_name(estimator))
        return count_inputs(first_reader(estimator)) if first_reader else int(estimator.n_features_in_)
    except (AttributeError, IndexError):
        return 1


def is_tree(estimator: Any) -> bool:
    """Whether it is a plain tree, which takes its input as it comes."""
    is_plain = overridden(estimator) is None and not has_categories(estimator)
    return MODELS.get(base_name(estimator)) is trees.decision_tree and is_plain


@contextmanager
def position(part: str, whole: Any) -> Iterator[None]:
    """Say in which part of a composite model a refusal arose."""
    try:
        yield
    except ModelError as error:
        raise type(error)(f"{type(whole).__name__} {part}: {error}") from None


def _admit(estimator: Any, matrix: Matrix, table: Mapping[str, Converter], role: str) -> Converter:
    """The estimator's converter, once it is known to be supported, fitted and as wide as the matrix."""
    name, base = type(estimator).__name__, base_name(estimator)
    if base in (*vectorizers.VECTORIZERS, "TfidfTransformer"):
        raise UnsupportedModelError(f"{name} is not a supported {role} here; {vectorizers.PLACEMENT}")
    if base not in table:
        raise UnsupportedModelError(
            f"{name} is not a supported {role}; replace it with one from docs/models.md"
            + (", or apply it to the rows before you score them" if table is STEPS else "")
        )
    refuse_overrides(estimator)
    if base not in ("Pipeline", "FrozenEstimator"):
        _require_fitted(estimator)
    refuse_unknown_fields(estimator)
    if base not in FIRST_READERS:
        count = getattr(estimator, "n_features_in_", len(matrix.slots))
        if count != len(matrix.slots):
            raise ModelError(
                f"{name} was fitted on {count} columns but is given {len(matrix.slots)}; refit it"
            )
        if matrix.is_given:
            matrix.ledger.name_columns(getattr(estimator, "feature_names_in_", None))
        if table[base] not in ROUTERS:
            matrix.ledger.use(matrix.columns)
    return table[base]


def _require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise ModelError(f"{type(estimator).__name__} is not fitted; call its `fit` first") from None


def base_name(estimator: Any) -> str:
    """The name of the nearest class that is scikit-learn's own."""
    return getattr(library_class(estimator), "__name__", "") if library_of(estimator) == "sklearn" else ""
