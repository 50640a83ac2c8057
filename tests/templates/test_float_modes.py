"""The answers are the same in every floating-point mode, and the host keeps its own."""

import ctypes
import pickle
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import GradientBoostingRegressor

import flatwood
from flatwood.driver import BuildOptions, build
from flatwood_runtime import load
from tests.support import runtime_models
from tests.support.runtime_models import import_file
from tests.support.tools import need, output_of

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
MODES = ("flushing", "downward", "upward", "toward zero", "trapping")


@pytest.fixture(scope="module")
def in_mode(tmp_path_factory):
    """in_mode(name) is a context in that mode. Whatever runs in it must leave the mode as it was."""
    path = tmp_path_factory.mktemp("modes") / "modes.so"
    output_of("cc", "-shared", "-fPIC", HERE / "float_modes.c", "-o", path)
    library = ctypes.CDLL(path)
    modes = dict(zip(MODES, (ctypes.c_uint32 * len(MODES)).in_dll(library, "modes"), strict=True))

    @contextmanager
    def entered(name):
        before = library.get_mode()
        library.set_mode(modes[name])
        try:
            yield
            assert library.get_mode() == modes[name]
        finally:
            library.set_mode(before)

    return entered


def tiny_rows(count=300):
    """The first column is subnormal in float32."""
    rng = np.random.default_rng(0)
    return np.stack([rng.integers(-1, 2, count) * 1e-42, rng.normal(size=count)], axis=1)


@cache
def forest():
    """Tests the sign of its first column. scikit-learn makes no split between values so close."""
    X = tiny_rows() * [1e42, 1]
    model = GradientBoostingRegressor(n_estimators=20, random_state=0).fit(X, X[:, 0] + X[:, 1] / 3)
    for (tree,) in model.estimators_:
        tree.tree_.threshold[tree.tree_.feature == 0] *= 1e-42
    return model


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Every way into a compiled model, each with values that some mode would change."""
    folder = tmp_path_factory.mktemp("models")
    flatwood.compile(forest(), folder / "trees.so", explain=True)
    flatwood.compile(runtime_models.coded(), folder / "echo.so")
    X, many = tiny_rows(), tiny_rows(60_000)
    narrow, odd = X.astype(np.float32), 2**24 + 1
    table = pd.DataFrame({"age": narrow[:, 0], "town": "Oslo", "size": 10})
    small = np.array([[1e-310, 0, 0], [3e-310, 0, 0], [0, 2e-310, 0]])
    found = {}
    for way in load, import_file:
        trees, echo = way(folder / "trees.so"), way(folder / "echo.so")
        found[way] = [
            partial(trees.predict, X),
            partial(trees.predict, many, n_jobs=4),
            partial(trees.predict, sparse.csr_array(narrow)),
            partial(trees.predict, pd.DataFrame({0: narrow[:, 0], 1: X[:, 1]})),
            partial(trees.apply, narrow),
            partial(trees.shap_values, X),
            partial(trees.rank, X),
            partial(trees.predict_one, [1e-42, 0.1]),
            partial(echo.predict, table),
            partial(echo.predict, np.array([[odd, 0, 0], [-odd, 0, 0]])),
            partial(echo.predict_one, [0.1, None, 0]),
            partial(echo.predict_one, np.array([1e-42, 0, 0], np.float32)),
            partial(echo.top_k, small, 2),
            partial(echo.score_encoded, "predict", np.array([[odd, 0, 0]])),
            lambda echo=echo: echo.encode(table).values,
        ]
    return found


@pytest.mark.parametrize("way", [load, import_file])
@pytest.mark.parametrize("mode", MODES)
def test_every_method_answers_as_in_the_default_mode(calls, in_mode, way, mode):
    for call in calls[way]:
        with in_mode(mode):
            answer = call()
        assert pickle.dumps(answer) == pickle.dumps(call()), call


def test_a_refusal_leaves_the_mode_alone(calls, in_mode):
    predict = calls[import_file][0].func
    with in_mode("flushing"), pytest.raises(ValueError, match="row 0, column 1"):
        predict([[0.0, np.inf]])


@pytest.mark.parametrize("mode", ["flushing", "upward"])
def test_a_build_gives_the_same_file_in_any_mode(in_mode, tmp_path, mode):
    flatwood.compile(forest(), tmp_path / "default.so", python=False, strategy="if-else")
    with in_mode(mode):
        flatwood.compile(forest(), tmp_path / "other.so", python=False, strategy="if-else")
    assert (tmp_path / "other.so").read_bytes() == (tmp_path / "default.so").read_bytes()


@pytest.mark.parametrize(
    ("options", "compiler", "emulator"),
    [
        ({"strategy": "if-else", "emit_source": "c"}, "cc", ""),
        ({"target": "aarch64-linux-gnu"}, "aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu"),
    ],
    ids=["freestanding", "arm"],
)
def test_a_c_host_in_each_mode(tmp_path, monkeypatch, options, compiler, emulator):
    need(compiler, *(["ziglang", emulator.split()[0]] if emulator else []))
    monkeypatch.chdir(tmp_path)
    build(forest(), "libtrees.so", BuildOptions(python=False, **options))
    output_of(compiler, HERE / "float_mode_client.c", "-I.", "-L.", "-ltrees", "-Wl,-rpath,.", "-o", "client")
    assert output_of(*emulator.split(), "./client").split() == ["11"] * len(MODES)
