import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from flatwood.toolchain.platforms import X86_64

pytest_plugins = ["tests.support.object_cache", "tests.support.releases"]

CPU_INFO = Path("/proc/cpuinfo")
HAS_AVX512 = CPU_INFO.exists() and "avx512vbmi" in CPU_INFO.read_text()

# Generated C must be free of warnings, and the libraries must answer as they do on one thread.
os.environ["FLATWOOD_CFLAGS"] = "-Wall -Wextra -Werror"
os.environ["OMP_NUM_THREADS"] = "1"

# The libraries and the collected tests are millions of objects that stay: spare the collector scanning them.
gc.set_threshold(50_000)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def skip_kernels_that_cannot_run(request, monkeypatch):
    """Compiling AVX-512 is a third of a build. Without such a CPU, only tests/toolchain looks at the result.

    A run that only tries other releases of the libraries needs no more than one instruction set.
    """
    if os.environ.get("FLATWOOD_ONE_KERNEL"):
        monkeypatch.delitem(X86_64.instruction_sets, "avx2")
    if os.environ.get("FLATWOOD_ONE_KERNEL") or (not HAS_AVX512 and request.path.parent.name != "toolchain"):
        monkeypatch.delitem(X86_64.instruction_sets, "avx512")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets and models, which are not ours to ship."""
    if not os.environ.get("FLATWOOD_DATA"):
        pytest.skip("set FLATWOOD_DATA to the folder of public data sets and models")
    return Path(os.environ["FLATWOOD_DATA"])
