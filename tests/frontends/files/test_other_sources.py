"""Models in containers and MLflow folders, users' own modules, and formats that are refused by name."""

import gzip
import json
import pickle
import sys
import zipfile
from collections import namedtuple
from importlib import import_module

import joblib
import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import Lasso, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from flatwood.data.files import DataFile
from flatwood.errors import ModelError, UnsupportedModelError, UsageError
from flatwood.frontends import import_model, load_object, open_model
from tests.support.commands import run
from tests.support.earlier_models import SCORED, inputs, read_archive, target
from tests.support.interpreted import Interpreted

pytestmark = pytest.mark.filterwarnings("ignore")

X, Y = inputs("numbers"), target("real")
RIDGE, LASSO, SCALER = Ridge().fit(X, Y), Lasso().fit(X, Y), StandardScaler().fit(X)
LOGGED = {name[7:]: content for name, content in read_archive().items() if name.startswith("mlflow/")}


@pytest.mark.parametrize(
    "container",
    [
        {"model": RIDGE, "columns": ["a", "b"], "auc": np.float64(0.9), "rows": inputs("categories")},
        (["a", "b"], RIDGE),
        {"best": RIDGE, "all": [RIDGE], "kind": Ridge},
    ],
)
def test_the_only_model_is_found_without_a_key(container, tmp_path):
    joblib.dump(container, tmp_path / "bundle")
    opened = open_model(tmp_path / "bundle")
    assert (opened.model.coef_ == RIDGE.coef_).all()
    assert not opened.notes


def test_a_key_chooses_among_several():
    bundle = {"a": RIDGE, "folds": [SCALER, LASSO], "pair": namedtuple("Pair", "first n")(LASSO, 2)}
    with pytest.raises(ModelError, match=r"'a' \(Ridge\), 'folds\.1' \(Lasso\).*--key"):
        open_model(bundle)
    for key, model in {
        "a": RIDGE,
        "folds.1": LASSO,
        "folds.0": SCALER,
        "pair.first": LASSO,
        "pair": LASSO,
    }.items():
        assert open_model(bundle, key=key).model is model
    assert open_model([RIDGE, LASSO], key=1).model is LASSO
    with pytest.raises(UsageError, match=r"expected a --key among 'a'.*got 'b'"):
        open_model(bundle, key="b")
    with pytest.raises(UsageError, match="leave out --key"):
        open_model(RIDGE, key="a")


@pytest.mark.parametrize("bundle", [{"scaler": SCALER, "model": RIDGE}, {"scaler": SCALER, "model": [RIDGE]}])
def test_a_step_beside_the_model_is_not_left_out_in_silence(bundle):
    assert "not 'scaler' (StandardScaler)" in import_model(bundle, key="model").notes[0]
    assert "not 'scaler' (StandardScaler)" in import_model(bundle).notes[0]


def logged(name, tmp_path):
    for member, content in LOGGED.items():
        if member.startswith(f"{name}/"):
            (tmp_path / member.partition("/")[2]).write_bytes(content)
    return tmp_path


@pytest.mark.parametrize("name", sorted({name.partition("/")[0] for name in LOGGED}))
def test_mlflow_folders(name, tmp_path):
    model = Interpreted(import_model(logged(name, tmp_path)).model)
    for method, answer in json.loads((tmp_path / "expected.json").read_text()).items():
        np.testing.assert_allclose(getattr(model, method)(inputs("named")[SCORED]), answer, 1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  sklearn:", "  keras:", "flavour python_function, keras, and flatwood reads"),
        ("pickled_model: ", "pickled_model: ../", "outside its folder"),
        ("pickled_model: ", "pickled_model: absent-", "cannot read .*absent-model"),
        ("flavors:", "tastes:", "names no flavours"),
    ],
)
def test_mlflow_folders_that_are_refused(old, new, message, tmp_path):
    description = logged("sklearn-pickle", tmp_path) / "MLmodel"
    description.write_text(description.read_text().replace(old, new))
    with pytest.raises(ModelError, match=message):
        import_model(description)


def test_bytecode_of_another_python_is_refused_before_it_runs(tmp_path):
    cloudpickle = pytest.importorskip("cloudpickle")
    content = cloudpickle.dumps(root := lambda x: x.real**0.5)
    (tmp_path / "model").write_bytes(content)
    assert load_object(tmp_path / "model", trust_pickle=True)(4) == 2
    # As if the caches had other sizes.
    code = root.__code__.co_code
    (tmp_path / "model").write_bytes(content.replace(code, code.replace(b"\0" * 4, b"\0\0", 1) + b"\0\0"))
    with pytest.raises(UnsupportedModelError, match="bytecode of another Python"):
        load_object(tmp_path / "model", trust_pickle=True)


def test_functions_in_a_cloudpickle_need_trust_and_their_own_python(tmp_path):
    cloudpickle = pytest.importorskip("cloudpickle")
    folder = logged("sklearn-cloudpickle", tmp_path)
    (folder / "model.pkl").write_bytes(cloudpickle.dumps(FunctionTransformer(lambda rows: rows + 1)))
    with pytest.raises(UnsupportedModelError, match="--trust-pickle"):
        load_object(folder / "model.pkl")
    assert load_object(folder / "model.pkl", trust_pickle=True).func(1) == 2
    (folder / "MLmodel").write_text(
        (folder / "MLmodel").read_text().replace("python_version: 3.11", "python_version: 3.9")
    )
    with pytest.raises(UnsupportedModelError, match=r"bytecode of Python 3\.9"):
        open_model(folder, trust_pickle=True)


@pytest.fixture
def own_module(tmp_path, monkeypatch):
    """A pickle of a class from project/my_models.py, which is not importable."""
    (project := tmp_path / "project").mkdir()
    (project / "my_models.py").write_text("import sklearn.linear_model as m\nclass Mine(m.Ridge): pass\n")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(project)
        (tmp_path / "mine.pkl").write_bytes(pickle.dumps(import_module("my_models").Mine().fit(X, Y)))
    del sys.modules["my_models"]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each not in ("", ".")])
    yield tmp_path / "mine.pkl"
    sys.modules.pop("my_models", None)


def test_a_users_module_is_imported_from_the_current_folder_once_trusted(own_module, monkeypatch):
    assert (
        "module my_models, which is neither installed nor in the current"
        in run("inspect", own_module, "--trust-pickle").err
    )
    monkeypatch.chdir("project")
    before = list(sys.path)
    assert "--trust-pickle" in run("inspect", own_module).err
    assert "my_models" not in sys.modules
    assert "Mine" in run("inspect", own_module, "--trust-pickle").out
    assert sys.path == before


def test_the_code_in_an_mlflow_folder_is_imported_once_trusted(own_module, tmp_path):
    description = logged("sklearn-pickle", tmp_path) / "MLmodel"
    description.write_text(description.read_text().replace("code: null", "code: 'project' "))
    own_module.replace("model.pkl")
    with pytest.raises(UnsupportedModelError, match="--trust-pickle"):
        import_model(tmp_path)
    assert import_model(tmp_path, trust_pickle=True).model.source.estimator == "Mine"


def test_a_class_of_the_script_that_saved_the_file(tmp_path, monkeypatch):
    mine = type("Mine", (Ridge,), {"__module__": "__main__"})
    with monkeypatch.context() as patch:
        patch.setattr(sys.modules["__main__"], "Mine", mine, raising=False)
        (tmp_path / "model").write_bytes(pickle.dumps(mine().fit(X, Y)))
        assert import_model(tmp_path / "model", trust_pickle=True).model.source.estimator == "Mine"
    for is_trusted in False, True:
        with pytest.raises(UnsupportedModelError, match=r"trust_pickle=True\) where Mine is defined"):
            import_model(tmp_path / "model", is_trusted)


def test_numpys_plain_functions_need_no_trust(tmp_path):
    joblib.dump(make_pipeline(FunctionTransformer(np.log1p), Ridge()), tmp_path / "model")
    assert load_object(tmp_path / "model")[0].func is np.log1p


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (b'<?xml version="1.0"?>\n<!-- exported -->\n<PMML version="4.4">', "PMML"),
        (b"\x08\x08\x12\x08skl2onnx\x1a\x061.17.0", "ONNX"),
        (b"\x89HDF\r\n\x1a\n\0\0", "Keras"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (gzip.compress(b"X\n\0\0\0\x03\0\x04\x03\x01", mtime=0), "R's"),
        (b"\xac\xed\0\x05sr", "Java"),
        (["archive/data.pkl", "archive/version"], "PyTorch"),
        (["config.json", "model.weights.h5"], "Keras"),
        (["model.ini", "trees/t00_000.bin"], "H2O"),
    ],
)
def test_other_formats_are_refused_by_name(content, name, tmp_path):
    if isinstance(content, bytes):
        (tmp_path / "model").write_bytes(content)
    else:
        with zipfile.ZipFile(tmp_path / "model", "w") as archive:
            for member in content:
                archive.writestr(member, b"")
    with pytest.raises(UnsupportedModelError, match=f"{name}.*which flatwood does not read"):
        import_model(tmp_path / "model")


def test_a_tensorflow_folder_is_refused_by_name(tmp_path):
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(UnsupportedModelError, match="TensorFlow SavedModel"):
        import_model(tmp_path)


@pytest.mark.slow
def test_every_command_takes_a_key_and_an_mlflow_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(logged("sklearn-pickle", tmp_path))
    joblib.dump({"a": RIDGE, "b": LASSO}, "model.pkl")
    rows = [
        f"{int(y)} qid:{n // 8} 1:{a} 2:{b} 3:{c}\n"
        for n, (y, (a, b, c)) in enumerate(zip(Y, X, strict=True))
    ]
    (tmp_path / "rows.svm").write_text("".join(rows))
    assert "is the model itself" in run("compile", ".", "-o", "model.pkl", "--no-python", "--key", "b").err
    assert "Lasso" in run("compile", ".", "-o", "b.so", "--no-python", "--key", "b").out
    assert "Lasso" in run("inspect", ".", "--key", "b").out
    assert [run("verify", ".", "b.so", "--key", key).code for key in "ab"] == [1, 0]
    assert run("bench", "b.so", "--against", ".", "--key", "b", "--seconds", 0, "--batch", 1).code == 0
    assert run("evaluate", ".", "--data", "rows.svm", "--key", "b").code == 0
    shrink = "shrink", ".", "--data", "rows.svm", "--valid", "rows.svm", "-o", "small.pkl", "--key", "b"
    assert "this Lasso has no trees" in run(*shrink).err


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("imblearn.over_sampling", "SMOTE"),
        ("category_encoders", "TargetEncoder"),
        ("feature_engine.outliers", "Winsorizer"),
        ("sklearn.preprocessing", "SplineTransformer"),
    ],
)
def test_other_libraries_steps_need_no_trust(module, name, tmp_path):
    step, is_sampler = getattr(pytest.importorskip(module), name)(), name == "SMOTE"
    rows = inputs("table")[["pay", "kind"]] if "encoders" in module else inputs("named")
    pipeline = import_module("imblearn.pipeline").make_pipeline if is_sampler else make_pipeline
    joblib.dump(model := pipeline(step, Ridge()).fit(rows, (Y > 5) * 1), tmp_path / "model")
    compiled = Interpreted(import_model(tmp_path / "model").model)
    np.testing.assert_allclose(compiled.predict(rows), model.predict(rows), 1e-9, 1e-12)


class AddsRatio(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.is_fitted_ = True
        return self

    def transform(self, X):
        return X.assign(ratio=X["pay"] / X["hours"])


def test_a_data_file_names_the_columns_that_a_users_step_does_not_record(tmp_path):
    rows = inputs("named")
    model = make_pipeline(AddsRatio(), Ridge()).fit(rows, Y)
    del model[-1].feature_names_in_  # as before scikit-learn 1.0
    rows.assign(label=Y).to_csv(tmp_path / "rows.csv")
    data = DataFile(tmp_path / "rows.csv", ignore=["label"])
    assert import_model(model, data=data).model.schema.names == tuple(rows.columns)
