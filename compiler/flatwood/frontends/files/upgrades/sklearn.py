"""The fields of scikit-learn's estimators, from each earlier release's layout to the installed one's."""

import inspect
from collections.abc import Callable
from functools import cache
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
from sklearn._loss import loss as losses
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble._hist_gradient_boosting.common import PREDICTOR_RECORD_DTYPE
from sklearn.ensemble._iforest import _average_path_length
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree._tree import NODE_DTYPE, Tree
from sklearn.utils import _safe_indexing

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.files.upgrades import sklearn_classes as earlier
from flatwood.frontends.files.upgrades.state import Part, Release, State, Upgrades, release_in
from flatwood.frontends.sklearn.release import RELEASE
from flatwood.ir.arrays import ensure

Upgrade: TypeAlias = Callable[[Any, Release], None]

# The first release of each class that the tests hold a file of. They have one of every later release too.
TESTED = {
    name: first
    for first, names in {
        (0, 24): """AdaBoostClassifier AdaBoostRegressor BaggingClassifier BaggingRegressor BayesianRidge
        BernoulliNB Binarizer CalibratedClassifierCV ColumnTransformer ComplementNB CountVectorizer
        DecisionTreeClassifier DecisionTreeRegressor DummyClassifier DummyRegressor ElasticNet ElasticNetCV
        ExtraTreeClassifier ExtraTreeRegressor ExtraTreesClassifier ExtraTreesRegressor FeatureUnion
        FunctionTransformer GammaRegressor GaussianNB GradientBoostingClassifier GradientBoostingRegressor
        GridSearchCV HashingVectorizer HistGradientBoostingClassifier HistGradientBoostingRegressor
        HuberRegressor IsolationForest IsotonicRegression LabelBinarizer LabelEncoder Lasso LassoCV
        LinearDiscriminantAnalysis LinearRegression LinearSVC LinearSVR LogisticRegression
        LogisticRegressionCV MLPClassifier MLPRegressor MaxAbsScaler MinMaxScaler MissingIndicator
        MultiOutputRegressor MultinomialNB Normalizer OneHotEncoder OneVsRestClassifier OrdinalEncoder PCA
        Perceptron Pipeline PoissonRegressor PolynomialFeatures PowerTransformer QuantileTransformer RFE
        RandomForestClassifier RandomForestRegressor RandomizedSearchCV Ridge RidgeCV RidgeClassifier
        RobustScaler SGDClassifier SGDRegressor SelectFromModel SelectKBest SelectPercentile SimpleImputer
        StackingClassifier StackingRegressor StandardScaler TfidfTransformer TfidfVectorizer
        TransformedTargetRegressor TruncatedSVD TweedieRegressor VarianceThreshold VotingClassifier
        VotingRegressor _BinMapper _SigmoidCalibration KMeans MultiOutputClassifier
        OneVsOneClassifier PassiveAggressiveClassifier RFECV RidgeClassifierCV SVC SVR
        QuadraticDiscriminantAnalysis RANSACRegressor""",
        (1, 0): "HalvingGridSearchCV",
        (1, 1): "KBinsDiscretizer",
        (1, 3): "TargetEncoder",
        (1, 5): "FixedThresholdClassifier",
        (1, 6): "FrozenEstimator",
    }.items()
    for name in names.split()
}
_RENAMED = {"base_estimator_": "estimator_", "_estimator": "estimator_", "_le": "_label_encoder"}
# What only fitting used, and the installed release does not keep.
_DROPPED = """n_features_ n_input_features_ _metadata_request _n_classes _normalize _residues _sklearn_version
    _family_instance grid_scores_"""
# Only its link takes part in an answer, so one loss serves for all that share a link.
_LOSSES = {
    "HalfBinomialLoss": "BinaryCrossEntropy BinomialDeviance HalfBinomialLoss",
    "HalfMultinomialLoss": "CategoricalCrossEntropy HalfMultinomialLoss MultinomialDeviance",
    "ExponentialLoss": "ExponentialLoss",
    "HalfPoissonLoss": "HalfGammaLoss HalfPoissonLoss HalfTweedieLoss LogLink Poisson",
    "HalfSquaredError": """AbsoluteError HalfSquaredError HalfTweedieLossIdentity HuberLoss HuberLossFunction
    IdentityLink LeastAbsoluteDeviation LeastAbsoluteError LeastSquares LeastSquaresError PinballLoss
    QuantileLossFunction""",
}
_UPGRADES: dict[str, Upgrade] = {}


def restore(target: Any, state: State, upgrades: Upgrades) -> bool:
    """Upgrade an estimator or one of its parts, or note that it is untested."""
    kind, release = _library_class(type(target)), release_in(str(upgrades.sklearn))
    if kind is None or not (issubclass(kind, BaseEstimator) or kind.__name__ in _UPGRADES):
        return False
    upgrades.record("scikit-learn", str(upgrades.sklearn))
    is_tested = type(target) is kind and release >= TESTED.get(kind.__name__, RELEASE)
    if isinstance(target, BaseEstimator) and not is_tested:
        # A search keeps its unfitted candidates, which take no part in any answer.
        is_idle = hasattr(kind, "predict") and not any(
            key.endswith("_") or key == "estimator" for key in state
        )
        if not is_idle:
            upgrades.untested.add(type(target).__name__)
        vars(target).update(state)
        return True
    fields = {_RENAMED.get(key, key): value for key, value in state.items() if key not in _DROPPED.split()}
    if (base := fields.pop("base_estimator", None)) not in (None, "deprecated"):
        fields["estimator"] = base
    if fields.get("n_features_in_", 0) is None:
        del fields["n_features_in_"]
    vars(target).update(_defaults(kind) | fields)
    if upgrade := _UPGRADES.get(kind.__name__):
        upgrade(target, release)
    for key in [key for key, value in vars(target).items() if isinstance(value, Part)]:
        setattr(target, key, None)
    return True


def _library_class(kind: type) -> type | None:
    """The nearest of scikit-learn's classes that holds a state, as a mixin does not."""
    own = (each for each in kind.__mro__ if each.__module__.startswith("sklearn."))
    return next((each for each in own if each is kind or "__init__" in vars(each)), None)


@cache
def _defaults(kind: type) -> State:
    """A parameter that a release lacked acts as its default."""
    parameters = inspect.signature(kind).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def _upgrades(names: str, needs: str = "") -> Callable[[Upgrade], Upgrade]:
    """Declare the upgrade of these classes. It is skipped for an object that lacks the field `needs`."""

    def declare(upgrade: Upgrade) -> Upgrade:
        def if_fitted(estimator: Any, release: Release) -> None:
            if not needs or needs in vars(estimator):
                upgrade(estimator, release)

        _UPGRADES.update(dict.fromkeys(names.split(), if_fitted))
        return upgrade

    return declare


def _fill(estimator: Any, **fields: Any) -> None:
    vars(estimator).update(fields | vars(estimator))


def _keep_arithmetic(estimator: Any) -> None:
    estimator.__class__ = getattr(earlier, type(estimator).__name__)


def _with_dtype(records: Any, dtype: Any) -> Any:
    result = np.zeros(len(records), dtype)
    for name in records.dtype.names:
        result[name] = records[name]
    return result


def _loss_like(saved: Any, estimator: Any) -> Any:
    name = next((name for name, like in _LOSSES.items() if type(saved).__name__ in like.split()), None)
    if not (name and isinstance(saved, Part)):
        raise UnsupportedModelError(f"its loss {type(saved).__name__} is unknown; fit it with a built-in one")
    options = {"n_classes": len(estimator.classes_)} if name == "HalfMultinomialLoss" else {}
    return getattr(losses, name)(**options)


@_upgrades("DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor")
def _tree(estimator: Any, release: Release) -> None:
    first_with_nan = (1, 3) if estimator.splitter == "best" else (1, 6)
    if release < first_with_nan or (estimator.criterion == "absolute_error" and release < (1, 9)):
        _keep_arithmetic(estimator)
    if "tree_" not in vars(estimator):
        return
    (width, *outputs), saved = estimator.tree_.arguments, estimator.tree_.state
    values = saved["values"]
    if is_classifier(estimator) and release < (1, 4):
        # The leaves held weights, which each call divided by their sum.
        values = values.copy()
        for target, count in enumerate(outputs[0]):
            weights = values[:, target, :count]
            total = np.ascontiguousarray(weights).sum(axis=1, keepdims=True)
            heaviest = weights.argmax(axis=1)
            weights /= np.where(total == 0, 1.0, total)
            # `predict` chose before it divided, which can round two weights to one share.
            if len(tied := np.flatnonzero(weights.argmax(axis=1) != heaviest)):
                place = tied, target, heaviest[tied]
                vars(estimator).setdefault("tied_shares", []).append((place, values[place]))
                values[place] = np.nextafter(values[place], 1.0)
    if RELEASE >= (1, 10):
        outputs.append(np.full(width, -1, np.intp))
        _fill(estimator, is_categorical_=None)
    nodes = _with_dtype(saved["nodes"], NODE_DTYPE)
    ensure(saved["node_count"] == len(nodes) == len(values), "a tree lacks nodes")
    estimator.tree_ = Tree(width, *outputs)
    estimator.tree_.__setstate__(saved | {"nodes": nodes, "values": np.ascontiguousarray(values)})
    _fill(estimator, n_features_in_=width)


@_upgrades("BaggingClassifier")
def _sum_of_shares(estimator: Any, release: Release) -> None:
    """An ensemble that never calls its trees' `predict` gets their shares as they were."""
    for member in getattr(estimator, "estimators_", ()):
        for place, shares in vars(member).pop("tied_shares", ()):
            member.tree_.value[place] = shares


@_upgrades("RandomForestClassifier RandomForestRegressor ExtraTreesClassifier ExtraTreesRegressor")
def _forest(estimator: Any, release: Release) -> None:
    _sum_of_shares(estimator, release)
    if release < (1, 4):  # a single tree took NaN before a forest did
        for tree in estimator.estimator, *getattr(estimator, "estimators_", ()):
            _keep_arithmetic(tree)


@_upgrades("IsolationForest", needs="estimators_")
def _isolation_forest(estimator: Any, release: Release) -> None:
    trees = [member.tree_ for member in estimator.estimators_]
    if release < (1, 3):
        estimator._average_path_length_per_tree = [
            _average_path_length(tree.n_node_samples) for tree in trees
        ]
        estimator._decision_path_lengths = [tree.compute_node_depths() for tree in trees]
    if release < (1, 6):
        _keep_arithmetic(estimator)


@_upgrades("GradientBoostingClassifier GradientBoostingRegressor", needs="estimators_")
def _gradient_boosting(estimator: Any, release: Release) -> None:
    estimator._loss = _loss_like(vars(estimator).pop("loss_" if release < (1, 1) else "_loss"), estimator)
    _fill(estimator, n_trees_per_iteration_=estimator.estimators_.shape[1])
    if release < (1, 8) and hasattr(estimator.init_, "class_prior_"):
        eps = float(np.finfo(np.float32).eps)
        estimator.init_.class_prior_ = estimator.init_.class_prior_.clip(eps, 1 - eps)
    if release < (1, 4) and is_classifier(estimator):
        _keep_arithmetic(estimator)


@_upgrades("HistGradientBoostingClassifier HistGradientBoostingRegressor", needs="_predictors")
def _hist_gradient_boosting(estimator: Any, release: Release) -> None:
    if release < (1, 4) and estimator.is_categorical_ is not None:
        raise UnsupportedModelError(
            f"its {type(estimator).__name__} has categorical_features, which flatwood reads from "
            "scikit-learn 1.4 on; fit the model again"
        )
    estimator._loss = _loss_like(estimator._loss, estimator)
    estimator._baseline_prediction = np.reshape(estimator._baseline_prediction, (1, -1))
    _fill(estimator, _preprocessor=None)
    if estimator._preprocessor is not None and release < (1, 6):
        options = estimator._preprocessor.named_transformers_["numerical"].func.keywords
        options["ensure_all_finite"] = options.pop("force_all_finite")


@_upgrades("TreePredictor")
def _tree_predictor(predictor: Any, release: Release) -> None:
    predictor.nodes = _with_dtype(predictor.nodes, PREDICTOR_RECORD_DTYPE)


@_upgrades("AdaBoostClassifier", needs="estimators_")
def _ada_boost(estimator: Any, release: Release) -> None:
    if getattr(estimator, "algorithm", None) == "SAMME.R" or release < (1, 3, 1):
        _keep_arithmetic(estimator)


@_upgrades("LogisticRegression LogisticRegressionCV", needs="coef_")
def _logistic_regression(estimator: Any, release: Release) -> None:
    if getattr(estimator, "l1_ratios", 0) is None:
        estimator.l1_ratios = (0.0,)
    scheme, is_binary = vars(estimator).get("multi_class"), len(estimator.classes_) <= 2
    binary_solvers = ("liblinear", "newton-cholesky") if release < (1, 6) else ("liblinear",)
    if scheme != "multinomial" and estimator.solver in binary_solvers:
        scheme = "ovr"
    if scheme == ("multinomial" if is_binary else "ovr"):
        estimator.multi_class = scheme
        _keep_arithmetic(estimator)


@_upgrades("SGDClassifier")
def _sgd(estimator: Any, release: Release) -> None:
    if estimator.loss == "log":
        estimator.loss = "log_loss"


@_upgrades("RidgeClassifier RidgeClassifierCV", needs="_label_binarizer")
def _ridge_classifier(estimator: Any, release: Release) -> None:
    _fill(estimator, classes_=estimator._label_binarizer.classes_)


@_upgrades("PoissonRegressor GammaRegressor TweedieRegressor", needs="coef_")
def _generalised(estimator: Any, release: Release) -> None:
    saved = vars(estimator).pop("_link_instance" if release < (1, 1) else "_base_loss")
    _fill(estimator, _base_loss=_loss_like(saved, estimator), n_features_in_=len(estimator.coef_))


@_upgrades("GaussianNB", needs="sigma_")
def _gaussian(estimator: Any, release: Release) -> None:
    estimator.var_ = vars(estimator).pop("sigma_")


@_upgrades("_CalibratedClassifier")
def _calibrated_fold(fold: Any, release: Release) -> None:
    if release < (1, 10) <= RELEASE:
        if fold.method == "temperature":
            raise UnsupportedModelError(
                "temperature scaling changed in scikit-learn 1.10; install 'scikit-learn<1.10'"
            )
        _keep_arithmetic(fold)


@_upgrades("IsotonicRegression", needs="X_thresholds_")
def _isotonic(estimator: Any, release: Release) -> None:
    estimator._build_f(estimator.X_thresholds_, estimator.y_thresholds_)


@_upgrades("StackingClassifier StackingRegressor", needs="estimators_")
def _stacking(estimator: Any, release: Release) -> None:
    _fill(estimator, _n_feature_outs=[])


@_upgrades("GridSearchCV HalvingGridSearchCV RandomizedSearchCV", needs="scorer_")
def _search(search: Any, release: Release) -> None:
    search.scorer_ = search.scoring = None


@_upgrades("OneVsRestClassifier StandardScaler")
def _changed_in_1_8(estimator: Any, release: Release) -> None:
    if release < (1, 8) <= RELEASE:
        _keep_arithmetic(estimator)


@_upgrades("SelectFromModel")
def _from_model(selector: Any, release: Release) -> None:
    if selector.max_features is not None and not callable(selector.max_features):
        _fill(selector, max_features_=selector.max_features)
    if selector.threshold is None and release < (1, 8):
        # Each release counts other estimators as sparse, and keeps all that these use.
        judge = getattr(selector, "estimator_", selector.estimator)
        name, ratio = type(judge).__name__, getattr(judge, "l1_ratio_", getattr(judge, "l1_ratio", 0.0))
        is_lasso = "Lasso" in name or (
            release >= (1, 1, 2) and "ElasticNet" in name and np.isclose(ratio, 1.0)
        )
        selector.threshold = 1e-5 if is_lasso or getattr(judge, "penalty", None) == "l1" else "mean"


@_upgrades("SimpleImputer", needs="statistics_")
def _imputer(imputer: Any, release: Release) -> None:
    _fill(imputer, _fit_dtype=imputer.statistics_.dtype, _fill_dtype=imputer.statistics_.dtype)
    if release < (1, 8) and imputer.strategy == "constant":
        imputer.keep_empty_features = True


@_upgrades("MissingIndicator", needs="features_")
def _indicator(indicator: Any, release: Release) -> None:
    _fill(indicator, n_features_in_=indicator._n_features)


@_upgrades("OneHotEncoder")
def _one_hot(encoder: Any, release: Release) -> None:
    if (sparse := vars(encoder).pop("sparse", "deprecated")) != "deprecated":
        encoder.sparse_output = sparse
    if "categories_" in vars(encoder):
        _fill(encoder, _infrequent_enabled=False, _drop_idx_after_grouping=encoder.drop_idx_)
        _fill(
            encoder,
            _n_features_outs=encoder._compute_n_features_outs(),
            n_features_in_=len(encoder.categories_),
        )


@_upgrades("OrdinalEncoder TargetEncoder", needs="categories_")
def _encoder(encoder: Any, release: Release) -> None:
    _fill(encoder, _infrequent_enabled=False, n_features_in_=len(encoder.categories_))
    if hasattr(encoder, "encoded_missing_value"):
        _fill(encoder, _missing_indices={})


@_upgrades("PolynomialFeatures", needs="n_output_features_")
def _polynomial(step: Any, release: Release) -> None:
    _fill(step, _min_degree=0, _max_degree=step.degree, _n_out_full=step.n_output_features_)


@_upgrades("TfidfTransformer", needs="_idf_diag")
def _tfidf(step: Any, release: Release) -> None:
    step.idf_ = vars(step).pop("_idf_diag").diagonal()


@_upgrades("TfidfVectorizer", needs="_tfidf")
def _tfidf_vectorizer(step: Any, release: Release) -> None:
    # Its parameters used to live in the inner transformer alone.
    vars(step).update(step._tfidf.get_params())
    if "vocabulary_" in vars(step):  # without `use_idf`, nothing else says that it is fitted
        _fill(step._tfidf, n_features_in_=len(step.vocabulary_))


@_upgrades("ColumnTransformer", needs="transformers_")
def _column_transformer(whole: Any, release: Release) -> None:
    fields = vars(whole)
    if (names := fields.pop("_feature_names_in", None)) is not None and all(
        isinstance(n, str) for n in names
    ):
        whole.feature_names_in_ = np.array(names, object)
    for key in "_df_columns", "_has_str_cols", "_n_features", "_name_to_fitted_passthrough":
        fields.pop(key, None)
    parts = [
        (*part, columns.state["data"] if isinstance(columns, Part) else columns)
        for *part, columns in whole.transformers_
    ]
    if release < (1, 0):
        positions = {name: _positions(columns, whole.n_features_in_, names) for name, _, columns in parts}
        whole._transformer_to_input_indices = {"remainder": []} | positions
    whole._remainder = *whole._remainder[:2], whole._remainder[2] or []
    whole.transformers_ = [
        (name, _passing(whole, name) if step == "passthrough" else step, columns)
        for name, step, columns in parts
    ]
    if release < (1, 0):
        ends = list(
            accumulate((_width(step, positions[name]) for name, step, _ in whole.transformers_), initial=0)
        )
        whole.output_indices_ = dict(zip(positions, map(slice, ends, ends[1:]), strict=True))


def _width(step: Any, positions: list[int]) -> int:
    """How many columns a part gives. One that cannot tell is taken to keep them: no answer depends on it."""
    if step == "drop" or not positions:
        return 0
    try:
        return len(step.get_feature_names_out())
    except (AttributeError, ValueError):
        return len(positions)


def _passing(whole: Any, name: str) -> Any:
    """What "passthrough" now becomes when it is fitted."""
    step = FunctionTransformer(accept_sparse=True, check_inverse=False, feature_names_out="one-to-one")
    step.n_features_in_ = len(positions := whole._transformer_to_input_indices[name])
    if hasattr(whole, "feature_names_in_"):
        step.feature_names_in_ = whole.feature_names_in_[positions]
    return step.set_output(transform=getattr(whole, "_sklearn_output_config", {}).get("transform", "default"))


def _positions(columns: Any, width: int, names: Any) -> list[int]:
    """The positions of a ColumnTransformer's columns, in any of the ways to give them."""
    if names is None:
        return np.atleast_1d(np.arange(width)[columns]).tolist()  # type: ignore[no-any-return]
    import pandas as pd

    table = pd.DataFrame([range(width)], columns=names)
    return np.ravel(_safe_indexing(table, columns, axis=1)).astype(int).tolist()  # type: ignore[no-any-return]
