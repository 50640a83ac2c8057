"""Boosters in pickle, joblib and skops files: their callbacks, their releases, and damage."""

import json
import logging
import pickle
import zipfile
from copy import deepcopy

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
import skops.io
import xgboost
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flatwood
from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import import_model, load_object
from tests.support.booster_models import MODELS, fitted, held_out, numbers, release_of, unfitted
from tests.support.commands import run
from tests.support.runtime_models import import_file

pytestmark = pytest.mark.filterwarnings("ignore")


def dump(model, path):
    path.write_bytes(pickle.dumps(model))


SAVERS = [dump, joblib.dump, skops.io.dump]


def assert_loads(save, model, X, path):
    save(model, path)
    np.testing.assert_array_equal(load_object(path).predict(X), model.predict(X))
    import_model(path)


@pytest.mark.parametrize("save", SAVERS)
def test_xgboosts_own_callbacks_need_no_trust(save, tmp_path):
    callbacks = [
        xgboost.callback.EvaluationMonitor(),
        xgboost.callback.EarlyStopping(rounds=2, save_best=True),
        xgboost.callback.TrainingCheckPoint(tmp_path),
    ]
    fit = {"eval_set": [held_out("value")], "verbose": False}
    assert_loads(save, *fitted(xgboost.XGBRegressor, fit=fit, callbacks=callbacks), tmp_path / "model")


@pytest.mark.skipif(release_of(xgboost) < (3, 0), reason="the monitor takes a logger from 3.0 on")
@pytest.mark.parametrize("logger", [print, logging.info, logging.getLogger("training").info])
def test_a_monitor_may_have_a_logger(logger, tmp_path):
    callbacks = [xgboost.callback.EvaluationMonitor(logger=logger)]
    assert_loads(dump, *fitted(xgboost.XGBRegressor, callbacks=callbacks), tmp_path / "model")


def test_a_schedule_of_the_users_own_is_code_and_needs_trust(tmp_path):
    callbacks = [xgboost.callback.LearningRateScheduler(np.cos)]
    dump(unfitted(xgboost.XGBRegressor, callbacks=callbacks), tmp_path / "model")
    with pytest.raises(UnsupportedModelError, match=r"names numpy\S*\.(cos|_ufunc_reconstruct).*--trust"):
        load_object(tmp_path / "model")


class OwnClassifier(lightgbm.LGBMClassifier):
    pass


@pytest.mark.parametrize("cls", [lightgbm.LGBMClassifier, OwnClassifier])
@pytest.mark.parametrize("is_from_4_7", [False, True])
def test_a_lightgbm_classifier_gives_scores_only_if_its_own_release_did(cls, is_from_4_7, tmp_path):
    model = cls(n_estimators=2, verbose=-1).fit(np.arange(60)[:, None], np.arange(60) > 29)
    vars(model).pop("_fitted_with_feature_names", None)
    vars(model).update({"_fitted_with_feature_names": False} if is_from_4_7 else {})
    for _ in range(2):  # it can be saved again
        dump(model, tmp_path / "model")
        model = load_object(tmp_path / "model", trust_pickle=cls is OwnClassifier)
        assert isinstance(model, cls)
        assert hasattr(deepcopy(model), "decision_function") == is_from_4_7
    assert ("decision_function" in import_model(model).model.outputs) == is_from_4_7


def test_an_earlier_dask_classifier_gives_no_scores_either(tmp_path):
    pytest.importorskip("distributed")
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(
        np.arange(60)[:, None], np.arange(60) > 29
    )
    vars(model).pop("_fitted_with_feature_names", None)
    model.__class__ = lightgbm.DaskLGBMClassifier
    dump(model, tmp_path / "model")
    assert "decision_function" not in import_model(tmp_path / "model").model.outputs


@pytest.mark.slow
def test_an_early_lightgbm_rounds_a_table_that_has_booleans(tmp_path, monkeypatch):
    X = pd.DataFrame({"size": np.repeat([0.1, 0.2], 30), "flag": np.arange(60) % 2 == 0})
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, X["size"]), 2)
    state = {key: getattr(booster, key) for key in ("best_iteration", "best_score", "pandas_categorical")}
    state["handle"] = booster.model_to_string().replace("version=v4", "version=v3")
    with monkeypatch.context() as patch:
        patch.setattr(lightgbm.Booster, "__getstate__", lambda _: state)
        dump(booster, tmp_path / "model")
    compiled = flatwood.compile(tmp_path / "model", tmp_path / "model.so", data=X)
    rows = X.assign(size=0.15)  # which float32 puts above the threshold
    rounded, exact = (booster.predict(rows.astype(kind)) for kind in (np.float32, np.float64))
    assert (rounded != exact).all()
    for predictor in compiled, import_file(tmp_path / "model.so"), load_object(tmp_path / "model"):
        for _ in range(2):
            np.testing.assert_array_equal(predictor.predict(rows), rounded)
            np.testing.assert_array_equal(predictor.predict(rows.astype(float)), exact)
    for predictor in compiled, import_file(tmp_path / "model.so"):
        assert predictor.predict_one({"size": 0.15, "flag": True}) == rounded[0]


def test_lightgbms_own_callbacks_and_a_model_that_was_trained_further_need_no_trust(tmp_path):
    first, X = MODELS["lightgbm-regression"]()
    model, _ = fitted(lightgbm.LGBMRegressor, fit={"init_model": first})
    callbacks = [lightgbm.early_stopping(2), lightgbm.log_evaluation(), lightgbm.record_evaluation({})]
    model.set_params(callbacks=[*callbacks, lightgbm.reset_parameter(learning_rate=[0.1])])
    assert_loads(dump, model, X, tmp_path / "model")


def damage(path, old, new):
    """Replace some bytes with as many others. An archive gets the checksums for them."""
    if not zipfile.is_zipfile(path):
        assert old in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(old, new, 1))
        return
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(old, new, 1))


@pytest.mark.parametrize("trusted", [False, True])
@pytest.mark.parametrize("save", SAVERS)
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("lightgbm-regression", b"leaf_value=", b"leaf_vblue="),
        ("lightgbm-regression", b"num_leaves=12", b"num_leaves=92"),
        ("lightgbm-regression", b"tree_sizes=1", b"tree_sizes=9"),
        ("lightgbm-regression", b"shrinkage=0.1", b"shrinkage=zzz"),
        ("xgboost-squarederror", b"\0\0\0\x01\0\0\0\x03\0\0\0\x05", b"\x70\0\0\x01\0\0\0\x03\0\0\0\x05"),
        ("lightgbm-regression", b"[two_round: 0]", b"[two_round- 0]"),
        ("lightgbm-regression", b"[0:6]", b"[0:h]"),
        ("xgboost-squarederror", b"tree_info", b"tree_inf0"),
        ("catboost-binary", b"CBM1", b"CBM\0"),
        ("catboost-binary", b"\x04\0\0\0" * 4, b"\x04\0\0\0" * 3 + b"\x0e\0\0\0"),
    ],
)
def test_damage_is_found_before_the_library_meets_it(name, old, new, save, trusted, tmp_path):
    save(make_pipeline(MODELS[name]()[0]), tmp_path / "damaged")
    damage(tmp_path / "damaged", old, new)
    with pytest.raises(
        ModelError, match=r"cannot load \S*damaged: the (model is damaged|\w+ model has the unk)"
    ):
        load_object(tmp_path / "damaged", trusted)


def test_the_parameters_of_another_lightgbm_load_quietly(tmp_path, capfd):
    dump(MODELS["lightgbm-regression"]()[0], tmp_path / "model")
    damage(tmp_path / "model", b"[two_round: 0]", b"[six_round: 0]")
    lightgbm.Dataset(np.eye(2), params={"verbose": 0}).construct()  # the level is one for the whole process
    capfd.readouterr()
    load_object(tmp_path / "model")
    assert not capfd.readouterr().out


@pytest.mark.parametrize(("writer", "reader"), [("40.1.0", "3.5.0"), ("3.4.0", "3.2.0"), ("3.2.0", "3.4.0")])
def test_a_pickle_that_the_installed_xgboost_would_misread_is_refused(writer, reader, tmp_path, monkeypatch):
    model, _ = fitted(xgboost.XGBRegressor, objective="reg:quantileerror", quantile_alpha=[0.4, 0.6])
    booster, version = model.get_booster(), [*map(int, writer.split("."))]
    saved = {"Model": json.loads(booster.save_raw("json")) | {"version": version}, "Config": {}}
    monkeypatch.setattr(xgboost, "__version__", reader)
    monkeypatch.setattr(xgboost.Booster, "__getstate__", lambda _: {"handle": json.dumps(saved).encode()})
    dump(booster, tmp_path / "model")
    with pytest.raises(UnsupportedModelError, match=f"saved by XGBoost {writer}.*install xgboost=={writer}"):
        load_object(tmp_path / "model")


@pytest.mark.parametrize("save", SAVERS)
def test_inspect_names_the_releases_that_saved_a_file(save, tmp_path, monkeypatch):
    model = make_pipeline(StandardScaler(), unfitted(xgboost.XGBRegressor)).fit(*numbers())
    patched = f"{'.'.join(map(str, release_of(sklearn)))}.99"
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", patched)
        save(model, tmp_path / "model")
    info = flatwood.inspect(tmp_path / "model")
    assert info["saved_by"] == {"scikit-learn": patched, "XGBoost": xgboost.__version__}
    report = run("inspect", tmp_path / "model").out
    assert f"saved by      scikit-learn {patched}, XGBoost {xgboost.__version__}\n" in report
