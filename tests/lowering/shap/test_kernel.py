"""The compiled explainer, on every instruction set that this CPU has."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from flatwood.ir import Builder, Tree, interpret
from flatwood.lowering.shap.ensemble import TreeEnsemble
from flatwood.lowering.shap.reference import reference_values
from tests.support.native import build_unchecked, in_batches, narrowed
from tests.support.random_models import finish, random_forest
from tests.support.shapley import in_decimals

pytestmark = pytest.mark.slow

SHAPES = {
    "categories": {"n_leaves": 60, "n_features": 30, "n_categorical": 8, "n_bundles": 3},
    "wide leaves": {"n_leaves": 40, "width": 3, "n_bundles": 2, "compare": np.float64},
    "no splits": {"n_leaves": 1},
}


def build_explainer(model, folder, monkeypatch):
    return build_unchecked(model, folder, monkeypatch, "walk", explain=True)


@pytest.mark.parametrize("name", SHAPES)
def test_every_way_to_ask_gives_the_same_right_bits(name, tmp_path, monkeypatch):
    model, rows = random_forest(1, **SHAPES[name])
    # Empty leaves and empty subtrees, as CatBoost has them.
    cover = model.forests[0].cover * (np.random.default_rng(0).random(model.forests[0].n_nodes) > 0.2)
    model = replace(model, scorers=(replace(model.forests[0], cover=cover),))
    predictors, ensemble = build_explainer(model, tmp_path, monkeypatch), TreeEnsemble.of(model)
    values = predictors[0].shap_values(rows)
    np.testing.assert_allclose(values[::7], reference_values(ensemble, rows[::7]), rtol=0, atol=1e-13)
    sums = values.sum(axis=1) + predictors[0].expected_value_
    np.testing.assert_allclose(sums, interpret(model, rows)["raw_scores"], rtol=0, atol=1e-13)
    singles = narrowed(rows[::20])
    np.testing.assert_allclose(
        predictors[0].shap_values(singles), reference_values(ensemble, singles), atol=1e-13
    )

    for predictor in predictors:
        others = [in_batches(predictor.shap_values, rows, size) for size in (1, 3, 33)]
        others += [predictor.shap_values(form(rows), n_jobs=3) for form in (np.asfortranarray, csr_matrix)]
        assert all(other.tobytes() == values.tobytes() for other in others)
    assert predictors[0].shap_values(rows[:0]).shape == (0, *values.shape[1:])


def test_deep_trees_keep_their_digits(tmp_path, monkeypatch):
    rng, n_features = np.random.default_rng(0), 40

    def chain(features, skew):
        """Every left child is a leaf. A row of ones goes right all the way."""
        nodes = np.arange(2 * len(features) + 1)
        left = np.where(nodes % 2 == 0, nodes + 1, -1)
        left[-1] = -1
        tests = np.append(np.repeat(features, 2), 0), rng.uniform(-1, 0, len(nodes)), nodes < 0
        cover = np.where(nodes % 2 == 0, 1.0, skew * rng.uniform(0.5, 2, len(nodes))).astype(np.float32)
        return Tree(left, left + 1, *tests, rng.normal(size=len(nodes)), cover=cover)

    trees = [chain(rng.permutation(n_features)[:30], skew) for skew in (1e-6, 1, 1e6)]
    builder = Builder(n_features)
    scores = builder.forest(
        builder.inputs, [*trees, chain(rng.integers(9, size=60), 0.05)], np.zeros(1), float
    )
    model = finish(builder, scores)
    rows = np.stack([np.ones(n_features), rng.uniform(-0.3, 1, n_features)])
    exact = [in_decimals(model.forests[0], row) for row in rows]
    for predictor in build_explainer(model, tmp_path, monkeypatch):
        np.testing.assert_allclose(predictor.shap_values(rows)[..., 0], exact, rtol=0, atol=1e-13)
