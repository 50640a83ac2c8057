"""Every supported scikit-learn model gives the library's answers, through the reference interpreter."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from flatwood.checking.comparison import Comparison
from flatwood.checking.rows.cases import Case, boundary_cases
from flatwood.checking.rows.drawn import drawn_rows
from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.support.interpreted import Interpreted, encoded, score
from tests.support.sklearn_models import MODELS

pytestmark = pytest.mark.filterwarnings("ignore")


def assert_same(model, case):
    comparison = Comparison(model, case)
    for name, answer in interpret(model, case.rows, case.sparse, case.passed).items():
        comparison.compare(name, answer, 0, len(case.rows), "interpreted")


def assert_same_on(imported, X, shown=None):
    rows, passed = encoded(imported.model, X)
    expected = {
        name: answer(X if shown is None else shown) for name, answer in imported.oracle.answers.items()
    }
    assert_same(imported.model, Case("given rows", rows, X, imported.oracle.name, expected, passed=passed))


@pytest.mark.parametrize("name", MODELS)
def test_boundary_rows_get_the_library_s_answers(name):
    estimator, _ = MODELS[name]()
    imported = import_model(estimator)
    methods = {"predict", "predict_proba", "decision_function", "score_samples"}
    assert set(imported.model.outputs) - {"raw_scores"} == {m for m in methods if hasattr(estimator, m)}
    for case in boundary_cases(imported):
        assert_same(imported.model, case)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "table-catboost"])
def test_rows_drawn_from_the_model_s_own_description_get_the_library_s_answers(name):
    imported = import_model(MODELS[name]()[0])
    drawn = list(drawn_rows(imported))
    assert drawn[0].form == "drawn rows"
    for rows in drawn:
        assert_same(imported.model, rows.encoded_by(Interpreted(imported.model), imported.model))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "table-catboost"])
def test_training_rows_get_the_library_s_answers(name):
    estimator, X = MODELS[name]()
    imported = import_model(estimator)
    model = imported.model
    assert_same_on(imported, X)
    assert model.schema.names == (tuple(X.columns) if hasattr(X, "columns") else None)
    np.testing.assert_equal(model.classes, getattr(estimator, "classes_", None))


@pytest.mark.parametrize("name", ["nested", "table-steps", "one-hot-rare", "table-hist"])
@pytest.mark.parametrize("age", [np.float32, np.float64])
@pytest.mark.parametrize("hours", [np.float32, np.float64, np.int16, np.int64])
def test_each_step_computes_in_the_type_of_its_own_columns(name, age, hours):
    imported = import_model(MODELS[name]()[0])
    X = next(boundary_cases(imported)).X[:300]
    X = X.assign(age=X.age.clip(-9, 9), hours=X.hours.clip(0, 2000).fillna(0))
    X = X.astype({"age": age, "hours": hours})
    assert_same_on(imported, X)


def raises(call, *arguments):
    try:
        call(*arguments)
    except ValueError:
        return True
    return False


CHECKED = """tree extra-tree-best isolation boosting hist hist-numeric-categories Ridge ada-binary bagging
    standard max-abs min-max imputer imputer-marker SelectKBest VarianceThreshold one-hot-numbers
    normalizer-max"""


@pytest.mark.parametrize("name", CHECKED.split())
def test_the_same_values_are_refused(name):
    estimator, X = MODELS[name]()
    model = import_model(estimator).model
    for column in 1, 4:
        for value in np.nan, -np.inf, 3.4028235677973362e38, 3.4028235677973366e38, 1e300:
            rows = np.nan_to_num(X[:1]).astype(np.float64)
            rows[0, column] = value
            assert raises(interpret, model, rows) == raises(estimator.predict, rows), (column, value)
            if model.schema.absent is not None:
                refused = raises(estimator.predict, csr_matrix(rows))
                assert raises(interpret, model, rows, True) == refused, (column, value, "sparse")


@pytest.mark.parametrize("name", ["one-hot-strict", "ordinal-strict"])
def test_an_unknown_category_is_refused_with_its_place(name):
    estimator, X = MODELS[name]()
    model = import_model(estimator).model
    X = X.copy()
    X.loc[3, "job"] = "cook "
    assert raises(estimator.predict, X)
    with pytest.raises(ValueError, match="row 3, column 4"):
        score(model, X)


@pytest.mark.parametrize("name", ["one-hot", "impute-labels", "impute-none", "target", "ordinal-rare"])
def test_none_is_missing_unless_it_was_learned_and_unseen_labels_stay_apart(name):
    estimator, X = MODELS[name]()
    labels = pd.Series([None, np.nan, "unseen", "?"] * (len(X) // 4), dtype=object)
    X = X.assign(city=labels, job=labels[::-1].reset_index(drop=True))
    # The training rows have None among their jobs, and only NaN among their cities.
    cities = labels.where(labels.notna(), np.nan)
    assert_same_on(import_model(estimator), X, shown=X.assign(city=cities))


def test_the_oracle_leaves_the_model_and_the_rows_as_they_were():
    for name in "forest", "standard-float32":
        estimator, X = MODELS[name]()
        before = pickle.dumps((estimator, X))
        import_model(estimator).oracle.answers["predict"](X)
        assert pickle.dumps((estimator, X)) == before


def test_sparse_input_is_taken_where_the_library_takes_it():
    absent = {name: import_model(MODELS[name]()[0]).model.schema.absent for name in MODELS}
    assert absent["standard-uncentred"] == absent["bagging-forests"] == absent["imputer-marker"] == 0
    assert math.isnan(absent["max-abs-xgboost"])
    assert absent["standard"] is absent["hist"] is absent["one-hot"] is None
