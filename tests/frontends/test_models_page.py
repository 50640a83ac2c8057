"""The table in docs/models.md lists what the front ends take, no more and no less."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import BaseEstimator

from flatwood import ranking
from flatwood.frontends import import_model, ranklib, registry
from flatwood.frontends.sklearn.release import RELEASE
from tests.support import sklearn_models

PAGE = Path(__file__).parents[2] / "docs" / "models.md"


def listed(library):
    table = PAGE.read_text().split("## Models and steps")[1].split("\n## ")[0]
    rows = [line for line in table.splitlines() if line.startswith(f"| {library} |")]
    return set(re.findall(r"`([^`]+)`", " ".join(rows)))


def test_scikit_learn():
    import_module("flatwood.frontends.sklearn")
    ours = (name for name, _ in registry.CONVERTERS if re.match("sklearn.(?!feature_extraction)", str(name)))
    assert listed("scikit-learn") == {name.rpartition(".")[2] for name in ours}


def test_each_scikit_learn_class_has_an_example_that_the_tests_compare():
    examples = [make()[0] for make in sklearn_models.MODELS.values()]
    parts = [part for example in examples for part in (example, *example.get_params().values())]
    removed = {"PassiveAggressiveClassifier", "PassiveAggressiveRegressor"} if RELEASE >= (1, 10) else set()
    assert listed("scikit-learn") - removed <= {type(part).__name__ for part in parts}


@pytest.mark.parametrize("library", ["LightGBM", "XGBoost", "CatBoost"])
def test_boosting_libraries(library):
    module, X, y = import_module(library.lower()), sklearn_models.numbers(), sklearn_models.target("binary")
    wrappers = {
        name for name in dir(module) if re.fullmatch(r"(?!Dask)\w+(Classifier|Regressor|Ranker)", name)
    }
    assert listed(library) == wrappers | {"CatBoost" if library == "CatBoost" else "Booster"}
    groups = {"group_id": np.zeros(len(X), int)} if library == "CatBoost" else {"group": [len(X)]}
    for name in wrappers:
        model = sklearn_models.booster(library.lower(), name).fit(X, y, **groups if "Ranker" in name else {})
        assert import_model(model).model.source.estimator == name


def test_ranklib():
    assert listed("RankLib") == set(ranklib._READERS)


def test_our_own_rankers():
    classes = {name: getattr(ranking, name) for name in ranking.__all__}
    rankers = {name for name, c in classes.items() if isinstance(c, type) and issubclass(c, BaseEstimator)}
    assert listed("flatwood") == rankers - {"Ranker"}
    assert all(hasattr(classes[name], "to_ir") for name in listed("flatwood"))
