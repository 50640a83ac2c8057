"""Whatever happens to a build, its output is the old file or a whole new one."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from flatwood.driver import BuildOptions, build
from flatwood.errors import UsageError
from flatwood_runtime import load
from tests.support import runtime_models
from tests.support.commands import run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and /dev/full"),
]

# Like gcc, it leaves a temporary file about, and its work is done by a child.
ENDLESS_COMPILER = """#!/bin/sh
mktemp
sleep 600 &
echo $! >> "$(dirname "$0")/workers"
wait
"""


@pytest.fixture
def old(tmp_path):
    """An earlier output, alone in its folder."""
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "ranker.so").write_text("old")
    return tmp_path / "out" / "ranker.so"


def assert_untouched(old):
    assert list(old.parent.iterdir()) == [old]
    assert old.read_text() == "old"


def use_compiler(script, folder, monkeypatch):
    (folder / "cc").write_text(script)
    (folder / "cc").chmod(0o755)
    monkeypatch.setenv("CC", str(folder / "cc"))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] not in "ZX"
    except OSError:
        return False


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.02)
    pytest.fail("it never happened")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_the_compilers_and_leaves_the_old_output(release, old, tmp_path, monkeypatch, number):
    model, temporary, workers = release("explained").pickle, tmp_path / "temporary", tmp_path / "workers"
    temporary.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    use_compiler(ENDLESS_COMPILER, tmp_path, monkeypatch)
    command = [
        sys.executable,
        "-m",
        "flatwood",
        "compile",
        model,
        "-o",
        old,
        "--emit-source",
        old.parent / "c",
    ]
    # A test run that was started in the background would hand down an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: workers.exists() and workers.read_text())
            process.send_signal(number)
            assert "Traceback" not in process.communicate(timeout=60)[1]
            assert_untouched(old)
            if number != signal.SIGKILL:  # which lets nothing be tidied
                assert process.returncode == 128 + number
                assert not list(temporary.iterdir())
                wait_for(lambda: not any(map(is_running, workers.read_text().split())))
        finally:
            signal.signal(signal.SIGINT, before)
            process.kill()
            for pid in filter(is_running, workers.read_text().split()):
                os.kill(int(pid), signal.SIGKILL)


def test_a_full_output_disk_leaves_the_old_output(release, old, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    model = release("pipeline").pickle
    monkeypatch.setattr(os, "fsync", full)
    outcome = run(
        "compile", model, "-o", old, "--no-python", "--strategy", "if-else", "--emit-source", old.parent / "c"
    )
    assert outcome.code == 1
    assert outcome.err.endswith(f"error: {old}: No space left on device\n")
    assert_untouched(old)


def test_a_full_temporary_disk_is_named(release, old, tmp_path, monkeypatch):
    model = release("pipeline").pickle
    use_compiler("#!/bin/sh\necho 'int x;' | exec cc -xc -S - -o /dev/full\n", tmp_path, monkeypatch)
    outcome = run("compile", model, "-o", old, "--no-python")
    assert outcome.code == 1
    assert f"{tempfile.gettempdir()}: No space left on device; make room there, or set TMPDIR" in outcome.err
    assert_untouched(old)


def test_two_builds_to_one_path_leave_one_whole_file(tmp_path):
    path, model = tmp_path / "sum.so", runtime_models.summing()
    with ThreadPoolExecutor() as pool:
        builds = [pool.submit(build, model, path, BuildOptions(python=False, tags={"by": by})) for by in "ab"]
        wait_for(lambda: path.exists() or all(each.done() for each in builds))
        while not all(each.done() for each in builds):
            assert load(path).predict_one([1, 2, 3, 4]) == 10
        for each in builds:
            each.result()
    assert load(path).info["tags"]["by"] in ("a", "b")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["flatwood.h", "sum.so"]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_the_output_is_never_the_model(old, link):
    link(old, old.with_name("model.pkl"))
    for model, output in (old, old), (old.with_name("model.pkl"), old), (old, old.with_name("model.pkl")):
        with pytest.raises(UsageError, match="is the model itself"):
            build(model, output, BuildOptions(python=False))
    assert old.read_text() == "old"
