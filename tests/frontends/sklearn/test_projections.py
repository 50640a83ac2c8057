"""Projections, networks and models that end in a transformer give the library's answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster, cross_decomposition, decomposition, random_projection
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import flatwood
from flatwood.checking.rows.cases import boundary_cases
from flatwood.errors import MismatchError, UnsupportedModelError
from flatwood.frontends import import_model
from tests.frontends.sklearn.test_models import assert_same, assert_same_on
from tests.support.staged_models import numbers

pytestmark = pytest.mark.filterwarnings("ignore")

X, y = numbers(120, 6)
X += 3
GRADES = np.digitize(y, [-0.5, 0.5])
LABELS = np.array(["low", "middle", "high"])[GRADES]
TABLE = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).assign(kind=LABELS, count=GRADES)
TEXTS = [f"{label} word{number % 7} other{number % 11}" for number, label in enumerate(LABELS)]


def network(kind=MLPClassifier, **options):
    return kind(**{"hidden_layer_sizes": (9, 5), "max_iter": 8, "random_state": 0, **options})


def table_steps(**options):
    scaled = make_pipeline(SimpleImputer(), StandardScaler(), decomposition.PCA(2))
    parts = (scaled, ["a", "b", "c"]), (OneHotEncoder(handle_unknown="ignore"), ["kind"])
    return make_column_transformer(*parts, remainder="passthrough", **options)


FOREST = RandomForestClassifier(3, max_depth=3, random_state=0)
MODELS = {
    "pca": (decomposition.PCA(3), None),
    "pca, whitened, then trees": (make_pipeline(decomposition.PCA(whiten=True), FOREST), LABELS),
    "incremental pca": (decomposition.IncrementalPCA(3, whiten=True), None),
    **{
        f"{kernel} pca": (decomposition.KernelPCA(3, kernel=kernel, gamma=0.02), None)
        for kernel in ("linear", "poly", "rbf", "sigmoid")
    },
    "pooled columns": (cluster.FeatureAgglomeration(3), None),
    "svd": (decomposition.TruncatedSVD(3, random_state=0), None),
    "ica": (decomposition.FastICA(3, random_state=0), None),
    "ica, not whitened": (decomposition.FastICA(whiten=False, max_iter=5, random_state=0), None),
    "factors": (decomposition.FactorAnalysis(2, rotation="varimax", max_iter=20), None),
    "gaussian projection": (random_projection.GaussianRandomProjection(4, random_state=0), None),
    "sparse projection": (random_projection.SparseRandomProjection(4, random_state=0), None),
    "nca": (NeighborhoodComponentsAnalysis(2, max_iter=2), GRADES),
    "lda, then a model": (make_pipeline(LinearDiscriminantAnalysis(), LogisticRegression()), LABELS),
    "eigen lda": (make_pipeline(LinearDiscriminantAnalysis("eigen"), StandardScaler()), LABELS),
    "pls": (cross_decomposition.PLSRegression(2), y),
    "cca": (cross_decomposition.CCA(2), np.column_stack([y, GRADES])),
    "pls svd": (cross_decomposition.PLSSVD(1), y),
    "k-means": (make_pipeline(StandardScaler(), cluster.KMeans(4, random_state=0)), None),
    "k-means, then trees": (make_pipeline(cluster.MiniBatchKMeans(4, random_state=0), FOREST), LABELS),
    "scaler": (StandardScaler(), None),
    "relu, two classes": (network(), y > 0),
    "tanh, three classes": (network(activation="tanh"), LABELS),
    "logistic, several labels": (network(activation="logistic"), X[:, :3] > 3),
    "one class": (network(), LABELS[:1].repeat(len(X))),
    "identity, one target": (network(MLPRegressor, activation="identity", early_stopping=True), y),
    "no hidden layer": (network(MLPRegressor, hidden_layer_sizes=()), X[:, :2]),
    "deep, by lbfgs": (network(MLPRegressor, hidden_layer_sizes=(40,) * 4, solver="lbfgs"), y),
}
if "loss" in MLPRegressor().get_params():
    MODELS["poisson"] = network(MLPRegressor, loss="poisson"), GRADES


def assert_agrees(estimator, rows):
    imported = import_model(estimator)
    methods = {name for name in ("predict", "predict_proba", "transform") if hasattr(estimator, name)}
    assert methods <= set(imported.model.outputs)
    assert_same_on(imported, rows)
    for case in boundary_cases(imported):
        assert_same(imported.model, case)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", MODELS)
def test_the_interpreter_gives_the_library_s_answers(name, dtype):
    estimator, target = MODELS[name]
    assert_agrees(estimator.fit(X.astype(dtype), target), X)


def test_sparse_pca_is_two_products_or_refused():
    step = decomposition.SparsePCA(3, max_iter=3, random_state=0)
    assert_agrees(step.fit(X), X)
    with pytest.raises(UnsupportedModelError, match="fitted on float64"):
        import_model(step.fit(X.astype(np.float32)))


@pytest.mark.parametrize(("dtype", "error"), [("float64", 1e-11), ("float32", 0.002)])
@pytest.mark.parametrize("layer", range(3))
def test_one_wrong_weight_in_any_layer_is_noticed(layer, dtype, error):
    imported = import_model(network(MLPRegressor, activation="tanh").fit(X.astype(dtype), y))
    scorers = list(imported.model.scorers)
    weights = scorers[layer].weights.copy()
    weights[1, 0] = weights.astype(dtype)[1, 0] + np.dtype(dtype).type(error)
    scorers[layer] = replace(scorers[layer], weights=weights)
    case = next(case for case in boundary_cases(imported) if case.form == f"{dtype} rows")
    with pytest.raises(MismatchError):
        assert_same(replace(imported.model, scorers=tuple(scorers)), case)


def test_a_wide_sparse_result_is_refused():
    with pytest.raises(UnsupportedModelError, match="sparse matrix of 10,001 columns"):
        import_model(TfidfVectorizer().fit([f"word{number}" for number in range(10_001)]))


def test_a_result_of_texts_is_refused():
    with pytest.raises(UnsupportedModelError, match="gives texts"):
        import_model(SimpleImputer(strategy="most_frequent").fit(TABLE[["kind"]]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "rows"),
    [
        (table_steps(sparse_threshold=1), TABLE),
        (TfidfVectorizer(), TEXTS),
        (make_pipeline(TfidfVectorizer(), decomposition.TruncatedSVD(3, random_state=0)), TEXTS),
    ],
)
def test_a_transformer_gives_a_dense_array_and_no_predictions(step, rows, tmp_path):
    expected = step.fit(rows).transform(rows)
    compiled = flatwood.compile(step, tmp_path / "step.so", data=rows)
    expected = expected.toarray() if hasattr(expected, "toarray") else expected
    np.testing.assert_allclose(compiled.transform(rows), expected, atol=1e-12)
    first = rows[0] if isinstance(rows, list) else rows.iloc[0].to_dict()
    assert compiled.transform_one(first) == compiled.transform(rows)[0].tolist()
    assert not {"predict", "predict_one", "rank", "top_k"} & set(dir(compiled))
    assert not hasattr(compiled, "predict")


@pytest.mark.slow
def test_a_model_with_both_methods_gives_both_on_a_file(tmp_path):
    lda, path, data = LinearDiscriminantAnalysis().fit(X, LABELS), tmp_path / "lda.so", tmp_path / "rows.csv"
    flatwood.compile(lda, path, python=False)
    np.savetxt(data, X, delimiter=",")
    assert flatwood.predict(path, data).tolist() == lda.predict(X).tolist()
    np.testing.assert_allclose(flatwood.predict(path, data, method="transform"), lda.transform(X), atol=1e-12)
