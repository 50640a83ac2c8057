from functools import cache
from unittest.mock import patch

import pytest

import flatwood
from flatwood_runtime import foreign, load
from tests.support import runtime_models


@pytest.fixture(scope="session")
def compiled(tmp_path_factory):
    """compiled(name) is the file built from that model. All are called modèle.so, in different folders."""

    @cache
    def build(name):
        path = tmp_path_factory.mktemp(name) / "modèle.so"
        flatwood.compile(getattr(runtime_models, name)(), path, prefix=name, tags={"model": name})
        return path

    return build


def load_without_fast_paths(path):
    with patch.object(foreign, "_HAS_STABLE_ABI", False):
        return load(path)


OPENERS = {"import": runtime_models.import_file, "load": load, "cffi": load_without_fast_paths}


@pytest.fixture(scope="session", params=OPENERS)
def model(request, compiled):
    """model(name) is that model: imported, loaded, and loaded as a plain C library is."""
    return cache(lambda name: OPENERS[request.param](compiled(name)))
