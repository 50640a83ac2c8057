"""The reference interpreter behind a predictor's methods, for tests that cannot afford a build each."""

import json
from functools import partial

import numpy as np

from flatwood.description import JSON_OFFSET, describe
from flatwood.ir import interpret
from flatwood_runtime.precision import PrecisionGroups


def groups_passed(model, X):
    """The precision groups that an array or a DataFrame passes."""
    groups = PrecisionGroups(json.loads(describe(model, {})[JSON_OFFSET:-1])["input"])
    if hasattr(X, "columns"):
        columns = [s.to_numpy() if isinstance(s.dtype, np.dtype) else s.array for _, s in X.items()]
        mask = groups.of_table(columns, lambda values: np.asarray(values).dtype)
    else:
        mask = groups.of_array(X.dtype)
    return [group for bit, group in enumerate(model.precision_groups) if mask >> bit & 1]


class Interpreted:
    def __init__(self, model):
        self.model, self.n_features_in_, self.info = model, model.schema.n_inputs, {"isa": "baseline"}

    def __getattr__(self, name):
        if name not in self.model.outputs:
            raise AttributeError(name)
        return partial(self._score, name)

    def score_encoded(self, name, X, n_jobs=1):
        return interpret(self.model, X)[name]

    def _score(self, name, X, n_jobs=1):
        if hasattr(X, "tocoo"):
            rows, entries = np.full(X.shape, self.model.schema.absent, X.dtype), X.tocoo()
            rows[entries.row, entries.col] = entries.data
            return interpret(self.model, rows, sparse=True)[name]
        if hasattr(X, "columns"):
            columns = [X[name].to_numpy() for name in X.columns]
            passed = groups_passed(self.model, X)
            for column, categories in self.model.schema.categories.items():
                columns[column] = [categories.values.index(value) for value in columns[column]]
            return interpret(self.model, np.array(columns, float).T, passed=passed)[name]
        return interpret(self.model, X)[name]
