"""Small models that earlier releases of scikit-learn, LightGBM and XGBoost fit and save, with their answers.

    PYTHON tests/support/earlier_models.py sklearn|imblearn|lightgbm|xgboost|mlflow

adds the release that PYTHON has installed to the archive. It runs on Python 3.9 and needs only that library,
scikit-learn and pandas. Each release's folder records the other versions that it was made with.
"""

import io
import json
import pickle
import re
import sys
import tarfile
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

ARCHIVE = Path(__file__).parents[1] / "frontends" / "files" / "earlier.tar.xz"
METHODS = "predict", "predict_proba", "decision_function"
FITTED, SCORED = slice(60), slice(60, None)
WORDS = ["red", "green", "blue", "shoe", "shirt", "hat", "the", "Café", "large", "small", "wool"]


def inputs(kind):
    """Rows to fit on, and then rows to score."""
    random = np.random.RandomState(0)
    X = (random.rand(72, 3) * [4, 9, 2]).round(2) + 0.1
    gaps = np.where(random.rand(72, 3) < 0.15, np.nan, X)
    city = np.array(["Oslo", "Rome", "Lima", "Bern"], object)[(X[:, 0] ** 2 // 5).astype(int)]
    table = pd.DataFrame({"age": gaps[:, 0], "hours": X[:, 1].astype(int), "pay": X[:, 2]})
    table["city"] = pd.Series(np.where(np.isnan(gaps[:, 1]), np.nan, city), dtype=object)
    table["kind"] = pd.Series(np.array(["a", "b", "c"], object)[X[:, 1].astype(int) % 3], dtype=object)
    return {
        "numbers": X,
        "float32": X.astype(np.float32),
        "gaps": gaps,
        "untied": np.where(np.isnan(gaps) & [True, False, False], np.nan, X + random.rand(72, 3) / 99),
        "codes": np.column_stack([gaps[:, 1], gaps[:, 0] // 1]),
        "named": pd.DataFrame(X, columns=["age", "hours", "pay"]),
        "timestamps": pd.DataFrame((X * 1e8).astype(int), columns=["made", "seen", "sold"]),
        "table": table,
        "records": table[["hours", "pay", "kind"]].to_dict("records"),
        "counts": (X % 3).astype(int),
        "categories": table.astype({"city": "category", "kind": "category"}),
        "texts": [" ".join(WORDS[int(value * 7) % 11] for value in [*row, *row * 3]) for row in X],
    }[kind]


def target(kind):
    X = inputs("numbers")
    value = X[:, 0] + np.sin(X[:, 1]) + X[:, 2] + 1
    three = np.digitize(value, [3.3, 4.8])
    labels = np.array(["low", "mid", "top"])[three]
    both = np.column_stack([value, X[:, 1]])
    return {
        "real": value,
        "two": (value > 4.4) * 1,
        "three": three,
        "labels": labels,
        "both": both,
        "flags": (both > 4) * 1,
    }[kind]


class Classes:
    """scikit-learn's classes by name. One that the release lacks raises AttributeError."""

    MODULES = """calibration cluster compose cross_decomposition decomposition discriminant_analysis dummy
        ensemble feature_extraction feature_extraction.text feature_selection impute kernel_approximation
        linear_model model_selection multiclass multioutput naive_bayes neural_network pipeline preprocessing
        random_projection svm tree"""

    def __getattr__(self, name):
        for module in self.MODULES.split():
            if found := getattr(import_module(f"sklearn.{module}"), name, None):
                return lambda *parts, **options: seeded(found(*parts, **options))
        raise AttributeError(name)


def seeded(model):
    is_random = hasattr(model, "get_params") and "random_state" in model.get_params(deep=False)
    return model.set_params(random_state=0) if is_random else model


def sklearn_models(release):
    """Yield the name, the kinds of input and target, and a function that makes each model."""
    from scipy.stats import uniform
    from sklearn.feature_selection import chi2, f_regression

    if release < (1, 0):
        import_module("sklearn.experimental.enable_hist_gradient_boosting")
    import_module("sklearn.experimental.enable_halving_search_cv")
    import_module("sklearn.experimental.enable_iterative_imputer")
    s, few = Classes(), {"n_estimators": 3, "max_depth": 2}
    pipe, hist = s.make_pipeline, {"max_iter": 3, "max_depth": 2, "min_samples_leaf": 4}
    dense = {"sparse" if release < (1, 2) else "sparse_output": False}

    def each(names, rows, y, **options):
        for name in names.split():
            label = "-".join([name, rows, y, *(f"{v}" for v in options.values() if isinstance(v, str))])
            yield label, rows, y, lambda name=name: getattr(s, name)(**options)

    def before(names, rows="numbers", **options):
        for label, _, _, step in each(names, rows, "real", **options):
            yield label, rows, "real", lambda step=step: pipe(step(), s.Ridge())

    def tree():
        return s.DecisionTreeClassifier(max_depth=2)

    def members():
        return [("linear", s.LogisticRegression()), ("forest", s.RandomForestClassifier(**few))]

    def regressors():
        return [("linear", s.Ridge()), ("tree", s.DecisionTreeRegressor(max_depth=2))]

    def columns(encoder, **options):
        numbers = pipe(s.SimpleImputer(strategy="median", add_indicator=True), s.StandardScaler())
        labels = pipe(s.SimpleImputer(strategy="constant", fill_value="none"), encoder)
        names = inputs("table").columns
        return s.ColumnTransformer([("n", numbers, names[:2]), ("l", labels, ["city", "kind"])], **options)

    yield from each("DecisionTreeClassifier ExtraTreeClassifier", "numbers", "labels", max_depth=3)
    yield from each("DecisionTreeRegressor ExtraTreeRegressor", "numbers", "both", max_depth=2)
    yield from each(
        "RandomForestClassifier ExtraTreesClassifier", "named", "three", class_weight="balanced", **few
    )
    yield from each("RandomForestRegressor ExtraTreesRegressor", "numbers", "real", **few)
    if release >= (1, 4):
        yield from each("RandomForestRegressor", "gaps", "real", **few)
    yield from each("IsolationForest", "numbers", "real", n_estimators=2, max_samples=8, max_features=2)
    for y in "two", "labels":
        yield from each("GradientBoostingClassifier", "numbers", y, **few)
        yield from each("HistGradientBoostingClassifier", "gaps", y, **hist)
        yield from each("AdaBoostClassifier", "numbers", y, n_estimators=3)
        if release < (1, 6):
            yield from each("AdaBoostClassifier", "numbers", y, n_estimators=3, algorithm="SAMME")
        yield from each("LogisticRegression RidgeClassifier LinearSVC SGDClassifier", "numbers", y)
        for method in "sigmoid", "isotonic":
            yield (
                f"{method}-{y}",
                "numbers",
                y,
                lambda m=method: s.CalibratedClassifierCV(s.LogisticRegression(), method=m, cv=2),
            )
    yield (
        "calibrated-forest",
        "named",
        "two",
        lambda: s.CalibratedClassifierCV(s.RandomForestClassifier(**few), cv=2),
    )
    yield from each("GradientBoostingClassifier", "numbers", "two", loss="exponential", **few)
    yield from each("GradientBoostingClassifier", "numbers", "two", init="zero", **few)
    yield from each("GradientBoostingRegressor", "numbers", "real", **few)
    yield from each("GradientBoostingRegressor", "numbers", "real", loss="huber", **few)
    yield from each("HistGradientBoostingRegressor", "gaps", "real", **hist)
    yield from each("HistGradientBoostingRegressor", "numbers", "real", loss="poisson", **hist)
    yield from each("HistGradientBoostingRegressor", "codes", "real", categorical_features=[1], **hist)
    yield from each("AdaBoostRegressor", "numbers", "real", n_estimators=2)
    yield "bagged", "numbers", "labels", lambda: s.BaggingClassifier(tree(), n_estimators=2, max_features=2)
    yield "bagged-linear", "numbers", "real", lambda: s.BaggingRegressor(s.Ridge(), n_estimators=2)
    yield "soft", "numbers", "labels", lambda: s.VotingClassifier(members(), voting="soft", weights=[1, 2])
    yield "hard", "named", "labels", lambda: s.VotingClassifier(members())
    yield "mean", "numbers", "real", lambda: s.VotingRegressor(regressors())

    linear = """LinearRegression Ridge RidgeCV Lasso ElasticNet BayesianRidge HuberRegressor SGDRegressor
        LinearSVR PoissonRegressor GammaRegressor TweedieRegressor"""
    yield from each(linear, "numbers", "real")
    yield from each(
        "LassoCV ElasticNetCV",
        "numbers",
        "real",
        cv=2,
        **({"n_alphas": 2} if release < (1, 7) else {"alphas": 2}),
    )
    yield from each("LinearRegression Ridge", "named", "both")
    yield from each("Perceptron MultinomialNB ComplementNB BernoulliNB GaussianNB", "numbers", "labels")
    yield from each("LogisticRegressionCV", "numbers", "labels", Cs=2, cv=2)
    yield from each(
        "SGDClassifier", "numbers", "labels", loss="log" if release < (1, 1) else "log_loss", alpha=1
    )
    if release < (1, 8):
        yield from each("LogisticRegression", "numbers", "labels", solver="liblinear")
        yield from each("LogisticRegression", "numbers", "labels", multi_class="ovr")
        yield from each("LogisticRegression", "numbers", "two", multi_class="multinomial")
    if release >= (1, 2):
        yield from each("LogisticRegression", "numbers", "labels", solver="newton-cholesky")

    for rows in "numbers", "float32":
        for name in "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer":
            yield (
                f"{name}-{rows}",
                rows,
                "real",
                lambda name=name: pipe(getattr(s, name)(), s.DecisionTreeRegressor(max_depth=2)),
            )
    yield from before("StandardScaler MinMaxScaler MaxAbsScaler RobustScaler Normalizer VarianceThreshold")
    yield from before("SimpleImputer", "gaps")
    yield from before("SimpleImputer", "gaps", strategy="most_frequent")
    yield from before("TruncatedSVD", n_components=2)
    yield (
        "k-best",
        "named",
        "two",
        lambda: pipe(s.SelectKBest(chi2, k=2), s.SelectPercentile(percentile=50), tree()),
    )
    yield "from-model", "numbers", "two", lambda: pipe(s.SelectFromModel(tree()), tree())
    yield "eliminated", "numbers", "two", lambda: pipe(s.RFE(tree(), n_features_to_select=2), tree())
    yield (
        "one-hot",
        "table",
        "labels",
        lambda: pipe(columns(s.OneHotEncoder(handle_unknown="ignore")), s.LogisticRegression()),
    )
    yield (
        "dropped",
        "table",
        "real",
        lambda: pipe(columns(s.OneHotEncoder(drop="first", **dense), remainder="passthrough"), s.Ridge()),
    )
    yield (
        "ordinal",
        "table",
        "two",
        lambda: pipe(
            columns(s.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
            s.RandomForestClassifier(**few),
        ),
    )
    yield (
        "selected",
        "table",
        "real",
        lambda: pipe(
            s.make_column_transformer(
                (s.OneHotEncoder(), s.make_column_selector(dtype_include=object)), ("passthrough", ["pay"])
            ),
            s.Ridge(),
        ),
    )
    yield (
        "positions",
        "numbers",
        "real",
        lambda: pipe(s.make_column_transformer((s.MinMaxScaler(), [2]), remainder="passthrough"), s.Ridge()),
    )
    if release >= (1, 1):
        yield (
            "infrequent",
            "table",
            "real",
            lambda: pipe(columns(s.OneHotEncoder(max_categories=3, drop="first")), s.Ridge()),
        )
    if release >= (1, 2):
        yield (
            "set-output",
            "table",
            "real",
            lambda: pipe(columns(s.OneHotEncoder(**dense), remainder="passthrough"), s.Ridge()).set_output(
                transform="pandas"
            ),
        )
    if release >= (1, 3):
        yield "target", "table", "real", lambda: pipe(columns(s.TargetEncoder()), s.Ridge())
    if release >= (1, 4):
        yield from each(
            "HistGradientBoostingRegressor", "categories", "real", categorical_features="from_dtype", **hist
        )
    yield (
        "grid",
        "table",
        "two",
        lambda: s.GridSearchCV(
            pipe(columns(s.OneHotEncoder(handle_unknown="ignore")), s.LogisticRegression()),
            {"logisticregression__C": [1, 2]},
            cv=2,
            scoring="roc_auc",
        ),
    )
    yield (
        "random",
        "named",
        "real",
        lambda: s.RandomizedSearchCV(s.Ridge(), {"alpha": uniform()}, n_iter=1, cv=s.KFold(2, shuffle=True)),
    )
    yield (
        "tf-idf",
        "texts",
        "labels",
        lambda: pipe(s.TfidfVectorizer(stop_words="english"), s.MultinomialNB()),
    )
    yield (
        "counts",
        "texts",
        "two",
        lambda: pipe(
            s.CountVectorizer(ngram_range=(1, 2), max_features=15, strip_accents="unicode"),
            s.TfidfTransformer(sublinear_tf=True),
            s.LinearSVC(),
        ),
    )
    yield "no-idf", "texts", "two", lambda: pipe(s.TfidfVectorizer(use_idf=False), s.LogisticRegression())
    yield "hashed", "texts", "two", lambda: pipe(s.HashingVectorizer(n_features=16), s.LogisticRegression())

    sparse = {"penalty": "l1", "solver": "liblinear", "C": 0.3}
    yield "from-l1", "numbers", "two", lambda: pipe(s.SelectFromModel(s.LogisticRegression(**sparse)), tree())
    yield (
        "from-net",
        "numbers",
        "real",
        lambda: pipe(s.SelectFromModel(s.ElasticNet(0.01, l1_ratio=1)), s.Ridge()),
    )
    yield (
        "from-most",
        "numbers",
        "real",
        lambda: pipe(s.SelectFromModel(s.Ridge(), max_features=1), s.Ridge()),
    )
    yield "validated", "numbers", "real", lambda: pipe(s.RFECV(s.Ridge(), cv=2), s.Ridge())
    yield "tied", "numbers", "labels", lambda: s.OneVsRestClassifier(s.DecisionTreeClassifier(max_depth=4))
    yield "one-vs-one", "numbers", "labels", lambda: s.OneVsOneClassifier(s.LinearSVC())
    yield "multi-label", "numbers", "flags", lambda: s.MultiOutputClassifier(s.LogisticRegression())
    yield from each("PassiveAggressiveClassifier RidgeClassifierCV", "numbers", "labels")
    yield from each("SVC", "numbers", "two", kernel="linear")
    yield from each("SVR", "numbers", "real", kernel="linear")
    yield from each("RANSACRegressor", "numbers", "real")
    yield from each("QuadraticDiscriminantAnalysis", "numbers", "labels")
    if release >= (1, 0):
        yield "halved", "numbers", "real", lambda: s.HalvingGridSearchCV(s.Ridge(), {"alpha": [1, 2]}, cv=2)
    yield from each("KMeans", "numbers", "two", n_clusters=2, n_init=1)
    if release >= (1, 5):
        yield (
            "fixed",
            "numbers",
            "two",
            lambda: s.FixedThresholdClassifier(s.LogisticRegression(), threshold=0.3),
        )
    if release >= (1, 6):
        fitted = s.Ridge().fit(inputs("numbers"), target("real"))
        yield "frozen", "numbers", "real", lambda: import_module("sklearn.frozen").FrozenEstimator(fitted)
    yield from before("PCA", n_components=2)
    yield from before("PCA", "named", n_components=2, whiten=True)
    yield from before("PolynomialFeatures PowerTransformer")
    yield from before("Binarizer", threshold=1.5)
    yield from before("QuantileTransformer", n_quantiles=5)
    yield from before("KBinsDiscretizer", n_bins=3)
    yield (
        "union",
        "numbers",
        "real",
        lambda: pipe(s.make_union(s.StandardScaler(), s.FunctionTransformer(np.log1p)), s.Ridge()),
    )
    yield from each("MLPClassifier", "numbers", "labels", hidden_layer_sizes=2, max_iter=2)
    yield from each("MLPRegressor", "numbers", "real", hidden_layer_sizes=2, max_iter=2)
    yield from each("LinearDiscriminantAnalysis DummyClassifier", "numbers", "labels")
    yield "stacked", "numbers", "labels", lambda: s.StackingClassifier(members(), cv=2)
    yield "stacked-real", "numbers", "real", lambda: s.StackingRegressor(regressors(), cv=2)
    yield "one-vs-rest", "numbers", "labels", lambda: s.OneVsRestClassifier(s.LogisticRegression())
    yield "multi-output", "numbers", "both", lambda: s.MultiOutputRegressor(s.Ridge())
    yield (
        "log-target",
        "numbers",
        "real",
        lambda: s.TransformedTargetRegressor(s.Ridge(), func=np.log1p, inverse_func=np.expm1),
    )
    yield from before("IterativeImputer", "gaps", max_iter=2, add_indicator=True)
    yield from before("KNNImputer", "untied", add_indicator=True)
    yield from before("KNNImputer", "untied", weights="distance")
    yield from before("DictVectorizer", "records")
    projections = """FactorAnalysis FastICA GaussianRandomProjection IncrementalPCA KernelPCA Nystroem
        RBFSampler SparseRandomProjection"""
    yield from before(projections, n_components=2)
    yield from before("KernelPCA", n_components=2, kernel="rbf")
    yield from before("SelectFdr SelectFpr SelectFwe", "counts", score_func=f_regression, alpha=1)
    yield from before("GenericUnivariateSelect", score_func=f_regression, mode="k_best", param=2)
    yield "forward", "numbers", "real", lambda: pipe(s.SequentialFeatureSelector(s.Ridge(), cv=2), s.Ridge())
    yield "axes", "numbers", "labels", lambda: pipe(s.LinearDiscriminantAnalysis(), s.GaussianNB())
    yield from each("ARDRegression Lars LassoLars OrthogonalMatchingPursuit", "numbers", "real")
    yield from each("MultiTaskElasticNet MultiTaskLasso", "numbers", "both")
    yield from each("TheilSenRegressor", "numbers", "real", max_subpopulation=20)
    yield from each("CategoricalNB", "counts", "labels")
    yield from each("MiniBatchKMeans", "numbers", "two", n_clusters=2, n_init=1)
    yield from each("SVC NuSVC", "named", "labels", kernel="linear")
    yield from each("SVC", "named", "two", kernel="linear", probability=True)
    svc = s.SVC(kernel="linear", probability=True)
    yield "sparse-svc", "texts", "two", lambda: pipe(s.TfidfVectorizer(), svc)
    yield "chain", "numbers", "flags", lambda: s.ClassifierChain(s.LogisticRegression(), order=[1, 0])
    yield "chain-real", "numbers", "both", lambda: s.RegressorChain(s.Ridge())
    if release >= (1, 0):
        yield from before("SplineTransformer")
        yield from before("SplineTransformer", extrapolation="periodic")
        yield from each("QuantileRegressor", "numbers", "real", alpha=0, solver="highs")
    if release >= (1, 5):
        yield from each("PLSRegression", "numbers", "both")
        yield "tuned", "numbers", "two", lambda: s.TunedThresholdClassifierCV(s.LogisticRegression(), cv=2)


def sampling_models():
    """As `sklearn_models`, for imbalanced-learn."""
    from imblearn import combine, over_sampling, under_sampling
    from imblearn.pipeline import make_pipeline

    s, samplers = Classes(), [over_sampling.SMOTE, combine.SMOTETomek, under_sampling.RandomUnderSampler]
    for sampler in samplers:
        steps = s.StandardScaler(), sampler(random_state=0), s.LogisticRegression()
        yield sampler.__name__, "named", "two", lambda steps=steps: make_pipeline(*steps)


def booster_models(library, release):
    """As `sklearn_models`. A name that ends in "stopped" is fitted with early stopping."""
    s, is_xgboost = Classes(), library.__name__ == "xgboost"
    options = {
        "n_estimators": 4,
        "max_depth": 2,
        "n_jobs": 1,
        **({} if is_xgboost else {"min_child_samples": 4}),
    }

    def make(kind, **more):
        return lambda: getattr(library, ("XGB" if is_xgboost else "LGBM") + kind)(**{**options, **more})

    labels = "three" if is_xgboost and release >= (1, 6) else "labels"
    yield "regressor", "gaps", "real", make("Regressor")
    yield (
        "poisson",
        "named",
        "real",
        make("Regressor", objective="count:poisson" if is_xgboost else "poisson"),
    )
    yield "binary", "named", "two", make("Classifier")
    yield "classes", "gaps", labels, make("Classifier")
    yield "stopped", "numbers", "real", make("Regressor", n_estimators=9, learning_rate=1.5)
    yield "classes-stopped", "numbers", labels, make("Classifier", n_estimators=9, learning_rate=2.5)
    yield "booster", "gaps", "real", make("Regressor")
    yield (
        "pipeline",
        "gaps",
        "two",
        lambda: s.make_pipeline(s.SimpleImputer(), s.StandardScaler(), make("Classifier")()),
    )
    yield "grid", "named", "real", lambda: s.GridSearchCV(make("Regressor")(), {"max_depth": [1, 2]}, cv=2)
    yield (
        "soft",
        "numbers",
        "labels",
        lambda: s.VotingClassifier(
            [("a", make("Classifier")()), ("b", s.LogisticRegression())], voting="soft"
        ),
    )
    if release >= (1, 3):  # until then, XGBoost's methods did not call their rows X
        yield "calibrated", "numbers", "two", lambda: s.CalibratedClassifierCV(make("Classifier")(), cv=2)
    if is_xgboost:
        yield "based", "numbers", "two", make("Classifier", base_score=0.3, gamma=2)
        yield "forest", "numbers", "real", make("RFRegressor")
    else:
        yield "categories", "categories", "real", make("Regressor", min_data_per_group=2, cat_smooth=1)
        yield "one-vs-one", "numbers", "labels", lambda: s.OneVsOneClassifier(make("Classifier")())
        yield "timestamps", "timestamps", "real", make("Regressor")


def fit(name, model, X, y):
    if not name.endswith("stopped"):
        return model.fit(X[FITTED], y[FITTED])
    return model.fit(
        X[FITTED], y[FITTED], eval_set=[(X[SCORED], y[SCORED])], early_stopping_rounds=2, verbose=False
    )


def answers_of(model, X):
    if type(model).__module__ == "xgboost.core":
        X = import_module("xgboost").DMatrix(X)
    return {name: np.asarray(getattr(model, name)(X)).tolist() for name in METHODS if hasattr(model, name)}


def takes_nan(model, X):
    X = X.copy()
    getattr(X, "iloc", X)[0, :] = np.nan
    try:
        answers_of(model, X)
    except ValueError:
        return False
    return True


def save_release(package):
    """The files of the installed release, by their names in the archive."""
    library = import_module(package)
    release = tuple(map(int, re.findall(r"\d+", library.__version__)[:2]))
    own = {"sklearn": sklearn_models(release), "imblearn": sampling_models()}
    models = own.get(package, booster_models(library, release))
    files, cases = {}, {}
    for number, (name, rows, y, make) in enumerate(models):
        X = inputs(rows)
        model = fit(name, make(), X, target(y))
        if name == "booster":
            model = model.get_booster() if package == "xgboost" else model.booster_
        cases[name] = {"rows": rows, "answers": answers_of(model, X[SCORED])}
        if rows in ("numbers", "named"):
            cases[name]["takes_nan"] = takes_nan(model, X[SCORED])
        (joblib.dump if number % 2 else pickle.dump)(model, file := io.BytesIO())
        files[f"{name}.pkl"] = file.getvalue()
    versions = {name: import_module(name).__version__ for name in ("numpy", "scipy", "pandas", "sklearn")}
    files["answers.json"] = json.dumps({"made_with": versions, "cases": cases}).encode()
    return {f"{package}-{library.__version__}/{name}": content for name, content in files.items()}


def save_mlflow_folders():
    """Each flavour's description and model, as the installed MLflow saves them."""
    import catboost
    import lightgbm
    import mlflow
    import xgboost

    s, X, y = Classes(), inputs("named"), target("two")
    pipeline = s.make_pipeline(s.StandardScaler(), s.LogisticRegression())
    light, boost = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1), xgboost.XGBClassifier(n_estimators=2)
    cat = catboost.CatBoostClassifier(iterations=2, depth=2, verbose=0, allow_writing_files=False)
    for model in pipeline, light, boost, cat:
        model.fit(X[FITTED], y[FITTED])
    models = {
        f"sklearn-{way}": (pipeline, {"serialization_format": way})
        for way in ("pickle", "cloudpickle", "skops")
    }
    models |= {
        "lightgbm-wrapper": (light, {}),
        "lightgbm-booster": (light.booster_, {}),
        "catboost-wrapper": (cat, {}),
    }
    models |= {"xgboost-wrapper": (boost, {}), "xgboost-booster": (boost.get_booster(), {})}
    files = {}
    with tempfile.TemporaryDirectory() as root:
        for name, (model, options) in models.items():
            flavour = getattr(mlflow, name.partition("-")[0])
            flavour.save_model(model, str(folder := Path(root, name)), pip_requirements=[], **options)
            files |= {f"{name}/{path.name}": path.read_bytes() for path in folder.glob("[Mm]*")}
            files[f"{name}/expected.json"] = json.dumps(answers_of(model, X[SCORED])).encode()
    return {f"mlflow/{name}": content for name, content in files.items()}


def read_archive(path=ARCHIVE):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def add_to_archive(new):
    folders = {name.partition("/")[0] for name in new}
    old = read_archive() if ARCHIVE.exists() else {}
    files = {**{name: old[name] for name in old if name.partition("/")[0] not in folders}, **new}
    with tarfile.open(ARCHIVE, "w:xz", format=tarfile.USTAR_FORMAT) as archive:
        # Like files compress best side by side.
        for name in sorted(files, key=lambda name: name.split("/")[::-1]):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    add_to_archive(save_mlflow_folders() if sys.argv[1] == "mlflow" else save_release(sys.argv[1]))
