"""Models that use fewer rounds than they hold, and models with no rounds at all."""

import pickle

import numpy as np
import pytest
import xgboost

from flatwood.errors import UsageError
from flatwood.frontends import import_model
from flatwood.frontends.xgboost import first_rounds
from tests.support.booster_models import MODELS, fitted, table


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 2},
        {"missing": 0, "objective": "multi:softmax", "num_class": 3},
    ],
)
def test_the_first_rounds_of_xgboost_keep_its_categories_and_all_else(options):
    model, X = fitted(xgboost.XGBClassifier, "grades", table, enable_categorical=True, **options)
    before = pickle.dumps(model)
    cut, cut_booster = pickle.loads(pickle.dumps([first_rounds(m, 2) for m in (model, model.get_booster())]))
    assert pickle.dumps(model) == before
    assert (cut.n_estimators, cut_booster.num_boosted_rounds()) == (2, 2)

    X = X.assign(town=X["town"].cat.reorder_categories(X["town"].cat.categories[::-1]))
    expected = model.predict(X, output_margin=True, iteration_range=(0, 2))
    np.testing.assert_array_equal(cut.predict(X, output_margin=True), expected)
    assert repr(import_model(cut_booster).model.schema) == repr(import_model(model).model.schema)


@pytest.mark.parametrize("count", [0, 7])
def test_rounds_that_are_not_there_are_refused(count):
    with pytest.raises(UsageError, match=f"expected 1 to 6 rounds, got {count}"):
        first_rounds(MODELS["xgboost-logistic"]()[0], count)
