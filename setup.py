"""The Cython steps of the build. Everything else is in pyproject.toml."""

import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

sys.path.insert(0, "templates")
from flatwood_templates.bindings import python as binding

# The binding is only translated here. It is compiled into each model, by that model's toolchain.
binding.translate()

extensions = [
    Extension(".".join(path.relative_to("compiler").with_suffix("").parts), [str(path)])
    for path in sorted(Path("compiler/flatwood").rglob("*.pyx"))
]
setup(ext_modules=cythonize(extensions, language_level=3, build_dir="build"))
