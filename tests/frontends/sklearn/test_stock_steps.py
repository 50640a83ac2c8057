"""scikit-learn's transformers and imputers give the library's answers, through the reference interpreter."""

import pytest

from flatwood.checking.rows.cases import boundary_cases
from flatwood.checking.rows.drawn import drawn_rows
from flatwood.frontends import import_model
from tests.frontends.sklearn.test_models import assert_same, assert_same_on
from tests.support.interpreted import Interpreted
from tests.support.stock_steps import PIPELINES

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("name", PIPELINES)
def test_training_boundary_and_drawn_rows_get_the_library_s_answers(name):
    estimator, X = PIPELINES[name]()
    imported = import_model(estimator)
    assert_same_on(imported, X)
    for case in boundary_cases(imported):
        assert_same(imported.model, case)
    for rows in drawn_rows(imported):
        assert_same(imported.model, rows.encoded_by(Interpreted(imported.model), imported.model))
