import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Generated C must be free of warnings, and the libraries must answer as they do on one thread.
os.environ["FLATWOOD_CFLAGS"] = "-Wall -Wextra -Werror"
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets and models, which are not ours to ship."""
    if not os.environ.get("FLATWOOD_DATA"):
        pytest.skip("set FLATWOOD_DATA to the folder of public data sets and models")
    return Path(os.environ["FLATWOOD_DATA"])
