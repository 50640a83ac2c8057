"""Tables, and users' own steps as people write them, for the tests of tracing."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from flatwood.checking.converters import check_custom_steps
from flatwood.frontends import import_model
from flatwood.ir import interpret

rng = np.random.default_rng(0)
N = 120
PEOPLE = pd.DataFrame(
    {
        "age": rng.integers(18, 80, N),
        "pay": np.where(rng.random(N) < 0.15, np.nan, rng.lognormal(3, 1, N)),
        "kids": rng.integers(0, 4, N),
        "town": pd.Series(rng.choice(np.array(["Oslo", "Lund", "Bath", np.nan], object), N)).infer_objects(),
        "sex": rng.choice(["f", "m"], N),
    }
).set_axis(rng.permutation(N))
NUMBERS = PEOPLE[["age", "pay", "kids"]]
ARRAY = np.column_stack([rng.lognormal(size=N), rng.normal(size=N), rng.integers(0, 9, N)])
y = (PEOPLE["age"] / 20 + PEOPLE["pay"].fillna(0) / 30 + (PEOPLE["town"] == "Oslo") + ARRAY[:, 1]).to_numpy()


class Own(TransformerMixin, BaseEstimator):
    """A step that records nothing of its input."""

    def __init__(self, function):
        self.function = function

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return self.function(X.copy())


def encoded(schema, X):
    """The rows as the interpreter takes them."""
    if not hasattr(X, "iloc") or schema.names is None:
        return np.asarray(X, float)
    rows = np.zeros((len(X), schema.n_inputs))
    for at in set(range(schema.n_inputs)).difference(schema.ignored):
        column, rule = X[schema.names[at]], schema.categories.get(at)
        if rule and rule.kind != "numeric":
            codes = {label: code for code, label in enumerate(rule.values)}
            column = [np.nan if pd.isna(each) else codes.get(each, rule.unknown) for each in column]
        rows[:, at] = column
    return rows


def assert_agrees(model, X, method="predict", data=None):
    """Hold the trace to the real code on made-up rows, and the IR to the model on these."""
    imported = import_model(model, data=data)
    check_custom_steps(imported)
    got = interpret(imported.model, encoded(imported.model.schema, X))[method]
    expected = np.asarray(getattr(model, method)(X.copy()), float).reshape(got.shape)
    np.testing.assert_allclose(got, expected, rtol=1e-12, atol=1e-12)
    return imported
