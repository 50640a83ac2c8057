"""Holds a model that derives columns from texts to its source, through the reference interpreter."""

import json
from types import SimpleNamespace

import numpy as np

from flatwood.checking import prepare
from flatwood.checking.rows.given import _split
from flatwood.codegen.description import complete_schema
from flatwood.codegen.schema_json import write_schema
from flatwood.frontends import import_model
from flatwood.ir import interpret
from flatwood_runtime.derived import DerivingInputs
from flatwood_runtime.schema_json import read_schema


def scorer_of(source, check=False):
    """A function that gives the model's main output, by way of its stored schema."""
    imported = import_model(source, prefers_derived=True)
    model = imported.model
    if check:
        assert prepare(imported).drawn
    stored = json.loads(json.dumps(write_schema(complete_schema(model))))
    schema = read_schema({"format": 4, "input": stored})
    inputs = DerivingInputs(schema, SimpleNamespace(fill_plain=None, fill_blocks=None))
    for encoder in inputs._plain.arrays.encoders.values():
        encoder.native = False

    def score(X):
        rows = inputs.convert(X)
        return interpret(model, rows.values, texts=_split(*rows.texts) if rows.texts else ())[
            model.main_output
        ]

    return score


def assert_derives(source, X, check=False):
    score, expected = scorer_of(source, check), getattr(source, "predict", None) or source.transform
    wanted = expected(X)
    wanted = np.asarray(wanted.toarray() if hasattr(wanted, "toarray") else wanted, float)
    np.testing.assert_allclose(score(X), wanted, rtol=1e-11, atol=1e-12)
