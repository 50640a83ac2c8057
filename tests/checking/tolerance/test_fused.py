"""A source that fuses multiply-adds, as Arm builds do, passes the check. One that errs as much does not."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from catboost import CatBoostRegressor
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor
from xgboost import XGBRegressor

from flatwood import checking
from flatwood.errors import MismatchError
from flatwood.frontends import import_model
from flatwood.ir import fused
from tests.support.interpreted import Interpreted

pytestmark = pytest.mark.slow

X = np.random.default_rng(0).normal(size=(60, 3))
y = X @ [1, -2, 0.5] + X[:, 0] ** 2


def fma(a, b, c, dtype=np.float64):
    """By exact arithmetic. The nearest float is the nearest to a float64 one, or its neighbour."""
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    near = dtype(float(exact))
    choices = near, np.nextafter(near, dtype(np.inf)), np.nextafter(near, dtype(-np.inf))
    return min(choices, key=lambda x: (abs(Fraction(float(x)) - exact), int(x.view(f"u{x.itemsize}")) % 2))


def chain(start, pairs, dtype=np.float64):
    return reduce(lambda total, pair: fma(*pair, total, dtype), pairs, start)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(st.data())
def test_a_fused_sum_is_rounded_once(dtype, data):
    bits = np.finfo(dtype).nmant + 1
    # Few set bits make the ties at which two roundings go wrong.
    whole = st.integers(-(2**bits), 2**bits) | st.sets(st.integers(0, bits - 1)).map(
        lambda s: sum(2**i for i in s)
    )
    a, b, c = (dtype(data.draw(whole) * 2.0 ** data.draw(st.integers(-40, 10))) for _ in range(3))
    assert fused.multiply_add(np.array([a]), np.array([b]), np.array([c]), fusing=True) == fma(a, b, c, dtype)


def test_a_fused_sum_of_huge_and_odd_values():
    a, b, c = np.array([[1e300, np.inf, np.nan, -0.0], [1e-290, 2, 1, 1], [-1e10, 1, 1, -0.0]])
    expected = np.array([fma(1e300, 1e-290, -1e10), np.inf, np.nan, -0.0])
    assert repr(fused.multiply_add(a, b, c, fusing=True)) == repr(expected)


def boosting():
    model = GradientBoostingRegressor(n_estimators=6, init="zero", random_state=0).fit(X, y)
    leaves = np.array([tree.predict(X) for tree in model.estimators_[:, 0]]).T
    return model, [chain(0.0, [(0.1, leaf) for leaf in row]) for row in leaves]


def linear_booster():
    model = XGBRegressor(booster="gblinear", n_estimators=5, base_score=0.0, n_jobs=1).fit(X, y)
    saved = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]["model"]
    *weights, start = np.float32(saved["weights"])
    return model, [chain(start, zip(np.float32(row), weights, strict=True), np.float32) for row in X]


def dart():
    options = {"rate_drop": 0.5, "base_score": 0.0, "max_depth": 3, "n_jobs": 1, "random_state": 0}
    model = XGBRegressor(booster="dart", n_estimators=6, **options).fit(X, y)
    saved = json.loads(model.get_booster().save_raw("json"))["learner"]["gradient_booster"]
    trees = saved.get("gbtree", saved)["model"]["trees"]
    weights = np.float32(saved.get("weight_drop") or saved["model"]["weight_drop"])
    nodes = model.apply(X).astype(int).T
    leaves = np.array([np.float32(t["split_conditions"])[at] for t, at in zip(trees, nodes, strict=True)]).T
    return model, [chain(0.0, zip(row, weights, strict=True), np.float32) for row in leaves]


def linear_leaves():
    model = LGBMRegressor(n_estimators=2, linear_tree=True, min_child_samples=10, verbose=-1).fit(X, y)

    def score(tree, row):
        while "leaf_const" not in tree:
            tree = tree["left_child" if row[tree["split_feature"]] <= tree["threshold"] else "right_child"]
        return chain(tree["leaf_const"], zip(tree["leaf_coeff"], row[tree["leaf_features"]], strict=True))

    first, second = (tree["tree_structure"] for tree in model.booster_.dump_model()["tree_info"])
    return model, [score(first, row) + score(second, row) for row in X]


def scaled_catboost():
    model = CatBoostRegressor(4, depth=3, verbose=0, allow_writing_files=False, thread_count=1).fit(X, y)
    model.set_scale_and_bias(1.0, 0.0)
    sums = model.predict(X)
    model.set_scale_and_bias(0.37, 1.21)
    return model, [fma(total, 0.37, 1.21) for total in sums]


def check_on_rows(imported, scores):
    answers = dict.fromkeys(imported.model.outputs, lambda _: scores)
    expectation = replace(
        checking.prepare(imported),
        data=(replace(imported, oracle=replace(imported.oracle, answers=answers)), X),
    )
    return checking.check(expectation, None, {"baseline": Interpreted(imported.model)})


@pytest.mark.parametrize("source", [boosting, linear_booster, dart, linear_leaves, scaled_catboost])
def test_either_result_is_right_and_the_report_counts_the_other(source):
    model, scores = source()
    imported, scores = import_model(model), np.array(scores)
    unfused = Interpreted(imported.model).predict(X)
    report = check_on_rows(imported, scores)
    assert report.free_rows - check_on_rows(imported, unfused).free_rows == (scores != unfused).sum() > 0
    assert f"but for {report.free_rows:,} on which" in str(report)

    same = np.flatnonzero(scores == unfused)[0]
    scores[same] = np.nextafter(scores[same], scores.dtype.type(np.inf))
    with pytest.raises(MismatchError, match=f"at row {same} "):
        check_on_rows(imported, scores)
