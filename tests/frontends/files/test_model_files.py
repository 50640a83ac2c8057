"""Pickle, joblib and skops files: what loads, and what is refused before it runs."""

import functools
import gzip
import pickle
import re
import zipfile

import joblib
import numpy as np
import pytest
import sklearn
import skops.io
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score, make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import import_model, load_object
from tests.support.interpreted import Interpreted
from tests.support.sklearn_models import MODELS, booster, categorical, numbers, target

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


def assert_loads(path, estimator, X):
    np.testing.assert_array_equal(load_object(path).predict(X.copy()), estimator.predict(X.copy()))


@pytest.mark.parametrize("name", [name for name in MODELS if name != "forest"])
def test_every_supported_model_loads_without_trust(name, tmp_path):
    estimator, X = MODELS[name]()
    (tmp_path / "model").write_bytes(pickle.dumps(estimator))
    assert_loads(tmp_path / "model", estimator, X)
    joblib.dump(estimator, tmp_path / "model")
    assert_loads(tmp_path / "model", estimator, X)


@pytest.mark.parametrize("name", ["hist-text-categories", "random-search", "nested", "table-lightgbm"])
@pytest.mark.parametrize("protocol", [2, 3, 5])
def test_pickle_protocols(name, protocol, tmp_path):
    estimator, X = MODELS[name]()
    (tmp_path / "model.txt").write_bytes(pickle.dumps(estimator, protocol))
    assert_loads(tmp_path / "model.txt", estimator, X)


@pytest.mark.parametrize("protocol", [0, 1])
def test_the_oldest_protocols(protocol, tmp_path):
    estimator, X = MODELS["standard"]()
    (tmp_path / "model").write_bytes(pickle.dumps(estimator, protocol))
    assert_loads(tmp_path / "model", estimator, X)
    assert import_model(tmp_path / "model").model.source.estimator == "Pipeline"


@pytest.mark.parametrize("method", ["zlib", "gzip", "bz2", "lzma", "xz"])
def test_compressed_joblib_files(method, tmp_path):
    estimator, X = MODELS["one-hot"]()
    joblib.dump(estimator, tmp_path / "model", compress=(method, 1))
    assert_loads(tmp_path / "model", estimator, X)


@pytest.mark.parametrize(
    "name", ["one-hot", "boosting", "hist-text-categories", "grid-search", "max-abs-xgboost"]
)
def test_skops_files(name, tmp_path):
    estimator, X = MODELS[name]()
    skops.io.dump(estimator, tmp_path / "model")
    assert_loads(tmp_path / "model", estimator, X)


def test_options_as_people_write_them(tmp_path):
    X = categorical().dropna()
    columns = make_column_transformer(
        (StandardScaler(), X.select_dtypes("number").columns),
        (StandardScaler(), make_column_selector(dtype_include=np.number)),
        ("passthrough", X.dtypes == np.int64),
        (OneHotEncoder(categories=[X.city.cat.categories], dtype=int), X.columns[-1:].astype(object)),
    )
    ridge = Ridge(random_state=np.random.RandomState(0))
    pipeline = make_pipeline(columns, ridge, memory=joblib.Memory(tmp_path / "cache", verbose=0))
    scoring = {"error": make_scorer(mean_absolute_error), "fit": "r2"}
    grid = {"ridge__alpha": np.logspace(0, 1, 2)}
    search = GridSearchCV(pipeline, grid, cv=TimeSeriesSplit(2), scoring=scoring, refit="fit").fit(X, X.hours)
    for save in joblib.dump, lambda model, path: path.write_bytes(pickle.dumps(model)):
        save(search, tmp_path / "model")
        assert_loads(tmp_path / "model", search, X)
        assert import_model(tmp_path / "model").model.schema.names == tuple(X.columns)


def test_boosters_fitted_on_tables_with_early_stopping(tmp_path):
    X, y = categorical(), target("texts")
    X["city"] = X["city"].cat.add_categories("-").fillna("-")
    lightgbm = booster("lightgbm", "LGBMClassifier", early_stopping_rounds=2).fit(X, y, eval_set=[(X, y)])
    xgboost = booster("xgboost", "XGBRegressor", early_stopping_rounds=2, enable_categorical=True)
    xgboost.fit(X, target("real"), eval_set=[(X, target("real"))], verbose=False)
    catboost = booster("catboost", "CatBoostClassifier", cat_features=["city"]).fit(X, y, eval_set=(X, y))
    for model in lightgbm, lightgbm.booster_, xgboost, catboost:
        joblib.dump(model, tmp_path / "model")
        assert_loads(tmp_path / "model", model, X)


@pytest.mark.parametrize("name", ["RankSVM", "LinearRanker", "ForestRanker", "BaggedBoostingRanker"])
def test_our_own_rankers(name, tmp_path):
    from flatwood import ranking

    ranker = getattr(ranking, name)()
    ranker.set_params(**{"n_estimators": 12} if hasattr(ranker, "n_estimators") else {})
    ranker.fit(numbers(), target("three"), qid=np.arange(len(numbers())) // 10)
    joblib.dump(ranker, tmp_path / "model")
    assert_loads(tmp_path / "model", ranker, numbers())
    assert import_model(tmp_path / "model").model.schema.n_inputs == 6


@pytest.mark.skipif(not hasattr(LogisticRegression, "set_callbacks"), reason="this release has no callbacks")
def test_scikit_learns_own_callbacks_are_left_out(tmp_path):
    from sklearn.callback import ProgressBar

    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(numbers(), target("three"))
    model[-1].set_callbacks(ProgressBar())
    joblib.dump(model, tmp_path / "model")
    assert b"ProgressBar" in (tmp_path / "model").read_bytes()
    assert_loads(tmp_path / "model", model, numbers())
    assert b"ProgressBar" not in pickle.dumps(load_object(tmp_path / "model"))
    assert import_model(tmp_path / "model").model.schema.n_inputs == 6


def test_a_loaded_model_can_be_saved_again(tmp_path):
    estimator, X = MODELS["hist-text-categories"]()
    joblib.dump(estimator, tmp_path / "first")
    joblib.dump(load_object(tmp_path / "first"), tmp_path / "second")
    assert_loads(tmp_path / "second", estimator, X)


class LeavesAFile:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return np.save, (self.path, 0)


@pytest.mark.parametrize("dump", [joblib.dump, lambda model, path: path.write_bytes(pickle.dumps(model))])
@pytest.mark.parametrize("wrap", [lambda item: item, lambda item: np.array([item], object)])
def test_other_names_are_refused_before_they_run(dump, wrap, tmp_path):
    dump(wrap(LeavesAFile(tmp_path / "ran.npy")), tmp_path / "model")
    with pytest.raises(UnsupportedModelError, match=r"names numpy\.save.*--trust-pickle"):
        import_model(tmp_path / "model")
    assert not (tmp_path / "ran.npy").exists()
    load_object(tmp_path / "model", trust_pickle=True)
    assert (tmp_path / "ran.npy").exists()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pickle.dumps(functools.partial(dict, a=1)), r"functools\.partial\(dict\)"),
        (pickle.dumps(Ridge().fit), "attribute 'fit' of a Ridge"),
        (b"\x80\x02csklearn.pipeline\nParallel\n.", r"sklearn\.pipeline\.Parallel"),
        (b"\x80\x02csklearn.pipeline\nPipeline.fit\n.", r"Pipeline\.fit"),
        (b"\x80\x02csklearn.pipeline\nPipeline\nN}\x86b.", "change a class"),
    ],
)
def test_allowed_names_lead_to_no_others(data, message, tmp_path):
    (tmp_path / "model").write_bytes(data)
    with pytest.raises(ModelError, match=message):
        load_object(tmp_path / "model")


def test_a_file_cannot_call_its_scorer(tmp_path):
    X = numbers()

    class Scoring:
        def __reduce__(self):
            return make_scorer(mean_absolute_error), (Ridge().fit(X, target("real")), X, target("real"))

    (tmp_path / "model").write_bytes(pickle.dumps(Scoring()))
    assert load_object(tmp_path / "model", trust_pickle=True) > 0
    with pytest.raises(ModelError, match="not callable"):
        load_object(tmp_path / "model")


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(max_iter=2, early_stopping=True, scoring="roc_auc"),
        TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(f1_score, pos_label=0), cv=2),
    ],
)
def test_models_that_were_fitted_with_a_scorer(model, tmp_path):
    X = numbers()
    model.fit(X, (target("real") > np.median(target("real"))) * 1)
    joblib.dump(model, tmp_path / "model")
    assert_loads(tmp_path / "model", model, X)
    for source in model, tmp_path / "model":
        np.testing.assert_array_equal(Interpreted(import_model(source).model).predict(X), model.predict(X))


def test_a_skops_files_scorer_cannot_be_called_either(tmp_path):
    X = numbers()
    search = GridSearchCV(Ridge(), {"alpha": [1, 2]}, cv=2, scoring="r2").fit(X, target("real"))
    skops.io.dump(search, tmp_path / "model")
    assert_loads(tmp_path / "model", search, X)
    assert not callable(load_object(tmp_path / "model").scorer_)


def test_a_skops_file_has_the_same_allow_list(tmp_path):
    skops.io.dump({"function": re.escape}, tmp_path / "model")
    with pytest.raises(UnsupportedModelError, match=r"names re\.escape"):
        load_object(tmp_path / "model")
    assert load_object(tmp_path / "model", trust_pickle=True) == {"function": re.escape}


def save_as_version(name, version, path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", version)
        path.write_bytes(pickle.dumps(MODELS[name]()[0]))


@pytest.mark.parametrize(("name", "version"), [("tree", "0.23.2"), ("tree", "9.0.0"), ("ada-texts", "0.22")])
def test_another_version_is_refused_with_both_named(name, version, tmp_path, monkeypatch):
    save_as_version(name, version, tmp_path / "model", monkeypatch)
    both = f"saved by scikit-learn {version}, and {sklearn.__version__} is installed"
    with pytest.raises(UnsupportedModelError, match=both):
        import_model(tmp_path / "model")


def test_a_module_that_has_gone_is_blamed_on_the_version(tmp_path, monkeypatch):
    save_as_version("tree", "1.3.2", tmp_path / "model", monkeypatch)
    data = (tmp_path / "model").read_bytes()
    (tmp_path / "model").write_bytes(data.replace(b"sklearn.tree._classes", b"sklearn.tree._removed"))
    with pytest.raises(UnsupportedModelError, match=r"saved by scikit-learn 1\.3\.2, and"):
        import_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"age,hours\n1,2\n", "is not a model file"),
        (b"\x89PNG\r\n\x1a\n", "is not a model file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (gzip.compress(b"tree\nversion=v4\n", mtime=0), "decompress it first"),
        (pickle.dumps({"model": 1}), "got an object of type dict"),
        (b"PK\x03\x04 cut short", "truncated or damaged"),
    ],
)
def test_unrelated_files(data, message, tmp_path):
    (tmp_path / "model.pkl").write_bytes(data)
    with pytest.raises(ModelError, match=message):
        import_model(tmp_path / "model.pkl")


def test_missing_files_folders_and_archives(tmp_path):
    with pytest.raises(ModelError, match=r"cannot read .*absent\.pkl: No such file"):
        import_model(str(tmp_path / "absent.pkl"))
    with pytest.raises(ModelError, match="is a folder"):
        import_model(tmp_path)
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("model.pkl", b"")
    with pytest.raises(ModelError, match="unpack it first"):
        import_model(tmp_path / "model.zip")


@settings(max_examples=40)
@given(share=st.floats(0.01, 0.999), compress=st.sampled_from([0, 1, ("gzip", 1)]))
def test_a_truncated_file_is_called_that(share, compress, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "truncated"
    joblib.dump(MODELS["tree-texts"]()[0], path, compress=compress)
    data = path.read_bytes()
    # joblib's zlib reader does not miss the stream's last four bytes, which hold nothing of the model.
    path.write_bytes(data[: int((len(data) - 5) * share)])
    with pytest.raises(ModelError, match="truncated or damaged"):
        import_model(path)
