"""The reference interpreter behind a predictor's methods, for tests that cannot afford a build each."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from flatwood.codegen.description import complete_schema
from flatwood.codegen.schema_json import write_group
from flatwood.ir import interpret
from flatwood_runtime.inputs import Inputs


def inputs_of(model):
    """The runtime's conversions, without the compiled file, which only hashed categories need."""
    library = SimpleNamespace(fill_plain=None, fill_blocks=None)
    inputs = Inputs(complete_schema(model), library)
    for encoder in inputs.arrays.encoders.values():
        encoder.native = False
    return inputs


def encoded(model, X):
    """A user's dense input as the interpreter takes it: the rows, and the precision groups that pass."""
    inputs = inputs_of(model)
    rows = inputs.convert(X)
    return rows.values, [g for bit, g in enumerate(model.precision_groups) if rows.float32_groups >> bit & 1]


def score(model, X):
    rows, passed = encoded(model, X)
    return interpret(model, rows, passed=passed)


class Interpreted:
    def __init__(self, model):
        self.model, self.n_features_in_ = model, model.schema.n_inputs
        self.info = {"isa": "baseline", "precision_groups": list(map(write_group, model.precision_groups))}

    def encode(self, X):
        return inputs_of(self.model).convert(X)

    def __getattr__(self, name):
        if name.endswith("_one"):
            return lambda row: self._one(name.removesuffix("_one"), row)
        if name not in self.model.outputs:
            raise AttributeError(name)
        return partial(self._score, name)

    def score_encoded(self, name, X, n_jobs=1):
        return interpret(self.model, X)[name]

    def _one(self, name, row):
        answer = score(self.model, [row] if isinstance(row, dict) else np.array([row]))[name]
        return [part.tolist()[0] for part in answer] if isinstance(answer, list) else answer.tolist()[0]

    def _score(self, name, X, n_jobs=1):
        if hasattr(X, "tocoo"):
            rows, entries = np.full(X.shape, self.model.schema.absent, X.dtype), X.tocoo()
            rows[entries.row, entries.col] = entries.data
            return interpret(self.model, rows, sparse=True)[name]
        is_numbers = isinstance(X, np.ndarray) and X.dtype.kind == "f"
        return (interpret(self.model, X) if is_numbers else score(self.model, X))[name]
