"""The few models that the runtime's tests compile. An echo model answers with the numbers it was given."""

import importlib.util
import subprocess
import sys
from functools import cache

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from flatwood import ir
from flatwood_runtime.schema import Casts, TableRules

# What an echo model answers for NaN.
ABSENT = -7.0
TOWNS = ("Oslo", "", "São Paulo */ {{x}}\n", "a town whose name is long", "12345678", "123456789")


def echo(schema, refuses_missing=(), float32_with=None):
    builder = ir.Builder(schema.n_inputs)
    if strict := list(refuses_missing):
        builder.require(builder.inputs[strict], np.array(strict), allow_nan=False, limit=1e30)
    values = builder.apply("replace_nan", builder.inputs, ABSENT)
    precision = float32_with and frozenset([ir.Group(float32_with)])
    scores = builder.linear(values, np.eye(schema.n_inputs), np.zeros(schema.n_inputs), ordered=True)
    outputs = {
        "raw_scores": ir.Output(scores, False),
        "predict": ir.Output(scores, False, precision=precision),
    }
    return builder.finish(ir.Source("tests", "1", "Echo"), schema, outputs)


def labelled():
    categories = {
        1: ir.Categories("labelled", TOWNS, unknown=-1.0),
        2: ir.Categories("labelled", (10, 20, 2.5), unknown=None),
        3: ir.Categories("hashed", (0,)),
    }
    schema = ir.Schema(
        5,
        ("age", "town", "size", "shop", "net_pay"),
        categories,
        tables=TableRules(spaces_as_underscores=True),
    )
    return echo(schema, refuses_missing=[4], float32_with=(0, 4))


def coded():
    categories = {1: ir.Categories("coded", TOWNS), 2: ir.Categories("coded", (10, 20))}
    return echo(
        ir.Schema(
            3, ("age", "town", "size"), categories, casts=Casts(integer_arrays="float32"), absent=np.nan
        )
    )


def unnamed():
    return echo(ir.Schema(3, wider_rows=True, casts=Casts(integer_columns="float32")), refuses_missing=[2])


def rows(count=60):
    return np.random.default_rng(0).integers(0, 9, (count, 4)).astype(float)


@cache
def forest():
    labels = np.array(["b", "a", "*/ ç"], object)[rows().sum(axis=1).astype(int) % 3]
    return RandomForestClassifier(5, random_state=0).fit(rows(), labels)


def summing():
    """The sum of four columns."""
    builder = ir.Builder(4)
    output = ir.Output(builder.linear(builder.inputs, np.ones((4, 1)), np.zeros(1), ordered=True), flat=True)
    return builder.finish(
        ir.Source("tests", "1", "Sum"), ir.Schema(4), {"raw_scores": output, "predict": output}
    )


def import_file(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_python(code, *arguments, cwd=None):
    """What the code prints in a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
