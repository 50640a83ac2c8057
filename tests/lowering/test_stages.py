"""Scores feed later steps and scorers, and the head reads features. Each build runs the whole check."""

import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import flatwood
from flatwood.errors import UnsupportedModelError
from flatwood.frontends import import_model
from flatwood.passes import optimise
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
