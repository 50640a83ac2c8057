"""Small fitted meta-estimators and the less usual models. STOCK[name]() returns (model, X)."""

from functools import cache, partial
from importlib.util import find_spec

import numpy as np
from sklearn import discriminant_analysis as discriminant
from sklearn import dummy, ensemble, linear_model, multiclass, multioutput, naive_bayes, svm, tree
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.cross_decomposition import PLSCanonical
from sklearn.decomposition import MiniBatchSparsePCA, SparsePCA
from sklearn.feature_selection import RFE, RFECV
from sklearn.impute import SimpleImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier

from tests.support import sklearn_models
from tests.support.sklearn_models import booster, numbers, table

STOCK = {}
float32 = partial(numbers, np.float32)
missing = partial(numbers, missing=True)


def target(kind):
    three, binary = sklearn_models.target("three"), sklearn_models.target("binary")
    tags = np.stack([binary, three == 1, numbers()[:, 3] > 0], axis=1)
    own = {
        "yes-no": np.array(["no", "yes"], object)[binary],
        "tags": tags,
        "coded-tags": 2 + 5 * tags,
        "constant-tags": np.column_stack([np.ones_like(binary), tags, np.zeros_like(binary)]),
        "five": sklearn_models.target("ten") // 2,
    }
    return own[kind] if kind in own else sklearn_models.target(kind)


def add(name, model, kind="real", data=numbers):
    """`model` is an unfitted estimator, or a function that makes one."""
    assert name not in STOCK
    STOCK[name] = cache(lambda: sklearn_models.fit_on(model, data(), target(kind)))


def scaled(model):
    return make_pipeline(StandardScaler(), model)


def encoded(model, **options):
    """It leaves out the table's first column, which `name_first` makes a text."""
    numeric = make_pipeline(SimpleImputer(), StandardScaler()), ["age", "hours"]
    labels = OneHotEncoder(handle_unknown="ignore"), ["city", "job"]
    return make_pipeline(make_column_transformer(numeric, labels, **options), model)


def name_first():
    return table().iloc[:, ::-1]


def codes():
    return np.abs(numbers()[:, 3:]).clip(0, 3).round()


logistic = linear_model.LogisticRegression(max_iter=30)
ridge, hinge, bayes = linear_model.Ridge(), svm.LinearSVC(), naive_bayes.GaussianNB()
stump, regression_tree = tree.DecisionTreeClassifier(max_depth=2), tree.DecisionTreeRegressor(max_depth=3)
forest = ensemble.RandomForestClassifier(3, max_depth=3)
lgbm = partial(booster, "lightgbm", "LGBMClassifier")
xgb = partial(booster, "xgboost", "XGBClassifier")


def stack(*members, **options):
    return ensemble.StackingClassifier([(f"m{n}", each) for n, each in enumerate(members)], cv=2, **options)


add("stack", lambda: stack(forest, "drop", lgbm(), scaled(hinge)), "yes-no")
add("stack-classes", stack(forest, bayes, final_estimator=forest, passthrough=True), "texts")
add("stack-labels", stack(forest, scaled(logistic), stack_method="predict"), "texts")
add("stack-float32", lambda: stack(xgb(), xgb(), final_estimator=xgb(), passthrough=True), "three", float32)
add("stack-pipelines", stack(encoded(forest), encoded(logistic)), "binary", name_first)
add(
    "stack-sparse",
    lambda: encoded(stack(stump, logistic, final_estimator=xgb(), passthrough=True), sparse_threshold=1),
    "binary",
    table,
)
add("stack-regressor", ensemble.StackingRegressor([("tree", regression_tree), ("ridge", ridge)], cv=2))
add("stack-as-step", make_pipeline(stack(forest, bayes, passthrough=True), stump), "texts")
for way in "soft", "hard":
    vote = ensemble.VotingClassifier([("forest", forest), ("bayes", bayes)], voting=way)
    add(f"{way}-vote-as-step", make_pipeline(vote, logistic), "texts")
vote = ensemble.VotingRegressor([("tree", regression_tree), ("ridge", ridge)])
add("mean-as-step", make_pipeline(vote, ridge), "real", float32)

add("targets", multioutput.MultiOutputRegressor(ridge), "reals", float32)
add(
    "targets-lightgbm",
    lambda: multioutput.MultiOutputRegressor(booster("lightgbm", "LGBMRegressor")),
    "reals",
    missing,
)
add("targets-forests", multioutput.MultiOutputClassifier(encoded(forest)), "targets", name_first)
add("targets-hinge", multioutput.MultiOutputClassifier(hinge), "targets")
add("targets-xgboost", lambda: multioutput.MultiOutputClassifier(xgb()), "tags")
add("chain", multioutput.RegressorChain(ridge, order=[1, 0]), "reals", float32)
add("chain-trees", multioutput.RegressorChain(regression_tree), "reals")
add(
    "chain-sparse-xgboost",
    lambda: encoded(multioutput.ClassifierChain(xgb()), sparse_threshold=1),
    "tags",
    table,
)
add("chain-labels", multioutput.ClassifierChain(scaled(logistic), order="random"), "coded-tags")
add("chain-chances", multioutput.ClassifierChain(forest, chain_method="predict_proba"), "tags")

for name, member in {"linear": scaled(logistic), "stumps": stump, "ridge": ridge, "bayes": bayes}.items():
    add(f"one-vs-rest-{name}", multiclass.OneVsRestClassifier(member), "texts")
add("one-vs-rest-binary", multiclass.OneVsRestClassifier(logistic), "yes-no", float32)
add("one-vs-rest-xgboost", lambda: multiclass.OneVsRestClassifier(xgb()), "three")
add("one-vs-rest-tags", multiclass.OneVsRestClassifier(forest), "tags")
add("one-vs-rest-constant", multiclass.OneVsRestClassifier(scaled(logistic)), "constant-tags")
add("one-vs-one", multiclass.OneVsOneClassifier(scaled(hinge)), "five")
add("one-vs-one-stumps", multiclass.OneVsOneClassifier(stump), "texts")
add("one-vs-one-binary", multiclass.OneVsOneClassifier(stump), "yes-no")
add("output-code", multiclass.OutputCodeClassifier(scaled(logistic)), "five")
add("output-code-stumps", multiclass.OutputCodeClassifier(stump), "texts")

add("threshold", FixedThresholdClassifier(forest), "yes-no")
add("threshold-first", FixedThresholdClassifier(hinge, threshold=0.2, pos_label="no"), "yes-no")
add("threshold-float32", lambda: FixedThresholdClassifier(xgb(), threshold=0.3, pos_label=0), "binary")
add("tuned", TunedThresholdClassifierCV(encoded(logistic), cv=2, thresholds=5), "yes-no", name_first)
add(
    "tuned-first",
    TunedThresholdClassifierCV(forest, scoring=make_scorer(f1_score, pos_label="no"), cv=2, thresholds=5),
    "yes-no",
)
add("self-training", SelfTrainingClassifier(forest), "three", missing)
add("ransac", linear_model.RANSACRegressor(max_trials=5))
add("eliminated", RFE(forest, n_features_to_select=3), "texts")
add("eliminated-linear", RFECV(ridge, cv=2), data=float32)

for name, data in {"": numbers, "-float32": float32}.items():
    add(f"gaussian{name}", bayes, "texts", data)
    add(f"bernoulli{name}", naive_bayes.BernoulliNB(binarize=0.1), "texts", data)
    add(f"lda{name}", discriminant.LinearDiscriminantAnalysis(), "texts", data)
    add(f"qda{name}", discriminant.QuadraticDiscriminantAnalysis(reg_param=0.01), "texts", data)
    add(f"centroid{name}", NearestCentroid(), "texts", data)
add("bernoulli-sparse", encoded(naive_bayes.BernoulliNB(), sparse_threshold=1), "binary", table)
add("bernoulli-as-given", naive_bayes.BernoulliNB(binarize=None), "binary", lambda: 1.0 * (numbers() > 0))
add("categorical", naive_bayes.CategoricalNB(), "texts", codes)
add(
    "categorical-texts",
    make_pipeline(OrdinalEncoder(), naive_bayes.CategoricalNB()),
    "binary",
    lambda: table()[["city", "job"]].fillna("-"),
)
add("lda-binary", discriminant.LinearDiscriminantAnalysis("lsqr", shrinkage="auto"), "yes-no")
add("qda-binary", discriminant.QuadraticDiscriminantAnalysis(reg_param=0.01), "yes-no")
add("centroid-empirical", NearestCentroid(priors="empirical", shrink_threshold=0.1), "rare")

svc = partial(svm.SVC, kernel="linear", max_iter=200)
add("svc", svc(), "yes-no")
add("svc-probabilities", scaled(svc(probability=True)), "yes-no")
add(
    "svc-voting",
    ensemble.VotingClassifier([("svc", scaled(svc(probability=True))), ("tree", stump)], voting="soft"),
    "yes-no",
)
add("svc-votes", scaled(svc()), "five", float32)
add("svc-pairs", scaled(svc(decision_function_shape="ovo")), "five")
add("svc-sparse", encoded(svc(break_ties=True), sparse_threshold=1), "texts", table)
add("nu-svc", scaled(svm.NuSVC(kernel="linear")), "texts")
add("svr", svm.SVR(kernel="linear", max_iter=200))
add("nu-svr", scaled(svm.NuSVR(kernel="linear")))

add("scaled-target", TransformedTargetRegressor(ridge, transformer=StandardScaler()))
add("pls-canonical", PLSCanonical(), "reals")
add(
    "sparse-components",
    make_pipeline(make_union(SparsePCA(2, max_iter=3), MiniBatchSparsePCA(2, max_iter=3)), ridge),
)

add("isotonic", IsotonicRegression(), data=lambda: numbers()[:, :1])
add("isotonic-clip", IsotonicRegression(out_of_bounds="clip"), data=lambda: float32()[:, :1])

add("dummy", dummy.DummyClassifier(), "texts")
add("dummy-constant", dummy.DummyClassifier(strategy="constant", constant="no"), "yes-no", table)
add("dummy-frequent", encoded(dummy.DummyClassifier(strategy="most_frequent")), "rare", table)
add("dummy-regressor", dummy.DummyRegressor(), "reals", float32)
add("dummy-whole", dummy.DummyRegressor(strategy="constant", constant=3))

if find_spec("imblearn"):
    from imblearn import ensemble as balanced
    from imblearn import over_sampling, pipeline, under_sampling

    add("smote", pipeline.make_pipeline(StandardScaler(), over_sampling.SMOTE(), logistic), "yes-no")
    add("sampler-first", pipeline.make_pipeline(under_sampling.RandomUnderSampler(), forest), "texts")
    add("balanced-forest", balanced.BalancedRandomForestClassifier(3, max_depth=3), "texts", missing)
    add("balanced-bagging", balanced.BalancedBaggingClassifier(stump, 3, max_features=4), "texts")
    add(
        "easy-ensemble",
        balanced.EasyEnsembleClassifier(2, ensemble.AdaBoostClassifier(n_estimators=3)),
        "yes-no",
    )
    add("rus-boost", balanced.RUSBoostClassifier(n_estimators=4), "texts")
