from functools import cache

import pytest

import flatwood
from flatwood_runtime import load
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


@pytest.fixture(scope="session", params=["import", "load"])
def model(request, compiled):
    """model(name) is that model, through the binding and then through cffi."""
    return cache(
        lambda name: (runtime_models.import_file if request.param == "import" else load)(compiled(name))
    )
