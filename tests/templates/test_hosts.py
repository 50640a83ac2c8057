"""A compiled file is a good guest in the process that loads it."""

import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import flatwood
from flatwood.ir import Builder
from flatwood_runtime import load
from tests.support import runtime_models
from tests.support.deployed_models import numbers
from tests.support.random_models import finish, random_forest
from tests.support.runtime_models import import_file, run_python

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and CPU affinity"),
]

MAP_NORESERVE = 0x4000

# Opens the file in sys.argv[1] in both ways, with rows enough for threads.
OPENING = """
import numpy as np, os, sys, threading
X = np.random.default_rng(0).normal(size=(60_000, 4))
def opened():
    import flatwood_runtime
    sys.path.insert(0, os.path.dirname(sys.argv[1]))
    return [flatwood_runtime.load(sys.argv[1]), __import__("boosted")]
"""


def test_a_child_scores_after_a_threaded_call_and_a_fork(release):
    code = """
for ranker in opened():
    threads = os.listdir("/proc/self/task")
    expected = ranker.predict(X, n_jobs=4)
    if not (child := os.fork()):
        os._exit(int((ranker.predict(X, n_jobs=4) != expected).any()))
    print(os.waitpid(child, 0)[1], os.listdir("/proc/self/task") == threads)
"""
    assert run_python(OPENING + code, release("explained").library) == "0 True\n0 True"


def test_loading_and_scoring_leave_the_hosts_settings_alone(release):
    code = """
import ctypes, signal
def settings():
    subnormals = (np.float64(5e-324) * 1).tobytes(), (np.float64(3e-308) / 4).tobytes()
    rounding = ctypes.CDLL("libm.so.6").fegetround(), 1 + np.longdouble(2) ** -60 > 1
    return os.sched_getaffinity(0), signal.pthread_sigmask(signal.SIG_BLOCK, []), subnormals, rounding
for cores in os.sched_getaffinity(0), {min(os.sched_getaffinity(0))}:
    os.sched_setaffinity(0, cores)
    before = settings()
    for ranker in opened():
        ranker.predict(X, n_jobs=-1)
    print(settings() == before)
"""
    assert run_python(OPENING + code, release("explained").library) == "True\nTrue"


def test_fast_math_in_the_users_flags_does_not_reach_the_host(tmp_path, monkeypatch):
    monkeypatch.setenv("FLATWOOD_CFLAGS", "-Ofast -ffast-math -funsafe-math-optimizations")
    flatwood.compile(runtime_models.summing(), tmp_path / "sum.so", python=False)
    assert (np.float64(3e-308) / 4).tobytes() != bytes(8)


def test_a_thread_with_a_128_kb_stack(release, tmp_path):
    wide, _ = random_forest(0, n_features=2000, n_trees=40, n_leaves=100, width=3, n_categorical=2)
    flatwood.compile(wide, tmp_path / "wide.so", python=False)
    code = """
import flatwood_runtime
def score():
    for ranker in [*opened(), *(flatwood_runtime.load(sys.argv[2], isa=isa) for isa in ("baseline", None))]:
        rows = np.resize(X, (700, ranker.n_features_in_))
        answers = ranker.raw_scores(rows[:1]), ranker.raw_scores(rows), ranker.raw_scores(rows, n_jobs=2)
        print(len(ranker.apply(rows)), all((answer[0] == answers[0][0]).all() for answer in answers))
opened()
threading.stack_size(128 << 10)
threading.Thread(target=score).start()
"""
    printed = run_python(OPENING + code, release("explained").library, tmp_path / "wide.so")
    assert printed.splitlines() == ["700 True"] * 4


@pytest.mark.parametrize("order", "CF")
def test_offsets_past_two_billion_values(release, order):
    """The rows are the corners of a vast array. Only the pages that are touched take memory."""
    X, model = numbers().astype(np.float32).repeat(2, axis=0), release("explained").model
    steps = (6_000_000, 1) if order == "C" else (1, 750_000_000)
    size = 4 * (np.dot(np.subtract(X.shape, 1), steps) + 1)
    assert size > 4 << 31
    with mmap.mmap(-1, size, mmap.MAP_PRIVATE | MAP_NORESERVE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        spread = np.ndarray(X.shape, X.dtype, memory, strides=[4 * step for step in steps])
        spread[:] = X
        for ranker in load(release("explained").library), import_file(release("explained").library):
            for part in np.s_[:], np.s_[::-1], np.s_[::399]:
                assert_array_equal(ranker.predict(spread[part]), model.predict(X[part]))
        del spread


def test_more_than_two_billion_values_in_one_call(tmp_path):
    n_columns = 1 << 12
    builder, row = Builder(n_columns), np.arange(n_columns, dtype=np.float32)
    builder.require(builder.inputs, builder.inputs, allow_nan=False, limit=1e30)
    model = finish(builder, builder.linear(builder.inputs[-2:], np.ones((2, 1)), np.zeros(1)))
    ranker = flatwood.compile(model, tmp_path / "wide.so", python=False)
    X = np.broadcast_to(row, ((1 << 19) + 7, n_columns))
    assert X.size > 1 << 31
    assert_array_equal(ranker.predict(X, n_jobs=2), np.full((len(X), 1), row[-2:].sum()))
