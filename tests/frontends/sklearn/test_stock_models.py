"""Meta-estimators and the less usual models give the library's answers, or are refused by name."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn import dummy, linear_model, multiclass, multioutput, naive_bayes, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline

from flatwood.checking.rows.cases import boundary_cases
from flatwood.checking.rows.drawn import drawn_rows
from flatwood.checking.rows.given import given_cases
from flatwood.errors import MismatchError, ModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood.ir.steps import Apply
from tests.frontends.sklearn.test_models import assert_same, assert_same_on
from tests.support.interpreted import Interpreted, score
from tests.support.stock_models import STOCK, codes, forest, logistic, numbers, stack, target

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def assert_agrees(estimator, X):
    imported = import_model(estimator)
    model = imported.model
    methods = {"predict", "predict_proba", "decision_function"}
    assert methods & set(model.outputs) == {name for name in methods if hasattr(estimator, name)}
    np.testing.assert_equal(model.classes, getattr(estimator, "classes_", None))
    assert_same_on(imported, X)
    for case in boundary_cases(imported):
        assert_same(model, case)
    for rows in drawn_rows(imported):
        assert_same(model, rows.encoded_by(Interpreted(model), model))


@pytest.mark.parametrize("name", STOCK)
def test_training_boundary_and_drawn_rows_get_the_library_s_answers(name):
    assert_agrees(*STOCK[name]())


@pytest.mark.parametrize("name", ["stack-pipelines", "tuned"])
def test_reading_a_score_leaves_an_unread_first_column_ignored(name):
    assert 0 in import_model(STOCK[name]()[0]).model.schema.ignored


def test_a_threshold_around_a_fitted_model_needs_no_fitting():
    fitted, X = STOCK["threshold"]()
    assert_agrees(FixedThresholdClassifier(fitted.estimator_, threshold=0.25), X)


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (linear_model.LinearRegression, {"coef_": np.arange(6), "intercept_": 2}),
        (linear_model.Lasso, {"coef_": np.arange(6, dtype=np.float32), "intercept_": 0.1}),
        (linear_model.Ridge, {"coef_": np.eye(2, 6), "intercept_": [0.5, 1]}),
        (
            linear_model.LogisticRegression,
            {"coef_": np.eye(1, 6), "intercept_": [-0.5], "classes_": np.array(["no", "yes"])},
        ),
    ],
)
def test_coefficients_can_be_set_by_hand(model, fields):
    estimator = model()
    vars(estimator).update(fields)
    assert_agrees(estimator, numbers())
    estimator.coef_ = estimator.coef_.tolist()
    with pytest.raises(AttributeError):
        estimator.predict(numbers())
    with pytest.raises(ModelError, match="set its `coef_` to a NumPy array"):
        import_model(estimator)


def test_integers_that_whole_coefficients_give_for_the_user_s_integer_rows_are_checked_as_floats():
    scorecard, rows = linear_model.LinearRegression(), codes().astype(int)
    scorecard.coef_, scorecard.intercept_ = np.array([5, -2, 10]), 3
    imported = import_model(scorecard)
    (case,) = given_cases(imported, Interpreted(imported.model), rows)
    assert_same(imported.model, case)
    scorecard.intercept_ = 4
    with pytest.raises(MismatchError):
        assert_same(import_model(scorecard).model, case)


@pytest.mark.parametrize("name", ["svc", "svr"])
def test_libsvm_s_wider_bound_is_needed_and_still_shows_a_wrong_weight(name):
    imported = import_model(STOCK[name]()[0])
    model, case = imported.model, next(boundary_cases(imported))
    (linear,) = model.scorers
    for wrong in replace(linear, slack=0.0), replace(linear, weights=linear.weights * (1 + 1e-9)):
        with pytest.raises(MismatchError):
            assert_same(replace(model, scorers=(wrong,)), case)


def test_a_sparse_chain_refuses_what_xgboost_then_does():
    estimator, X = STOCK["chain-sparse-xgboost"]()
    with pytest.raises(ValueError, match="too large"):
        estimator.predict(X.assign(age=1e300))
    with pytest.raises(ValueError, match="row 0, column"):
        score(import_model(estimator).model, X.assign(age=1e300))


@pytest.mark.parametrize("code", [-1, 4, np.nan])
def test_a_category_that_naive_bayes_has_no_count_for_is_refused(code):
    rows = codes()
    rows[3, 1] = code
    with pytest.raises(ValueError, match="row 3, column 1"):
        score(import_model(STOCK["categorical"]()[0]).model, rows)


@pytest.mark.parametrize(
    ("vectorizer", "stays_sparse"),
    [(CountVectorizer(), True), (TfidfVectorizer(), True), (HashingVectorizer(n_features=8), False)],
)
def test_the_presence_of_terms_costs_only_what_a_text_holds(vectorizer, stays_sparse):
    texts = ["red red apple", "green pear", "red pear tart", "apple tart", "sour green apple", ""]
    estimator = make_pipeline(vectorizer, naive_bayes.BernoulliNB()).fit(texts, [0, 1, 1, 0, 2, 2])
    model = import_model(estimator).model
    answers = interpret(model, np.arange(6.0)[:, None], texts=texts)
    np.testing.assert_allclose(answers["predict_proba"], estimator.predict_proba(texts), rtol=1e-13)
    assert stays_sparse != any(isinstance(step, Apply) for step in model.columns)


def test_libsvm_s_probabilities_are_followed_over_their_whole_range():
    estimator, X = STOCK["svc-probabilities"]()
    rows = X.mean(axis=0) + np.linspace(-20, 20, 20_001)[:, None] * np.eye(6)[0]
    expected = estimator.predict_proba(rows)
    assert expected.min(axis=0).max() < 2e-7  # both ends are reached
    got = interpret(import_model(estimator).model, rows)["predict_proba"]
    np.testing.assert_allclose(got, expected, rtol=1e-9, atol=1e-14)


def unsparse(model):
    model.label_binarizer_.sparse_input_ = False
    return model


def refit(**options):
    return lambda model: model.set_params(**options).fit(numbers(), target("three"))


def per_target(model):
    return multioutput.MultiOutputClassifier(model).fit(numbers(), target("tags"))


@pytest.mark.parametrize(
    ("model", "y", "words", "remedy"),
    [
        (dummy.DummyClassifier(strategy="uniform"), target("three"), "at random", refit(strategy="prior")),
        (dummy.DummyClassifier(), target("tags"), "several targets", per_target),
        (stack(forest, final_estimator=forest), target("tags"), "several labels", per_target),
        (svm.SVC(max_iter=50), target("three"), "kernel='rbf'", refit(kernel="linear")),
        (
            svm.SVC(kernel="linear", max_iter=50, probability=True),
            target("three"),
            "probability=True",
            lambda model: CalibratedClassifierCV(model.set_params(probability=False)).fit(
                numbers(), target("three")
            ),
        ),
        (NearestCentroid("manhattan"), target("three"), "metric='manhattan'", refit(metric="euclidean")),
        (naive_bayes.GaussianNB(priors=[0, 0.5, 0.5]), target("three"), "prior of 0", refit(priors=None)),
        (multiclass.OneVsRestClassifier(logistic), csr_matrix(target("tags")), "sparse matrix", unsparse),
        (
            multioutput.ClassifierChain(forest),
            target("targets"),
            "two classes",
            lambda model: per_target(forest),
        ),
    ],
)
def test_a_refusal_names_its_cause_and_its_remedy_works(model, y, words, remedy):
    with pytest.raises(ModelError, match=words):
        import_model(model.fit(numbers(), y))
    remedied = remedy(model)
    assert_same_on(import_model(remedied), numbers())
