"""Meta-estimators and the less usual models give the library's answers, or are refused by name."""

import numpy as np
import pytest

from flatwood.checking.rows.cases import boundary_cases
from flatwood.checking.rows.drawn import drawn_rows
from flatwood.frontends import import_model
from tests.frontends.sklearn.test_models import assert_same, assert_same_on
from tests.support.interpreted import Interpreted
from tests.support.stock_models import STOCK

pytestmark = pytest.mark.filterwarnings("ignore")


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
