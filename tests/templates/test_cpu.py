"""platform/cpu.h picks the instruction set when a file is loaded."""

import flatwood
from flatwood_runtime.abi import ISA_NAMES
from tests.support.random_models import random_forest
from tests.support.runtime_models import run_python


def test_the_environment_caps_the_instruction_set_by_name(tmp_path, monkeypatch):
    info = flatwood.compile(random_forest(0, n_trees=2)[0], tmp_path / "m.so", python=False).info
    usable = [isa for isa in info["isas"] if ISA_NAMES.index(isa) <= ISA_NAMES.index(info["isa"])]
    code = "from flatwood_runtime import load; print(load('m.so').info['isa'])"
    for cap, expected in *zip(usable, usable, strict=True), (ISA_NAMES[-1], info["isa"]), ("", info["isa"]):
        monkeypatch.setenv("FLATWOOD_ISA", cap)
        assert run_python(code, cwd=tmp_path) == expected
