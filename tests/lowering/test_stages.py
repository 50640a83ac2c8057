"""Scores feed later steps and scorers, and the head reads features. Each build runs the whole check."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multioutput import ClassifierChain, RegressorChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import flatwood
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.ir import Builder, interpret
from flatwood.ir.sparse import SparseLinear
from flatwood.lowering import lower
from flatwood.passes import optimise
from tests.support.native import BATCH_SIZES, build_unchecked, in_batches
from tests.support.random_models import finish
from tests.support.staged_models import Chain, Distance, Mix, numbers, register

X, y = numbers()
FOREST = RandomForestRegressor(3, max_depth=4, random_state=0)
register()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "strategy"),
    [
        (Chain([Ridge(), FOREST, Ridge()]), "auto"),
        (Chain([FOREST, Ridge(), FOREST]), "if-else"),
        (make_pipeline(Mix(), StandardScaler(), FOREST), "auto"),
    ],
)
def test_scores_are_features_of_later_scorers(model, strategy, tmp_path):
    compiled = flatwood.compile(model.fit(X, y), tmp_path / "staged.so", strategy=strategy, data=X)
    assert_allclose(compiled.predict(X), model.predict(X), rtol=1e-12, atol=1e-12)


@pytest.mark.slow
def test_a_model_needs_no_scorer(tmp_path):
    compiled = flatwood.compile(Distance(), tmp_path / "distance.so")
    assert compiled.predict(X).tolist() == Distance().predict(X).tolist()


def test_features_beside_scores_stay_among_the_columns():
    model = optimise(import_model(make_pipeline(Mix(), StandardScaler(), FOREST).fit(X, y)).model)
    assert model.depths[model.forests[0].reads].tolist().count(0) == 1


def test_a_chain_is_not_explained(tmp_path):
    with pytest.raises(UnsupportedModelError, match="a stack, a chain"):
        flatwood.compile(Chain([FOREST, FOREST]).fit(X, y), tmp_path / "chain.so", explain=True)


def test_a_long_chain_of_linear_links_is_one_product():
    chain = Chain([Ridge()] * 12).fit(X, y)
    model = optimise(import_model(chain).model)
    assert [len(scorer.results) for scorer in model.scorers] == [12]
    assert_allclose(interpret(model, X)["predict"], chain.predict(X), atol=1e-12)


@pytest.mark.slow
def test_a_product_has_the_same_bits_in_every_batch_and_instruction_set(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(70)
    hidden = builder.linear(builder.inputs, rng.normal(size=(70, 77)), rng.normal(size=77))
    model = finish(builder, builder.linear(hidden, rng.normal(size=(77, 3)), rng.normal(size=3)))
    rows = rng.normal(size=(701, 70)).astype(np.float32)
    predictors = build_unchecked(model, tmp_path, monkeypatch)
    expected = predictors[0].raw_scores(rows.astype(np.float64))
    assert_allclose(expected, interpret(model, rows)["raw_scores"], atol=1e-11)
    for predictor, size in product(predictors, BATCH_SIZES):
        assert in_batches(predictor.raw_scores, rows, size).tobytes() == expected.tobytes()


@pytest.mark.slow
def test_the_hyperbolic_tangent_is_right_to_a_few_places(tmp_path, monkeypatch):
    rng, builder = np.random.default_rng(0), Builder(1)
    sizes = np.concatenate(
        [10 ** rng.uniform(-320, 308, 5000), rng.uniform(0, 25, 50_000), [0, np.inf, np.nan]]
    )
    rows = np.append(sizes, -sizes)[:, None]
    for predictor in build_unchecked(
        finish(builder, builder.apply("tanh", builder.inputs)), tmp_path, monkeypatch
    ):
        assert_allclose(predictor.raw_scores(rows), np.tanh(rows), rtol=4 * np.finfo(float).eps)


def test_a_chain_on_texts_is_one_sparse_product():
    texts = [f"word{number % 7} other{number % 11}" for number in range(len(X))]
    chain = make_pipeline(TfidfVectorizer(), ClassifierChain(LogisticRegression())).fit(texts, X > 0)
    model = optimise(import_model(chain).model)
    assert [type(scorer) for scorer in model.scorers] == [SparseLinear]
    answers = interpret(model, np.arange(len(texts), dtype=float)[:, None], texts=texts)
    assert_allclose(answers["predict_proba"], chain.predict_proba(texts), atol=1e-12)


@pytest.mark.parametrize(("n_links", "n_vectorised"), [(8, 8), (12, 6), (24, 0)])
def test_a_long_chain_of_forests_vectorises_its_largest(n_links, n_vectorised):
    rows = np.random.default_rng(0).normal(size=(2000, 2 + n_links)).cumsum(axis=1)  # each follows the last
    chain = RegressorChain(DecisionTreeRegressor(max_depth=2, random_state=0)).fit(rows[:, :2], rows[:, 2:])
    chain.estimators_[-1].set_params(max_depth=5).fit(rows[:, :-1], rows[:, -1])
    kernels = lower(optimise(import_model(chain).model), "auto").kernels
    vectorised = [kernel.vectorised for kernel in kernels if "trees" in kernel.choices]
    assert (len(vectorised), sum(vectorised), vectorised[-1]) == (n_links, n_vectorised, n_vectorised > 0)
