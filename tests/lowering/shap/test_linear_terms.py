"""Linear models get the SHAP values that the shap library gives, for the input columns."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import flatwood
from flatwood.driver import BuildOptions, build
from flatwood.errors import MismatchError, UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.lowering.shap.ensemble import TreeEnsemble
from flatwood.lowering.shap.reference import reference_values
from flatwood.lowering.shap.tables import add_explainer
from flatwood.lowering.shap.weights import WeightedSum
from flatwood_runtime import load
from tests.support.interpreted import encoded as rows_of
from tests.support.sklearn_models import numbers, table, target
from tests.support.stock_models import STOCK, encoded

shap = pytest.importorskip("shap")
pytestmark = pytest.mark.filterwarnings("ignore")
X, y = numbers(), target("real")


def by_shap(estimator, features):
    background = shap.maskers.Independent(features, max_samples=len(features))
    explainer = shap.LinearExplainer(estimator, background)
    return explainer.shap_values(features), explainer.expected_value


SUMS = """chain gaussian categorical-texts bernoulli-sparse lda one-vs-rest-linear stack-regressor tuned svr
    ransac targets-lightgbm targets eliminated-linear dummy svc-pairs"""


@pytest.mark.parametrize("name", SUMS.split())
def test_a_row_s_values_add_up_to_its_raw_scores(name):
    estimator, rows = STOCK[name]()
    imported = import_model(estimator)
    ensemble, (values, _) = TreeEnsemble.of(imported.model), rows_of(imported.model, rows[:5])
    sums = reference_values(ensemble, values).sum(axis=1) + ensemble.expected_value
    raw = imported.oracle.answers["raw_scores"](rows[:5]).reshape(5, -1)
    assert_allclose(sums, raw, atol=1e-9 if raw.dtype == values.dtype == float else 1e-4)


@pytest.mark.parametrize(
    "steps",
    [
        (StandardScaler(), PCA(3, whiten=True), StandardScaler()),
        (FunctionTransformer(lambda X: np.column_stack([np.log1p(np.abs(X)), X[:, 0] - X[:, 1]])),),
    ],
)
def test_values_through_linear_and_one_column_steps_are_the_whole_pipeline_s_exact_ones(steps):
    pipeline, background = make_pipeline(*steps, Ridge()).fit(X, y), X[:20]
    values = reference_values(TreeEnsemble.of(import_model(pipeline).model), background)[:, :, 0]
    exact = shap.KernelExplainer(pipeline.predict, background).shap_values(X[:2], l1_reg=0, silent=True)
    assert_allclose(values[:2] - values.mean(axis=0), exact, atol=1e-9)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: make_pipeline(PolynomialFeatures(), Ridge()).fit(X, y), "made from several columns"),
        (lambda: make_pipeline(PCA(2), RandomForestRegressor(2)).fit(X, y), "after a projection"),
        (lambda: STOCK["qda"]()[0], "made from several columns"),
        (lambda: STOCK["stack"]()[0], "not a sum"),
    ],
)
def test_what_is_no_sum_over_columns_is_refused(make, reason):
    with pytest.raises(UnsupportedModelError, match=reason):
        TreeEnsemble.of(import_model(make()).model)


@pytest.mark.slow
def test_encoded_columns_add_up_and_are_measured_from_the_mean_of_the_data(tmp_path):
    frame = table()
    pipeline = encoded(LogisticRegression(), sparse_threshold=0).fit(frame, target("three"))
    shuffled = frame[frame.columns[::-1]]
    model = flatwood.compile(pipeline, tmp_path / "model.so", explain=True, data=shuffled, python=False)
    values, expected_value = by_shap(pipeline[-1], pipeline[:-1].transform(frame))
    columns = [name.split("_")[2] for name in pipeline[:-1].get_feature_names_out()]
    summed = np.einsum("rfo,fc->rco", values, np.equal.outer(columns, frame.columns.tolist()))
    assert_allclose(model.shap_values(frame), summed, atol=1e-12)
    assert_allclose(model.expected_value_, expected_value, atol=1e-12)


@pytest.mark.slow
def test_trees_and_weights_together_and_data_in_a_file(tmp_path):
    members = [("trees", RandomForestRegressor(3, max_depth=3, random_state=0)), ("ridge", Ridge())]
    voting = VotingRegressor(members, weights=[1, 3]).fit(X, y)
    np.savetxt(tmp_path / "rows.csv", X, delimiter=",")
    model = flatwood.compile(
        voting, tmp_path / "m.so", explain=True, data=tmp_path / "rows.csv", python=False
    )
    trees, ridge = voting.estimators_
    expected = (shap.TreeExplainer(trees).shap_values(X) + 3 * by_shap(ridge, X)[0]) / 4
    assert_allclose(model.shap_values(X), expected, atol=1e-9)


@pytest.mark.slow
def test_without_data_a_term_is_its_weight_times_its_feature_and_the_build_says_so(tmp_path):
    texts = ["red apple", "green pear", "red pear", "sour green apple"]
    pipeline = make_pipeline(TfidfVectorizer(), Ridge()).fit(texts, [0, 1, 3, 2])
    report = build(pipeline, tmp_path / "model.so", BuildOptions(python=False, explain=True))
    model = load(tmp_path / "model.so")
    assert "measured from features of 0" in report.notes[0]
    assert_allclose(model.shap_values(texts), pipeline[0].transform(texts).toarray() * pipeline[1].coef_)
    assert model.expected_value_ == pipeline[1].intercept_


@pytest.mark.slow
def test_xgboost_s_linear_booster_gets_its_own_contributions(tmp_path):
    xgboost, rows = pytest.importorskip("xgboost"), numbers(missing=True)
    booster = xgboost.train({"booster": "gblinear"}, xgboost.DMatrix(rows, y), 3)
    model = flatwood.compile(booster, tmp_path / "model.so", explain=True, python=False)
    expected = booster.predict(xgboost.DMatrix(rows), pred_contribs=True)
    assert_allclose(model.shap_values(rows), expected[:, :-1], rtol=1e-6)


@pytest.mark.slow
def test_the_check_notices_a_wrong_weight_in_the_explainer_alone(tmp_path, monkeypatch):
    right = WeightedSum.of

    def add_wrong_explainer(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(
                WeightedSum, "of", lambda m: replace(right(m), weights=right(m).weights * (1 + 1e-9))
            )
            return add_explainer(*arguments)

    monkeypatch.setattr("flatwood.lowering.shap.tables.add_explainer", add_wrong_explainer)
    with pytest.raises(MismatchError, match="shap_values do not add up"):
        flatwood.compile(Ridge().fit(X, y), tmp_path / "model.so", explain=True, python=False)
