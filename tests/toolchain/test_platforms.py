"""The table of platforms, and what is made from it."""

import platform
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

import flatwood
from flatwood.errors import ToolchainError, UsageError
from flatwood.toolchain import platforms
from flatwood.toolchain.platforms import AARCH64, PLATFORMS, X86_64, Target
from flatwood_templates import ROOT
from tests.support import runtime_models
from tests.support.tools import need, output_of

NAMES = [row.name.format(architecture=each.name) for row in PLATFORMS for each in row.architectures]


@pytest.mark.parametrize("name", NAMES)
def test_each_row_is_a_target(name):
    assert Target.named(name).name == name


def test_glibc_has_a_floor():
    assert str(Target.named("aarch64-linux-gnu")) == "aarch64-linux-gnu.2.17"
    assert str(Target.named("aarch64-linux-gnu.2.28")) == "aarch64-linux-gnu.2.28"
    with pytest.raises(UsageError, match=r"lowest glibc floor is 2\.17"):
        Target.named("aarch64-linux-gnu.2.5")


@pytest.mark.parametrize(
    "name", ["riscv64-linux-gnu", "x86_64-linux-musl.2.28", "x86_64-linux-gnu.2.", "x86_64", ""]
)
def test_other_targets_are_refused(name):
    with pytest.raises(UsageError, match=r"unknown target .*; expected one of x86_64-linux-gnu, "):
        Target.named(name)


@pytest.mark.parametrize(
    ("system", "machine", "python_machine", "name"),
    [
        ("linux", "x86_64", "x86_64-pc-linux-gnu", "x86_64-linux-gnu"),
        ("linux", "aarch64", "aarch64-alpine-linux-musl", "aarch64-linux-musl"),
        ("linux", "x86_64", None, "x86_64-linux-gnu"),
        ("darwin", "arm64", "aarch64-apple-darwin23", "aarch64-macos"),
    ],
)
def test_the_host_is_recognised(monkeypatch, system, machine, python_machine, name):
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr("sysconfig.get_config_var", lambda key: python_machine)
    assert Target.named(None).name == name
    assert Target.named(None).loads_here


def test_an_unknown_host_can_only_cross_compile(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(ToolchainError, match=r"cannot build for .* on riscv64; name a --target"):
        Target.named(None)
    assert not Target.named("x86_64-linux-gnu").loads_here


@pytest.mark.slow
@pytest.mark.parametrize(
    ("machine", "link_flag", "architecture"),
    [
        ("arm64-apple-darwin23", "dynamic_lookup", AARCH64),
        ("x86_64-alpine-linux-musl", "-Bsymbolic", X86_64),
        ("amd64-unknown-freebsd14", "-Bsymbolic", X86_64),
    ],
)
def test_an_exported_makefile_follows_its_compilers_platform(release, machine, link_flag, architecture):
    need("make")
    plan = output_of("make", "-n", f"MACHINE={machine}", "libboosted.so", cwd=release("explained").project)
    assert re.findall("dynamic_lookup|-Bsymbolic", plan) == [link_flag]
    # Whether the project has AVX-512 depends on the test that built it.
    assert set(re.findall(r"-DISA=(neon|avx2)", plan)) == set(architecture.instruction_sets) - {"avx512"}


def test_a_platform_without_threads_scores_on_the_callers(monkeypatch, tmp_path):
    rows = [replace(Target.named(None).platform, thread_flags=None)]
    monkeypatch.setattr(platforms, "PLATFORMS", rows)
    monkeypatch.setattr("flatwood.codegen.export.PLATFORMS", rows)
    library = tmp_path / "sum.so"
    predictor = flatwood.compile(runtime_models.summing(), library, python=False, emit_source=tmp_path / "c")
    X = np.arange(4e6).reshape(-1, 4)
    assert (predictor.predict(X, n_jobs=4) == X.sum(1)).all()
    assert b"pthread_create" not in library.read_bytes()
    assert "MODEL_FLAGS += -DFLATWOOD_NO_THREADS" in (tmp_path / "c" / "Makefile").read_text()


def test_only_the_table_names_a_platform():
    sources = [*(ROOT.parents[1] / "compiler").rglob("*.py"), *ROOT.rglob("*.j2")]
    named = re.compile(r"""["'](linux|macos|darwin|musl|x86_64|aarch64)["']|apple|__APPLE__|__ELF__""")
    assert [path.name for path in sources if named.search(path.read_text())] == ["platforms.py"]
