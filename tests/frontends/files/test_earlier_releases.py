"""Files that real earlier releases saved give the answers that those releases gave."""

import json
import pickle

import numpy as np
import pytest
import sklearn
from sklearn.decomposition import NMF
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import flatwood
from flatwood.errors import ModelError, UnsupportedModelError
from flatwood.frontends import files, import_model, load_object, open_model
from flatwood.frontends.files.upgrades import sklearn as upgrades
from flatwood.frontends.files.upgrades.state import release_in
from flatwood_runtime import load
from tests.support.earlier_models import SCORED, answers_of, inputs, read_archive, takes_nan, target
from tests.support.interpreted import Interpreted

pytestmark = pytest.mark.filterwarnings("ignore")

FILES = read_archive()
INSTALLED = release_in(sklearn.__version__)[:2]
CASES = {name.partition("/")[0]: json.loads(FILES[name]) for name in FILES if name.endswith("answers.json")}
EARLIER = [name for name, saved in CASES.items() if release_in(saved["made_with"]["sklearn"])[:2] < INSTALLED]
# The models whose `predict` or `decision_function` is a sum of leaves.
TREES = "DecisionTree", "ExtraTree", "RandomForest", "GradientBoosting", "HistGradientBoosting"


def unpacked(name, tmp_path):
    (tmp_path / "model.pkl").write_bytes(FILES[f"{name}.pkl"])
    return tmp_path / "model.pkl"


def assert_answers(actual, expected, name, is_xgboost):
    for method, answer in expected.items():
        if name == "tied" and method == "predict_proba":  # 0 / 0 was NaN until 1.7, and is 0 now
            answer = np.nan_to_num(answer)
            actual = actual | {method: np.nan_to_num(actual[method])}
        if np.asarray(answer).dtype.kind != "f":
            np.testing.assert_array_equal(actual[method], answer, method)
            continue
        is_sum = name.startswith(TREES) or name in ("regressor", "stopped", "booster", "forest", "categories")
        # GradientBoostingClassifier starts from a logarithm, which each NumPy rounds its own way.
        has_link = (
            "poisson" in name
            or name.startswith("GradientBoostingC")
            or (method == "predict_proba" and "Boosting" in name)
        )
        is_exact, is_rounded = is_sum and not has_link, is_xgboost and name != "calibrated"
        tolerance = 0 if is_exact or "Scaler-float32" in name else 3e-7 if is_rounded else 1e-12
        np.testing.assert_allclose(actual[method], answer, tolerance, tolerance, err_msg=method)


def check_case(release, name, tmp_path):
    case = CASES[release]["cases"][name]
    X, expected = inputs(case["rows"])[SCORED], case["answers"]
    opened = open_model(unpacked(f"{release}/{name}", tmp_path))
    assert_answers(answers_of(opened.model, X), expected, name, "xgboost" in release)
    if "takes_nan" in case:
        assert takes_nan(opened.model, X) == case["takes_nan"]
    model = import_model(opened).model
    if case["rows"] not in ("texts", "records"):
        answers = {method: getattr(Interpreted(model), method)(X) for method in expected}
        assert_answers(answers, expected, name, "xgboost" in release)


def refusal_of(release, name):
    """What the refusal of a file says, if it is one that flatwood cannot read."""
    version = release_in(release)
    if "PassiveAggressive" in name and INSTALLED >= (1, 10):
        return "No module named .*_passive_aggressive"
    if name == "timestamps":
        return "integers above 2"
    if "codes" in name and version < (1, 4):
        return "has categorical_features"
    return "not tested on that release's KBinsDiscretizer" if "KBins" in name and version < (1, 1) else None


@pytest.mark.slow
@pytest.mark.parametrize("release", EARLIER)
def test_each_file_answers_as_its_release_did(release, tmp_path, monkeypatch):
    pytest.importorskip(release.partition("-")[0])
    failures, seen, restore = {}, set(), upgrades.restore
    monkeypatch.setattr(
        upgrades, "restore", lambda *given: seen.add(type(given[0]).__name__) or restore(*given)
    )
    for name in CASES[release]["cases"]:
        try:
            if refusal := refusal_of(release, name):
                with pytest.raises(UnsupportedModelError, match=refusal):
                    load_object(unpacked(f"{release}/{name}", tmp_path))
            else:
                check_case(release, name, tmp_path)
        except Exception as error:
            failures[name] = repr(error)
    assert not failures
    if release.startswith("sklearn"):
        tested = {name for name, first in upgrades.TESTED.items() if first <= release_in(release)}
        assert {name for name in tested if not refusal_of(release, name)} <= seen


def test_every_release_that_is_read_has_files():
    releases = {release_in(name)[:2] for name in CASES if name.startswith("sklearn")}
    assert releases == {files.OLDEST_UPGRADED, *((1, minor) for minor in range(files.NEWEST_UPGRADED[1]))}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "saver"),
    [
        ("sklearn-0.24.2/grid", "scikit-learn 0.24.2"),
        ("sklearn-1.0.2/tf-idf", "scikit-learn 1.0.2"),
        ("sklearn-1.2.2/AdaBoostClassifier-numbers-labels", "scikit-learn 1.2.2"),
        ("xgboost-0.90/classes-stopped", "XGBoost 0.90 and scikit-learn 0.24.2"),
    ],
)
def test_a_build_says_that_its_oracle_is_not_the_source(name, saver, tmp_path):
    report = flatwood.build(unpacked(name, tmp_path), tmp_path / "old.so", python=False)
    assert f"a stand-in for {saver}" in str(report)
    assert "oracle is not that library" in report.notes[0]
    case = CASES[name.partition("/")[0]]["cases"][name.partition("/")[2]]
    answers = answers_of(compiled := load(tmp_path / "old.so"), inputs(case["rows"])[SCORED])
    assert_answers(answers, case["answers"], name, "xgboost" in name)
    assert compiled.info["source"]["version"] == saver.split()[1]


def test_nan_is_refused_as_it_was_then(tmp_path):
    model = import_model(unpacked("sklearn-1.3.2/RandomForestRegressor-numbers-real", tmp_path)).model
    with pytest.raises(ValueError, match="refuses nan"):
        Interpreted(model).predict(inputs("gaps"))


@pytest.mark.parametrize("name", ["sklearn-0.24.2/soft", "sklearn-1.1.3/one-hot", "xgboost-1.2.1/classes"])
def test_an_upgraded_model_can_be_saved_again(name, tmp_path):
    model = load_object(path := unpacked(name, tmp_path))
    path.write_bytes(pickle.dumps(model))
    X = inputs("table" if "one-hot" in name else "numbers")
    assert answers_of(load_object(path), X) == answers_of(model, X)


def test_an_untested_class_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("sklearn.base.__version__", "1.2.2")
    model = make_pipeline(NMF(2), KNeighborsRegressor(algorithm="brute")).fit(
        inputs("numbers"), target("real")
    )
    (tmp_path / "model").write_bytes(pickle.dumps(model))
    with pytest.raises(UnsupportedModelError, match=r"1\.2\.2.*not tested.*KNeighborsRegressor.*NMF.*fit"):
        load_object(tmp_path / "model")


def test_the_allow_list_holds_for_earlier_releases_too(tmp_path):
    content = FILES["sklearn-0.24.2/log-target.pkl"]
    assert b"expm1" in content
    (tmp_path / "model").write_bytes(content.replace(b"expm1", b"loads"))
    with pytest.raises(UnsupportedModelError, match=r"names numpy\.loads.*--trust-pickle"):
        load_object(tmp_path / "model")


@pytest.mark.parametrize("name", ["xgboost-0.90/regressor", "xgboost-1.2.1/regressor"])
def test_damage_to_the_binary_format_is_found_before_xgboost_meets_it(name, tmp_path):
    children = np.array([1, 2], "<i4").tobytes()
    content = FILES[f"{name}.pkl"].replace(b"\xff" * 4 + children, b"\xff" * 4 + children[::-1], 1)
    (tmp_path / "model").write_bytes(content)
    with pytest.raises(ModelError, match="damaged: a child is outside"):
        load_object(tmp_path / "model")


def test_weights_that_round_to_one_share_still_give_the_heavier_class(tmp_path, monkeypatch):
    weights = np.array([1.9, np.nextafter(1.9, 2), 1.0])
    weights[2] = next(
        w for w in np.arange(1, 18) / 10 if len(set(weights[:2] / (weights[:2].sum() + w))) == 1
    )
    forest = RandomForestClassifier(1, bootstrap=False).fit(np.zeros((3, 1)), [0, 1, 2])
    forest[0].tree_.value[0, 0] = weights
    monkeypatch.setattr("sklearn.base.__version__", "1.3.2")
    # The tree has the installed release's arguments already.
    monkeypatch.setattr(upgrades.trees, "RELEASE", (1, 9))
    for model, label in (forest[0], 1), (forest, 0):
        (tmp_path / "model").write_bytes(pickle.dumps(model))
        assert load_object(tmp_path / "model").predict([[0]]) == [label]
