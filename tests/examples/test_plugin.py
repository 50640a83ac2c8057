"""The example plug-in is installed with pip, and then found from Python and from the command line."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PLUGIN = Path(__file__).parents[2] / "examples" / "plugin"
BROKEN = "Metadata-Version: 2.1\nName: shaky\nVersion: 1\n", "[flatwood.converters]\nsteps = absent_module\n"

USE = """
import pickle
import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.manifold import Isomap
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import flatwood
from clip_outliers import ClipOutliers

X, y = load_diabetes(return_X_y=True, as_frame=True)
model = make_pipeline(ClipOutliers(0.2), DecisionTreeRegressor(max_depth=4)).fit(X, y)
assert (flatwood.compile(model, "first.so", python=False).predict(X) == model.predict(X)).all()
pickle.dump(model, open("model.pkl", "wb"))
try:
    flatwood.compile(make_pipeline(Isomap(), model).fit(X, y), "second.so")
except flatwood.FlatwoodError as error:
    print(error)
"""


def test_it_takes_under_thirty_lines():
    assert len((PLUGIN / "clip_outliers.py").read_text().splitlines()) < 30


@pytest.mark.slow
def test_it_works_once_installed_even_beside_a_broken_plug_in(tmp_path):
    site = tmp_path / "site"
    paths = filter(None, [str(site), os.environ.get("PYTHONPATH")])
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    source = shutil.copytree(PLUGIN, tmp_path / "source")
    python(
        "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site, source
    )
    (broken := site / "shaky-1.dist-info").mkdir()
    for name, text in zip(["METADATA", "entry_points.txt"], BROKEN, strict=True):
        (broken / name).write_text(text)

    refusal = python("-c", USE)
    assert "Isomap is not a supported preprocessing step" in refusal
    assert "the plug-in 'steps' (absent_module) of the package shaky" in refusal
    assert "No module named 'absent_module'" in refusal
    assert "scikit-learn" in python("-m", "flatwood", "compile", "model.pkl", "-o", "third.so", "--no-python")
    assert (tmp_path / "third.so").exists()
