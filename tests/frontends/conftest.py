import pytest

import flatwood


@pytest.fixture
def compiled(tmp_path):
    """Builds and loads a model. The Python binding is the same for every model, so it is left out."""
    return lambda model: flatwood.compile(model, tmp_path / "model.so", python=False)
