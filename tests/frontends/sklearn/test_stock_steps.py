"""scikit-learn's transformers and imputers give the library's answers, through the reference interpreter."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer, MissingIndicator
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, QuantileTransformer, SplineTransformer
from sklearn.tree import DecisionTreeRegressor

import flatwood
from flatwood.checking.rows.cases import boundary_cases
from flatwood.checking.rows.drawn import drawn_rows, meets_ties
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.frontends.sklearn.test_models import assert_same, assert_same_on, raises
from tests.support.interpreted import Interpreted
from tests.support.stock_steps import PIPELINES, RIDGE, XGBOOST, IterativeImputer, gaps, numbers, table

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


@pytest.mark.parametrize("name", PIPELINES)
def test_training_boundary_and_drawn_rows_get_the_library_s_answers(name):
    estimator, X = PIPELINES[name]()
    imported = import_model(estimator)
    assert_same_on(imported, X)
    for case in boundary_cases(imported):
        assert_same(imported.model, case)
    for rows in drawn_rows(imported):
        if not meets_ties(
            imported.model, case := rows.encoded_by(Interpreted(imported.model), imported.model)
        ):
            assert_same(imported.model, case)


@pytest.mark.parametrize(
    "name", ["bins", "splines-error", "box-cox", "quantiles-normal", "indicator", "waves-skewed"]
)
def test_the_same_values_are_refused(name):
    estimator, X = PIPELINES[name]()
    model = import_model(estimator).model
    for column in 0, 1:
        for value in np.nan, np.inf, 0.0, -0.001, -4.1, 50.0:
            rows = X[np.isfinite(X).all(axis=1)][:1].copy()
            rows[0, column] = value
            assert raises(interpret, model, rows) == raises(estimator.predict, rows), (column, value)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([KNNImputer(weights=np.ones_like), RIDGE], "weights='uniform' or 'distance'"),
        ([IterativeImputer(sample_posterior=True, max_iter=1), RIDGE], "sample_posterior=False"),
        ([IterativeImputer(DecisionTreeRegressor(), max_iter=20, tol=0), RIDGE], "skip_complete=True"),
        ([SplineTransformer(degree=1, extrapolation="linear"), RIDGE], "use extrapolation='continue'"),
        ([SplineTransformer(sparse_output=True), XGBOOST], "sparse_output=False"),
        ([KBinsDiscretizer(), QuantileTransformer(n_quantiles=5), RIDGE], "given a sparse matrix"),
        ([Nystroem("laplacian", n_components=5), RIDGE], "one of the kernels"),
    ],
)
def test_what_cannot_be_right_is_refused_with_a_remedy(steps, message):
    X = gaps() if "Imputer" in type(steps[0]).__name__ else numbers()
    with pytest.raises(UnsupportedModelError, match=message):
        import_model(make_pipeline(*map(clone, steps)).fit(X, X[:, 1]))


@pytest.mark.parametrize("name", ["neighbours-weighed", "iterative"])
def test_an_imputer_s_bound_does_not_excuse_a_misreading(name):
    estimator, X = PIPELINES[name]()
    imported, other = import_model(estimator), clone(estimator).fit(X[:100], X[:100, 1])
    misread = import_model(make_pipeline(other[0], estimator[-1]))
    with pytest.raises(flatwood.errors.MismatchError):
        assert_same_on(replace(imported, model=misread.model), X)


def test_neighbours_that_tie_are_refused():
    X = gaps()[:, 3:].round()
    with pytest.raises(UnsupportedModelError, match="tie for nearest"):
        import_model(make_pipeline(KNNImputer(), clone(RIDGE)).fit(X, numbers()[:, 0]))


def test_a_new_row_is_refused_if_its_neighbours_tie_and_differ(tmp_path):
    X = np.array([[0.0, 1], [2, 5], [10, 7], [12, 7], [20, 3]])
    estimator = make_pipeline(KNNImputer(n_neighbors=1), clone(RIDGE)).fit(X, X[:, 1])
    predictor, rows = flatwood.compile(estimator, tmp_path / "ties.so"), [[0.5, np.nan], [11, np.nan]]
    np.testing.assert_allclose(predictor.predict(rows), estimator.predict(rows), rtol=1e-12)
    with pytest.raises(ValueError, match="row 2, column 1: the value is missing"):
        predictor.predict([*rows, [1, np.nan]])


def test_an_indicator_takes_a_column_of_texts():
    columns = make_column_transformer((MissingIndicator(), ["city", "age"]))
    estimator = make_pipeline(columns, clone(RIDGE)).fit(X := table(), X.hours)
    assert_same_on(import_model(estimator), X)


def test_a_table_s_pipeline_compiles(tmp_path):
    estimator, X = PIPELINES["table-pandas"]()
    predictor = flatwood.compile(estimator, tmp_path / "steps.so")
    np.testing.assert_array_equal(predictor.predict(X), estimator.predict(X))
