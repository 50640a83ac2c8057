"""Files built with --explain, as users meet them."""

import ctypes
import importlib.util
import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.ensemble import RandomForestRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

import flatwood
from flatwood import checking
from flatwood.errors import MismatchError
from flatwood.frontends import import_model
from flatwood.lowering.shap import tables as lowering
from flatwood.tools import prediction
from flatwood_runtime import load
from tests.support import booster_models
from tests.support.commands import run
from tests.support.contributions import assert_close, library_values
from tests.support.native import build_unchecked

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def explained(tmp_path_factory):
    """Three classes, from a table with categories and missing values."""
    folder = tmp_path_factory.mktemp("explained")
    kind = booster_models.lightgbm.LGBMClassifier
    model, X = booster_models.fitted(kind, "three words", booster_models.table, min_data_per_group=5)
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    X.to_csv(folder / "rows.csv", index=False)
    outcome = run("compile", folder / "model.pkl", "-o", folder / "explained.so", "--explain")
    assert outcome.code == 0
    assert "SHAP values add up on" in outcome.out
    return model, X, folder / "explained.so"


def test_the_module_and_the_loaded_file_give_the_values_of_the_library(explained):
    model, X, path = explained
    spec = importlib.util.spec_from_file_location("explained", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    for predictor in module, load(path):
        assert predictor.shap_values(X).shape == (len(X), 5, 3)
        assert_close(predictor.shap_values(X), predictor.expected_value_, library_values(model, X))


def test_the_c_api_gives_the_expected_value_and_takes_only_doubles(explained):
    library, shap_values, float32, float64, bad_argument = ctypes.CDLL(str(explained[2])), 6, 0, 1, 1
    library.flatwood_expected_value.restype = ctypes.POINTER(ctypes.c_double)
    assert library.flatwood_expected_value()[:3] == load(explained[2]).expected_value_.tolist()
    assert library.flatwood_output_width(shap_values) == 15
    no_rows = (ctypes.c_int64 * 10)(0, 0, 0, 5)
    assert library.flatwood_score(shap_values, no_rows, None, float64, None, None) == 0
    assert library.flatwood_score(shap_values, no_rows, None, float32, None, None) == bad_argument


def test_predict_writes_contributions_as_lightgbm_lays_them_out(explained, monkeypatch):
    model, X, path = explained
    monkeypatch.setattr(prediction, "MAX_ANSWERS", 1000)
    outcome = run("predict", path, path.with_name("rows.csv"), "--explain")
    written = pd.read_csv(io.StringIO(outcome.out), header=None)
    np.testing.assert_allclose(written, model.predict(X, pred_contrib=True), rtol=0, atol=1e-12)
    outcome = run("predict", path, path.with_name("rows.csv"), "--explain", "--method", "predict_proba")
    assert (outcome.code, "raw scores" in outcome.err) == (2, True)


def test_members_that_compare_in_different_types_behind_a_scaler(tmp_path):
    X, y = booster_models.numbers(nan=False)
    members = [("a", RandomForestRegressor(3, random_state=0)), ("b", booster_models.unfitted(LGBMRegressor))]
    model = make_pipeline(StandardScaler(), VotingRegressor(members, weights=[1, 3])).fit(X, y)
    predictor = flatwood.compile(model, tmp_path / "vote.so", python=False, strategy="walk", explain=True)
    for rows in X[:30], X[:30].astype(np.float32):
        first, second = (library_values(member, model[0].transform(rows)) for member in model[1].estimators_)
        wanted = [(a + 3 * b) / 4 for a, b in zip(first, second, strict=True)]
        assert_close(predictor.shap_values(rows), predictor.expected_value_, wanted)
    assert predictor.shap_values(X).shape == X.shape
    assert isinstance(predictor.expected_value_, float)
    X[35, 2] = np.inf
    with pytest.raises(ValueError, match="row 35, column 2"):
        predictor.shap_values(X)


def test_a_file_built_without_it_says_how_to_get_it(tmp_path, monkeypatch):
    model, X = booster_models.MODELS["lightgbm-regression"]()
    predictor = build_unchecked(model, tmp_path, monkeypatch, "if-else")[0]
    for name in "shap_values", "expected_value_":
        with pytest.raises(AttributeError, match="compile it with --explain"):
            getattr(predictor, name)
    np.savetxt(tmp_path / "rows.csv", X, delimiter=",")
    outcome = run("predict", tmp_path / "model.so", tmp_path / "rows.csv", "--explain")
    assert (outcome.code, "compiled without --explain" in outcome.err) == (2, True)
    assert ctypes.CDLL(str(tmp_path / "model.so")).flatwood_output_width(6) == 0


def test_a_refused_model_leaves_no_file(tmp_path):
    model = make_pipeline(Normalizer(), Ridge()).fit(*booster_models.numbers(nan=False))
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(model))
    outcome = run("compile", tmp_path / "model.pkl", "-o", tmp_path / "ridge.so", "--explain", "--no-python")
    assert (outcome.code, "several columns" in outcome.err) == (1, True)
    assert not (tmp_path / "ridge.so").exists()


def test_the_check_notices_values_that_add_up_but_are_wrong(explained):
    imported = import_model(explained[0])
    forest = imported.model.forests[0]
    cover = forest.cover.copy()
    cover[-1] *= 1.001
    other = replace(imported, model=replace(imported.model, scorers=(replace(forest, cover=cover),)))
    with pytest.raises(MismatchError, match="shap_values differ from the reference"):
        checking.check(checking.prepare(other), explained[2])


def test_a_rule_that_is_not_exact_fails_the_build(tmp_path, monkeypatch):
    monkeypatch.setattr(lowering, "_most_features", lambda ensemble, _: np.ones(ensemble.forest.n_trees, int))
    model, _ = booster_models.MODELS["lightgbm-regression"]()
    with pytest.raises(MismatchError, match="shap_values do not add up"):
        flatwood.compile(model, tmp_path / "wrong.so", python=False, strategy="if-else", explain=True)
