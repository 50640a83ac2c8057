"""The check must fail for every small fault that a front end could make, at every place in a small model."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBRegressor

import flatwood
from flatwood import checking
from flatwood.errors import MismatchError
from flatwood.frontends import Imported, import_model
from flatwood.ir.arrays import offsets_of
from flatwood.ir.forest import Sets
from flatwood.ir.steps import Apply
from tests.support.interpreted import Interpreted

pytestmark = pytest.mark.slow

rng = np.random.default_rng(0)
X = rng.normal(size=(400, 4))
y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3])
GAPPY = np.where(rng.random(X.shape) < 0.2, np.nan, X)
CODES = rng.integers(12, size=len(X))
EFFECT = rng.normal(size=12)[CODES]
LIGHTGBM = {"n_estimators": 2, "num_leaves": 6, "min_data_per_group": 5, "verbose": -1}


def one_hot_tree():
    frame = pd.DataFrame({"size": X[:, 0], "town": [f"town {code}" for code in CODES]})
    columns = make_column_transformer((OneHotEncoder(), ["town"]), (StandardScaler(), ["size"]))
    return make_pipeline(columns, DecisionTreeRegressor(max_depth=4, random_state=0)).fit(
        frame, EFFECT + X[:, 0]
    )


MODELS = {
    "forest": lambda: RandomForestRegressor(2, max_depth=3, random_state=0).fit(GAPPY, y),
    "lightgbm": lambda: LGBMRegressor(**LIGHTGBM).fit(GAPPY, y),
    "xgboost": lambda: XGBRegressor(n_estimators=2, max_depth=3).fit(GAPPY, y),
    "scaled": lambda: make_pipeline(
        SimpleImputer(), StandardScaler(), DecisionTreeRegressor(max_depth=3, random_state=0)
    ).fit(GAPPY + 1000, y),
    "categories": lambda: LGBMRegressor(**LIGHTGBM).fit(np.c_[X, CODES], EFFECT, categorical_feature=[4]),
    "one-hot": one_hot_tree,
    "boosted classes": lambda: GradientBoostingClassifier(n_estimators=3, random_state=0).fit(X, y > 0),
    "logistic": lambda: make_pipeline(StandardScaler(), LogisticRegression()).fit(X + 1000, y > 0),
    "ridge": lambda: Ridge().fit(X * [1, 1e6, 1e-3, 1], y),
}


@cache
def imported(name):
    return import_model(MODELS[name]())


def with_scorer(name, **changes):
    sound = imported(name)
    return Imported(replace(sound.model, scorers=(replace(sound.model.scorers[0], **changes),)), sound.oracle)


def with_node(name, field, node, change):
    values = getattr(imported(name).model.scorers[0], field).copy()
    values[node] = change(values[node])
    return with_scorer(name, **{field: values})


def is_caught(faulty):
    """The rows are made from the faulty model, as they would be in a build."""
    try:
        checking.verify(faulty, Interpreted(faulty.model))
    except MismatchError as error:
        assert "differs from" in str(error)  # noqa: PT017
        return True
    return False


def splits_of(name):
    forest = imported(name).model.scorers[0]
    return np.flatnonzero(forest.is_split & np.isfinite(forest.threshold)).tolist()


@pytest.mark.parametrize("name", MODELS)
def test_a_sound_model_passes(name):
    assert not is_caught(imported(name))


@pytest.mark.parametrize("direction", [-np.inf, np.inf])
@pytest.mark.parametrize("name", ["forest", "lightgbm", "xgboost", "scaled"])
def test_any_threshold_moved_by_one_ulp_is_caught(name, direction):
    def step(threshold):
        return np.nextafter(threshold, threshold.dtype.type(direction))

    assert len(splits_of(name)) >= 7
    assert [n for n in splits_of(name) if not is_caught(with_node(name, "threshold", n, step))] == []


@pytest.mark.parametrize("name", ["forest", "lightgbm", "xgboost"])
def test_any_flipped_nan_side_is_caught_if_nan_can_reach_it(name):
    forest = imported(name).model.scorers[0]
    # No NaN reaches a split that lies on the other side of an earlier test of the same feature.
    barred = {root: set() for root in range(forest.n_trees)}
    for node in np.flatnonzero(forest.is_split):
        for side in (0, 1):
            extra = {forest.feature[node]} if forest.nan_right[node] != side else set()
            barred[forest.left[node] + side] = barred[node] | extra
    reachable = [node for node in splits_of(name) if forest.feature[node] not in barred[node]]
    assert len(reachable) >= 5
    assert [n for n in splits_of(name) if is_caught(with_node(name, "nan_right", n, np.invert))] == reachable


@pytest.mark.parametrize("name", ["scaled", "one-hot"])
def test_any_leaf_moved_by_one_ulp_is_caught(name):
    leaves = np.flatnonzero(~imported(name).model.scorers[0].is_split)
    faults = (with_node(name, "value", leaf, lambda value: np.nextafter(value, np.inf)) for leaf in leaves)
    assert [is_caught(fault) for fault in faults] == [True] * len(leaves)


@pytest.mark.parametrize("category", range(12))
def test_a_category_on_the_wrong_side_is_caught(category):
    forest = imported("categories").model.scorers[0]
    sets = [forest.sets[i] for i in range(len(forest.sets))]
    sets[forest.set_index[1]] = np.setxor1d(sets[forest.set_index[1]], [category])
    faulty = Sets(offsets_of(list(map(len, sets))), np.concatenate(sets))
    assert forest.set_index[1] >= 0
    assert is_caught(with_scorer("categories", sets=faulty))


def with_head(name, operation, change):
    model, oracle = imported(name).model, imported(name).oracle
    head = [change(s) if isinstance(s, Apply) and s.operation == operation else s for s in model.head]
    return Imported(replace(model, head=tuple(head)), oracle)


@pytest.mark.parametrize("name", ["boosted classes", "logistic"])
def test_a_link_in_the_wrong_precision_is_caught(name):
    assert is_caught(with_head(name, "exp", lambda step: replace(step, operation="expf")))


@pytest.mark.parametrize("name", ["boosted classes", "logistic"])
def test_swapped_labels_are_caught(name):
    sound = imported(name)
    assert is_caught(Imported(replace(sound.model, classes=sound.model.classes[::-1]), sound.oracle))


@pytest.mark.parametrize("feature", range(4))
@pytest.mark.parametrize("name", ["ridge", "logistic"])
def test_any_weight_wrong_in_its_thirteenth_digit_is_caught(name, feature):
    assert is_caught(with_node(name, "weights", feature, lambda weight: weight * (1 + 1e-13)))


@pytest.mark.parametrize(
    ("change", "got"), [({"dtype": "float32"}, "float32 of"), ({"flat": False}, r".*, 1\)")]
)
def test_a_wrong_type_or_shape_is_caught(change, got):
    sound = imported("forest")
    outputs = {**sound.model.outputs, "predict": replace(sound.model.outputs["predict"], **change)}
    faulty = replace(sound.model, outputs=outputs)
    with pytest.raises(MismatchError, match=f"predict differs .* expected float64 of shape .* got {got}"):
        checking.verify(Imported(faulty, sound.oracle), Interpreted(faulty))


@pytest.mark.parametrize("size", [1, 2, 5, 20, 100])
def test_a_kernel_that_is_wrong_for_one_batch_size_is_caught(size):
    class Faulty(Interpreted):
        def raw_scores(self, X, n_jobs=1):
            return self.predict(X) + (X.shape[0] == size)

    with pytest.raises(MismatchError, match=f"batch of {size}\\)"):
        checking.verify(imported("forest"), Faulty(imported("forest").model))


@pytest.mark.parametrize(
    ("field", "change"), [("threshold", lambda t: np.nextafter(t, np.float32(9))), ("nan_right", np.invert)]
)
def test_a_failed_check_fails_the_build_and_keeps_the_old_file(tmp_path, field, change):
    output = tmp_path / "ranker.so"
    output.write_bytes(b"the old file")
    message = (
        r"raw_scores differs from scikit-learn \S+ at row \d+ \(float64 rows, baseline, .*expected \S+, got"
    )
    with pytest.raises(MismatchError, match=message):
        flatwood.compile(with_node("forest", field, 0, change), output)
    assert output.read_bytes() == b"the old file"
    assert list(tmp_path.iterdir()) == [output]
