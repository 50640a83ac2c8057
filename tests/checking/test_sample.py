import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from flatwood import checking
from flatwood.checking.rows.boundary import MAX_ROWS, sample_rows
from flatwood.frontends import Imported, import_model
from flatwood.ir import Builder, Evaluation
from flatwood.ir.lineage import float_at, rank_of
from tests.support.random_models import finish, random_forest

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3)) + 1000
y = X[:, 0] * X[:, 1]


def leaves_reached(model, rows):
    return set(model.forests[0].find_leaves(Evaluation(model, rows).run(model.columns).read).ravel().tolist())


@given(st.floats(width=32, allow_nan=False, max_value=2.0**127), st.sampled_from(["float32", "float64"]))
def test_the_next_rank_is_the_next_float(value, dtype):
    values = np.array([value], dtype)
    assert float_at(rank_of(values) + 1, values.dtype) == np.nextafter(values, values.dtype.type(np.inf))


@settings(max_examples=25)
@given(st.integers(0, 1000), st.sampled_from([np.float32, np.float64]), st.sampled_from([0, 2]))
def test_the_sample_reaches_every_leaf_that_other_rows_reach(seed, compare, n_categorical):
    model, others = random_forest(seed, n_trees=2, n_leaves=6, n_features=4, compare=compare)
    if n_categorical:
        model, others = random_forest(seed, n_trees=1, n_leaves=5, n_features=4, n_categorical=n_categorical)
    assert leaves_reached(model, sample_rows(model, MAX_ROWS, "float64")) >= leaves_reached(model, others)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_rows_lie_on_both_sides_of_every_threshold_behind_scalers(dtype):
    pipeline = make_pipeline(
        StandardScaler(), MinMaxScaler(), ExtraTreesRegressor(1, max_depth=5, random_state=0)
    )
    rows = sample_rows(import_model(pipeline.fit(X, y)).model, MAX_ROWS, dtype)
    tree, scale = pipeline[-1].estimators_[0], pipeline[:-1].transform
    rows = rows[(np.abs(rows) < 1e30).all(axis=1)]
    visits = tree.decision_path(scale(rows)).toarray() > 0
    for node in np.flatnonzero(tree.tree_.children_left >= 0):
        column, threshold = tree.tree_.feature[node], tree.tree_.threshold[node]
        here = rows[visits[:, node]]
        goes_right = scale(here)[:, column].astype(np.float32).astype(np.float64) > threshold
        last_left, first_right = here[~goes_right, column].max(), here[goes_right, column].min()
        assert np.nextafter(last_left, here.dtype.type(np.inf)) == first_right


def test_a_model_that_refuses_most_values_still_gets_a_full_sample():
    data = np.c_[X[:, 0], rng.choice([0.1, 7, 300], len(X))]
    columns = make_column_transformer((StandardScaler(), [0]), (OneHotEncoder(handle_unknown="error"), [1]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(data, X[:, 0] > 1000)
    rows = checking.prepare(import_model(pipeline)).cases[0].rows
    assert len(rows) > 400
    assert set(rows[:, 1]) == {0.1, 7, 300}
    chances = pipeline.predict_proba(rows)[:, 1]
    assert ((chances > 0.01) & (chances < 0.99)).mean() > 0.5


def test_the_sample_is_the_same_every_time():
    model, _ = random_forest(0, n_trees=200, n_leaves=30, n_categorical=2)
    first, second = (sample_rows(model, 500, "float64") for _ in range(2))
    assert first.shape == (500, 9)
    assert first.tobytes() == second.tobytes()


def test_a_million_columns_take_bounded_memory():
    builder = Builder(1_000_000)
    model = finish(builder, builder.linear(builder.inputs, rng.normal(size=(1_000_000, 1)), np.zeros(1)))
    tracemalloc.start()
    cases = checking.prepare(Imported(model)).cases
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [case.form for case in cases] == [f"{s}float{n} rows" for n in (64, 32) for s in ("", "sparse ")]
    assert peak < 400e6
