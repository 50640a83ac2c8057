"""A file answers through runner.c as it does in this process."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import flatwood
from flatwood.errors import MismatchError
from flatwood.toolchain.runner import SOURCE, Runner
from flatwood_runtime import load
from flatwood_runtime.foreign import ffi
from flatwood_templates import abi
from tests.support import runtime_models
from tests.support.tools import need, output_of


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    need("cc")
    program = tmp_path_factory.mktemp("runner") / "runner"
    output_of("cc", "-Wall", "-Wextra", "-Werror", SOURCE, "-ldl", "-o", program)
    return Runner((str(program),))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("labelled") / "labelled.so"
    flatwood.compile(runtime_models.labelled(), path, python=False)
    return path


def test_every_layout_of_rows(runner, library):
    X = np.random.default_rng(0).normal(size=(9, 10))
    X.flags.writeable = False
    layouts = X[:, :5].copy(), X[::-2, ::-2], X.T[:, 2:7], np.broadcast_to(X[0, :5], (4, 5)), X[:0, :5]
    with runner.load(library) as predictors:
        for rows in layouts:
            for predictor in predictors.values():
                assert_array_equal(predictor.score_encoded("predict", rows), rows)


def test_texts_selections_and_refusals(runner, library):
    row = {"age": 0.5, "town": "12345678", "size": 20, "shop": "x", "net pay": 3}
    here, allowed = load(library), np.array([True, False, True, False, True])
    with runner.load(library) as predictors:
        there = predictors["baseline"]
        assert there.predict_one(row) == here.predict_one(row)
        assert_array_equal(there.top_k([row], 2, allowed=allowed), here.top_k([row], 2, allowed=allowed))
        assert there._library.status_text(0) == "no error"
        with pytest.raises(ValueError, match=r"row 1, column 4 .* missing"):
            there.predict([row, row | {"net pay": None}])


def test_a_runner_that_dies_fails_the_check(library):
    dying = Runner(("false",)).load(library)
    with pytest.raises(MismatchError, match="failed on its target, with exit status 1"), dying:
        pass


def test_the_runner_can_call_every_function():
    """It passes six words, so none may take more, or a floating-point number by value."""
    for function in abi.FUNCTIONS:
        kinds = [argument.cname for argument in ffi.typeof(f"flatwood_{function.name}").args]
        assert len(kinds) <= 6
        assert all(kind.endswith("*") or "int" in kind for kind in kinds)
