"""Models that use fewer rounds than they hold, and models with no rounds at all."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from flatwood.errors import UsageError
from flatwood.frontends import import_model
from flatwood.frontends.xgboost import first_rounds
from tests.support.booster_checks import assert_matches
from tests.support.booster_models import MODELS, TARGETS, fitted, numbers, release_of, table, unfitted

pytestmark = pytest.mark.slow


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

    if release_of(xgboost) >= (3, 1):  # before, it saves no categories
        X = X.assign(town=X["town"].cat.reorder_categories(X["town"].cat.categories[::-1]))
    expected = model.predict(X, output_margin=True, iteration_range=(0, 2))
    np.testing.assert_array_equal(cut.predict(X, output_margin=True), expected)
    assert repr(import_model(cut_booster).model.schema) == repr(import_model(model).model.schema)


@pytest.mark.parametrize("count", [0, 7])
def test_rounds_that_are_not_there_are_refused(count):
    with pytest.raises(UsageError, match=f"expected 1 to 6 rounds, got {count}"):
        first_rounds(MODELS["xgboost-logistic"]()[0], count)


def test_catboost_cut_short_of_the_trees_that_count_a_category(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"value": random.random(300), "town": random.choice(list("abcdef"), 300)})
    y = X["value"] + 0.1 * random.random(300) + 0.1 * (X["town"] == "a") > 0.6
    whole = unfitted(catboost.CatBoostClassifier, iterations=30, learning_rate=0.4, depth=2).fit(
        X, y, ["town"]
    )
    for count in 1, 2, 4, 8:
        model = whole.copy()
        model.shrink(count)
        imported = import_model(model)
        assert_matches(imported.model, imported.oracle)


def test_an_early_stopped_xgboost_booster_gets_a_note_whose_advice_works(tmp_path):
    model, X = MODELS["xgboost-early-stopped"]()
    booster, best = model.get_booster(), model.best_iteration
    booster.save_model(tmp_path / "booster.json")
    model.save_model(tmp_path / "wrapper.json")
    (tmp_path / "booster.pkl").write_bytes(pickle.dumps(booster))
    for given in booster, tmp_path / "booster.json", tmp_path / "booster.pkl":
        (note,) = import_model(given).notes
        assert f"all {best + 4} rounds" in note
        assert f"best_iteration is {best};" in note
        assert f"first_rounds(booster, {best + 1})" in note
    cut = first_rounds(booster, best + 1)
    np.testing.assert_array_equal(cut.inplace_predict(X), model.predict_proba(X))
    assert not any(import_model(given).notes for given in (model, tmp_path / "wrapper.json", cut))


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "regression"},
        {"objective": "binary"},
        {"objective": "multiclass", "num_class": 3},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
    ],
)
def test_lightgbm_with_no_trees(options, tmp_path, compiled):
    X, y = numbers()
    booster = lightgbm.Booster({"verbose": -1, **options}, lightgbm.Dataset(X, y > 0))
    booster.save_model(tmp_path / "model.txt")
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(booster))
    for given in booster, tmp_path / "model.pkl":
        imported = import_model(given)
        assert_matches(imported.model, imported.oracle)
    np.testing.assert_allclose(compiled(tmp_path / "model.txt").predict(X), booster.predict(X), rtol=1e-15)


@pytest.mark.parametrize(
    "options", [{}, {"booster": "dart"}, {"objective": "multi:softprob", "num_class": 3}]
)
def test_xgboost_with_no_rounds(options, tmp_path, compiled):
    X, y = numbers()
    booster = xgboost.train({"nthread": 1, **options}, xgboost.DMatrix(X, TARGETS["grades"](y)), 0)
    booster.save_model(tmp_path / "model.json")
    for given in booster, fitted(xgboost.XGBClassifier, "binary", n_estimators=0)[0]:
        imported = import_model(given)
        assert_matches(imported.model, imported.oracle)
    expected = booster.predict(xgboost.DMatrix(X))
    np.testing.assert_allclose(compiled(tmp_path / "model.json").predict(X), expected, rtol=1e-6)
