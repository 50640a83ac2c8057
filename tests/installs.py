"""flatwood as users install it: outside the checkout, in fresh environments, on each supported Python.

This downloads packages, so it runs only when named: `pytest tests/installs.py`. It needs git and uv.
Interpreters are found as python3.11, python3.12 and python3.13 on FLATWOOD_PYTHONS, or else on PATH.
"""

import os
import pickle
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from flatwood_runtime import load
from tests.support.tools import need, output_of

CHECKOUT = Path(__file__).parents[1]
# Each way to install gets its own Python, so that files travel both to newer and to older ones.
WAYS = {"wheel": "3.11", "sdist": "3.12", "git": "3.13"}
SERVERS = [("3.11", "1.26"), ("3.11", "2"), ("3.12", "1.26"), ("3.12", "2"), ("3.13", "2")]

TRAIN = """
import pickle, numpy as np
from sklearn.datasets import load_diabetes
from sklearn.ensemble import ExtraTreesRegressor
X, y = load_diabetes(return_X_y=True)
model = ExtraTreesRegressor(10, random_state=0).fit(X[:300], y[:300])
pickle.dump(model, open("model.pkl", "wb"))
np.savez("held_out.npz", X=X[300:], scores=model.predict(X[300:]))
"""
COMPARE = """
import importlib.util, numpy as np
assert not any(map(importlib.util.find_spec, ["flatwood", "sklearn", "scipy", "jinja2"]))
X, scores = np.load("held_out.npz").values()
assert (ranker.predict(X) == scores).all() and (ranker.predict(X.tolist()) == scores).all()
# A wrong reference count on None, True or a small integer ends an older Python within this many calls.
assert all(ranker.predict_one(X[0]) == scores[0] and len(ranker.rank(X[:3])) == 3 for _ in range(20_000))
rows = X[:1].tolist()
assert all(ranker.predict(rows) == scores[0] for _ in range(20_000))
assert ranker.rank(X, 5).tolist() == np.argsort(-scores, kind="stable")[:5].tolist()
print(np.__version__)
"""


def outside(*command, cwd):
    kept = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    # Optimising flatwood's own extension modules would only take time.
    return output_of(*command, cwd=cwd, env=kept | {"CFLAGS": "-O0"})


def interpreter(version):
    found = shutil.which(f"python{version}", path=os.environ.get("FLATWOOD_PYTHONS"))
    need(found or f"/python{version} on FLATWOOD_PYTHONS or PATH")
    return found


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """environment(version, *requirements) is the bin folder of a new environment that holds just those."""

    def made(version, *requirements):
        need("uv")
        folder = tmp_path_factory.mktemp("environment")
        outside("uv", "venv", "--python", interpreter(version), ".", cwd=folder)
        outside("uv", "pip", "install", "--python", folder / "bin" / "python", *requirements, cwd=folder)
        return folder / "bin"

    return made


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, less all that git ignores, in a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    for name in output_of("git", "ls-files", "-zco", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for command in ["init"], ["add", "."], [*author, "commit", "-m", "Test"]:
        output_of("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def compiled(repository, environment, tmp_path_factory):
    """compiled(way) is a folder with the ranker.so that flatwood made when installed in that way."""

    @cache
    def folder(way):
        work = tmp_path_factory.mktemp(way)
        package = f"git+{repository.as_uri()}"
        if way != "git":
            outside("git", "clone", repository, "source", cwd=work)
            outside(
                "uv", "build", "source", f"--{way}", "--python", interpreter(WAYS[way]), "-o", ".", cwd=work
            )
            (package,) = work.glob("flatwood-*")
        programs = environment(WAYS[way], package)
        outside(programs / "python", "-c", TRAIN, cwd=work)
        printed = outside(
            programs / "compile", "model.pkl", "-o", "ranker.so", "--emit-source", "c", cwd=work
        )
        assert "identical to scikit-learn" in printed
        outside(programs / "python", "-c", "import flatwood.ranking, flatwood.data.svmlight", cwd=work)
        return work

    return folder


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_install_does_the_main_job(compiled, way):
    X, scores = np.load(compiled(way) / "held_out.npz").values()
    assert (load(compiled(way) / "ranker.so").predict(X) == scores).all()
    assert (compiled(way) / "c" / "python" / "binding.pyx").exists()


@pytest.mark.parametrize(("version", "numpy"), SERVERS)
def test_each_file_imports_with_numpy_alone(compiled, environment, version, numpy):
    python = environment(version, f"numpy=={numpy}.*") / "python"
    for way in WAYS:
        assert outside(python, "-c", "import ranker" + COMPARE, cwd=compiled(way)).startswith(numpy)


def test_the_runtime_alone_loads_and_unpickles(compiled, environment, repository, tmp_path):
    python = environment("3.12", repository / "runtime", "numpy==1.26.*") / "python"
    loading = "import flatwood_runtime; ranker = flatwood_runtime.load('ranker.so')"
    assert outside(python, "-c", loading + COMPARE, cwd=compiled("wheel"))

    shutil.copy(compiled("wheel") / "held_out.npz", tmp_path)
    (tmp_path / "ranker.pkl").write_bytes(pickle.dumps(load(compiled("wheel") / "ranker.so")))
    assert outside(
        python, "-c", "import pickle; ranker = pickle.load(open('ranker.pkl', 'rb'))" + COMPARE, cwd=tmp_path
    )
