"""Compares an imported model, through the reference interpreter, with its library."""

import numpy as np
import pandas as pd

from flatwood.ir import Evaluation, interpret

BAND = float(np.float32(1e-35))
SPECIAL = [np.nan, 0, -0.0, BAND, -BAND, BAND / 2, -BAND / 2, 1e-60, -1e-60, -1, -0.5, 0.5, 3.9, 3 - 1e-9, 99]
HUGE = [np.inf, -np.inf, 1e300, -1e300, 2.0**31, 2.0**24]


def edge_rows(model, dtype, count=400):
    """Rows of values on and beside the model's thresholds, with special values and known categories."""
    random, width = np.random.default_rng(0), model.schema.n_inputs
    rows = random.normal(size=(count, width))
    # Most steps keep their column's values, so a threshold is tried in the column behind its slot.
    origin = np.arange(model.n_slots)
    for step in model.columns:
        if len(step.results) == len(step.reads):
            origin[step.results] = origin[step.reads]
    for column in range(width):
        edges = [f.threshold[f.is_split & (origin[f.feature] == column)] for f in model.forests]
        edges = np.concatenate([rows[:4, column], *edges])
        with np.errstate(over="ignore"):
            for kind in np.float32, np.float64:
                beside = [np.nextafter(edges.astype(kind), kind(side)) for side in (-np.inf, np.inf)]
                edges = np.concatenate([edges, *beside, edges / 2 + beside[1] / 2])
        categories = model.schema.categories.get(column)
        if categories:
            edges = (
                [*categories.values, 7] if categories.kind == "hashed" else range(len(categories.values) or 9)
            )
        rows[:, column] = random.choice(edges, count)
        if not categories or categories.kind == "numeric":
            odd = random.random(count) < 0.15
            rows[odd, column] = random.choice(SPECIAL * 2 + HUGE, odd.sum())
        elif categories.kind == "coded":
            rows[random.random(count) < 0.1, column] = np.nan
    with np.errstate(over="ignore"):
        rows = rows.astype(dtype)
    return rows[Evaluation(model, rows).run(model.columns).refused_at < 0]


def codes_of(schema, X):
    """A table with named categories as rows of numbers."""
    if not isinstance(X, pd.DataFrame):
        return X
    rows = X.astype(object).to_numpy(copy=True)
    for column, categories in schema.categories.items():
        if categories.kind == "numeric" and X.dtypes.iloc[column] != "category":
            continue
        code_of = {value: code for code, value in enumerate(categories.values)}
        rows[:, column] = [code_of.get(value, np.nan) for value in rows[:, column]]
    return rows.astype(float)


def assert_same_answers(ours, theirs):
    """Raw scores and labels are equal. A link may differ by 64 units in the last place."""
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        actual = ours[name]
        assert (name, actual.dtype, actual.shape) == (name, expected.dtype, expected.shape)
        if name in ("raw_scores", "decision_function") or expected.dtype.kind != "f":
            np.testing.assert_array_equal(actual, expected, name)
        else:
            bound = 64 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(
                actual, expected, bound, bound * (name == "predict_proba"), err_msg=name
            )


def library_answers(oracle, given):
    return {name: answer(given) for name, answer in oracle.answers.items()}


def assert_matches(model, oracle, dtype=np.float64):
    rows = edge_rows(model, dtype)
    assert len(rows) > 100
    assert_same_answers(interpret(model, rows), library_answers(oracle, oracle.decode(rows)))
