# cython: language_level=3, binding=False, auto_pickle=False, cdivision=True, emit_code_comments=False
# cython: boundscheck=False, wraparound=False
"""A model compiled by flatwood. `dir()` lists its methods, and `info` describes it."""

import sys

# Cython registers this module under the name that every model shares. Take it back at once.
cdef object this_module = sys.modules.pop("_flatwood_binding")

import builtins
import os
from types import ModuleType

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

include "library.pxi"
include "arrays.pxi"
include "columns.pxi"
include "arrow.pxi"
include "shortcuts.pxi"
include "texts.pxi"


# The file carries flatwood_runtime as source text, and compiles each module when it is first used.
# That copy stays out of sys.modules, where it would meet other models' copies and an installed one.

cdef dict runtime_modules = {}
cdef dict runtime_builtins = vars(builtins).copy()


def _import(name, globals=None, locals=None, fromlist=(), level=0):
    if name == "flatwood_runtime":
        package = ModuleType(name)
        for part in fromlist:
            setattr(package, part, _import(f"{name}.{part}"))
        return package
    if not name.startswith("flatwood_runtime."):
        return builtins.__import__(name, globals, locals, fromlist, level)
    if name not in runtime_modules:
        module = ModuleType(name)
        module.__builtins__ = runtime_builtins
        exec(builtins.compile(source_of(name.encode()), f"<{name}>", "exec"), vars(module))
        runtime_modules.setdefault(name, module)
    return runtime_modules[name]


runtime_builtins["__import__"] = _import


cdef bytes source_of(bytes name):
    cdef int i = 0
    while binding_sources[i]:
        if binding_sources[i] == name:
            return binding_sources[i + 1]
        i += 2
    raise ImportError(f"{name.decode()} is not part of a compiled file")


cdef Library library = Library(this_module)
cdef dict made_once = {}


cdef object predictor():
    """Made on first use, so that importing takes the same time for every model."""
    if "predictor" not in made_once:
        made_once.setdefault("predictor", _import("flatwood_runtime.predictor").Predictor(library))
    return made_once["predictor"]


def _unpickle(description):
    if description != library.description():
        raise ValueError(
            f"{library.name} now holds another model than the pickled one; "
            "install flatwood-runtime on both sides, and pickles will carry the model itself"
        )
    return this_module


class _CompiledModel(ModuleType):
    """A module that offers its predictor's members, and can be pickled."""

    def __getattr__(self, name):
        if name == "__all__":
            return dir(self)
        if name.startswith("_"):
            raise AttributeError(f"module {library.name!r} has no attribute {name!r}")
        member = with_shortcut(self, predictor(), name)
        setattr(self, name, member)
        return member

    def __dir__(self):
        return [name for name in dir(predictor()) if not name.startswith("_")]

    def __reduce__(self):
        return library.pickled()

    def __copy__(self):
        return self

    def __deepcopy__(self, memo):
        return self


this_module.__class__ = _CompiledModel
