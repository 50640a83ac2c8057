"""`import` gives the model that the file holds now, and survives whatever then happens to the file."""

import ctypes
import importlib
import pickle
import shutil
import sys

import pytest

from flatwood_runtime import load
from flatwood_runtime.importing import import_copy
from tests.support.runtime_models import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses ELF files")

NAME = "modèle"


@pytest.fixture
def path(tmp_path, monkeypatch):
    """Where `import modèle` looks."""
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / f"{NAME}.so"
    sys.modules.pop(NAME, None)


@pytest.fixture(params=["rename", "cp"])
def put(request, compiled, path):
    """put(name) makes the path hold that model."""

    def replace(name):
        if request.param == "rename":
            path.unlink(missing_ok=True)
        shutil.copyfile(compiled(name), path)
        importlib.invalidate_caches()

    return replace


def import_again():
    sys.modules.pop(NAME, None)
    return importlib.import_module(NAME)


def test_reload_gives_the_model_that_the_file_holds(put):
    put("summing")
    module = import_again()
    first_method = module.predict_one
    for name in "summing", "forest", "coded", "forest", "summing":
        put(name)
        assert importlib.reload(module) is module
        assert module.info["tags"] == pickle.loads(pickle.dumps(module)).info["tags"] == {"model": name}
        assert hasattr(module, "predict_proba") == ("predict_proba" in dir(module)) == (name == "forest")
        assert first_method([1, 2, 3, 4]) == pickle.loads(pickle.dumps(first_method))([1, 2, 3, 4]) == 10


def test_a_second_import_gives_the_new_model_and_leaves_the_old(put):
    names, modules = ["summing", "forest", "summing"], []
    for name in names:
        put(name)
        modules.append(import_again())
    assert [module.info["tags"]["model"] for module in modules] == names
    assert [pickle.loads(pickle.dumps(module)).info["tags"]["model"] for module in modules] == names


def test_load_gives_the_new_model_too(put, path):
    put("summing")
    import_again()
    put("forest")
    assert load(path, shared=True).info["tags"] == {"model": "forest"}
    assert load(path, shared=True).predict_one([1, 2, 3, 4]) in ("a", "b", "*/ ç")


def test_a_path_that_held_another_model_when_c_opened_it(compiled, path):
    shutil.copyfile(compiled("summing"), path)
    ctypes.CDLL(path)
    path.unlink()
    shutil.copyfile(compiled("forest"), path)
    assert import_again().info["tags"] == {"model": "forest"}


def test_reloading_a_damaged_file_keeps_the_old_model(compiled, path):
    shutil.copyfile(compiled("summing"), path)
    module = import_again()
    path.write_bytes(compiled("forest").read_bytes()[:9000])
    with pytest.raises(ImportError, match="is truncated"):
        importlib.reload(module)
    assert module.predict_one([1, 2, 3, 4]) == 10


def test_a_module_survives_cp_over_its_file(compiled, path):
    """The next library to load, and the exit, also read what the loader has mapped."""
    shutil.copyfile(compiled("summing"), path)
    code = """
import pickle, modèle
open(modèle.__file__, "wb").close()
print(modèle.predict_one([1, 2, 3, 4]), pickle.loads(pickle.dumps(modèle)).predict_one([1, 1, 1, 1]))
"""
    assert run_python(code, cwd=path.parent) == "10.0 4.0"


def test_a_truncated_file_is_an_import_error(compiled, path):
    code = """
import sys
image = open(sys.argv[1], "rb").read()
for at in [*range(0, len(image), 1021), len(image) - 1]:
    for damaged in [image[:at]] + [image[:at].ljust(len(image), b"\\0")] * (at < len(image) - 1021):
        with open("modèle.so", "wb") as file:
            file.write(damaged)
        try:
            import modèle
        except ImportError as error:
            assert error.path, error
print("modèle" in sys.modules)
"""
    assert run_python(code, compiled("summing"), cwd=path.parent) == "False"


def test_a_copy_is_imported_without_a_trace(compiled):
    assert import_copy(compiled("summing").read_bytes(), NAME).predict_one([1, 2, 3, 4]) == 10
    assert NAME not in sys.modules


def test_free_threaded_python_is_told_to_use_load(compiled):
    code = """
import sys
sys.abiflags = "t"
try:
    import modèle
except ImportError as error:
    print(error)
"""
    assert "flatwood_runtime.load" in run_python(code, cwd=compiled("summing").parent)
