"""A front end that misreads a model fails the build, even where its own rows would hide the mistake."""

from copy import copy
from dataclasses import replace
from functools import wraps
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import sklearn
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

import flatwood
from flatwood import checking
from flatwood.catalog import SVDRecommender
from flatwood.catalog import base as catalog
from flatwood.checking.batches import compare_batches
from flatwood.errors import MismatchError
from flatwood.frontends import import_model, registry
from flatwood.frontends.sklearn import encoders, tree_categories, vectorizers
from flatwood.frontends.sklearn.release import RELEASE
from flatwood.ir import Tree
from tests.support import booster_ranklib, titles
from tests.support.interpreted import Interpreted

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 4)) * [1, 50, 1, 1] + [0, 5000, 0, 0]
y = X[:, 0] + np.sin(X[:, 1] / 30)


def lightgbm():
    return LGBMRegressor(n_estimators=3, verbose=-1).fit(X, y)


def xgboost():
    return XGBRegressor(n_estimators=3, max_depth=3).fit(X, y)


def catboost():
    return CatBoostRegressor(3, depth=3, verbose=0, allow_writing_files=False, thread_count=1).fit(X, y)


def saved(model, path, **options):
    model.save_model(str(path), **options)
    return path


def written(text, path):
    path.write_text(text)
    return path


# The module that reads each kind of tree, and a function from a folder to such a model.
TREES = {
    "forest": ("sklearn.trees", lambda _: RandomForestRegressor(2, max_depth=3, random_state=0).fit(X, y)),
    "histograms": ("sklearn.boosting", lambda _: HistGradientBoostingRegressor(max_iter=3).fit(X, y)),
    "lightgbm": ("lightgbm.forest", lambda _: lightgbm()),
    "lightgbm file": ("lightgbm.forest", lambda folder: saved(lightgbm().booster_, folder / "model.txt")),
    "xgboost": ("xgboost.trees", lambda _: xgboost()),
    "xgboost file": ("xgboost.trees", lambda folder: saved(xgboost(), folder / "model.json")),
    "catboost": ("catboost.forest", lambda _: catboost()),
    "catboost file": ("catboost.forest", lambda folder: saved(catboost(), folder / "model.cbm")),
    "catboost json": ("catboost.forest", lambda folder: saved(catboost(), folder / "m.json", format="json")),
    "ranklib": ("ranklib.trees", lambda folder: written(booster_ranklib.TEXTS["MART"], folder / "model.txt")),
}


def catching_rows(model):
    """Which kinds of rows show a difference."""
    imported = import_model(model)
    expectation, predictor = checking.prepare(imported), Interpreted(imported.model)
    drawn = [rows.encoded_by(predictor, imported.model) for rows in expectation.drawn]
    assert drawn
    kinds = set()
    for kind, cases in {"boundary": expectation.cases, "drawn": drawn}.items():
        try:
            for case in cases:
                compare_batches(imported.model, case, {"baseline": predictor})
        except MismatchError:
            kinds.add(kind)
    return kinds


def assert_fails_to_build(model, folder, message):
    with pytest.raises(MismatchError, match=message):
        flatwood.compile(model, folder / "model.so", python=False)
    assert not (folder / "model.so").exists()


@pytest.mark.parametrize("name", TREES)
def test_misread_thresholds(name, tmp_path, monkeypatch):
    def misread(*arguments, **options):
        tree = Tree(*arguments, **options)
        return replace(tree, threshold=tree.threshold + 0.5)

    module, model = TREES[name][0], TREES[name][1](tmp_path)
    assert catching_rows(model) == set()
    monkeypatch.setattr(import_module(f"flatwood.frontends.{module}"), "Tree", misread)
    assert catching_rows(model) == {"boundary", "drawn"}
    assert_fails_to_build(model, tmp_path, "raw_scores differs from")


# Steps that move the column of towns before its encoder reads it, and where it is after them.
ROUTES = {
    "direct": lambda: ([], "town"),
    "moved": lambda: ([make_column_transformer(("passthrough", ["age", "town"]))], 1),
    "imputed": lambda: ([SimpleImputer(strategy="most_frequent", add_indicator=True)], 0),
}


def replace_converter(monkeypatch, name, role, convert):
    """It passes for flatwood's own, which gets none of the checks that a user's does."""
    ours = registry.CONVERTERS[name, role]
    monkeypatch.setitem(
        registry.CONVERTERS, (name, role), replace(ours, convert=wraps(ours.convert)(convert))
    )


@pytest.mark.parametrize("route", ROUTES)
def test_a_misread_label_is_on_no_boundary_row(route, tmp_path, monkeypatch):
    towns = pd.DataFrame({"town": rng.choice(["Oslo", "Lund", "Bath"], len(X)), "age": X[:, 0]})
    towns.loc[0, "age"] = np.nan
    steps, town = ROUTES[route]()
    columns = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [town]))
    model = make_pipeline(*steps, columns, Ridge()).fit(towns, y + (towns.town == "Lund"))
    one_hot = encoders.one_hot

    def without_the_last_label(encoder, matrix):
        shortened = OneHotEncoder(handle_unknown="ignore").fit(pd.DataFrame({"town": ["Bath", "Lund"]}))
        hot = one_hot(shortened, matrix)
        zero = hot.with_values(hot.builder.apply("multiply", hot.slots, 0.0), hot.types[0])
        return hot.beside([zero.take([0])])

    replace_converter(monkeypatch, "sklearn.preprocessing.OneHotEncoder", "step", without_the_last_label)
    assert catching_rows(model) == {"drawn"}
    if route == "direct":
        assert_fails_to_build(model, tmp_path, r"differs from scikit-learn .* \(drawn rows")


def test_rows_are_drawn_whatever_else_a_model_holds():
    class Noted(Ridge):
        def fit(self, X, y):
            self.thresholds_, self.mean_ = [0.1, 0.2, 0.3], "none"
            self.itself, self.axes = self, PCA(2).fit(X)
            return super().fit(X, y)

    ranked = SelectFromModel(make_pipeline(PCA(), Ridge()), importance_getter="named_steps.ridge.coef_")
    assert catching_rows(make_pipeline(ranked, Ridge()).fit(X, y)) == set()
    assert catching_rows(Noted().fit(X, y)) == set()


def test_no_missing_value_is_drawn_for_a_model_that_only_skips_its_refusal():
    with sklearn.config_context(assume_finite=True):
        assert catching_rows(Ridge().fit(X, y)) == set()


def test_the_report_says_when_no_row_was_drawn():
    imported = import_model(Ridge().fit(X, y))
    predictor = Interpreted(imported.model)
    assert "add yours with --data" in str(checking.verify(imported.model, predictor))
    assert "--data" not in str(checking.verify(imported, predictor))


if RELEASE >= (1, 10):

    def test_native_categories_taken_for_numbers(tmp_path, monkeypatch):
        shops = np.c_[rng.choice([101, 205, 310], len(X)), X[:, 0]]
        model = RandomForestRegressor(2, max_depth=1, categorical_features=[0], random_state=0)
        model.fit(shops, shops[:, 0] == 205)
        monkeypatch.setattr(tree_categories, "has_categories", lambda estimator: False)
        monkeypatch.setattr(tree_categories, "sets_of", lambda tree: {})
        assert "drawn" in catching_rows(model)
        assert_fails_to_build(model, tmp_path, "differs from scikit-learn")


def test_a_misread_term_is_in_no_boundary_text(tmp_path, monkeypatch):
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    model.fit(["red apple", "green pear", "red plum"], [0, 1, 0])

    def misspelling(vectorizer, matrix):
        misread = copy(vectorizer)
        misread.vocabulary_ = {t.replace("plum", "p"): i for t, i in vectorizer.vocabulary_.items()}
        return vectorizers.count_vectorizer(misread, matrix)

    replace_converter(monkeypatch, "sklearn.feature_extraction.text.CountVectorizer", "step", misspelling)
    assert_fails_to_build(model, tmp_path, r"differs from scikit-learn .* \(drawn rows")


def test_misread_weights_of_our_own_estimator(tmp_path, monkeypatch):
    model, other = (SVDRecommender(3).fit(titles.histories(40, 30, seed=seed)) for seed in range(2))

    def misread(estimator, matrix):
        head = catalog.convert(other, matrix)
        answers = {name: getattr(estimator, call.__name__) for name, call in head.standalone.answers.items()}
        return replace(head, standalone=replace(head.standalone, answers=answers))

    replace_converter(monkeypatch, "flatwood.catalog.SVDRecommender", "model", misread)
    assert_fails_to_build(model, tmp_path, "differs from flatwood")


class Rescaled:
    def __init__(self, inner, factor, container=np.asarray):
        self.inner, self.factor, self.container = inner, factor, container

    def predict(self, X):
        return self.container(self.factor * self.inner.predict(X))

    def to_ir(self):
        return self.inner


@pytest.mark.parametrize("inner", [lightgbm, lambda: Ridge().fit(X, y)])
def test_an_object_is_held_to_its_own_predict(inner, tmp_path):
    assert_fails_to_build(Rescaled(inner(), 1.001), tmp_path, "predict differs from Rescaled with")
    assert catching_rows(Rescaled(inner(), 1.0)) == set()


@pytest.mark.parametrize("container", [np.float64, list, pd.Series])
def test_an_object_may_give_the_same_values_in_another_type(container):
    assert catching_rows(Rescaled(xgboost(), 1.0, container)) == set()
    assert "boundary" in catching_rows(Rescaled(xgboost(), np.array([1 + 1e-12]), container))
