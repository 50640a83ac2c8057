"""Every kernel, bit for bit, where this process cannot run it: on Arm, with AVX-512, and under sanitizers."""

import platform
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from flatwood import checking, driver, targets, toolchain
from flatwood.driver import BuildOptions, build
from flatwood.frontends import import_model
from flatwood.remote import remote_predictors
from flatwood_templates import ROOT
from tests.support import deployed_models
from tests.support.forest_kinds import FORESTS, assert_matches_interpreter
from tests.support.random_models import random_forest
from tests.support.tools import need, output_of

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="emulates from x86-64 Linux"
)

WARNINGS = "-Wall -Wextra -Werror"
SANITIZERS = {
    "address": "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all",
    "thread": "-fsanitize=thread",
}
ARM_ROOT = "/usr/aarch64-linux-gnu"


@pytest.fixture(scope="session")
def runner(tmp_path_factory):
    """runner(kind) is the command that calls a library of that kind."""

    @cache
    def compiled(kind):
        program = tmp_path_factory.mktemp(kind) / "runner"
        compiler = ["aarch64-linux-gnu-gcc"] if kind == "arm" else ["gcc", *SANITIZERS[kind].split()]
        output_of(*compiler, *WARNINGS.split(), ROOT / "c" / "runner.c", "-ldl", "-o", program)
        return ["qemu-aarch64", "-L", ARM_ROOT, str(program)] if kind == "arm" else [str(program)]

    return compiled


@pytest.fixture
def elsewhere(runner, tmp_path, monkeypatch):
    """elsewhere(kind, model, **options) builds without the check, and opens a predictor for each ISA."""
    monkeypatch.setattr(driver, "why_not_runnable", lambda workshop: "the test is the judge")
    monkeypatch.setenv("TSAN_OPTIONS", "halt_on_error=1")

    def sanitize(kind):
        need("gcc")
        # Sanitized code takes several times as long to optimise.
        monkeypatch.setattr(toolchain, "COMPILE_FLAGS", (*toolchain.COMPILE_FLAGS, "-Og"))
        monkeypatch.setenv("CC", "gcc")
        monkeypatch.setenv("FLATWOOD_CFLAGS", f"{WARNINGS} {SANITIZERS[kind]} -DFLATWOOD_EMULATED")
        if "avx512vl" not in Path("/proc/cpuinfo").read_text():
            need("/usr/include/simde")
            isas, stand_in = targets.INSTRUCTION_SETS["x86_64"], Path(__file__).with_name("emulated")
            monkeypatch.setitem(isas, "avx512", (*isas["avx2"], f"-I{stand_in}", "-Wno-psabi"))

    def opened(kind, model, **options):
        if kind == "arm":
            need("ziglang", "qemu-aarch64", "aarch64-linux-gnu-gcc")
            options["target"] = "aarch64-linux-gnu"
        else:
            sanitize(kind)
        build(model, tmp_path / "model.so", BuildOptions(python=False, **options))
        return remote_predictors(runner(kind), tmp_path / "model.so")

    return opened


def assert_has_every_isa(predictors, kind):
    assert list(predictors) == (["baseline", "neon"] if kind == "arm" else ["baseline", "avx2", "avx512"])


@pytest.mark.parametrize("kind", ["arm", "address"])
@pytest.mark.parametrize("name", FORESTS)
def test_each_kind_of_forest(elsewhere, name, kind):
    strategy, shape = FORESTS[name]
    model, rows = random_forest(0, **shape)
    with elsewhere(kind, model, strategy=strategy) as predictors:
        if strategy != "if-else":
            assert_has_every_isa(predictors, kind)
        assert_matches_interpreter(model, predictors.values(), rows)


@pytest.mark.parametrize("kind", ["arm", "address"])
@pytest.mark.parametrize("name", ["pipeline", "hashed", "explained"])
def test_columns_linear_models_heads_and_explanations(elsewhere, name, kind):
    imported = import_model(getattr(deployed_models, name)())
    with elsewhere(kind, imported, explain=name == "explained") as predictors:
        assert_has_every_isa(predictors, kind)
        assert checking.verify_boundaries(imported, predictors).rows > 100


def test_threads_do_not_race(elsewhere):
    model, X = deployed_models.explained(), np.tile(deployed_models.numbers(), (300, 1))
    with elsewhere("thread", model, explain=True) as predictors:
        for predictor in predictors.values():
            assert_array_equal(predictor.predict(X, n_jobs=4), model.predict(X))
            assert_array_equal(predictor.shap_values(X[:4000], n_jobs=4), predictor.shap_values(X[:4000]))
            assert_array_equal(predictor.apply(sparse.csr_array(X), n_jobs=4), predictor.apply(X))
            # Several threads meet a refused value at once, and the first must be the one that is named.
            refused = X.copy()
            refused[30_000::500, 1] = np.inf
            with pytest.raises(ValueError, match="row 30000, column 1"):
                predictor.predict(refused, n_jobs=4)
