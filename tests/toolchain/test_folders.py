"""A build, and loading, in spite of the cache and the temporary folder."""

import os
import subprocess
import sys

import pytest

import flatwood
from flatwood.toolchain.compilers import Compiler
from flatwood.toolchain.platforms import Target
from flatwood_runtime import LoadError, load, mapping
from tests.support import runtime_models
from tests.support.tools import need, output_of

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "damage",
    [lambda entry: b"", lambda entry: entry[:-40], lambda entry: entry.replace(b"answer", b"unswer")],
    ids=["empty", "truncated", "changed"],
)
def test_a_damaged_object_in_the_cache_is_made_again(tmp_path, monkeypatch, damage):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "same.c").write_text("int answer = 42;\n")

    def compiled(folder):
        (tmp_path / folder).mkdir()
        compiler = Compiler.find(Target.named(None))
        return compiler.compile_cached(tmp_path / folder, tmp_path / "same.c", ()).read_bytes()

    whole = compiled("first")
    (entry,) = (tmp_path / "cache" / "flatwood").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert compiled("second") == compiled("third") == whole
    assert not (tmp_path / "third" / "same.c").exists()


def test_a_noexec_temporary_folder(tmp_path):
    need("unshare")
    mounted = "unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o noexec none "$TMPDIR" && "$@"', "sh"
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    if subprocess.run([*mounted, "true"], env=environment, capture_output=True).returncode:
        pytest.skip("this system lets no user mount a folder")
    code = """
import os, pickle, flatwood, flatwood_runtime
from tests.support.runtime_models import summing
path = os.environ["TMPDIR"] + "/sum.so"
pickled = pickle.dumps(flatwood.compile(summing(), path))
for predictor in pickle.loads(pickled), flatwood_runtime.load(path, shared=True):
    print(predictor.predict_one([1, 2, 3, 4]))
"""
    assert output_of(*mounted, sys.executable, "-c", code, env=environment).split() == ["10.0"] * 2


def test_a_system_without_files_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(mapping, "_memfd_create", lambda: lambda name, flags: -1)
    predictor = flatwood.compile(runtime_models.summing(), tmp_path / "sum.so", python=False)
    assert predictor.predict_one([1, 2, 3, 4]) == 10
    monkeypatch.setattr(mapping, "forbids_code", lambda path: True)
    with pytest.raises(LoadError, match="mounted noexec; set TMPDIR"):
        load(tmp_path / "sum.so")
