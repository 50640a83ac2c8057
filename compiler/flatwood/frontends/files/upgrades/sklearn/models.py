"""The upgrades of linear models, naive Bayes, and the models that hold others."""

from typing import Any

from flatwood.errors import UnsupportedModelError
from flatwood.frontends.files.upgrades.sklearn.rules import fill, keep_arithmetic, loss_like, upgrade_of
from flatwood.frontends.files.upgrades.state import Release
from flatwood.frontends.sklearn.release import RELEASE


@upgrade_of("LogisticRegression LogisticRegressionCV", needs="coef_")
def _logistic_regression(estimator: Any, release: Release) -> None:
    if getattr(estimator, "l1_ratios", 0) is None:
        estimator.l1_ratios = (0.0,)
    scheme, is_binary = vars(estimator).get("multi_class"), len(estimator.classes_) <= 2
    binary_solvers = ("liblinear", "newton-cholesky") if release < (1, 6) else ("liblinear",)
    if scheme != "multinomial" and estimator.solver in binary_solvers:
        scheme = "ovr"
    if scheme == ("multinomial" if is_binary else "ovr"):
        estimator.multi_class = scheme
        keep_arithmetic(estimator)


@upgrade_of("SGDClassifier")
def _sgd(estimator: Any, release: Release) -> None:
    if estimator.loss == "log":
        estimator.loss = "log_loss"


@upgrade_of("RidgeClassifier RidgeClassifierCV", needs="_label_binarizer")
def _ridge_classifier(estimator: Any, release: Release) -> None:
    fill(estimator, classes_=estimator._label_binarizer.classes_)


@upgrade_of("PoissonRegressor GammaRegressor TweedieRegressor", needs="coef_")
def _generalised(estimator: Any, release: Release) -> None:
    saved = vars(estimator).pop("_link_instance" if release < (1, 1) else "_base_loss")
    fill(estimator, _base_loss=loss_like(saved, estimator), n_features_in_=len(estimator.coef_))


@upgrade_of("NuSVC SVC SVR", needs="support_")
def _libsvm(estimator: Any, release: Release) -> None:
    if RELEASE >= (1, 9):
        fill(estimator, _effective_probability=getattr(estimator, "probability", False) is True)


@upgrade_of("GaussianNB", needs="sigma_")
def _gaussian(estimator: Any, release: Release) -> None:
    estimator.var_ = vars(estimator).pop("sigma_")


@upgrade_of("_CalibratedClassifier")
def _calibrated_fold(fold: Any, release: Release) -> None:
    if release < (1, 10) <= RELEASE:
        if fold.method == "temperature":
            raise UnsupportedModelError(
                "temperature scaling changed in scikit-learn 1.10; install 'scikit-learn<1.10'"
            )
        keep_arithmetic(fold)


@upgrade_of("IsotonicRegression", needs="X_thresholds_")
def _isotonic(estimator: Any, release: Release) -> None:
    estimator._build_f(estimator.X_thresholds_, estimator.y_thresholds_)


@upgrade_of("StackingClassifier StackingRegressor", needs="estimators_")
def _stacking(estimator: Any, release: Release) -> None:
    fill(estimator, _n_feature_outs=[])


@upgrade_of("GridSearchCV HalvingGridSearchCV RandomizedSearchCV", needs="scorer_")
def _search(search: Any, release: Release) -> None:
    search.scorer_ = search.scoring = None


@upgrade_of("TunedThresholdClassifierCV", needs="_curve_scorer")
def _tuned_threshold(estimator: Any, release: Release) -> None:
    vars(estimator._curve_scorer).pop("_metadata_request", None)


@upgrade_of("OneVsRestClassifier StandardScaler")
def _changed_in_1_8(estimator: Any, release: Release) -> None:
    if release < (1, 8) <= RELEASE:
        keep_arithmetic(estimator)
