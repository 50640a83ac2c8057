"""Cases that are easy to get wrong, from the fitted model to the compiled file. The library is right."""

import catboost
import lightgbm
import numpy as np
import pytest
import scipy.sparse
import xgboost

from flatwood.frontends import import_model
from flatwood.ir import interpret
from tests.support.booster_checks import BAND, assert_same_answers, library_answers
from tests.support.booster_models import MODELS, fitted, needs_xgboost_categories, unfitted

pytestmark = pytest.mark.slow


def assert_identical(predictor, model, X):
    np.testing.assert_array_equal(predictor.predict(X), model.predict(X), strict=True)


def test_lightgbm_tells_apart_float64_values_that_are_one_float32(compiled):
    X = np.array([[2.0**24], [2.0**24 + 1]])
    model = unfitted(lightgbm.LGBMRegressor).fit(X.repeat(20, axis=0), np.repeat([0, 1], 20))
    predictor = compiled(model)
    assert predictor.predict(X)[0] < predictor.predict(X)[1]
    assert_identical(predictor, model, X)
    assert_identical(predictor, model, X.astype(np.int64))


def test_lightgbm_trained_without_nan_scores_it_as_zero(compiled):
    model, X = MODELS["lightgbm-without-nan"]()
    predictor, holes = compiled(model), np.random.default_rng(0).random(X.shape) < 0.4
    assert_identical(predictor, model, np.where(holes, np.nan, X))
    np.testing.assert_array_equal(*(predictor.predict(np.where(holes, fill, X)) for fill in (np.nan, 0)))


def test_lightgbm_reads_the_edge_of_its_zero_band_as_zero_only_when_dense(compiled):
    model, X = MODELS["lightgbm-regression"]()
    predictor, X = compiled(model), X.copy()
    X[:, 1] = -BAND
    assert (model.predict(X) != model.predict(scipy.sparse.csr_matrix(X))).any()
    for rows in X, X.astype(np.float32):
        assert_identical(predictor, model, rows)
        assert_identical(predictor, model, scipy.sparse.csr_matrix(rows))


def test_lightgbm_categories_that_are_missing_negative_fractional_or_unseen(compiled):
    codes = np.arange(400.0)[:, None] % 4
    model = unfitted(lightgbm.LGBMRegressor, min_data_per_group=5)
    model.fit(codes, (codes[:, 0] == 0) * 5 + codes[:, 0], categorical_feature=[0])
    X = np.array([[np.nan], [0], [-1], [0.5], [99], [-0.5]])
    predictor = compiled(model)
    assert_identical(predictor, model, X)
    missing, zero, negative, half, unseen, minus_half = predictor.predict(X)
    assert zero == half == minus_half != missing == negative == unseen


def test_xgboost_rounds_float64_onto_a_threshold(compiled):
    model = unfitted(xgboost.XGBRegressor).fit(np.repeat([[1.0], [2.0]], 20, axis=0), np.repeat([0, 1], 20))
    X = np.array([[2.0], [np.nextafter(2.0, 0)], [np.nextafter(np.float32(2), np.float32(0))]])
    predictor = compiled(model)
    assert_identical(predictor, model, X)
    on, rounded_onto, below = predictor.predict(X)
    assert on == rounded_onto > below


def test_xgboost_takes_an_absent_entry_as_missing_and_a_stored_zero_as_zero(compiled):
    values = np.tile([np.nan, 0, 1], 20)
    model = unfitted(xgboost.XGBRegressor).fit(values[:, None], np.nan_to_num(values, nan=9))
    sparse, dense = scipy.sparse.csr_matrix(([0.0], ([1], [0])), (2, 1)), np.array([[np.nan], [0]])
    predictor = compiled(model)
    assert_identical(predictor, model, sparse)
    assert_identical(predictor, model, dense)
    absent, stored_zero = predictor.predict(sparse)
    assert absent == predictor.predict(dense)[0] > stored_zero


@pytest.mark.parametrize("base_score", [0.5, 7])
@pytest.mark.parametrize("objective", ["reg:tweedie", "count:poisson", "reg:gamma"])
def test_xgboost_starts_from_the_logarithm_of_its_base_score(objective, base_score, compiled):
    model, X = fitted(xgboost.XGBRegressor, "positive", objective=objective, base_score=base_score)
    predictor = compiled(model)
    ours = {"raw_scores": predictor.raw_scores(X), "predict": predictor.predict(X)}
    assert_same_answers(
        ours, {"raw_scores": model.predict(X, output_margin=True), "predict": model.predict(X)}
    )


def test_an_early_stopped_xgboost_classifier_stops_but_its_booster_uses_all_rounds(compiled):
    model, X = MODELS["xgboost-early-stopped"]()
    stopped = model.predict(X, output_margin=True)
    complete = model.get_booster().predict(xgboost.DMatrix(X), output_margin=True)
    assert stopped.shape[1] == 3
    assert (stopped != complete).all()
    predictor = compiled(model)
    assert_identical(predictor, model, X)
    np.testing.assert_array_equal(predictor.raw_scores(X), stopped, strict=True)
    np.testing.assert_array_equal(compiled(model.get_booster()).raw_scores(X), complete, strict=True)


@pytest.mark.parametrize(("mode", "stand_in"), [("min", -np.inf), ("max", np.inf)])
def test_catboost_puts_nan_at_the_end_that_its_mode_names(mode, stand_in, compiled):
    model, X = MODELS[f"catboost-nan-{mode}"]()
    predictor = compiled(model)
    assert_identical(predictor, model, X)
    np.testing.assert_array_equal(predictor.predict(X), model.predict(np.where(np.isnan(X), stand_in, X)))
    assert (predictor.predict(X) != model.predict(np.where(np.isnan(X), -stand_in, X))).any()


def test_catboost_applies_scale_and_bias_last(compiled):
    model, X = MODELS["catboost-rescaled"]()
    assert model.get_scale_and_bias() == (2, -5)
    assert_identical(compiled(model), model, X)


@pytest.mark.parametrize(
    "name",
    ["lightgbm-table", pytest.param("xgboost-table", marks=needs_xgboost_categories), "catboost-counters"],
)
def test_a_table_is_read_by_value_whatever_its_own_codes(name, compiled):
    model, X = MODELS[name]()
    reversed_codes = X["town"].astype("category")
    reversed_codes = reversed_codes.cat.reorder_categories(reversed_codes.cat.categories[::-1])
    predictor = compiled(model)
    for table in X, X.assign(town=reversed_codes).iloc[:, ::-1]:
        np.testing.assert_allclose(predictor.predict_proba(table), model.predict_proba(X), atol=1e-15)
        np.testing.assert_array_equal(predictor.predict(table), model.predict(X), strict=True)


def test_a_lightgbm_booster_that_is_still_training_has_its_unrounded_sigmoid():
    X = MODELS["lightgbm-regression"]()[1]
    options = {"objective": "binary", "sigmoid": 0.123456789, "verbose": -1, "num_threads": 1}
    for live in True, False:
        booster = lightgbm.train(options, lightgbm.Dataset(X, X[:, 1] > 0), 5, keep_training_booster=live)
        imported = import_model(booster)
        assert_same_answers(interpret(imported.model, X), library_answers(imported.oracle, X))


def test_xgboosts_oracle_is_the_object_itself_on_its_own_threads():
    model, X = fitted(xgboost.XGBRegressor, n_jobs=2)
    oracle = import_model(model).oracle
    model.get_booster().set_attr(best_iteration="0")
    np.testing.assert_array_equal(oracle.answers["predict"](X), model.predict(X, iteration_range=(0, 1)))
    assert '"nthread":"2"' in model.get_booster().save_config()
    with oracle.for_timing():
        assert '"nthread":"1"' in model.get_booster().save_config()
    assert '"nthread":"2"' in model.get_booster().save_config()


def test_the_plain_catboost_class_predicts_raw_scores():
    X = MODELS["catboost-binary"]()[1]
    model = catboost.CatBoost().load_model(blob=MODELS["catboost-binary"]()[0]._serialize_model())
    answers = interpret(import_model(model).model, X)
    assert_same_answers(answers, dict.fromkeys(["raw_scores", "predict"], model.predict(X)))
